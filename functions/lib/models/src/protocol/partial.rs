//! Collects an answer while it arrives, in a form that is the same for every protocol.

use nitless_core::model::{Completion, Finish, Request, Spend};
use serde::Deserialize;

use super::{Protocol, Reader};
use crate::failure::{Billed, Failure};
use crate::transport::{Events, Reply, check_size};

/// The longest model name that is taken from a server's reply. A longer name is ignored.
const MAX_NAME_BYTES: usize = 100;

/// The part of a model's answer that has arrived so far, with its token counts.
#[derive(Default)]
pub(crate) struct PartialAnswer {
    pub(super) text: String,
    pub(super) refusal: String,
    /// Whether a content filter (a guardrail) in the operator's account at the provider stopped the answer.
    pub(super) is_blocked: bool,
    pub(super) has_begun: bool,
    pub(super) finish: Option<Finish>,
    /// The token counts that the model's server has reported for this request so far.
    pub(super) spend: Spend,
    /// How many input tokens the server wrote to its cache.
    pub(crate) cache_writes: usize,
    /// The model's name, as the server reports it.
    pub(super) model: Option<String>,
    /// How many bytes of reasoning and tool calls are held in memory.
    pub(super) held_bytes: usize,
    split_usage: SplitUsage,
}

/// The token counts of Anthropic's Messages and Bedrock's Converse, which count cached input apart from the rest.
#[derive(Default, Clone, Copy, Deserialize)]
pub(super) struct SplitUsage {
    #[serde(rename = "input_tokens", alias = "inputTokens")]
    fresh: Option<usize>,
    #[serde(rename = "cache_creation_input_tokens", alias = "cacheWriteInputTokens")]
    written: Option<usize>,
    #[serde(rename = "cache_read_input_tokens", alias = "cacheReadInputTokens")]
    read: Option<usize>,
    #[serde(rename = "output_tokens", alias = "outputTokens")]
    output: Option<usize>,
}

/// How many input tokens were read from the cache and written to it, in OpenAI's protocols.
#[derive(Default, Deserialize)]
pub(super) struct CacheUsage {
    pub(super) cached_tokens: Option<usize>,
    pub(super) cache_write_tokens: Option<usize>,
}

impl PartialAnswer {
    /// The tokens that a request to a model used. They are estimated if it failed before the server reported them all.
    /// `output_limit` is the output that is counted for a failure that is [`Billed::OutputLimit`].
    pub(crate) fn spend(
        &self,
        request: &Request,
        failure: Option<&Failure>,
        output_limit: usize,
    ) -> Spend {
        let Some(Failure { billed, .. }) = failure else { return self.spend };
        let has_usage = self.spend.tokens() > 0;
        let was_not_billed = *billed == Billed::Nothing && !self.has_begun;
        if was_not_billed || (has_usage && self.finish.is_some()) {
            return self.spend;
        }
        let estimate = request.estimate(&self.text);
        let written =
            if *billed == Billed::OutputLimit { output_limit } else { estimate.output_tokens };
        let known = if has_usage { self.spend } else { estimate };
        Spend { output_tokens: known.output_tokens.max(written), estimated: true, ..known }
    }

    /// Records the token counts of a Messages or Converse reply. In a stream, a later count replaces an earlier one,
    /// and a missing count keeps its value.
    pub(super) fn add_split_usage(&mut self, new: SplitUsage) {
        let old = self.split_usage;
        self.split_usage = SplitUsage {
            fresh: new.fresh.or(old.fresh),
            written: new.written.or(old.written),
            read: new.read.or(old.read),
            output: new.output.or(old.output),
        };
        let SplitUsage { fresh, written, read, output } = self.split_usage;
        let [fresh, written, read] = [fresh, written, read].map(Option::unwrap_or_default);
        self.cache_writes = written;
        self.spend = Spend {
            input_tokens: fresh.saturating_add(written).saturating_add(read),
            cached_input_tokens: read,
            output_tokens: output.unwrap_or_default(),
            ..Spend::default()
        };
    }

