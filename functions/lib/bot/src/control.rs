//! Handles one event: load the state, observe, then plan, save and act until there is nothing left
//! to do but wait.

mod act;
mod check;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::redact::Redactor;
use nitless_events::{Cause, Event, PullRef, Queue};
use nitless_forge::github::{App, InstalledRepo};
use nitless_forge::{ForgeError, InstallationId, PullNumber, RepoId};
use nitless_store::{Action, Condition, Item, Revision, Store};

use self::act::{Actor, Fault};
use crate::clock::next_millisecond;
use crate::error::cause;
use crate::plan::{Failure, Next, Observed, Policy, fold, fold_failed_read, plan};
use crate::publish::{Posts, is_final};
use crate::records::{self, RETENTION};
use crate::state::{State, Tenant};
use crate::{Clock, Error, TriggerSettings, VerdictSettings};

/// How soon the sweep wakes a pull request whose control died during an action.
const ACTION_TIMEOUT: Duration = Duration::from_mins(1);

/// The only writer of a pull request and of its state. It holds the App's key, and no model.
pub struct Control {
    /// Which pull requests are reviewed, and when.
    pub triggers: TriggerSettings,
    /// What a review may do.
    pub verdicts: VerdictSettings,
    /// The App that the bot acts as.
    pub app: App,
    /// Where the state is kept.
    pub store: Arc<dyn Store>,
    /// Where work is sent.
    pub queue: Arc<dyn Queue>,
    /// Covers every error text that is stored, posted or logged.
    pub redactor: Redactor,
    /// The time.
    pub clock: Clock,
}

impl Control {
    /// Looks at a pull request again, and does all that can be done for it now.
    #[tracing::instrument(skip_all, fields(pull = %event.pull, event = %event.id))]
    pub async fn handle(&self, event: &Event) -> Result<(), Error> {
        let repo = installed_repo(&event.pull)?;
        let forge = self.app.forge(&repo);
        let posts = Posts { forge: &*forge, number: PullNumber(event.pull.number) };

        // The state is read before the forge, so a save that succeeds rests on the newer look.
        let item = self.store.get(&records::state_key(&event.pull)).await?;
        let (mut state, mut saved) = Saved::open(item, &event.pull)?;
        let pull = match forge.pull_request(posts.number).await {
            Ok(pull) => pull,
            Err(error) => {
                let failure = self.failure("read_pull_request", &error);
                let due_at = fold_failed_read(&mut state, &failure, self.clock.now());
                return self.save(&state, due_at, &mut saved).await;
            }
        };
        let run = match state.attempt() {
            Some(attempt) => {
                let key = records::run_key(&event.pull, state.generation, attempt.number);
                records::get(&*self.store, &key).await?
            }
            None => None,
        };
        saved.along.extend(self.new_delivery(event).await?);
        let mut observed = Observed { pull, run, news: !saved.along.is_empty() };

        let policy = Policy { triggers: &self.triggers, verdicts: &self.verdicts };
        loop {
            let now = self.clock.now();
            let next;
            (state, next) = plan(state, &observed, policy, now);
            observed.news = false;
            let action = match next {
                Next::Act(action) => action,
                Next::WakeAt(at) => return self.save(&state, Some(at), &mut saved).await,
                Next::Rest => return self.save(&state, None, &mut saved).await,
            };
            self.save(&state, Some(now + ACTION_TIMEOUT), &mut saved).await?;

            let name: &str = (&action).into();
            tracing::info!(generation = state.generation, action = name, "acting");
            let actor =
                Actor { control: self, repo: &repo, posts, pull: &observed.pull, state: &state };
            let result = match actor.act(&action).await {
                Ok(done) => Ok(done),
                Err(Fault::Forge(error)) => Err(self.failure(name, &error)),
                Err(Fault::Postponed(wait)) => Err(Failure::Postponed(wait)),
                Err(Fault::Own(error)) => return Err(error),
            };
            fold(&mut state, &action, result, &self.verdicts, self.clock.now());
        }
    }

    /// The write that remembers a webhook delivery, unless it has been seen.
    async fn new_delivery(&self, event: &Event) -> Result<Option<Action>, Error> {
        if !matches!(event.cause, Cause::Webhook(_)) {
            return Ok(None);
        }
        let (key, now) = (records::delivery_key(event), self.clock.now());
        let seen = self.store.get(&key).await?;
        if seen.is_some_and(|item| item.content.expires_at > Some(now)) {
            return Ok(None);
        }
        let content = records::encode(&(), Some(now + self.triggers.dedup_ttl));
        Ok(Some(Action::put(key, content, Condition::Any)))
    }

    /// Saves the state, unless another control has done so since it was read.
    async fn save(
        &self,
        state: &State,
        due_at: Option<Timestamp>,
        saved: &mut Saved,
    ) -> Result<(), Error> {
        let kept_until = self.clock.now() + RETENTION;
        let mut writes = std::mem::take(&mut saved.along);
        let tenant = state.tenant();
        if tenant != saved.tenant {
            let head = tenant.as_ref().map(|tenant| &tenant.head);
            let former = saved.tenant.as_ref().filter(|former| Some(&former.head) != head);
            for (tenant, expiry) in [(tenant.as_ref(), None), (former, Some(kept_until))] {
                writes.extend(tenant.map(|tenant| {
                    let key = records::head_key(&tenant.pull, &tenant.head);
                    Action::put(key, records::encode(tenant, expiry), Condition::Any)
                }));
            }
        }
        let finished = state.open.is_none() && due_at.is_none();
        let mut content = records::encode(state, finished.then_some(kept_until));
        content.due_at = due_at.map(next_millisecond);
        let unchanged = Condition::unchanged(saved.revision.take());
        writes.push(Action::put(records::state_key(&state.pull), content, unchanged));
        saved.revision = Some(self.store.write(writes).await?);
        saved.tenant = tenant;
        Ok(())
    }

    /// Logs a forge's error, and sorts it by what the plan should do about it.
    fn failure(&self, action: &str, error: &ForgeError) -> Failure {
        let why = cause(&self.redactor, error);
        tracing::warn!(action, error = why, "the forge failed");
        match error {
            ForgeError::RateLimited { wait } => Failure::RateLimited((*wait).min(RETENTION)),
            ForgeError::MaybeApplied(_) => Failure::Ambiguous(why),
            _ if is_final(error) => Failure::Final(why),
            _ => Failure::Passing(why),
        }
    }
}

/// What the store holds of a state, and what must reach it with the next save.
struct Saved {
    revision: Option<Revision>,
    tenant: Option<Tenant>,
    along: Vec<Action>,
}

impl Saved {
    fn open(item: Option<Item>, pull: &PullRef) -> Result<(State, Self), Error> {
        // The event has the newer word on the repository's name and its installation.
        let state = match &item {
            Some(item) => State { pull: pull.clone(), ..records::decode(item)? },
            None => State::new(pull.clone()),
        };
        let revision = item.map(|item| item.revision);
        let saved = Self { revision, tenant: state.tenant(), along: Vec::new() };
        Ok((state, saved))
    }
}

/// The repository that a message names.
pub(crate) fn installed_repo(pull: &PullRef) -> Result<InstalledRepo, Error> {
    Ok(InstalledRepo {
        installation: InstallationId(pull.installation_id),
        id: RepoId(pull.repository_id),
        name: format!("{}/{}", pull.owner, pull.name).parse()?,
    })
}
