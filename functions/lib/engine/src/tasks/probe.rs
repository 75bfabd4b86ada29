//! Finds out, with one small exchange, whether a model can do what a review asks of it.

use askama::Template;
use nitless_core::model::{ErrorKind, Finish, ModelError, Request, Stage, Tools, Turn, render};
use nitless_core::{Model, Redactor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::answer::{self, Answer, Fields, schema};

const PATH: &str = "probe.txt";
/// The word that a tool returns in the test call to a model. An answer with it shows that tools work.
const WORD: &str = "marmalade";

/// Whether a model can use tools, as found by a test call that it answered in valid JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolUse {
    /// The model called a tool and used the result.
    Works,
    /// The model's server does not accept tools.
    Refused,
    /// In the test call, the model called no tool, or did not use the tool's result.
    Ignored,
}

/// What a test call has found out about one configured model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelCheck {
    /// The tested model's role and name, as shown to the operator.
    pub name: String,
    pub result: Result<ToolUse, ProbeError>,
}

/// Why a model cannot review. A variant's text is the cause, as the server gave it if possible.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum ProbeError {
    /// The settings for the tested model do not match what its server offers.
    #[error("{0}")]
    Settings(String),
    /// The model's server did not answer the test call, or is down.
    #[error("{0}")]
    Unreachable(String),
    /// The model's server refused the test call because of its rate limit.
    #[error("{0}")]
    RateLimited(String),
    /// The account with the model's provider is out of credit.
    #[error("{0}")]
    SpendLimit(String),
    /// The model's server refused the test call, for a reason other than a rate limit or lack of credit.
    #[error("{0}")]
    Rejected(String),
    /// The model reached its output limit before it answered.
    #[error("its answer was cut at the output limit")]
    Cut,
    /// The model's reply is not the JSON that was asked for.
    #[error("it did not answer in the JSON that was asked for")]
    Unreadable,
}

impl From<ModelError> for ProbeError {
    fn from(error: ModelError) -> Self {
        let cause = Redactor::default().text(&error.to_string()).into_owned();
        match error.kind {
            ErrorKind::Transient => Self::Unreachable(cause),
            ErrorKind::RateLimited(_) => Self::RateLimited(cause),
            ErrorKind::SpendLimit => Self::SpendLimit(cause),
            _ => Self::Rejected(cause),
        }
    }
}

#[derive(Template)]
#[template(path = "probe.system.md")]
struct System;

#[derive(Template)]
#[template(path = "probe.user.md")]
struct User {
    path: &'static str,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ProbeAnswer {
    word: String,
}

impl Answer for ProbeAnswer {
    const KEY: &'static str = "word";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        Self::deserialize(fields.object).ok()
    }

    fn is_empty(&self) -> bool {
        self.word.is_empty()
    }
}

/// Tests whether a model can answer in JSON and use tools, by asking it for a word that only a tool returns. This takes
/// at most three model calls.
pub async fn probe(model: &dyn Model) -> Result<ToolUse, ProbeError> {
    let (system, user) = (render(&System), render(&User { path: PATH }).into());
    let mut request = Request::new(Stage::Probe, system, user, schema::of::<ProbeAnswer>());
    request.tools = Tools::Offered;
    let mut reply = model.complete(&request).await.0?;
    if let Some(lookup) = reply.lookup {
        request.turns.push(Turn { results: vec![WORD.into(); lookup.calls.len()], lookup });
        request.tools = Tools::Spent;
        reply = model.complete(&request).await.0?;
    }
    // Some models are only told that the tools are closed, and can still call one.
    if reply.lookup.is_some() {
        reply = model.complete(&request.without_tools()).await.0?;
    }
    match answer::parse::<ProbeAnswer>(&reply.text, reply.finish, &Redactor::default()) {
        Some(_) if reply.lacked_tools => Ok(ToolUse::Refused),
        Some((answer, _)) if answer.word.to_lowercase().contains(WORD) => Ok(ToolUse::Works),
        Some((_, false)) => Ok(ToolUse::Ignored),
        _ if reply.finish == Finish::Cut => Err(ProbeError::Cut),
        _ => Err(ProbeError::Unreadable),
    }
}
