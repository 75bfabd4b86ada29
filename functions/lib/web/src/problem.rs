//! Why a request gets no page of its own, and the page that says so.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::Refusal;
use nitless_core::redact::Redactor;
use nitless_forge::ForgeError;
use nitless_store::StoreError;

use crate::frame::{Frame, show};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Problem {
    /// There is no way to sign in.
    Off,
    /// There is no session. With a path, the browser goes to sign in and then comes back to it.
    SignedOut(Option<String>),
    Forbidden(&'static str),
    /// It does not exist, or is not this person's to see.
    NotFound,
    Invalid(String),
    /// Things have changed since the page was shown.
    Conflict(String),
    Forge(String),
    /// The cause is in the log.
    Failed,
}

impl From<nitless_bot::Error> for Problem {
    fn from(error: nitless_bot::Error) -> Self {
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause:?}"));
        tracing::error!(
            "{}",
            Redactor::default().text(&format!("{error}{}", cause.unwrap_or_default()))
        );
        Self::Failed
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        nitless_bot::Error::from(error).into()
    }
}

impl From<ForgeError> for Problem {
    fn from(error: ForgeError) -> Self {
        match error {
            // The person has taken their token back.
            ForgeError::Unauthorized(_) => Self::SignedOut(None),
            other => Self::Forge(other.to_string()),
        }
    }
}

impl From<Refusal> for Problem {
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
#[template(path = "problem.html")]
struct Page<'a> {
    frame: Frame<'a>,
    problem: &'a Problem,
}

impl IntoResponse for Problem {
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
        (status, show(&Page { frame: Frame::bare(title), problem: &self })).into_response()
    }
}
