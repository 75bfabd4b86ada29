//! Reads the results in a SARIF 2.1.0 log.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::ci_report::CiReportBuilder;
use super::paths::MAX_PATH_BYTES;

const MAX_OBJECTS: usize = 500_000;

#[derive(Deserialize)]
struct Log {
    runs: Option<Vec<Run>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    results: Option<Vec<Outcome>>,
    artifacts: Vec<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    location: File,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    rule_id: Option<String>,
    kind: Option<String>,
    message: Message,
    locations: Vec<Location>,
    suppressions: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    physical_location: Physical,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Physical {
    artifact_location: File,
    region: Region,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    uri: Option<String>,
    /// The file's index in the `artifacts` list of the SARIF run. SARIF writes -1 for no index.
    index: Option<isize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Region {
    start_line: u32,
}

/// Reads the results of a SARIF log (a JSON report of static analysis). Returns `false` for a JSON object without
/// `runs`, and an error for invalid JSON.
pub(super) fn read(text: &str, builder: &mut CiReportBuilder<'_>) -> Result<bool, String> {
    // Each parsed object takes memory, however small it is.
    if text.matches('{').count() > MAX_OBJECTS {
        return Err(format!("it holds more than {MAX_OBJECTS} objects"));
    }
    let Log { runs } =
        serde_json::from_str(text).map_err(|error| format!("it is not valid SARIF ({error})"))?;
    let paths = builder.paths;
    for Run { results, artifacts } in runs.iter().flatten() {
        let stands = |it: &&Outcome| {
            it.kind.as_deref().is_none_or(|kind| kind == "fail")
                && it.suppressions.as_ref().is_none_or(Vec::is_empty)
        };
        for Outcome { rule_id, message, locations, .. } in results.iter().flatten().filter(stands) {
            let Some(Physical { artifact_location: file, region }) =
                locations.first().map(|it| &it.physical_location)
            else {
                continue;
            };
            let listed =
                || artifacts.get(usize::try_from(file.index?).ok()?)?.location.uri.as_ref();
            let uri =
                file.uri.as_ref().or_else(listed).filter(|uri| uri.len() <= 3 * MAX_PATH_BYTES);
            let path = uri.and_then(|uri| paths.find(&percent_decode_str(uri).decode_utf8_lossy()));
            if let Some(path) = path {
                let text = format!("{} {}", rule_id.as_deref().unwrap_or_default(), message.text);
                builder.annotate(path, region.start_line, &text);
            }
        }
    }
    Ok(runs.is_some())
}
