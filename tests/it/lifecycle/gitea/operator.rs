//! What an operator does for a Gitea: `doctor`, and a stack.

use nitless_tests::aws::Stack;
use nitless_tests::operator::pass_probes;

use super::*;
use crate::doctor::assert_problem;

/// Also checks that `setup` and `rerun`, which need a GitHub App, refuse to run.
#[tokio::test]
async fn doctor_reports_each_problem_with_the_bots_account() {
    let (model, gitea) = (careful_model(), Gitea::start(&FILES).await);
    pass_probes(&model);
    let (user, _server) = serve(&model, gitea.settings.clone()).await;
    let data = Server::data(&user);
    let doctor = async |settings: &[(&'static str, &str)]| {
        let doctor = Nitless::default().envs(gitea.settings.clone()).envs(model.env());
        let doctor = doctor.envs(settings.iter().copied());
        doctor.run(&["doctor", "--data", data.to_str().unwrap()]).await
    };
    let correct = doctor(&[]).await;
    assert!(correct.status == 0 && !correct.stdout.contains(['✗', '!']), "{}", correct.stdout);

    for (number, (name, scopes, expected)) in [
        ("GITEA_TOKEN", "write:repository read:issue read:user", ["✗ Token", "lacks write:issue"]),
        (
            "GITEA_TOKEN",
            "write:repository write:issue read:organization",
            ["✗ Token", "lacks read:user"],
        ),
        ("GITEA_READ_TOKEN", "read:issue", ["✗ Read token", "lacks read:repository"]),
        (
            "GITEA_READ_TOKEN",
            "read:issue read:organization write:repository",
            ["✗ Read token", "has write:repository"],
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let token =
            json!({"name": number.to_string(), "scopes": scopes.split(' ').collect::<Vec<_>>()});
        let token = gitea.post(BOT, &format!("/users/{BOT}/tokens"), token).await;
        let fix = format!("config set {name}");
        assert_problem(
            &doctor(&[(name, &text(&token["sha1"]))]).await,
            [expected[0], expected[1], &fix],
        );
    }
    let unknown = doctor(&[("GITEA_TOKEN", &"0".repeat(40))]).await;
    assert_problem(&unknown, ["✗ Token", "401", "config set GITEA_TOKEN"]);
    let down = doctor(&[("GITEA_URL", "http://127.0.0.1:1")]).await;
    assert_problem(&down, ["✗ Token", "Gitea", "check GITEA_URL"]);

    let team = json!({"name": "devs", "includes_all_repositories": true, "units_map": {"repo.code": "write"}});
    let team = gitea.post(OWNER, "/orgs/acme/teams", team).await;
    let join = async |login| {
        gitea
            .call(
                OWNER,
                Method::PUT,
                &format!("/teams/{}/members/{login}", team["id"]),
                Value::Null,
            )
            .await;
    };
    assert_problem(&doctor(&[]).await, ["✗ Teams", "acme/devs", "add the bot"]);
    join(BOT).await;
    assert_eq!(doctor(&[]).await.status, 0);
    assert_eq!(forge(&gitea).can_push(&READER.into()).await, Ok(false));
    join(READER).await;
    assert_eq!(forge(&gitea).can_push(&READER.into()).await, Ok(true));

    let place = format!("{SHOP}/collaborators/{BOT}");
    gitea.call(OWNER, Method::PUT, &place, json!({"permission": "write"})).await;
    assert_problem(&doctor(&[]).await, ["✗ Repositories", "no repository", "administrator"]);
    gitea.post(BOT, "/user/repos", json!({"name": "own"})).await;
    assert_problem(&doctor(&[]).await, ["! Repositories", "acme/shop", "administrator"]);

    for command in ["setup", "rerun"] {
        assert!(user.run(&[command]).await.refusal().contains("GITEA_URL is set"));
    }
}

#[tokio::test]
async fn a_stack_reviews_pull_requests_from_gitea() {
    let (model, gitea, stack) = (careful_model(), pushed(&pay(BUG)).await, Stack::deploy().await);
    let settings = gitea.settings.iter().cloned().chain(model.env());
    let settings =
        settings.chain([("REVIEW_APPROVE", "writers".into()), ("REVIEW_DEBOUNCE", "0".into())]);
    let settings: Vec<_> = settings.map(|(name, value)| format!("{name}={value}")).collect();
    let command = ["config", "set", "--stack=nitless"].into_iter();
    let command: Vec<_> = command.chain(settings.iter().map(String::as_str)).collect();
    let run = Nitless::default().envs(stack.ministack.operator()).run(&command).await;
    assert_eq!(run.status, 0, "{run:#?}");
    let mut stored = stack.stored().await;
    stored.retain(|path| path.contains("GITEA"));
    assert_eq!(
        stored.join(" "),
        "control/GITEA_READ_TOKEN* control/GITEA_TOKEN* ingress/GITEA_WEBHOOK_SECRET* settings/GITEA_URL"
    );

    let until = async |what, holds: fn(&Posts) -> bool| {
        eventually(what, async || Some(posts(&gitea).await).filter(holds)).await
    };
    gitea.hook(&format!("{}/gitea", stack.webhook_url())).await;
    gitea.open("Add the fee").await;
    let [(path, line, _)] =
        until("the check fails", |it| it.passes == Some(false)).await.inline.try_into().unwrap();
    assert_eq!((&*path, line), (PAY, 5));

    gitea.clone.write(PAY, pay(FIX));
    let status = format!("{SHOP}/statuses/{}", gitea.commit("Mend the total"));
    gitea.post(OWNER, &status, json!({"context": "tests", "state": "success"})).await;
    assert_eq!(until("it approves", Posts::is_approved).await.reviews, ["DISMISSED", "APPROVED"]);
}
