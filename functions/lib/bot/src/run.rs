//! What a worker tells control about one attempt at a review.

use jiff::Timestamp;
use nitless_engine::model::Spend;
use serde::{Deserialize, Serialize};

use crate::verdict::Facts;

/// One attempt. The worker that creates this record owns the attempt, and alone writes it again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub generation: u64,
    pub attempt: u32,
    /// When the generation's first attempt began.
    pub started_at: Timestamp,
    /// What the generation's attempts have spent, this one included.
    pub spend: Spend,
    pub status: RunStatus,
}

/// How an attempt stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    /// The worker is alive, or was. Past this time it is taken for dead.
    Leased { until: Timestamp },
    /// The report is stored.
    Finished { facts: Facts, at: Timestamp },
    /// The worker's deadline came near. Another can go on from the journal.
    OutOfTime,
    /// The forge wants no request before this time.
    RateLimited { until: Timestamp },
    /// The attempt cannot go on, for this cause.
    Failed(String),
}
