//! Reads settings from the environment and from files, and checks them.

pub(crate) mod catalog;
pub(crate) mod check;
pub(crate) mod env_file;
pub(crate) mod hints;
#[cfg(test)]
mod pages;
pub(crate) mod sources;
