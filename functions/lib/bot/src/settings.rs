//! The operator's settings for when a pull request is reviewed, and what a review may do to it.

use std::time::Duration;

use nitless_core::{Profile, Task};
pub use nitless_engine::Mode;
use nitless_engine::{Branches, CiGating, Policy, ReviewSettings, Trigger};
use nitless_forge::Login;
use nitless_settings::{BaseUrl, Cap, Group, Problems, Sources, Value, choice, declare};

#[derive(Debug, Clone, Default)]
pub struct ControlSettings {
    /// Which pull requests are reviewed, and when.
    pub triggers: TriggerSettings,
    /// Whether a review may approve or block a pull request.
    pub verdicts: VerdictSettings,
    /// Who may talk to the bot, and how it answers.
    pub commands: CommandSettings,
    /// The limits on tokens and cost.
    pub limits: LimitSettings,
    /// The operator's settings for the review engine, such as what a repository may set for itself and how labels are
    /// used.
    pub review: ReviewSettings,
}

impl ControlSettings {
    /// Reads each group of settings, and adds any invalid value to `problems`.
    pub fn read(sources: &Sources, problems: &mut Problems) -> Self {
        Self {
            triggers: Group::read(sources, problems),
            verdicts: Group::read(sources, problems),
            commands: Group::read(sources, problems),
            limits: Group::read(sources, problems),
            review: Group::read(sources, problems),
        }
    }

    /// A copy of the operator's settings, with the repository's own settings (`policy`) applied over them.
    pub(crate) fn with_policy(&self, policy: &Policy) -> Self {
        let triggers = self.triggers.with_policy(policy);
        let verdicts = self.verdicts.with_policy(policy);
        Self { triggers, verdicts, ..self.clone() }
    }
}

impl TriggerSettings {
    /// These settings, overridden by what the repository's own `policy` sets.
    #[must_use]
    pub fn with_policy(&self, policy: &Policy) -> Self {
        let own = policy.triggers.clone();
        let base = self.clone();
        Self {
            trigger: own.when.unwrap_or(base.trigger),
            min_interval: own.min_interval.unwrap_or(base.min_interval),
            skip_drafts: own.skip_drafts.unwrap_or(base.skip_drafts),
            skip_forks: own.skip_forks.unwrap_or(base.skip_forks),
            ignored_authors: own.ignored_authors.unwrap_or(base.ignored_authors),
            required_labels: own.required_labels.unwrap_or(base.required_labels),
            excluded_labels: own.excluded_labels.unwrap_or(base.excluded_labels),
            base_branches: own.base_branches.unwrap_or(base.base_branches),
            ignored_base_branches: own.ignored_base_branches.unwrap_or(base.ignored_base_branches),
            ..base
        }
    }

    /// Whether an account is among the ignored authors.
    pub(crate) fn ignores(&self, login: &Login) -> bool {
        self.ignored_authors.iter().any(|ignored| *login == ignored.into())
    }
}

impl VerdictSettings {
    /// These settings, overridden by what the repository's own `policy` sets. A repository cannot end the operator's
    /// shadow mode, because a deployment on trial may read the same file as the one in production.
    #[must_use]
    pub fn with_policy(&self, policy: &Policy) -> Self {
        let mode = match self.mode {
            Mode::Shadow => Mode::Shadow,
            mode => policy.event.unwrap_or(mode),
        };
        Self { mode, ci_gating: policy.ci_gating.unwrap_or(self.ci_gating), ..*self }
    }
}

