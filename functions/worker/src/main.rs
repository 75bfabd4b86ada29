//! The Lambda that runs control, review and sweep.

fn main() {}
