//! Whole reviews, against a model that each test scripts and files held in memory.

mod answers;
mod batches;
mod causes;
mod ci;
mod content;
mod context;
mod context_choice;
mod evidence;
mod grounding;
mod hidden_text;
mod intent;
mod large;
mod long_lines;
mod matching;
mod minor;
mod notebooks;
mod presentation;
mod prompts;
mod properties;
mod reviewers;
mod rules;
mod schemas;
mod scope;
mod secrets;
mod tasks;
mod tools;
mod verifier;

use std::collections::HashMap;
use std::sync::Mutex;

use async_trait::async_trait;
use futures::FutureExt;
use nitless_core::journal::{JournalError, Key};
use nitless_core::model::{
    Completion, ErrorKind, Finish, LaneLimits, ModelError, Profile, Request, RetryPolicy, Spend,
    Stage,
};
use nitless_core::source::InMemory;
use nitless_core::{Change, ChangeKind, Content, FileChange, Journal, Model, diff};
use nitless_settings::{Cap, Group, Origin, Problems, Sources};
use serde_json::{Value, json};

use crate::config::ReviewSettings;
use crate::config::rules::{LastValid, Origins, Rules};
use crate::ledger::{Past, Status};
use crate::llm::Engine;
use crate::report::{FileStatus, Report};

const PAY: &str = "src/pay.rs";
const PAY_BEFORE: &str = "\
fn charge(order: &Order) -> Result<Receipt> {
    authorise(order)?;
    let total = order.net() + order.tax();
    bank::debit(order.account, total)
}
";
const PAY_AFTER: &str = "\
fn charge(order: &Order) -> Result<Receipt> {
    let total = order.net() - order.tax();
    bank::debit(order.account, total)
}
";

type ModelResult = Result<Completion, ModelError>;
type Script = Box<dyn Fn(&Request) -> ModelResult + Send + Sync>;

/// A change, its repository and settings, and the model's scripted replies. By default the model finds nothing and
/// confirms every candidate.
struct Case {
    change: Change,
    head: InMemory,
    default_branch: InMemory,
    settings: Vec<(&'static str, String)>,
    profile: Profile,
    scripts: Vec<(Stage, Script)>,
    spend: Spend,
    salt: &'static str,
    run: Option<&'static str>,
    today: jiff::civil::Date,
    /// What earlier calls of [`Case::round`] have left.
    past: Past,
    requests: Mutex<Vec<Request>>,
    journal: Mutex<HashMap<Key, String>>,
}

impl Case {
    fn new() -> Self {
        let lane = LaneLimits {
            prompt_tokens: Cap::at(35_000),
            answer_tokens: 1_000,
            retry_answer_tokens: 2_000,
        };
        let (name, fingerprint) = ("scripted".to_owned(), String::new());
        let confirmed = |id| json!({"id": id, "verdict": "confirmed", "reason": "It does."});
        let verdicts = json!({"verdicts": (1..=20).map(confirmed).collect::<Vec<_>>()});
        let case = Self {
            change: Change::default(),
            head: InMemory::default(),
            default_branch: InMemory::default(),
            settings: Vec::new(),
            profile: Profile {
                name,
                provider: String::new(),
                fingerprint,
                main: lane,
                concise: lane,
                price: None,
                max_price: None,
                retry_policy: RetryPolicy::default(),
                choices: Vec::new(),
            },
            scripts: Vec::new(),
            spend: Spend { calls: 1, input_tokens: 1_000, output_tokens: 100, ..Spend::default() },
            salt: "",
            run: None,
            today: jiff::civil::date(2031, 3, 4),
            past: Past::default(),
            requests: Mutex::default(),
            journal: Mutex::default(),
        };
        case.finds([])
            .says(Stage::Verify, verdicts)
            .says(Stage::Summary, json!({"summary": "The whole."}))
    }

    /// A change that flips a sign on new line 2 and deletes a check on old line 2.
    fn payment() -> Self {
        Self::new().edit(PAY, PAY_BEFORE, PAY_AFTER)
    }

    /// Changes a file, in place of any earlier change to it.
    fn edit(mut self, path: &str, before: &str, after: &str) -> Self {
        self = self.without(path);
        self.head.0.insert(path.into(), after.into());
        self.change.files.push(FileChange {
            path: path.into(),
            old_path: None,
            kind: if before.is_empty() { ChangeKind::Added } else { ChangeKind::Modified },
            content: diff::between_versions(&path.into(), before.as_bytes(), after.as_bytes()),
            commentable: true,
        });
        self
    }

    fn add(self, path: &str, text: &str) -> Self {
        self.edit(path, "", text)
    }

    /// Adds a file that git calls binary.
    fn add_binary(mut self, path: &str) -> Self {
        self = self.add(path, "\0");
        self.change.files.last_mut().unwrap().content = Content::Binary;
        self
    }

    /// Takes a file out of the change.
    fn without(mut self, path: &str) -> Self {
        self.head.0.remove(&path.into());
        self.change.files.retain(|file| file.path.as_str() != path);
        self
    }

    /// A file that the change leaves alone.
    fn beside(mut self, path: &str, text: &str) -> Self {
        self.head.0.insert(path.into(), text.into());
        self
    }

    fn on_default_branch(mut self, path: &str, text: &str) -> Self {
        self.default_branch.0.insert(path.into(), text.into());
        self
    }

    fn configured(self, file: &str) -> Self {
        self.on_default_branch(".github/nitless.yml", file)
    }

    fn set(mut self, name: &'static str, value: &str) -> Self {
        self.settings.push((name, value.into()));
        self
    }

    fn budget(mut self, prompt_tokens: usize) -> Self {
        self.profile.main.prompt_tokens = Cap::at(prompt_tokens);
        self.profile.concise.prompt_tokens = Cap::at(prompt_tokens);
        self
    }

