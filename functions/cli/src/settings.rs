//! Reads settings from the environment and from files, and checks them.

pub(crate) mod catalog;
pub(crate) mod check;
pub(crate) mod env_file;
#[cfg(test)]
mod pages;
pub(crate) mod sources;
