//! Asks the model once more for the quotes of claims whose code was not found.

use super::BatchReviewer;
use crate::answer::{Claim, ReviewAnswer};
use crate::ground;
use crate::report::is_same_title;
use crate::scope::Piece;

impl BatchReviewer<'_> {
    /// Asks the model again for the claims whose quotes are not in the code. Only a claim's location and fix can
    /// change. A claim that gets no correct quote moves to one of its further locations, or else stays as it is.
    pub(super) async fn repair_quotes(&self, batch: &[Piece], claims: &mut [Claim]) {
        let mut misquoted = Vec::new();
        for (at, claim) in claims.iter().enumerate() {
            if !self.is_placed(claim).await {
                misquoted.push(at);
            }
        }
        if misquoted.is_empty() {
            return;
        }
        let asked: Vec<_> = misquoted.iter().map(|at| &claims[*at]).collect();
        let prompt =
            self.session.context.review_prompt(self.prompts, batch).await.for_true_quotes(&asked);
        let reply = self.runner().ask::<ReviewAnswer>(&prompt, |_| true).await;
        let answers = reply.map(|reply| reply.answer.claims).unwrap_or_default();
        let answers: Vec<_> =
            asked.iter().map(|claim| answer_to(claim, &answers, &asked, claims)).collect();
        for (at, answer) in misquoted.into_iter().zip(answers) {
            let claim = &mut claims[at];
            let options = answer.cloned().into_iter().chain(at_other_places(claim));
            for option in options.collect::<Vec<_>>() {
                if self.is_placed(&option).await {
                    let Claim { title, body, risk, confidence, evidence, rule, .. } = claim.clone();
                    *claim = Claim { title, body, risk, confidence, evidence, rule, ..option };
                    break;
                }
            }
        }
    }

    async fn is_placed(&self, claim: &Claim) -> bool {
        ground::locate(claim, self.unshortened, self.session.codebase()).await.is_some()
    }
}

/// Finds the corrected version of `claim` in `answers`, the model's reply to a request to quote the `asked` claims
/// again. It looks for the same title. Failing that, if no other asked claim is in the same file, it takes the one
/// answer in that file with a new title. `all` has the batch's claims, whose titles are not new.
fn answer_to<'a>(
    claim: &Claim,
    answers: &'a [Claim],
    asked: &[&Claim],
    all: &[Claim],
) -> Option<&'a Claim> {
    let has_title_of = |answer: &Claim, claim: &Claim| is_same_title(&answer.title, &claim.title);
    answers.iter().find(|answer| has_title_of(answer, claim)).or_else(|| {
        let is_alone = asked.iter().filter(|it| it.path == claim.path).count() == 1;
        let mut new = answers.iter().filter(|answer| {
            answer.path == claim.path && !all.iter().any(|it| has_title_of(answer, it))
        });
        let first = new.next()?;
        (is_alone && new.next().is_none()).then_some(first)
    })
}

/// For a claim whose quote is not in the code, one copy at each other place that the claim lists, to try instead. The
/// copies have no fix, because a part of the fix was for the missing quote.
fn at_other_places(claim: &Claim) -> impl Iterator<Item = Claim> {
    let mut places = claim.other_places.clone();
    for place in &mut places {
        place.replacement = None;
    }
    claim.other_places.iter().map(move |place| Claim {
        other_places: places.clone(),
        replacement: None,
        ..claim.at(place)
    })
}
