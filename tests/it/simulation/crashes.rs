//! The crash matrix: a process is killed before and after each effect of a story in turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use nitless_tests::sim::{CommentPlace, Moment, Pull, ROOM_FOR_TOOLS, Sim};
use tokio::time::sleep;

use super::{MINUTE, buggy, clean, story};

#[derive(Debug, Clone, Copy)]
enum Story {
    /// Two batches, a verification, a summary and a request for changes.
    Blocked,
    /// An approval, a push that withdraws it, and a second round.
    Pushed,
    /// One call at a time, each so slow that the review takes several invocations.
    HandedOff,
    /// Two rounds of tools before the review, and two before its verification.
    WithTools,
    /// A blocker, a question, a decline that the model checks, a held verdict, and green CI.
    Commented(CommentPlace),
    /// A blocker that is held as a draft, until a writer publishes it.
    Drafted,
    /// An approval, and `/improve` twice, so that one answer replaces another.
    Improved,
    /// A blocker, a question with no mention, `/ask` with a fix, a misspelt command in a review, and `/describe apply`.
    Conversed,
    /// A blocker, and a push that fails to fix it.
    NotFixed,
    /// An approval, and a slow `/improve` that `/pause` stops.
    Paused,
}

impl Story {
    /// Plays the story with one crash, or none. Returns its effects and its number of model calls.
    fn play(
        self,
        crash: Option<(usize, Moment)>,
        tamper: fn(&Sim),
    ) -> Result<(Vec<&'static str>, usize), String> {
        let cap = if matches!(self, Self::HandedOff) { "1" } else { "0" };
        let room = matches!(self, Self::WithTools).then_some(ROOM_FOR_TOOLS);
        let hold = matches!(self, Self::Drafted).then_some(("REVIEW_HOLD", "true"));
        let settings: Vec<_> =
            room.into_iter().chain(hold).chain([("AI_MAX_CONCURRENT_CALLS", cap)]).collect();
        story(&settings, async |sim| {
            tamper(sim);
            if let Some((effect, moment)) = crash {
                sim.chaos.crash_at(effect, moment);
            }
            self.act(sim).await;
            sim.verify().await?;
            assert_eq!(sim.chaos.kills(), usize::from(crash.is_some()), "{self:?} {crash:?}");
            let pull = sim.pull(1);
            let in_thread = match self {
                Self::Commented(CommentPlace::Thread) => 3,
                Self::Conversed | Self::NotFixed => 1,
                _ => 0,
            };
            if pull.replies.len() != in_thread {
                return Err(format!("the thread has not got its {in_thread} replies: {pull:#?}"));
            }
            let replies = pull.own_comments.iter().chain(pull.replies.iter().map(|(_, it)| it));
            for phrase in self.phrases() {
                let count = replies.clone().filter(|it| it.contains(phrase)).count();
                if count != 1 {
                    return Err(format!("`{phrase}` was posted {count} times: {pull:#?}"));
                }
            }
            let sections = pull.description.matches("nitless:description-end").count();
            if sections != usize::from(matches!(self, Self::Conversed)) {
                return Err(format!("the description has {sections} sections: {pull:#?}"));
            }
            let (answers, suggestions) = match self {
                Self::Improved => (2, 1),
                Self::Conversed => (1, 1),
                _ => (0, 0),
            };
            let comments = pull.reviews.iter().flat_map(|review| &review.comments);
            if comments.filter(|it| it.contains("```suggestion")).count() != suggestions {
                return Err(format!("another number of suggestions stands: {pull:#?}"));
            }
            let verdicts = usize::from(!matches!(self, Self::NotFixed));
            if pull.reviews.iter().filter(|review| review.commit == pull.head()).count()
                != verdicts + usize::from(pull.is_waived) + answers
            {
                return Err(format!("the head has several reviews: {pull:#?}"));
            }
            Ok((sim.chaos.effects(), sim.model().calls))
        })
    }

