//! AWS on loopback: MiniStack, and the real template deployed to it.

mod ministack;
mod proxy;
mod stack;
mod tap;

pub use ministack::MiniStack;
pub use stack::Stack;
pub use tap::AwsCall;
