//! The stories' pull request on a real Gitea, and the tests that only that forge needs.

mod operator;

use nitless_core::{Side, Task};
use nitless_forge::{
    Forge, ForgeError, NewInlineComment, NewReview, PullNumber, Refusal, ReviewEvent,
};
use nitless_settings::{Origin, Problems, Secret, Sources};
use nitless_tests::browser::Browser;
use nitless_tests::gitea::{BOT, Gitea, OWNER, READER, SHOP, WRITER};
use nitless_tests::model::Gate;
use nitless_tests::workspace;
use reqwest::Method;
use serde_json::{Value, json};

use super::*;

pub(super) struct OnGitea {
    server: Server,
    gitea: Gitea,
    _user: Nitless,
}

fn text(value: &Value) -> String {
    value.as_str().expect("text").to_owned()
}

/// A Gitea whose writer has pushed this version of the file.
async fn pushed(text: &str) -> Gitea {
    let gitea = Gitea::start(&FILES).await;
    gitea.clone.write(PAY, text);
    gitea.commit("Add the fee to the total");
    gitea
}

fn head(gitea: &Gitea) -> String {
    gitea.clone.git(&["rev-parse", "HEAD"]).trim().to_owned()
}

async fn posts(gitea: &Gitea) -> Posts {
    // The status is written last, so it is read first.
    let statuses = gitea.get(&format!("/commits/{}/status", head(gitea))).await;
    let mut statuses = statuses["statuses"].as_array().into_iter().flatten();
    let own = statuses.find(|it| it["context"] == "Nitless" && it["status"] != "pending");
    let mut posts = Posts { passes: own.map(|it| it["status"] == "success"), ..Posts::default() };
    for review in gitea.reviews().await.iter().filter(|it| it["state"] != "REQUEST_REVIEW") {
        posts.reviews.push(match text(&review["state"]).as_str() {
            _ if review["dismissed"] == true => "DISMISSED".into(),
            "REQUEST_CHANGES" => "CHANGES_REQUESTED".into(),
            state => state.into(),
        });
        let comments = gitea.list(&format!("/pulls/1/reviews/{}/comments", review["id"])).await;
        let placed = |it: &Value| {
            (text(&it["path"]), it["position"].as_u64().expect("a line"), text(&it["body"]))
        };
        posts.inline.extend(comments.iter().map(placed));
    }
    let comments = gitea.list("/issues/1/comments").await;
    posts.comments = comments
        .iter()
        .filter(|it| it["user"]["login"] == BOT)
        .map(|it| text(&it["body"]))
        .collect();
    posts
}

impl OnGitea {
    async fn titled(model: &ScriptedModel, text: &str, title: &str) -> Self {
        let gitea = pushed(text).await;
        let (user, server) = serve(model, gitea.settings.clone()).await;
        gitea.hook(&server.url("/webhook/gitea")).await;
        gitea.open(title).await;
        Self { server, gitea, _user: user }
    }

    async fn edit(&self, changes: Value) {
        self.gitea.call(WRITER, Method::PATCH, &format!("{SHOP}/pulls/1"), changes).await;
    }
}

impl TestForge for OnGitea {
    async fn open(model: &ScriptedModel, text: &str) -> Self {
        Self::titled(model, text, "Add the fee to the total").await
    }

    fn push_all(&self, files: &[(&str, &str)]) -> impl Future<Output = ()> {
        for (path, text) in files {
            self.gitea.clone.write(path, text);
        }
        self.gitea.commit("Mend the total");
        std::future::ready(())
    }

    async fn rebase(&self, base: &str, text: &str) {
        let Gitea { clone, .. } = &self.gitea;
        clone.git(&["reset", "--quiet", "--hard", "main"]);
        clone.write(PAY, base).commit("Name the module");
        self.gitea.push("HEAD:main");
        self.push(text).await;
    }

