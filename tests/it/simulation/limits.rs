//! Limits that hold across processes.

use nitless_core::model::ErrorKind;
use nitless_forge::{Conclusion, ReviewState};
use nitless_tests::sim::{Behaviour, Pull, START};
use tokio::time::sleep;

use super::{ALWAYS, HOUR, MINUTE, SECOND, buggy, clean, story, title};

const ONE_CALL: (&str, &str) = ("AI_MAX_CONCURRENT_CALLS", "1");

#[test]
fn the_cap_on_calls_holds_across_workers() {
    for (setting, cap) in [("1", 1), ("3", 3)] {
        story(&[("AI_MAX_CONCURRENT_CALLS", setting)], async |sim| {
            sim.model().behaviour.delay = Some(2 * MINUTE);
            for _ in 0..8 {
                sim.open(clean());
            }
            sleep(MINUTE).await;
            assert!((1..=8).any(|number| title(sim, number) == "Waiting for the model"));
            sim.verify().await.unwrap();
            assert_eq!(sim.model().most_in_flight, cap);
            // The calls themselves take 16 minutes. Four workers that sat out their waits would
            // be billed for up to four times that.
            assert!(sim.billed() < 26 * MINUTE, "{:?}", sim.billed());
        });
    }
}

#[test]
fn a_huge_review_does_not_starve_a_small_one() {
    story(&[ONE_CALL], async |sim| {
        sim.model().behaviour.delay = Some(4 * MINUTE);
        let huge = sim.open(buggy(79));
        sleep(5 * MINUTE).await;
        let small = sim.open(clean());
        sleep(13 * MINUTE).await;
        assert_eq!(sim.pull(small).conclusion(), Some(Conclusion::Success));
        assert_eq!(sim.pull(huge).conclusion(), None);

        sim.verify().await.unwrap();
        assert_eq!(
            sim.model().calls,
            80 + 3,
            "the batches, and a verification, a summary and the small one"
        );
        assert_eq!(sim.pull(huge).checks.len(), 1);
    });
}

/// The work waits in the queue, so the wait is not billed.
#[test]
fn one_429_holds_back_every_worker() {
    story(&[], async |sim| {
        sim.model().behaviour.failure = Some(ErrorKind::RateLimited(20 * MINUTE));
        sim.open(clean());
        sleep(10 * SECOND).await;
        sim.model().behaviour = Behaviour { delay: Some(SECOND), ..Behaviour::default() };
        sim.open(clean());
        sleep(19 * MINUTE).await;
        assert_eq!(sim.model().calls, 1);
        assert_eq!([1, 2].map(|number| title(sim, number)), ["Waiting for the model"; 2]);

        sim.verify().await.unwrap();
        assert!(sim.billed() < 10 * SECOND, "{:?}", sim.billed());
    });
}

#[test]
fn endless_429s_fail_the_review_with_the_providers_message() {
    story(&[], async |sim| {
        sim.model().behaviour.failure = Some(ErrorKind::RateLimited(SECOND));
        sim.open(clean());
        sleep(90 * SECOND).await;
        assert_eq!((title(sim, 1).as_str(), sim.model().calls), ("Review failed", 5));
        assert!(sim.pull(1).own_comments[0].contains("provider is overloaded"));
    });
}

#[test]
fn the_ceiling_counts_across_hand_offs() {
    story(&[ONE_CALL, ("REVIEW_MAX_TOKENS_PER_REVIEW", "15000")], async |sim| {
        sim.model().behaviour.delay = Some(4 * MINUTE);
        sim.open(Pull { parts: 20, ..clean() });
        sim.settle().await.unwrap();
        assert!((12_000..=15_000).contains(&sim.model().tokens));
        assert_eq!(sim.pull(1).conclusion(), Some(Conclusion::ActionRequired));
        assert!(sim.pull(1).own_comments[0].contains("raise `REVIEW_MAX_TOKENS_PER_REVIEW`"));
    });
}

#[test]
fn the_daily_limit_holds_across_workers_until_midnight() {
    story(&[("REVIEW_DAILY_TOKEN_LIMIT", "5000")], async |sim| {
        for _ in 0..6 {
            sim.open(clean());
        }
        sleep(11 * HOUR).await;
        assert_eq!(sim.model().tokens, 4000);
        let mut stopped = sim.world().pulls.clone();
        stopped.retain(|pull| pull.conclusion() == Some(Conclusion::ActionRequired));
        assert_eq!(stopped.len(), 2);
        insta::assert_snapshot!(
            stopped[0].own_comments[0].lines().skip(1).take(8).collect::<Vec<_>>().join("\n")
        );

        sleep(HOUR + 5 * MINUTE).await;
        assert_eq!(sim.model().tokens, 6000);
        sim.verify().await.unwrap();
    });
}

/// Also checks that a raised limit is noticed.
#[test]
fn authors_who_cannot_push_share_a_quarter_of_the_daily_limit() {
    story(&[("REVIEW_DAILY_TOKEN_LIMIT", "8000")], async |sim| {
        for is_from_outsider in [true, true, false] {
            sim.open(Pull { is_from_outsider, ..clean() });
            sleep(MINUTE).await;
        }
        let conclusions = [Conclusion::Success, Conclusion::ActionRequired, Conclusion::Success];
        assert_eq!([1, 2, 3].map(|number| sim.pull(number).conclusion()), conclusions.map(Some));
        assert!(sim.pull(2).own_comments[0].contains("authors who cannot push"));

        sim.configure(&[ALWAYS]);
        sim.verify().await.unwrap();
        assert!(sim.now() < START + 2 * HOUR);
    });
}

