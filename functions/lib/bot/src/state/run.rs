//! What a worker tells control about one attempt at a review.

use std::time::Duration;

use jiff::Timestamp;
use nitless_core::Spend;
use serde::{Deserialize, Serialize};

use crate::state::CommentAnalysis;
use crate::verdict::Facts;

/// The stored record of one attempt at a review or a comment. Only the worker that created it writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub generation: u64,
    pub attempt: u32,
    /// When the first attempt at this review or comment began. Later attempts copy this time.
    pub started_at: Timestamp,
    pub totals: RunTotals,
    /// The model calls that still wait for an answer, each named by the first digits of its journal key. The list is
    /// limited in length, and a call that failed stays in it.
    #[serde(rename = "asking")]
    pub pending_keys: Vec<String>,
    /// How many of the review's steps have ended, and how many are planned.
    #[serde(default)]
    pub progress: (usize, usize),
    pub status: RunStatus,
}

/// What all attempts at one review or comment have used so far. Each attempt continues from the totals of the one
/// before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunTotals {
    pub spend: Spend,
    /// The most tokens that the model calls with unknown usage can have used. Such a call is in flight, or its worker
    /// died, or its server reported no usage.
    pub unsettled_tokens: usize,
    /// How many model calls in a row the provider has refused because of its rate limit.
    pub throttled: usize,
    pub longest_call: Duration,
}

impl RunTotals {
    /// The tokens and cost to show with a review. They are marked as an estimate if the model's server has not reported
    /// the usage of every call.
    pub(crate) fn receipt_spend(self) -> Spend {
        Spend { estimated: self.spend.estimated || self.unsettled_tokens > 0, ..self.spend }
    }

    /// The tokens that count against the review's token limit.
    pub(crate) fn tokens(self) -> usize {
        self.spend.tokens_against_limit().saturating_add(self.unsettled_tokens)
    }
}

/// Whether an attempt is running, or how it ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunStatus {
    /// A worker holds the lease. After `until`, the worker counts as dead.
    Leased { until: Timestamp },
    /// The review has ended, and its report is stored.
    Finished {
        facts: Facts,
        at: Timestamp,
        #[serde(rename = "setback")]
        retry_reason: Option<RetryReason>,
    },
    /// The model's analysis of the comment that the attempt was for. If the comment asked for a task and the task
    /// failed, it holds that failure.
    Answered(CommentAnalysis),
    /// The result of a task such as `/describe` is stored.
    Proposed,
    /// The worker ran out of time after adding to the journal. Another attempt can continue from there.
    HandedOff,
    /// The work cannot go on yet, for example because no model call can start. It goes back to the queue until this
    /// time.
    Deferred { until: Timestamp },
    /// The attempt hit the forge's rate limit, and no request may go to the forge before `until`.
    RateLimited { until: Timestamp },
    /// The attempt has failed. `cause` is the error message, and `retry_reason` says why a later retry may succeed, if
    /// it may.
    Failed {
        cause: String,
        #[serde(rename = "setback")]
        retry_reason: Option<RetryReason>,
    },
}

/// Why an incomplete review may succeed if it is run again later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RetryReason {
    /// The forge, the model or the store was unavailable.
    Outage,
    /// A spending limit is used up until this time.
    #[serde(rename = "allowance")]
    Budget(Timestamp),
}

impl RunStatus {
    /// The status after a failure that waiting will not fix.
    pub(crate) fn failed(cause: &str) -> Self {
        Self::Failed { cause: cause.into(), retry_reason: None }
    }

    /// The status after a failure that is likely to be temporary.
    pub(crate) fn outage(cause: impl Into<String>) -> Self {
        Self::Failed { cause: cause.into(), retry_reason: Some(RetryReason::Outage) }
    }

    /// The status of an attempt whose worker stopped renewing its lease.
    pub(crate) fn died() -> Self {
        Self::outage("the worker died or ran out of memory")
    }
}
