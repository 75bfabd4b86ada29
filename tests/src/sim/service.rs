//! Runs the stack's functions at the template's smallest capacity, and sends them webhooks.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use nitless_bot::{Control, ControlSettings, Platform, Worker, sweep};
use nitless_engine::ReviewSettings;
use nitless_events::{Event, Ingress, Sender, Work};
use nitless_forge::DeliveryAttempt;
use nitless_forge::github::GitHubSettings;
use nitless_models::ModelConfig;
use nitless_settings::{Group, Origin, Problems, Secret, Sources};
use nitless_telemetry::{Measurement, Metrics, Sink};
use serde_json::json;
use tokio::time::{Instant, interval, sleep};

use super::forge::SimForge;
use super::model::SimModel;
use super::{Commit, Pull, Sim, chaos, lock};
use crate::aws::Roles;
use crate::aws::role::Role;
use crate::webhook::{Delivery, SECRET, bare_payload};

/// A model with prices, and with room for one of a pull request's parts in a batch.
const MODEL: [(&str, &str); 6] = [
    ("AI_BASE_URL", "http://127.0.0.1:1/never-called"),
    ("AI_MODEL", "sim"),
    ("AI_MODELS", "{sim: {max-output-tokens: 300, input-per-1m: 10, output-per-1m: 10}}"),
    ("REVIEW_MAX_INPUT_TOKENS", "2800"),
    ("REVIEW_OUTPUT_BUFFER_TOKENS", "300"),
    ("REVIEW_CONCISE_MAX_OUTPUT_TOKENS", "300"),
];
/// A setting with which all parts fit into one batch, and the model is offered tools.
pub const ROOM_FOR_TOOLS: (&str, &str) = ("REVIEW_MAX_INPUT_TOKENS", "8000");
/// The label that the operator of a random story excludes.
pub(super) const EXCLUDED_LABEL: &str = "no-review";
/// The label that asks for a review.
pub(super) const REQUEST_LABEL: &str = "ai-review";
const REVIEW_TIMEOUT: Duration = Duration::from_mins(15);

#[derive(Default)]
pub(super) struct Service {
    handlers: Mutex<Option<Arc<Handlers>>>,
    roles: Roles,
    measurements: Arc<Mutex<Vec<String>>>,
    billed: Mutex<Duration>,
    webhooks: Mutex<u64>,
}

struct Handlers {
    control: Control,
    worker: Worker,
    /// The platform, with injected faults and not restricted by any role.
    platform: Platform,
}

impl Service {
    /// Drops the handlers, since they and the simulation hold each other. Panics if a role denied a call.
    pub(super) fn stop(&self) {
        lock(&self.handlers).take();
        self.roles.all().into_iter().for_each(Role::assert_nothing_was_denied);
    }

    fn handlers(&self) -> Arc<Handlers> {
        lock(&self.handlers).clone().expect("the service is running")
    }
}

struct Recorder(Arc<Mutex<Vec<String>>>);

impl Sink for Recorder {
    fn record(&self, measure: Measurement<'_>) {
        lock(&self.0).push(match measure {
            Measurement::Call(_) => return,
            Measurement::Review { outcome, .. } => outcome.to_owned(),
            Measurement::Skip { reason, .. } => reason.to_owned(),
            Measurement::Overdue(count) => format!("{count} overdue"),
            Measurement::BudgetUsed(percent) => format!("{percent:.0}%"),
        });
    }
}

