//! When a check may pass. It is judged by what the story's people did and what the model was shown,
//! and by nothing that the service has stored.

use std::collections::HashSet;

use nitless_forge::{CheckStatus, Sha};

use super::code::{Claim, Commit, File, KEYS, PAY};
use super::world::{Pull, version_of};

/// The defect that a finding is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Defect {
    Claim(Claim),
    Token(u64),
}

/// A writer's decline of a finding.
#[derive(Debug, Clone)]
pub struct Decline {
    /// The finding's defect, once for each rating that the writer may have seen.
    pub(super) defects: Vec<Defect>,
}

impl Defect {
    /// Whether a decline of this defect settles the other too. A higher confidence does not bring a declined claim
    /// back, but a higher risk does.
    fn settles(self, other: Self) -> bool {
        match (self, other) {
            (Self::Claim(declined), Self::Claim(other)) => {
                declined.title == other.title && [other.risk, "critical"].contains(&declined.risk)
            }
            _ => self == other,
        }
    }
}

impl Pull {
    /// The defect that a comment on this line of a commit is about.
    fn defect_at(&self, commit: &Sha, path: &str, line: u32) -> Option<Defect> {
        let commit = &self.heads[version_of(commit)];
        if path == KEYS {
            commit.tokens.get(line as usize - 1).copied().map(Defect::Token)
        } else {
            commit.claim().map(Defect::Claim)
        }
    }

    /// The defects that a decline settles if it is written now: the one that a comment on this line is about, with each
    /// rating that a head has given it since. A future head's rating is not among them.
    pub(super) fn declined_at(&self, commit: &Sha, path: &str, line: u32) -> Vec<Defect> {
        match self.defect_at(commit, path, line) {
            Some(Defect::Claim(first)) => {
                let since = self.heads[version_of(commit)..].iter().filter_map(Commit::claim);
                since.filter(|it| it.title == first.title).map(Defect::Claim).collect()
            }
            other => Vec::from_iter(other),
        }
    }

    /// The blocking defects of a commit that no writer has declined.
    pub(super) fn blockers(&self, commit: &Commit) -> Vec<Defect> {
        let claim = commit.claim().filter(|claim| claim.confidence == "high").map(Defect::Claim);
        let declined = || self.declined.iter().flat_map(|decline| &decline.defects);
        let all = claim.into_iter().chain(commit.tokens.iter().copied().map(Defect::Token));
        all.filter(|defect| !declined().any(|it| it.settles(*defect))).collect()
    }

    /// Whether another writer has overridden this exact version of a file, at this head or before it.
    fn is_overridden(&self, version: usize, file: &File) -> bool {
        let mut overridden = self.heads[..=version].iter().filter(|it| it.was_overridden);
        overridden.any(|commit| commit.files(self.number, self.parts).contains(file))
    }

    /// Checks that no check, on any head, has passed over unread source or over a blocker. `shown` has the names in all
    /// the code that the model has reviewed.
    pub(super) fn verify_passes(&self, shown: &HashSet<String>) -> Result<(), String> {
        for check in &self.checks {
            let version = version_of(&check.commit);
            let commit = &self.heads[version];
            let passes = matches!(check.status, CheckStatus::Completed(it) if it.passes());
            if !passes || commit.was_excluded {
                continue;
            }
            let mut files = commit.files(self.number, self.parts);
            files.retain(|file| !self.is_overridden(version, file));
            let is_unread = |file: &&File| file.names.iter().any(|name| !shown.contains(name));
            if let Some(File { path, .. }) = files.iter().find(is_unread) {
                return Err(format!("a check passes over unread source: {path} of head {version}"));
            }
            // An overridden review may have failed before its claim was verified.
            let is_in = |defect: &Defect, file: &File| match defect {
                Defect::Claim(_) => file.path == PAY,
                Defect::Token(_) => file.path == KEYS,
            };
            let mut blockers = self.blockers(commit).into_iter();
            if let Some(defect) = blockers.find(|it| files.iter().any(|file| is_in(it, file))) {
                return Err(format!("a check passes over a blocker: {defect:?} of head {version}"));
            }
        }
        Ok(())
    }
}
