//! Where everything is kept in the store, and for how long.
//!
//! `REPO` stands for an installation's ID and a repository's ID, so that one installation's data can be deleted without
//! touching another's. The keys are a stored format, so some keep an older name than their function has.
//!
//! | Partition | Sort key | Writer | Kept |
//! |---|---|---|---|
//! | `pull#REPO#NUMBER` | `state` | control | 30 days after the close |
//! | | `delivery#ID` | control | `WEBHOOK_DEDUP_TTL` |
//! | | `run#GENERATION#ATTEMPT`, `inputs#GENERATION#…` | worker | 30 days |
//! | | `baseline#`, `baseline-patch#` and `updates#GENERATION#ATTEMPT#…` | worker | 30 days |
//! | | `rewording#GENERATION#ATTEMPT`, of that baseline | control | 30 days |
//! | | `finding#ID` | control | 30 days after the close |
//! | | `inbox#COMMENT`, then `heard#COMMENT`; `question#COMMENT#…` | control | 30 days |
//! | | `asked#` and `offer#COMMENT#ATTEMPT`, `inputs#task#COMMENT#…` | worker | 30 days |
//! | | `order` | dashboard; control deletes it | 30 days |
//! | `history#REPO` | `review#ID`, and `index#KIND#…`, newest first | control, and workers | `DASHBOARD_HISTORY` |
//! | | `call#ID#…` | worker | `DASHBOARD_HISTORY` |
//! | | `totals#DATE` | controls and workers | `DASHBOARD_HISTORY` |
//! | | `report#ID#ATTEMPT#…` | worker | `DASHBOARD_HISTORY`, and 30 days at least |
//! | | `edits#ID` | dashboard | `DASHBOARD_HISTORY`, and 30 days at least |
//! | `repo#REPO` | `pull#NUMBER`, which lists that partition | control | a day longer than it |
//! | | `head#COMMIT#NUMBER` | control | 30 days after the head moves on |
//! | | `rules` | worker | for ever |
//! | | `lesson#ID` | control, dashboard | for ever, or until it expires |
//! | | `journal#KEY` | worker | 7 days |
//! | | `tokens#DATE` | workers | 2 days |
//! | `repo#any` | `added`, which is written again for each new repository | control | an hour |
//! | `installation#ID` | `repo#ID`, which lists that partition | control | for ever |
//! | | `writes` | controls | a day |
//! | `model` | `line` | workers | a day |
//! | | `spend#MONTH` | workers | 62 days |
//! | `webhooks` | `cursor` | control | for ever |
//! | | `failed#GUID` | control | 8 days |
//! | `probe#ID` | `request`, `models`, and the name of each hop | doctor, control, worker | an hour |
//!
//! `template.yaml` says which partitions review and the dashboard may read and write.

use jiff::civil::Date;
use nitless_events::{Event, PullRef};
use nitless_forge::{CommentId, CommentKind, CommentRef, InstalledRepo, Sha};
use nitless_store::Key;

use crate::state::{Id, RoundRef};

/// The prefix of the sort keys in the stored list of a repository's pull requests.
pub(crate) const PULLS: &str = "pull#";
/// The prefix of the sort keys in the stored list of repositories.
pub(crate) const REPOS: &str = "repo#";
/// The prefix of the sort keys of the stored webhook deliveries that failed.
pub(crate) const FAILED_WEBHOOKS: &str = "failed#";
/// The prefix of the sort keys of a repository's stored suppressions.
pub(crate) const SUPPRESSIONS: &str = "lesson#";

pub(crate) const DASHBOARD_REQUEST: &str = "order";
pub(crate) const WEBHOOKS: &str = "webhooks";

pub(crate) fn pull_partition(pull: &PullRef) -> String {
    format!("pull#{}#{}#{}", pull.installation_id, pull.repository_id, pull.number)
}

pub(crate) fn state(pull: &PullRef) -> Key {
    Key::new(pull_partition(pull), "state")
}

pub(crate) fn delivery(pull: &PullRef, event: &Event) -> Key {
    Key::new(pull_partition(pull), format!("delivery#{}", event.dedup_id()))
}

