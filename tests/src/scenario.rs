//! The whole service in one process, on a clock that moves only when the story says so.
//!
//! Ingress, control, the worker, the sweep and the SQLite store are the real ones. GitHub and the
//! model are the fakes. The queues are plain lists that drop no repeat, so a story can deliver
//! anything late, twice or never. Each handler has only what `template.yaml` grants its role.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_bot::render::Marker;
use nitless_bot::{Clock, Control, Platform, wake_due};
use nitless_events::{Event, Ingress, Job, ProbeWork, Queue, QueueError, Sender, Work};
use nitless_forge::github::App;
use nitless_forge::{Account, Host};
use nitless_service::{ByRepository, Workers, control_settings};
use nitless_settings::{Group, Origin, Problems, Secret};
use nitless_sqlite::Database;
use nitless_store::Store;
use nitless_web::{Dashboard, DashboardConfig};

use crate::aws::Roles;
use crate::aws::role::Role;
use crate::github::{BOT, FakeGitHub, INSTALLATION_ID, Pull};
use crate::model::ScriptedModel;
use crate::webhook::{Delivery, SECRET};

/// The time within which the service must become idle. It is longer than any of the bot's timers.
const SETTLING_TIME: Duration = Duration::from_hours(72);

/// One running service, and the world around it.
pub struct Scenario {
    pub github: FakeGitHub,
    pub model: ScriptedModel,
    pub store: Arc<dyn Store>,
    pub control: ByRepository<Control>,
    pub worker: Workers,
    pub roles: Roles,
    /// The platform, not restricted by any role.
    platform: Platform,
    timeline: Arc<Timeline>,
}

/// The time, and the messages that are waiting.
struct Timeline(Mutex<Pending>);

struct Pending {
    now: Timestamp,
    events: VecDeque<Event>,
    work: Vec<(Timestamp, Job)>,
}

impl Timeline {
    fn lock(&self) -> MutexGuard<'_, Pending> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Queue for Timeline {
    async fn send_event(&self, event: &Event) -> Result<(), QueueError> {
        self.lock().events.push_back(event.clone());
        Ok(())
    }

    async fn send_work(&self, work: &Work, delay: Duration) -> Result<(), QueueError> {
        let mut pending = self.lock();
        let at = pending.now + delay;
        pending.work.push((at, Job::Work(work.clone())));
        Ok(())
    }

    async fn send_probe(&self, probe: &ProbeWork) -> Result<(), QueueError> {
        let mut pending = self.lock();
        let at = pending.now;
        pending.work.push((at, Job::Probe(probe.clone())));
        Ok(())
    }
}

impl Scenario {
    /// Starts the service with these settings, and defaults for the rest.
    pub async fn start(settings: &[(&str, &str)]) -> Self {
        let store = Database::open(Path::new(":memory:")).expect("an empty database");
        Self::start_on(Arc::new(store), settings).await
    }

    /// Starts the service on the caller's store.
    pub async fn start_on(store: Arc<dyn Store>, settings: &[(&str, &str)]) -> Self {
        // The store expires items by the real clock, so the story starts at the real time.
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("the present");
        let pending = Pending { now, events: VecDeque::new(), work: Vec::new() };
        let timeline = Arc::new(Timeline(Mutex::new(pending)));
        let shared = Arc::clone(&timeline);
        let clock = Clock::new(move || shared.lock().now);
        let platform = Platform { clock, ..Platform::new(store, timeline.clone()) };
        Self::assemble(FakeGitHub::start(), ScriptedModel::start(), platform, timeline, settings)
            .await
    }

    /// Starts the service again. Only the store and the queues remember anything.
    pub async fn restart(self, settings: &[(&str, &str)]) -> Self {
        Self::assemble(self.github, self.model, self.platform, self.timeline, settings).await
    }

    /// Restarts the service as a process that knows that it has the store to itself, as `nitless serve` does.
    pub async fn restart_alone(mut self) -> Self {
        self.platform.alone_since = Some(self.now());
        self.restart(&[]).await
    }

