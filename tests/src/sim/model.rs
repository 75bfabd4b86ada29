//! The simulated model. It finds each planted bug, and knows which of its answers were journalled.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nitless_core::Model;
use nitless_core::Task;
use nitless_core::model::{
    Completion, ErrorKind, Finish, Lookup, ModelError, Profile, Request, Spend, Stage, ToolCall,
    Tools,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::code::{CLAIMS, Claim, PAY};
use super::forge::ASKED_AGAIN;
use super::{Sim, chaos};

/// The spend of each answer.
const SPEND: Spend = Spend {
    calls: 1,
    input_tokens: 900,
    cached_input_tokens: 0,
    output_tokens: 100,
    cost_usd: None,
    estimated: false,
};

/// How the model answers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Behaviour {
    /// How long a call takes, if not a few seconds.
    pub delay: Option<Duration>,
    /// How every call fails.
    pub failure: Option<ErrorKind>,
    /// Whether the model answers in prose until it is reminded to write JSON.
    pub answers_in_prose: bool,
    /// How many rounds of tools the model uses before each answer.
    pub lookups: usize,
}

/// The simulated model's behaviour, and the record of its calls.
#[derive(Default)]
pub struct ModelState {
    pub behaviour: Behaviour,
    /// How many calls reached the model.
    pub calls: usize,
    /// The calls that ended for their caller, also those that never reached the model.
    pub returned: usize,
    /// The tokens of the calls that were answered.
    pub tokens: usize,
    /// How many calls were made for an answer that their process could have read in the journal.
    pub paid_twice: usize,
    pub most_in_flight: usize,
    /// The calls that their caller gave up, or died in.
    pub(super) abandoned: usize,
    /// The names in the code that the model has reviewed.
    pub(super) shown: HashSet<String>,
    in_flight: usize,
    /// A number for each question, by its hash.
    questions: HashMap<u64, usize>,
    journalled_at: HashMap<usize, Instant>,
}

impl ModelState {
    /// Records when an answer was written to the journal. Each answer contains the number of its question.
    pub(super) fn note_journalled(&mut self, entry: &str) {
        let Some((_, rest)) = entry.split_once("Answer ") else { return };
        let number = rest.split('.').next().and_then(|digits| digits.parse().ok());
        self.journalled_at.entry(number.expect("its number")).or_insert_with(Instant::now);
    }

    fn begin(&mut self, request: &Request) -> usize {
        let hash = BuildHasherDefault::<DefaultHasher>::default()
            .hash_one((&request.user, request.turns.len()));
        let next = self.questions.len();
        let number = *self.questions.entry(hash).or_insert(next);
        let journalled_at =
            self.journalled_at.get(&number).filter(|_| !request.user.contains(ASKED_AGAIN));
        self.paid_twice +=
            usize::from(journalled_at.is_some_and(|at| *at < chaos::process_start()));
        self.calls += 1;
        self.in_flight += 1;
        self.most_in_flight = self.most_in_flight.max(self.in_flight);
        number
    }
}

/// Ends a call, also when its process is killed.
struct InFlight<'a>(&'a Sim);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.model().in_flight -= 1;
    }
}

pub(super) struct SimModel {
    pub sim: Arc<Sim>,
    pub profile: Profile,
}