declare! {
    /// Which pull requests are reviewed, and when.
    pub struct TriggerSettings: "Triggers" {
        /// Stops all reviews. Each new head commit gets a check that says so, and is reviewed once this is switched off
        /// again.
        pub paused: bool = "REVIEW_PAUSED" or "false";
        /// When a pull request is reviewed automatically: after every push (`push`), only once (`open`), or never
        /// (`request`).
        pub trigger: Trigger = "REVIEW_TRIGGER" or "push";
        /// Adding this label to a pull request starts a review. Nitless then removes the label.
        pub request_label: String = "REVIEW_REQUEST_LABEL" or "ai-review";
        /// The shortest time between a pull request's last review and its next automatic one. If there are pushes in
        /// that time, the last is reviewed when it ends.
        pub min_interval: Duration = "AUTO_REVIEW_MIN_INTERVAL" or "0";
        /// How long to wait after a push, so that a burst of pushes costs one review. A pull
        /// request's first review does not wait.
        pub debounce: Duration = "REVIEW_DEBOUNCE" or "10s";
        /// The logins whose pull requests are not reviewed automatically, as long as only these accounts have pushed to
        /// them.
        pub ignored_authors: Vec<String> = "WEBHOOK_IGNORED_AUTHORS"
            or "dependabot[bot],renovate[bot]";
        /// Whether a draft pull request gets no automatic review until it is marked ready for review.
        pub skip_drafts: bool = "WEBHOOK_SKIP_DRAFTS" or "true";
        /// Whether a pull request from a fork waits until a writer asks for its review.
        pub skip_forks: bool = "WEBHOOK_SKIP_FORKS" or "false";
        /// If set, only pull requests with one of these labels are reviewed automatically.
        pub required_labels: Vec<String> = "WEBHOOK_REQUIRED_LABELS";
        /// Pull requests with any of these labels are not reviewed automatically.
        pub excluded_labels: Vec<String> = "WEBHOOK_EXCLUDED_LABELS";
        /// If set, only pull requests into these branches are reviewed automatically.
        pub base_branches: Vec<Branches> = "WEBHOOK_BASE_BRANCHES";
        /// Pull requests into these branches are not reviewed automatically.
        pub ignored_base_branches: Vec<Branches> = "WEBHOOK_IGNORED_BASE_BRANCHES";
        /// How long Nitless remembers a webhook delivery, so that it does not treat a redelivery as a new event.
        pub dedup_ttl: Duration = "WEBHOOK_DEDUP_TTL" or "24h";
    }
}

declare! {
    /// Whether a review may approve or block a pull request, and what it waits for first.
    pub struct VerdictSettings: "Verdict" {
        /// `verdict`: request changes and fail the check where the findings call for it. `comment`: advise only, and
        /// never approve or block. `shadow`: record the review and post nothing, whatever a repository's
        /// `review.event` says.
        pub mode: Mode = "REVIEW_EVENT" or "verdict";
        /// Whose pull requests are approved after a clean review: nobody's (`never`), those of authors who can push
        /// (`writers`), or everybody's (`always`). The approval can count toward branch rules like a person's. On
        /// GitHub it does so only if the App has the Contents write permission.
        pub approve: Approve = "REVIEW_APPROVE" or "never";
        /// What happens to a clean review while CI is pending, failing or unreadable. `strict`: its verdict waits until
        /// CI passes. `warn`: the summary notes it. `off`: CI is not read.
        pub ci_gating: CiGating = "REVIEW_CI_GATING" or "strict";
        /// Whether each review waits as a draft, until a writer publishes it on the dashboard.
        pub hold: bool = "REVIEW_HOLD" or "false";
    }
}

declare! {
    /// Who may give the bot commands in comments, and which commands and replies are enabled.
    pub struct CommandSettings: "Comments" {
        /// The name that people write after `@` to address the bot in a comment. If unset, it is the name of the App or
        /// bot account.
        pub mention: Option<String> = "MENTION_TRIGGER";
        /// Logins that may request reviews, ask questions and pause reviews without write access. They cannot close
        /// findings, use `/override`, add suppressions or run tasks such as `/describe`.
        pub allowed_logins: Vec<String> = "REVIEW_MANUAL_TRIGGER_ALLOWED_LOGINS";
        /// Whether the model answers questions: `/ask`, a mention of the bot, or a reply in a finding's thread.
        pub replies_enabled: bool = "REVIEW_CONVERSATIONAL_REPLIES_ENABLED" or "true";
        /// The most comments on one pull request that get an answer from the model.
        pub max_replies: Cap = "REVIEW_MAX_REPLIES" or "30";
        /// Whether the model checks a person's reason for declining a finding against the code. The bot objects at most
        /// once for each finding.
        pub recheck_declines: bool = "REVIEW_DECLINE_RECHECK_ENABLED" or "true";
        /// Whether a later review that opens or closes a finding also posts a short comment with the numbers of new,
        /// fixed and open findings.
        pub follow_up_summary: bool = "REVIEW_FOLLOW_UP_SUMMARY_ENABLED" or "false";
        /// Whether the `/describe` command is enabled. It proposes a title and a description for the pull request.
        pub describe_enabled: bool = "REVIEW_DESCRIBE_ENABLED" or "true";
        /// Whether the `/changelog` command is enabled. It proposes a changelog entry for the pull request.
        pub changelog_enabled: bool = "REVIEW_CHANGELOG_ENABLED" or "true";
        /// Whether the `/improve` command is enabled. It suggests improvements to the changed code.
        pub improve_enabled: bool = "REVIEW_IMPROVE_ENABLED" or "true";
        /// Whether the `/add-docs` command is enabled. It suggests doc comments for the changed code.
        pub add_docs_enabled: bool = "REVIEW_ADD_DOCS_ENABLED" or "true";
        /// Whether the `/generate-tests` command is enabled. It proposes tests for the changed code.
        pub generate_tests_enabled: bool = "REVIEW_GENERATE_TESTS_ENABLED" or "true";
    }
}

