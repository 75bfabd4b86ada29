//! What an answer becomes, streamed or not.

use nitless_core::{Finish, Spend};
use nitless_tests::model::{KEY, Reply, ScriptedModel, Stage};
use serde_json::json;

use super::{ANSWER, ask, outcome, with_protocol};

#[tokio::test]
async fn an_answer_arrives_intact_without_its_reasoning() {
    let thought = format!("<think>Perhaps {{\"findings\": []}}</think>\n{ANSWER}");
    for (reply, text, finish) in [
        (Reply::text(ANSWER), ANSWER, Finish::Complete),
        (Reply::text(ANSWER).reasoning("Let me see."), ANSWER, Finish::Complete),
        (Reply::text(thought), ANSWER, Finish::Complete),
        (Reply::text(ANSWER).finish("eos"), ANSWER, Finish::Complete),
        (Reply::text(""), "", Finish::Complete),
        (Reply::text(ANSWER).cut_before("ï"), r#"{"summary": "Na"#, Finish::Cut),
        (Reply::all_reasoning(), "", Finish::Cut),
        (Reply::text("<think>Perhaps {\"findings\": []}").cut(), "", Finish::Cut),
        (Reply::refusal("I will not."), "I will not.", Finish::Refused),
        (Reply::text("{").finish("content_filter"), "{", Finish::Refused),
    ] {
        for streams in [true, false] {
            let (answer, spend) = outcome(reply.clone(), streams).await;
            let answer = answer.map(|it| (it.text, it.finish));
            assert_eq!((answer, spend.calls), (Ok((text.into(), finish)), 1));
        }
    }
}

#[tokio::test]
async fn usage_is_what_the_server_reports_or_nothing() {
    let none = Spend { calls: 1, cost_usd: None, ..Spend::default() };
    let some = Spend { input_tokens: 900, cached_input_tokens: 512, output_tokens: 70, ..none };
    for streams in [true, false] {
        assert_eq!(outcome(Reply::text(ANSWER).usage(900, 512, 70), streams).await.1, some);
        assert_eq!(outcome(Reply::text(ANSWER).no_usage(), streams).await.1, none);
    }
}

#[tokio::test]
async fn streams_are_read_as_different_servers_write_them() {
    let a = r#"{"choices":[{"delta":{"content":"a"},"finish_reason":""}]}"#;
    let b = r#"{"choices":[{"delta":{"content":"b"},"finish_reason":"stop"}]}"#;
    let parts = json!({"choices": [{"delta": {"content": [
        {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
        {"type": "text", "text": "a"},
    ], "reasoning": "hm"}}]});
    let (head, tail) = a.split_at(a.find('[').unwrap());
    for stream in [
        format!(": PROCESSING\n\ndata: {a}\n\n: PROCESSING\n\ndata: {b}\n\ndata: [DONE]\n\n"),
        format!("\u{feff}data:{a}\r\n\r\nevent: message\r\nid: 2\r\ndata:{b}\r\n\r\n"),
        format!("data: {{\"choices\":[],\"prompt_filter_results\":[]}}\n\ndata: {a}\n\ndata: {b}"),
        format!("data: {head}\ndata: {tail}\n\ndata: {b}\n\n"),
        format!("data: {parts}\n\ndata: {b}\n\n"),
        format!("data: {a}\n\ndata: {b}\n\ndata: {{\"usage\": {{\"prompt_tok"),
    ] {
        let (answer, _) = outcome(Reply::raw(200, "text/event-stream", stream.clone()), true).await;
        assert_eq!(
            answer.map(|it| (it.text, it.finish)),
            Ok(("ab".into(), Finish::Complete)),
            "{stream}"
        );
    }
}

#[tokio::test]
async fn our_key_is_taken_out_of_an_answer_even_across_events() {
    let (answer, _) = outcome(Reply::text(format!("key={KEY};")), true).await;
    assert_eq!(answer.unwrap().text, "key=<REDACTED:api-key>;");
}

#[tokio::test]
async fn only_an_answer_past_the_size_limit_is_refused() {
    for streams in [true, false] {
        let (answer, _) = outcome(Reply::text("x".repeat(1 << 20)), streams).await;
        assert_eq!(answer.unwrap().text.len(), 1 << 20);

        let (answer, spend) = outcome(Reply::text("x".repeat(9 << 20)), streams).await;
        assert_eq!(answer.unwrap_err().message, "the model's reply is larger than 8 MiB");
        assert_eq!(spend.calls, 1);
    }
    let endless_line = Reply::raw(200, "text/event-stream", vec![b':'; 9 << 20]);
    assert!(outcome(endless_line, true).await.0.unwrap_err().message.contains("8 MiB"));
}

#[tokio::test]
async fn commentary_is_never_the_answer() {
    let draft = r#"{"summary": "A draft", "findings": []}"#;
    for (reply, text) in [
        (Reply::text(ANSWER), ANSWER),
        (Reply::text(""), ""),
        (Reply::text("").cut(), ""),
        (Reply::calls([("list_folder", "{}")]), ""),
    ] {
        for streams in ["true", "false"] {
            let server = ScriptedModel::start();
            server.always(Stage::Review, reply.clone().commentary(draft));
            let settings = with_protocol("responses", &[("AI_STREAM", streams)]);
            let answer = ask(&server, &settings).await.0.unwrap();
            assert_eq!(answer.text, text);
            assert!(answer.lookup.is_none_or(|lookup| lookup.text == draft));
        }
    }
}
