//! Reviews that wait for a person.

mod carried_edits;
mod requests;

use nitless_tests::github::AUTHOR;
use nitless_tests::scenario::{posts, summary};

use super::*;

const HOLD: (&str, &str) = ("REVIEW_HOLD", "true");
const WAITING: &str = "check action_required";

/// A held review of a blocker and a flaw, with the ids of both, as a writer finds it.
struct HeldReview {
    bot: Scenario,
    pull: Pull,
    writer: Visitor,
    review: String,
    ids: Vec<String>,
}

impl HeldReview {
    async fn new(settings: &[(&str, &str)], login: &str) -> Self {
        let (bot, pull) = reviewed(&[&[HOLD], settings].concat(), &[BUG, FLAW]).await;
        let writer = visitor(&bot, login).await;
        let review = newest(&writer).await;
        let ids = writer.get(&format!("{review}/draft")).await.find(r#"name="title-(\w+)""#);
        Self { bot, pull, writer, review, ids }
    }

    async fn edit(&self, fields: &[(&str, &str)]) {
        let saved = self.writer.post(&format!("{}/draft", self.review), fields).await;
        assert_eq!(saved.status, 303, "{}", saved.text());
    }

    async fn decide(&self, decision: &str) {
        decide(&self.writer, &self.review, decision).await;
        self.bot.settle().await;
    }
}

async fn decide(writer: &Visitor, review: &str, decision: &str) {
    let decided = writer.post(&format!("{review}/preview"), &[("decision", decision)]).await;
    assert_eq!(decided.location(), review, "{}", decided.text());
}

/// Also checks that a discarded finding is hidden from readers, and does not return in a later round.
#[tokio::test]
async fn a_draft_is_published_as_it_was_previewed() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let HeldReview { bot, pull, writer, review, ids } = &held;
    assert_eq!(posts(pull), WAITING);
    held.edit(&[
        ("summary", "In my words.\r\n\r\ncc @everyone"),
        (&format!("title-{}", ids[0]), " Charged double "),
        (&format!("body-{}", ids[0]), &format!("See {}.", fake_token())),
        (&format!("discard-{}", ids[1]), "on"),
    ])
    .await;
    let preview = writer.get(&format!("{review}/preview")).await.text();
    assert_eq!(posts(pull), WAITING);
    held.decide("publish").await;

    assert_eq!(posts(pull), "CHANGES_REQUESTED+1, summary, check failure");
    let posted = [summary(pull), pull.inline_comments().remove(0).body].concat();
    for text in [&preview, &posted] {
        for phrase in [
            "Charged double",
            "In my words.",
            "published this review from a draft, and left out 1 finding",
        ] {
            assert_contains(text, phrase);
        }
        assert!(
            ["taken twice", "logged total", &fake_token()].iter().all(|it| !text.contains(it)),
            "{text}"
        );
    }
    assert!(!posted.contains(" @everyone"), "{posted}");
    pull.repo().grant("reader", "read");
    let (own, others) =
        (writer.get(review).await.text(), visitor(bot, "reader").await.get(review).await.text());
    for phrase in [
        "As the model wrote it The fee is taken twice",
        "The logged total wraps",
        "Discarded from the draft",
    ] {
        assert!(own.contains(phrase) && !others.contains(phrase), "{phrase}: {own}\n{others}");
    }

    bot.model.script(Stage::Verify, |call| Reply::matching_earlier(call, "taken twice"));
    push(bot, pull, &[BUG, "// Logged.", FLAW]).await;
    let second = newest(writer).await;
    assert_contains(&writer.get(&format!("{second}/draft")).await.text(), "no new finding");
    decide(writer, &second, "publish").await;
    bot.settle().await;
    assert!(pull.inline_comments().len() == 1 && !summary(pull).contains("logged total"));
}

/// Publishing is asked for twice at the same time, and its event is lost.
#[tokio::test]
async fn a_draft_is_published_exactly_once() {
    let HeldReview { bot, pull, writer, review, .. } = HeldReview::new(&[], MAINTAINER).await;
    let (path, publish) = (format!("{review}/preview"), [("decision", "publish")]);
    let form = writer.get(&path).await;
    let (first, second) =
        tokio::join!(writer.submit(&form, &path, &publish), writer.submit(&form, &path, &publish));
    assert_eq!([first.location(), second.location()], [&review, &review]);
    assert_contains(&writer.get(&review).await.body, "data-live");
    bot.lose_events();
    bot.settle().await;

    assert_eq!(posts(&pull), "CHANGES_REQUESTED+2, summary, check failure");
    assert_eq!(writer.submit(&form, &path, &publish).await.location(), review);
    assert!(!writer.get(&review).await.body.contains("data-live"));
}