    async fn retarget(&self) {
        let branch = json!({"new_branch_name": "release", "old_ref_name": "main"});
        self.gitea.post(WRITER, &format!("{SHOP}/branches"), branch).await;
        self.edit(json!({"base": "release"})).await;
    }

    async fn set_open(&self, is_open: bool) {
        self.edit(json!({"state": if is_open { "open" } else { "closed" }})).await;
    }

    async fn comment(&self, is_writer: bool, body: &str) {
        let login = if is_writer { WRITER } else { READER };
        self.gitea.post(login, &format!("{SHOP}/issues/1/comments"), json!({"body": body})).await;
    }

    async fn report_ci(&self, state: &'static str) {
        let path = format!("{SHOP}/statuses/{}", head(&self.gitea));
        self.gitea.post(OWNER, &path, json!({"context": "tests", "state": state})).await;
    }

    async fn posts(&self) -> Posts {
        posts(&self.gitea).await
    }
}

/// Also checks that suggestions are blocks to copy, that only signed webhooks on Gitea's route are accepted, and that
/// no secret is logged.
#[tokio::test]
async fn the_bot_is_a_requested_reviewer_while_it_works() {
    let (model, gate) = (careful_model(), Gate::default());
    model.once(Stage::Review, Reply::clean().behind(&gate));
    let pull = OnGitea::titled(&model, &pay(FIX), "Add the fee").await;
    let requested =
        async || pull.gitea.reviews().await.iter().any(|it| it["state"] == "REQUEST_REVIEW");
    model.wait_for_calls(1).await;
    assert!(requested().await);
    pull.report_ci("pending").await;
    gate.open();
    pull.until("the verdict is held", |it| it.passes == Some(true)).await;
    assert!(!requested().await);

    let suggestion = json!({"path": PAY, "line": 5, "quote": FIX, "replacement": "    total = fee(price) + price", "title": "Swap"});
    model.always(Stage::Task(Task::Improve), Reply::json(&json!({"suggestions": [suggestion]})));
    pull.comment(true, "/improve").await;
    let posts = pull.until("it suggests", |it| it.says("In place of `shop/pay.py:5`")).await;
    assert_eq!(posts.inline, []);

    let on_githubs_route =
        reqwest::Client::new().post(pull.server.url("/webhook")).send().await.unwrap();
    assert_eq!(on_githubs_route.status(), 404);
    let forged = reqwest::Client::new()
        .post(pull.server.url("/webhook/gitea"))
        .header("X-Gitea-Signature", "00");
    assert_eq!(forged.send().await.unwrap().status(), 401);
    assert!(pull.gitea.settings[1..].iter().all(|(_, secret)| !pull.server.log().contains(secret)));
}

#[tokio::test]
async fn source_that_gitea_shows_as_binary_is_read() {
    let text = pay(BUG) + "GAP = \"\0\"\n";
    let model = careful_model();
    let pull = OnGitea::titled(&model, &text, "Add the fee").await;
    let posts = pull.until("the check ends", |it| it.passes.is_some()).await;
    assert!(posts.passes == Some(false) && posts.says("1 blocking finding"), "{posts:?}");
}

#[tokio::test]
async fn taking_wip_off_the_title_or_adding_the_label_starts_a_review() {
    let model = careful_model();
    let gitea = pushed(&pay(BUG)).await;
    let user = Nitless::default().envs(gitea.settings.clone()).envs(model.env());
    let server = Server::start(&user).await;
    gitea.hook(&server.url("/webhook/gitea")).await;
    gitea.open("WIP: Add the fee").await;
    let pull = OnGitea { server, gitea, _user: user };
    pull.until("it is skipped", |it| it.passes == Some(true)).await;
    pull.edit(json!({"title": "Add the fee"})).await;
    pull.until("it is reviewed", |it| it.passes == Some(false)).await;

    let label = pull
        .gitea
        .post(OWNER, &format!("{SHOP}/labels"), json!({"name": "ai-review", "color": "#000000"}))
        .await;
    pull.gitea
        .post(WRITER, &format!("{SHOP}/issues/1/labels"), json!({"labels": [label["id"]]}))
        .await;
    model.wait_for_calls(3).await;
    eventually("the label is off", async || {
        pull.gitea.list("/issues/1/labels").await.is_empty().then_some(())
    })
    .await;
}