pub(crate) fn run(pull: &PullRef, generation: u64, attempt: u32) -> Key {
    Key::new(pull_partition(pull), format!("run#{generation}#{attempt}"))
}

pub(crate) fn inputs(pull: &PullRef, generation: u64) -> Key {
    Key::new(pull_partition(pull), format!("inputs#{generation}"))
}

pub(crate) fn dashboard_request(pull: &PullRef) -> Key {
    Key::new(pull_partition(pull), DASHBOARD_REQUEST)
}

pub(crate) fn baseline(pull: &PullRef, RoundRef { generation, attempt }: RoundRef) -> Key {
    Key::new(pull_partition(pull), format!("baseline#{generation}#{attempt}"))
}

/// The store key of a round's baseline, when it is stored as a difference from an earlier baseline.
pub(crate) fn baseline_patch(pull: &PullRef, RoundRef { generation, attempt }: RoundRef) -> Key {
    Key::new(pull_partition(pull), format!("baseline-patch#{generation}#{attempt}"))
}

/// The store key of people's edits to a round's summary. Later rounds reuse that summary, and apply these edits to it.
pub(crate) fn baseline_edits(pull: &PullRef, RoundRef { generation, attempt }: RoundRef) -> Key {
    Key::new(pull_partition(pull), format!("rewording#{generation}#{attempt}"))
}

pub(crate) fn updates(pull: &PullRef, RoundRef { generation, attempt }: RoundRef) -> Key {
    Key::new(pull_partition(pull), format!("updates#{generation}#{attempt}"))
}

pub(crate) fn finding(pull: &PullRef, id: &str) -> Key {
    Key::new(pull_partition(pull), format!("finding#{id}"))
}

/// The part of a store key that identifies a pull request comment. The ID is padded, so that keys sort by ID.
fn comment_name(CommentRef { id, kind }: CommentRef) -> String {
    let suffix = match kind {
        CommentKind::Conversation => "",
        CommentKind::Lines => "L",
        CommentKind::Review => "R",
    };
    format!("{:020}{suffix}", id.0)
}

/// The store key of a comment that waits for control to handle it. For `None`, the prefix of all such keys of the pull
/// request.
pub(crate) fn inbox(pull: &PullRef, comment: Option<CommentRef>) -> Key {
    let name = comment.map(comment_name).unwrap_or_default();
    Key::new(pull_partition(pull), format!("inbox#{name}"))
}

pub(crate) fn handled_comment(pull: &PullRef, comment: CommentRef) -> Key {
    Key::new(pull_partition(pull), format!("heard#{}", comment_name(comment)))
}

/// The store key of the prompt messages that a worker sends to the model to analyse a comment.
pub(crate) fn question(pull: &PullRef, comment: CommentId) -> Key {
    Key::new(pull_partition(pull), format!("question#{comment}"))
}

pub(crate) fn comment_run(pull: &PullRef, comment: CommentId, attempt: u32) -> Key {
    Key::new(pull_partition(pull), format!("asked#{comment}#{attempt}"))
}

pub(crate) fn task_inputs(pull: &PullRef, comment: CommentId) -> Key {
    Key::new(pull_partition(pull), format!("inputs#task#{comment}"))
}

pub(crate) fn task_result(pull: &PullRef, comment: CommentId, attempt: u32) -> Key {
    Key::new(pull_partition(pull), format!("offer#{comment}#{attempt}"))
}

pub(crate) fn repo_partition(repo: Repo) -> String {
    format!("repo#{}#{}", repo.installation_id, repo.repository_id)
}

fn of_repo(repo: impl Into<Repo>, sort: impl Into<String>) -> Key {
    Key::new(repo_partition(repo.into()), sort)
}

pub(crate) fn listed_pull(pull: &PullRef) -> Key {
    of_repo(pull, format!("{PULLS}{}", pull.number))
}

/// The store key prefix under which the pull requests that have, or had, `head` as their head commit are listed.
pub(crate) fn head_entries(repo: impl Into<Repo>, head: &Sha) -> Key {
    of_repo(repo, format!("head#{head}#"))
}

