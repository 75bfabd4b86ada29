//! The durable key-value store that holds all state.
