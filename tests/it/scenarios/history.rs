//! What the dashboard says that reviews did, cost and achieved.

mod pages;

use nitless_tests::model::Gate;
use nitless_tests::scenario::summary;
use serde_json::{Value, json};

use super::*;

const PRICED: (&str, &str) =
    ("AI_MODELS", "{scripted-model: {input-per-1m: 1000, output-per-1m: 2000}}");
const DAY: Duration = Duration::from_hours(24);

async fn usage(visitor: &Visitor, query: &str) -> Value {
    serde_json::from_str(&visitor.get(&format!("/api/usage.json{query}")).await.body).expect("JSON")
}

#[tokio::test]
async fn a_check_links_to_a_page_with_the_details_of_its_review() {
    let (bot, repo) = shop(&[PRICED, ("DASHBOARD_URL", ADDRESS)]).await;
    let advance = bot.clock_advancer();
    bot.model.script(Stage::Review, move |call| {
        advance(30 * SECOND);
        careful_review(call).usage(1000, 0, 100)
    });
    bot.model.always(Stage::Verify, Reply::verdicts(["confirmed", "rejected"]).usage(500, 0, 50));
    let title = format!("Charge with {}", fake_token());
    let pull = repo.pull().title(&title).open(pay(&[BUG, FLAW]).write("Cargo.lock", "1\n"));
    bot.notify_and_settle(&pull, "opened").await;

    let link = pull.checks().remove(0).details_url;
    let page =
        visitor(&bot, MAINTAINER).await.get(link.strip_prefix(ADDRESS).unwrap()).await.text();
    for phrase in [
        "Time 30 s",
        "Cost $1.80 scripted-model",
        "Review call scripted-model 30 s 1,000 100 $1.20 Verify call scripted-model 0 ms 500 50 $0.60 Publishing",
        "The fee is taken twice src/pay.rs :2 high risk",
        BUG,
        "so they are not posted. The logged total wraps",
        "Cargo.lock Ignored",
    ] {
        assert_contains(&page, phrase);
    }
    assert!(page.starts_with("Charge with") && !page.contains(&fake_token()), "{page}");
}

