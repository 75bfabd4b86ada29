//! Metrics and spans over OTLP, under OpenTelemetry's conventions for generative AI.

use std::collections::HashMap;
use std::error::Error;
use std::thread;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use nitless_settings::{BaseUrl, Problems, Secret};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::trace::{Span, SpanKind, Status, Tracer, TracerProvider};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{SdkMeterProvider, Temporality};
use opentelemetry_sdk::trace::SdkTracerProvider;
use percent_encoding::percent_decode_str;
use reqwest::blocking::Client;
use reqwest::redirect;

use crate::{Call, Measurement, Sink, TelemetrySettings};

const NAME: &str = "nitless";
/// How long to wait for the OpenTelemetry collector. It is short, because Lambda bills the wait.
const TIMEOUT: Duration = Duration::from_secs(2);

/// A [`Sink`] that exports to an OpenTelemetry collector in the background.
pub struct Otlp {
    meters: SdkMeterProvider,
    tracers: SdkTracerProvider,
    meter: Meter,
}

impl Otlp {
    /// The OpenTelemetry sink that the settings ask for. It makes no request. `None` if they name no collector, or have
    /// a mistake, which is recorded in `problems`.
    pub fn from_settings(settings: &TelemetrySettings, problems: &mut Problems) -> Option<Self> {
        let headers = parse_headers(settings.otlp_headers.as_ref().map_or("", Secret::expose));
        if headers.is_none() {
            problems.add("OTEL_EXPORTER_OTLP_HEADERS", "is not a list of name=value");
        }
        Self::connect(settings.otlp_endpoint.as_ref()?, headers?)
            .map_err(|error| problems.add("OTEL_EXPORTER_OTLP_ENDPOINT", error.to_string()))
            .ok()
    }

    fn connect(root: &BaseUrl, headers: HashMap<String, String>) -> Result<Self, Box<dyn Error>> {
        // A blocking client cannot be built on an async thread.
        let client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none());
        let client =
            thread::spawn(|| client.build()).join().expect("building a client does not panic")?;
        // A Lambda function's processes are short-lived, so none has a running total. They export deltas.
        let metrics = MetricExporter::builder()
            .with_http()
            .with_temporality(Temporality::Delta)
            .with_endpoint(root.join(["v1", "metrics"]))
            .with_headers(headers.clone())
            .with_http_client(client.clone())
            .build()?;
        let spans = SpanExporter::builder()
            .with_http()
            .with_endpoint(root.join(["v1", "traces"]))
            .with_headers(headers)
            .with_http_client(client)
            .build()?;
        let resource = Resource::builder().with_service_name(NAME).build();
        let meters = SdkMeterProvider::builder().with_resource(resource.clone());
        let meters = meters.with_periodic_exporter(metrics).build();
        let tracers = SdkTracerProvider::builder().with_resource(resource);
        let tracers = tracers.with_batch_exporter(spans).build();
        Ok(Self { meter: meters.meter(NAME), meters, tracers })
    }

    fn record_call(&self, call: Call<'_>) {
        let mut attributes = vec![
            attribute("gen_ai.operation.name", "chat"),
            attribute("gen_ai.provider.name", provider_name(call.provider)),
            attribute("gen_ai.request.model", call.model),
            attribute("nitless.stage", call.stage),
            attribute("nitless.repository", call.repository),
        ];
        attributes.extend(call.error.map(|kind| attribute("error.type", kind)));
        attributes.extend(call.is_estimated.then(|| KeyValue::new("nitless.estimated", true)));

        // The conventions give these boundaries: powers of two from 10 ms, and of four from 1.
        let seconds = self.meter.f64_histogram("gen_ai.client.operation.duration").with_unit("s");
        let seconds = seconds.with_boundaries((0..14).map(|n| 0.01 * 2_f64.powi(n)).collect());
        seconds.build().record(call.duration.as_secs_f64(), &attributes);
        let tokens = self.meter.u64_histogram("gen_ai.client.token.usage").with_unit("{token}");
        let tokens = tokens.with_boundaries((0..14).map(|n| 4_f64.powi(n)).collect()).build();
        let usage = [("input", call.input_tokens), ("output", call.output_tokens)];
        for (kind, count) in usage.into_iter().filter(|(_, count)| *count > 0) {
            tokens.record(
                count,
                &[&attributes[..], &[attribute("gen_ai.token.type", kind)]].concat(),
            );
        }
        if let Some(cost) = call.cost_usd {
            self.meter
                .f64_counter("nitless.cost")
                .with_unit("{USD}")
                .build()
                .add(cost, &attributes);
        }

        attributes.extend(usage.map(|(kind, count)| {
            let count = i64::try_from(count).unwrap_or(i64::MAX);
            KeyValue::new(format!("gen_ai.usage.{kind}_tokens"), count)
        }));
        let tracer = self.tracers.tracer(NAME);
        let span = tracer.span_builder(format!("chat {}", call.model)).with_kind(SpanKind::Client);
        let span = span.with_start_time(SystemTime::now() - call.duration);
        let mut span = span.with_attributes(attributes).start(&tracer);
        if let Some(kind) = call.error {
            span.set_status(Status::error(kind.to_owned()));
        }
        span.end();
    }
}

#[async_trait]
impl Sink for Otlp {
    fn record(&self, measurement: Measurement<'_>) {
        let meter = &self.meter;
        match measurement {
            Measurement::Call(call) => self.record_call(call),
            Measurement::Review { repository, outcome, latency } => {
                let attributes = [
                    attribute("nitless.repository", repository),
                    attribute("nitless.outcome", outcome),
                ];
                meter.u64_counter("nitless.reviews").build().add(1, &attributes);
                let seconds = meter.f64_histogram("nitless.review.latency").with_unit("s");
                seconds.build().record(latency.as_secs_f64(), &attributes);
            }
            Measurement::Skip { repository, reason } => {
                let attributes = [
                    attribute("nitless.repository", repository),
                    attribute("nitless.reason", reason),
                ];
                meter.u64_counter("nitless.skips").build().add(1, &attributes);
            }
            Measurement::Overdue(count) => {
                meter.u64_gauge("nitless.overdue").build().record(count.into(), &[]);
            }
            Measurement::BudgetUsed(percent) => {
                meter.f64_gauge("nitless.budget.used").with_unit("%").build().record(percent, &[]);
            }
        }
    }

    async fn flush(&self) {
        let meters = self.meters.clone();
        let tracers = self.tracers.clone();
        let flush = move || meters.force_flush().and(tracers.force_flush());
        if let Ok(Err(error)) = tokio::task::spawn_blocking(flush).await {
            tracing::warn!(%error, "the OpenTelemetry collector did not take our export");
        }
    }
}

fn attribute(key: &'static str, value: &str) -> KeyValue {
    KeyValue::new(key, value.to_owned())
}

/// The name that OpenTelemetry's conventions give a provider. For most providers it is the same as ours.
fn provider_name(provider: &str) -> &str {
    match provider {
        "azure" => "azure.ai.openai",
        "gemini" => "gcp.gemini",
        other => other,
    }
}

/// Parses the OpenTelemetry collector's HTTP headers from `name=value,name=value`, with percent-encoded values. `None`
/// if the list is malformed.
fn parse_headers(list: &str) -> Option<HashMap<String, String>> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        Some((name.trim().into(), percent_decode_str(value.trim()).decode_utf8().ok()?.into()))
    };
    list.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect()
}
