//! Detects from a reply's token usage that the server has silently dropped a part of the prompt.
//!
//! Every model counts tokens in its own way, so a count that is merely lower than ours proves nothing.

use nitless_core::model::Request;
use nitless_core::tokens;

/// The smallest context window, in tokens, that a model server is assumed to have. A shorter prompt never counts as
/// cut.
const SMALLEST_WINDOW: usize = 2_048;
/// For detecting a cut prompt: the server's token count may be this far from a power of two. Ollama cuts a long prompt
/// to within this many tokens of its context window, or of half of that window.
const SLACK: usize = 8;

/// Whether the token counts suggest that the server dropped a part of a request. `sent` is our count of its tokens, and
/// `read` is the server's count.
pub(crate) fn was_truncated(request: &Request, sent: usize, read: usize) -> bool {
    let is_round = |count: usize| count.is_multiple_of(1_000) || count.is_multiple_of(1_024);
    let fills_a_window = (10..usize::BITS).any(|power| read.abs_diff(1 << power) <= SLACK)
        || read >= SMALLEST_WINDOW && (is_round(read) || is_round(read.saturating_add(1)));
    // A count below the smallest window is a gateway's wrong count, and does not show a cut.
    let is_credible = fills_a_window || read >= SMALLEST_WINDOW;
    if !is_credible || read >= sent - sent / 10 {
        return false;
    }
    // A server that ignores the tools does not count them.
    let results = request.turns.iter().flat_map(|turn| &turn.results);
    let texts = [&*request.system, &request.user, &request.earlier_results]
        .into_iter()
        .chain(results.map(String::as_str));
    let words: usize = texts.map(tokens::words).sum();
    words > SMALLEST_WINDOW && read < if fills_a_window { words } else { words * 7 / 10 }
}

#[cfg(test)]
mod tests {
    use nitless_core::Stage;

    use super::*;

    fn is_cut(text: &str, read: impl Fn(usize) -> usize) -> bool {
        let sent = tokens::count(text);
        was_truncated(
            &Request::new(Stage::Review, String::new(), text.into(), ""),
            sent,
            read(sent),
        )
    }

    #[test]
    fn a_far_too_low_or_window_sized_token_count_means_truncation() {
        let code = "let total = price + fee;\n".repeat(700);
        assert!(
            is_cut(&code, |sent| sent / 2)
                && is_cut(&code, |_| 4_096)
                && is_cut(&code, |_| 3_999)
                && is_cut(&code, |_| 1_026)
        );
        assert!(
            !is_cut(&code, |sent| sent * 8 / 10)
                && !is_cut(&code, |sent| sent * 2)
                && !is_cut(&code, |_| 100)
        );
    }

    #[test]
    fn a_low_count_for_a_short_or_chinese_prompt_is_not_truncation() {
        assert!(!is_cut("let total = 1;".repeat(300).as_str(), |_| 1_024));
        assert!(!is_cut(&"// 计算订单的总金额并扣除手续费\n".repeat(1_500), |sent| {
            sent * 4 / 10
        }));
    }
}
