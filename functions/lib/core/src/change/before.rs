//! Rebuilds a file as it was before the change, from its present text and its hunks. Both are redacted
//! already, so no other revision has to be read or redacted.

use crate::change::{Hunk, Side};

/// Rebuilds a file's lines as they were before the change, from its new text (`now`) and its hunks.
pub fn lines<'t>(now: &'t str, hunks: &'t [Hunk]) -> Vec<&'t str> {
    let mut now = now.lines();
    let mut consumed = 0;
    let mut before = Vec::new();
    for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
        let unchanged = match line.place.on(Side::New) {
            Some(number) => (number as usize).saturating_sub(consumed + 1),
            None => (line.place.number() as usize).saturating_sub(before.len() + 1),
        };
        before.extend(now.by_ref().take(unchanged));
        consumed += unchanged;
        if line.place.on(Side::New).is_some() {
            now.next();
            consumed += 1;
        }
        if line.place.on(Side::Old).is_some() {
            before.push(line.text.as_str());
        }
    }
    before.extend(now);
    before
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::change::Content;
    use crate::diff;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_old_text_is_rebuilt_exactly(lines in prop::collection::vec(("[a-e]\n", 0..20_u8), 0..60)) {
            let version = |without| -> String {
                lines.iter().filter(|(_, kind)| *kind != without).map(|(line, _)| &**line).collect()
            };
            let (old, new) = (version(0), version(1));
            if let Content::Text(hunks) = diff::between(old.as_bytes(), new.as_bytes()) {
                prop_assert_eq!(super::lines(&new, &hunks), old.lines().collect::<Vec<_>>());
            }
        }
    }
}
