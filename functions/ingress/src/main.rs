//! The Lambda that checks a webhook and enqueues it.

fn main() {}
