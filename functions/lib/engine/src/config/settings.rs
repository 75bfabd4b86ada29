//! The operator's settings for one review.

use std::time::Duration;

use nitless_core::globs::GlobList;
use nitless_settings::{Cap, choice, declare};
use serde::Serialize;
use strum::{Display, EnumString, VariantNames};

use crate::report::presentation::{Phrase, Tone};
use crate::report::{Confidence, Risk};

pub(crate) const IGNORED_FILES: &str = "*.lock, *.lockb, *.lockfile, package-lock.json, npm-shrinkwrap.json, \
    pnpm-lock.yaml, packages.lock.json, Package.resolved, .terraform.lock.hcl, go.sum, \
    go.work.sum, *.min.js, *.min.css, *.js.map, *.css.map, *.generated.*, *.pb.go, *.pb.cc, \
    *.pb.h, *_pb2.py, *_pb2.pyi, *_pb2_grpc.py, *.g.dart, *.freezed.dart, .pnp.cjs, \
    /.yarn/releases/, node_modules/, /vendor/, __pycache__/, .venv/, .next/";

declare! {
    /// The operator's settings for reviews: what is read, how much may be spent, and which findings block a merge.
    pub struct ReviewSettings: "Review" {
        /// Gitignore-style globs for files that are never reviewed. A value replaces the default
        /// list; a repository can add to it.
        pub ignored_files: GlobList = "REVIEW_IGNORED_FILES" or IGNORED_FILES;
        /// The first place to look for a repository's review instructions.
        pub instructions_file: String = "REVIEW_INSTRUCTIONS_FILE" or ".github/nitless.md";
        /// Whether a repository may choose its own rules and which files are reviewed. It does so with
        /// `.github/nitless.yml`, its owner's defaults, its committed suppressions, and `linguist-generated` in
        /// `.gitattributes`.
        pub repo_config_enabled: bool = "REVIEW_REPO_CONFIG_ENABLED" or "true";
        /// The review instructions for a repository that has no instructions file of its own.
        pub default_rules: Option<String> = "REVIEW_DEFAULT_RULES";
        /// The parts of `nitless.yml` that repositories may not set. Nitless ignores them, and says so on the
        /// dashboard. `strictness` also locks `event`, `min-risk` and `inline-min-risk`.
        pub locked: Vec<Lock> = "REVIEW_LOCKED";
        /// The other repositories, as `owner/name`, that a repository may take rules from. Set it in
        /// `REVIEW_OVERRIDES` to give some repositories another list.
        pub pattern_repos: Vec<String> = "REVIEW_PATTERN_REPOS";
        /// The longest that a specialist reviewer may take, counted from its first model call; 0 for no limit.
        pub specialist_timeout: Duration = "REVIEW_SPECIALIST_TIMEOUT" or "10m";
        /// Whether the coverage reports in a repository's workflow artifacts are read.
        pub patch_coverage_enabled: bool = "REVIEW_PATCH_COVERAGE_ENABLED" or "false";
        /// The longest that a review waits for the CI artifacts and checks that the repository's `nitless.yml` names.
        pub evidence_wait: Duration = "REVIEW_EVIDENCE_WAIT" or "20m";
        /// Whether a second model call checks each finding by trying to prove it wrong.
        pub verifier_enabled: bool = "REVIEW_VERIFIER_ENABLED" or "true";
        /// Whether a prompt also shows code from outside the diff: the functions around the changed lines, the
        /// definitions that those lines use, and their callers and tests.
        pub context_enabled: bool = "REVIEW_CONTEXT_ENABLED" or "true";
        /// Whether the model may read and search the repository with tools.
        pub tools_enabled: bool = "REVIEW_TOOLS_ENABLED" or "true";
        /// The most times that the model may call tools and get their results while it reviews one part of a change.
        pub tool_rounds: Cap = "REVIEW_TOOL_ROUNDS" or "8";
        /// The most rounds of tool calls when the model verifies findings or replies to a comment.
        pub concise_tool_rounds: Cap = "REVIEW_CONCISE_TOOL_ROUNDS" or "3";
        /// After the model has repeated earlier tool calls this many times, it must answer without more tools.
        pub tool_repeats: Cap = "REVIEW_TOOL_REPEAT_LIMIT" or "3";
        /// If the model opens one file or folder with tools more often than this, it is told to work from what it has.
        pub tool_revisits: Cap = "REVIEW_TOOL_PATH_REVISIT_LIMIT" or "3";
        /// After the model has reopened files or folders this many times in total, it must answer without more tools.
        pub tool_total_revisits: Cap = "REVIEW_TOOL_PATH_TRIP_AFTER" or "40";
        /// Whether suppressions hide findings: those that a repository commits, and those that its
        /// writers add with `/remember` or by declining a finding.
        pub memory_enabled: bool = "REVIEW_MEMORY_ENABLED" or "true";
        /// Which findings block a merge. `balanced`: high or critical risk at high confidence. `strict`: high or
        /// critical risk at any confidence. `lenient`: critical risk at high confidence.
        pub strictness: Strictness = "REVIEW_BLOCKING_STRICTNESS" or "balanced";
        /// Findings below this risk are counted, but are not shown and never block a merge.
        pub min_risk: Risk = "REVIEW_MIN_RISK" or "low";
        /// Findings below this risk are minor. They are listed in the summary, get no comment, and do not stop the
        /// check from passing or prevent an approval.
        pub inline_min_risk: Risk = "REVIEW_INLINE_MIN_RISK" or "medium";
        /// The most inline comments in one review. Further findings go in the summary.
        pub max_comments: Cap = "REVIEW_MAX_REVIEW_COMMENTS" or "50";
        /// The most model calls in one review or command, for reading the change and writing the summary. Calls that
        /// verify findings or follow a tool call are not counted. Files that do not fit are listed as omitted.
        pub max_calls: Cap = "REVIEW_MAX_AI_CALLS" or "0";
        /// The most input and output tokens that one review may use. An input token from the provider's cache counts as
        /// a tenth of one. Each model call reserves its tokens before it is made.
        pub max_tokens: Cap = "REVIEW_MAX_TOKENS_PER_REVIEW" or "4000000";
        /// A change with more added and deleted lines than this is not reviewed. Ignored files do not count.
        pub max_changed_lines: Cap = "REVIEW_MAX_CHANGED_LINES" or "0";
        /// The language that findings and summaries are written in, such as `Japanese` or `ja`.
        pub language: Option<Phrase> = "REVIEW_LANGUAGE";
        /// How bluntly findings are worded. It does not change their risk or confidence.
        pub tone: Tone = "REVIEW_TONE" or "normal";
        /// A line of text that is shown at the top of each review summary.
        pub header: Option<Phrase> = "REVIEW_HEADER";
        /// Whether each summary says that it comes from a staging deployment.
        pub staging: bool = "REVIEW_STAGING" or "false";
        /// Whether the summary has a diagram of the flow that the change alters.
        pub diagram_enabled: bool = "REVIEW_DIAGRAM_ENABLED" or "false";
        /// Whether the review's summary suggests labels for the pull request.
        pub labels_enabled: bool = "REVIEW_LABELS_ENABLED" or "false";
        /// Whether the service adds the suggested labels to the pull request, if its author can push to the repository.
        pub labels_apply: bool = "REVIEW_LABELS_APPLY" or "false";
        /// Whether a review may suggest a pull request label that the repository does not have yet.
        pub labels_allow_create: bool = "REVIEW_LABELS_ALLOW_CREATE" or "false";
        /// The most labels for one pull request.
        pub max_labels: Cap = "REVIEW_LABELS_MAX" or "3";
        /// Whether the summary advises a second look when a change is large and the review comments on none of its
        /// lines.
        pub nudge_enabled: bool = "REVIEW_LARGE_PR_NUDGE_ENABLED" or "false";
        /// A change with at least this many files is large for `REVIEW_LARGE_PR_NUDGE_ENABLED`; 0 turns this test off.
        pub nudge_files: Cap = "REVIEW_LARGE_PR_NUDGE_MIN_FILES" or "20";
        /// A change with at least this many added and deleted lines is large for `REVIEW_LARGE_PR_NUDGE_ENABLED`; 0
        /// turns this test off.
        pub nudge_lines: Cap = "REVIEW_LARGE_PR_NUDGE_MIN_CHANGED_LINES" or "1000";
    }
}

