//! Reads other people's inline comments, so that a review does not repeat them.

use nitless_core::content::visible_prose;
use nitless_core::redact::Redactor;
use nitless_engine::ledger::past::Remark;
use nitless_forge::{Forge, PullNumber, UserComment};

use crate::error::redacted_message;
use crate::render::Marker;

/// How many of the newest threads by other people are read.
const MAX_REMARKS: usize = 500;
const MAX_REMARK_CHARS: usize = 1_000;

pub(super) async fn gather(
    forge: &dyn Forge,
    number: PullNumber,
    redactor: &Redactor,
) -> Vec<Remark> {
    // Without the comments a finding may repeat one of them, which is no reason to fail the review.
    let comments = forge.line_comments(number).await;
    let comments = comments.inspect_err(|error| {
        tracing::warn!(error = redacted_message(error), "comments were not read");
    });
    let remark = |comment: UserComment| {
        let is_ours = Marker::read(&comment.body).is_some();
        let place = comment.place.filter(|it| it.thread == comment.id && !is_ours)?;
        let text =
            redactor.text(&visible_prose(&comment.body)).chars().take(MAX_REMARK_CHARS).collect();
        Some(Remark {
            author: comment.author?.to_string(),
            path: place.path,
            side: place.side,
            line: place.line?,
            text,
        })
    };
    comments.unwrap_or_default().into_iter().rev().filter_map(remark).take(MAX_REMARKS).collect()
}