    fn on(
        mut self,
        stage: Stage,
        script: impl Fn(&Request) -> ModelResult + Send + Sync + 'static,
    ) -> Self {
        self.scripts.push((stage, Box::new(script)));
        self
    }

    fn says(self, stage: Stage, answer: impl std::fmt::Display + Send + Sync + 'static) -> Self {
        self.on(stage, move |_| ends(Finish::Complete, &answer.to_string()))
    }

    fn finds(self, findings: impl IntoIterator<Item = Value>) -> Self {
        self.says(Stage::Review, answer(findings))
    }

    fn run(&self) -> Report {
        self.with_engine(|engine, change| engine.run(change).now_or_never())
    }

    /// Reviews the change as the next round of a pull request.
    fn round(&mut self) -> Report {
        let round =
            self.with_engine(|engine, change| engine.round(change, &self.past).now_or_never());
        (self.past.ledger, self.past.baseline) = (round.ledger, round.baseline);
        round.report
    }

    /// Reviews the first round, and has a writer decline all that it finds.
    fn declined(mut self) -> Self {
        assert!(!self.round().findings.is_empty());
        for entry in &mut self.past.ledger {
            entry.status = Status::Declined("maintainer".into());
        }
        self
    }

    /// Calls `act` with an engine for this case. Nothing here ever waits, so each future is ready when first polled.
    fn with_engine<T>(&self, act: impl FnOnce(&Engine<'_>, Change) -> Option<T>) -> T {
        let sources = Sources::default().then(Origin::Environment, self.settings.clone());
        let mut problems = Problems::default();
        let settings = ReviewSettings::read(&sources, &mut problems);
        problems.check().unwrap();
        let origins = Origins { default_branch: Some(&self.default_branch), neighbours: None };
        let copies = LastValid::default();
        let rules = Rules::load(&settings, origins, &self.change, &copies);
        let engine = Engine {
            settings: &settings,
            rules: &rules.now_or_never().unwrap(),
            head: Some(&self.head),
            model: self,
            journal: self,
            salt: self.salt,
            run: self.run,
            tokens_used: 0,
            today: self.today,
            progress: &|progress| assert!(progress.done <= progress.total),
        };
        act(&engine, self.change.clone()).unwrap()
    }

    fn asked(&self, stage: Stage) -> Vec<Request> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|request| request.stage == stage).cloned().collect()
    }

    /// The code from beyond the diff in the first prompt of a stage, without its fence.
    fn context(&self, stage: Stage) -> String {
        let prompt = &self.asked(stage)[0].user;
        let lines = prompt.lines().skip_while(|line| *line != "# Related code");
        let fenced = lines.skip_while(|line| !line.starts_with("<<<data")).skip(1);
        fenced.take_while(|line| !line.starts_with("<<<end")).collect::<Vec<_>>().join("\n")
    }

    /// Everything that was sent to the model or written to the journal.
    fn disclosed(&self) -> String {
        format!("{:?}{:?}", self.requests.lock().unwrap(), self.journal.lock().unwrap())
    }
}

#[async_trait]
impl Model for Case {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> (ModelResult, Spend) {
        self.requests.lock().unwrap().push(request.clone());
        let (_, script) = self.scripts.iter().rfind(|(stage, _)| *stage == request.stage).unwrap();
        (script(request), self.spend.at(self.profile.price))
    }
}

#[async_trait]
impl Journal for Case {
    async fn get(&self, key: Key) -> Result<Option<String>, JournalError> {
        Ok(self.journal.lock().unwrap().get(&key).cloned())
    }

    async fn put(&self, key: Key, entry: &str) -> Result<(), JournalError> {
        self.journal.lock().unwrap().insert(key, entry.into());
        Ok(())
    }
}

#[expect(clippy::unnecessary_wraps, reason = "a script's result, like `fails`")]
fn ends(finish: Finish, text: &str) -> ModelResult {
    Ok(Completion::new(text, finish))
}

fn fails(kind: ErrorKind, message: &str) -> ModelResult {
    Err(ModelError { kind, message: message.into() })
}

fn answer(findings: impl IntoIterator<Item = Value>) -> String {
    json!({"summary": "A part.", "findings": Vec::from_iter(findings)}).to_string()
}

/// A valid finding on [`Case::payment`], with some fields replaced.
fn finding(changes: Value) -> Value {
    let mut finding = json!({
        "path": PAY, "line": 2, "quote": "let total = order.net() - order.tax();",
        "title": "Tax is subtracted", "body": "Every taxed order is undercharged.",
        "risk": "high", "confidence": "high", "replacement": null,
    });
    let Value::Object(changes) = changes else { panic!("changes are given by field") };
    finding.as_object_mut().unwrap().extend(changes);
    finding
}

/// Distinct lines of code, about ten tokens each when listed.
fn lines(name: &str, count: usize) -> String {
    (1..=count).map(|n| format!("let {name}_{n} = {n};\n")).collect::<Vec<_>>().concat()
}

fn statuses(report: &Report) -> Vec<FileStatus> {
    report.files.iter().map(|file| file.status).collect()
}

fn titles(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.title.as_str()).collect()
}

/// Random-looking base64 of the given length, like that of a compressed picture.
fn base64(length: usize) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digit =
        |at: usize| DIGITS[usize::from(Key::of([&*at.to_string()]).number().to_be_bytes()[0] % 64)];
    (0..length).map(|at| char::from(digit(at))).collect()
}

/// A credential of a known shape that belongs to nobody.
fn github_token() -> String {
    ["ghp", "q7Rw2LxV9kTz4NbY6cHs1JmD8fGa3PeU5oKi"].join("_")
}