#[tokio::test]
async fn saving_the_same_form_twice_leads_to_the_preview_each_time() {
    let HeldReview { bot: _bot, writer, review, .. } = HeldReview::new(&[], MAINTAINER).await;
    let (path, fields) = (format!("{review}/draft"), [("summary", "In my words.")]);
    let form = writer.get(&path).await;
    let save = || writer.submit(&form, &path, &fields);
    let (first, second) = tokio::join!(save(), save());
    for saved in [first, second, save().await] {
        assert_eq!(saved.location(), format!("{review}/preview"), "{}", saved.text());
    }
}

#[tokio::test]
async fn a_published_draft_cannot_be_discarded() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let form = held.writer.get(&format!("{}/discard", held.review)).await;
    held.decide("publish").await;
    let refused = held.writer.submit(&form, &format!("{}/preview", held.review), &[]).await;
    assert_eq!(refused.status, 409);
    assert_contains(&refused.text(), "already published this draft");
}

#[tokio::test]
async fn text_that_is_saved_after_the_draft_was_published_comes_back() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let path = format!("{}/draft", held.review);
    let form = held.writer.get(&path).await;
    held.decide("publish").await;
    let refused = held.writer.submit(&form, &path, &[("summary", "Late.")]).await;
    assert_eq!(refused.status, 409);
    assert_contains(&refused.body, ">Late.</textarea>");
    assert_contains(&refused.text(), "already published this draft");
    assert!(!refused.body.contains("Save and preview"));
}

