//! The exit statuses, which scripts rely on.

/// The exit statuses, as `--help` lists them.
pub(crate) const HELP: &str = "\
Exit status:
  0  passed, or nothing to review
  1  a finding at or above --fail-on
  2  bad usage, settings or input
  3  no such finding, but the review failed, was incomplete or reached a limit";

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// The command did its job, and found nothing to fail on.
    Passed = 0,
    /// A finding is at or above `--fail-on`, or `nitless validate` has found a mistake.
    Findings = 1,
    /// The usage, the settings or the input is wrong. Clap exits with the same status.
    BadInput = 2,
    /// The command failed, or did only part of its job.
    Incomplete = 3,
    /// The user pressed Ctrl-C. Shells report the same status for a program that Ctrl-C kills.
    Interrupted = 130,
}

impl Exit {
    /// Combines this exit status with that of a later step: the first failure wins, but a later Ctrl-C overrides it.
    pub(crate) fn or(self, later: Self) -> Self {
        if self == Self::Passed || later == Self::Interrupted { later } else { self }
    }
}
