//! Takes one batch through review, grounding and verification.

use futures::future::{BoxFuture, join_all};

use crate::answer::{Answer, ReviewAnswer};
use crate::calls::{Calls, Extent, Reply};
use crate::coverage::{Gap, Why};
use crate::history::Precedents;
use crate::ledger::{Ledger, Sighting};
use crate::listing::Piece;
use crate::prompt::{Prompt, Prompts};
use crate::report::{Confidence, Finding, Rejected};
use crate::research::Research;
use crate::scope::Scope;
use crate::{Review, batch, ground};

/// How often a batch is halved. A cut answer is paid for in full, while an overflow is not.
const MAX_SPLITS_WHEN_CUT: usize = 2;
const MAX_SPLITS_ON_OVERFLOW: usize = 5;

/// What the batches of one review share.
pub(crate) struct Reader<'a> {
    pub(crate) review: &'a Review<'a>,
    pub(crate) scope: &'a Scope,
    pub(crate) prompts: &'a Prompts<'a>,
    pub(crate) calls: &'a Calls<'a>,
    pub(crate) research: &'a Research<'a>,
    /// How many batches there are.
    pub(crate) peers: usize,
    pub(crate) ledger: &'a Ledger<'a>,
    pub(crate) precedents: &'a Precedents<'a>,
}

/// What came of reading some batches.
#[derive(Default)]
pub(crate) struct Harvest {
    pub(crate) findings: Vec<Finding>,
    pub(crate) rejected: Vec<Rejected>,
    /// The findings that got no verdict, as the reviewer rated them.
    pub(crate) unverified: Vec<Finding>,
    /// Those that a suppression covers, each with its id.
    pub(crate) hidden: Vec<(Finding, String)>,
    /// What was seen of earlier findings, by their ids.
    pub(crate) sightings: Vec<(String, Sighting)>,
    /// The ids of earlier findings that the verifier has now rejected.
    pub(crate) refuted: Vec<String>,
    pub(crate) below_min_risk: usize,
    /// How many were too slight for lines that had been reviewed.
    pub(crate) too_late: usize,
    /// Findings that the model gave in the wrong shape.
    pub(crate) unreadable: usize,
    pub(crate) gaps: Vec<Gap>,
    /// A file's index, and what changed in it.
    pub(crate) walkthrough: Vec<(usize, String)>,
}

impl FromIterator<Self> for Harvest {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.findings.extend(part.findings);
            all.rejected.extend(part.rejected);
            all.unverified.extend(part.unverified);
            all.hidden.extend(part.hidden);
            all.sightings.extend(part.sightings);
            all.refuted.extend(part.refuted);
            all.too_late += part.too_late;
            all.below_min_risk += part.below_min_risk;
            all.unreadable += part.unreadable;
            all.gaps.extend(part.gaps);
            all.walkthrough.extend(part.walkthrough);
        }
        all
    }
}

/// What a change, or a part of it, comes to.
#[derive(Default)]
pub(crate) struct Gist {
    pub(crate) summary: Option<String>,
    /// How it differs from what its author says.
    pub(crate) mismatch: Option<String>,
}

/// What the reviewer said of a batch, before any of it is checked.
#[derive(Default)]
pub(crate) struct Answers {
    /// Each answer with the part of the batch that it is about.
    parts: Vec<(Vec<Piece>, ReviewAnswer)>,
    gaps: Vec<Gap>,
}

impl Answers {
    /// What each part that was read does.
    pub(crate) fn gists(&self) -> Vec<Gist> {
        let gist = |(_, ReviewAnswer { summary, mismatch, .. }): &(_, _)| Gist {
            summary: Some(summary.clone()).filter(|summary| !summary.is_empty()),
            mismatch: mismatch.clone(),
        };
        self.parts.iter().map(gist).collect()
    }

    fn leave_unread(&mut self, pieces: &[Piece], why: &Why) {
        self.gaps.extend(pieces.iter().map(|piece| Gap { piece: piece.clone(), why: why.clone() }));
    }
}

