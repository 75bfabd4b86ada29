//! The steps of `action.yml`, run as a runner would run them.

mod events;
mod publishing;
mod repository_file;
mod triggers;
mod workflows;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nitless_tests::gitea::Gitea;
use nitless_tests::github::AUTHOR;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};
use nitless_tests::shop::{BUG, Shop};
use nitless_tests::workspace;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

type Pairs = BTreeMap<String, String>;

const FIX: &str = "total = price + fee";

/// A runner, with a release to download and a job's environment.
struct Runner {
    home: TempDir,
    env: Vec<(&'static str, String)>,
    inputs: Pairs,
}

/// The result of running the action in a job.
#[derive(Debug)]
struct JobResult {
    is_green: bool,
    log: String,
    outputs: Pairs,
    summary: String,
}

fn pairs(pairs: &[(&str, &str)]) -> Pairs {
    pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect()
}

impl Runner {
    fn new(page: &str, token: &str, mut env: Vec<(&'static str, String)>) -> Self {
        let (home, version) = (TempDir::new().expect("a folder"), env!("CARGO_PKG_VERSION"));
        let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
        let package = format!("nitless-{version}-{}-{system}", std::env::consts::ARCH);
        let (binary, archive) =
            (home.path().join(&package).join("nitless"), format!("v{version}/{package}.tar.gz"));
        for folder in [&package, &format!("v{version}")] {
            fs::create_dir(home.path().join(folder)).expect("a folder");
        }
        // A debug build is too large to pack for each test.
        fs::write(
            &binary,
            format!("#!/bin/sh\nexec '{}' \"$@\"\n", workspace::binary("nitless").display()),
        )
        .expect("a file");
        fs::set_permissions(binary, fs::Permissions::from_mode(0o755)).expect("a mode");
        let tar =
            Command::new("tar").args(["-czf", &archive, &package]).current_dir(&home).status();
        assert!(tar.expect("tar starts").success());
        let sha256 =
            hex::encode(Sha256::digest(fs::read(home.path().join(archive)).expect("an archive")));

        let event = home.path().join("event.json");
        fs::write(&event, json!({"pull_request": {"html_url": page}}).to_string()).expect("a file");
        env.push(("GITHUB_EVENT_PATH", event.display().to_string()));
        let releases = format!("file://{}", home.path().display());
        Self {
            inputs: pairs(&[("sha256", &sha256), ("releases", &releases), ("token", token)]),
            home,
            env,
        }
    }

    /// A runner for the shop's pull request, with the model, and the token that `review.yml` gives its job. The
    /// repository lets jobs approve.
    fn of(shop: &Shop) -> Self {
        shop.pull.repo().let_jobs_approve(true);
        let github =
            [("GITHUB_API_URL", shop.github.api_url()), ("GITHUB_WRITE_MIN_INTERVAL", "0".into())];
        let env =
            shop.model.env().into_iter().chain(github).chain([("REVIEW_APPROVE", "always".into())]);
        Self::new(&shop.pull.url(), &workflows::token(shop, "review", "review"), env.collect())
    }

    /// Replaces the event that started the job.
    fn set_event(&self, event: impl AsRef<[u8]>) {
        fs::write(self.home.path().join("event.json"), event).expect("a file");
    }

    /// Runs the action on a new machine.
    fn run(&self, with: &[(&str, &str)]) -> JobResult {
        let action = fs::read_to_string(workspace::root().join("action.yml")).expect("the action");
        let action: Value = serde_saphyr::from_str(&action).expect("YAML");
        let each = |value: &Value| value.as_object().cloned().expect("a map").into_iter();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let defaults = each(&action["inputs"]).map(|(name, input)| (name, text(&input["default"])));
        let inputs = defaults.chain(self.inputs.clone()).chain(pairs(with));
        let mut context: Pairs =
            inputs.map(|(name, value)| (format!("inputs.{name}"), value)).collect();
        let evaluate = |context: &Pairs, value: &Value| {
            context.get(text(value).trim_matches(['$', '{', '}', ' '])).cloned().unwrap_or_default()
        };

        let machine = tempfile::tempdir_in(&self.home).expect("a folder").keep();
        let (mut is_green, mut log) = (true, String::new());
        for step in action["runs"]["steps"].as_array().expect("steps") {
            let outputs = machine.join(text(&step["id"]));
            let mut shell = Command::new(text(&step["shell"]));
            shell
                .args(["-eo", "pipefail", "-c", &text(&step["run"])])
                .current_dir(&machine)
                .env_clear();
            shell.env("PATH", std::env::var_os("PATH").unwrap_or_default()).envs(self.env.clone());
            shell.envs([
                ("HOME", &machine),
                ("RUNNER_TEMP", &machine),
                ("GITHUB_OUTPUT", &outputs),
            ]);
            shell
                .env("GITHUB_ACTION_PATH", workspace::root())
                .env("GITHUB_STEP_SUMMARY", machine.join("summary"));
            shell.envs(each(&step["env"]).map(|(name, value)| (name, evaluate(&context, &value))));
            let ended = shell.output().expect("the shell starts");
            log += &String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat());
            for line in fs::read_to_string(outputs).unwrap_or_default().lines() {
                let (name, value) = line.split_once('=').expect("an output");
                context.insert(format!("steps.{}.outputs.{name}", text(&step["id"])), value.into());
            }
            is_green = ended.status.success();
            if !is_green {
                break;
            }
        }
        let outputs = each(&action["outputs"])
            .map(|(name, it)| (name, evaluate(&context, &it["value"])))
            .collect();
        JobResult {
            is_green,
            log,
            outputs,
            summary: fs::read_to_string(machine.join("summary")).unwrap_or_default(),
        }
    }
}

impl JobResult {
    /// The job's colour, outcome, open findings and broken stage, on one line.
    fn outline(&self) -> String {
        let colour = if self.is_green { "green" } else { "red" };
        let outputs =
            ["outcome", "findings", "broken-stage"].map(|name| self.outputs[name].as_str());
        format!("{colour} {}", outputs.join(" ")).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

#[track_caller]
fn assert_job(job: &JobResult, outline: &str) {
    assert_eq!(job.outline(), outline, "{}", job.log);
}

fn states(shop: &Shop) -> Vec<&'static str> {
    shop.pull.reviews().iter().map(|review| review.state).collect()
}

fn fix(shop: &Shop) {
    shop.model.script(Stage::Review, |call| Reply::fixing(call, ("pay.py", FIX), []));
    shop.pull.push([("pay.py", &*format!("{FIX}\n"))]);
}

/// Also checks that a dry run posts nothing, and that a fix closes the finding.
#[test]
fn a_rerun_posts_nothing_twice() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    let dry = runner.run(&[("dry-run", "true"), ("fail-on", "never")]);
    assert_job(&dry, "green reviewed 1");
    assert!(dry.summary.contains("1 blocking finding") && shop.pull.comments().is_empty());
    assert!(fs::read_to_string(&dry.outputs["sarif"]).unwrap().contains("2.1.0"));