/// Starts a server with these settings, and has the writer open a pull request.
async fn served(model: &ScriptedModel, gitea: Gitea, settings: &[(&str, &str)]) -> OnGitea {
    let user = Nitless::default().envs(gitea.settings.clone()).envs(model.env());
    let user = user.env("REVIEW_DEBOUNCE", "1s").envs(settings.iter().copied());
    let server = Server::start(&user).await;
    gitea.hook(&server.url("/webhook/gitea")).await;
    gitea.open("Add the fee").await;
    OnGitea { server, gitea, _user: user }
}

/// Waits for the head's status to end, and says whether it passes.
async fn passes(pull: &OnGitea) -> bool {
    eventually("the check ends", async || posts(&pull.gitea).await.passes).await
}

#[tokio::test]
async fn an_ignored_authors_pull_request_is_reviewed_once_somebody_else_pushes() {
    let (model, gitea) = (careful_model(), pushed(&pay(FIX)).await);
    let pull = served(&model, gitea, &[("WEBHOOK_IGNORED_AUTHORS", WRITER)]).await;
    assert!(passes(&pull).await);
    pull.push(&pay(BUG)).await;
    assert!(passes(&pull).await && model.calls().is_empty());

    pull.gitea.clone.write("README.md", "A better shop.\n").commit("Praise it");
    pull.gitea.push_as(OWNER, "HEAD:refs/heads/topic/fees");
    assert!(!passes(&pull).await);
}

#[tokio::test]
async fn no_push_counts_as_known_once_the_base_has_been_changed() {
    let pull = OnGitea::open(&careful_model(), &pay(FIX)).await;
    let known_up_to =
        async || forge(&pull.gitea).pushers(PullNumber(1)).await.expect("the timeline").known_up_to;
    let known = eventually("the first push is on the timeline", known_up_to).await;
    assert_eq!(known.as_str(), head(&pull.gitea));
    pull.retarget().await;
    assert_eq!(known_up_to().await, None);
}

#[tokio::test]
async fn a_force_push_of_the_base_that_adds_a_file_to_the_diff_starts_a_round() {
    let (model, gitea) = (careful_model(), Gitea::start(&FILES).await);
    let before = head(&gitea);
    gitea.clone.write(PAY, pay(BUG)).commit("Take the fee");
    gitea.push("HEAD:main");
    gitea.clone.write("README.md", "A better shop.\n");
    gitea.commit("Praise it");
    let pull = served(&model, gitea, &[]).await;
    assert!(passes(&pull).await);
    pull.gitea.push(&format!("{before}:refs/heads/main"));
    pull.until("the bug is found", |it| it.passes == Some(false) && it.inline.len() == 1).await;
}

#[tokio::test]
async fn an_override_stands_until_a_push_changes_an_unread_file() {
    let (model, gitea) = (careful_model(), Gitea::start(&FILES).await);
    gitea.clone.write(PAY, pay(FIX)).write("shop/tax.py", "rate = 1\n");
    gitea.commit("Add the fee");
    let pull = served(&model, gitea, &[("REVIEW_MAX_CHANGED_LINES", "1")]).await;
    assert!(!passes(&pull).await);
    let comment = json!({"body": "/override I read it."});
    pull.gitea.post(OWNER, &format!("{SHOP}/issues/1/comments"), comment).await;
    pull.until("the check passes", |it| it.passes == Some(true)).await;

    pull.gitea.clone.git(&["rm", "--quiet", "shop/tax.py"]);
    pull.gitea.commit("Drop the tax");
    assert!(passes(&pull).await);
    pull.push(&pay(BUG)).await;
    assert!(!passes(&pull).await);
}