#[tokio::test]
async fn a_draft_is_discarded_only_after_a_confirmation() {
    let HeldReview { bot, pull, writer, review, .. } = HeldReview::new(&[], MAINTAINER).await;
    let preview = writer.get(&format!("{review}/preview")).await;
    let question = writer.get(&preview.find(r#"href="([^"]+)">Discard"#)[0]).await;
    assert_contains(&question.text(), "Discard the draft for acme/shop#1?");
    bot.settle().await;
    assert_eq!(posts(&pull), WAITING);

    writer.submit(&question, &question.find(r#"action="(/reviews[^"]+)""#)[0], &[]).await;
    bot.settle().await;
    assert_eq!(posts(&pull), "check skipped");
}

#[tokio::test]
async fn discarded_findings_are_left_out_of_a_drafts_counts() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let [blocker, flaw] = [0, 1].map(|at| format!("discard-{}", held.ids[at]));
    held.edit(&[(&blocker, "on"), (&flaw, "on")]).await;
    for is_published in [false, true] {
        if is_published {
            held.decide("publish").await;
        }
        let page = held.writer.get(&held.review).await.text();
        assert_contains(&page, "Findings 0 plus 2 discarded");
        assert_contains(&page, "2 discarded findings The fee is taken twice");
        for list in ["/reviews", "/pulls/acme/shop/1"] {
            assert_eq!(held.writer.get(list).await.find(r#"class="risk (\w+)""#), [""; 0]);
        }
    }
}

#[tokio::test]
async fn the_editor_names_the_markdown_that_will_be_posted_as_plain_text() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let page = async |name: &str| held.writer.get(&format!("{}/{name}", held.review)).await.text();
    held.edit(&[("summary", "**Bold**, and `@code`.")]).await;
    assert!(!page("draft").await.contains("The edited text has"));

    held.edit(&[
        ("summary", "Ask @octocat about [this](https://wiki.example)."),
        (&format!("body-{}", held.ids[0]), "a | b\r\n--- | ---\r\n1 | 2"),
    ])
    .await;
    for name in ["draft", "preview"] {
        assert_contains(
            &page(name).await,
            "has links, mentions and tables, which will be posted as plain text",
        );
    }
}

/// This holds even before the webhook of the push arrives. The next draft has the same findings.
#[tokio::test]
async fn a_draft_of_an_old_head_is_not_published() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let HeldReview { bot, pull, writer, review, .. } = &held;
    let form = writer.get(&format!("{review}/preview")).await;
    pull.push(pay(&[BUG, FLAW]).write("notes.txt", "More.\n"));
    held.decide("publish").await;

    assert_eq!(posts(pull), WAITING);
    assert_contains(&writer.get(review).await.text(), "before this draft was published");
    let again =
        writer.submit(&form, &format!("{review}/preview"), &[("decision", "publish")]).await;
    assert_eq!(again.status, 409);
    decide(writer, &newest(writer).await, "publish").await;
    bot.settle().await;
    assert_eq!(posts(pull), "CHANGES_REQUESTED+2, summary, check failure");
}

/// Also checks that a refused form keeps what was typed.
#[tokio::test]
async fn a_stale_form_cannot_save_or_publish_a_draft() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let HeldReview { bot, review, ids, .. } = &held;
    let (other, [draft, preview]) =
        (visitor(bot, AUTHOR).await, ["draft", "preview"].map(|it| format!("{review}/{it}")));
    let stale = other.get(&draft).await;
    held.edit(&[("summary", "First.")]).await;

    assert_eq!(other.submit(&stale, &preview, &[("decision", "publish")]).await.status, 409);
    let refused = other.submit(&stale, &draft, &[("summary", "Second.")]).await;
    assert!(
        refused.status == 409 && refused.body.contains(">Second.</textarea>"),
        "{}",
        refused.text()
    );
    let blank = other
        .submit(&refused, &draft, &[("summary", "Second."), (&format!("title-{}", ids[0]), " ")])
        .await;
    assert!(blank.status == 400 && blank.body.contains(">Second.</textarea>"), "{}", blank.text());
    assert_eq!(other.submit(&refused, &draft, &[("summary", "Second.")]).await.status, 303);
}

/// Discarding their blocker brings no approval, and discarding the draft does not pass the check.
#[tokio::test]
async fn an_author_gains_nothing_by_discarding() {
    for (login, published, discarded) in [
        (MAINTAINER, "APPROVED, summary, check success", "check skipped"),
        (AUTHOR, "summary, check success", WAITING),
    ] {
        let held = HeldReview::new(&[ALWAYS], login).await;
        let [blocker, flaw] = [0, 1].map(|at| format!("discard-{}", held.ids[at]));
        held.edit(&[(&blocker, "on"), (&flaw, "on")]).await;
        held.decide("publish").await;
        assert_eq!(posts(&held.pull), published);

        let held = HeldReview::new(&[], login).await;
        held.decide("discard").await;
        assert_eq!((posts(&held.pull).as_str(), call_counts(&held.bot)), (discarded, (1, 1)));
        assert_contains(
            &held.writer.get("/pulls/acme/shop/1").await.text(),
            "discarded this review",
        );
    }
}

#[tokio::test]
async fn a_writer_who_pushed_gets_no_pass_by_discarding_the_draft() {
    let (bot, pull) = unreviewed(&[HOLD], &[FINE]).await;
    pull.push_as(MAINTAINER, pay(&[BUG]));
    bot.notify_and_settle(&pull, "opened").await;
    let writer = visitor(&bot, MAINTAINER).await;
    decide(&writer, &newest(&writer).await, "discard").await;
    bot.settle().await;
    assert_eq!(posts(&pull), WAITING);
}

/// Also checks that discarding it restores the earlier verdict.
#[tokio::test]
async fn a_draft_can_be_started_for_any_open_pull_request() {
    let (bot, pull) = unreviewed(&[("REVIEW_TRIGGER", "request")], &[BUG]).await;
    let writer = visitor(&bot, MAINTAINER).await;
    assert_eq!(writer.post("/pulls/acme/shop/1", &[("focus", "the rounding")]).await.status, 303);
    bot.settle().await;
    assert_eq!(posts(&pull), WAITING);
    assert_contains(&bot.model.calls_to(Stage::Review)[0].user, "the rounding");
    pull.close();
    assert_eq!(writer.post("/pulls/acme/shop/1", &[]).await.status, 409);

    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let writer = visitor(&bot, MAINTAINER).await;
    bot.model.once(Stage::Review, Reply::review([finding(PAY, 2, FINE)]));
    writer.post("/pulls/acme/shop/1", &[]).await;
    bot.settle().await;
    decide(&writer, &newest(&writer).await, "discard").await;
    bot.settle().await;
    assert_eq!(posts(&pull), "summary, check success, check action_required, check success");
    assert_eq!(call_counts(&bot), (2, 1));
}

#[tokio::test]
async fn a_failure_is_not_held() {
    let (bot, pull) = unreviewed(&[HOLD], &[BUG]).await;
    bot.model.always(Stage::Review, Reply::spend_limit());
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check failure");
}

/// The automatic retry does not keep the draft from being published.
#[tokio::test]
async fn a_failed_review_with_findings_is_held() {
    let bot = Scenario::start(&[HOLD]).await;
    let lines: Vec<_> =
        (0..4000).map(|at| format!("let sum_{at} = add(price_{at}, fee_{at});")).collect();
    let pull = bot
        .github
        .repo("acme/shop", [("a", "1\n")])
        .open([(PAY, format!("{FLAW}\n{}\n", lines.join("\n")).as_str())]);
    bot.model
        .always(Stage::Verify, Reply::confirm(1))
        .always(Stage::Summary, Reply::summary("Adds."));
    bot.model.script(Stage::Review, |call| {
        if call.diff().contains(FLAW) {
            Reply::review([finding(PAY, 1, FLAW).risk("medium")])
        } else {
            Reply::outage()
        }
    });
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), WAITING);

    bot.advance_clock(60 * MINUTE);
    let writer = visitor(&bot, AUTHOR).await;
    decide(&writer, &newest(&writer).await, "publish").await;
    bot.wait(MINUTE).await;
    assert_eq!(posts(&pull), "COMMENTED+1, summary, check failure");
}

