//! The stored counter of a limit on spending.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What has been spent and reserved under one spending limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SpendCounter {
    pub spent: usize,
    pub reserved: usize,
    pub reserved_at: Timestamp,
}