impl Sim {
    /// Puts other settings in force.
    pub fn configure(self: &Arc<Self>, settings: &[(&str, &str)]) {
        let sources = Sources::default().then(Origin::Environment, settings.iter().copied());
        let (sources, mut problems) =
            (&sources.then(Origin::Environment, MODEL), Problems::default());
        let control = ControlSettings::read(sources, &mut problems);
        let review = ReviewSettings::read(sources, &mut problems);
        let write_interval = GitHubSettings::read(sources, &mut problems).write_interval;
        let model = ModelConfig::read(sources, &mut problems);
        let profile = problems.finish(model).expect("valid settings").profile().cloned();

        let mut world = self.world();
        world.is_paused = control.triggers.paused;
        for pull in &mut world.pulls {
            pull.commit().was_excluded |= control.triggers.paused;
        }
        drop(world);

        let metrics = Metrics::default().and(Some(Recorder(self.service.measurements.clone())));
        let platform = Platform {
            clock: self.clock.clone(),
            metrics,
            ..Platform::new(self.clone(), self.clone())
        };
        let forge = Arc::new(SimForge {
            sim: self.clone(),
            write_interval,
            pace: None,
            token_expires_at: jiff::Timestamp::MAX,
        });
        let roles = &self.service.roles;
        let worker = Worker {
            settings: review,
            limits: control.limits.clone(),
            is_paused: control.triggers.paused,
            host: forge.clone(),
            model: Arc::new(SimModel {
                sim: self.clone(),
                profile: profile.expect("a named model"),
            }),
            model_group: None,
            platform: roles.review.restrict(&platform),
        };
        let control = Control {
            settings: control,
            account: forge,
            platform: roles.control.restrict(&platform),
        };
        *lock(&self.service.handlers) = Some(Arc::new(Handlers { control, worker, platform }));
    }

    pub(super) fn start_functions(self: &Arc<Self>) {
        for sim in [(); 2].map(|()| self.clone()) {
            tokio::spawn(async move {
                let service = &sim.service;
                let control =
                    |event: Event| async move { service.handlers().control.handle(&event).await };
                Box::pin(sim.queues.events.consume(Duration::from_secs(150), control)).await;
            });
        }
        for sim in [(); 4].map(|()| self.clone()) {
            tokio::spawn(async move {
                sim.queues.work.consume(Duration::from_secs(930), |work| sim.review(work)).await;
            });
        }
        let sim = self.clone();
        tokio::spawn(async move {
            let mut minutes = interval(Duration::from_mins(1));
            loop {
                minutes.tick().await;
                chaos::process(sweep(&sim.platform_of(|roles| &roles.sweep))).await;
            }
        });
    }

    async fn review(&self, work: Work) -> Result<(), nitless_bot::Error> {
        let (started, deadline) = (Instant::now(), self.now() + REVIEW_TIMEOUT);
        let result = self.service.handlers().worker.handle(&work, Some(deadline)).await;
        assert!(started.elapsed() < REVIEW_TIMEOUT, "a worker outlived its function");
        *lock(&self.service.billed) += started.elapsed();
        result
    }

    /// The platform of one function, with injected faults and restricted by its role.
    pub(super) fn platform_of(&self, function: fn(&Roles) -> &Arc<Role>) -> Platform {
        function(&self.service.roles).restrict(&self.service.handlers().platform)
    }

    /// How long the review function has run in all.
    pub fn billed(&self) -> Duration {
        *lock(&self.service.billed)
    }

    /// The outcomes, skips and gauges that were measured, in order.
    pub fn measurements(&self) -> Vec<String> {
        lock(&self.service.measurements).clone()
    }

    /// Someone opens a pull request with one head, and gets its number.
    pub fn open(self: &Arc<Self>, pull: Pull) -> u64 {
        let number = self.world().pulls.len() as u64 + 1;
        self.world().pulls.push(Pull { number, ..pull });
        self.notify(number, "opened");
        number
    }

    /// The author pushes a commit, with a bug or without.
    pub fn push(self: &Arc<Self>, number: u64, has_bug: bool) {
        self.push_edit(number, |commit| commit.rewrite(Commit::new(has_bug).pay));
    }

    /// The author pushes a commit that differs from the last by this edit.
    pub(super) fn push_edit(self: &Arc<Self>, number: u64, edit: impl FnOnce(&mut Commit)) {
        let is_paused = self.world().is_paused;
        self.edit(number, |pull| {
            let was_excluded = is_paused || pull.labels.iter().any(|label| label == EXCLUDED_LABEL);
            let mut commit =
                Commit { was_excluded, was_overridden: false, ..pull.commit().clone() };
            edit(&mut commit);
            pull.heads.push(commit);
        });
        self.notify(number, "synchronize");
    }

