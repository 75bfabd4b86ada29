//! What `--apply` says when it is done.

use super::*;

#[tokio::test]
async fn apply_lists_the_findings_that_are_left() {
    let project = Project::with_bug();
    project.repo.write("src/steps.rs", numbered("step", 9));
    let wider = "pub fn total(price: u32, fee: u32) -> u32 {\n    let sum = price - fee;";
    let wider = finding("src/pay.rs", 1, wider).title("Nobody may call it").body("It is private.");
    project.finds([
        bug().replacement("let sum = price + fee;"),
        wider.risk("low").replacement("fn total(price: u32, fee: u32) -> u32 {\n    let sum = 0;"),
        finding("src/steps.rs", 5, "let step_5 = 5;").title("Step five is skipped").risk("medium"),
    ]);
    project.model.always(Stage::Verify, Reply::confirm(3));
    insta::assert_snapshot!(project.review(&["--apply"]).await.stderr);
}

#[tokio::test]
async fn apply_says_that_its_edits_are_not_staged() {
    let project = Project::with(&[("src/pay.rs", PAY)]);
    project.repo.write("src/pay.rs", PAY.replace('+', "-")).git(&["add", "--all"]);
    project.finds([bug().replacement("let sum = price + fee;")]);
    let run = project.review(&["--apply", "--staged"]).await;
    assert_contains(&run.stderr, "stage the edits with `git add`");
    assert_lacks(&run.stderr, "by hand");
}

#[tokio::test]
async fn the_review_after_apply_passes_if_the_fix_worked() {
    let (project, fix) = (Project::with_bug(), "let sum = price.saturating_add(fee);");
    project.finds([bug().replacement(fix)]);
    assert_contains(&project.review(&["--apply"]).await.stderr, "Applied 1 fix, with 0 left");
    project.model.script(Stage::Review, move |call| Reply::fixing(call, ("src/pay.rs", fix), []));
    assert_eq!(project.review(&[]).await.status, 0);
}
