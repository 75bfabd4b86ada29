//! A pull request's life: state, plan, review and publishing.

pub mod render;
