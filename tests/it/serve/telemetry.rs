//! The server's log, and what it sends to an OpenTelemetry collector.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use nitless_tests::serve::Server;
use nitless_tests::shop::Shop;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::Value;
use tokio::net::TcpListener;

use super::operator;

/// Serves one review with these settings, and gives the log.
async fn served(settings: &[(&str, &str)]) -> (String, Vec<Value>) {
    let shop = Shop::open();
    let user = operator(&shop).envs(settings.iter().copied());
    let server = Server::start(&user).await;
    let opened = shop.pull.webhook("opened");
    opened.post(&server.url("/webhook")).await;
    server.wait_for_log("the review has ended").await;
    let log = server.log();
    server.signal("TERM").await;
    assert!(server.exit().await.success());
    let delivery = opened.headers["x-github-delivery"].to_str().expect("text").to_owned();
    (delivery, log.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect())
}

#[tokio::test]
async fn the_json_log_follows_a_delivery_to_its_run() {
    for (level, has_progress) in [("", false), ("DEBUG", true)] {
        let (delivery, log) = served(&[("LOG_LEVEL", level)]).await;
        for part in ["webhook", "control", "review"] {
            let spans = log.iter().map(|line| &line["span"]);
            let mut spans =
                spans.filter(|span| span["name"] == part && span["delivery"] == *delivery);
            let span = spans.next().unwrap();
            assert_eq!(
                (&span["repository"], &span["pull_request"]),
                (&"acme/shop".into(), &1.into())
            );
            assert!(part == "webhook" || span["run"] == 1, "{span}");
        }
        assert_eq!(log.iter().any(|line| line["level"] == "DEBUG"), has_progress);
        assert!(!format!("{log:?}").contains("ghs_"));
    }
}

#[tokio::test]
async fn a_collector_gets_all_the_telemetry_of_a_review() {
    let exports = Arc::new(Mutex::new(Vec::new()));
    let received = Arc::clone(&exports);
    let collect = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
        assert_eq!(headers["authorization"], "Basic a=");
        received.lock().unwrap().push((uri.path().to_owned(), body));
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let endpoint = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(collect)).into_future());

    served(&[
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20a="),
        ("AI_MODELS", "{scripted-model: {input-per-1m: 1, output-per-1m: 2}}"),
    ])
    .await;

    let (mut spans, mut metrics) = (Vec::new(), BTreeSet::new());
    for (path, body) in exports.lock().unwrap().drain(..) {
        if path == "/v1/traces" {
            let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
            spans.extend(
                resources.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans),
            );
        } else {
            let resources = ExportMetricsServiceRequest::decode(body).unwrap().resource_metrics;
            let scopes = resources.into_iter().flat_map(|it| it.scope_metrics);
            metrics.extend(scopes.flat_map(|it| it.metrics).map(|metric| metric.name));
        }
    }
    assert_eq!(spans.iter().map(|span| &span.name).collect::<Vec<_>>(), ["chat scripted-model"; 2]);
    for name in ["gen_ai.provider.name", "gen_ai.request.model", "gen_ai.usage.input_tokens"] {
        assert!(spans[0].attributes.iter().any(|attribute| attribute.key == name), "{name}");
    }
    let expected = [
        "gen_ai.client.operation.duration",
        "gen_ai.client.token.usage",
        "nitless.cost",
        "nitless.review.latency",
        "nitless.reviews",
    ];
    assert_eq!(Vec::from_iter(metrics), expected);
}
