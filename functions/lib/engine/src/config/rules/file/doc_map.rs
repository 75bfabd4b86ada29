//! The doc map: a file that says which documents apply to which paths.

use nitless_core::Globs;

use super::Reader;
use crate::config::rules::NamedPath;
use crate::config::rules::yaml::{self, Node, RawMistake};

const MAX_MAPPINGS: usize = 500;

pub(in crate::config::rules) struct Mapping {
    pub(in crate::config::rules) paths: Globs,
    pub(in crate::config::rules) docs: Vec<NamedPath>,
}

/// Parses a doc map, the file that says which documents apply to which paths. Returns the usable mappings, and the
/// mistakes in the others.
pub(in crate::config::rules) fn parse(
    text: &str,
) -> Result<(Vec<Mapping>, Vec<RawMistake>), RawMistake> {
    let (root, mut reader, mut mappings) = (yaml::parse(text)?, Reader::default(), Vec::new());
    for (_, list) in reader.keys(&root, "the file", &["mappings"])? {
        mappings.extend(reader.read_each(list, MAX_MAPPINGS, "this mapping was", Reader::mapping));
    }
    Ok((mappings, reader.file.notes))
}

impl Reader {
    fn mapping(&mut self, entry: &Node) -> Result<Mapping, RawMistake> {
        let (paths, docs) = self.scoped(entry, "a mapping", ["paths", "docs"])?;
        Ok(Mapping { paths, docs: self.places(docs, "docs") })
    }
}
