//! Reads and writes pull requests on GitHub.