impl Reader<'_> {
    /// Has a batch reviewed, in parts if it proves too large.
    pub(crate) async fn read(&self, batch: &[Piece]) -> Answers {
        self.read_part(batch, 0).await
    }

    fn read_part<'a>(&'a self, batch: &'a [Piece], splits: usize) -> BoxFuture<'a, Answers> {
        Box::pin(async move {
            let halves = |extent: &Extent| match extent {
                Extent::Cut if splits < MAX_SPLITS_WHEN_CUT => batch::halve(batch),
                Extent::Overflow(_) if splits < MAX_SPLITS_ON_OVERFLOW => batch::halve(batch),
                _ => None,
            };
            let lasts = |reply: &Reply<ReviewAnswer>| match &reply.extent {
                Extent::Whole => reply.answer.unreadable == 0,
                extent => halves(extent).is_some(),
            };
            let mut all = Answers::default();
            let prompt = self.research.review_prompt(self.prompts, batch).await;
            let Reply { mut answer, extent, .. } = match self.ask(&prompt, lasts).await {
                Ok(reply) => reply,
                Err(why) => {
                    all.leave_unread(batch, &why);
                    return all;
                }
            };
            match (halves(&extent), extent) {
                (Some(halves), _) => {
                    answer.summary.clear();
                    let halves = halves.iter().map(|half| self.read_part(half, splits + 1));
                    for half in join_all(halves).await {
                        all.parts.extend(half.parts);
                        all.gaps.extend(half.gaps);
                    }
                }
                (None, Extent::Whole) if answer.is_all_unreadable() => {
                    let why = Why::Failed("none of the model's findings could be read".into());
                    all.leave_unread(batch, &why);
                }
                (None, Extent::Whole) => {}
                (None, Extent::Cut) => all.leave_unread(batch, &Why::Cut),
                (None, Extent::Truncated) => all.leave_unread(batch, &Why::Truncated),
                (None, Extent::Overflow(words)) => all.leave_unread(batch, &Why::Failed(words)),
            }
            all.parts.push((batch.to_vec(), answer));
            all
        })
    }

    /// Asks with the tools.
    pub(crate) async fn ask<A: Answer>(
        &self,
        prompt: &Prompt,
        lasts: impl Fn(&Reply<A>) -> bool,
    ) -> Result<Reply<A>, Why> {
        self.calls
            .ask(prompt, Some(self.research.inquiry(A::STAGE, prompt, self.peers)), lasts)
            .await
    }

    /// Checks all that was said of a batch.
    pub(crate) async fn harvest(&self, Answers { parts, gaps }: Answers) -> Harvest {
        let sifted = parts.into_iter().map(|(part, answer)| self.sift(part, answer));
        join_all(sifted).await.into_iter().chain([Harvest { gaps, ..Harvest::default() }]).collect()
    }

    /// Names a candidate's reviewer, and its rule if that says what the model says it does.
    fn sign(&self, candidate: &mut Finding, rule: Option<(String, String)>) {
        candidate.reviewer = self.prompts.signature();
        let Some((source, quote)) = rule else { return };
        candidate.rule = self.prompts.rulebook.cite(&candidate.path, &source, &quote);
        if candidate.rule.is_none() {
            candidate.confidence = candidate.confidence.min(Confidence::Medium);
            let Finding { path, line, .. } = candidate;
            self.calls.note(format!("A claim about `{path}:{line}` cited words that no rule for that file has, so it lost the citation and any high confidence."));
        }
    }

    /// Grounds and verifies what an answer claims.
    async fn sift(&self, batch: Vec<Piece>, answer: ReviewAnswer) -> Harvest {
        let ReviewAnswer { mut claims, unreadable, files, fixes, still_open, .. } = answer;
        let claimed = claims.len();
        claims.retain(|claim| claim.risk >= self.review.settings.min_risk);
        let below_min_risk = claimed - claims.len();
        let rules: Vec<_> = claims.iter_mut().map(|claim| claim.rule.take()).collect();
        let mut candidates = ground::ground(self.research.codebase, self.scope, claims).await;
        for (candidate, rule) in candidates.iter_mut().zip(rules) {
            self.sign(candidate, rule);
        }
        let mut sightings = self.ledger.confirm(&fixes);
        sightings.extend(still_open.into_iter().map(|id| (id, Sighting::Open)));
        candidates.retain(|candidate| {
            let repeat = self.ledger.repeated_by(candidate, &sightings);
            repeat.map(|repeat| sightings.push((repeat, Sighting::Repeated))).is_none()
        });
        let too_late = candidates.extract_if(.., |it| self.ledger.is_too_late(it)).count();
        for candidate in &mut candidates {
            if ground::syntax::is_broken_by(candidate, self.scope, self.research.codebase).await {
                candidate.suggestion = None;
                let Finding { path, line, .. } = candidate;
                self.calls.note(format!(
                    "A fix for `{path}:{line}` was withheld, since it does not parse."
                ));
            }
        }
        let walkthrough =
            files.into_iter().filter_map(|(path, text)| Some((self.scope.find(&path)?, text)));
        Harvest {
            sightings,
            below_min_risk,
            too_late,
            unreadable,
            walkthrough: walkthrough.collect(),
            ..self.verify(&batch, candidates).await
        }
    }
}
