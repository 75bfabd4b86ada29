//! The part of the plan that holds a review for a person, and does as they decide.

use nitless_engine::report::Standing;

use crate::errand::Decision;
use crate::state::{Open, Phase, Skip, State};
use crate::{Mode, VerdictSettings};

/// Makes a draft of a review that has just ended, if one is wanted and there is anything to edit.
pub(super) fn hold(open: &mut Open, settings: &VerdictSettings) {
    let is_wanted = settings.hold || open.request.as_ref().is_some_and(|request| request.is_draft);
    if let Phase::Reviewed(publication) = &open.phase
        && is_wanted
        && settings.mode != Mode::Shadow
        && !matches!(publication.facts.standing, Standing::NothingToReview | Standing::Failed)
    {
        let is_advisory = settings.mode == Mode::Comment;
        open.phase = Phase::Drafted { publication: publication.clone(), is_advisory };
    }
}

/// Carries out a decision, unless the draft that it is about has gone.
pub(super) fn decide(state: &mut State, decision: Decision, settings: &VerdictSettings) {
    let Decision { generation, by, publishes } = decision;
    let Some(open) = state.open.as_mut().filter(|_| state.generation == generation) else { return };
    let Phase::Drafted { publication, .. } = &open.phase else { return };
    if publishes {
        (open.phase, open.editor) = (Phase::Reviewed(publication.clone()), Some(by));
    } else {
        // Where reviews are not held, an ordinary one follows, and the check must not pass meanwhile.
        let passes = settings.hold && open.author.as_ref() != Some(&by);
        open.phase = Phase::Skipped(Skip::Discarded { by, passes });
    }
}
