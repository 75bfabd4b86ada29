//! The operator's settings for logs and metrics.

use nitless_settings::{BaseUrl, Secret, declare};

use crate::logs::LogLevel;

declare! {
    /// How much the service logs, and where it sends its metrics.
    pub struct TelemetrySettings: "Logs and metrics" {
        /// The least severe level of message that the service logs.
        pub log_level: LogLevel = "LOG_LEVEL" or "info";
        /// An OpenTelemetry collector that takes OTLP over HTTP, such as `http://127.0.0.1:4318`.
        /// It gets the metrics, and a span for each model call.
        pub(crate) otlp_endpoint: Option<BaseUrl> = "OTEL_EXPORTER_OTLP_ENDPOINT";
        /// HTTP headers for the collector at `OTEL_EXPORTER_OTLP_ENDPOINT`, as `name=value,name=value`.
        pub(crate) otlp_headers: Option<Secret> = "OTEL_EXPORTER_OTLP_HEADERS";
    }
}
