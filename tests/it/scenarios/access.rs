//! Who gets into the dashboard, and what they can see and change there.

use nitless_store::{Action, Condition, Content, Key};
use nitless_tests::visitor::Page;
use nitless_web::DashboardConfig;

use super::*;

const HOLD: (&str, &str) = ("REVIEW_HOLD", "true");

fn pages(review: &str) -> [String; 7] {
    [
        "/",
        "/reviews",
        "/findings",
        "/help",
        "/pulls/acme/shop/1",
        review,
        &format!("{review}/draft"),
    ]
    .map(Into::into)
}

/// Also checks the security headers of each answer.
#[tokio::test]
async fn a_signed_out_visitor_is_shown_nothing() {
    let (bot, _pull) = reviewed(&[HOLD], &[BUG]).await;
    let review = newest(&visitor(&bot, MAINTAINER).await).await;
    let stranger = Visitor::new(&bot.dashboard(ADDRESS, &[]));
    for path in pages(&review) {
        let page = stranger.get(&path).await;
        assert!(page.status == 303 && page.location().starts_with("/signin?next=%2F"), "{page:?}");
    }
    for (path, status) in
        [("/api/usage.csv", 401), ("/signin", 200), ("/nowhere", 404), ("/auth/link", 404)]
    {
        let Page { status: found, headers, .. } = stranger.get(path).await;
        let policy = headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
        assert_eq!((found, headers["cache-control"].to_str().unwrap()), (status, "no-store"));
    }
    assert_eq!(
        stranger.post(&format!("{review}/preview"), &[("decision", "publish")]).await.status,
        401
    );
}

#[tokio::test]
async fn the_dashboard_is_off_without_a_way_to_sign_in() {
    let (bot, _) = shop(&[]).await;
    let config =
        DashboardConfig::read(&bot.github.sources(&[]), &mut nitless_settings::Problems::default());
    let visitor =
        Visitor::new(&config.unwrap().start(bot.platform_of(|roles| &roles.dashboard), None));
    for path in ["/", "/signin", "/auth/link", "/api/usage.json"] {
        let page = visitor.get(path).await;
        assert!(page.status == 404 && page.text().contains("The dashboard is off"), "{page:?}");
    }
}

#[tokio::test]
async fn a_repository_without_access_looks_as_if_it_did_not_exist() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    pull.repo().make_public();
    bot.comment(&pull, MAINTAINER, "/remember A private lesson.").await;
    let site = bot.github.repo("acme/site", pay(&[]));
    site.grant("outsider", "admin");
    bot.notify_and_settle(&site.open(pay(&[FINE])), "opened").await;
    let (insider, outsider) = (visitor(&bot, MAINTAINER).await, visitor(&bot, "outsider").await);

    for path in ["/", "/reviews", "/findings", "/api/usage.json", "/api/usage.csv"] {
        let [inside, outside] = [insider.get(path).await.body, outsider.get(path).await.body];
        assert!(inside.contains("acme/shop") && !inside.contains("acme/site"), "{path}");
        assert!(!outside.contains("acme/shop") && !outside.contains("private lesson"), "{path}");
    }
    assert_contains(&outsider.get("/").await.text(), "tokens in 1 call");
    let (review, missing) = (newest(&insider).await, outsider.get("/pulls/acme/none/1").await);
    for path in [
        &review,
        "/pulls/acme/shop/1",
        "/?repository=acme/shop",
        "/api/usage.csv?repository=acme/shop",
    ] {
        let page = outsider.get(path).await;
        assert_eq!((page.status, &page.body), (404, &missing.body), "{path}");
    }
    let own = outsider.get("/help").await;
    assert_eq!(outsider.submit(&own, "/pulls/acme/shop/1", &[]).await.status, 404);
}

/// Also checks that a form needs the visitor's own CSRF token.
#[tokio::test]
async fn only_a_current_writer_can_change_anything() {
    let (bot, pull) = reviewed(&[HOLD], &[BUG]).await;
    pull.repo().grant("reader", "triage");
    let (reader, writer) = (visitor(&bot, "reader").await, visitor(&bot, MAINTAINER).await);
    let review = newest(&reader).await;
    let (shown, preview) = (reader.get(&review).await, format!("{review}/preview"));
    assert!(
        !shown.body.contains("taken twice")
            && !reader.get("/reviews").await.body.contains("1 high")
    );
    for path in [&preview, &format!("{review}/discard"), "/findings/acme/shop/00000000"] {
        assert_eq!(reader.get(path).await.status, 403, "{path}");
    }
    for path in
        [&preview, &format!("{review}/draft"), "/pulls/acme/shop/1", "/findings/acme/shop/00000000"]
    {
        assert_eq!(
            reader.submit(&shown, path, &[("decision", "publish")]).await.status,
            403,
            "{path}"
        );
    }

    let form = writer.get(&preview).await;
    assert_eq!(
        writer.submit(&shown, &preview, &[("decision", "publish")]).await.status,
        403,
        "another's token"
    );
    assert_eq!(
        writer.submit(&form, &preview, &[("csrf", ""), ("decision", "publish")]).await.status,
        403
    );
    pull.repo().grant(MAINTAINER, "read");
    assert_eq!(writer.submit(&form, &preview, &[("decision", "publish")]).await.status, 403);
    bot.settle().await;
    assert!(pull.reviews().is_empty());

    pull.repo().grant("reader", "none");
    bot.advance_clock(5 * MINUTE);
    assert_eq!(reader.get(&review).await.status, 403);
}

