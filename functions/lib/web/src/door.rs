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

use crate::frame::{Frame, show as render};
use crate::problem::{Problem, Result};
use crate::session::{self, Ticket, hash, is_same, random};
use crate::viewer::Form;
use crate::{Operator, Site, State};

pub(crate) const LINK_PATH: &str = "/auth/link";
/// The name that the operator's decisions are recorded under. No account can have it.
const OPERATOR: &str = "the operator";
/// Holds a sign-in that has left for GitHub: PKCE's verifier, and the page to come back to.
const JOURNEY: &str = "journey";
const JOURNEY_LASTS: Duration = Duration::from_mins(10);

/// How people get in.
pub(crate) enum Door {
    GitHub(Guests),
    Link(Operator),
}

/// Those who may come in through GitHub.
pub(crate) struct Guests {
    pub(crate) client: OAuth,
    pub(crate) users: Vec<Login>,
    pub(crate) organisations: Vec<Login>,
}

impl Door {
    /// What every session's key is made with.
    pub(crate) fn secret(&self) -> &str {
        match self {
            Self::GitHub(guests) => guests.client.secret.expose(),
            Self::Link(_) => "",
        }
    }
}

impl Guests {
    /// What somebody may see, if they may come in at all.
    pub(crate) async fn admit(&self, person: &Person, login: &Login) -> Result<Access> {
        let is_listed = self.users.is_empty() && self.organisations.is_empty()
            || self.users.contains(login)
            || !self.organisations.is_empty()
                && person.organisations().await?.iter().any(|it| self.organisations.contains(it));
        if !is_listed {
            return Err(Problem::Forbidden(
                "The operator has not listed you, or an organisation of yours.",
            ));
        }
        let access = person.access().await?;
        if access.repos.is_empty() {
            return Err(Problem::Forbidden(
                "You have access to no repository that the App is installed on.",
            ));
        }
        Ok(access)
    }
}

#[derive(Deserialize)]
pub(crate) struct Onward {
    #[serde(default)]
    next: String,
}

/// A path of ours. A browser would take `//host` and `/\host` for another site.
fn local(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[derive(Template)]
#[template(path = "signin.html")]
struct Page<'a> {
    frame: Frame<'a>,
    /// Where to go afterwards, if there is a way through GitHub.
    next: Option<&'a str>,
}

pub(crate) async fn show(site: State, Query(onward): Query<Onward>) -> Response {
    let next = matches!(site.door, Door::GitHub(_)).then(|| local(&onward.next));
    render(&Page { frame: Frame::bare("Sign in"), next })
}

pub(crate) async fn depart(site: State, Query(onward): Query<Onward>) -> Result<Response> {
    let Door::GitHub(guests) = &site.door else { return Err(Problem::NotFound) };
    let verifier = random();
    let page = site.github.sign_in_page(&guests.client, &state_of(&verifier), &hash(&verifier));
    let journey =
        site.set_cookie(JOURNEY, &format!("{verifier}{}", local(&onward.next)), JOURNEY_LASTS);
    Ok(([journey], Redirect::to(page.as_str())).into_response())
}

fn state_of(verifier: &str) -> String {
    hash(&format!("state {verifier}"))
}

#[derive(Deserialize)]
pub(crate) struct Arrival {
    #[serde(default)]
    state: String,
    code: Option<String>,
}

pub(crate) async fn arrive(
    site: State,
    headers: HeaderMap,
    Query(arrival): Query<Arrival>,
) -> Result<Response> {
    let Door::GitHub(guests) = &site.door else { return Err(Problem::NotFound) };
    let journey = site.cookie(&headers, JOURNEY).unwrap_or_default();
    let (verifier, next) = journey.split_at(journey.find('/').unwrap_or_default());
    if verifier.is_empty() || !is_same(&state_of(verifier), &arrival.state) {
        return Err(Problem::Forbidden(
            "This sign-in was not begun in this browser, or took too long.",
        ));
    }
    let code = arrival.code.ok_or(Problem::Forbidden("The sign-in was cancelled on GitHub."))?;
    let token =
        site.github.sign_in(&guests.client, &code, verifier).await.map_err(
            |error| match error {
                ForgeError::Unauthorized(why) => Problem::Forge(why),
                other => other.into(),
            },
        )?;
    let person = site.github.person(token.clone());
    let login = person.login().await?;
    guests.admit(&person, &login).await?;
    enter(&site, login, Some(token.expose().to_owned()), local(next)).await
}

async fn enter(site: &Site, login: Login, token: Option<String>, next: &str) -> Result<Response> {
    tracing::info!(login = login.as_str(), "signed in");
    let ticket = Ticket::issue(site, login, token).await?;
    let cookie = site.set_cookie(session::COOKIE, &ticket.0, session::LIFETIME);
    Ok(([cookie], Redirect::to(next)).into_response())
}

pub(crate) async fn leave(site: State, form: Form) -> Result<Response> {
    form.ticket.end(&site).await?;
    Ok(([site.set_cookie(session::COOKIE, "", Duration::ZERO)], Redirect::to("/signin"))
        .into_response())
}

fn link_key() -> Key {
    Key::new("dashboard", "link")
}

/// Replaces the operator's link, on a condition.
pub(crate) async fn invite(site: &Site, condition: Condition) -> Result<(), StoreError> {
    let Door::Link(operator) = &site.door else { return Ok(()) };
    let token = random();
    site.platform
        .store
        .write(vec![Action::put(link_key(), Content::new(hash(&token)), condition)])
        .await?;
    (operator.announce)(&format!("{LINK_PATH}?token={token}"));
    Ok(())
}

#[derive(Deserialize)]
pub(crate) struct Link {
    #[serde(default)]
    token: String,
}

/// Whoever replaces the link has used it, so of two who race with it only one gets in.
pub(crate) async fn follow_link(site: State, Query(link): Query<Link>) -> Result<Response> {
    const SPENT: Problem = Problem::Forbidden(
        "This link has been used or replaced. The server has printed a newer one.",
    );
    let Door::Link(_) = site.door else { return Err(Problem::NotFound) };
    let stored = site.platform.store.get(&link_key()).await?;
    let stored =
        stored.filter(|item| is_same(&item.content.body, &hash(&link.token))).ok_or(SPENT)?;
    match invite(&site, Condition::Revision(stored.revision)).await {
        Err(StoreError::Conflict(_)) => return Err(SPENT),
        replaced => replaced?,
    }
    enter(&site, OPERATOR.into(), None, "/").await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_leads_on_to_no_other_site() {
        assert_eq!(local("/reviews?kind=failed"), "/reviews?kind=failed");
        for next in ["", "//host", "/\\host", "/\t/host", "https://host", "/a\r\nSet-Cookie: b"] {
            assert_eq!(local(next), "/");
        }
    }
}