    for _ in 0..2 {
        let job = runner.run(&[]);
        assert_job(&job, "red reviewed 1");
        assert!(
            job.outputs["summary-url"].starts_with(&shop.pull.url())
                && job.outputs["blocking"] == "1"
        );
    }
    assert_eq!(
        (shop.call_counts(), states(&shop), shop.pull.comments().len()),
        ([2, 2], vec!["CHANGES_REQUESTED"], 1)
    );

    fix(&shop);
    shop.pull.set_check("this job", "in_progress");
    assert_job(&runner.run(&[]), "green reviewed 0");
    assert_eq!(states(&shop), ["DISMISSED", "APPROVED"]);
    assert!(shop.pull.inline_comments()[0].body.contains("**Closed.**"));
}

#[test]
fn a_ledger_in_another_users_comment_is_ignored() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    shop.model.once(Stage::Review, Reply::clean());
    runner.run(&[]);
    let summary = shop.pull.comments().remove(0);
    shop.pull.comment(AUTHOR, &summary.body);
    shop.pull.delete_comment(summary.id);
    assert_job(&runner.run(&[]), "red reviewed 1");
}

/// The writer here is the author, so no approval follows.
#[test]
fn only_a_writer_settles_a_finding_by_resolving_its_thread() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    runner.run(&[]);
    let root = shop.pull.inline_comments()[0].id;
    shop.pull.set_resolved("stranger", root, true);
    assert_job(&runner.run(&[]), "red reviewed 1");
    shop.pull.set_resolved(AUTHOR, root, true);
    assert_job(&runner.run(&[]), "green reviewed 0");
    assert_eq!((states(&shop), shop.call_counts()), (vec!["DISMISSED"], [1, 1]));
}