#[tokio::test]
async fn the_allowlists_admit_only_listed_people_who_have_a_repository() {
    let (bot, repo) = shop(&[]).await;
    for (login, state) in [("member", "active"), ("invited", "pending"), ("idle", "active")] {
        bot.github.join(login, "Acme", state);
    }
    for login in ["member", "invited", "listed"] {
        repo.grant(login, "read");
    }
    let lists = [("DASHBOARD_ALLOWED_USERS", "Listed"), ("DASHBOARD_ALLOWED_ORGS", "other, acme")];
    let dashboard = bot.dashboard(ADDRESS, &lists);
    for (login, status) in
        [("member", 303), ("listed", 303), ("invited", 403), (MAINTAINER, 403), ("idle", 403)]
    {
        let visitor = Visitor::new(&dashboard);
        let back = visitor.go_to_github(&bot.github, Some(login)).await;
        assert_eq!(visitor.get(&back).await.status, status, "{login}");
        assert_eq!(
            visitor.get("/api/usage.json").await.status,
            if status == 303 { 200 } else { 401 }
        );
    }
}

#[tokio::test]
async fn a_sign_in_works_once_in_the_browser_that_began_it() {
    let (bot, _) = shop(&[]).await;
    let dashboard = bot.dashboard(ADDRESS, &[]);
    let (one, other) = (Visitor::new(&dashboard), Visitor::new(&dashboard));
    let back = one.go_to_github(&bot.github, Some(MAINTAINER)).await;
    assert_contains(&other.get(&back).await.text(), "started in another browser");
    let cancelled = other.go_to_github(&bot.github, None).await;
    assert_contains(&other.get(&back).await.text(), "started in another browser");
    assert_contains(&other.get(&cancelled).await.text(), "cancelled");

    let cookie = one.get(&back).await.headers["set-cookie"].to_str().unwrap().to_owned();
    for part in ["__Host-nitless-session=", "HttpOnly", "SameSite=Lax", "Secure", "Max-Age=28800"] {
        assert_contains(&cookie, part);
    }
    assert_contains(&one.get(&back).await.text(), "bad_verification_code");
}

/// A restart does not end it. A new client secret, an expired token and a sign-out do.
#[tokio::test]
async fn a_session_lasts_until_it_expires_or_is_revoked() {
    let (bot, _) = shop(&[]).await;
    let is_in = async |visitor: &Visitor| visitor.get("/api/usage.json").await.status == 200;
    let restarted = visitor(&bot, MAINTAINER).await.at(&bot.dashboard(ADDRESS, &[]));
    bot.advance_clock(479 * MINUTE);
    assert!(is_in(&restarted).await);
    bot.advance_clock(MINUTE);
    assert!(!is_in(&restarted).await);

    let rotated = bot.dashboard(ADDRESS, &[("GITHUB_CLIENT_SECRET", "another")]);
    assert!(!is_in(&visitor(&bot, MAINTAINER).await.at(&rotated)).await);
    let revoked = visitor(&bot, MAINTAINER).await;
    bot.github.expire_tokens();
    assert!(!is_in(&revoked).await);

    let leaving = visitor(&bot, MAINTAINER).await;
    assert_eq!(
        leaving.submit(&leaving.get("/").await, "/signout", &[]).await.location(),
        "/signin"
    );
    assert!(!is_in(&leaving).await);
}

#[tokio::test]
async fn a_stored_session_cannot_be_read_or_forged() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
    use sha2::{Digest, Sha256};

    let (bot, _) = shop(&[]).await;
    let visitor = Visitor::new(&bot.dashboard(ADDRESS, &[]));
    let entered = visitor.get(&visitor.go_to_github(&bot.github, Some(MAINTAINER)).await).await;
    let ticket = entered.headers["set-cookie"].to_str().unwrap().split(['=', ';']).nth(1).unwrap();
    let key = Key::new(format!("session#{}", BASE64.encode(Sha256::digest(ticket))), "session");
    let sealed = BASE64.decode(bot.store.get(&key).await.unwrap().unwrap().content.body).unwrap();
    assert!(!String::from_utf8_lossy(&sealed).contains(MAINTAINER));

    let plain = r#"{"login": "maintainer", "token": null, "expires_at": "2999-01-01T00:00:00Z"}"#;
    bot.store
        .write(vec![Action::put(key, Content::new(BASE64.encode(plain)), Condition::Any)])
        .await
        .unwrap();
    assert_eq!(visitor.get("/api/usage.json").await.status, 401);
}

#[tokio::test]
async fn a_repository_on_a_later_page_of_a_visitors_list_is_shown() {
    let (bot, _) = shop(&[]).await;
    let repos: Vec<_> =
        (0..101).map(|at| bot.github.repo(&format!("acme/z-{at:03}"), pay(&[]))).collect();
    bot.notify_and_settle(&repos[100].open(pay(&[BUG])), "opened").await;
    assert_contains(&visitor(&bot, "author").await.get("/reviews").await.text(), "acme/z-100#1");
}

/// GitHub answers the outsider itself, so only the page before it can say why.
#[tokio::test]
async fn the_sign_in_page_says_whom_a_private_app_refuses() {
    let (bot, _pull) = reviewed(&[], &[BUG]).await;
    bot.github.change_app(|app| app.organisation = Some("acme".into()));
    bot.github.join(MAINTAINER, "acme", "active");
    visitor(&bot, MAINTAINER).await;

    let outsider = Visitor::new(&bot.dashboard(ADDRESS, &[]));
    let departure = outsider.get("/auth/github").await;
    assert_eq!(reqwest::get(departure.location()).await.unwrap().status(), 404);
    let page = outsider.get("/signin").await.text();
    assert!(page.contains("only members of the organisation that owns it"), "{page}");
}
