//! What people and CI do to a repository in a test's story.

use std::collections::HashMap;
use std::mem;

use nitless_forge::{InstallationId, InstalledRepo, RepoId, Sha};
use serde_json::json;

use super::checks::CI_APP;
use super::history::History;
use super::shapes::merge;
use super::world::{RepoState, RepoView, Shared, Status};
use super::{APP_ID, AUTHOR, CheckRun, Files, INSTALLATION_ID, NewPull, Pull};
use crate::webhook::Delivery;

const CI_BOT: &str = "github-actions[bot]";

/// A repository on the fake.
#[derive(Clone)]
pub struct Repo {
    world: Shared,
    index: usize,
}

impl Repo {
    pub(super) fn create(world: Shared, name: &str, files: &Files) -> Self {
        let mut history = History::new();
        let branches = HashMap::from([("main".into(), history.commit(None, files))]);
        let mut locked = world.lock();
        let (id, index) = (locked.ids.next(), locked.repos.len());
        locked.repos.push(RepoState {
            id,
            name: name.into(),
            is_public: false,
            lets_jobs_approve: false,
            former_names: Vec::new(),
            history,
            branches,
            default_branch: "main".into(),
            roles: HashMap::from([(AUTHOR.into(), "write".into())]),
            pulls: Vec::new(),
            checks: Vec::new(),
            statuses: Vec::new(),
            workflows: Vec::new(),
            labels: Vec::new(),
            required_by_rules: Vec::new(),
            required_by_protection: Vec::new(),
        });
        drop(locked);
        Self { world, index }
    }

    pub(super) fn with<T>(&self, act: impl FnOnce(&mut RepoView) -> T) -> T {
        act(&mut self.world.lock().view(self.index))
    }

    /// Sets "Allow GitHub Actions to create and approve pull requests".
    pub fn let_jobs_approve(&self, is_allowed: bool) {
        self.with(|view| view.repo.lets_jobs_approve = is_allowed);
    }

    /// The repository's installation, id and name.
    pub fn installed(&self) -> InstalledRepo {
        self.with(|view| InstalledRepo {
            installation: InstallationId(INSTALLATION_ID),
            id: RepoId(view.repo.id),
            name: view.repo.name.parse().expect("a repository is owner/name"),
        })
    }

    /// The newest commit of the default branch.
    pub fn head(&self) -> Sha {
        self.with(|view| view.repo.branches[&view.repo.default_branch].clone())
    }

    /// Commits to the default branch.
    pub fn commit(&self, files: impl Into<Files>) -> Sha {
        self.commit_to(&self.with(|view| view.repo.default_branch.clone()), files)
    }

    /// Commits to a branch. A new one starts from the default branch.
    pub fn commit_to(&self, branch: &str, files: impl Into<Files>) -> Sha {
        let start = self.head();
        self.with(|view| {
            let tip = view.repo.branches.entry(branch.into()).or_insert(start);
            *tip = view.repo.history.commit(Some(tip), &files.into());
            tip.clone()
        })
    }

    /// Force-pushes a branch to a commit. Gives the `push` event.
    pub fn reset(&self, branch: &str, commit: &Sha) -> Delivery {
        self.with(|view| {
            let before = view.repo.branches.insert(branch.into(), commit.clone());
            let payload = json!({
                "ref": format!("refs/heads/{branch}"), "before": before, "after": commit,
                "created": false, "deleted": false, "forced": true,
            });
            view.webhook("push", AUTHOR, payload)
        })
    }

    /// GitHub compares each pull request with its base branch again. It does so in its own time
    /// after a force-push of that branch.
    pub fn refresh_diffs(&self) {
        self.with(|view| {
            for pull in &mut view.repo.pulls {
                pull.base_sha = view.repo.branches[&pull.base].clone();
            }
        });
    }

    /// Makes an existing branch the default.
    pub fn set_default_branch(&self, branch: &str) {
        self.with(|view| view.repo.default_branch = branch.into());
    }

    /// Lets any token read the repository.
    pub fn make_public(&self) {
        self.with(|view| view.repo.is_public = true);
    }

