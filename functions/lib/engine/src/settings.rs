//! The operator's settings for one review.

use nitless_settings::{Cap, choice, declare};

use crate::globs::GlobList;
use crate::report::{Confidence, Risk};

pub(crate) const IGNORED_FILES: &str = "*.lock, *.lockb, *.lockfile, package-lock.json, npm-shrinkwrap.json, \
    pnpm-lock.yaml, packages.lock.json, Package.resolved, .terraform.lock.hcl, go.sum, \
    go.work.sum, *.min.js, *.min.css, *.js.map, *.css.map, *.generated.*, *.pb.go, *.pb.cc, \
    *.pb.h, *_pb2.py, *_pb2.pyi, *_pb2_grpc.py, *.g.dart, *.freezed.dart, .pnp.cjs, \
    /.yarn/releases/, node_modules/, /vendor/, __pycache__/, .venv/, .next/";

declare! {
    /// What is read, how much may be spent on it, and what counts as blocking.
    pub struct ReviewSettings: "Review" {
        /// Gitignore-style globs for files that are never reviewed. A value replaces the default
        /// list; a repository can add to it.
        pub ignored_files: GlobList = "REVIEW_IGNORED_FILES" or IGNORED_FILES;
        /// The first place to look for a repository's review instructions.
        pub instructions_file: String = "REVIEW_INSTRUCTIONS_FILE" or ".github/nitless.md";
        /// Whether a repository may set its own scope and rules, in `.github/nitless.yml` and with
        /// `linguist-generated`.
        pub repo_config_enabled: bool = "REVIEW_REPO_CONFIG_ENABLED" or "true";
        /// Whether a second, sceptical call tries to refute each finding.
        pub verifier_enabled: bool = "REVIEW_VERIFIER_ENABLED" or "true";
        /// Whether a prompt holds code from beyond the diff: what the changed lines lie in and use,
        /// their callers and their tests.
        pub context_enabled: bool = "REVIEW_CONTEXT_ENABLED" or "true";
        /// Whether the model may read and search the repository with tools.
        pub tools_enabled: bool = "REVIEW_TOOLS_ENABLED" or "true";
        /// The most rounds of tool calls in the review of one batch.
        pub tool_rounds: Cap = "REVIEW_TOOL_ROUNDS" or "8";
        /// The same for a verification or a reply.
        pub concise_tool_rounds: Cap = "REVIEW_CONCISE_TOOL_ROUNDS" or "3";
        /// After this many calls that repeat an earlier one, the tools are closed.
        pub tool_repeats: Cap = "REVIEW_TOOL_REPEAT_LIMIT" or "3";
        /// After this many visits to one file or folder, the model is told to work from what it has.
        pub tool_revisits: Cap = "REVIEW_TOOL_PATH_REVISIT_LIMIT" or "3";
        /// After this many visits in all to paths that were opened before, the tools are closed.
        pub tool_total_revisits: Cap = "REVIEW_TOOL_PATH_TRIP_AFTER" or "40";
        /// Whether suppressions hide findings: those that a repository commits, and those that its
        /// writers teach.
        pub memory_enabled: bool = "REVIEW_MEMORY_ENABLED" or "true";
        /// Which findings block a merge. `balanced`: high or critical risk at high confidence.
        /// `strict`: high or critical risk at any confidence. `lenient`: critical risk at high
        /// confidence.
        pub strictness: Strictness = "REVIEW_BLOCKING_STRICTNESS" or "balanced";
        /// Findings below this risk are counted, but not shown, and hold nothing up.
        pub min_risk: Risk = "REVIEW_MIN_RISK" or "low";
        /// The most inline comments in one review. Further findings go in the summary.
        pub max_comments: Cap = "REVIEW_MAX_REVIEW_COMMENTS" or "50";
        /// The most calls for batches and the summary in one review; verification and tool turns are
        /// not counted.
        /// Files that do not fit are named as omitted.
        pub max_calls: Cap = "REVIEW_MAX_AI_CALLS" or "6";
        /// The most tokens, in and out, that one review may use. Each call reserves its share
        /// before it is made.
        pub max_tokens: Cap = "REVIEW_MAX_TOKENS_PER_REVIEW" or "1000000";
        /// A change with more added and deleted lines than this is declined. Ignored files do not
        /// count.
        pub max_changed_lines: Cap = "REVIEW_MAX_CHANGED_LINES" or "0";
    }
}

/// Which findings block a merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Strictness {
    /// High or critical risk, at high confidence.
    Balanced,
    /// High or critical risk, at any confidence.
    Strict,
    /// Critical risk, at high confidence.
    Lenient,
}

impl Strictness {
    /// Whether a finding so rated blocks.
    pub fn blocks(self, risk: Risk, confidence: Confidence) -> bool {
        match self {
            Self::Balanced => risk.is_serious() && confidence == Confidence::High,
            Self::Strict => risk.is_serious(),
            Self::Lenient => risk == Risk::Critical && confidence == Confidence::High,
        }
    }
}

choice!(Strictness);
choice!(Risk);
