//! Reviews changes from the terminal, or serves webhooks in one process.

fn main() {}
