//! Whether an App's reviews count toward a branch's rules, as `setup` and `doctor` say it.
//!
//! GitHub counts only reviewers with write access, and an App has that only with Contents write. See
//! <https://github.com/IronSecCo/ironclaw/pull/186> for a test of that on GitHub.

use nitless_bot::{Approve, Mode, VerdictSettings};
use nitless_forge::github::{Level, Permissions};
use nitless_service::sources_by_repository;
use nitless_settings::{Group, Problems, Sources};

/// Whether GitHub's branch protection counts the reviews of an App with these permissions.
pub(crate) fn reviews_count(granted: &Permissions) -> bool {
    granted.get("contents") >= Some(&Level::Write)
}

/// Whether the settings let the GitHub App approve pull requests in at least one repository.
pub(crate) fn approves(sources: &Sources) -> bool {
    let all = sources_by_repository(sources, &mut Problems::default());
    all.iter().any(|(_, sources)| {
        let VerdictSettings { mode, approve, .. } = Group::read(sources, &mut Problems::default());
        mode == Mode::Verdict && approve != Approve::Never
    })
}

/// A phrase on whether branch protection `counts` the GitHub App's reviews, such as "requests for changes do not
/// count". It mentions approvals too if `approves`, which means that the App may approve.
pub(crate) fn describe(approves: bool, counts: bool) -> String {
    let reviews =
        if approves { "approvals and requests for changes" } else { "requests for changes" };
    format!("{reviews} {}", if counts { "count" } else { "do not count" })
}
