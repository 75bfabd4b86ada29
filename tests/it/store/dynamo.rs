//! A table for the contract, and the failures that only a store across a network has.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection,
    ProjectionType, ScalarAttributeType,
};
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use nitless_aws::DynamoStore;
use nitless_store::{Condition, Store, StoreError};
use nitless_tests::aws::MiniStack;
use serde_json::json;
use tokio::net::TcpListener;

use super::contract::{key, put};

/// An empty table with the keys and the index of the template's.
pub(super) struct Table {
    ministack: Arc<MiniStack>,
    config: SdkConfig,
    name: &'static str,
}

impl Table {
    pub(super) async fn create(name: &'static str) -> Self {
        let ministack = MiniStack::shared().await;
        let config = ministack.config().await;
        Self::declare(&config, name).await.expect("the table is created");
        Self { ministack, config, name }
    }

    async fn declare(config: &SdkConfig, name: &str) -> anyhow::Result<()> {
        use ScalarAttributeType::{N, S};
        let part = |name, role| KeySchemaElement::builder().attribute_name(name).key_type(role);
        let index = GlobalSecondaryIndex::builder()
            .index_name("due")
            .key_schema(part("due_pk", KeyType::Hash).build()?)
            .key_schema(part("due_at", KeyType::Range).build()?)
            .projection(Projection::builder().projection_type(ProjectionType::KeysOnly).build());
        let mut request = aws_sdk_dynamodb::Client::new(config)
            .create_table()
            .table_name(name)
            .billing_mode(BillingMode::PayPerRequest)
            .key_schema(part("pk", KeyType::Hash).build()?)
            .key_schema(part("sk", KeyType::Range).build()?)
            .global_secondary_indexes(index.build()?);
        for (name, kind) in [("pk", S), ("sk", S), ("due_pk", S), ("due_at", N)] {
            let attribute = AttributeDefinition::builder().attribute_name(name);
            request = request.attribute_definitions(attribute.attribute_type(kind).build()?);
        }
        request.send().await?;
        Ok(())
    }

    pub(super) fn store(&self) -> DynamoStore {
        DynamoStore::new(&self.config, self.name.into())
    }

    /// The store, behind a proxy that spoils its first request.
    async fn store_with(&self, fault: Fault) -> (DynamoStore, Arc<AtomicUsize>) {
        let requests = Arc::<AtomicUsize>::default();
        let (url, counted) = (self.ministack.url().to_owned(), Arc::clone(&requests));
        let proxy = move |headers: HeaderMap, body: Bytes| async move {
            let fault = (counted.fetch_add(1, Ordering::SeqCst) == 0).then_some(fault);
            if let Some(Fault::CancelledFor(code)) = fault {
                let cancelled = json!({
                    "__type": "com.amazonaws.dynamodb.v20120810#TransactionCanceledException",
                    "CancellationReasons": [{"Code": code}],
                });
                return (StatusCode::BAD_REQUEST, cancelled.to_string());
            }
            let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
            let answer = client.post(url).headers(headers).body(body).send().await;
            let answer = answer.expect("MiniStack answers");
            let status = fault.map_or(answer.status(), |_| StatusCode::BAD_GATEWAY);
            (status, answer.text().await.expect("a whole answer"))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(proxy))).into_future());
        let config = self.config.to_builder().endpoint_url(url).build();
        (DynamoStore::new(&config, self.name.into()), requests)
    }
}

#[derive(Clone, Copy)]
enum Fault {
    /// The request takes effect, and its answer is lost.
    LostAnswer,
    /// DynamoDB cancels the transaction with this reason.
    CancelledFor(&'static str),
}

#[tokio::test]
async fn a_write_whose_answer_was_lost_succeeds_on_its_retry() {
    let table = Table::create("lost_answer").await;
    let (store, requests) = table.store_with(Fault::LostAnswer).await;
    let revision = store.write(vec![put("a", "", Condition::Absent)]).await.unwrap();
    assert_eq!(requests.load(Ordering::SeqCst), 2);
    assert_eq!(store.get(&key("a")).await.unwrap().unwrap().revision, revision);
}

#[tokio::test]
async fn a_throttled_or_conflicting_transaction_is_tried_again() {
    let table = Table::create("crowded_out").await;
    for code in ["TransactionConflict", "ThrottlingError"] {
        let (store, _) = table.store_with(Fault::CancelledFor(code)).await;
        store.write(vec![put(code, "", Condition::Absent)]).await.unwrap();
        assert!(store.get(&key(code)).await.unwrap().is_some());
    }
}

#[tokio::test]
async fn no_other_cancellation_counts_as_a_failed_condition() {
    let table = Table::create("cancelled").await;
    let (store, _) = table.store_with(Fault::CancelledFor("ValidationError")).await;
    let result = store.write(vec![put("a", "", Condition::Absent)]).await;
    assert!(matches!(result, Err(StoreError::Failed(_))), "{result:?}");
}