/// A writer resolves a blocker's thread while, or after, a later run raises its risk. Returns the result of the next
/// run.
fn run_after_resolving(is_during_the_raise: bool) -> JobResult {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    runner.run(&[]);
    let (pull, root) = (shop.pull.clone(), shop.pull.inline_comments()[0].id);
    shop.model.script(Stage::Review, move |_| {
        pull.set_resolved(AUTHOR, root, is_during_the_raise);
        Reply::review([finding("pay.py", 1, BUG).risk("critical")])
    });
    shop.pull.push([("pay.py", &*format!("{BUG}\ndone()\n"))]);
    assert_job(&runner.run(&[]), "red reviewed 1");
    shop.pull.set_resolved(AUTHOR, root, true);
    runner.run(&[])
}

#[test]
fn resolving_a_thread_settles_its_finding_only_after_the_risk_was_raised() {
    assert_job(&run_after_resolving(true), "red reviewed 1");
    assert_job(&run_after_resolving(false), "green reviewed 0");
}

/// Also checks that earlier findings stay open.
#[test]
fn a_broken_run_fails_with_the_name_of_its_stage() {
    let shop = Shop::open();
    let mut runner = Runner::of(&shop);
    let unpinned = runner.run(&[("sha256", &"0".repeat(64))]);
    assert!(!unpinned.is_green && unpinned.log.contains("failed at install::"), "{}", unpinned.log);
    assert_job(&runner.run(&[("token", "stale")]), "red setup");
    assert_eq!(shop.call_counts(), [0, 0]);
    shop.github.on("GET", "/files").always().refuse(400, "No.");
    assert_job(&runner.run(&[]), "red failed 0 read");
    shop.github.clear_faults();
    shop.github.on("POST", "/issues/*/comments").refuse(403, "No.");
    assert_job(&runner.run(&[]), "red reviewed 1 post");
    runner.run(&[]);

    shop.pull.push([("more.py", "a()\nb()\nc()\n")]);
    shop.model
        .always(Stage::Review, Reply::error(400, "invalid_request", "No.\n::set-output name=a::b"));
    let broken = runner.run(&[("fail-on", "never")]);
    assert!(
        broken.outline().ends_with("1 review") && broken.log.contains("failed at review::"),
        "{broken:#?}"
    );
    assert!(broken.log.starts_with("::stop-commands::"));
    runner.env.push(("REVIEW_MAX_CHANGED_LINES", "2".into()));
    assert_job(&runner.run(&[]), "red declined 1");
    assert_eq!((states(&shop), shop.pull.inline_comments().len()), (vec!["CHANGES_REQUESTED"], 1));
}

#[test]
fn a_push_during_a_run_cancels_it() {
    let shop = Shop::open();
    let pull = shop.pull.clone();
    shop.model.script(Stage::Verify, move |_| {
        pull.push([("more.py", "a()\n")]);
        Reply::confirm(1)
    });
    assert_job(&Runner::of(&shop).run(&[]), "red cancelled 1");
    assert_eq!((states(&shop).len(), shop.pull.comments().len()), (0, 0));
}