#[tokio::test]
async fn a_declined_review_fails_giteas_combined_status() {
    let (model, gitea) = (careful_model(), pushed(&pay(FIX)).await);
    let user = Nitless::default().envs(gitea.settings.clone()).envs(model.env());
    let user = user.env("REVIEW_MAX_CHANGED_LINES", "1");
    let server = Server::start(&user).await;
    gitea.hook(&server.url("/webhook/gitea")).await;
    gitea.open("Add the fee").await;
    eventually("the check ends", async || posts(&gitea).await.passes).await;
    assert_eq!(gitea.get(&format!("/commits/{}/status", head(&gitea))).await["state"], "failure");
}

#[tokio::test]
async fn a_review_with_comments_removes_the_bots_review_request() {
    for (risk, state) in [("medium", "COMMENT"), ("high", "REQUEST_CHANGES")] {
        let model = careful_model();
        model.once(Stage::Review, Reply::review([finding(PAY, 5, BUG).risk(risk)]));
        let pull = OnGitea::open(&model, &pay(BUG)).await;
        pull.until("the check ends", |it| it.passes.is_some()).await;
        let [review] = pull.gitea.reviews().await.try_into().unwrap();
        assert_eq!((&review["state"], &review["comments_count"]), (&json!(state), &json!(1)));
    }
}

#[tokio::test]
async fn a_change_read_right_after_a_rebase_has_none_of_the_bases_commits() {
    let gitea = pushed(&pay(BUG)).await;
    gitea.open("Add the fee").await;
    gitea.clone.git(&["reset", "--quiet", "--hard", "main"]);
    gitea.clone.write("README.md", "A better shop.\n").commit("Praise it");
    gitea.push("HEAD:main");
    gitea.clone.write(PAY, pay(BUG));
    let (forge, head) = (forge(&gitea), gitea.commit("Add the fee").parse().unwrap());
    let read = async || forge.change(PullNumber(1), &head, "main").await.ok();
    let files = eventually("Gitea has the push", read).await.files;
    assert_eq!(files.iter().map(|it| it.path.as_str()).collect::<Vec<_>>(), [PAY]);
}

#[tokio::test]
async fn a_hidden_owners_repository_is_public_only_to_that_owners_repositories() {
    let gitea = Gitea::start(&FILES).await;
    gitea.post(OWNER, "/orgs", json!({"username": "club", "visibility": "limited"})).await;
    gitea.post(OWNER, "/orgs/club/repos", json!({"name": "rules"})).await;
    gitea.post(OWNER, "/orgs/acme/repos", json!({"name": "rules"})).await;
    gitea.call(OWNER, Method::PATCH, "/orgs/acme", json!({"visibility": "limited"})).await;
    for (name, expected) in [("club/rules", false), ("acme/rules", true)] {
        assert_eq!(
            forge(&gitea).external_repo(name.parse().unwrap(), None).is_public().await,
            Ok(expected)
        );
    }
}

#[tokio::test]
async fn a_linked_rule_file_is_followed_with_its_imports() {
    let (model, gitea) = (careful_model(), Gitea::start(&FILES).await);
    let clone = &gitea.clone;
    clone.write("docs/shop.md", "Fees are added. @tax.md").write("docs/tax.md", "Tax comes last.");
    std::os::unix::fs::symlink("../docs/shop.md", clone.path().join("shop/CLAUDE.md")).unwrap();
    clone.commit("Add rules");
    gitea.push("HEAD:main");
    clone.write(PAY, pay(BUG));
    gitea.commit("Add the fee");
    let page = gitea.open("Add the fee").await;
    let user = Nitless::default().envs(gitea.settings.clone()).envs(model.env());
    user.run(&["review", "--pr", &page]).await;
    let prompt = model.calls().remove(0).user;
    assert!(prompt.contains("Fees are added.") && prompt.contains("Tax comes last."), "{prompt}");
}

