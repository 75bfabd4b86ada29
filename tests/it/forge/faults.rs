//! Outages, limits and answers that cannot be trusted.

use std::net::TcpListener;
use std::time::Duration;

use nitless_forge::{ForgeError, ReviewEvent};
use nitless_tests::github::{FakeGitHub, FaultBuilder};

use super::{Setup, assert_fails, review};

#[tokio::test]
async fn a_read_is_tried_three_times() {
    let (setup, pull) = Setup::with_pull(&[]);
    setup.github.on("GET", "/pulls/1").fail(503);
    setup.github.on("GET", "/pulls/1").store_then_hang_up();
    assert_eq!(setup.forge.pull_request(pull.number()).await.unwrap().head, pull.head());

    setup.github.on("GET", "/pulls/1").always().fail(500);
    assert_eq!(
        setup.forge.pull_request(pull.number()).await,
        Err(ForgeError::Unavailable(
            "GitHub answered 500 to GET /repos/acme/shop/pulls/1: Something went wrong".into()
        ))
    );
    assert_eq!(setup.github.count("GET", "/pulls/1"), 6);
}

#[tokio::test]
async fn a_create_with_an_unknown_outcome_is_not_repeated() {
    let faults: [(fn(FaultBuilder), usize); 4] = [
        (|next| next.store_then_fail(502), 1),
        (FaultBuilder::store_then_hang_up, 1),
        (|next| next.store_then_garble("<html>"), 1),
        (|next| next.fail(503), 0),
    ];
    for (fault, stored) in faults {
        let (setup, pull) = Setup::with_pull(&[]);
        let (forge, number) = (&setup.forge, pull.number());
        fault(setup.github.on("POST", "/reviews"));
        fault(setup.github.on("POST", "/comments"));

        let new = review(&pull, ReviewEvent::Comment, &[]);
        assert_fails!(forge.create_review(number, &new).await, ForgeError::MaybeApplied(_));
        assert_fails!(forge.create_comment(number, "Hello").await, ForgeError::MaybeApplied(_));
        assert_eq!(setup.github.count("POST", "/1/*"), 2);
        assert_eq!(forge.own_reviews(number).await.unwrap().len(), stored);
        assert_eq!(forge.own_comments(number).await.unwrap().len(), stored);
    }
}

#[tokio::test]
async fn a_create_that_times_out_may_be_stored_later() {
    let (setup, pull) = Setup::with_pull(&[]);
    let token = setup.github.user_token("maintainer");
    let impatient = setup.forge_with(&token, &[("HTTP_REQUEST_TIMEOUT", "2s")]);
    let held = setup.github.on("POST", "/comments").hold();
    assert_fails!(
        impatient.create_comment(pull.number(), "Hello").await,
        ForgeError::MaybeApplied(why) if why.contains("timed out")
    );
    assert_eq!(pull.comments(), []);
    held.release().await;
    assert_eq!((pull.comments().len(), setup.github.count("POST", "/comments")), (1, 1));
}

#[tokio::test]
async fn a_create_that_never_connected_is_known_not_to_be_stored() {
    let (setup, pull) = Setup::with_pull(&[]);
    // This socket takes the connection and never starts TLS.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", silent.local_addr().unwrap());
    let forge =
        setup.forge_with("token", &[("GITHUB_API_URL", &url), ("HTTP_CONNECT_TIMEOUT", "50ms")]);
    assert_fails!(
        forge.create_comment(pull.number(), "Hello").await,
        ForgeError::Unavailable(why) if why.starts_with("cannot connect to GitHub at 127.0.0.1:")
    );
}

#[tokio::test]
async fn only_a_short_rate_limit_is_waited_out() {
    let (setup, pull) = Setup::with_pull(&[]);
    let write = || setup.forge.create_comment(pull.number(), "Hello");
    let limited = |seconds| Err(ForgeError::RateLimited { wait: Duration::from_secs(seconds) });
    setup.github.on("POST", "/comments").rate_limit(1);
    write().await.unwrap();
    setup.github.on("POST", "/comments").rate_limit(90);
    assert_eq!(write().await, limited(90));
    setup.github.on("POST", "/comments").always().rate_limit(1);
    assert_eq!(write().await, limited(1));
    assert_eq!((pull.comments().len(), setup.github.count("POST", "/comments")), (1, 2 + 1 + 3));
}

#[tokio::test]
async fn neither_a_redirect_nor_a_link_takes_a_token_to_another_host() {
    let (setup, pull) = Setup::with_pull(&[]);
    let other = FakeGitHub::start();
    let elsewhere = other.api_url() + "/repos/acme/shop/issues/1/comments?page=2";
    setup.github.on("GET", "/comments").redirect(&elsewhere);
    assert_fails!(setup.forge.own_comments(pull.number()).await, ForgeError::Refused { .. });

    setup.github.on("GET", "/comments").link(&format!("<{elsewhere}>; rel=\"next\""));
    assert_eq!(setup.forge.own_comments(pull.number()).await, Ok(vec![]));
    assert_eq!(setup.github.requests().last().unwrap().url.query(), Some("page=2"));
    assert_eq!(other.requests().len(), 0);
}

#[tokio::test]
async fn an_endless_response_is_cut_off() {
    let (setup, pull) = Setup::with_pull(&[]);
    setup.github.on("GET", "/reviews").always().redirect("reviews");
    assert_fails!(setup.forge.own_reviews(pull.number()).await, ForgeError::Refused { .. });

    setup.github.on("GET", "/comments").always().link("<comments?page=1>; rel=\"next\"");
    assert_fails!(
        setup.forge.own_comments(pull.number()).await,
        ForgeError::Unavailable(why) if why.contains("over 200 pages")
    );

    setup.github.on("GET", "/pulls/1").store_then_garble(vec![b'x'; 65 << 20]);
    assert_fails!(
        setup.forge.pull_request(pull.number()).await,
        ForgeError::Unavailable(why) if why.contains("over 64 MiB")
    );
}
