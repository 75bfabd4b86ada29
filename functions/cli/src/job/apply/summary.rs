//! The text that ends `--apply`: how much was applied, what is left, and what to do next.

use super::Fix;
use crate::output::list;

/// What `--apply` did with the fix of one finding or suggestion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FixStatus {
    Applied,
    /// The finding has no fix.
    Absent,
    /// The fix was refused, or its file could not be written. An error message has said why.
    Failed,
}

/// Formats the results of `--apply`. `is_staged` says that the staged files were read, which `--apply` does not edit.
pub(super) fn text(results: &[(FixStatus, Fix<'_>)], is_staged: bool) -> String {
    if results.is_empty() {
        return "There is nothing to apply.".into();
    }
    let names = |wanted: FixStatus| {
        results.iter().filter(move |(status, _)| *status == wanted).map(|(_, fix)| fix.name.clone())
    };
    let applied = names(FixStatus::Applied).count();
    let left = results.len() - applied;

    let mut steps = Vec::new();
    if applied > 0 {
        steps.push("check the edits with `git diff`");
    }
    if left > 0 {
        steps.push("fix what is left by hand");
    }
    if is_staged {
        steps.push("stage the edits with `git add`");
    }
    let noun = if applied == 1 { "fix" } else { "fixes" };
    let mut blocks = vec![
        format!("\nApplied {applied} {noun}, with {left} left to do."),
        list(
            "Left, because the fix could not be applied (see the errors above)",
            names(FixStatus::Failed),
        ),
        list("Left, because there is no automatic fix", names(FixStatus::Absent)),
        format!("Next, {}. Then run `nitless review` to check the result.", steps.join(", and ")),
    ];
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}
