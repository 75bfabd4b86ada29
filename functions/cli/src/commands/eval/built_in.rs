//! The cases that come with the program: small repositories in `cases/`, written and labelled by a model.

use std::collections::BTreeMap;
use std::sync::Arc;

use nitless_core::source::InMemory;
use nitless_core::{Change, ChangeKind, FileChange, RepoPath, diff};
use serde::Deserialize;

use super::cases::{Case, Label, Site};
use crate::git::Subject;

const FILES: [&str; 6] = [
    include_str!("../../../cases/go.yml"),
    include_str!("../../../cases/java.yml"),
    include_str!("../../../cases/python.yml"),
    include_str!("../../../cases/ruby.yml"),
    include_str!("../../../cases/rust.yml"),
    include_str!("../../../cases/typescript.yml"),
];

#[derive(Deserialize)]
struct BuiltInCase {
    id: String,
    title: String,
    /// The defect that this `nitless eval` test case's edit introduces. `None` if the edit is correct.
    defect: Option<String>,
    deciding: Deciding,
    edit: Edit,
    /// The text of each file in this `nitless eval` test case's repository, before the case's edit.
    files: BTreeMap<RepoPath, String>,
}

/// In a built-in case of `nitless eval`, the line that a reviewer must read to know whether the case's change has a
/// defect. It is in a file that the change does not touch.
#[derive(Deserialize)]
struct Deciding {
    path: RepoPath,
    line: String,
}

#[derive(Deserialize)]
struct Edit {
    path: RepoPath,
    old: String,
    new: String,
}

pub(super) fn all() -> Vec<Case> {
    let parse =
        |file| serde_saphyr::from_str::<Vec<BuiltInCase>>(file).expect("the cases are valid");
    FILES.into_iter().flat_map(parse).map(BuiltInCase::into_case).collect()
}

impl BuiltInCase {
    fn into_case(self) -> Case {
        let Self { id, title, defect, deciding, edit: Edit { path, old, new }, files } = self;
        let before = &files[&path];
        let (above, below) = before.split_once(&old).expect("an edit's old text is in its file");
        let after = [above, &new, below].concat();
        let line_after = |text: &str| text.matches('\n').fold(1, |line, _| line + 1);
        let line = line_after(above);
        let end_line = Some(line_after(&[above, new.trim_end()].concat()));
        let above = files[&deciding.path].split_once(&deciding.line);
        let symptom = line_after(above.expect("a deciding line is in its file").0);
        let other_sites = vec![Site { path: deciding.path, line: symptom, end_line: None }];
        let label = Label { path: path.clone(), line, end_line, other_sites, ..Label::default() };
        let defects = Vec::from_iter(defect.map(|description| Label { description, ..label }));

        let content = diff::between(before.as_bytes(), after.as_bytes());
        let mut head = files.clone();
        head.insert(path.clone(), after);
        let file = FileChange {
            path,
            old_path: None,
            kind: ChangeKind::Modified,
            content,
            commentable: true,
        };
        let subject = Subject {
            change: Change { title, files: vec![file], ..Change::default() },
            default_branch: Some(Arc::new(InMemory(files))),
            head: Some(Arc::new(InMemory(head))),
            ..Subject::default()
        };
        Case { id, subject, defects, false_alarms: Vec::new() }
    }
}
