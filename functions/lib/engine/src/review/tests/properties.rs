//! What holds for any change, any budget and anything that a model may claim.

use nitless_core::{Line, Side, tokens};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::report::Outcome;
use crate::scope::Gap;

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A file's two versions. `text` words a line from its index and a small random number.
fn versions(lines: usize, text: fn(usize, u8) -> String) -> impl Strategy<Value = [String; 2]> {
    let file_status =
        prop_oneof![8 => Just([true, true]), 1 => Just([true, false]), 2 => Just([false, true])];
    vec((file_status, 0..12_u8), 1..lines).prop_map(move |lines| {
        [0, 1].map(|side| {
            let kept = lines.iter().enumerate().filter(|(_, (file_status, _))| file_status[side]);
            kept.map(|(at, (_, choice))| text(at, *choice) + "\n").collect()
        })
    })
}

/// Lines from a small vocabulary, so that quotes are often ambiguous.
fn repetitive(_: usize, choice: u8) -> String {
    format!("{}step_{}();", "    ".repeat(usize::from(choice % 3)), choice / 2)
}

fn distinct(at: usize, choice: u8) -> String {
    format!(
        "line_{at}({});",
        "word, ".repeat(if choice == 0 && at.is_multiple_of(16) { 900 } else { choice.into() })
    )
}

/// The lines that the plan for a case declares unread, each with its file's index.
fn unplanned(case: &Case) -> Vec<(usize, Line)> {
    case.with_engine(|engine, change| {
        let past = Past::default();
        let lines = engine.with_pipeline(change, &past, async |pipeline| {
            let gaps = pipeline.plan_passes().await.general.gaps;
            let lines = gaps.iter().flat_map(|Gap { piece, .. }| {
                piece.lines(pipeline.scope).iter().map(|line| (piece.file, line.clone()))
            });
            lines.collect()
        });
        lines.now_or_never()
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn an_inline_finding_lies_in_one_hunk_on_the_code_it_quoted(
        [before, after] in versions(80, repetitive),
        claims in vec((any::<bool>(), 0..80_usize, 1..12_usize, 0..90_u32), 1..8),
    ) {
        let quote = |&(old, start, length, _): &(bool, usize, usize, u32)| {
            let text = if old { &before } else { &after };
            text.lines().skip(start).take(length).collect::<Vec<_>>().join("\n")
        };
        let findings = claims.iter().enumerate().map(|(at, claim)| {
            finding(json!({"title": at.to_string(), "line": claim.3, "quote": quote(claim),
                           "replacement": format!("fix_{at}();")}))
        });
        let case = Case::new().edit(PAY, &before, &after).finds(findings);
        for finding in case.run().findings.iter().filter(|finding| finding.inline) {
            let in_one_hunk = case.change.files[0].hunks().iter().any(|hunk| {
                (finding.start_line..=finding.line).all(|number| {
                    hunk.lines.iter().any(|line| line.place.on(finding.side) == Some(number))
                })
            });
            prop_assert!(finding.start_line <= finding.line && in_one_hunk, "{finding:?}");

            let file = if finding.side == Side::Old { &before } else { &after };
            let lines = file.lines().take(finding.line as usize).skip(finding.start_line as usize - 1);
            let quoted = quote(&claims[finding.title.parse::<usize>().unwrap()]);
            let (there, quoted): (String, String) =
                (lines.flat_map(str::split_whitespace).collect(), quoted.split_whitespace().collect());
            prop_assert!(quoted.contains(&there), "{finding:?}");
            prop_assert!(finding.suggestion.is_none() || (quoted == there && finding.side == Side::New));
        }
    }

    #[test]
    fn each_changed_line_is_sent_once_within_the_budget_or_is_reported(
        files in vec(versions(120, distinct), 1..6),
        budget in 1_100..4_000_usize,
        max_calls in 0..8_usize,
    ) {
        let mut case = Case::new().budget(budget).set("REVIEW_MAX_AI_CALLS", &max_calls.to_string());
        for (at, versions) in files.iter().enumerate() {
            let [before, after] = versions.each_ref().map(|text| text.replace("line", &format!("f{at}")));
            case = case.edit(&format!("f{at}.rs"), &before, &after);
        }
        let report = case.run();
        let requests = case.asked(Stage::Review);
        prop_assert!(report.usage.calls <= Cap::at(max_calls).or_max());
        for request in &requests {
            prop_assert!(tokens::count(&request.system) + tokens::count(&request.user) <= budget);
        }
        let sent: String = requests.iter().map(|request| &*request.user).collect();
        let unplanned = unplanned(&case);
        for (at, (file, file_status)) in case.change.files.iter().zip(&report.files).enumerate() {
            let lines = file.lines();
            let mut any_unsent = false;
            for line in lines.filter(|line| line.place.is_changed()) {
                let times = sent.matches(&format!("{}|{}\n", line.place.number(), line.text)).count();
                let reported = unplanned.contains(&(at, line.clone()));
                let start = format!("{}|{}", line.place.number(), &line.text[..line.text.len().min(300)]);
                let is_in_parts = !reported && times == 0 && sent.contains(&start);
                prop_assert_eq!(times, usize::from(!reported && !is_in_parts), "{:?} {:?}", line, file_status);
                any_unsent |= reported;
            }
            prop_assert_eq!(file_status.status == FileStatus::Omitted, any_unsent);
            prop_assert!(!any_unsent || report.outcome == Outcome::Partial);
        }
    }
}
