//! Reads the evidence for a review: what `--evidence` names, and the CI reports of a pull request.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use nitless_core::evidence::Kind;
use nitless_engine::ci_reports::{Collector, MAX_REPORT_BYTES};
use nitless_settings::Value;

use crate::job::{Job, PreparedJob};
use crate::system::read_up_to;

/// The value of one `--evidence` flag, `[KIND=]PATH`: a file or folder of CI reports or documents, and their kind if it
/// is given.
#[derive(Debug, Clone)]
pub(crate) struct EvidenceArg {
    kind: Option<Kind>,
    path: PathBuf,
}

impl FromStr for EvidenceArg {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some((kind, path)) if !Path::new(text).exists() => {
                Ok(Self { kind: Some(Kind::parse(kind)?), path: path.into() })
            }
            _ => Ok(Self { kind: None, path: text.into() }),
        }
    }
}

impl EvidenceArg {
    /// Adds the file or folder that this `--evidence` flag names to `collector`. Fails if the file is unusable, or if
    /// no file in the folder is usable.
    pub(super) fn add_to(&self, collector: &mut Collector<'_>) -> anyhow::Result<()> {
        let mut read = || {
            if !self.path.is_dir() {
                let added =
                    collector.add(&self.path.to_string_lossy(), self.kind, &load(&self.path)?);
                return added.map_err(|why| anyhow!(why));
            }
            let mut files = fs::read_dir(&self.path)?
                .map(|entry| Ok(entry?.path()))
                .collect::<anyhow::Result<Vec<_>>>()?;
            files.sort();
            let mut has_report = false;
            for path in files.iter().filter(|path| path.is_file()) {
                let name = path.to_string_lossy();
                match load(path) {
                    Ok(bytes) => has_report |= collector.offer(&name, self.kind, &bytes),
                    Err(error) => collector.miss(&name, &error.to_string()),
                }
            }
            ensure!(has_report, "none of the files in it is a report");
            Ok(())
        };
        read().with_context(|| format!("cannot use `{}` as evidence", self.path.display()))
    }
}

/// Adds the files of `--evidence`, such as test reports, to the change under review. For a pull request, it also reads
/// the repository's label names and the CI reports from the forge.
pub(super) async fn add(
    job: &Job<'_>,
    flags: &[EvidenceArg],
    prepared: &mut PreparedJob<'_>,
) -> anyhow::Result<()> {
    let reads_coverage = job.settings.patch_coverage_enabled || !flags.is_empty();
    let PreparedJob { subject, rules, pull, .. } = prepared;
    let reader = job.remote.as_ref().zip(pull.as_ref()).map(|(remote, pull)| remote.reader(pull));
    if let Some(reader) = reader {
        subject.change.known_labels = reader.labels(rules).await;
    }
    if flags.is_empty() && (reader.is_none() || rules.policy().evidence.is_empty()) {
        return Ok(());
    }
    let mut collector =
        Collector::new(&subject.change, rules, subject.head.as_deref(), reads_coverage).await;
    flags.iter().try_for_each(|evidence| evidence.add_to(&mut collector))?;
    if let Some(reader) = reader {
        // A run in CI cannot come back later, so it goes on with what could be read.
        reader.evidence(rules, &mut collector).await.ok();
    }
    subject.change.evidence = collector.finish();
    Ok(())
}

/// Reads an `--evidence` file up to one byte past the size limit, so that the [`Collector`] can refuse it.
fn load(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(File::open(path)?, MAX_REPORT_BYTES)
}
