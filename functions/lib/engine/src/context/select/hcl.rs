//! Resolves the references of Terraform and other HCL, which name a block by its kind and its labels.

use std::sync::Arc;

use nitless_syntax::{Chain, Definition, Kind};

use super::Search;
use super::resolve::{Meaning, Target};
use crate::context::Document;

/// The most files of a folder that are parsed to resolve one reference in HCL (Terraform).
const MAX_FILES: usize = 16;

impl Search<'_> {
    /// The block or the local value that a reference in HCL (Terraform) means. It lies in the reference's own folder.
    pub(super) async fn resolve_hcl(&mut self, from: &Arc<Document>, chain: &Chain) -> Meaning {
        let names: Vec<_> = chain.names.iter().map(String::as_str).collect();
        let headers: &[&[&str]] = match names[..] {
            ["local", _] => &[],
            ["var", name] => &[&["variable", name]],
            [name] if from.path.as_str().ends_with(".tfvars") => &[&["variable", name]],
            [kind, name] => &[&[kind, name], &["resource", kind, name]],
            [kind, label, name] => &[&[kind, label, name]],
            _ => return Meaning::Unknown,
        };
        let Some(hits) = self.found.get(chain.name()) else { return Meaning::Unknown };
        let files = self.files();
        let indices = hits.definitions.iter().map(|(file, _)| file).chain(&hits.uses);
        let paths = indices.map(|file| &files[*file as usize]);
        let paths: Vec<_> =
            paths.filter(|path| path.folder() == from.path.folder()).take(MAX_FILES).collect();
        for path in paths {
            let Some(document) = self.open(path).await else { continue };
            let is_meant = |it: &Definition| {
                if headers.is_empty() {
                    it.kind == Kind::Value
                } else {
                    headers.iter().any(|header| starts_with(&document, it, header))
                }
            };
            if let Some(meaning) = Meaning::of(Target::all(&document, chain.name(), is_meant)) {
                return meaning;
            }
        }
        Meaning::Unknown
    }
}

/// Whether the first line of an HCL (Terraform) block starts with these words.
fn starts_with(document: &Document, block: &Definition, words: &[&str]) -> bool {
    let mut own = document.words(*block.signature.start());
    words.iter().all(|word| own.next() == Some(word))
}