#[tokio::test]
async fn the_cli_posts_a_review_once() {
    let (model, gitea) = (careful_model(), pushed(&pay(BUG)).await);
    let page = gitea.open("Add the fee").await;
    let user = Nitless::default().envs(gitea.settings.clone()).envs(model.env());
    for _ in 0..2 {
        let run = user.run(&["review", "--pr", &page, "--post"]).await;
        assert_eq!(run.status, 1, "{run:#?}");
    }
    let Posts { reviews, inline, comments, .. } = posts(&gitea).await;
    assert_eq!((reviews.len(), inline.len(), comments.len()), (1, 1, 1));
    assert!(
        inline[0].2.contains("/src/commit/") && !inline[0].2.contains("```suggestion"),
        "{inline:?}"
    );
    assert!(model.calls()[0].user.contains("Add the fee to the total"), "the commits are named");
}

#[tokio::test]
async fn the_cli_deletes_only_its_own_half_posted_review() {
    let (model, gitea) = (careful_model(), pushed(&pay(BUG)).await);
    let page = gitea.open("Add the fee").await;
    let user = Nitless::default().envs(gitea.settings.clone()).envs(model.env());
    for (body, states) in [
        ("A thought of mine.", "PENDING"),
        ("<!-- nitless:finding 12345678 -->\nCut off.", "CHANGES_REQUESTED"),
    ] {
        for review in gitea.reviews().await {
            let path = format!("{SHOP}/pulls/1/reviews/{}", review["id"]);
            gitea.call(BOT, Method::DELETE, &path, Value::Null).await;
        }
        let comments = [json!({"path": PAY, "new_position": 5, "body": body})];
        let opening = format!("<!-- nitless:review {} 1 0 -->", head(&gitea));
        let left = json!({"event": "PENDING", "body": opening, "comments": comments});
        gitea.post(BOT, &format!("{SHOP}/pulls/1/reviews"), left).await;
        user.run(&["review", "--pr", &page, "--post"]).await;
        let Posts { reviews, inline, .. } = posts(&gitea).await;
        assert_eq!((reviews.concat().as_str(), inline.len()), (states, 1));
        assert_eq!(inline[0].2 == body, states == "PENDING");
    }
}

fn forge(gitea: &Gitea) -> std::sync::Arc<dyn Forge> {
    let sources = Sources::default().then(Origin::Environment, gitea.settings.clone());
    let host = nitless_forge::host(&sources, &mut Problems::default()).expect("a host");
    host.forge("acme/shop".parse().expect("a name"), Secret::new(&gitea.settings[2].1))
}

#[tokio::test]
async fn a_review_is_posted_whole_or_not_at_all() {
    let gitea = pushed(&pay(BUG)).await;
    gitea.open("Add the fee").await;
    let forge = forge(&gitea);
    let submit = async |number, event, side, line| {
        let comment = NewInlineComment {
            path: PAY.into(),
            side,
            start_line: line,
            line,
            body: "Ours.".into(),
        };
        let review = NewReview {
            commit: head(&gitea).parse().unwrap(),
            event,
            body: "A review.".into(),
            comments: vec![comment],
        };
        match forge.create_review(PullNumber(number), &review).await {
            Err(ForgeError::Refused { why, .. }) => Some(why),
            other => other.map(|_| None).unwrap(),
        }
    };
    assert_eq!(submit(1, ReviewEvent::Comment, Side::New, 99).await, Some(Refusal::BadAnchor));

    let comments = [json!({"path": PAY, "new_position": 5, "body": "Left over."})];
    let left = json!({"event": "PENDING", "body": "Half done.", "comments": comments});
    gitea.post(BOT, &format!("{SHOP}/pulls/1/reviews"), left).await;
    assert_eq!(submit(1, ReviewEvent::Comment, Side::Old, 5).await, Some(Refusal::PendingReview));
    let pending = forge.own_reviews(PullNumber(1)).await.unwrap().remove(0);
    forge.delete_pending_review(PullNumber(1), pending.id).await.unwrap();
    assert_eq!(submit(1, ReviewEvent::Comment, Side::Old, 5).await, None);
    let [said] = forge.line_comments(PullNumber(1)).await.unwrap().try_into().unwrap();
    assert_eq!(
        (&*said.body, said.place.map(|it| (it.side, it.line))),
        ("Ours.", Some((Side::Old, Some(5))))
    );

    gitea
        .post(
            BOT,
            &format!("{SHOP}/branches"),
            json!({"new_branch_name": "own", "old_ref_name": head(&gitea)}),
        )
        .await;
    gitea
        .post(
            BOT,
            &format!("{SHOP}/pulls"),
            json!({"base": "main", "head": "own", "title": "Ours"}),
        )
        .await;
    assert_eq!(submit(2, ReviewEvent::Approve, Side::New, 5).await, Some(Refusal::OwnPullRequest));
    assert_eq!(forge.own_reviews(PullNumber(2)).await.unwrap(), []);

    forge.add_labels(PullNumber(1), &["bug".into()]).await.unwrap();
    assert_eq!(forge.pull_request(PullNumber(1)).await.unwrap().labels, ["bug"]);
}