    async fn assemble(
        github: FakeGitHub,
        model: ScriptedModel,
        platform: Platform,
        timeline: Arc<Timeline>,
        settings: &[(&str, &str)],
    ) -> Self {
        let sources = model.sources(settings).then(Origin::Environment, github.settings());
        let mut problems = Problems::default();
        let control = control_settings(&sources, &mut problems);
        let worker_settings = nitless_service::WorkerSettings::read(&sources, &mut problems);
        let app = App::from_settings(&sources, &mut problems);
        let platform = Platform { history: Group::read(&sources, &mut problems), ..platform };
        let ((control, worker_settings), app) =
            problems.finish(control.zip(worker_settings).zip(app)).expect("valid settings");

        let roles = Roles::default();
        let host: Arc<dyn Host> = Arc::new(app.github().clone());
        let worker =
            worker_settings.start(&host, &roles.review.restrict(&platform)).await.expect("a model");
        let account: Arc<dyn Account> = Arc::new(app);
        let control = control.start(&account, &roles.control.restrict(&platform));
        let store = platform.store.clone();
        Self { github, model, store, control, worker, roles, platform, timeline }
    }

    /// The platform of one function, restricted by its role.
    pub fn platform_of(&self, function: fn(&Roles) -> &Arc<Role>) -> Platform {
        function(&self.roles).restrict(&self.platform)
    }

    /// The story's time.
    pub fn now(&self) -> Timestamp {
        self.timeline.lock().now
    }

    /// Moves the clock on while nothing runs.
    pub fn advance_clock(&self, time: Duration) {
        self.timeline.lock().now += time;
    }

    /// A function that moves the clock on from another thread, such as the model's.
    pub fn clock_advancer(&self) -> impl Fn(Duration) + Send + Sync + use<> {
        let timeline = Arc::clone(&self.timeline);
        move |time| timeline.lock().now += time
    }

    /// The service's dashboard at an address, where people sign in through GitHub.
    pub fn dashboard(&self, url: &str, settings: &[(&str, &str)]) -> Dashboard {
        let sources =
            self.github.sources(settings).then(Origin::Environment, self.github.allow_sign_in(url));
        let mut problems = Problems::default();
        let (config, history) =
            (DashboardConfig::read(&sources, &mut problems), Group::read(&sources, &mut problems));
        let platform = Platform { history, ..self.platform_of(|roles| &roles.dashboard) };
        problems.finish(config).expect("valid settings").start(platform, None)
    }

    /// The webhook endpoint.
    pub fn ingress(&self) -> Ingress {
        let queue = self.platform_of(|roles| &roles.ingress).queue;
        Ingress::new(Sender::github(Secret::new(SECRET)), queue)
    }

    /// Hands a webhook to ingress, which queues its event.
    pub async fn deliver(&self, webhook: &Delivery) {
        let answer = self.ingress().receive(&webhook.headers, &webhook.body).await;
        assert_eq!(answer.status(), 202, "{}", answer.body());
    }

    /// Hands a webhook to ingress, which may ignore it, and lets a minute pass.
    pub async fn deliver_and_wait(&self, webhook: &Delivery) {
        let answer = self.ingress().receive(&webhook.headers, &webhook.body).await;
        assert!(answer.status().is_success(), "{}", answer.body());
        self.wait(Duration::from_mins(1)).await;
    }

    /// Someone comments in the conversation. Returns the bot's reply, or an empty string.
    pub async fn comment(&self, pull: &Pull, login: &str, body: &str) -> String {
        let webhook = pull.comment(login, body);
        pull.set_last_comment_time(self.now());
        let before = pull.comments().len();
        self.deliver_and_wait(&webhook).await;
        replies(pull.comments().into_iter().skip(before).map(|comment| comment.body))
    }

    /// Someone replies in the thread that a comment began. Returns the bot's reply, or an empty string.
    pub async fn comment_in_thread(
        &self,
        pull: &Pull,
        root: u64,
        login: &str,
        body: &str,
    ) -> String {
        let webhook = pull.reply(login, root, body);
        let before = pull.replies(root).len();
        self.deliver_and_wait(&webhook).await;
        replies(pull.replies(root).into_iter().skip(before))
    }

    /// Sends the webhook of an action, and lets control handle it. Work stays in its queue.
    pub async fn notify(&self, pull: &Pull, action: &str) {
        self.deliver(&pull.webhook(action)).await;
        self.run_control().await;
    }

    /// Sends the webhook of an action, and runs until the service is idle.
    pub async fn notify_and_settle(&self, pull: &Pull, action: &str) {
        self.notify(pull, action).await;
        self.settle().await;
    }

