//! Reads the evidence that `--evidence` names.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use nitless_engine::evidence::{Collector, Kind, MAX_REPORT_BYTES};
use nitless_settings::Value;

/// A file, or a folder of them.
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
    /// The user has named it, so one that cannot be used is an error. A folder may hold other files too.
    pub(super) fn hand_to(&self, collector: &mut Collector<'_>) -> anyhow::Result<()> {
        let mut add = |path: &Path| {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_REPORT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            collector.add(&path.to_string_lossy(), self.kind, &bytes).map_err(|why| anyhow!(why))
        };
        let mut read = || {
            if !self.path.is_dir() {
                return add(&self.path);
            }
            let mut files = fs::read_dir(&self.path)?
                .map(|entry| Ok(entry?.path()))
                .collect::<anyhow::Result<Vec<_>>>()?;
            files.sort();
            let used = files.iter().filter(|path| path.is_file() && add(path).is_ok()).count();
            ensure!(used > 0, "none of the files in it is a report");
            Ok(())
        };
        read().with_context(|| format!("cannot use `{}` as evidence", self.path.display()))
    }
}
