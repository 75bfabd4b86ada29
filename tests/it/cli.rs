//! `nitless review` as a user meets it: the real binary, real repositories and a scripted model.

mod apply;
mod base;
mod cache;
mod content;
mod eval;
mod excludes;
mod filters;
mod first_run;
mod flags;
mod formats;
mod help;
mod hooks;
mod isolation;
mod preview;
mod pull_request;
mod rounds;
mod rule_files;
mod selection;
mod standards;
mod suppress;
mod tasks;
mod tools;
mod validate;

use nitless_engine::Report;
use nitless_tests::cli::{Nitless, Run};
use nitless_tests::git::Repo;
use nitless_tests::model::{Finding, Reply, ScriptedModel, Stage, finding};

const PAY: &str = "\
pub fn total(price: u32, fee: u32) -> u32 {
    let sum = price + fee;
    sum
}
";

/// A user in a repository, with a model that by default finds nothing and confirms one candidate.
struct Project {
    repo: Repo,
    model: ScriptedModel,
    user: Nitless,
}

impl Project {
    fn in_repo(repo: Repo) -> Self {
        let model = ScriptedModel::start();
        model.always(Stage::Review, Reply::clean());
        model.always(Stage::Verify, Reply::confirm(1));
        model.always(Stage::Summary, Reply::summary("Changes several files."));
        let user = Nitless::default().in_folder(repo.path()).envs(model.env());
        Self { repo, model, user }
    }

    /// A project on a branch that starts from these files.
    fn with(files: &[(&str, &str)]) -> Self {
        Self::in_repo(Repo::branched_from(files))
    }

    /// A project on a branch with one commit, which holds [`bug`].
    fn with_bug() -> Self {
        let project = Self::with(&[("src/pay.rs", PAY)]);
        project.repo.write("src/pay.rs", PAY.replace('+', "-")).commit("Charge the fee");
        project
    }

    fn env(self, name: &str, value: &str) -> Self {
        Self { user: self.user.env(name, value), ..self }
    }

    /// Another user of the same model, with a cache of their own.
    fn other_user(&self) -> Nitless {
        Nitless::default().in_folder(self.repo.path()).envs(self.model.env())
    }

    fn finds(&self, findings: impl IntoIterator<Item = Finding>) {
        self.model.always(Stage::Review, Reply::review(findings));
    }

    async fn review(&self, flags: &[&str]) -> Run {
        self.user.run(&[&["review"], flags].concat()).await
    }

    async fn report(&self, flags: &[&str]) -> Report {
        report_of(&self.user, flags).await
    }

    /// `path status` for each file of a review.
    async fn statuses(&self, flags: &[&str]) -> Vec<String> {
        statuses(&self.report(flags).await)
    }

    /// All that the model was told in the latest review call.
    fn prompt(&self) -> String {
        let call = self.model.calls_to(Stage::Review).pop().expect("a review call");
        call.system + &call.user
    }

    /// All that the model was told in any call, the results of tools included.
    fn all_sent(&self) -> String {
        let texts =
            self.model.calls().into_iter().map(|it| [it.system, it.user, it.results.concat()]);
        texts.flatten().collect()
    }
}

fn bug() -> Finding {
    finding("src/pay.rs", 2, "let sum = price - fee;")
}

async fn report_of(user: &Nitless, flags: &[&str]) -> Report {
    user.run(&[&["review", "--format", "json"], flags].concat()).await.report()
}

fn statuses(report: &Report) -> Vec<String> {
    let mut statuses: Vec<_> =
        report.files.iter().map(|file| format!("{} {}", file.path, file.status)).collect();
    statuses.sort();
    statuses
}

#[track_caller]
fn assert_contains(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, phrase: &str) {
    assert!(!text.contains(phrase), "`{phrase}` is in:\n{text}");
}

fn text(path: &std::path::Path) -> &str {
    path.to_str().expect("a temporary path is UTF-8")
}

/// Lines that differ from one another, for a file that git can follow through a rename.
fn numbered(word: &str, count: usize) -> String {
    (1..=count).map(|n| format!("let {word}_{n} = {n};\n")).collect::<Vec<_>>().concat()
}