    /// Reads the model's answer from an HTTP reply with a success status. The body may still hold an error.
    pub(crate) async fn read(
        &mut self,
        protocol: Protocol,
        reply: Reply,
    ) -> Result<Completion, Failure> {
        let mut reader = protocol.reader();
        match reply.into_events() {
            Ok(events) => self.read_stream(&mut *reader, events).await?,
            Err(reply) => reader.read_body(&reply.body().await?, self)?,
        }
        if !self.has_begun && self.finish.is_none() {
            return Err(Failure::transient("the model's server replied with no answer in it"));
        }
        // This is not reported as a refusal, which would send the code to the fallback and so bypass the guardrail.
        if self.is_blocked {
            let message = format!("the account's guardrail blocked the call: {}", self.text);
            return Err(Failure::account_error(message));
        }
        let completion = if self.refusal.is_empty() {
            let text = without_reasoning(&self.text);
            let finish = self.finish.unwrap_or(Finish::Complete);
            Completion { lookup: reader.lookup(text), ..Completion::new(text, finish) }
        } else {
            Completion::new(&self.refusal, Finish::Refused)
        };
        let is_name = |name: &String| (1..=MAX_NAME_BYTES).contains(&name.trim().len());
        let model = self.model.take().filter(is_name);
        Ok(Completion { model, input_tokens: self.spend.input_tokens, ..completion })
    }

    async fn read_stream(
        &mut self,
        reader: &mut dyn Reader,
        mut events: Events,
    ) -> Result<(), Failure> {
        loop {
            let is_last = match events.next().await {
                Ok(Some(data)) => reader.read_event(&data, self),
                Ok(None) => Err(Failure::unfinished()),
                Err(failure) => Err(failure),
            };
            check_size(self.text.len() + self.refusal.len() + self.held_bytes)?;
            match is_last {
                Ok(false) => {}
                // Only the usage can follow the finish, and a retry for that alone would pay for the answer twice.
                Err(failure) if self.finish.is_none() => return Err(failure),
                Ok(true) | Err(_) => return Ok(()),
            }
        }
    }
}

/// A model's answer without the `<think>` block that some servers leave at its start, even if the opening tag is
/// missing. Empty if the block is opened and never closed.
fn without_reasoning(text: &str) -> &str {
    let start = text.trim_start();
    let after = start.split_once("</think>").map(|(_, after)| after);
    if start.starts_with("<think>") {
        return after.unwrap_or_default().trim_start();
    }
    // A chat template may have sent the opening tag in the prompt. A closing tag inside the answer is quoted code.
    let is_answer = start.starts_with('{') || start.starts_with("```");
    let ends_block = |after: &&str| after.is_empty() || after.starts_with(['\r', '\n', '{', '`']);
    after.filter(|after| !is_answer && ends_block(after)).map_or(text, str::trim_start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_think_block_before_the_answer_is_dropped() {
        for (text, answer) in [
            ("`a` is fine, {\"a\": 1}</think>\n{}", "{}"),
            ("\n<think>maybe {\"a\": 1}</think>\n\n{}", "{}"),
            ("no opening tag, {\"a\": 1}\n</think>\n{}", "{}"),
            ("<think>cut at the limit, {\"findings\": []}", ""),
            ("<think></think>{\"quote\": \"</think>\"}", "{\"quote\": \"</think>\"}"),
        ] {
            assert_eq!(without_reasoning(text), answer);
        }
        for answer in [
            "{\"quote\": \"<think>a</think>{b}\"}",
            "```json\n{\"quote\": \"</think>\n\"}\n```",
            "Here it is: {\"quote\": \"split('</think>')\"}",
        ] {
            assert_eq!(without_reasoning(answer), answer);
        }
    }
}
