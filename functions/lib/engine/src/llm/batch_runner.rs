//! Sends a batch to the model, and splits the batch if it is too large.

use futures::future::{BoxFuture, join_all};

use crate::answer::{Answer, BatchAnswer};
use crate::llm::{Completeness, Material, Prompt, Prompts, Reply, Session, batch};
use crate::scope::{Gap, Piece, UnreadReason};

/// How many times a batch may be halved and sent to the model again, after a cut-off answer or a prompt that was too
/// long. The limits differ because a cut-off answer is paid for in full, but a refused prompt is free.
const MAX_SPLITS_WHEN_CUT: usize = 2;
const MAX_SPLITS_ON_OVERFLOW: usize = 5;

/// Asks the model about the batches of one change.
#[derive(Clone, Copy)]
pub(crate) struct BatchRunner<'a> {
    pub(crate) prompts: &'a Prompts<'a>,
    pub(crate) session: &'a Session<'a>,
    pub(crate) batch_count: usize,
}

/// The model's answers about some batches, before they are checked.
#[derive(Default)]
pub(crate) struct Answers<A> {
    pub(crate) parts: Vec<Part<A>>,
    pub(crate) gaps: Vec<Gap>,
}

/// One answer of the model, with the diff lines that it is about and the related code that the model was shown.
pub(crate) struct Part<A> {
    pub(crate) pieces: Vec<Piece>,
    pub(crate) material: Material,
    pub(crate) answer: A,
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

impl<'a> BatchRunner<'a> {
    pub(crate) async fn read<A: BatchAnswer>(self, batch: &[Piece]) -> Answers<A> {
        self.read_part(batch.to_vec(), 0).await
    }

    fn read_part<A: BatchAnswer>(
        self,
        batch: Vec<Piece>,
        splits: usize,
    ) -> BoxFuture<'a, Answers<A>> {
        Box::pin(async move {
            let halves = |completeness: &Completeness| {
                let max_splits = match completeness {
                    Completeness::Cut | Completeness::Unfinished => MAX_SPLITS_WHEN_CUT,
                    Completeness::Overflow(_) => MAX_SPLITS_ON_OVERFLOW,
                    Completeness::Whole | Completeness::Truncated => 0,
                };
                if splits < max_splits { batch::halve(&batch) } else { None }
            };
            let is_reusable = |reply: &Reply<A>| match &reply.completeness {
                Completeness::Whole => reply.answer.unreadable() == 0,
                completeness => halves(completeness).is_some(),
            };
            let unread = |why: UnreadReason| {
                batch.iter().map(move |piece| Gap { piece: piece.clone(), why: why.clone() })
            };
            let prompt = self.session.context.review_prompt(self.prompts, &batch).await;
            let Reply { mut answer, completeness, searches, .. } =
                match self.ask(&prompt, is_reusable).await {
                    Ok(reply) => reply,
                    Err(why) => return Answers { parts: Vec::new(), gaps: unread(why).collect() },
                };
            let mut all = Answers::default();
            if completeness == Completeness::Whole {
                self.ask_for_lost(&prompt, &mut answer).await;
            }
            let why = match (halves(&completeness), completeness) {
                (Some(halves), _) => {
                    answer.clear_summary();
                    let halves = halves.map(|half| self.read_part(half, splits + 1));
                    all = join_all(halves).await.into_iter().collect();
                    None
                }
                (None, Completeness::Whole) if answer.unreadable() > 0 && !answer.has_items() => {
                    let why = format!("none of the model's {} could be read", A::KEY);
                    Some(UnreadReason::Failed(why))
                }
                (None, completeness) => completeness.into_reason(),
            };
            if let Some(why) = why {
                all.gaps.extend(unread(why));
            }
            let material = prompt.into_material(searches);
            all.parts.push(Part { pieces: batch, material, answer });
            all
        })
    }

    /// Asks the model once more for the findings that were malformed in `answer`, and adds them to it. If that fails,
    /// `answer` still counts them as unreadable.
    async fn ask_for_lost<A: BatchAnswer>(self, prompt: &Prompt, answer: &mut A) {
        let Some(kept) = answer.titles_for_retry() else { return };
        let prompt = prompt.for_lost_findings(&kept);
        if let Ok(again) = self.session.calls.ask(&prompt, None, |_: &Reply<A>| false).await {
            answer.merge_retry(again.answer);
        }
    }

    /// Asks the model, and lets it call the tools that read the repository. `is_reusable` says whether later runs may
    /// take a new reply from the journal instead of asking again.
    pub(crate) async fn ask<A: Answer>(
        self,
        prompt: &Prompt,
        is_reusable: impl Fn(&Reply<A>) -> bool,
    ) -> Result<Reply<A>, UnreadReason> {
        let tool_loop = self.session.context.tool_loop(prompt, self.batch_count);
        self.session.calls.ask(prompt, Some(tool_loop), is_reusable).await
    }
}