impl CommandSettings {
    /// Whether the operator has enabled the command for a task, such as `/describe`.
    pub(crate) fn allows(&self, task: Task) -> bool {
        match task {
            Task::Describe => self.describe_enabled,
            Task::Changelog => self.changelog_enabled,
            Task::Improve => self.improve_enabled,
            Task::AddDocs => self.add_docs_enabled,
            Task::GenerateTests => self.generate_tests_enabled,
        }
    }
}

declare! {
    /// What the service may spend on the model. Days and months are those of UTC.
    pub struct LimitSettings: "Spending" {
        /// The most input and output tokens that one repository may use in a day. Authors who cannot push may together
        /// use a quarter of it.
        pub daily_tokens: Cap = "REVIEW_DAILY_TOKEN_LIMIT" or "20000000";
        /// The most that the whole deployment spends on the model in a month. A model with no
        /// built-in prices needs them in `AI_MODELS`.
        pub monthly_budget: Usd = "REVIEW_MONTHLY_BUDGET_USD" or "0";
    }
}

declare! {
    /// The dashboard's address, and how long its history of reviews is kept.
    pub struct HistorySettings: "History" {
        /// The dashboard's public address, with no path. Each check run links to its review there.
        pub url: Option<BaseUrl> = "DASHBOARD_URL";
        /// How long the dashboard keeps reviews and daily totals: at least a day, or for ever if 0. A new value applies
        /// only to what is stored after the change.
        pub retention: Duration = "DASHBOARD_HISTORY" or "90days";
    }
}

impl LimitSettings {
    /// Fails if there is a monthly budget and a model's price is unknown, since the budget could not be enforced.
    pub fn check_prices(&self, model: &Profile) -> Result<(), Problems> {
        let mut problems = Problems::default();
        if self.monthly_budget.micros > 0 && model.max_price.is_none() {
            let others = if model.price.is_some() { "each model beside " } else { "" };
            let why = format!("needs the prices of {others}`{}` in AI_MODELS", model.name);
            problems.add("REVIEW_MONTHLY_BUDGET_USD", why);
        }
        problems.check()
    }

    /// The daily token limit and the monthly budget as numbers, to compare later and see whether either has changed.
    pub(crate) fn fingerprint(&self) -> [usize; 2] {
        [self.daily_tokens.or_max(), self.monthly_budget.micros]
    }
}

/// An amount of US dollars, held as whole millionths so that sums are exact.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usd {
    pub(crate) micros: usize,
}

impl Usd {
    /// The amount in dollars, or `None` if it is 0.
    #[expect(clippy::cast_precision_loss, reason = "amounts are far below 2^52")]
    pub fn dollars(self) -> Option<f64> {
        (self.micros > 0).then(|| self.micros as f64 / 1e6)
    }

    /// Converts dollars to whole millionths, rounding up so that no model call counts as free.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    pub(crate) fn from_dollars(dollars: f64) -> Self {
        Self { micros: (dollars * 1e6).ceil() as usize }
    }
}

impl Value for Usd {
    fn kind() -> String {
        "US dollars, 0 for no cap".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let dollars = f64::parse(text.trim_start_matches('$')).ok().filter(|it| *it >= 0.0);
        Ok(Self::from_dollars(dollars.ok_or("is not an amount such as 250 or 12.50")?))
    }
}

/// Whose clean pull requests are approved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Approve {
    /// No pull request is approved.
    Never,
    /// A clean pull request is approved if its author can push to the repository, unless something else prevents that,
    /// such as a file that the review could not see.
    Writers,
    /// A clean pull request is approved whoever its author is, unless something else prevents that, such as a file that
    /// the review could not see.
    Always,
}

choice!(Approve);
