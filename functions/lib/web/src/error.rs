//! The errors of request handlers, and the page that shows them.

use askama::Template;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::Refusal;
use nitless_core::Redactor;
use nitless_forge::ForgeError;
use nitless_store::StoreError;

use crate::State;
use crate::layout::{Layout, SignedIn, render};
use crate::viewer::signed_in_account;

pub(crate) type Result<T, E = PageError> = std::result::Result<T, E>;

/// Why a request failed. Each variant has its own HTTP status and text.
#[derive(Debug, Clone)]
pub(crate) enum PageError {
    /// The dashboard is off, because there is no way to sign in.
    Off,
    /// Nobody is signed in. If a path is given, the browser goes to sign in and then returns to that path.
    SignedOut(Option<String>),
    Forbidden(&'static str),
    /// The page does not exist, or this person may not see it.
    NotFound,
    Invalid(String),
    /// The action is no longer possible (HTTP 409), as when the data changed after the page was shown.
    Conflict {
        why: String,
        /// The path of the dashboard page of the pull request that the action was for.
        pull_page: String,
    },
    Forge(String),
    /// An internal error, whose cause is in the log.
    Failed,
}

impl From<nitless_bot::Error> for PageError {
    fn from(error: nitless_bot::Error) -> Self {
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause:?}"));
        let text = format!("{error}{}", cause.unwrap_or_default());
        tracing::error!("{}", Redactor::default().text(&text));
        Self::Failed
    }
}

impl From<StoreError> for PageError {
    fn from(error: StoreError) -> Self {
        nitless_bot::Error::from(error).into()
    }
}

impl From<ForgeError> for PageError {
    fn from(error: ForgeError) -> Self {
        match error {
            // The person has revoked their token.
            ForgeError::Unauthorized(_) => Self::SignedOut(None),
            other => Self::Forge(other.to_string()),
        }
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct Page<'a> {
    layout: Layout,
    error: &'a PageError,
}

impl PageError {
    /// The error for a refused action on the pull request whose dashboard page has the path `pull_page`.
    pub(crate) fn refused(refusal: Refusal, pull_page: String) -> Self {
        match refusal {
            Refusal::Failed(error) => error.into(),
            Refusal::Invalid(why) => Self::Invalid(why),
            Refusal::NotFound => Self::NotFound,
            other => Self::Conflict { why: other.to_string(), pull_page },
        }
    }

    /// Renders the error's page. It has the navigation bar if an `account` is signed in.
    fn to_response(&self, account: Option<SignedIn>) -> Response {
        let (status, title) = match self {
            Self::SignedOut(Some(next)) => {
                let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
                return Redirect::to(&format!("/signin?next={next}")).into_response();
            }
            Self::SignedOut(None) => (StatusCode::UNAUTHORIZED, "You are signed out"),
            Self::Off => (StatusCode::NOT_FOUND, "The dashboard is off"),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, "Not allowed"),
            Self::NotFound => (StatusCode::NOT_FOUND, "Not found"),
            Self::Invalid(_) => (StatusCode::BAD_REQUEST, "Invalid request"),
            Self::Conflict { .. } => (StatusCode::CONFLICT, "Your request was not carried out"),
            Self::Forge(_) => (StatusCode::BAD_GATEWAY, "A request to GitHub failed"),
            Self::Failed => (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong"),
        };
        let layout = Layout { account, ..Layout::anonymous(title) };
        (status, render(&Page { layout, error: self })).into_response()
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let mut response = self.to_response(None);
        response.extensions_mut().insert(self);
        response
    }
}

/// Middleware that adds the navigation bar to an error page, if somebody is signed in. It also replaces axum's own
/// plain answers, such as for a path that it cannot parse, with an error page.
pub(crate) async fn complete_error_page(site: State, request: Request, next: Next) -> Response {
    let headers = request.headers().clone();
    let mut response = next.run(request).await;
    let is_html = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    let error = match response.extensions_mut().remove::<PageError>() {
        Some(PageError::SignedOut(_)) => return response,
        Some(error) => error,
        None if response.status().is_client_error() && !is_html => {
            PageError::Invalid("This address is not valid. Check it for typing mistakes.".into())
        }
        None => return response,
    };
    error.to_response(signed_in_account(&site, &headers).await)
}
