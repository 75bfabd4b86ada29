//! Logs and metrics.
//!
//! The service reports each [`Measurement`] to its [`Metrics`], and does not know where they go: to
//! CloudWatch through the log, to an OpenTelemetry collector, or nowhere.

pub mod logs;

mod emf;
mod measurement;
mod otlp;
mod settings;

pub use emf::CloudWatch;
pub use measurement::{Call, Measurement, Metrics, Sink};
pub use otlp::Otlp;
pub use settings::TelemetrySettings;
