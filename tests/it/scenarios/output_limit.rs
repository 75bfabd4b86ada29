//! A reasoning model's output limit, under the daily limit and the monthly budget.

use nitless_tests::scenario::posts;

use super::{FINE, unreviewed};

#[tokio::test]
async fn a_small_budget_lowers_the_output_limit() {
    let entry = "scripted-model: {context-tokens: 200000, input-per-1m: 1, output-per-1m: 100}";
    for (allowance, limit) in [
        (("REVIEW_DAILY_TOKEN_LIMIT", "20000"), 8_192),
        (("REVIEW_MONTHLY_BUDGET_USD", "2"), 8_192),
        (("REVIEW_MONTHLY_BUDGET_USD", "4"), 32_000),
    ] {
        let settings = [("AI_REASONING_ENABLED", "true"), ("AI_MODELS", entry), allowance];
        let (bot, pull) = unreviewed(&settings, &[FINE]).await;
        bot.notify_and_settle(&pull, "opened").await;
        assert!(posts(&pull).ends_with("check success"), "{allowance:?}: {}", posts(&pull));
        assert_eq!(bot.model.calls()[0].parameters["max_tokens"], limit);
    }
}