#[test]
fn a_limit_too_small_for_one_call_stops_reviews_until_it_is_raised() {
    story(&[("REVIEW_DAILY_TOKEN_LIMIT", "10")], async |sim| {
        sim.open(clean());
        sleep(MINUTE).await;
        assert!(sim.pull(1).own_comments[0].contains("too small for a single call"));
        assert_eq!(sim.model().calls, 0);
        sim.configure(&[ALWAYS]);
        sim.verify().await.unwrap();
    });
}

/// Also checks that the share used is measured after each call.
#[test]
fn the_monthly_budget_holds_until_the_month_ends() {
    // A call costs one cent, and is estimated at nearly two before it is made.
    story(&[("REVIEW_MONTHLY_BUDGET_USD", "0.043")], async |sim| {
        for _ in 0..4 {
            sim.open(clean());
            sleep(MINUTE).await;
        }
        let measured = ["23%", "reviewed", "47%", "reviewed", "70%", "reviewed", "declined"];
        assert_eq!(sim.measurements(), measured);
        assert!(sim.pull(4).own_comments[0].contains("00:00 UTC on 1 April"));

        sleep(27 * 24 * HOUR).await;
        assert_eq!(sim.model().calls, 3);
        sim.verify().await.unwrap();
    });
}

#[test]
fn writes_keep_their_interval_across_processes() {
    story(&[("GITHUB_WRITE_MIN_INTERVAL", "3s")], async |sim| {
        for _ in 0..10 {
            sim.open(buggy(0));
        }
        sim.verify().await.unwrap();
        let writes = Vec::from(sim.world().writes.clone());
        assert!(writes.len() >= 40);
        // A write takes some milliseconds to arrive.
        assert!(writes.windows(2).all(|pair| pair[0] + 3 * SECOND - SECOND / 10 < pair[1]));
    });
}

/// Also checks that dismissing an approval goes before other writes.
#[test]
fn the_forges_write_limits_are_kept_without_an_interval() {
    story(&[("GITHUB_WRITE_MIN_INTERVAL", "0")], async |sim| {
        sim.model().behaviour.delay = Some(SECOND);
        sim.open(clean());
        sleep(MINUTE).await;
        for _ in 0..280 {
            sim.open(clean());
        }
        sleep(50 * MINUTE).await;
        assert_eq!(sim.world().posts.len(), 480);
        assert!(sim.world().writes.len() > 500, "check runs do not count toward that limit");
        sim.push(1, true);
        sleep(SECOND).await;
        assert_eq!(sim.pull(1).reviews[0].state, ReviewState::Dismissed);
        sim.verify().await.unwrap();
    });
}

#[test]
fn a_question_that_takes_two_calls_pays_for_each_once_however_it_is_interrupted() {
    story(&[ONE_CALL], async |sim| {
        sim.model().behaviour =
            Behaviour { delay: Some(MINUTE), answers_in_prose: true, lookups: 0, failure: None };
        for _ in 0..3 {
            sim.open(clean());
        }
        sim.verify().await.unwrap();
        assert_eq!(sim.model().calls, 3 * 2);
    });
}

#[test]
fn no_call_is_started_that_the_deadline_would_cut_off() {
    story(&[ONE_CALL], async |sim| {
        sim.model().behaviour.delay = Some(8 * MINUTE);
        sim.open(buggy(2));
        sim.verify().await.unwrap();
        assert_eq!(sim.model().calls, 3 + 2);
    });
}

#[test]
fn a_call_that_thinks_far_longer_than_those_before_it_is_not_cut_off() {
    story(&[ONE_CALL], async |sim| {
        sim.model().behaviour.delay = Some(3 * MINUTE);
        sim.open(buggy(2));
        sleep(8 * MINUTE).await;
        sim.model().behaviour.delay = Some(9 * MINUTE);
        sim.verify().await.unwrap();
        assert_eq!(sim.model().calls, 3 + 2);
    });
}

#[test]
fn calls_that_each_need_most_of_an_attempt_still_run_side_by_side() {
    story(&[], async |sim| {
        sim.model().behaviour.delay = Some(11 * MINUTE);
        sim.open(Pull { parts: 11, ..clean() });
        sim.verify().await.unwrap();
        // One after another, the twelve batches and the summary would take 143 minutes.
        assert!(sim.billed() < HOUR, "{:?}", sim.billed());
    });
}

#[test]
fn an_automatic_retry_gets_no_new_ceiling() {
    story(&[ONE_CALL, ("REVIEW_MAX_TOKENS_PER_REVIEW", "15000")], async |sim| {
        sim.model().behaviour = Behaviour { delay: Some(10 * SECOND), ..Behaviour::default() };
        sim.open(Pull { parts: 40, ..clean() });
        sleep(25 * SECOND).await;
        sim.model().behaviour.failure = Some(ErrorKind::Transient);
        sleep(10 * SECOND).await;
        sim.model().behaviour.failure = None;
        sim.settle().await.unwrap();
        assert_eq!(sim.pull(1).checks.len(), 2);
        assert!((12_000..=15_000).contains(&sim.model().tokens));
    });
}

#[test]
fn work_that_waits_for_longer_than_its_token_lasts_does_not_fail() {
    story(&[], async |sim| {
        sim.model().behaviour.delay = Some(10 * MINUTE);
        for _ in 0..100 {
            sim.open(clean());
        }
        sim.verify().await.unwrap();
        assert_eq!(sim.measurements().iter().filter(|it| *it == "reviewed").count(), 100);
        assert!(sim.world().pulls.iter().all(|pull| pull.checks.len() == 1));
    });
}