    /// The texts that must each be in exactly one reply at the end of the story.
    fn phrases(self) -> &'static [&'static str] {
        match self {
            Self::Conversed => {
                &["Suggested fix", "Did you mean `/help`?", "The description now has"]
            }
            Self::NotFixed => &["does not fix this"],
            Self::Paused => &["`/improve` was stopped", "paused until somebody"],
            _ => &[],
        }
    }

    async fn act(self, sim: &Arc<Sim>) {
        match self {
            Self::Blocked => drop(sim.open(buggy(1))),
            Self::Pushed => {
                sim.open(clean());
                sleep(2 * MINUTE).await;
                sim.push(1, true);
            }
            Self::Commented(place) => {
                sim.open(Pull { is_ci_running: true, ..buggy(0) });
                sim.settle().await.expect("the first round ends");
                sim.comment(1, place, "/help");
                sim.comment(1, place, "@nitless why?");
                sim.decline(1, place);
                sleep(10 * MINUTE).await;
                sim.pass_ci(1);
            }
            Self::Drafted => {
                sim.open(buggy(0));
                sim.settle().await.expect("the draft is made");
                assert!(sim.pull(1).reviews.is_empty() && sim.pull(1).own_comments.is_empty());
                sim.publish_draft(1).await;
            }
            Self::Improved => {
                sim.open(clean());
                for _ in 0..2 {
                    sim.settle().await.expect("what came before ends");
                    sim.comment(1, CommentPlace::Conversation, "/improve");
                }
            }
            Self::Conversed => {
                sim.open(buggy(0));
                sim.settle().await.expect("the first round ends");
                sim.comment(1, CommentPlace::Thread, "Why is this a problem?");
                sim.comment(1, CommentPlace::Conversation, "/ask Is there a fix?");
                sim.submit_review(1, "/halp");
                sim.comment(1, CommentPlace::Conversation, "/describe apply");
            }
            Self::NotFixed => {
                sim.open(buggy(0));
                sim.settle().await.expect("the first round ends");
                sim.push(1, true);
            }
            Self::Paused => {
                sim.open(clean());
                sim.settle().await.expect("the first round ends");
                sim.model().behaviour.delay = Some(4 * MINUTE);
                sim.comment(1, CommentPlace::Conversation, "/improve");
                sleep(MINUTE / 6).await;
                sim.comment(1, CommentPlace::Conversation, "/pause");
            }
            Self::WithTools => {
                sim.model().behaviour.lookups = 2;
                sim.open(buggy(0));
            }
            Self::HandedOff => {
                sim.model().behaviour.delay = Some(4 * MINUTE);
                sim.open(buggy(1));
            }
        }
    }

    /// How many effects at the start of the story need no crash, because they are a plain first round, which other
    /// stories crash.
    fn effects_of_opening(self) -> usize {
        let pull = match self {
            Self::Conversed | Self::NotFixed => buggy(0),
            Self::Paused => clean(),
            _ => return 0,
        };
        story(&[("AI_MAX_CONCURRENT_CALLS", "0")], async |sim| {
            sim.open(pull);
            sim.settle().await.expect("the first round ends");
            sim.chaos.effects().len()
        })
    }

    /// Crashes the story at each point of the matrix in turn, and describes each failure.
    fn failures(self, tamper: fn(&Sim)) -> Vec<String> {
        let (effects, calls) = self.play(None, tamper).expect("the story ends well with no crash");
        let kinds: BTreeSet<_> = effects.iter().copied().collect();
        assert_eq!(Vec::from_iter(kinds), ["GitHub write", "enqueue", "model call", "store write"]);
        // No more than the calls in flight are paid for again.
        let in_flight = if matches!(self, Self::Blocked) { 2 } else { 1 };

        let first = self.effects_of_opening();
        let points =
            (first..effects.len()).flat_map(|at| [(at, Moment::Before), (at, Moment::After)]);
        let failure = |(at, moment)| {
            let why = match self.play(Some((at, moment)), tamper) {
                Ok((_, paid)) if paid <= calls + in_flight => return None,
                Ok((_, paid)) => format!("{paid} calls were made in place of {calls}"),
                Err(why) => why,
            };
            Some(format!("{moment:?} effect {at}, a {}: {why}", effects[at]))
        };
        println!("{self:?}: {} points", 2 * (effects.len() - first));
        points.filter_map(failure).collect()
    }
}

#[track_caller]
fn assert_survives(story: Story) {
    let failures = story.failures(|_| ());
    assert!(failures.is_empty(), "{} points fail, the first {}", failures.len(), failures[0]);
}

#[test]
fn a_blocking_review_survives_every_crash() {
    assert_eq!(Story::Blocked.play(None, |_| ()).map(|(_, calls)| calls), Ok(4));
    assert_survives(Story::Blocked);
}

#[test]
fn a_push_after_an_approval_survives_every_crash() {
    assert_survives(Story::Pushed);
}

#[test]
fn a_review_across_invocations_survives_every_crash() {
    assert_survives(Story::HandedOff);
}

#[test]
fn a_tool_loop_survives_every_crash() {
    assert_eq!(Story::WithTools.play(None, |_| ()).map(|(_, calls)| calls), Ok(6));
    assert_survives(Story::WithTools);
}

#[test]
fn comments_in_the_conversation_survive_every_crash() {
    assert_survives(Story::Commented(CommentPlace::Conversation));
}

#[test]
fn comments_in_a_findings_thread_survive_every_crash() {
    assert_survives(Story::Commented(CommentPlace::Thread));
}

#[test]
fn publishing_a_draft_survives_every_crash() {
    assert_survives(Story::Drafted);
}

#[test]
fn a_repeated_task_survives_every_crash() {
    assert_survives(Story::Improved);
}

#[test]
fn answers_hints_and_an_applied_description_survive_every_crash() {
    assert_survives(Story::Conversed);
}

#[test]
fn the_reply_to_a_failed_fix_survives_every_crash() {
    assert_survives(Story::NotFixed);
}

#[test]
fn a_pause_during_a_task_survives_every_crash() {
    assert_survives(Story::Paused);
}

#[test]
fn the_matrix_fails_if_the_bot_cannot_find_its_own_posts() {
    let failures = Story::Blocked.failures(|sim| sim.world().hides_posts = true);
    for post in ["review", "summary"] {
        assert!(failures.iter().any(|why| why.contains(&format!("{post} was posted twice"))));
    }
}

#[test]
fn the_matrix_fails_without_timers() {
    let failures = Story::Blocked.failures(|sim| sim.chaos.drop_timers());
    assert!(failures.iter().any(|why| why.contains("a check is left spinning")));
}
