//! The probe of `nitless doctor --stack`. The operator's machine could not see any of these problems by itself.

use nitless_tests::cli::Nitless;
use nitless_tests::model::Stage;
use nitless_tests::operator::pass_probes;
use nitless_tests::shop::Shop;

use super::deployed;
use super::operator::Operator;
use crate::doctor::assert_problem;

const NOWHERE: &str = "http://127.0.0.1:1";

/// One story, since each deployment is slow.
#[tokio::test]
async fn a_probe_names_the_hop_that_fails() {
    let shop = Shop::open();
    pass_probes(&shop.model);
    let stack = deployed(&shop).await;
    shop.github.set_webhook_url(&format!("{}/webhook", stack.url()));
    let user = Nitless::default().envs(stack.ministack.operator());
    let operator @ Operator { shop, stack, .. } = &Operator { shop, stack, user };

    let run = operator.doctor().await;
    let hops = run.stdout.lines().skip_while(|line| !line.contains("Ingress"));
    let hops = hops
        .collect::<Vec<_>>()
        .join("\n")
        .replace(shop.model.url().trim_end_matches("/v1"), "URL");
    insta::assert_snapshot!(hops);
    assert_eq!((run.status, shop.model.calls_to(Stage::Probe).len()), (0, 2), "{run:#?}");

    for (function, variable, expected) in [
        ("Control", "GITHUB_API_URL", ["✗ Control", "could not read acme/shop", "from AWS"]),
        ("Review", "GITHUB_API_URL", ["✗ Review", "could not read acme/shop", "from AWS"]),
        ("Review", "AI_BASE_URL", ["✗ Model", "the reviewer", "its address"]),
    ] {
        stack.set_variable(function, variable, NOWHERE).await;
        let run = operator.doctor().await;
        assert_problem(&run, expected);
        assert!(run.stdout.contains("✓ Return"), "{}", run.stdout);
        stack.set_variable(function, variable, "").await;
    }

    for (function, expected) in [
        ("review", ["✗ Return", "send to the events queue: AccessDenied", "deploy again"]),
        ("control", ["✗ Control", "send to the work queue: AccessDenied", "deploy again"]),
        ("ingress", ["✗ Ingress", "did not queue the probe", "/nitless/ingress"]),
    ] {
        stack.ministack.deny(Some((function, "SendMessage")));
        assert_problem(&operator.doctor().await, expected);
    }
    stack.ministack.deny(None);

    stack.set_variable("Review", "AI_TIMEOUT", "a value that stops its start").await;
    let run = operator.doctor().await;
    assert_problem(&run, ["✗ Review", "did not take the probe", "/nitless/review"]);
    assert!(run.stdout.contains("- Model"), "{}", run.stdout);
}
