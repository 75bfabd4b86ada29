//! The [`Store`] on one DynamoDB table.

mod attributes;

use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{BuildError, SdkError};
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{AttributeValue, Delete, Put, TransactWriteItem};
use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use nitless_store::{
    Action, Change, Condition, Item, Key, Revision, Store, StoreError, check_write,
};

use self::attributes::{Attributes, DUE_PARTITION, number, text};

/// The sparse index of the items that have a `due_at`. It holds their keys only.
const DUE_INDEX: &str = "due";

/// The stack's table.
pub struct DynamoStore {
    client: Client,
    table: String,
}

impl DynamoStore {
    /// The store on a table with the keys and the index that `template.yaml` declares.
    pub fn new(config: &SdkConfig, table: String) -> Self {
        Self { client: Client::new(config), table }
    }

    fn step(&self, action: &Action, revision: &Revision) -> Result<TransactWriteItem, BuildError> {
        let (condition, values) = expression(&action.condition).unzip();
        let step = TransactWriteItem::builder();
        let step = match &action.change {
            Change::Put(content) => step.put(
                Put::builder()
                    .table_name(&self.table)
                    .set_item(Some(attributes::of_item(&action.key, revision, content)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()?,
            ),
            Change::Delete => step.delete(
                Delete::builder()
                    .table_name(&self.table)
                    .set_key(Some(attributes::of_key(&action.key)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()?,
            ),
        };
        Ok(step.build())
    }
}

#[async_trait]
impl Store for DynamoStore {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        key.check()?;
        let request = self
            .client
            .get_item()
            .table_name(&self.table)
            .set_key(Some(attributes::of_key(key)))
            .consistent_read(true);
        let found = request.send().await.map_err(StoreError::failed)?.item;
        Ok(found.map(attributes::to_item).transpose()?.filter(is_live))
    }

    // Even one action goes as a transaction, for the sake of its idempotency token. When an answer
    // is lost the SDK sends the request again with the same token, and DynamoDB replies that it
    // succeeded. A plain put would instead fail its condition against its own first try.
    async fn write(&self, actions: Vec<Action>) -> Result<Revision, StoreError> {
        check_write(&actions)?;
        let revision = Revision::fresh();
        if actions.is_empty() {
            return Ok(revision);
        }
        let steps: Result<_, _> = actions.iter().map(|it| self.step(it, &revision)).collect();
        let steps = steps.map_err(StoreError::failed)?;
        let request = self.client.transact_write_items().set_transact_items(Some(steps));

        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_times(6)
            .with_jitter();
        let written = (|| request.clone().send()).retry(pauses).when(was_crowded_out).await;
        written.map(|_| revision).map_err(|error| {
            match actions.into_iter().zip(reasons(&error)).find(|(_, why)| *why == LOST) {
                Some((action, _)) => StoreError::Conflict(action.key),
                None => StoreError::failed(error),
            }
        })
    }

    async fn range(
        &self,
        partition: &str,
        prefix: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        let start = format!("{prefix}{from}");
        Key::check_prefix(partition, &start)?;
        let request = self
            .client
            .query()
            .table_name(&self.table)
            .consistent_read(true)
            .set_limit(limit.max(1).try_into().ok())
            .expression_attribute_values(":pk", text(partition));
        // DynamoDB refuses an empty string wherever a key is expected, and takes one condition on it.
        let request = if start.is_empty() {
            request.key_condition_expression("pk = :pk")
        } else if from.is_empty() {
            request
                .key_condition_expression("pk = :pk AND begins_with(sk, :start)")
                .expression_attribute_values(":start", text(&start))
        } else {
            request
                .key_condition_expression("pk = :pk AND sk BETWEEN :start AND :end")
                .expression_attribute_values(":start", text(&start))
                .expression_attribute_values(":end", text(&format!("{prefix}{}", char::MAX)))
        };
        let (mut found, mut items) = (request.into_paginator().items().send(), Vec::new());
        while items.len() < limit
            && let Some(entry) = found.try_next().await.map_err(StoreError::failed)?
        {
            items.extend(Some(attributes::to_item(entry)?).filter(is_live));
        }
        Ok(items)
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<Item>, StoreError> {
        let request = self
            .client
            .query()
            .table_name(&self.table)
            .index_name(DUE_INDEX)
            .key_condition_expression("due_pk = :pk AND due_at <= :now")
            .expression_attribute_values(":pk", text(DUE_PARTITION))
            .expression_attribute_values(":now", number(now.as_millisecond()));
        let mut listed = request.into_paginator().items().send();
        let mut items = Vec::new();
        while items.len() < limit
            && let Some(mut entry) = listed.try_next().await.map_err(StoreError::failed)?
        {
            // The index lags behind the table, so the item itself has the last word.
            let item = self.get(&attributes::take_key(&mut entry)?).await?;
            items.extend(item.filter(|item| item.content.due_at.is_some_and(|at| at <= now)));
        }
        Ok(items)
    }
}

/// DynamoDB deletes an expired item within days, and serves it until then.
fn is_live(item: &Item) -> bool {
    item.content.expires_at.is_none_or(|at| at > Timestamp::now())
}

fn expression(condition: &Condition) -> Option<(String, Attributes)> {
    let now: (String, AttributeValue) = (":now".into(), number(Timestamp::now().as_second()));
    match condition {
        Condition::Any => None,
        Condition::Absent => {
            Some(("attribute_not_exists(pk) OR expires_at <= :now".into(), [now].into()))
        }
        Condition::Revision(revision) => Some((
            "revision = :revision AND (attribute_not_exists(expires_at) OR expires_at > :now)"
                .into(),
            [now, (":revision".into(), text(revision.as_str()))].into(),
        )),
    }
}

const LOST: &str = "ConditionalCheckFailed";

/// Why a transaction was cancelled: a code for each of its actions, in their order.
fn reasons(error: &SdkError<TransactWriteItemsError>) -> Vec<&str> {
    let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
        error.as_service_error()
    else {
        return Vec::new();
    };
    cancelled.cancellation_reasons().iter().map(|why| why.code().unwrap_or_default()).collect()
}

/// Two transactions that touch an item at the same moment cancel each other whatever their
/// conditions, and so does throttling. Nothing was written, and the SDK retries neither.
fn was_crowded_out(error: &SdkError<TransactWriteItemsError>) -> bool {
    let reasons = reasons(error);
    !reasons.contains(&LOST)
        && reasons.iter().any(|why| matches!(*why, "TransactionConflict" | "ThrottlingError"))
}
