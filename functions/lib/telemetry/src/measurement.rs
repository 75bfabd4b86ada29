//! The measurements that the service reports, and the sinks that receive them.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

/// An event or a current amount that the service reports as a metric.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measurement<'a> {
    /// The review of a pull request's head commit has ended, and was not skipped. `outcome` says how it went.
    Review {
        /// The repository, as `owner/name`.
        repository: &'a str,
        /// The review's outcome, such as `reviewed` or `partial`.
        outcome: &'a str,
        /// The time from when the head commit was first seen until its status check on the forge was completed.
        latency: Duration,
    },
    /// The review of a pull request's head commit was skipped.
    Skip {
        /// The repository, as `owner/name`.
        repository: &'a str,
        reason: &'a str,
    },
    /// A model call ended.
    Call(Call<'a>),
    /// The sweep found this many timers (`due_at`) at least 10 minutes overdue, so control is not keeping up.
    Overdue(u32),
    /// This percentage of the monthly budget is used.
    BudgetUsed(f64),
}

/// The measurements of one model call, its retries included.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Call<'a> {
    /// The repository, as `owner/name`.
    pub repository: &'a str,
    /// The stage of the review or task that made the call, such as `review`.
    pub stage: &'a str,
    pub provider: &'a str,
    pub model: &'a str,
    pub duration: Duration,
    /// Input tokens, cached ones included.
    pub input_tokens: u64,
    /// Output tokens, reasoning included.
    pub output_tokens: u64,
    /// The cost in US dollars, if the price is known.
    pub cost_usd: Option<f64>,
    /// Whether the tokens and the cost are estimates.
    pub is_estimated: bool,
    /// The kind of error, if the call failed.
    pub error: Option<&'a str>,
}

/// A destination for measurements. A sink logs its own failures, so that they never delay a review.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Records a measurement, without waiting for anything.
    fn record(&self, measurement: Measurement<'_>);

    /// Sends the measurements that the sink has buffered.
    async fn flush(&self) {}
}

/// Every destination that a process sends its measurements to. The default has none.
#[derive(Clone, Default)]
pub struct Metrics(Vec<Arc<dyn Sink>>);

impl Metrics {
    /// Adds a sink, if `sink` is not `None`.
    #[must_use]
    pub fn and(mut self, sink: Option<impl Sink + 'static>) -> Self {
        self.0.extend(sink.map(|sink| Arc::new(sink) as _));
        self
    }

    /// Gives a measurement to each sink.
    pub fn record(&self, measurement: Measurement<'_>) {
        for sink in &self.0 {
            sink.record(measurement);
        }
    }

    /// Sends every buffered measurement. Call it before the process ends or is frozen.
    pub async fn flush(&self) {
        for sink in &self.0 {
            sink.flush().await;
        }
    }
}