    /// Sends the webhook of an action, and waits long enough for its round to end, but not for a retry to begin.
    pub async fn notify_and_wait(&self, pull: &Pull, action: &str) {
        self.notify(pull, action).await;
        self.wait(Duration::from_secs(110)).await;
    }

    /// Lets control handle every event that is waiting.
    pub async fn run_control(&self) {
        loop {
            let Some(event) = self.timeline.lock().events.pop_front() else { return };
            self.control.handle(&event).await.expect("control handles its event");
        }
    }

    /// Takes the oldest work out of its queue, for a story that runs the worker itself.
    pub fn take_work(&self) -> Work {
        match self.timeline.lock().work.remove(0).1 {
            Job::Work(work) => work,
            Job::Probe(_) => panic!("the oldest message is a probe"),
        }
    }

    /// Loses every event that is waiting.
    pub fn lose_events(&self) {
        self.timeline.lock().events.clear();
    }

    /// Lets so much time pass, with every message and timer handled when it is due.
    pub async fn wait(&self, time: Duration) {
        let end = self.now() + time;
        self.run_until(end).await;
        self.timeline.lock().now = end;
    }

    /// Lets time pass until no message or timer is left. Panics if that never happens.
    pub async fn settle(&self) {
        let outstanding = self.run_until(self.now() + SETTLING_TIME).await;
        assert_eq!(outstanding, None, "the service never comes to rest");
    }

    /// Handles every message and timer that is due by `end`. Returns when the next one is due.
    async fn run_until(&self, end: Timestamp) -> Option<Timestamp> {
        loop {
            self.run_control().await;
            let timer = self.store.due(Timestamp::MAX, 1).await.expect("the store is there").pop();
            let timer = timer.and_then(|item| item.content.due_at);
            let work = self.timeline.lock().work.iter().map(|(at, _)| *at).zip(0..).min();
            let next = timer.into_iter().chain(work.map(|(at, _)| at)).min()?;
            if next > end {
                return Some(next);
            }
            let now = self.now().max(next);
            self.timeline.lock().now = now;
            if let Some((_, index)) = work.filter(|(at, _)| *at <= now) {
                let (_, job) = self.timeline.lock().work.remove(index);
                self.worker.handle_job(&job, None).await.expect("the worker handles its work");
            } else {
                wake_due(&self.platform_of(|roles| &roles.sweep))
                    .await
                    .expect("the sweep wakes control");
            }
        }
    }
}

/// The partition of the store that holds a pull request's records.
pub fn partition(pull: &Pull) -> String {
    format!("pull#{INSTALLATION_ID}#{}#{}", pull.repo().installed().id, pull.number())
}

/// The partition of the store that holds the history of a pull request's repository.
pub fn history(pull: &Pull) -> String {
    format!("history#{INSTALLATION_ID}#{}", pull.repo().installed().id)
}

/// The bot's posts on a pull request in one line: its reviews with their inline comments, its
/// summaries, and the checks on the head, as in `CHANGES_REQUESTED+2, summary, check failure`.
pub fn posts(pull: &Pull) -> String {
    let reviews = pull.reviews().into_iter().filter(|review| review.author == BOT.into());
    let reviews = reviews.map(|review| match review.comments.len() {
        0 => review.state.to_owned(),
        count => format!("{}+{count}", review.state),
    });
    let summaries = summaries(pull).into_iter().map(|_| "summary".to_owned());
    let checks = pull.checks().into_iter();
    let checks = checks.map(|check| format!("check {}", check.conclusion.unwrap_or(check.status)));
    reviews.chain(summaries).chain(checks).collect::<Vec<_>>().join(", ")
}

/// The text of the bot's one summary.
pub fn summary(pull: &Pull) -> String {
    let [summary] = summaries(pull).try_into().expect("exactly one summary");
    summary
}

fn summaries(pull: &Pull) -> Vec<String> {
    let ours = pull.comments().into_iter().filter(|comment| comment.author == Some(BOT.into()));
    ours.map(|comment| comment.body).filter(|body| Marker::Summary.is_on(body)).collect()
}

/// The replies among some comments, without their markers.
fn replies(comments: impl Iterator<Item = String>) -> String {
    let replies = comments.filter(|body| matches!(Marker::read(body), Some(Marker::Reply(_))));
    replies.filter_map(|body| Some(body.split_once('\n')?.1.to_owned())).collect()
}
