//! Finds out, with one small exchange, whether a model can do what a review asks of it.

use askama::Template;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Model;
use crate::answer::{self, Answer};
use crate::model::{Finish, ModelError, Request, Stage, Tools, Turn};
use crate::prompt::render;
use crate::redact::Redactor;

const PATH: &str = "probe.txt";
/// Only the tool's result says this.
const WORD: &str = "marmalade";

/// What a model that answers in JSON makes of tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolUse {
    /// It called one, and used the result.
    Works,
    /// Its server takes none.
    Refused,
    /// It called none, or took no notice of the result.
    Ignored,
}

/// Why a model cannot review.
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    /// It could not be asked.
    #[error(transparent)]
    Unreachable(#[from] ModelError),
    /// It reached its output limit first.
    #[error("its answer was cut at the output limit")]
    Cut,
    /// It said something other than the answer.
    #[error("it did not answer in the JSON that was asked for")]
    Unreadable,
}

#[derive(Template)]
#[template(path = "probe.system.md")]
struct System;

#[derive(Template)]
#[template(path = "probe.user.md")]
struct User {
    path: &'static str,
}

#[derive(Default, Serialize, Deserialize)]
struct ProbeAnswer {
    word: String,
}

impl Answer for ProbeAnswer {
    const SCHEMA: &'static str = include_str!("../schemas/probe.json");
    const KEY: &'static str = "word";

    fn from_json(object: &Value, _: &Redactor) -> Option<Self> {
        Self::deserialize(object).ok()
    }

    fn is_empty(&self) -> bool {
        self.word.is_empty()
    }

    fn absorb(&mut self, later: Self) {
        *self = later;
    }
}

/// Asks for a word that only a tool can tell. It takes two calls at most.
pub async fn probe(model: &dyn Model) -> Result<ToolUse, Unfit> {
    let (system, user) = (render(&System), render(&User { path: PATH }));
    let mut request = Request::new(Stage::Probe, system, user, ProbeAnswer::SCHEMA);
    request.tools = Tools::Offered;
    let mut reply = model.complete(&request).await.0?;
    if let Some(lookup) = reply.lookup {
        request.turns.push(Turn { results: vec![WORD.into(); lookup.calls.len()], lookup });
        request.tools = Tools::Spent;
        reply = model.complete(&request).await.0?;
    }
    match answer::parse::<ProbeAnswer>(&reply.text, reply.finish, &Redactor::default()) {
        Some(_) if reply.lacked_tools => Ok(ToolUse::Refused),
        Some((answer, _)) if answer.word.to_lowercase().contains(WORD) => Ok(ToolUse::Works),
        Some((_, false)) => Ok(ToolUse::Ignored),
        _ if reply.finish == Finish::Cut => Err(Unfit::Cut),
        _ => Err(Unfit::Unreadable),
    }
}
