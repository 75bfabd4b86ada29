//! Reads the evidence that `--evidence` names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use nitless_core::evidence::Kind;
use nitless_engine::ci_reports::{Collector, MAX_REPORT_BYTES};
use nitless_settings::Value;

/// The value of one `--evidence` flag: a file or a folder of files, and perhaps their kind.
#[derive(Debug, Clone)]
pub(crate) struct Exhibit {
    kind: Option<Kind>,
    path: PathBuf,
}

impl FromStr for Exhibit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some((kind, path)) => Self { kind: Some(Kind::parse(kind)?), path: path.into() },
            None => Self { kind: None, path: text.into() },
        })
    }
}

impl Exhibit {
    /// Adds the evidence to `collector`. A file that cannot be used is an error, but a folder may hold other files too.
    pub(super) fn hand_to(&self, collector: &mut Collector<'_>) -> anyhow::Result<()> {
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
            let mut is_of_note = false;
            for path in files.iter().filter(|path| path.is_file()) {
                let name = path.to_string_lossy();
                match load(path) {
                    Ok(bytes) => is_of_note |= collector.offer(&name, self.kind, &bytes),
                    Err(error) => collector.miss(&name, &error.to_string()),
                }
            }
            ensure!(is_of_note, "none of the files in it is a report");
            Ok(())
        };
        read().with_context(|| format!("cannot use `{}` as evidence", self.path.display()))
    }
}

/// Reads a file up to one byte past the limit, which is enough for the collector to refuse it.
fn load(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_REPORT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
