//! Repositories that the operator has given settings of their own.

use nitless_tests::model::{KEY, ScriptedModel};

use super::*;

/// A service in which the repositories of a pattern have a model's server of their own.
async fn with_own_server(pattern: &str) -> (Scenario, Repo, ScriptedModel) {
    let own = ScriptedModel::start();
    own.always(Stage::Review, Reply::clean());
    let plain =
        format!("{pattern}: {{AI_BASE_URL: '{}'}}\nlax/*: {{REVIEW_TONE: normal}}", own.url());
    let keys = format!("{pattern}: {{AI_API_KEY: '{KEY}'}}");
    let (bot, repo) = shop(&[("REVIEW_OVERRIDES", &plain), ("REVIEW_OVERRIDE_KEYS", &keys)]).await;
    (bot, repo, own)
}

#[tokio::test]
async fn a_renamed_repository_keeps_its_own_server() {
    for (pattern, new_name) in
        [("acme/shop", "acme/store"), ("acme/*", "other/shop"), ("acme/*", "lax/shop")]
    {
        let (bot, repo, own) = with_own_server(pattern).await;
        let pull = repo.open(pay(&[FINE]));
        bot.notify_and_settle(&pull, "opened").await;
        repo.rename(new_name);
        push(&bot, &pull, &[FINE, "done();"]).await;
        assert_eq!((own.calls().len(), bot.model.calls().len()), (2, 0), "{pattern}");
    }
}

#[tokio::test]
async fn a_repository_that_is_transferred_before_its_first_pull_request_keeps_its_own_server() {
    let (bot, repo, own) = with_own_server("acme/*").await;
    nitless_bot::sweep(&bot.platform_of(|roles| &roles.sweep)).await.unwrap();
    bot.run_control().await;
    repo.rename("other/shop");
    bot.notify_and_settle(&repo.open(pay(&[FINE])), "opened").await;
    assert_eq!((own.calls().len(), bot.model.calls().len()), (1, 0));
}

#[tokio::test]
async fn a_former_name_counts_only_while_the_settings_have_it() {
    let (bot, repo, own) = with_own_server("acme/shop").await;
    let pull = repo.open(pay(&[FINE]));
    bot.notify_and_settle(&pull, "opened").await;
    repo.rename("acme/store");
    let bot = bot.restart(&[("REVIEW_OVERRIDES", "acme/site: {REVIEW_PAUSED: true}")]).await;
    push(&bot, &pull, &[FINE, "done();"]).await;
    assert_eq!((own.calls().len(), bot.model.calls().len()), (1, 1));
}

#[tokio::test]
async fn a_rate_limit_pauses_only_the_repositories_that_ask_the_same_models() {
    let (bot, repo, own) = with_own_server("acme/*").await;
    own.once(Stage::Review, Reply::rate_limit().header("retry-after", "600"));
    let others = ["acme/site", "other/site"].map(|name| bot.github.repo(name, pay(&[])));
    let pulls = [&repo, &others[0], &others[1]].map(|repo| repo.open(pay(&[FINE])));
    for pull in &pulls {
        bot.notify_and_wait(pull, "opened").await;
    }
    assert_eq!(pulls.each_ref().map(conclusion), ["in_progress", "in_progress", "success"]);
    assert_eq!(own.calls().len(), 1);
    bot.settle().await;
    assert_eq!(pulls.each_ref().map(conclusion), ["success"; 3]);
}

#[tokio::test]
async fn an_override_that_keeps_the_general_models_shares_their_rate_limit() {
    let (bot, repo) = shop(&[("REVIEW_OVERRIDES", "acme/shop: {REVIEW_APPROVE: always}")]).await;
    bot.model.once(Stage::Review, Reply::rate_limit().header("retry-after", "600"));
    for repo in [repo, bot.github.repo("acme/site", pay(&[]))] {
        bot.notify_and_wait(&repo.open(pay(&[FINE])), "opened").await;
    }
    assert_eq!(bot.model.calls().len(), 1);
}
