//! Signing in and out: through GitHub, or by the operator's link.

use std::time::Duration;

use askama::Template;
use axum::extract::Query;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_forge::github::{Access, OAuth, Person};
use nitless_forge::{ForgeError, Login};
use nitless_store::{Action, Condition, Content, Key, StoreError};
use serde::Deserialize;

use crate::error::{PageError, Result};
use crate::layout::{Layout, render};
use crate::session::{self, SessionId, hash, random, secrets_match};
use crate::viewer::Form;
use crate::{Operator, Site, State};

pub(crate) const LINK_PATH: &str = "/auth/link";
/// The user name recorded for what the operator does on the dashboard after signing in by a link. No GitHub account can
/// have this name.
const OPERATOR: &str = "the operator";
/// The cookie that is set while a person signs in on GitHub. It holds OAuth's PKCE code verifier, and the page to
/// return to.
const SIGN_IN_COOKIE: &str = "journey";
const SIGN_IN_TIMEOUT: Duration = Duration::from_mins(10);

/// How people sign in: through GitHub, or by a link that the operator's server prints.
pub(crate) enum SignInMethod {
    GitHub(GitHubSignIn),
    Link(Operator),
}

/// The OAuth client for signing in through GitHub, and who may do so. If `users` and `organisations` are both empty,
/// anybody may.
pub(crate) struct GitHubSignIn {
    pub(crate) client: OAuth,
    pub(crate) users: Vec<Login>,
    pub(crate) organisations: Vec<Login>,
}

impl GitHubSignIn {
    /// The repositories that a person may see. Fails if the person is not allowed to sign in, or may see none.
    pub(crate) async fn authorize(&self, person: &Person, login: &Login) -> Result<Access> {
        let is_listed = (self.users.is_empty() && self.organisations.is_empty())
            || self.users.contains(login)
            || (!self.organisations.is_empty()
                && person.organisations().await?.iter().any(|it| self.organisations.contains(it)));
        if !is_listed {
            return Err(PageError::Forbidden(
                "Your account is not on the list of people who may sign in. Ask the operator to add you or your organisation.",
            ));
        }
        let access = person.access().await?;
        if access.repos.is_empty() {
            return Err(PageError::Forbidden(
                "You cannot read any repository that Nitless is installed on. Ask a repository's admin for access.",
            ));
        }
        Ok(access)
    }
}

#[derive(Deserialize)]
pub(crate) struct NextQuery {
    #[serde(default)]
    next: String,
}

/// Returns the redirect target `next` if it is a path on this site, or else `/`. A browser would read `//host` and
/// `/\host` as another site.
fn local_path(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[derive(Template)]
#[template(path = "signin.html")]
struct Page<'a> {
    layout: Layout,
    /// The page to go to after signing in. `None` if people do not sign in through GitHub.
    next: Option<&'a str>,
}

pub(crate) async fn show(site: State, Query(query): Query<NextQuery>) -> Response {
    let next = matches!(site.sign_in, SignInMethod::GitHub(_)).then(|| local_path(&query.next));
    render(&Page { layout: Layout::anonymous("Sign in"), next })
}

/// Sends the browser to GitHub to sign in.
pub(crate) async fn start_github_sign_in(
    site: State,
    Query(query): Query<NextQuery>,
) -> Result<Response> {
    let SignInMethod::GitHub(oauth) = &site.sign_in else { return Err(PageError::NotFound) };
    let verifier = random();
    let page = site.github.sign_in_page(&oauth.client, &oauth_state(&verifier), &hash(&verifier));
    let value = format!("{verifier}{}", local_path(&query.next));
    let cookie = site.set_cookie(SIGN_IN_COOKIE, &value, SIGN_IN_TIMEOUT);
    Ok(([cookie], Redirect::to(page.as_str())).into_response())
}

fn oauth_state(verifier: &str) -> String {
    hash(&format!("state {verifier}"))
}

#[derive(Deserialize)]
pub(crate) struct CallbackQuery {
    #[serde(default)]
    state: String,
    code: Option<String>,
}

