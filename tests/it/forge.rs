//! The GitHub client against the fake GitHub, and the fake's own strictness.

mod access;
mod changes;
mod checks;
mod description;
mod faults;
mod graphql;
mod new_tokens;
mod posting;
mod reading;

use std::sync::Arc;

use nitless_core::Side;
use nitless_forge::github::App;
use nitless_forge::{Forge, NewInlineComment, NewReview, ReviewEvent};
use nitless_settings::Problems;
use nitless_tests::github::{FakeGitHub, Files, Pull, Repo};

/// A repository on a fake, as the App sees it.
struct Setup {
    github: FakeGitHub,
    repo: Repo,
    forge: Arc<dyn Forge>,
}

impl Setup {
    fn new(files: impl Into<Files>) -> Self {
        Self::on(FakeGitHub::start(), &[], files)
    }

    fn on(github: FakeGitHub, settings: &[(&str, &str)], files: impl Into<Files>) -> Self {
        let repo = github.repo("acme/shop", files);
        let forge = app(&github, settings).expect("valid settings").repository(&repo.installed());
        Self { github, repo, forge }
    }

    /// A pull request that edits lines 5 and 25 of `pay.rs`, so its hunks are 2–8 and 22–28.
    fn with_pull(settings: &[(&str, &str)]) -> (Self, Pull) {
        let old = numbered(30);
        let new = old.replace("line 5\n", "five\n").replace("line 25\n", "twenty-five\n");
        let setup = Self::on(FakeGitHub::start(), settings, [("pay.rs", old.as_str())]);
        let pull = setup.repo.open([("pay.rs", new.as_str())]);
        (setup, pull)
    }
}

fn app(github: &FakeGitHub, settings: &[(&str, &str)]) -> Result<App, Problems> {
    let mut problems = Problems::default();
    let app = App::from_settings(&github.sources(settings), &mut problems);
    problems.finish(app)
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|number| format!("line {number}")).collect::<Vec<_>>().join("\n") + "\n"
}

fn review(pull: &Pull, event: ReviewEvent, comments: &[NewInlineComment]) -> NewReview {
    NewReview { commit: pull.head(), event, body: "Reviewed.".into(), comments: comments.into() }
}

fn inline(path: &str, side: Side, start_line: u32, line: u32) -> NewInlineComment {
    NewInlineComment { path: path.into(), side, start_line, line, body: "Wrong.".into() }
}

/// Asserts that a call failed in the given way.
macro_rules! assert_fails {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {
        match $result {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}
use assert_fails;
