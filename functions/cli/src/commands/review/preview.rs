//! `--estimate` and `--explain`: show what a review would do, without a model.

use nitless_core::RepoPath;

use super::{Args, evidence};
use crate::job::{Job, PreparedJob};
use crate::output::{short_list, terminal};

/// Prints the estimate or the explanation of a review.
pub(super) async fn print(
    job: &Job<'_>,
    args: &Args,
    mut prepared: PreparedJob<'_>,
) -> anyhow::Result<()> {
    let mut model = job.preview_model().await?;
    let mut notes = std::mem::take(&mut model.notes);
    if args.preview_rules {
        prepared.preview_rules().await;
        notes.push(
            "This preview uses the rules from this change. A review uses them only after they are merged into the default branch."
                .into(),
        );
    } else if args.explain {
        notes.extend(unmerged_rules_note(&prepared).await);
    }
    let broken = prepared.rules.broken();
    notes.extend(broken.map(|why| format!("A review would fail: {}.", why.trim_end_matches('.'))));
    let notes: Vec<_> =
        notes.iter().map(|it| prepared.rules.redactor().text(it).into_owned()).collect();

    evidence::add(job, &args.evidence, &mut prepared).await?;
    let past = prepared.branch_memory(&model).map(|it| it.past).unwrap_or_default();
    let change = std::mem::take(&mut prepared.subject.change);
    let engine = prepared.engine(&model);
    terminal::print(&if args.explain {
        let mut explanation = engine.explain(change).await;
        explanation.notes.extend(notes);
        args.format.explanation(&explanation)
    } else {
        let mut estimate = engine.estimate(change, &past).await;
        estimate.notes.extend(notes);
        args.format.estimate(&estimate)
    })
}

/// If the change edits rule files, a note that those edits are not used, and how to preview them.
async fn unmerged_rules_note(prepared: &PreparedJob<'_>) -> Option<String> {
    let edited = prepared.edited_rule_files().await;
    if edited.is_empty() {
        return None;
    }
    // A diff alone does not give the whole text of the edited files.
    let how = if prepared.subject.head.is_some() {
        "add --preview-rules"
    } else {
        "check out the change, and use --preview-rules in place of --diff"
    };
    Some(format!(
        "This change edits rules ({}), but a review uses those of the default branch. To try the new rules, {how}.",
        short_list(edited.into_iter().map(RepoPath::as_str))
    ))
}
