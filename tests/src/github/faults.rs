//! The ways in which a test makes GitHub misbehave.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc, oneshot};

use super::http::{Call, Reply};
use super::world::{Shared, World};

pub(super) struct Fault {
    method: String,
    path: String,
    skip: usize,
    times: usize,
    effect: Effect,
}

#[derive(Clone)]
pub(super) enum Effect {
    /// Answers with this reply, and stores nothing.
    Refuse(Reply),
    /// Stores, then answers with this reply.
    StoreThen(Reply),
    /// Stores, then breaks the connection in the middle of the answer.
    HangUp,
    /// Holds the request until the test releases it. A reply, if given, is sent at once.
    Hold(mpsc::UnboundedSender<HeldRequest>, Option<Reply>),
    /// Runs this function before the request is served.
    Before(Arc<dyn Fn() + Send + Sync>),
    /// Adds this header to the answer.
    Header(&'static str, String),
}

pub(super) type HeldRequest = (Call, oneshot::Sender<Reply>);

impl World {
    /// The effect of the first fault that applies to a request. Counts as one use of that fault.
    pub(super) fn fault_for(&mut self, call: &Call) -> Option<Effect> {
        let live = self.faults.iter_mut().filter(|fault| fault.times > 0);
        live.filter(|fault| call.matches(&fault.method, &fault.path)).find_map(|fault| {
            if fault.skip > 0 {
                fault.skip -= 1;
                return None;
            }
            fault.times -= 1;
            Some(fault.effect.clone())
        })
    }
}

/// Chooses the requests for a fault, and then what happens to them. By default only the next matching request is
/// affected.
#[must_use = "a trigger does nothing until it is given an effect"]
pub struct FaultBuilder {
    world: Shared,
    method: String,
    path: String,
    skip: usize,
    times: usize,
}

impl FaultBuilder {
    pub(super) fn new(world: Shared, method: &str, path: &str) -> Self {
        Self { world, method: method.into(), path: path.into(), skip: 0, times: 1 }
    }

    /// Lets this many requests through first.
    pub fn after(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    /// Applies to this many requests.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Applies until [`FakeGitHub::clear_faults`](super::FakeGitHub::clear_faults).
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Answers with an error, and stores nothing.
    pub fn fail(self, status: u16) {
        self.refuse(status, "Something went wrong");
    }

    /// Answers with an error that has this message, and stores nothing.
    pub fn refuse(self, status: u16, message: &str) {
        self.set(Effect::Refuse(Reply::error(status, message)));
    }

    /// Answers 403 with `Retry-After`, as the secondary rate limit does.
    pub fn rate_limit(self, seconds: u64) {
        let reply = Reply::error(403, "You have exceeded a secondary rate limit.");
        self.set(Effect::Refuse(reply.with("retry-after", seconds.to_string())));
    }

    /// Answers 307, and stores nothing.
    pub fn redirect(self, location: &str) {
        let reply = Reply::error(307, "Moved Permanently").with("location", location.into());
        self.set(Effect::Refuse(reply));
    }

    /// Does what was asked, then answers with an error.
    pub fn store_then_fail(self, status: u16) {
        self.set(Effect::StoreThen(Reply::error(status, "Something went wrong")));
    }

    /// Does what was asked, then answers 200 with these bytes, as a proxy might.
    pub fn store_then_garble(self, body: impl Into<Vec<u8>>) {
        self.set(Effect::StoreThen(Reply::raw(200, body.into())));
    }

    /// Does what was asked, then breaks the connection.
    pub fn store_then_hang_up(self) {
        self.set(Effect::HangUp);
    }

    /// Answers with an error at once, and does what was asked only on [`HeldRequests::release`].
    pub fn fail_then_store(self, status: u16) -> HeldRequests {
        self.held(Some(Reply::error(status, "We couldn't respond to your request in time.")))
    }

    /// Neither answers nor stores until [`HeldRequests::release`], even if the client has given up by then.
    pub fn hold(self) -> HeldRequests {
        self.held(None)
    }

    /// Lets something happen, such as a push, just before the request is served.
    pub fn before(self, event: impl Fn() + Send + Sync + 'static) {
        self.set(Effect::Before(Arc::new(event)));
    }

    /// Serves the request with this `Link` header.
    pub fn link(self, link: &str) {
        self.set(Effect::Header("link", link.into()));
    }

    fn held(self, meanwhile: Option<Reply>) -> HeldRequests {
        let (sender, queue) = mpsc::unbounded_channel();
        let world = self.world.clone();
        self.set(Effect::Hold(sender, meanwhile));
        HeldRequests { world, queue: Mutex::new((None, queue)) }
    }

    fn set(self, effect: Effect) {
        let Self { world, method, path, skip, times } = self;
        world.lock().faults.push(Fault { method, path, skip, times, effect });
    }
}

/// Requests that GitHub has received and not yet acted on.
#[must_use = "a held request is stored only when it is released"]
pub struct HeldRequests {
    world: Shared,
    /// The oldest request, once it has arrived, and the channel of later ones.
    queue: Mutex<(Option<HeldRequest>, mpsc::UnboundedReceiver<HeldRequest>)>,
}

impl HeldRequests {
    /// Waits until a request is being held.
    pub async fn arrived(&self) {
        let (oldest, rest) = &mut *self.queue.lock().await;
        if oldest.is_none() {
            *oldest = rest.recv().await;
        }
    }

    /// Acts on the oldest held request, waiting for one if need be.
    pub async fn release(&self) {
        self.arrived().await;
        let (call, client) = self.queue.lock().await.0.take().expect("a request is held");
        // The client may be long gone.
        let _ = client.send(self.world.lock().serve(&call));
    }
}
