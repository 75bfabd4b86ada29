//! AWS on loopback: MiniStack, and the real template deployed to it.

mod ministack;
mod stack;

pub use ministack::{Iam, MiniStack};
pub use stack::Stack;
