//! What a worker tells control about one attempt at a review.

use std::time::Duration;

use jiff::Timestamp;
use nitless_core::model::Spend;
use serde::{Deserialize, Serialize};

use crate::state::CommentAnalysis;
use crate::verdict::Facts;

/// One attempt. The worker that creates this record owns the attempt, and alone writes it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub generation: u64,
    pub attempt: u32,
    /// When the generation's first attempt began.
    pub started_at: Timestamp,
    pub totals: Totals,
    /// The start of the journal key of each question that it has put and has no answer to.
    pub asking: Vec<String>,
    /// How many of its steps have ended, and how many are planned.
    #[serde(default)]
    pub progress: (usize, usize),
    pub status: RunStatus,
}

/// What a generation's attempts have come to so far. Each takes it over from the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub spend: Spend,
    /// The most that the calls with no known cost can have used: those in flight, those that died
    /// with their worker, and those whose server reported nothing.
    pub unsettled_tokens: usize,
    /// How often in a row a call has met the provider's rate limit.
    pub throttled: usize,
    pub longest_call: Duration,
}

impl Totals {
    /// What a receipt shows. It is an estimate if it lacks a call whose cost is not known.
    pub(crate) fn shown(self) -> Spend {
        Spend { estimated: self.spend.estimated || self.unsettled_tokens > 0, ..self.spend }
    }

    /// What counts against the review's ceiling.
    pub(crate) fn tokens(self) -> usize {
        self.spend.tokens().saturating_add(self.unsettled_tokens)
    }
}

/// How an attempt stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    /// The worker is alive, or was. Past this time it is taken for dead.
    Leased { until: Timestamp },
    /// The report is stored.
    Finished {
        facts: Facts,
        at: Timestamp,
        #[serde(rename = "setback")]
        retry_reason: Option<RetryReason>,
    },
    /// The comment that the work was for has been read, or its task has come to nothing.
    Answered(CommentAnalysis),
    /// What its task has come to is stored.
    Proposed,
    /// The worker's time is up, and it has added to the journal. Another can go on from there.
    HandedOff,
    /// The model has no room for a call before this time.
    Deferred { until: Timestamp },
    /// The forge wants no request before this time.
    RateLimited { until: Timestamp },
    /// The attempt cannot go on, for this cause.
    Failed {
        cause: String,
        #[serde(rename = "setback")]
        retry_reason: Option<RetryReason>,
    },
}

/// Why a review that fell short may do better later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RetryReason {
    /// Something was down.
    Outage,
    /// An allowance is used up until this time.
    #[serde(rename = "allowance")]
    Budget(Timestamp),
}

impl RunStatus {
    /// A failure of something that is likely to come back.
    pub(crate) fn outage(cause: impl Into<String>) -> Self {
        Self::Failed { cause: cause.into(), retry_reason: Some(RetryReason::Outage) }
    }

    /// The end of a worker that said nothing more.
    pub(crate) fn died() -> Self {
        Self::outage("the worker died or ran out of memory")
    }
}