/// The calls of a superseded review and of a reply count too.
#[tokio::test]
async fn totals_count_each_call_once() {
    let (bot, pull) = unreviewed(&[PRICED], &[BUG]).await;
    bot.model.once(Stage::Review, Reply::clean().usage(100, 40, 10));
    bot.model.always(Stage::Review, Reply::clean().usage(100, 0, 10));
    bot.model.always(Stage::Reply, Reply::intent("question", None).usage(7, 0, 1));
    bot.notify(&pull, "opened").await;
    bot.worker.handle(&bot.take_work(), None).await.unwrap();
    pull.push(pay(&[FINE]));
    for _ in 0..2 {
        bot.notify_and_settle(&pull, "synchronize").await;
    }
    bot.comment(&pull, MAINTAINER, "@nitless why?").await;
    bot.notify_and_settle(&pull.repo().pull().author("renovate[bot]").open(pay(&[FINE])), "opened")
        .await;

    let dashboard = bot.dashboard(ADDRESS, &[("REVIEW_MONTHLY_BUDGET_USD", "50")]);
    let visitor = Visitor::signed_in(&dashboard, &bot.github, MAINTAINER).await;
    let found = usage(&visitor, "").await;
    assert_eq!(
        [&found["reviews"], &found["skips"]],
        [&json!({"reviewed": 1, "superseded": 1}), &json!({"ignored_author": 1})]
    );
    assert_eq!(
        (&found["total"]["input_tokens"], &found["month"]["budget_usd"]),
        (&json!(207), &json!(50.0))
    );
    let day = found["to"].as_str().unwrap();
    assert_eq!(
        visitor.get("/api/usage.csv").await.body,
        format!(
            "date,repository,model,stage,calls,input_tokens,cached_input_tokens,output_tokens,cost_usd,unpriced_calls,estimated\n\
             {day},acme/shop,scripted-model,reply,1,7,0,1,0.009000,0,false\n\
             {day},acme/shop,scripted-model,review,2,200,40,20,0.240000,0,false\n"
        )
    );
    assert_contains(
        &visitor.get("/").await.text(),
        "spent $0.25 of the deployment's budget of $50.00",
    );
    for (budget, is_warned) in [("50", false), ("0.26", true)] {
        let dashboard = bot.dashboard(ADDRESS, &[("REVIEW_MONTHLY_BUDGET_USD", budget)]);
        let page =
            Visitor::signed_in(&dashboard, &bot.github, MAINTAINER).await.get("/").await.text();
        assert_eq!(page.contains("nearly all of this month's budget"), is_warned, "{page}");
    }
    assert_eq!(
        visitor.get("/reviews").await.find(r#"class="badge (\w+)""#),
        ["skipped", "reviewed", "superseded"]
    );

    bot.advance_clock(2 * DAY);
    let visitor = Visitor::signed_in(&dashboard, &bot.github, MAINTAINER).await;
    assert_eq!(usage(&visitor, "?days=2").await["total"]["calls"], 0);
    assert_eq!(usage(&visitor, "?days=3").await["total"]["calls"], 3);
    assert_eq!(visitor.get("/api/usage.json?days=0").await.status, 400);
}

#[tokio::test]
async fn findings_are_counted_only_at_the_merge() {
    let (bot, fixed) = reviewed(&[], &[BUG]).await;
    push(&bot, &fixed, &[FINE]).await;
    let [ignored, declined, abandoned] =
        [BUG, FLAW, BUG].map(|line| fixed.repo().open(pay(&[line])));
    for pull in [&ignored, &declined, &abandoned] {
        bot.notify_and_settle(pull, "opened").await;
    }
    bot.comment(&declined, MAINTAINER, &format!("@nitless declined {}", thread(&declined, 0).1))
        .await;
    abandoned.close();
    for pull in [&fixed, &ignored, &declined] {
        pull.merge();
    }
    for pull in [&fixed, &ignored, &declined, &abandoned, &fixed] {
        bot.notify_and_settle(pull, "closed").await;
    }

    let visitor = visitor(&bot, MAINTAINER).await;
    assert_contains(&visitor.get("/").await.text(), "Fixed before merge 33% 1 of 3 findings");
    let page = visitor.get("/findings").await;
    assert_contains(
        &page.text(),
        "Critical – – – 0 High 50% 0% 50% 2 Medium 0% 100% 0% 1 Low – – – 0",
    );
    assert_contains(&page.text(), "High 33% 33% 33% 3");
}

/// Also checks its pages and its filters.
#[tokio::test]
async fn the_list_of_reviews_is_newest_first_across_repositories() {
    let (bot, repo) = shop(&[]).await;
    let site = bot.github.repo("acme/site", pay(&[]));
    site.grant(MAINTAINER, "read");
    bot.notify_and_settle(&repo.open(pay(&[FINE])), "opened").await;
    let skipped = [&repo, &site].map(|repo| repo.pull().author("renovate[bot]").open(pay(&[FINE])));
    for round in 0..28 {
        bot.advance_clock(SECOND);
        skipped[round % 2].push(pay(&[&format!("// {round}")]));
        bot.notify(&skipped[round % 2], "synchronize").await;
    }

    let visitor = visitor(&bot, MAINTAINER).await;
    let first = visitor.get("/reviews").await;
    let second = visitor.get(&first.find(r#"rel="next" href="([^"]+)""#)[0]).await;
    let all = [first.reviews(), second.reviews()].concat();
    let times: Vec<_> = all.iter().map(|path| path.rsplit('-').nth(1).unwrap()).collect();
    assert!(
        all.len() == 29 && times.is_sorted_by(|a, b| a > b) && !second.body.contains("Older"),
        "{all:?}"
    );
    for (query, count) in [("kind=reviewed", 1), ("repository=ACME/site", 14), ("kind=running", 0)]
    {
        assert_eq!(
            visitor.get(&format!("/reviews?{query}")).await.reviews().len(),
            count,
            "{query}"
        );
    }
    for query in ["kind=odd", "from=1-2", "from=%F4%8F%BF%BF"] {
        assert_eq!(visitor.get(&format!("/reviews?{query}")).await.status, 400, "{query}");
    }
}

#[tokio::test]
async fn a_pull_requests_page_says_why_it_was_not_reviewed() {
    let (bot, pull) =
        unreviewed(&[("WEBHOOK_SKIP_DRAFTS", "true"), ("REVIEW_MAX_CHANGED_LINES", "1")], &[BUG])
            .await;
    let says = async |phrase: &str| {
        let visitor = visitor(&bot, MAINTAINER).await;
        let found = visitor.get(&format!("/pulls?url={}/files", pull.url())).await;
        assert_contains(&visitor.get(found.location()).await.text(), phrase);
    };
    says("has not told Nitless that this pull request is open").await;
    pull.set_draft(true);
    bot.notify_and_settle(&pull, "opened").await;
    says("This commit was not reviewed. Drafts are not reviewed.").await;
    pull.set_draft(false);
    bot.notify(&pull, "ready_for_review").await;
    says("The review is queued").await;
    bot.settle().await;
    says("This commit was reviewed.").await;
    pull.push(pay(&[BUG, FLAW]));
    says("has not told Nitless about this commit yet").await;
    bot.notify_and_settle(&pull, "synchronize").await;
    says("REVIEW_MAX_CHANGED_LINES").await;
    pull.close();
    says("is closed").await;

    let visitor = visitor(&bot, MAINTAINER).await;
    assert_eq!(visitor.get("/pulls?url=acme/shop%231").await.location(), "/pulls/acme/shop/1");
    assert_eq!(visitor.get("/pulls/acme/shop/9").await.status, 404);
}

/// A report is kept for at least 30 days, because control needs it.
#[tokio::test]
async fn history_is_kept_for_the_configured_time() {
    for (setting, days, report_days) in
        [("7d", Some(7), Some(30)), ("200d", Some(200), Some(200)), ("0", None, None)]
    {
        let (bot, pull) = reviewed(&[("DASHBOARD_HISTORY", setting)], &[BUG]).await;
        for item in bot.store.query(&nitless_tests::scenario::history(&pull), "").await.unwrap() {
            let kept = item
                .content
                .expires_at
                .map(|at| (at.duration_since(bot.now()).as_hours() + 1) / 24);
            assert_eq!(
                kept,
                if item.key.sort.starts_with("report#") { report_days } else { days },
                "{}",
                item.key
            );
        }
    }
}

#[tokio::test]
async fn a_call_that_the_workers_deadline_cut_off_is_counted_as_an_estimate() {
    // The clock jumps past every timer at once, so the deadline has to be the call's only one.
    let (bot, pull) = unreviewed(&[PRICED, ("AI_TIMEOUT", "0")], &[FINE]).await;
    bot.model.once(Stage::Review, Reply::clean().behind(&Gate::default()));
    bot.model.always(Stage::Review, Reply::clean().usage(100, 0, 10));
    bot.notify(&pull, "opened").await;
    let (work, deadline) = (bot.take_work(), bot.now() + 15 * MINUTE);
    let (ended, ()) = tokio::join!(bot.worker.handle(&work, Some(deadline)), async {
        bot.model.wait_for_calls(1).await;
        tokio::time::pause();
        tokio::time::advance(15 * MINUTE).await;
        tokio::time::resume();
    });
    ended.unwrap();
    bot.wait(MINUTE).await;
    assert_contains(&summary(&pull), " (estimated) · ");

    let visitor = visitor(&bot, MAINTAINER).await;
    let total = usage(&visitor, "").await["total"].take();
    assert!(total["calls"] == 2 && total["cost_usd"].as_f64() > Some(1.0), "{total}");
    assert_eq!(total["estimated"], true);
    for page in ["/", "/reviews"] {
        assert_contains(&visitor.get(page).await.text(), " (estimated)");
    }
}

#[tokio::test]
async fn a_cost_that_lacks_the_call_of_a_dead_worker_is_an_estimate() {
    let (bot, pull) = unreviewed(&[PRICED], &[FINE]).await;
    bot.model.once(Stage::Review, Reply::clean().behind(&Gate::default()));
    bot.model.always(Stage::Review, Reply::clean());
    bot.notify(&pull, "opened").await;
    let work = bot.take_work();
    tokio::select! {
        _ = bot.worker.handle(&work, None) => panic!("the model has not answered"),
        () = bot.model.wait_for_calls(1) => {}
    }
    bot.wait(5 * MINUTE).await;
    assert_contains(&summary(&pull), " (estimated) · ");
}
