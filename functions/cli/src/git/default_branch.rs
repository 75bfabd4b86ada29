//! Chooses among the copies of the default branch: the local one, and each remote's.
//!
//! Any copy may be out of date. A change that started at such a copy would include other people's commits.

use super::command::GitError;
use super::sandbox::Sandbox;
use super::{ObjectId, Repository};

const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
const USUAL_NAMES: [&str; 2] = ["main", "master"];

#[derive(Debug, Clone)]
pub(super) struct Branch {
    full_name: String,
    pub(super) commit: ObjectId,
    is_origin_head: bool,
}

impl Branch {
    /// The git branch's short name, such as `main` or `upstream/main`.
    pub(super) fn name(&self) -> &str {
        self.full_name.splitn(3, '/').last().unwrap_or_default()
    }

    /// Whether the branch is on a remote other than `origin` and `upstream`, such as a remote for deployment.
    fn is_on_other_remote(&self) -> bool {
        !self.is_local() && !["origin/", "upstream/"].iter().any(|it| self.name().starts_with(it))
    }

    fn is_local(&self) -> bool {
        self.full_name.starts_with("refs/heads/")
    }
}

/// The local and remote copies of the default branch; there is at least one. The first is the main copy: `origin/HEAD`,
/// or else the local branch, or else a remote's.
#[derive(Debug)]
pub(super) struct DefaultBranch(Vec<Branch>);

impl Repository {
    /// The local and remote copies of the branch that `origin/HEAD` names, or else of `main` or `master`. `None` if
    /// there is no such branch.
    pub(super) async fn default_branch(&self) -> Result<Option<DefaultBranch>, GitError> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let list = self.git().args(["for-each-ref", format, "refs/heads", "refs/remotes"]);
        let output = list.output().await?;
        let output = String::from_utf8_lossy(&output);

        let (mut branches, mut origin_head) = (Vec::new(), None);
        for line in output.lines() {
            let [name, commit, target] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
            let is_origin_head = name == ORIGIN_HEAD;
            let full_name = if is_origin_head && !target.is_empty() { target } else { name };
            let branch = Branch {
                full_name: full_name.into(),
                commit: ObjectId(commit.into()),
                is_origin_head,
            };
            if is_origin_head {
                origin_head = Some(branch);
            } else {
                branches.push(branch);
            }
        }

        // The local branch comes first, then origin's, then those of the other remotes.
        branches.sort_by_key(|it| (!it.is_local(), !it.name().starts_with("origin/")));
        let copies_of = |name: &str| -> Vec<Branch> {
            let is_copy = |it: &&Branch| {
                let remote_name = it.name().split_once('/').map(|(_, name)| name);
                if it.is_local() { it.name() == name } else { remote_name == Some(name) }
            };
            branches.iter().filter(is_copy).cloned().collect()
        };
        if let Some(first) = origin_head {
            let name = first.name().strip_prefix("origin/").filter(|name| *name != "HEAD");
            let mut copies = name.map(copies_of).unwrap_or_default();
            copies.retain(|it| it.full_name != first.full_name);
            copies.insert(0, first);
            return Ok(Some(DefaultBranch(copies)));
        }
        // A name that has a local branch comes before one that only a remote has.
        let found = USUAL_NAMES.into_iter().map(copies_of).filter(|it| !it.is_empty());
        Ok(found.min_by_key(|copies| !copies[0].is_local()).map(DefaultBranch))
    }
}

impl DefaultBranch {
    pub(super) fn main_copy(&self) -> &Branch {
        &self.0[0]
    }

    /// Whether the local and remote copies of the default branch are at different commits.
    pub(super) fn copies_differ(&self) -> bool {
        self.0.iter().any(|it| it.commit != self.main_copy().commit)
    }

    /// Removes each local or remote copy of the default branch that is itself under review, such as a `main` with
    /// unpushed commits. It always keeps `origin/HEAD`, and removes nothing if no copy would be left. `head` is the
    /// value of `--head`, and `tip` is the commit under review.
    pub(super) async fn leave_out_head(
        &mut self,
        sandbox: &Sandbox,
        head: Option<&str>,
        tip: &ObjectId,
    ) -> Result<(), GitError> {
        if !self.copies_differ() {
            return Ok(());
        }
        let head_name = sandbox.repository.full_name(head.unwrap_or("HEAD")).await;
        let mut others = Vec::new();
        for copy in &self.0 {
            let is_head = head_name.as_ref() == Some(&copy.full_name)
                || (head.is_some() && copy.is_local() || copy.is_on_other_remote())
                    && sandbox.contains(&copy.commit, tip).await?;
            if copy.is_origin_head || !is_head {
                others.push(copy.clone());
            }
        }
        if !others.is_empty() {
            self.0 = others;
        }
        Ok(())
    }

    /// The local or remote copy of the default branch whose merge base with `tip` is newest. In a tie, the first.
    pub(super) async fn nearest(
        &self,
        sandbox: &Sandbox,
        tip: &ObjectId,
    ) -> Result<&Branch, GitError> {
        if self.copies_differ()
            && let Some(start) = sandbox.merge_base(tip, self.0.iter().map(|it| &it.commit)).await?
        {
            for copy in &self.0 {
                if sandbox.contains(&copy.commit, &start).await? {
                    return Ok(copy);
                }
            }
        }
        Ok(self.main_copy())
    }

    /// The commit to read the review rules from. It is `base` if a local or remote copy of the default branch is at
    /// `base`, and `base` contains [`Self::main_copy`]. Otherwise it is the main copy's commit, so that an older `base`
    /// cannot bring excluded files back into the review.
    pub(super) async fn rules_for<'a>(
        &'a self,
        sandbox: &Sandbox,
        base: &'a ObjectId,
    ) -> Result<&'a ObjectId, GitError> {
        let main = &self.main_copy().commit;
        let is_copy = self.0.iter().any(|it| it.commit == *base);
        Ok(if is_copy && sandbox.contains(base, main).await? { base } else { main })
    }
}
