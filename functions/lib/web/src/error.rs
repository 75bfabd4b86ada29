//! The errors of request handlers, and the page that shows them.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::Refusal;
use nitless_core::Redactor;
use nitless_forge::ForgeError;
use nitless_store::StoreError;

use crate::layout::{Layout, render};

pub(crate) type Result<T, E = PageError> = std::result::Result<T, E>;

/// Why a request failed. Each variant has its own HTTP status and text.
#[derive(Debug)]
pub(crate) enum PageError {
    /// The dashboard is off, because there is no way to sign in.
    Off,
    /// Nobody is signed in. If a path is given, the browser goes to sign in and then returns to that path.
    SignedOut(Option<String>),
    Forbidden(&'static str),
    /// The page does not exist, or this person may not see it.
    NotFound,
    Invalid(String),
    /// The action is no longer possible (HTTP 409), as when the data changed after the page was shown. Holds the reason
    /// to show.
    Conflict(String),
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

impl From<Refusal> for PageError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Failed(error) => error.into(),
            Refusal::Invalid(why) => Self::Invalid(why),
            Refusal::Stale | Refusal::Old | Refusal::Changed | Refusal::Busy => {
                Self::Conflict(refusal.to_string())
            }
        }
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct Page<'a> {
    layout: Layout<'a>,
    error: &'a PageError,
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let (status, title) = match &self {
            Self::SignedOut(Some(next)) => {
                let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
                return Redirect::to(&format!("/signin?next={next}")).into_response();
            }
            Self::SignedOut(None) => (StatusCode::UNAUTHORIZED, "You are signed out"),
            Self::Off => (StatusCode::NOT_FOUND, "The dashboard is off"),
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, "Not allowed"),
            Self::NotFound => (StatusCode::NOT_FOUND, "Not found"),
            Self::Invalid(_) => (StatusCode::BAD_REQUEST, "That did not work"),
            Self::Conflict(_) => (StatusCode::CONFLICT, "Nothing was changed"),
            Self::Forge(_) => (StatusCode::BAD_GATEWAY, "GitHub did not help"),
            Self::Failed => (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong"),
        };
        (status, render(&Page { layout: Layout::anonymous(title), error: &self })).into_response()
    }
}