/// Handles the browser's return from GitHub, and starts a session.
pub(crate) async fn finish_github_sign_in(
    site: State,
    headers: HeaderMap,
    Query(query): Query<CallbackQuery>,
) -> Result<Response> {
    let SignInMethod::GitHub(oauth) = &site.sign_in else { return Err(PageError::NotFound) };
    let cookie = site.cookie(&headers, SIGN_IN_COOKIE).unwrap_or_default();
    let (verifier, next) = cookie.split_at(cookie.find('/').unwrap_or_default());
    if verifier.is_empty() || !secrets_match(&oauth_state(verifier), &query.state) {
        return Err(PageError::Forbidden(
            "This sign-in took too long, or was started in another browser. Sign in again.",
        ));
    }
    let code = query.code.ok_or(PageError::Forbidden("The sign-in was cancelled on GitHub."))?;
    let token =
        site.github.sign_in(&oauth.client, &code, verifier).await.map_err(|error| match error {
            ForgeError::Unauthorized(why) => PageError::Forge(why),
            other => other.into(),
        })?;
    let person = site.github.person(token.clone());
    let login = person.login().await?;
    oauth.authorize(&person, &login).await?;
    start_session(&site, login, Some(token.expose().to_owned()), local_path(next)).await
}

async fn start_session(
    site: &Site,
    login: Login,
    token: Option<String>,
    next: &str,
) -> Result<Response> {
    tracing::info!(login = login.as_str(), "signed in");
    let session_id = SessionId::create(site, login, token).await?;
    let cookie = site.set_cookie(session::COOKIE, &session_id.0, session::LIFETIME);
    Ok(([cookie], Redirect::to(next)).into_response())
}

pub(crate) async fn sign_out(site: State, form: Form) -> Result<Response> {
    form.session_id.end(&site).await?;
    Ok(([site.set_cookie(session::COOKIE, "", Duration::ZERO)], Redirect::to("/signin"))
        .into_response())
}

fn link_key() -> Key {
    Key::new("dashboard", "link")
}

/// Stores a new one-time sign-in link for the dashboard, and shows it to the operator. Fails unless the store's item
/// for the old link meets `condition`. Does nothing if people sign in through GitHub.
pub(crate) async fn replace_link(site: &Site, condition: Condition) -> Result<(), StoreError> {
    let SignInMethod::Link(operator) = &site.sign_in else { return Ok(()) };
    let token = random();
    let put = Action::put(link_key(), Content::new(hash(&token)), condition);
    site.platform.store.write(vec![put]).await?;
    (operator.announce)(&format!("{LINK_PATH}?token={token}"));
    Ok(())
}

#[derive(Deserialize)]
pub(crate) struct LinkQuery {
    #[serde(default)]
    token: String,
}

/// Signs the operator in to the dashboard by the one-time link. The link is then replaced, so only one of two
/// concurrent requests succeeds.
pub(crate) async fn follow_link(site: State, Query(link): Query<LinkQuery>) -> Result<Response> {
    const ALREADY_USED: PageError = PageError::Forbidden(
        "This link has been used or replaced. Open the newest link that the server has printed.",
    );
    let SignInMethod::Link(_) = site.sign_in else { return Err(PageError::NotFound) };
    let stored = site.platform.store.get(&link_key()).await?;
    let stored = stored
        .filter(|item| secrets_match(&item.content.body, &hash(&link.token)))
        .ok_or(ALREADY_USED)?;
    match replace_link(&site, Condition::Revision(stored.revision)).await {
        Err(StoreError::Conflict(_)) => return Err(ALREADY_USED),
        replaced => replaced?,
    }
    start_session(&site, OPERATOR.into(), None, "/").await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_never_redirects_to_another_site() {
        assert_eq!(local_path("/reviews?kind=failed"), "/reviews?kind=failed");
        for next in ["", "//host", "/\\host", "/\t/host", "https://host", "/a\r\nSet-Cookie: b"] {
            assert_eq!(local_path(next), "/");
        }
    }
}