#[tokio::test]
#[ignore = "`make pictures` runs it"]
async fn pictures() {
    let model = careful_model();
    let pull = OnGitea::open(&model, &pay(BUG)).await;
    pull.until("the check fails", |it| it.passes == Some(false)).await;
    pull.gitea.call(OWNER, Method::PATCH, SHOP, json!({"private": false})).await;
    let browser = Browser::start().await;
    browser.client.set_window_size(1200, 2000).await.unwrap();
    browser.open(&format!("{}/acme/shop/pulls/1", pull.gitea.url)).await;
    browser.wait_for_text("blocking finding").await;
    let timeline =
        browser.client.find(fantoccini::Locator::Css(".issue-content-left")).await.unwrap();
    std::fs::write(workspace::root().join("docs/gitea.png"), timeline.screenshot().await.unwrap())
        .unwrap();
}

#[tokio::test]
async fn an_author_can_follow_what_the_posts_say() {
    const TRY: &str = "    total = price - fee(price) - 1";
    let model = careful_model();
    let pull = OnGitea::titled(&model, &pay(BUG), "Add the fee").await;
    let posts = pull.until("the check fails", |it| it.passes == Some(false)).await;
    let id = posts.inline[0].2.split(' ').nth(2).expect("an id");
    assert!(posts.inline[0].2.contains(&format!("`/dismiss {id} REASON`")), "{posts:#?}");

    let stands = json!({"id": id, "status": "open", "path": PAY, "quote": TRY, "reason": "It still subtracts."});
    let answer = json!({"summary": "Adds a fee.", "findings": [], "previous": [stands], "mismatch": "It is no tax."});
    model.always(Stage::Review, Reply::json(&answer));
    pull.push(&pay(TRY)).await;
    pull.until("the fix has failed", |it| {
        it.says("It still subtracts.") && it.says("It is no tax.") && it.passes.is_some()
    })
    .await;

    model.always(Stage::Summary, Reply::summary("Adds a fee."));
    pull.edit(json!({"body": "My own words."})).await;
    pull.until("the description is right", |it| !it.says("It is no tax.")).await;

    model.always(
        Stage::Task(Task::Describe),
        Reply::json(&json!({"title": "Fee", "body": "It was lost."})),
    );
    let review = json!({"event": "COMMENT", "body": "/describe apply"});
    pull.gitea.post(OWNER, &format!("{SHOP}/pulls/1/reviews"), review).await;
    pull.until("it describes", |it| it.says("The description now has")).await;
    let description = text(&pull.gitea.get("/pulls/1").await["body"]);
    assert!(description.starts_with("My own words.") && description.contains("It was lost."));

    pull.comment(true, &format!("/dismiss {id}")).await;
    pull.until("the check passes", |it| it.passes == Some(true) && it.says("1 dismissed by")).await;
}
