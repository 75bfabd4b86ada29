//! What is posted tells a reader who knows no docs what happened and what to do.

use nitless_tests::github::AUTHOR;
use nitless_tests::scenario::summary;

use super::*;

#[tokio::test]
async fn an_inline_comment_says_whether_it_blocks_and_what_to_do_if_it_is_wrong() {
    let (_bot, pull) = reviewed(&[], &[BUG, FLAW]).await;
    for (index, effect) in ["Blocks the merge", "Does not block the merge"].into_iter().enumerate()
    {
        let (body, (_, id)) = (&pull.inline_comments()[index].body, thread(&pull, index));
        assert_contains(body, &format!(" · {effect} · ID `{id}`\n"));
        assert_contains(
            body,
            "If this is wrong, anyone with write access can dismiss it by replying",
        );
    }
    assert_contains(&summary(&pull), "`/help`");
}

#[tokio::test]
async fn no_comment_of_an_advisory_review_says_that_it_blocks() {
    let (bot, pull) = reviewed(&[("REVIEW_EVENT", "comment")], &[BUG, FLAW]).await;
    bot.comment(&pull, MAINTAINER, &format!("/dismiss {}", thread(&pull, 1).1)).await;
    assert_contains(&pull.inline_comments()[0].body, "Does not block the merge");
}

#[tokio::test]
async fn the_command_that_a_blocked_summary_names_lifts_the_block() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, Reply::intent("decline", None));
    assert_contains(&summary(&pull), "`/dismiss ID REASON`");
    assert_contains(
        &bot.comment(&pull, MAINTAINER, "/dismiss 12345678").await,
        "No finding has the ID `12345678`",
    );
    let command = format!("/dismiss {} The fee is per leg.", thread(&pull, 0).1);
    assert_contains(&bot.comment(&pull, MAINTAINER, &command).await, "**Dismissed:**");
    assert_eq!(conclusion(&pull), "success");
}

#[tokio::test]
async fn a_comment_drops_its_advice_while_its_finding_is_closed() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let body = || pull.inline_comments().remove(0).body;
    let open = body();
    push(&bot, &pull, &[FINE]).await;
    assert!(
        !body().contains("Blocks the merge") && !body().contains("If this is wrong"),
        "{}",
        body()
    );
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(body(), open);
}

#[tokio::test]
async fn the_heading_says_how_many_findings_were_dismissed_and_by_whom() {
    let (bot, pull) = unreviewed(&[], &["a();", "b();", "c();", "d();"]).await;
    let findings = [("a();", "critical"), ("b();", "high"), ("c();", "medium"), ("d();", "medium")];
    let findings = (2..)
        .zip(findings)
        .map(|(line, (code, risk))| finding(PAY, line, code).title(code).risk(risk));
    bot.model.always(Stage::Review, Reply::review(findings));
    bot.model.always(Stage::Verify, Reply::confirm(4));
    bot.notify_and_settle(&pull, "opened").await;
    for index in 0..4 {
        bot.deliver_and_wait(&pull.set_resolved(AUTHOR, thread(&pull, index).0, true)).await;
    }
    let heading = format!("No open findings; 4 dismissed by {AUTHOR} (1 of critical risk)");
    assert_contains(&summary(&pull), &format!("### Nitless · {heading}\n"));
    assert_eq!(pull.checks().pop().unwrap().title, heading);
}

/// The snapshot holds all that the author of each pull request can see.
#[tokio::test]
async fn each_situation_is_explained() {
    let mut text = String::new();
    let mut show = |situation: &str, pull: &Pull| {
        let check = pull.checks().pop().expect("a check");
        let mut posts =
            vec![format!("=== {situation}\nCheck ({}): {}", conclusion(pull), check.title)];
        let comments: Vec<_> = pull.comments().into_iter().map(|it| it.body).collect();
        if !comments.iter().any(|it| it.contains(&check.summary)) {
            posts.push(check.summary);
        }
        posts.extend(
            comments.into_iter().chain(pull.inline_comments().into_iter().map(|it| it.body)),
        );
        text += &(posts.join("\n---\n") + "\n\n");
    };
    let down = || Reply::error(503, "overloaded", "The server is overloaded.");

    let (bot, pull) = reviewed(&[], &[BUG]).await;
    show("blocked", &pull);
    bot.comment(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[FINE]).await;
    show("paused while blocked", &pull);

    show("findings that do not block", &reviewed(&[], &[FLAW]).await.1);
    show("too large", &reviewed(&[("REVIEW_MAX_CHANGED_LINES", "1")], &[FINE, FINE]).await.1);
    show("draft review", &reviewed(&[("REVIEW_HOLD", "true")], &[BUG]).await.1);
    show("not requested", &reviewed(&[("REVIEW_TRIGGER", "request")], &[BUG]).await.1);

    let (bot, repo) = shop(&[]).await;
    let pull = repo.open(pay(&[FINE]).write("src/key.ts", b"\0\x01\x02\xff".repeat(100)));
    bot.notify_and_settle(&pull, "opened").await;
    show("partial", &pull);

    for (situation, reply) in
        [("outage", down()), ("failed", Reply::error(400, "invalid_request", "No such model."))]
    {
        let (bot, pull) = unreviewed(&[], &[FINE]).await;
        bot.model.always(Stage::Review, reply);
        bot.notify_and_wait(&pull, "opened").await;
        show(situation, &pull);
    }
    for (situation, state) in [("CI is running", "in_progress"), ("CI is failing", "failure")] {
        let (bot, pull) = unreviewed(&[], &[FINE]).await;
        drop(pull.set_check("tests", state));
        bot.notify_and_wait(&pull, "opened").await;
        show(situation, &pull);
    }

    let (bot, pull) = unreviewed(&[("REVIEW_DAILY_TOKEN_LIMIT", "100")], &[FINE]).await;
    bot.notify_and_wait(&pull, "opened").await;
    show("over budget", &pull);

    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[FINE, FINE]).await;
    show("paused", &pull);

    let times = regex::Regex::new(r"\d\d:\d\d UTC on \d+ \w+").expect("a pattern");
    assert_snapshot("situations", &times.replace_all(&text, "12:00 UTC on 1 May"));
}
