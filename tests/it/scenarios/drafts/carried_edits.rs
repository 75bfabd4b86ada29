//! What happens to a writer's edits when a push replaces their draft.

use nitless_tests::visitor::Page;

use super::*;

const REWORDED: &str = "Charged double";

impl HeldReview {
    /// The fields of the editor that reword the summary and the blocker, and discard the flaw.
    fn typed(&self) -> [(String, &'static str); 3] {
        [
            ("summary".into(), "In my words."),
            (format!("title-{}", self.ids[0]), REWORDED),
            (format!("discard-{}", self.ids[1]), "on"),
        ]
    }

    /// Sends the [`Self::typed`] fields with an editor's form that was opened earlier.
    async fn submit_typed(&self, form: &Page) -> Page {
        let typed = self.typed();
        let fields = typed.each_ref().map(|(name, value)| (name.as_str(), *value));
        self.writer.submit(form, &format!("{}/draft", self.review), &fields).await
    }

    async fn editor(&self) -> Page {
        self.writer.get(&format!("{}/draft", self.review)).await
    }

    /// The author pushes a line above both findings.
    async fn push(&self) {
        push(&self.bot, &self.pull, &["// Moved.", BUG, FLAW]).await;
    }

    /// Publishes the newest draft as it is, and checks that it has the [`Self::typed`] edits.
    async fn assert_edits_are_published(&self) {
        decide(&self.writer, &newest(&self.writer).await, "publish").await;
        self.bot.settle().await;
        assert_eq!(posts(&self.pull), "CHANGES_REQUESTED+1, summary, check failure");
        assert_contains(&self.pull.inline_comments()[0].body, REWORDED);
        assert_contains(&summary(&self.pull), "In my words.");
    }
}

/// A held review whose [`HeldReview::typed`] edits are saved.
async fn edited() -> HeldReview {
    let held = HeldReview::new(&[], MAINTAINER).await;
    assert_eq!(held.submit_typed(&held.editor().await).await.status, 303);
    held
}

async fn newest_editor(held: &HeldReview) -> Page {
    held.writer.get(&format!("{}/draft", newest(&held.writer).await)).await
}

#[tokio::test]
async fn saved_edits_carry_through_several_pushes() {
    let held = edited().await;
    push(&held.bot, &held.pull, &[BUG, FLAW, "// More."]).await;
    held.push().await;
    assert_contains(&newest_editor(&held).await.text(), "Edits were copied from");
    held.assert_edits_are_published().await;
}

#[tokio::test]
async fn text_that_is_typed_during_a_push_appears_in_the_next_draft() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let form = held.editor().await;
    held.push().await;
    let saved = held.submit_typed(&form).await;
    assert_eq!(saved.location(), format!("{}/draft", newest(&held.writer).await));
    assert_contains(&held.writer.get(saved.location()).await.body, ">In my words.</textarea>");
    held.assert_edits_are_published().await;
}

#[tokio::test]
async fn text_that_is_saved_while_the_next_review_runs_is_kept() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let form = held.editor().await;
    held.pull.push(pay(&["// Moved.", BUG, FLAW]));
    held.bot.notify(&held.pull, "synchronize").await;
    let shown = held.writer.get(held.submit_typed(&form).await.location()).await;
    assert_contains(&shown.text(), "Its saved edits are copied to the next draft");
    assert_contains(&shown.body, ">In my words.</textarea>");
    held.bot.settle().await;
    held.assert_edits_are_published().await;
}

#[tokio::test]
async fn publishing_a_replaced_draft_says_that_its_edits_are_kept() {
    let held = edited().await;
    let preview = format!("{}/preview", held.review);
    let form = held.writer.get(&preview).await;
    held.push().await;
    let refused = held.writer.submit(&form, &preview, &[("decision", "publish")]).await;
    assert_contains(&refused.text(), "Its saved edits are copied to the next draft");
    held.assert_edits_are_published().await;
}

#[tokio::test]
async fn late_text_is_offered_together_with_the_next_drafts_own_edits() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let form = held.editor().await;
    held.push().await;
    let next = format!("{}/draft", newest(&held.writer).await);
    held.writer.post(&next, &[("summary", "By a teammate.")]).await;

    let title = format!("title-{}", held.ids[0]);
    let late =
        held.writer.submit(&form, &format!("{}/draft", held.review), &[(&title, REWORDED)]).await;
    assert_eq!(late.find(r#"action="(/reviews[^"]+)""#), [next]);
    assert_contains(&late.body, ">By a teammate.</textarea>");
    assert_contains(&late.body, &format!(r#"value="{REWORDED}""#));
}

#[tokio::test]
async fn an_edit_follows_a_finding_that_the_model_words_differently() {
    let held = edited().await;
    let found = [bug().title("Twice the fee is subtracted"), flaw().title("The cast loses bits")];
    held.bot.model.once(Stage::Review, Reply::review(found));
    held.push().await;
    held.assert_edits_are_published().await;
}

#[tokio::test]
async fn a_discard_does_not_carry_to_a_finding_that_became_more_serious() {
    let held = edited().await;
    held.bot.model.once(Stage::Review, Reply::review([bug(), flaw().risk("critical")]));
    held.push().await;
    let editor = newest_editor(&held).await;
    assert_eq!(editor.find(r#"name="discard-(\w+)" checked"#), [""; 0]);
    assert_contains(&editor.text(), "The logged total wraps Discarded by maintainer.");
}

#[tokio::test]
async fn the_edit_of_a_finding_that_is_gone_is_shown_apart() {
    let held = edited().await;
    push(&held.bot, &held.pull, &[FINE, FLAW]).await;
    let editor = newest_editor(&held).await;
    assert_eq!(editor.find(r#"name="title-\w+" value="([^"]+)""#), ["The logged total wraps"]);
    assert_contains(&editor.text(), &format!("The fee is taken twice Edited title: {REWORDED}"));
}

#[tokio::test]
async fn the_edits_of_a_decided_draft_are_not_copied() {
    for decision in ["publish", "discard"] {
        let held = edited().await;
        held.decide(decision).await;
        held.push().await;
        let editor = newest_editor(&held).await.text();
        assert!(editor.contains("Save and preview") && !editor.contains("copied"), "{editor}");
    }
}
