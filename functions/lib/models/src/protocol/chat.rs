//! OpenAI's chat completions. Most other servers speak this protocol too, with small differences.

mod reply;
mod request;
mod tools;

pub(super) use self::request::Body;
pub(super) use self::tools::ChatReader;
