//! Reads the evidence that `--evidence` names.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use nitless_core::evidence::Kind;
use nitless_engine::ci_reports::{Collector, MAX_REPORT_BYTES};
use nitless_settings::Value;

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

/// Reads an `--evidence` file up to one byte past the size limit, so that the [`Collector`] can refuse it.
fn load(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(File::open(path)?, MAX_REPORT_BYTES)
}