#[tokio::test]
async fn a_skip_does_not_pass_in_place_of_a_draft_with_a_blocker() {
    let (bot, pull) = unreviewed(&[HOLD, ("REVIEW_TRIGGER", "request")], &[BUG]).await;
    bot.notify_and_settle(&pull, "opened").await;
    bot.comment(&pull, MAINTAINER, "/review").await;
    push(&bot, &pull, &[BUG, "// Again."]).await;
    assert_eq!(posts(&pull), WAITING);
    assert_eq!(pull.checks()[0].title, "Not reviewed, and an earlier review was not published");

    push(&bot, &pull, &[FINE]).await;
    bot.comment(&pull, MAINTAINER, "/review").await;
    let writer = visitor(&bot, MAINTAINER).await;
    decide(&writer, &newest(&writer).await, "publish").await;
    bot.settle().await;
    push(&bot, &pull, &[FINE, "// Again."]).await;
    assert_eq!(posts(&pull), "summary, check skipped");
}

/// Also checks that discarding it posts nothing.
#[tokio::test]
async fn a_requested_draft_stays_a_draft_after_a_push() {
    for (login, left) in [(MAINTAINER, "check skipped"), (AUTHOR, WAITING)] {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        let writer = visitor(&bot, login).await;
        writer.post("/pulls/acme/shop/1", &[]).await;
        bot.settle().await;
        push(&bot, &pull, &[BUG, FLAW]).await;
        assert_eq!(posts(&pull), WAITING);
        decide(&writer, &newest(&writer).await, "discard").await;
        bot.settle().await;
        assert_eq!(posts(&pull), left);
    }
}

/// Also checks that the list of reviews counts only published findings.
#[tokio::test]
async fn later_rounds_keep_the_edited_summary() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    held.edit(&[("summary", "In my words."), (&format!("discard-{}", held.ids[0]), "on")]).await;
    held.decide("publish").await;
    let listed = held.writer.get("/reviews").await.text();
    assert!(listed.contains("1 medium") && !listed.contains("1 high"), "{listed}");

    let (bot, pull) = (held.bot.restart(&[]).await, held.pull);
    pull.repo().commit([("README.md", "A shop.\n")]);
    pull.force_push(pay(&[BUG, FLAW]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert!(summary(&pull).contains("In my words.") && !summary(&pull).contains("from a draft"));
}

/// Later rounds recognise the finding by that title.
#[tokio::test]
async fn the_title_of_a_secrets_finding_cannot_be_edited() {
    let line = format!("let key = \"{}\";", fake_token());
    let (bot, pull) = reviewed(&[HOLD], &[&line]).await;
    let writer = visitor(&bot, MAINTAINER).await;
    let review = newest(&writer).await;
    let ids =
        writer.get(&format!("{review}/draft")).await.find(r#"name="(title-\w+)"[^>]* readonly"#);
    writer.post(&format!("{review}/draft"), &[(&ids[0], "Oops")]).await;
    decide(&writer, &review, "publish").await;
    bot.settle().await;
    assert!(pull.inline_comments().len() == 1 && !summary(&pull).contains("Oops"));
}

#[tokio::test]
async fn an_expired_draft_can_be_replaced_by_a_new_one() {
    let HeldReview { bot, pull, review, .. } = HeldReview::new(&[], MAINTAINER).await;
    bot.advance_clock(29 * 24 * 60 * MINUTE);
    let writer = visitor(&bot, MAINTAINER).await;
    assert_contains(&writer.get(&format!("{review}/preview")).await.text(), "over four weeks old");
    writer.post("/pulls/acme/shop/1", &[]).await;
    bot.settle().await;
    decide(&writer, &newest(&writer).await, "publish").await;
    bot.settle().await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+2, summary, check cancelled, check failure");
}
