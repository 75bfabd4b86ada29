//! Fetches the results of CI that a repository wants its reviews to read.

use nitless_core::evidence::MAX_ARCHIVE_BYTES;
use nitless_engine::Rules;
use nitless_engine::ci_reports::Collector;
use nitless_events::CHECK_NAME;
use nitless_forge::{ForgeError, Result, Upload, Uploads};

use super::PullReader;

/// The most CI artifacts that one review downloads.
const MAX_DOWNLOADS: usize = 20;

impl PullReader<'_> {
    /// Adds the CI results that the rules ask for to `into`, which also records what could not be read. A transient
    /// failure is also returned as an error, after everything else has been tried.
    pub async fn evidence(self, rules: &Rules, into: &mut Collector<'_>) -> Result<()> {
        let wanted = &rules.policy().evidence;
        let mut transient_failure = Ok(());
        let mut describe = |error: ForgeError| {
            let hint = if matches!(error, ForgeError::Forbidden(_)) {
                "; Nitless needs the permission to read Actions, checks and statuses"
            } else {
                ""
            };
            let why = format!("{error}{hint}");
            if error.is_transient() {
                transient_failure = Err(error);
            }
            why
        };
        if wanted.failing_checks {
            match self.forge.failed_checks(self.head, CHECK_NAME).await {
                Ok(checks) => {
                    for check in checks {
                        into.add_failure(&check);
                    }
                }
                Err(error) => into.miss("the checks", &describe(error)),
            }
        }
        if wanted.artifacts.is_empty() {
            return transient_failure;
        }
        let Uploads { artifacts, may_grow } = match self.forge.uploads(self.head).await {
            Ok(uploads) => uploads,
            Err(error) => {
                into.miss("the artifacts", &describe(error));
                return transient_failure;
            }
        };
        let why_missing = if may_grow {
            "CI had not uploaded it in time"
        } else {
            "this commit has no such artifact, or it has expired"
        };
        for artifact in &wanted.artifacts {
            if !artifact.is_optional && !artifacts.iter().any(|upload| artifact.names(&upload.name))
            {
                into.miss(&artifact.name, why_missing);
            }
        }
        let spec_of = |upload: &Upload| wanted.artifacts.iter().find(|it| it.names(&upload.name));
        let named: Vec<_> =
            artifacts.iter().filter_map(|it| Some((it, spec_of(it)?.kind))).collect();
        for (count, (Upload { id, name, bytes }, kind)) in named.into_iter().enumerate() {
            let archive = if count >= MAX_DOWNLOADS {
                Err(format!("a review downloads {MAX_DOWNLOADS} artifacts at most"))
            } else if *bytes > MAX_ARCHIVE_BYTES {
                Err(format!("it is larger than {} MiB", MAX_ARCHIVE_BYTES >> 20))
            } else {
                self.forge.download(*id).await.map_err(&mut describe)
            };
            if let Err(why) = archive.and_then(|archive| into.add(name, kind, &archive)) {
                into.miss(name, &why);
            }
        }
        transient_failure
    }
}
