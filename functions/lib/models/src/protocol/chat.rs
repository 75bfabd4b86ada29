//! OpenAI's chat completions, which most other servers speak too, each with its own accent.

mod reply;
mod request;
mod tools;

pub(super) use self::request::Body;
pub(super) use self::tools::Arriving;
