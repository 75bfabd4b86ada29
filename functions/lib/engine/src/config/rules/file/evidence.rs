//! The `evidence` section of the repository file.

use nitless_core::Glob;
use nitless_core::evidence::Artifact;

use super::{Reader, last};
use crate::config::rules::yaml::{Node, Value};

const MAX_ARTIFACTS: usize = 12;
const MAX_NAME_BYTES: usize = 200;

impl Reader {
    pub(super) fn evidence(&mut self, section: &Node) {
        let keys = ["artifacts", "failing-checks", "wait"];
        for (key, value) in self.entries(section, "`evidence`", &keys) {
            match key {
                "artifacts" => value.items().into_iter().for_each(|entry| self.artifact(entry)),
                "failing-checks" => {
                    self.file.policy.evidence.failing_checks =
                        self.scalar(value, key).unwrap_or(false);
                }
                _ => {
                    self.file.policy.evidence.wait =
                        self.scalar(value, key).or(self.file.policy.evidence.wait);
                }
            }
        }
    }

    fn artifact(&mut self, entry: &Node) {
        let fields = match entry.value {
            Value::Text(_) => vec![("name", entry)],
            _ => self.entries(entry, "an artifact", &["name", "kind", "optional"]),
        };
        let Some(name) = self.artifact_name(last(&fields, "name").unwrap_or(entry), "name") else {
            return;
        };
        let kind = last(&fields, "kind").and_then(|it| self.scalar(it, "kind"));
        let is_optional =
            last(&fields, "optional").and_then(|it| self.scalar(it, "optional")).unwrap_or(false);
        self.want(entry, Artifact { name, kind, is_optional });
    }

    pub(super) fn artifact_name(&mut self, node: &Node, key: &str) -> Option<String> {
        let name = node.text().map(str::trim).filter(|name| {
            name.len() <= MAX_NAME_BYTES && !name.contains('/') && Glob::new(name).is_ok()
        });
        if name.is_none() {
            self.note(
                node,
                format!("`{key}` must be the name of an artifact, or a glob that matches names"),
            );
        }
        name.map(str::to_owned)
    }

    pub(super) fn want(&mut self, entry: &Node, artifact: Artifact) {
        let wanted = &mut self.file.policy.evidence.artifacts;
        wanted.retain(|known| known.name != artifact.name);
        if wanted.len() < MAX_ARTIFACTS {
            wanted.push(artifact);
        } else {
            self.note(entry, format!("the artifacts after the first {MAX_ARTIFACTS} were dropped"));
        }
    }
}
