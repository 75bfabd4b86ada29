//! Random stories, each generated from a seed.

use std::sync::Arc;
use std::time::Duration;

use nitless_forge::Conclusion;
use tokio::time::sleep;

use super::code::{CLAIMS, PayFile};
use super::service::{EXCLUDED_LABEL, REQUEST_LABEL};
use super::talk::{AUTHOR, MAINTAINER, STRANGER, open_finding_comments};
use super::{Chaos, CommentPlace, Commit, Pull, ROOM_FOR_TOOLS, Setup, Sim, run};

const STEPS: usize = 9;
const MAX_TOKENS: usize = 3;
const COMMENTS: [&str; 4] = ["/review", "/help", "@nitless why?", "I will fix it."];

/// People open, push to, label, pause, comment on, close and reopen a few pull requests, and CI reports
/// on them, while everything fails around them.
/// Gives how many processes were killed, or the promise that was broken.
pub fn random(seed: u64) -> Result<usize, String> {
    let cap = usize::try_from(seed % 3).expect("a small number");
    let written = cap.to_string();
    let uses_tools = seed.is_multiple_of(4);
    let mut settings = vec![
        ("REVIEW_APPROVE", "always"),
        ("AI_MAX_CONCURRENT_CALLS", &*written),
        ("WEBHOOK_EXCLUDED_LABELS", EXCLUDED_LABEL),
    ];
    settings.extend(uses_tools.then_some(ROOM_FOR_TOOLS));
    run(Setup { seed, settings: &settings, store: None }, async |sim| {
        let chaos = &sim.chaos;
        chaos.set_failure_rate(one_of(chaos, &[0.005, 0.02, 0.05, 0.1]));
        sim.model().behaviour.lookups = usize::from(uses_tools);
        // With fewer pull requests, each has a longer history.
        let pulls = chaos.pick(1..4);
        for _ in 0..STEPS {
            step(sim, chaos.pick(1..pulls + 1));
            // A comment's time is known to the second, so no two steps share one.
            let longest = if one_in(chaos, 3) { 20_000 } else { 300_000 };
            sleep(Duration::from_millis(chaos.pick(1_000..longest))).await;
        }
        sleep(Duration::from_mins(chaos.pick(0..10))).await;
        let pulls = sim.world().pulls.clone();
        for pull in &pulls {
            finish(sim, pull);
        }

        sim.verify().await?;
        let in_flight = sim.model().most_in_flight;
        if cap > 0 && in_flight > cap {
            return Err(format!("{in_flight} calls were in flight, and the cap is {cap}"));
        }
        Ok(chaos.kills())
    })
}

fn one_in(chaos: &Chaos, count: u64) -> bool {
    chaos.pick(0..count) == 0
}

fn one_of<T: Copy>(chaos: &Chaos, choices: &[T]) -> T {
    choices[usize::try_from(chaos.pick(0..choices.len() as u64)).expect("an index")]
}

fn place(chaos: &Chaos) -> CommentPlace {
    one_of(chaos, &[CommentPlace::Thread, CommentPlace::Conversation])
}

/// A bug with a random claim, of this index or a later one.
fn any_bug(chaos: &Chaos, first: usize) -> PayFile {
    PayFile::Buggy(one_of(chaos, &(first..CLAIMS.len()).collect::<Vec<_>>()))
}

/// Somebody does one thing to a pull request, or opens one if there is none with this number.
fn step(sim: &Arc<Sim>, number: u64) {
    let chaos = &sim.chaos;
    if number > sim.world().pulls.len() as u64 {
        let first = Commit {
            pay: if one_in(chaos, 2) { PayFile::Fine } else { any_bug(chaos, 0) },
            tokens: Vec::from_iter(one_in(chaos, 4).then_some(0)),
            has_picture: one_in(chaos, 4),
            ..Commit::new(false)
        };
        sim.open(Pull {
            heads: vec![first],
            parts: 2 * usize::from(one_in(chaos, 3)),
            is_ci_running: one_in(chaos, 4),
            ..Pull::default()
        });
        return;
    }
    end_lag(sim, number);
    let pull = sim.pull(number);
    let is_short = pull.conclusion() == Some(Conclusion::ActionRequired);
    let comment = |by, body| sim.comment_as(by, number, place(chaos), body);
    match chaos.pick(0..20) {
        0..3 => comment(MAINTAINER, one_of(chaos, &COMMENTS)),
        _ if pull.is_closed => sim.set_closed(number, false),
        3..5 => sim.set_closed(number, true),
        5 if pull.may_be_paused => comment(AUTHOR, "/resume"),
        5 | 6 => comment(one_of(chaos, &[AUTHOR, MAINTAINER]), "/pause"),
        7 => sim.toggle_label(number, one_of(chaos, &[EXCLUDED_LABEL, REQUEST_LABEL])),
        8..14 if is_short => {
            comment(
                one_of(chaos, &[AUTHOR, MAINTAINER, MAINTAINER, STRANGER]),
                "/override I read it.",
            );
        }
        8..12 if sim.decline_newest(number, place(chaos)) => {}
        _ => {
            sim.push_edit(number, |commit| edit(chaos, commit, pull.heads.len()));
            if one_in(chaos, 4) {
                let until = sim.now() + Duration::from_secs(chaos.pick(1..90));
                sim.edit(number, |pull| pull.lags_until = Some(until));
            }
        }
    }
}

/// Makes the API show the newest head, because the story's people act on that head.
fn end_lag(sim: &Sim, number: u64) {
    sim.edit(number, |pull| pull.lags_until = None);
}

/// Makes the edit of one push. No other push has this `version`.
fn edit(chaos: &Chaos, commit: &mut Commit, version: usize) {
    match chaos.pick(0..12) {
        0..2 => commit.rewrite(PayFile::Fine),
        2 => commit.rewrite(PayFile::Removed),
        9.. if commit.has_picture && commit.claim().is_some() => commit.rewrite(PayFile::Removed),
        // The faulty line stays, and a new line below it makes the model see another defect there.
        3..5 if commit.claim().is_some() => commit.pay = any_bug(chaos, 1),
        5..8 if !commit.tokens.is_empty() => {
            if commit.tokens.len() == MAX_TOKENS || one_in(chaos, 2) {
                commit.tokens.remove(0);
            }
            commit.tokens.extend((!one_in(chaos, 4)).then_some(version as u64));
        }
        5 => commit.tokens.push(version as u64),
        8 => commit.separator = (commit.separator.is_none() || one_in(chaos, 2)).then_some(version),
        _ => commit.rewrite(any_bug(chaos, 0)),
    }
}

/// Lets CI end. Some pull requests are resumed, and some have their only blocker declined.
fn finish(sim: &Arc<Sim>, pull: &Pull) {
    let (chaos, number) = (&sim.chaos, pull.number);
    end_lag(sim, number);
    if pull.is_ci_running {
        sim.pass_ci(number);
    }
    if pull.is_closed || one_in(chaos, 2) {
        return;
    }
    if pull.may_be_paused {
        sim.comment_as(AUTHOR, number, place(chaos), "/resume");
        sim.edit(number, |pull| pull.may_be_paused = false);
    } else if pull.check().is_some_and(|check| check.title == "1 blocking finding")
        && open_finding_comments(pull).count() == 1
    {
        sim.decline(number, place(chaos));
    }
}