    /// Someone adds a label to a pull request, or removes it if it is there.
    pub(super) fn toggle_label(self: &Arc<Self>, number: u64, label: &str) {
        let action = self.edit(number, |pull| {
            if let Some(at) = pull.labels.iter().position(|own| own == label) {
                pull.labels.remove(at);
                return "unlabeled";
            }
            pull.labels.push(label.into());
            pull.commit().was_excluded |= label == EXCLUDED_LABEL;
            pull.was_asked_again |= label == REQUEST_LABEL;
            "labeled"
        });
        self.notify(number, action);
    }

    /// Someone closes a pull request, or opens it again.
    pub fn set_closed(self: &Arc<Self>, number: u64, is_closed: bool) {
        self.edit(number, |pull| pull.is_closed = is_closed);
        self.notify(number, if is_closed { "closed" } else { "reopened" });
    }

    /// A pull request as it is now.
    pub fn pull(&self, number: u64) -> Pull {
        self.edit(number, |pull| pull.clone())
    }

    pub(super) fn edit<T>(&self, number: u64, edit: impl FnOnce(&mut Pull) -> T) -> T {
        edit(&mut self.world().pulls[usize::try_from(number - 1).expect("a small number")])
    }

    /// Sends a webhook about a pull request.
    pub fn notify(self: &Arc<Self>, number: u64, action: &str) {
        let mut payload = bare_payload(action);
        payload["pull_request"]["number"] = number.into();
        if action == "synchronize" {
            payload["pull_request"]["head"] = json!({"sha": self.pull(number).head()});
            payload["sender"] = json!({"login": super::talk::AUTHOR});
        }
        self.send("pull_request", &payload.to_string());
    }

    /// Sends the webhook for an uninstall, whether or not there was one.
    pub fn notify_uninstall(self: &Arc<Self>) {
        let payload =
            json!({"action": "deleted", "installation": bare_payload("")["installation"]});
        self.send("installation", &payload.to_string());
    }

    pub(super) fn send(self: &Arc<Self>, event: &str, body: &str) {
        let mut count = lock(&self.service.webhooks);
        *count += 1;
        let delivery = Delivery::signed(event, &count.to_string(), body);
        self.world().undelivered.push(delivery.clone());
        self.deliver(delivery, false);
    }

    /// Sends each webhook that is on its way a second time, after a delay.
    pub fn repeat_webhooks(self: &Arc<Self>, delay: Duration) {
        let (sim, deliveries) = (self.clone(), self.world().undelivered.clone());
        tokio::spawn(async move {
            sleep(delay).await;
            for delivery in deliveries {
                sim.deliver(delivery, true);
            }
        });
    }

    pub(super) fn redeliver(self: &Arc<Self>, attempt: usize) {
        let world = self.world();
        let guid = &world.attempts[attempt].guid;
        let delivery = world.undelivered.iter().find(|it| it.headers["x-github-delivery"] == guid);
        if let Some(delivery) = delivery {
            self.deliver(delivery.clone(), true);
        }
    }

    fn deliver(self: &Arc<Self>, delivery: Delivery, redelivery: bool) {
        let sim = self.clone();
        tokio::spawn(async move {
            let queue = sim.platform_of(|roles| &roles.ingress).queue;
            let ingress = Ingress::new(Sender::github(Secret::new(SECRET)), queue);
            let is_lost = sim.chaos.happens(2.0) || sim.world().drops_webhooks;
            let receive = ingress.receive(&delivery.headers, &delivery.body);
            let answer = if is_lost { None } else { chaos::process(receive).await };
            let status_code = answer.map_or(0, |answer| answer.status().as_u16());

            let guid = delivery.headers["x-github-delivery"].to_str().expect("text").to_owned();
            let mut world = sim.world();
            if (200..300).contains(&status_code) {
                world.undelivered.retain(|it| it.headers["x-github-delivery"] != guid);
            }
            let (id, delivered_at) = (world.attempts.len() as u64, sim.now());
            world.attempts.push(DeliveryAttempt {
                id,
                guid,
                delivered_at,
                redelivery,
                status_code,
                event: "pull_request".into(),
            });
        });
    }
}
