//! Takes one batch through review, grounding and verification.

use futures::future::{BoxFuture, join, join_all};

use crate::answer::ReviewAnswer;
use crate::calls::{Calls, Extent, Reply};
use crate::coverage::{Gap, Why};
use crate::listing::Piece;
use crate::prompt::Prompts;
use crate::report::{Finding, Rejected};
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
}

/// What came of reading some batches.
#[derive(Default)]
pub(crate) struct Harvest {
    pub(crate) findings: Vec<Finding>,
    pub(crate) rejected: Vec<Rejected>,
    pub(crate) below_min_risk: usize,
    /// Findings that the model gave in the wrong shape.
    pub(crate) unreadable: usize,
    pub(crate) gaps: Vec<Gap>,
    /// What each batch that was read does.
    pub(crate) summaries: Vec<String>,
    /// A file's index, and what changed in it.
    pub(crate) walkthrough: Vec<(usize, String)>,
}

impl FromIterator<Self> for Harvest {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.findings.extend(part.findings);
            all.rejected.extend(part.rejected);
            all.below_min_risk += part.below_min_risk;
            all.unreadable += part.unreadable;
            all.gaps.extend(part.gaps);
            all.summaries.extend(part.summaries);
            all.walkthrough.extend(part.walkthrough);
        }
        all
    }
}

impl Harvest {
    /// Nothing, because some pieces were not read.
    fn unread(pieces: &[Piece], why: &Why) -> Self {
        let gaps = pieces.iter().map(|piece| Gap { piece: piece.clone(), why: why.clone() });
        Self { gaps: gaps.collect(), ..Self::default() }
    }
}

impl Reader<'_> {
    /// Reads a batch. `answered` is called when only its verification is left.
    pub(crate) async fn read(&self, batch: &[Piece], answered: impl Fn() + Sync) -> Harvest {
        self.read_part(batch, 0, &answered).await
    }

    fn read_part<'a>(
        &'a self,
        batch: &'a [Piece],
        splits: usize,
        answered: &'a (dyn Fn() + Sync),
    ) -> BoxFuture<'a, Harvest> {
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
            let reply = self.calls.ask(self.prompts.review(batch), lasts).await;
            answered();
            let Reply { mut answer, extent, .. } = match reply {
                Ok(reply) => reply,
                Err(why) => return Harvest::unread(batch, &why),
            };
            if let Some(halves) = halves(&extent) {
                answer.summary.clear();
                let halves = halves.iter().map(|half| self.read_part(half, splits + 1, &|| ()));
                let (halves, salvaged) = join(join_all(halves), self.sift(batch, answer)).await;
                return halves.into_iter().chain([salvaged]).collect();
            }
            let shortfall = match extent {
                Extent::Whole if answer.is_all_unreadable() => {
                    Some(Why::Failed("none of the model's findings could be read".into()))
                }
                Extent::Whole => None,
                Extent::Cut => Some(Why::Cut),
                Extent::Overflow(words) => Some(Why::Failed(words)),
            };
            let gaps = shortfall.map(|why| Harvest::unread(batch, &why));
            gaps.into_iter().chain([self.sift(batch, answer).await]).collect()
        })
    }

    /// Grounds and verifies what an answer claims.
    async fn sift(&self, batch: &[Piece], answer: ReviewAnswer) -> Harvest {
        let ReviewAnswer { summary, mut claims, unreadable, files } = answer;
        let claimed = claims.len();
        claims.retain(|claim| claim.risk >= self.review.settings.min_risk);
        let below_min_risk = claimed - claims.len();
        let candidates = ground::ground(self.review, self.scope, claims).await;
        let walkthrough =
            files.into_iter().filter_map(|(path, text)| Some((self.scope.find(&path)?, text)));
        Harvest {
            below_min_risk,
            unreadable,
            summaries: Vec::from_iter((!summary.is_empty()).then_some(summary)),
            walkthrough: walkthrough.collect(),
            ..self.verify(batch, candidates).await
        }
    }
}
