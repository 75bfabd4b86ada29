//! The model client against a scripted server.

mod choice;
mod contract;
mod costs;
mod families;
mod faults;
mod headers;
mod ollama;
mod refusals;
mod replies;
mod requests;
mod reviews;
mod silence;

use nitless_core::model::{Completion, ModelError, Request, Spend};
use nitless_tests::model::{Quirks, Reply, ScriptedModel, Stage};

const SCHEMA: &str = r#"{"type": "object", "additionalProperties": false,
    "required": ["summary"], "properties": {"summary": {"type": "string"}}}"#;
const ANSWER: &str = r#"{"summary": "Naïve 加算 🦀, with \"quotes\" and data: [DONE]"}"#;

fn request(stage: Stage) -> Request {
    Request::new(stage, "Review the change.".into(), "+ let {{ total }} = `é`;\r\n".into(), SCHEMA)
}

/// A server that answers every call that it accepts.
fn answering(quirks: Quirks) -> ScriptedModel {
    let server = ScriptedModel::start_with(quirks);
    for stage in [Stage::Review, Stage::Verify, Stage::Summary] {
        server.always(stage, Reply::text(ANSWER));
    }
    server
}

/// Makes one review call with a fresh client, and checks that its every request was counted.
async fn ask(
    server: &ScriptedModel,
    settings: &[(&str, &str)],
) -> (Result<Completion, ModelError>, Spend) {
    let before = server.calls().len();
    let (result, spend) = server.connect(settings).await.complete(&request(Stage::Review)).await;
    assert_eq!(spend.calls, server.calls().len() - before);
    (result, spend)
}

/// Gives one reply to every try of a call, from a server that streams or does not.
async fn outcome(reply: Reply, streams: bool) -> (Result<Completion, ModelError>, Spend) {
    let server = ScriptedModel::start_with(Quirks { streams, ..Quirks::default() });
    ask(server.always(Stage::Review, reply), &[]).await
}

/// The settings in `more`, and the one that chooses a protocol.
fn with_protocol<'a>(protocol: &'a str, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    [more, &[("AI_PROTOCOL", protocol)]].concat()
}
