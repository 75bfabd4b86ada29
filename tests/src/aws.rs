//! AWS on loopback: MiniStack, the real template deployed to it, and the template's roles.

pub mod role;
pub mod template;

mod ministack;
mod proxy;
mod restricted;
mod stack;
mod tap;

pub use ministack::MiniStack;
pub use restricted::Roles;
pub use stack::Stack;
pub use tap::AwsCall;