/// Also checks that each reviewer keeps its own summary.
#[test]
fn a_named_reviewer_does_not_approve_while_another_requests_changes() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    assert_job(&runner.run(&[("name", "security")]), "red reviewed 1");
    shop.model.once(Stage::Review, Reply::clean());
    assert_job(&runner.run(&[("name", "style")]), "green reviewed 0");
    assert_eq!(states(&shop), ["CHANGES_REQUESTED"]);
    let [security, style] = shop.pull.comments().try_into().unwrap();
    assert!(security.body.contains("1 blocking finding") && security.body.contains("`security`"));
    assert!(
        style.body.contains("another reviewer on this account asks for changes"),
        "{}",
        style.body
    );

    fix(&shop);
    for name in ["security", "style"] {
        assert_job(&runner.run(&[("name", name)]), "green reviewed 0");
    }
    assert_eq!(
        (states(&shop), shop.pull.comments().len()),
        (vec!["DISMISSED", "APPROVED", "APPROVED"], 2)
    );
}

#[test]
fn an_approval_is_dismissed_if_another_reviewer_requests_changes_meanwhile() {
    let shop = Shop::open();
    shop.model.always(Stage::Review, Reply::clean());
    let (pull, head) = (shop.pull.clone(), shop.pull.head());
    shop.github.on("POST", "/reviews").before(move || {
        let body = format!("<!-- nitless:review {head} 1 0 -->\nThe unnamed reviewer's.");
        pull.review("github-actions[bot]", "CHANGES_REQUESTED", &body);
    });
    assert_job(&Runner::of(&shop).run(&[("name", "style")]), "green reviewed 0");
    assert_eq!(states(&shop), ["CHANGES_REQUESTED", "DISMISSED"]);
}

/// Also checks that a blocker whose review could not be posted is remembered.
#[test]
fn a_broken_run_leaves_no_approval() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    shop.github.on("POST", "/reviews").fail(502);
    assert_job(&runner.run(&[]), "red reviewed 1 post");
    shop.model.always(Stage::Review, Reply::clean());
    assert_job(&runner.run(&[]), "red reviewed 1");
    assert_eq!(shop.pull.inline_comments().len(), 1);

    fix(&shop);
    runner.run(&[]);
    shop.pull.push([("more.py", "a()\n")]);
    shop.github.on("GET", "/files").always().refuse(400, "No.");
    assert_job(&runner.run(&[]), "red failed 0 read");
    assert_eq!(states(&shop), ["DISMISSED", "DISMISSED"]);

    shop.github.clear_faults();
    runner.run(&[]);
    assert_eq!(states(&shop)[2], "APPROVED");
    shop.pull.push([("pay.py", "total = price - fee\n")]);
    shop.model.always(Stage::Review, Shop::review());
    shop.github.on("PATCH", "/issues/comments/*").refuse(403, "No.");
    assert_job(&runner.run(&[]), "red reviewed 1 post");
    assert_eq!(states(&shop), ["DISMISSED"; 3]);
}

#[test]
fn two_reviewers_findings_on_one_line_each_have_a_comment() {
    let shop = Shop::open();
    let runner = Runner::of(&shop);
    for name in ["a_b", "a", "a_b"] {
        runner.run(&[("name", name)]);
    }
    assert_eq!(shop.pull.inline_comments().len(), 2);
}

#[tokio::test]
async fn a_rerun_on_gitea_posts_nothing_twice() {
    let (gitea, model) =
        (Gitea::start(&[("pay.py", "total = price\n")]).await, ScriptedModel::start());
    model.always(Stage::Review, Shop::review()).always(Stage::Verify, Reply::confirm(1));
    gitea.clone.write("pay.py", "total = price - fee\n");
    gitea.commit("Take the fee");
    let env = [("GITEA_ACTIONS", "true".into()), ("GITHUB_SERVER_URL", gitea.url.clone())];
    let runner = Runner::new(
        &gitea.open("Fees").await,
        &gitea.settings[2].1,
        model.env().into_iter().chain(env).collect(),
    );
    for _ in 0..2 {
        assert_job(&runner.run(&[]), "red reviewed 1");
    }
    assert_eq!(
        (
            model.calls().len(),
            gitea.reviews().await.len(),
            gitea.list("/issues/1/comments").await.len()
        ),
        (2, 1, 1)
    );
}