    /// Creates labels that pull requests can have.
    pub fn define_labels(&self, labels: &[&str]) {
        self.with(|view| view.repo.labels.extend(labels.iter().map(ToString::to_string)));
    }

    /// Renames the repository. The former name redirects.
    pub fn rename(&self, name: &str) {
        self.with(|view| {
            let former = mem::replace(&mut view.repo.name, name.into());
            view.repo.former_names.push(former);
        });
    }

    /// Gives someone the role `admin`, `maintain`, `write`, `triage` or `read`. Strangers can read.
    pub fn grant(&self, login: &str, role: &str) {
        self.with(|view| view.repo.roles.insert(login.to_lowercase(), role.into()));
    }

    /// A ruleset requires a check of every branch, from any App or from one.
    pub fn require_by_ruleset(&self, name: &str, app: Option<u64>) {
        self.with(|view| view.repo.required_by_rules.push((name.into(), app)));
    }

    /// Classic branch protection requires a check of every branch.
    pub fn require_by_protection(&self, name: &str) {
        self.with(|view| view.repo.required_by_protection.push(name.into()));
    }

    /// [`AUTHOR`] opens a pull request with these edits against the default branch.
    pub fn open(&self, files: impl Into<Files>) -> Pull {
        self.pull().open(files)
    }

    /// Begins a pull request that differs from that of [`Self::open`].
    pub fn pull(&self) -> NewPull {
        NewPull::new(self.clone())
    }

    /// CI's check run of this name becomes `queued`, `in_progress`, or a conclusion such as
    /// `success`. It is created if need be.
    pub fn set_check(&self, commit: &Sha, name: &str, state: &str) -> Delivery {
        self.report_check(commit, name, state, true)
    }

    /// Another workflow adds a check run, beside any that has the same name.
    pub fn add_check(&self, commit: &Sha, name: &str, state: &str) -> Delivery {
        self.report_check(commit, name, state, false)
    }

    fn report_check(&self, commit: &Sha, name: &str, state: &str, replace: bool) -> Delivery {
        self.with(|view| {
            let id = view.ids.next();
            let mut run = CheckRun::queued(id, CI_APP, id, commit.clone(), name);
            let running = matches!(state, "queued" | "in_progress");
            run.status = if running { state } else { "completed" }.into();
            run.conclusion = (!running).then(|| state.into());
            let action = if running { "created" } else { "completed" };
            let payload = json!({"action": action, "check_run": view.check_run(&run)});
            let same =
                |old: &CheckRun| (old.app, &old.commit, &*old.name) == (CI_APP, commit, name);
            view.repo.checks.retain(|old| !(replace && same(old)));
            view.repo.checks.push(run);
            view.webhook("check_run", CI_BOT, payload)
        })
    }

    /// A commit status becomes `pending`, `success`, `failure` or `error`.
    pub fn set_status(&self, commit: &Sha, context: &str, state: &str) -> Delivery {
        self.with(|view| {
            let (id, commit) = (view.ids.next(), commit.clone());
            let status = Status { id, commit, context: context.into(), state: state.into() };
            let payload = merge(view.status(&status), json!({"sha": status.commit}));
            view.repo.statuses.retain(|old| old.commit != status.commit || old.context != context);
            view.repo.statuses.push(status);
            view.webhook("status", CI_BOT, payload)
        })
    }

    /// The App's own check runs on a commit, oldest first.
    pub fn checks(&self, commit: &Sha) -> Vec<CheckRun> {
        let ours = |run: &&CheckRun| run.app == APP_ID && run.commit == *commit;
        self.with(|view| view.repo.checks.iter().filter(ours).cloned().collect())
    }

    /// The `check_run` event for one of the App's runs, such as `completed` or `rerequested`.
    pub fn check_webhook(&self, run: &CheckRun, action: &str) -> Delivery {
        self.with(|view| {
            let payload = json!({"action": action, "check_run": view.check_run(run)});
            view.webhook("check_run", AUTHOR, payload)
        })
    }
}
