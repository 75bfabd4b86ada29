//! Counts tokens.
//!
//! Every model is counted with `cl100k_base`. The safety margin covers the difference from other vocabularies,
//! and a batch that still overflows is split.

/// How many model tokens a text takes. One vocabulary is used for all models, so this is an estimate.
pub fn count(text: &str) -> usize {
    bpe_openai::cl100k_base().count(text)
}

/// How many words, numbers and runs of punctuation a text has. Almost no tokenizer joins two of them into one token.
pub fn words(text: &str) -> usize {
    bpe_openai::cl100k_base().split(text).count()
}

/// The longest prefix of `text` that has at most `limit` model tokens and does not split a word.
pub fn clip(text: &str, limit: usize) -> &str {
    let tokenizer = bpe_openai::cl100k_base();
    let (mut tokens, mut end) = (0, 0);
    for word in tokenizer.split(text) {
        tokens += tokenizer.bpe.count(word.as_bytes());
        if tokens > limit {
            break;
        }
        end += word.len();
    }
    &text[..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_counted_and_clipped_in_tokens() {
        assert_eq!(count("hello world"), 2);
        assert_eq!(clip("one two three four", 3), "one two three");
        assert_eq!(clip("one two", 3), "one two");
    }
}
