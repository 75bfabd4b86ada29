//! Puts a batch to the model, in parts if it proves too large.

use futures::future::{BoxFuture, join_all};

use crate::answer::{Answer, Divisible};
use crate::llm::batch;
use crate::llm::calls::{Calls, Extent, Reply};
use crate::llm::context_builder::Research;
use crate::llm::prompt::{Material, Prompt, Prompts};
use crate::scope::coverage::{Gap, Why};
use crate::scope::listing::Piece;

/// How often a batch is halved. A cut answer is paid for in full, while an overflow is not.
const MAX_SPLITS_WHEN_CUT: usize = 2;
const MAX_SPLITS_ON_OVERFLOW: usize = 5;

/// What the questions about one change share.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub(crate) prompts: &'a Prompts<'a>,
    pub(crate) calls: &'a Calls<'a>,
    pub(crate) research: &'a Research<'a>,
    /// How many batches there are.
    pub(crate) peers: usize,
}

/// What the model said of some batches, before any of it is checked.
#[derive(Default)]
pub(crate) struct Answers<A> {
    pub(crate) parts: Vec<Part<A>>,
    pub(crate) gaps: Vec<Gap>,
}

/// An answer, with the part of a batch that it is about and the material that the model was shown.
pub(crate) struct Part<A> {
    pub(crate) pieces: Vec<Piece>,
    pub(crate) material: Material,
    pub(crate) answer: A,
}

impl<A> Answers<A> {
    fn leave_unread(&mut self, pieces: &[Piece], why: &Why) {
        self.gaps.extend(pieces.iter().map(|piece| Gap { piece: piece.clone(), why: why.clone() }));
    }
}

impl<A: Default> FromIterator<Self> for Answers<A> {
    fn from_iter<I: IntoIterator<Item = Self>>(each: I) -> Self {
        let mut all = Self::default();
        for Self { parts, gaps } in each {
            all.parts.extend(parts);
            all.gaps.extend(gaps);
        }
        all
    }
}

impl<'a> Asker<'a> {
    pub(crate) async fn read<A: Divisible + 'a>(self, batch: &[Piece]) -> Answers<A> {
        self.read_part(batch.to_vec(), 0).await
    }

    fn read_part<A: Divisible + 'a>(
        self,
        batch: Vec<Piece>,
        splits: usize,
    ) -> BoxFuture<'a, Answers<A>> {
        Box::pin(async move {
            let halves = |extent: &Extent| match extent {
                Extent::Cut | Extent::Unfinished if splits < MAX_SPLITS_WHEN_CUT => {
                    batch::halve(&batch)
                }
                Extent::Overflow(_) if splits < MAX_SPLITS_ON_OVERFLOW => batch::halve(&batch),
                _ => None,
            };
            let lasts = |reply: &Reply<A>| match &reply.extent {
                Extent::Whole => reply.answer.tally().0 == 0,
                extent => halves(extent).is_some(),
            };
            let mut all = Answers::default();
            let prompt = self.research.review_prompt(self.prompts, &batch).await;
            let Reply { mut answer, extent, .. } = match self.ask(&prompt, lasts).await {
                Ok(reply) => reply,
                Err(why) => {
                    all.leave_unread(&batch, &why);
                    return all;
                }
            };
            if extent == Extent::Whole {
                self.ask_for_lost(&prompt, &mut answer).await;
            }
            match (halves(&extent), extent) {
                (Some(halves), _) => {
                    answer.divide();
                    let halves = halves.map(|half| self.read_part(half, splits + 1));
                    all = join_all(halves).await.into_iter().collect();
                }
                (None, Extent::Whole) if matches!(answer.tally(), (1.., 0)) => {
                    let why = Why::Failed(format!("none of the model's {} could be read", A::KEY));
                    all.leave_unread(&batch, &why);
                }
                (None, Extent::Whole) => {}
                (None, Extent::Cut) => all.leave_unread(&batch, &Why::Cut),
                (None, Extent::Unfinished) => all.leave_unread(&batch, &Why::Unfinished),
                (None, Extent::Truncated) => all.leave_unread(&batch, &Why::Truncated),
                (None, Extent::Overflow(words)) => all.leave_unread(&batch, &Why::Failed(words)),
            }
            all.parts.push(Part { pieces: batch, material: prompt.into_material(), answer });
            all
        })
    }

    /// Asks once more for the items that an answer gave in the wrong shape. If that fails they stay lost,
    /// which the answer still says.
    async fn ask_for_lost<A: Divisible>(self, prompt: &Prompt, answer: &mut A) {
        let Some(prompt) = answer.kept_titles().map(|kept| prompt.for_lost_findings(&kept)) else {
            return;
        };
        if let Ok(again) = self.calls.ask(&prompt, None, |_: &Reply<A>| false).await {
            answer.recover(again.answer);
        }
    }

    /// Asks with the tools.
    pub(crate) async fn ask<A: Answer>(
        self,
        prompt: &Prompt,
        lasts: impl Fn(&Reply<A>) -> bool,
    ) -> Result<Reply<A>, Why> {
        self.calls.ask(prompt, Some(self.research.inquiry(prompt, self.peers)), lasts).await
    }
}
