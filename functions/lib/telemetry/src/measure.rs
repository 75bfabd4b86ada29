//! What is measured, and the way to its sinks.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

/// One thing that happened.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measure<'a> {
    /// A review was published.
    Review {
        /// As `owner/name`.
        repository: &'a str,
        /// How far it got.
        outcome: &'a str,
        /// From the first sight of its head until its check concluded.
        latency: Duration,
    },
    /// A head got no review.
    Skip {
        /// As `owner/name`.
        repository: &'a str,
        /// Why.
        reason: &'a str,
    },
    /// A model call ended.
    Call(Call<'a>),
    /// This many timers have been due for too long.
    Overdue(u32),
    /// This percentage of the monthly budget is used.
    BudgetUsed(f64),
}

/// A model call, its retries included.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Call<'a> {
    /// As `owner/name`.
    pub repository: &'a str,
    /// What it was for.
    pub stage: &'a str,
    /// Who served it.
    pub provider: &'a str,
    /// The model's name.
    pub model: &'a str,
    /// How long it took.
    pub duration: Duration,
    /// Its input, cached tokens included.
    pub input_tokens: u64,
    /// Its output, reasoning included.
    pub output_tokens: u64,
    /// What it cost, if the price is known.
    pub cost_usd: Option<f64>,
    /// Whether its tokens and its cost are a guess.
    pub is_estimated: bool,
    /// The kind of its failure.
    pub error: Option<&'a str>,
}

/// Somewhere that measures go. Its failures are its own to log: they never hold up a review.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Takes a measure, without waiting for anything.
    fn record(&self, measure: Measure<'_>);

    /// Sends whatever it has held back.
    async fn flush(&self) {}
}

/// Every sink of a process. The default has none.
#[derive(Clone, Default)]
pub struct Metrics(Vec<Arc<dyn Sink>>);

impl Metrics {
    /// The same with another sink, if there is one.
    #[must_use]
    pub fn and(mut self, sink: Option<impl Sink + 'static>) -> Self {
        self.0.extend(sink.map(|sink| Arc::new(sink) as _));
        self
    }

    /// Gives a measure to each sink.
    pub fn record(&self, measure: Measure<'_>) {
        for sink in &self.0 {
            sink.record(measure);
        }
    }

    /// Sends all that is held back, for a process that is about to end or be frozen.
    pub async fn flush(&self) {
        for sink in &self.0 {
            sink.flush().await;
        }
    }
}
