//! A store and queues that a function reaches only as far as its role allows.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_bot::Platform;
use nitless_events::{Event, ProbeWork, Queue, QueueError, Work};
use nitless_store::{Action, Change, Item, Key, Revision, Store, StoreError};

use super::role::{Access, DUE_INDEX, Role, TABLE};

/// The roles of all the stack's functions.
pub struct Roles {
    pub ingress: Arc<Role>,
    pub control: Arc<Role>,
    pub review: Arc<Role>,
    pub dashboard: Arc<Role>,
    pub sweep: Arc<Role>,
}

impl Default for Roles {
    fn default() -> Self {
        let [ingress, control, review, dashboard, sweep] =
            ["Ingress", "Control", "Review", "Dashboard", "Sweep"].map(|it| Arc::new(Role::of(it)));
        Self { ingress, control, review, dashboard, sweep }
    }
}

impl Roles {
    pub fn all(&self) -> [&Role; 5] {
        [&self.ingress, &self.control, &self.review, &self.dashboard, &self.sweep].map(|it| &**it)
    }
}

impl Role {
    /// Wraps a platform, so that each call to its store and queues is checked against this role.
    pub fn restrict(self: &Arc<Self>, platform: &Platform) -> Platform {
        let restricted = Arc::new(Restricted { role: self.clone(), inner: platform.clone() });
        Platform { store: restricted.clone(), queue: restricted, ..platform.clone() }
    }
}

/// Checks against a role each request that `DynamoStore` and `SqsQueue` would send to AWS. The tests on MiniStack check
/// the real requests against the same roles.
struct Restricted {
    role: Arc<Role>,
    inner: Platform,
}

impl Restricted {
    fn on_table(&self, action: &str, partition: &str, attributes: &[&str]) {
        let partition = Some(partition);
        self.role.require(&Access { action, resource: TABLE, partition, attributes });
    }

    fn send_to(&self, resource: &str) {
        self.role.require(&Access { action: "sqs:SendMessage", resource, ..Access::default() });
    }
}

#[async_trait]
impl Store for Restricted {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        self.on_table("dynamodb:GetItem", &key.partition, &[]);
        self.inner.store.get(key).await
    }

    async fn write(&self, actions: Vec<Action>) -> Result<Revision, StoreError> {
        for Action { key, change, .. } in &actions {
            let Change::Put(content) = change else {
                self.on_table("dynamodb:DeleteItem", &key.partition, &[]);
                continue;
            };
            let mut attributes = vec!["pk", "sk", "revision", "body", "expires_at"];
            if content.due_at.is_some() {
                attributes.extend(["due_pk", "due_at"]);
            }
            self.on_table("dynamodb:PutItem", &key.partition, &attributes);
        }
        self.inner.store.write(actions).await
    }

    async fn range(
        &self,
        partition: &str,
        prefix: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        self.on_table("dynamodb:Query", partition, &[]);
        self.inner.store.range(partition, prefix, from, limit).await
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<Item>, StoreError> {
        let (action, resource) = ("dynamodb:Query", DUE_INDEX);
        self.role.require(&Access { action, resource, ..Access::default() });
        let items = self.inner.store.due(now, limit).await?;
        for item in &items {
            self.on_table("dynamodb:GetItem", &item.key.partition, &[]);
        }
        Ok(items)
    }
}

#[async_trait]
impl Queue for Restricted {
    async fn send_event(&self, event: &Event) -> Result<(), QueueError> {
        self.send_to("EventsQueue.Arn");
        self.inner.queue.send_event(event).await
    }

    async fn send_work(&self, work: &Work, delay: Duration) -> Result<(), QueueError> {
        self.send_to("WorkQueue.Arn");
        self.inner.queue.send_work(work, delay).await
    }

    async fn send_probe(&self, probe: &ProbeWork) -> Result<(), QueueError> {
        self.send_to("WorkQueue.Arn");
        self.inner.queue.send_probe(probe).await
    }
}
