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

/// The name of the table's index of the items that have a timer (`due_at`). It holds their keys only.
const DUE_INDEX: &str = "due";

/// A [`Store`] on the stack's DynamoDB table.
pub struct DynamoStore {
    client: Client,
    table: String,
}

impl DynamoStore {
    /// The store on a table with the keys and the index that `template.yaml` declares.
    pub fn new(config: &SdkConfig, table: String) -> Self {
        Self { client: Client::new(config), table }
    }

    fn transaction_item(
        &self,
        action: &Action,
        revision: &Revision,
    ) -> Result<TransactWriteItem, BuildError> {
        let (condition, values) = condition_expression(&action.condition).unzip();
        let builder = TransactWriteItem::builder();
        let builder = match &action.change {
            Change::Put(content) => builder.put(
                Put::builder()
                    .table_name(&self.table)
                    .set_item(Some(attributes::of_item(&action.key, revision, content)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()?,
            ),
            Change::Delete => builder.delete(
                Delete::builder()
                    .table_name(&self.table)
                    .set_key(Some(attributes::of_key(&action.key)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()?,
            ),
        };
        Ok(builder.build())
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

    // Even one action is sent as a transaction, because a transaction has an idempotency token. When an answer is lost,
    // the SDK sends the request again with the same token, and DynamoDB replies that it succeeded. A plain put would
    // instead fail its condition against its own first try.
    async fn write(&self, actions: Vec<Action>) -> Result<Revision, StoreError> {
        check_write(&actions)?;
        let revision = Revision::fresh();
        if actions.is_empty() {
            return Ok(revision);
        }
        let items: Result<_, _> =
            actions.iter().map(|it| self.transaction_item(it, &revision)).collect();
        let items = items.map_err(StoreError::failed)?;
        let request = self.client.transact_write_items().set_transact_items(Some(items));

        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(20))
            .with_max_times(6)
            .with_jitter();
        let written = (|| request.clone().send()).retry(backoff).when(is_contention).await;
        written.map(|_| revision).map_err(|error| {
            match actions
                .into_iter()
                .zip(cancellation_codes(&error))
                .find(|(_, why)| *why == CONDITION_FAILED)
            {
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
        let mut found = request.into_paginator().items().send();
        let mut items = Vec::new();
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
            // The index lags behind the table, so the item itself is read and checked.
            let item = self.get(&attributes::take_key(&mut entry)?).await?;
            items.extend(item.filter(|item| item.content.due_at.is_some_and(|at| at <= now)));
        }
        Ok(items)
    }
}

/// Whether a stored item has not expired. DynamoDB may still return an expired item for days before deleting it.
fn is_live(item: &Item) -> bool {
    item.content.expires_at.is_none_or(|at| at > Timestamp::now())
}

/// A store write's condition as a DynamoDB expression, with the values that it names. `None` if there is no condition.
fn condition_expression(condition: &Condition) -> Option<(String, Attributes)> {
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

const CONDITION_FAILED: &str = "ConditionalCheckFailed";

/// Why DynamoDB cancelled a transaction: a code for each of its actions, in order. Empty for any other error.
fn cancellation_codes(error: &SdkError<TransactWriteItemsError>) -> Vec<&str> {
    let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
        error.as_service_error()
    else {
        return Vec::new();
    };
    cancelled.cancellation_reasons().iter().map(|why| why.code().unwrap_or_default()).collect()
}

/// Whether a transaction was cancelled only by throttling, or by another that touched an item at the same moment.
/// Nothing was written, and the SDK retries neither case.
fn is_contention(error: &SdkError<TransactWriteItemsError>) -> bool {
    let codes = cancellation_codes(error);
    !codes.contains(&CONDITION_FAILED)
        && codes.iter().any(|why| matches!(*why, "TransactionConflict" | "ThrottlingError"))
}
