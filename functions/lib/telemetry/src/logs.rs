//! The service's log: a line of JSON for each event, with the fields of the span that it is in.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use nitless_settings::choice;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::prelude::*;

static LEVEL: AtomicU8 = AtomicU8::new(LogLevel::Info as u8);

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum LogLevel {
    /// Logs only the errors that the operator has to act on.
    Error,
    /// Logs all errors, including those that the service has handled.
    Warn,
    /// Logs all errors, and each step that the service takes.
    Info,
    /// Logs all errors, each step that the service takes, and also retries and progress.
    Debug,
}

choice!(LogLevel);

/// Starts logging to `writer`. A process calls this once.
pub fn start(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let json = fmt::layer().json().flatten_event(true).with_span_list(false).with_target(false);
    let json = json.with_writer(writer).log_internal_errors(false);
    let filter = dynamic_filter_fn(|metadata, _| should_log(metadata));
    tracing_subscriber::registry().with(json.with_filter(filter)).init();
}

/// Changes how much is logged from now on.
pub fn set_level(level: LogLevel) {
    LEVEL.store(level as u8, Relaxed);
}

/// Whether to log a span or an event. At their lower levels libraries log whole requests, with tokens and code, so only
/// their warnings and errors pass. Our own spans always pass, because even an error needs its context.
fn should_log(metadata: &Metadata<'_>) -> bool {
    let is_ours =
        ["nitless", "ingress", "worker"].iter().any(|it| metadata.target().starts_with(it));
    if metadata.is_span() {
        return is_ours;
    }
    let level = match *metadata.level() {
        Level::ERROR => LogLevel::Error,
        Level::WARN => LogLevel::Warn,
        Level::INFO if is_ours => LogLevel::Info,
        _ if is_ours => LogLevel::Debug,
        _ => return false,
    };
    level as u8 <= LEVEL.load(Relaxed)
}
