//! An answer as far as it has arrived, in no protocol's form.

use nitless_core::model::{Completion, Finish, Request, Spend};

use super::{Protocol, Reader};
use crate::failure::{Billed, Failure};
use crate::transport::{Events, Reply, check_size};

/// A longer name of a model is none.
const MAX_NAME_BYTES: usize = 100;

#[derive(Default)]
pub(crate) struct Draft {
    pub(super) text: String,
    pub(super) refusal: String,
    /// Whether a guardrail of the operator's own account stopped it.
    pub(super) is_blocked: bool,
    pub(super) has_begun: bool,
    pub(super) finish: Option<Finish>,
    /// The tokens that the server has reported.
    pub(super) spend: Spend,
    /// Those of the input that it wrote to its cache.
    pub(crate) cache_writes: usize,
    /// What the server calls the model.
    pub(super) model: Option<String>,
    /// The bytes that are held besides the text.
    pub(super) held: usize,
}

impl Draft {
    /// What the reply has used. One that failed before its usage was complete is estimated.
    pub(crate) fn spend(
        &self,
        request: &Request,
        failure: Option<&Failure>,
        output_limit: usize,
    ) -> Spend {
        let Some(Failure { billed, .. }) = failure else { return self.spend };
        let has_usage = self.spend.tokens() > 0;
        let was_turned_away = *billed == Billed::Nothing && !self.has_begun;
        if was_turned_away || has_usage && self.finish.is_some() {
            return self.spend;
        }
        let guess = request.estimate(&self.text);
        let written =
            if *billed == Billed::OutputLimit { output_limit } else { guess.output_tokens };
        let known = if has_usage { self.spend } else { guess };
        Spend { output_tokens: known.output_tokens.max(written), estimated: true, ..known }
    }

    /// Takes the usage of a protocol that counts what its cache took and gave apart from the input.
    pub(super) fn count_apart(&mut self, [fresh, written, read, output]: [usize; 4]) {
        self.cache_writes = written;
        self.spend = Spend {
            input_tokens: fresh.saturating_add(written).saturating_add(read),
            cached_input_tokens: read,
            output_tokens: output,
            ..Spend::default()
        };
    }

    /// Reads a reply whose status is a success, which its body may yet take back.
    pub(crate) async fn read(
        &mut self,
        protocol: Protocol,
        reply: Reply,
    ) -> Result<Completion, Failure> {
        let mut reader = protocol.reader();
        match reply.into_events() {
            Ok(events) => self.read_stream(&mut *reader, events).await?,
            Err(reply) => reader.whole(&reply.body().await?, self)?,
        }
        if !self.has_begun && self.finish.is_none() {
            return Err(Failure::transient("the model's server replied with no answer in it"));
        }
        // A refusal would go to the fallback, and so take the code round the guardrail.
        if self.is_blocked {
            let message = format!("the account's guardrail blocked the call: {}", self.text);
            return Err(Failure::of_account(message));
        }
        let completion = if self.refusal.is_empty() {
            let (text, finish) =
                (without_reasoning(&self.text), self.finish.unwrap_or(Finish::Complete));
            Completion { lookup: reader.lookup(text), ..Completion::new(text, finish) }
        } else {
            Completion::new(&self.refusal, Finish::Refused)
        };
        let is_name = |name: &String| (1..=MAX_NAME_BYTES).contains(&name.trim().len());
        let (model, input_tokens) = (self.model.take().filter(is_name), self.spend.input_tokens);
        Ok(Completion { model, input_tokens, ..completion })
    }

    async fn read_stream(
        &mut self,
        reader: &mut dyn Reader,
        mut events: Events,
    ) -> Result<(), Failure> {
        loop {
            let is_last = match events.next().await {
                Ok(Some(data)) => reader.event(&data, self),
                Ok(None) => Err(Failure::unfinished()),
                Err(failure) => Err(failure),
            };
            check_size(self.text.len() + self.refusal.len() + self.held)?;
            match is_last {
                Ok(false) => {}
                // Only the usage can follow the finish, and it is not worth a second bill.
                Err(failure) if self.finish.is_none() => return Err(failure),
                Ok(true) | Err(_) => return Ok(()),
            }
        }
    }
}

/// Drops the `<think>` block that some servers leave at the start of the answer.
fn without_reasoning(text: &str) -> &str {
    let start = text.trim_start();
    let after = start.split_once("</think>").map(|(_, after)| after);
    if start.starts_with("<think>") {
        return after.unwrap_or_default().trim_start();
    }
    // A chat template may have sent the opening tag as part of the prompt. A closing tag inside
    // the answer is code that it quotes.
    let is_answer = start.starts_with('{') || start.starts_with("```");
    let ends_block = |after: &&str| after.is_empty() || after.starts_with(['\r', '\n', '{', '`']);
    after.filter(|after| !is_answer && ends_block(after)).map_or(text, str::trim_start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_dropped_and_quoted_tags_are_kept() {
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
