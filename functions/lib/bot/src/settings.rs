//! The operator's settings for when a pull request is reviewed, and what a review may do to it.

use std::time::Duration;

use nitless_settings::{choice, declare};

declare! {
    /// Which pull requests are reviewed, and when.
    pub struct TriggerSettings: "Triggers" {
        /// How long to wait after a push, so that a burst of pushes costs one review. A pull
        /// request's first review does not wait.
        pub debounce: Duration = "REVIEW_DEBOUNCE" or "10s";
        /// The logins whose pull requests are not reviewed.
        pub ignored_authors: Vec<String> = "WEBHOOK_IGNORED_AUTHORS"
            or "dependabot[bot],renovate[bot]";
        /// Whether a draft waits until it is marked ready.
        pub skip_drafts: bool = "WEBHOOK_SKIP_DRAFTS" or "false";
        /// How long a webhook delivery is remembered, so that a redelivery is not taken for news.
        pub dedup_ttl: Duration = "WEBHOOK_DEDUP_TTL" or "24h";
    }
}

declare! {
    /// What a review may do to a pull request.
    pub struct VerdictSettings: "Verdict" {
        /// `verdict`: request changes and fail the check where the findings call for it.
        /// `comment`: advise only, and never approve or block. `shadow`: record the review and
        /// post nothing.
        pub mode: Mode = "REVIEW_EVENT" or "verdict";
        /// Whose clean pull requests are approved: nobody's (`never`), those of authors who can
        /// push (`writers`), or everybody's (`always`). A bot's approval can stand in for a
        /// person's.
        pub approve: Approve = "REVIEW_APPROVE" or "never";
        /// What CI that is pending, failing or unreadable does to a clean review. `strict`: holds
        /// its verdict. `warn`: is noted in the summary. `off`: CI is not read.
        pub ci_gating: CiGating = "REVIEW_CI_GATING" or "strict";
    }
}

/// How much say the bot has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// It can block a merge, and approve one.
    Verdict,
    /// It only advises.
    Comment,
    /// It posts nothing.
    Shadow,
}

/// Whose clean pull requests are approved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Approve {
    /// Nobody's.
    Never,
    /// Those of authors who can push to the repository.
    Writers,
    /// Everybody's.
    Always,
}

/// What CI that is not green does to a clean review.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum CiGating {
    /// It holds the verdict.
    Strict,
    /// It is noted.
    Warn,
    /// Nothing.
    Off,
}

choice!(Mode);
choice!(Approve);
choice!(CiGating);