/// A part of a repository's `nitless.yml` that the operator can lock, so that it has no effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Lock {
    /// Locks the key `triggers` of `nitless.yml`, so that it has no effect.
    Triggers,
    /// Locks the keys `review.strictness` and `review.path-strictness` of `nitless.yml`, so that they have no effect.
    /// Also locks the other keys that can stop a finding from blocking: see [`Lock::with_implied`].
    Strictness,
    /// Locks the key `review.event` of `nitless.yml`, so that it has no effect.
    Event,
    /// Locks the key `review.min-risk` of `nitless.yml`, so that it has no effect.
    MinRisk,
    /// Locks the key `review.inline-min-risk` of `nitless.yml`, so that it has no effect.
    InlineMinRisk,
    /// Locks the key `review.max-comments` of `nitless.yml`, so that it has no effect.
    MaxComments,
    /// Locks the key `review.ci-gating` of `nitless.yml`, so that it has no effect.
    CiGating,
    /// Locks the key `reviewers` of `nitless.yml`, so that it has no effect.
    Reviewers,
    /// Locks the keys `evidence` and `review.coverage-artifact` of `nitless.yml`, so that they have no effect.
    Evidence,
    /// Locks the key `presentation` of `nitless.yml`, so that it has no effect.
    Presentation,
}

impl Lock {
    /// This lock, and the locks without which a repository could get around it.
    pub fn with_implied(self) -> Vec<Self> {
        match self {
            Self::Strictness => vec![self, Self::Event, Self::MinRisk, Self::InlineMinRisk],
            _ => vec![self],
        }
    }
}

/// Which findings block a merge.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[derive(Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Strictness {
    /// A finding blocks a merge if it has high or critical risk, and high confidence.
    #[default]
    Balanced,
    /// A finding blocks a merge if it has high or critical risk, at any confidence.
    Strict,
    /// A finding blocks a merge if it has critical risk and high confidence.
    Lenient,
}

impl Strictness {
    /// Whether a finding with this risk and confidence blocks a merge.
    pub fn blocks(self, risk: Risk, confidence: Confidence) -> bool {
        match self {
            Self::Balanced => risk.is_serious() && confidence == Confidence::High,
            Self::Strict => risk.is_serious(),
            Self::Lenient => risk == Risk::Critical && confidence == Confidence::High,
        }
    }
}

choice!(Lock);
choice!(Strictness);
choice!(Risk);