pub(crate) fn suppression(repo: impl Into<Repo>, id: &str) -> Key {
    of_repo(repo, format!("{SUPPRESSIONS}{id}"))
}

pub(crate) fn head_entry(pull: &PullRef, head: &Sha) -> Key {
    of_repo(pull, format!("{}{}", head_entries(pull, head).sort, pull.number))
}

pub(crate) fn rules(pull: &PullRef) -> Key {
    of_repo(pull, "rules")
}

pub(crate) fn journal_entry(pull: &PullRef, key: nitless_core::journal::Key) -> Key {
    of_repo(pull, format!("journal#{key}"))
}

pub(crate) fn tokens(pull: &PullRef, day: Date) -> Key {
    of_repo(pull, format!("tokens#{day}"))
}

pub(crate) fn installation_partition(installation_id: u64) -> String {
    format!("installation#{installation_id}")
}

pub(crate) fn listed_repo(Repo { installation_id, repository_id }: Repo) -> Key {
    Key::new(installation_partition(installation_id), format!("{REPOS}{repository_id}"))
}

/// The store key of a record whose version tag changes whenever a repository gets its first stored data.
pub(crate) fn last_added_repo() -> Key {
    Key::new("repo#any", "added")
}

pub(crate) fn writes(installation_id: u64) -> Key {
    Key::new(installation_partition(installation_id), "writes")
}

pub(crate) fn semaphore() -> Key {
    Key::new("model", "line")
}

pub(crate) fn spend(day: Date) -> Key {
    Key::new("model", format!("spend#{}", day.strftime("%Y-%m")))
}

pub(crate) fn cursor() -> Key {
    Key::new(WEBHOOKS, "cursor")
}

pub(crate) fn failed_webhook(guid: &str) -> Key {
    Key::new(WEBHOOKS, format!("{FAILED_WEBHOOKS}{guid}"))
}

pub(crate) fn probe(id: u64, name: &str) -> Key {
    Key::new(format!("probe#{id}"), name)
}

/// Identifies a repository in store keys, by its ID and the ID of the App's installation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Repo {
    pub installation_id: u64,
    pub repository_id: u64,
}

impl From<&PullRef> for Repo {
    fn from(pull: &PullRef) -> Self {
        Self { installation_id: pull.installation_id, repository_id: pull.repository_id }
    }
}

impl From<&InstalledRepo> for Repo {
    fn from(repo: &InstalledRepo) -> Self {
        Self { installation_id: repo.installation.0, repository_id: repo.id.0 }
    }
}

/// The store keys of a repository's review history. A key that ends in `#` is a prefix for a query.
impl Repo {
    pub(crate) fn history(self) -> String {
        format!("history#{}#{}", self.installation_id, self.repository_id)
    }

    fn key(self, sort: String) -> Key {
        Key::new(self.history(), sort)
    }

    pub(crate) fn review(self, id: Id) -> Key {
        self.key(format!("review#{}", id.by_pull()))
    }

    pub(crate) fn reviews_of(self, number: u64) -> Key {
        self.key(format!("review#{number}#"))
    }

    pub(crate) fn index(self, kind: &str, id: Option<Id>) -> Key {
        self.key(format!("index#{kind}#{}", id.map(Id::by_time).unwrap_or_default()))
    }

    pub(crate) fn call(self, id: Id, name: &str) -> Key {
        self.key(format!("call#{}#{name}", id.by_pull()))
    }

    pub(crate) fn report(self, id: Id, attempt: u32) -> Key {
        self.key(format!("report#{}#{attempt}", id.by_pull()))
    }

    pub(crate) fn edits(self, id: Id) -> Key {
        self.key(format!("edits#{}", id.by_pull()))
    }

    pub(crate) fn edits_of(self, number: u64) -> Key {
        self.key(format!("edits#{number}#"))
    }

    /// The store key of the review whose edits are stored under the key `edits`.
    pub(crate) fn review_of_edits(self, edits: &Key) -> Key {
        self.key(edits.sort.replacen("edits#", "review#", 1))
    }

    pub(crate) fn totals(self, day: Option<Date>) -> Key {
        self.key(format!("totals#{}", day.map(|day| day.to_string()).unwrap_or_default()))
    }
}
