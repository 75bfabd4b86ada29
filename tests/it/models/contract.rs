//! What every provider's adapter has to do, streamed and not. Each request is checked against the schema of its
//! provider's SDK.

use std::sync::Arc;

use nitless_core::Model;
use nitless_core::model::{Completion, ErrorKind, Finish, Request, Spend, Tools, Turn};
use nitless_tests::model::{
    AWS_KEYS, KEY, Protocol, Quirks, Reply, SIGNATURE, ScriptedModel, Stage,
};
use serde_json::json;

use super::{ANSWER, request};

const BEDROCK: &str = "eu.anthropic.claude-opus-4-6-v1:0";

/// `AI_PROVIDER`, the protocol that it uses, and a model.
const ADAPTERS: [(&str, Protocol, &str); 12] = [
    ("openai", Protocol::Chat, "gpt"),
    ("azure", Protocol::Chat, "gpt"),
    ("gemini", Protocol::Chat, "gpt"),
    ("deepseek", Protocol::Chat, "gpt"),
    ("openrouter", Protocol::Chat, "gpt"),
    ("huggingface", Protocol::Chat, "gpt"),
    ("ollama", Protocol::Chat, "gpt"),
    ("aicore", Protocol::Chat, "gpt"),
    ("openai", Protocol::Responses, "gpt"),
    ("anthropic", Protocol::Messages, "claude"),
    ("bedrock", Protocol::Converse, BEDROCK),
    ("aicore", Protocol::Converse, "anthropic--claude"),
];

struct Rig {
    server: ScriptedModel,
    client: Arc<dyn Model>,
    provider: &'static str,
    protocol: Protocol,
    /// Whether the replies come as streams.
    streams: bool,
}