impl SimModel {
    async fn answer(&self, request: &Request) -> Result<Completion, ErrorKind> {
        let chaos = &self.sim.chaos;
        let label = format!("Answer {}.", self.sim.model().begin(request));
        let _in_flight = InFlight(&self.sim);
        let Behaviour { delay, failure, answers_in_prose, lookups } = self.sim.model().behaviour;
        let limited = ErrorKind::RateLimited(Duration::from_secs(chaos.pick(0..40)));
        if let Some(failure) = failure.or(chaos.happens(2.0).then_some(limited)) {
            return Err(failure);
        }
        sleep(delay.unwrap_or(Duration::from_secs(chaos.pick(1..30)))).await;
        self.sim.model().tokens += SPEND.tokens();

        if answers_in_prose && !request.user.contains("to this could not be read") {
            return Ok(Completion::new("Let me think about that.", Finish::Complete));
        }
        if request.tools == Tools::Offered && request.turns.len() < lookups {
            let arguments = json!({"text": label}).to_string();
            let calls = vec![ToolCall { id: "1".into(), name: "search".into(), arguments }];
            let lookup = Some(Lookup { calls, ..Lookup::default() });
            return Ok(Completion { lookup, ..Completion::new("", Finish::Complete) });
        }
        let line = |start| request.user[request.user.find(start)? + 1..].lines().next();
        let (bug, fix) = (line("|let bug_"), line("|let fine_"));
        let open = request.user.lines().filter_map(|line| line.split_once(", open, "));
        let fixed =
            |(id, _)| Some(json!({"id": id, "status": "fixed", "path": PAY, "quote": fix?}));
        let previous: Vec<_> = open.filter_map(fixed).collect();
        let case = line("|let case_").and_then(|it| it.split('_').nth(1)?.parse().ok());
        let Claim { title, risk, confidence, .. } = CLAIMS[case.unwrap_or(0_usize)];
        let finding = |quote| {
            json!({
                "path": PAY, "line": 1, "quote": quote, "title": title, "body": format!("`{quote}` is wrong."),
                "risk": risk, "confidence": confidence,
            })
        };
        let answer = match request.stage {
            Stage::Review => {
                let names =
                    request.user.split("|let ").skip(1).filter_map(|it| it.split(' ').next());
                self.sim.model().shown.extend(names.map(str::to_owned));
                json!({"summary": label, "findings": Vec::from_iter(bug.map(finding)), "previous": previous})
            }
            Stage::Verify => json!({"verdicts": verdicts(&request.user, &label)}),
            Stage::Reply => {
                let message = request.user.rsplit("# The message").next().unwrap_or_default();
                let intent = if message.contains("meant that way") { "decline" } else { "other" };
                let fix = json!({"path": PAY, "line": 1, "quote": bug, "replacement": "let better = 1;", "title": "Better"});
                json!({"intent": intent, "answer": label, "fix": message.contains("a fix").then_some(fix)})
            }
            Stage::Summary => json!({"summary": label}),
            Stage::Task(Task::Describe) => json!({"title": "A change", "body": label}),
            Stage::Task(_) => {
                let replacement = "let better = 1;";
                let suggestion = json!({"path": PAY, "line": 1, "quote": fix, "replacement": replacement, "title": label});
                json!({"suggestions": [suggestion]})
            }
            Stage::Overview => unreachable!("no review here asks for one"),
            Stage::Judge | Stage::Probe => unreachable!("only the command line asks these"),
        };
        Ok(Completion::new(answer.to_string(), Finish::Complete))
    }
}

/// Confirms each candidate. An earlier finding with the same title covers it, whatever its risk.
fn verdicts(prompt: &str, reason: &str) -> Vec<Value> {
    let verdict = |(id, candidate): (usize, &str)| {
        let title = candidate.lines().next().and_then(|it| it.split_once(": ")).map(|it| it.1);
        let precedents = candidate.lines().filter_map(|it| it.strip_prefix("Precedent "));
        let mut precedents = precedents.filter_map(|it| it.split_once(": "));
        let same = precedents.find(|(_, text)| title.is_some_and(|title| text.contains(title)));
        json!({"id": id, "verdict": "confirmed", "reason": reason, "covered_by": same.map(|it| it.0)})
    };
    prompt.split("## Candidate ").enumerate().skip(1).map(verdict).collect()
}

#[async_trait]
impl Model for SimModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        self.sim.model().abandoned += 1;
        let answer = self.sim.chaos.effect("model call", self.answer(request)).await;
        self.sim.model().abandoned -= 1;
        self.sim.model().returned += 1;
        match answer.unwrap_or(Err(ErrorKind::Transient)) {
            Ok(completion) => (Ok(completion), SPEND.at(self.profile.price)),
            Err(kind) => {
                let error = ModelError { kind, message: "the provider is overloaded".into() };
                (Err(error), Spend { calls: 1, ..Spend::default() })
            }
        }
    }
}
