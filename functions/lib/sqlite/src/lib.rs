//! The store and the queues on one SQLite file.