impl Rig {
    async fn new(
        (provider, protocol, model): (&'static str, Protocol, &str),
        more: &[(&str, &str)],
    ) -> Self {
        let server = ScriptedModel::start_with(Quirks {
            models: &["gpt", "claude", BEDROCK, "anthropic--claude", "anthropic/claude"],
            key_header: Some(if provider == "azure" { "api-key" } else { "authorization" }),
            // The others' messages have fields that OpenAI's lack.
            has_schema: matches!(provider, "openai" | "azure" | "aicore"),
            extras: if provider == "openrouter" { &["cache_control"] } else { &["thinking"] },
            ..Quirks::default()
        });
        let prices = format!(
            "'{model}': {{context-tokens: 99000, input-per-1m: 1000, cached-input-per-1m: 100, \
             cache-write-per-1m: 2000, output-per-1m: 5000}}"
        );
        let origin = server.url().trim_end_matches("/v1");
        let mut settings = more.to_vec();
        settings.extend([("AI_PROVIDER", provider), ("AI_MODEL", model), ("AI_MODELS", &prices)]);
        settings.extend([("AI_REASONING_ENABLED", "true"), ("REVIEW_MAX_AI_RETRIES", "2")]);
        settings.extend(AWS_KEYS.into_iter().chain([
            ("AICORE_CLIENT_ID", "sb-1!b2|x"),
            ("AICORE_CLIENT_SECRET", KEY),
            ("AICORE_AUTH_URL", origin),
            ("AICORE_API_URL", origin),
        ]));
        settings.extend((protocol == Protocol::Responses).then_some(("AI_PROTOCOL", "responses")));
        settings.extend(matches!(provider, "bedrock" | "aicore").then_some(("AI_API_KEY", "")));
        settings.extend((provider == "aicore").then_some(("AI_BASE_URL", "")));
        let streams = !more.contains(&("AI_STREAM", "false")) && model != "anthropic--claude";
        Self { client: server.connect(&settings).await, server, provider, protocol, streams }
    }

    async fn all(more: &[(&str, &str)]) -> Vec<Self> {
        let mut rigs = Vec::new();
        for adapter in ADAPTERS {
            for streams in ["true", "false"] {
                rigs.push(Self::new(adapter, &[more, &[("AI_STREAM", streams)]].concat()).await);
            }
        }
        rigs
    }

    async fn of(provider: &str, more: &[(&str, &str)]) -> Self {
        Self::new(ADAPTERS.into_iter().rfind(|it| it.0 == provider).expect("an adapter"), more)
            .await
    }

    /// Sends a request, and checks that it uses up exactly these replies.
    async fn ask(
        &self,
        request: &Request,
        replies: &[Reply],
    ) -> (Result<Completion, ErrorKind>, Spend) {
        println!("{}, {:?}, streams: {}", self.provider, self.protocol, self.streams);
        for reply in replies {
            self.server.once(request.stage, reply.clone());
        }
        let (answer, spend) = self.client.complete(request).await;
        let last = self.server.calls().pop().expect("a call");
        assert_eq!(
            (spend.calls, last.protocol, last.streams),
            (replies.len(), self.protocol, self.streams),
            "{answer:?}"
        );
        (answer.map_err(|error| error.kind), spend)
    }

    async fn text(&self, replies: &[Reply]) -> Result<(String, Finish), ErrorKind> {
        self.ask(&request(Stage::Review), replies).await.0.map(|it| (it.text, it.finish))
    }

    /// The last request, as text.
    fn sent(&self) -> String {
        let call = self.server.calls().pop().expect("a call");
        format!("{}{}", call.parameters, call.messages)
    }
}

fn answered() -> (String, Finish) {
    (ANSWER.into(), Finish::Complete)
}

/// Also checks that reasoning is left out, and that the request asks for a format, an effort and caching.
#[tokio::test]
async fn a_plain_answer_is_read_with_its_usage() {
    for rig in Rig::all(&[]).await {
        let reply = Reply::text(ANSWER).reasoning("Hm.").usage(1_500, 500, 100);
        let (answer, spend) = rig.ask(&request(Stage::Review), &[reply]).await;
        let Completion { text, finish, lookup, model, .. } = answer.unwrap();
        assert_eq!(((text, finish), lookup), (answered(), None));
        assert_eq!(model.as_ref(), Some(&rig.client.profile().name));
        let Spend { input_tokens, cached_input_tokens, output_tokens, cost_usd, .. } = spend;
        assert_eq!([input_tokens, cached_input_tokens, output_tokens], [1_500, 500, 100]);
        // Where the fake reports writes to the cache, they are 100 tokens at twice the price.
        let cents = if rig.protocol == Protocol::Chat { "1.55" } else { "1.65" };
        assert_eq!(format!("{:.2}", cost_usd.unwrap()), cents);

        let format = if rig.provider == "deepseek" { "json_object" } else { "json_schema" };
        let caching =
            ["", "prompt_cache_key", "cache_control", "cachePoint"][rig.protocol as usize];
        let sent = rig.sent();
        assert!(
            [format, caching, r#"effort":"medium""#].iter().all(|it| sent.contains(it)),
            "{sent}"
        );
    }
}

/// Also checks the last request, which allows no more tool calls.
#[tokio::test]
async fn a_round_of_tools_is_sent_back_with_its_reasoning() {
    for rig in Rig::all(&[]).await {
        let calls = [("search", json!({"text": "é"})), ("list_folder", json!({}))];
        let reasons = rig.protocol != Protocol::Chat || rig.provider == "deepseek";
        let reply = Reply::calls(calls).reasoning(if reasons { "Look first." } else { "" });
        let mut request = Request { tools: Tools::Offered, ..request(Stage::Review) };
        let lookup = rig.ask(&request, &[reply]).await.0.unwrap().lookup.unwrap();
        let names: Vec<_> = lookup.calls.iter().map(|call| call.name.as_str()).collect();
        assert_eq!(
            (names, &*lookup.calls[0].arguments),
            (vec!["search", "list_folder"], r#"{"text":"é"}"#)
        );

        request.turns.push(Turn { lookup, results: vec!["found".into(), "listed".into()] });
        assert_eq!(rig.ask(&request, &[Reply::text(ANSWER)]).await.0.unwrap().text, ANSWER);
        assert_eq!(rig.server.calls()[1].results, ["found", "listed"]);
        let sent = rig.sent();
        assert_eq!(
            (sent.contains("Look first."), sent.contains(SIGNATURE)),
            (reasons, rig.protocol != Protocol::Chat)
        );

        request.tools = Tools::Spent;
        rig.ask(&request, &[Reply::text(ANSWER)]).await.0.unwrap();
        let is_claude = matches!(rig.protocol, Protocol::Messages | Protocol::Converse);
        let is_open = rig.server.calls()[2].offers_tools();
        assert_eq!((rig.sent().contains("listed"), is_open), (true, is_claude));
    }
}

#[tokio::test]
async fn a_cut_or_refused_answer_is_marked_as_such() {
    for rig in Rig::all(&[]).await {
        assert_eq!(rig.text(&[Reply::text("{").cut()]).await, Ok(("{".into(), Finish::Cut)));
        assert_eq!(rig.text(&[Reply::refusal("No.")]).await, Ok(("No.".into(), Finish::Refused)));
    }
}

#[tokio::test]
async fn a_rate_limit_is_retried_unlike_an_overflow_or_a_spend_limit() {
    for rig in Rig::all(&[]).await {
        assert_eq!(
            rig.text(&[rig.protocol.rate_limit(), Reply::text(ANSWER)]).await,
            Ok(answered())
        );
        assert_eq!(rig.text(&[rig.protocol.overflow()]).await, Err(ErrorKind::ContextOverflow));
        assert_eq!(rig.text(&[rig.protocol.spend_limit()]).await, Err(ErrorKind::SpendLimit));
    }
}

/// Also checks that its tokens are counted.
#[tokio::test]
async fn a_reply_that_breaks_half_way_is_a_transient_error() {
    for rig in Rig::all(&[]).await {
        let half = || Reply::text("{\"summary\": \"Half");
        let in_stream = rig.streams.then(|| half().then_error("server_error", "Overloaded"));
        for broken in [half().then_close(), half().then_reset()].into_iter().chain(in_stream) {
            assert_eq!(rig.text(&[broken.clone(), Reply::text(ANSWER)]).await, Ok(answered()));
            let (answer, spend) = rig.ask(&request(Stage::Review), &[broken.clone(), broken]).await;
            assert_eq!((answer, spend.tokens() > 0), (Err(ErrorKind::Transient), true));
        }
    }
}

#[tokio::test]
async fn a_response_that_is_refused_inside_its_stream_costs_nothing() {
    let (rig, refused) =
        (Rig::of("openai", &[]).await, Reply::text("").then_error("server_error", "Busy"));
    let (answer, spend) = rig.ask(&request(Stage::Review), &[refused.clone(), refused]).await;
    assert_eq!((answer, spend.tokens()), (Err(ErrorKind::Transient), 0));
}

#[tokio::test]
async fn a_stalled_reply_times_out_despite_keep_alives() {
    let rigs = Rig::all(&[("AI_TIMEOUT", "200ms"), ("REVIEW_MAX_AI_RETRIES", "1")]).await;
    let stall = async |rig: &Rig| {
        rig.server.always(Stage::Review, Reply::text("{").then_stall());
        rig.client.complete(&request(Stage::Review)).await.0.unwrap_err().message
    };
    for message in futures::future::join_all(rigs.iter().map(stall)).await {
        assert!(message.contains("AI_TIMEOUT"), "{message}");
    }
}

#[tokio::test]
async fn a_stream_of_empty_or_blank_deltas_counts_as_silence() {
    let rigs = Rig::all(&[("AI_TIMEOUT", "200ms"), ("REVIEW_MAX_AI_RETRIES", "1")]).await;
    for piece in ["", "\n"] {
        let stall = async |rig: &Rig| {
            rig.server.always(Stage::Review, Reply::text("{").then_repeat(piece));
            rig.client.complete(&request(Stage::Review)).await.0.unwrap_err().message
        };
        for message in futures::future::join_all(rigs.iter().map(stall)).await {
            assert!(message.contains("sent nothing for"), "{message}");
        }
    }
}

#[tokio::test]
async fn a_feature_that_a_model_refuses_is_not_sent_again() {
    for (provider, refusal, gone, instead) in [
        (
            "anthropic",
            "adaptive thinking is not supported on this model",
            "adaptive",
            "budget_tokens",
        ),
        ("bedrock", "This model doesn't support the outputConfig field", "textFormat", "one JSON"),
        (
            "bedrock",
            "This model doesn't support the outputConfig.effort field",
            r#"}},"effort""#,
            r#""output_config":{"effort""#,
        ),
        ("bedrock", "your request did not allow prompt caching", "cachePoint", ""),
    ] {
        let rig = Rig::of(provider, &[]).await;
        assert_eq!(
            rig.text(&[rig.protocol.refusal(refusal), Reply::text(ANSWER)]).await,
            Ok(answered())
        );
        rig.text(&[Reply::text(ANSWER)]).await.unwrap();
        assert!(!rig.sent().contains(gone) && rig.sent().contains(instead), "{}", rig.sent());
    }
}

#[tokio::test]
async fn a_refused_effort_level_or_length_is_not_retried() {
    for (refusal, kind) in [
        ("This model does not support effort level 'xhigh'.", ErrorKind::Rejected),
        (
            "input length and `max_tokens` exceed context limit: 9 + 9 > 9",
            ErrorKind::ContextOverflow,
        ),
    ] {
        let rig = Rig::of("anthropic", &[]).await;
        assert_eq!(rig.text(&[rig.protocol.refusal(refusal)]).await, Err(kind));
        assert_eq!(rig.server.calls().len(), 1);
    }
}

#[tokio::test]
async fn openrouter_is_told_to_cache_a_round_of_tools_for_claude_alone() {
    for (model, is_told) in [("anthropic/claude", true), ("gpt", false)] {
        let rig = Rig::new(("openrouter", Protocol::Chat, model), &[]).await;
        rig.server.once(Stage::Review, Reply::calls([("list_files", "{}")]));
        rig.server.once(Stage::Review, Reply::text(ANSWER));
        let mut asked = Request { tools: Tools::Offered, ..request(Stage::Review) };
        let lookup = rig.client.complete(&asked).await.0.unwrap().lookup.unwrap();
        asked.turns.push(Turn { lookup, results: vec!["a.rs".into()] });
        rig.client.complete(&asked).await.0.unwrap();
        assert_eq!(rig.sent().contains(r#""cache_control":{"type":"ephemeral"}"#), is_told);
    }
}

#[tokio::test]
async fn sampling_uses_the_version_of_anthropics_api_that_has_it() {
    let rig = Rig::of("anthropic", &[("AI_MODELS", "claude: {temperature: 0}")]).await;
    rig.text(&[Reply::text(ANSWER)]).await.unwrap();
    assert!(rig.sent().contains(r#""temperature":0"#));
}

/// Also checks that a wrong signature is refused.
#[tokio::test]
async fn bedrock_accepts_a_key_in_place_of_a_signature() {
    let rig = Rig::of("bedrock", &[("AI_API_KEY", KEY)]).await;
    assert_eq!(rig.text(&[Reply::text(ANSWER)]).await, Ok(answered()));
    let rig = Rig::of("bedrock", &[("AWS_SECRET_ACCESS_KEY", "other")]).await;
    assert_eq!(rig.text(&[Reply::text(ANSWER)]).await, Err(ErrorKind::Rejected));
}

#[tokio::test]
async fn only_hugging_face_is_told_whom_to_bill() {
    for (provider, is_told) in [("huggingface", true), ("openrouter", false)] {
        let rig = Rig::of(provider, &[("AI_BILL_TO", "acme")]).await;
        rig.text(&[Reply::text(ANSWER)]).await.unwrap();
        assert_eq!(
            rig.server.calls()[0].headers.get("x-hf-bill-to").is_some_and(|it| it == "acme"),
            is_told
        );
    }
}

/// Also checks the messages for an unknown model and for a wrong secret.
#[tokio::test]
async fn ai_core_replaces_a_revoked_token() {
    let rig = Rig::of("aicore", &[]).await;
    rig.text(&[Reply::text(ANSWER)]).await.unwrap();
    rig.server.revoke_token();
    rig.server.always(Stage::Review, Reply::text(ANSWER));
    let asked = request(Stage::Review);
    for (answer, _) in
        futures::future::join_all([(); 4].map(|()| rig.client.complete(&asked))).await
    {
        assert_eq!(answer.unwrap().text, ANSWER);
    }

    for (setting, phrase) in [
        (
            ("AI_MODEL", "absent"),
            r#"has no running deployment of `absent` in the resource group `default`; it runs ["gpt""#,
        ),
        (("AICORE_CLIENT_SECRET", "wrong"), "AI Core gave no token"),
    ] {
        let rig = Rig::of("aicore", &[setting]).await;
        let error = rig.client.complete(&request(Stage::Review)).await.0.unwrap_err();
        assert!(error.message.contains(phrase), "{error}");
    }
}
