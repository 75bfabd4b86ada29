//! Both queues, with the timeouts of the template. Under faults they repeat, delay and reorder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::error::Error;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use nitless_events::{Event, MAX_DELAY, Message, ProbeWork, Queue, QueueError, Work, retry_pause};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{Sim, chaos, lock};

const DEDUP_WINDOW: Duration = Duration::from_mins(5);
const MAX_RECEIVES: u32 = 10;
/// How long the operator takes to answer the alarm for a dead letter.
const REDRIVE_AFTER: Duration = Duration::from_mins(30);

#[derive(Default)]
pub(super) struct Queues {
    pub events: SimQueue,
    pub work: SimQueue,
    recent: Mutex<HashMap<String, Instant>>,
}

#[derive(Default)]
pub(super) struct SimQueue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    sent: u64,
    /// The messages, by when each can next be received.
    messages: BTreeMap<(Instant, u64), Envelope>,
    /// The groups that have a message which was received and not yet deleted.
    held: HashSet<String>,
    dead: usize,
}

#[derive(Clone, Default)]
struct Envelope {
    body: String,
    group: Option<String>,
    receives: u32,
    /// Whether the message's handler has ever failed for another cause than an injected fault.
    has_own_failure: bool,
}

impl Queues {
    pub(super) fn are_empty(&self) -> bool {
        [&self.events, &self.work].iter().all(|queue| lock(&queue.state).messages.is_empty())
    }

    pub(super) fn dead_letters(&self) -> usize {
        lock(&self.events.state).dead + lock(&self.work.state).dead
    }
}

impl SimQueue {
    fn put(&self, envelope: Envelope, wait: Duration) -> (Instant, u64) {
        let mut state = lock(&self.state);
        state.sent += 1;
        let key = (Instant::now() + wait, state.sent);
        state.messages.insert(key, envelope);
        self.changed.notify_waiters();
        key
    }

    /// Takes the first message that may be received, or says when there may be one.
    fn take(&self) -> Result<Envelope, Option<Instant>> {
        let State { messages, held, .. } = &mut *lock(&self.state);
        let is_free = |it: &Envelope| {
            it.receives > 0 || it.group.as_ref().is_none_or(|group| !held.contains(group))
        };
        let (&key, _) = messages.iter().find(|(_, envelope)| is_free(envelope)).ok_or(None)?;
        if key.0 > Instant::now() {
            return Err(Some(key.0));
        }
        let envelope = messages.remove(&key).expect("it was just found");
        held.extend(envelope.group.clone());
        Ok(Envelope { receives: envelope.receives + 1, ..envelope })
    }

    /// Feeds one instance of a function, for ever.
    ///
    /// Injected faults are random, so in rare stories they strike every receive of one message. The
    /// operator then redrives that dead letter. Any other dead letter breaks a promise.
    pub(super) async fn consume<M, F>(&self, visibility: Duration, handler: impl Fn(M) -> F)
    where
        M: Message,
        F: Future<Output = Result<(), nitless_bot::Error>>,
    {
        loop {
            let news = self.changed.notified();
            let mut envelope = match self.take() {
                Ok(envelope) => envelope,
                Err(next) => {
                    let next = next.unwrap_or(Instant::now() + Duration::from_hours(1000));
                    tokio::select! { biased; () = news => {}, () = sleep_until(next) => {} }
                    continue;
                }
            };
            let hidden = self.put(envelope.clone(), visibility);
            let message = M::decode(&envelope.body).expect("a message of ours");
            let outcome = chaos::process(handler(message)).await;
            if let Some(Err(error)) = &outcome {
                let cause = error.source().map(ToString::to_string);
                envelope.has_own_failure |= cause.as_deref() != Some(chaos::NO_ANSWER);
            }
            let is_handled = matches!(outcome, Some(Ok(())));
            let mut state = lock(&self.state);
            if is_handled || envelope.receives == MAX_RECEIVES {
                state.dead += usize::from(!is_handled && envelope.has_own_failure);
                state.messages.remove(&hidden);
                envelope.group.as_ref().map(|group| state.held.remove(group));
                drop(state);
                self.changed.notify_waiters();
                if !is_handled && !envelope.has_own_failure {
                    self.put(Envelope { receives: 0, ..envelope }, REDRIVE_AFTER);
                }
            } else if outcome.is_some() {
                state.messages.remove(&hidden);
                drop(state);
                let pause = retry_pause(envelope.receives);
                self.put(envelope, pause);
            }
        }
    }
}

impl Sim {
    fn enqueue(&self, queue: &SimQueue, body: &str, group: Option<&String>, delay: Duration) {
        for _ in 0..=usize::from(self.chaos.happens(3.0)) {
            let lag = if self.chaos.happens(3.0) { self.chaos.pick(1..200) } else { 0 };
            let envelope =
                Envelope { body: body.into(), group: group.cloned(), ..Envelope::default() };
            queue.put(envelope, delay + Duration::from_secs(lag));
        }
    }
}

#[async_trait]
impl Queue for Sim {
    async fn send_event(&self, event: &Event) -> Result<(), QueueError> {
        let send = async {
            let mut recent = lock(&self.queues.recent);
            recent.retain(|_, sent| sent.elapsed() < DEDUP_WINDOW);
            if recent.insert(event.dedup_id(), Instant::now()).is_none() {
                self.enqueue(
                    &self.queues.events,
                    &event.encode(),
                    Some(&event.group_id()),
                    Duration::ZERO,
                );
            }
        };
        self.chaos.effect("enqueue", send).await.map_err(|_| QueueError::new(chaos::NO_ANSWER))
    }

    async fn send_work(&self, work: &Work, delay: Duration) -> Result<(), QueueError> {
        let delay = Duration::from_secs(delay.min(MAX_DELAY).as_secs());
        let send = async { self.enqueue(&self.queues.work, &work.encode(), None, delay) };
        self.chaos.effect("enqueue", send).await.map_err(|_| QueueError::new(chaos::NO_ANSWER))
    }

    async fn send_probe(&self, _: &ProbeWork) -> Result<(), QueueError> {
        unreachable!("no story runs `nitless doctor`")
    }
}
