//! Fakes, scenarios, stack tests and benchmarks.
