//! Finds private keys in the `-----BEGIN …-----` form of PEM, OpenSSH and PGP.
//!
//! Only the base64 body is marked. So the quotes and escapes of the code around it are kept, and code that only
//! names a header is unchanged. A hunk may show one end of a key or neither, so the search starts from bodies
//! and looks outwards for their headers.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::long_words::LongWords;
use super::{Category, Mark, ascii_regex, looks};

/// The most bytes, not counting white space, between two base64 lines of one private key. It allows for code such as
/// `");\nsb.append("`.
const MAX_GAP: usize = 40;
/// The most bytes between a key's `-----BEGIN …-----` line and its base64, when fields such as `DEK-Info:` lie between
/// them.
const MAX_GAP_WITH_FIELDS: usize = 300;
/// The length in base64 of the shortest private key, which is Ed25519.
const SHORTEST_KEY: usize = 64;
/// The widths at which PEM and OpenSSH wrap the base64 of a key.
const WIDTHS: [usize; 2] = [64, 70];

static HEADER_OR_RUN: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(r"---- ?(?:BEGIN|END) [A-Z0-9 ]+----|(?:\\[nrt])?(?:[[:alnum:]+/]|\\/){16,}=*")
});

/// Matches the last base64 line of a private key, which may be too short for [`HEADER_OR_RUN`] to match.
static TAIL: LazyLock<Regex> =
    LazyLock::new(|| ascii_regex(r#"\\[nrt]|([[:alnum:]+/]{2,}=*) *(?:-*$|[\r\n\\"'`])"#));

/// Where a text's `-----BEGIN …-----` blocks hold private keys, and where they hold data that is not secret.
#[derive(Default)]
pub(super) struct Armor {
    /// The lines of the private keys in the text, each marked for redaction.
    pub(super) private: Vec<Mark>,
    /// The byte ranges of the base64 in certificates, public keys and signatures. It looks random, but is no secret.
    pub(super) public: Vec<Range<usize>>,
}

/// The base64 lines that follow each other closely in a text, and so may be the body of one private key or certificate.
#[derive(Default)]
struct Body {
    runs: Vec<Range<usize>>,
    /// Whether the `BEGIN` or `END` line next to this base64 says `PRIVATE KEY`. `None` if there is no such line.
    private: Option<bool>,
    /// The offset where the last base64 line ends, or where the `-----BEGIN …-----` line ends if no base64 has come
    /// yet.
    end: usize,
}

pub(super) fn scan(text: &str) -> Armor {
    let (mut armor, mut body) = (Armor::default(), Body::default());
    if !text.contains("----") && LongWords::of(text, WIDTHS[0]).spans.is_empty() {
        return armor;
    }
    for found in HEADER_OR_RUN.find_iter(text.as_bytes()) {
        let mut range = found.range();
        let piece = &text[range.clone()];
        if piece.starts_with('-') {
            let private = piece.contains("PRIVATE KEY");
            let opens = piece.trim_start_matches(['-', ' ']).starts_with("BEGIN");
            if !opens && body.reaches(text, range.start) {
                body.close(text, range.start, private);
            }
            let next = Body { runs: Vec::new(), private: opens.then_some(private), end: range.end };
            armor.add(text, std::mem::replace(&mut body, next));
            continue;
        }
        if piece.starts_with('\\') && !piece.starts_with(r"\/") {
            range.start += 2;
        }
        // Once a body has begun, a line of it may well look like words by chance.
        let continues = body.private.is_some()
            && !body.runs.is_empty()
            && text[range.end..].starts_with(['\r', '\n', '\\', '"', '\'']);
        let run = &text[range.clone()];
        let is_code = looks::like_hex(run) || run.len() < SHORTEST_KEY && looks::like_words(run);
        if is_code && !continues {
            continue;
        }
        if !body.reaches(text, range.start) {
            armor.add(text, std::mem::take(&mut body));
        }
        body.end = range.end;
        body.runs.push(range);
    }
    armor.add(text, body);
    armor
}

impl Body {
    /// Whether the text at offset `next` is close enough to this base64 to belong to the same private key or
    /// certificate.
    fn reaches(&self, text: &str, next: usize) -> bool {
        let gap = &text[self.end..next];
        let has_fields = self.runs.is_empty()
            && ["Proc-Type:", "Version:", "Comment:"].iter().any(|field| gap.contains(field));
        let limit = if has_fields { MAX_GAP_WITH_FIELDS } else { MAX_GAP };
        gap.bytes().filter(|byte| !byte.is_ascii_whitespace()).nth(limit).is_none()
    }

    /// Ends this `-----BEGIN …-----` block at its `-----END …-----` line, which starts at offset `footer`. The short
    /// base64 lines before that line join the block, so that a key's last line is redacted too. With `private`, that
    /// line names a private key, and the block counts as one.
    fn close(&mut self, text: &str, footer: usize, private: bool) {
        self.private = Some(private || self.private == Some(true));
        if !self.runs.is_empty() {
            let tails = TAIL.captures_iter(&text.as_bytes()[self.end..footer]);
            let tails = tails.filter_map(|groups| groups.get(1));
            self.runs.extend(tails.map(|tail| self.end + tail.start()..self.end + tail.end()));
        }
    }
}

impl Armor {
    fn add(&mut self, text: &str, body: Body) {
        let Body { mut runs, private, .. } = body;
        let certain = match private {
            Some(false) => return self.public.append(&mut runs),
            Some(true) => {
                let joined: String = runs.iter().map(|run| &text[run.clone()]).collect();
                if looks::like_words(&joined) {
                    return;
                }
                joined.len() >= SHORTEST_KEY && looks::entropy(&joined) >= 4.5
            }
            // Without a header, only the line width suggests the middle of a key.
            None => {
                runs.retain(|run| WIDTHS.contains(&run.len()) && is_whole_line(text, run));
                if runs.len() < 2 {
                    return;
                }
                false
            }
        };
        self.private.extend(runs.into_iter().enumerate().map(|(index, run)| Mark {
            continues: index > 0,
            ..Mark::new(run, Category::PrivateKey, certain)
        }));
    }
}

/// Whether some base64 could be a line of a private key: it looks random, and is not the end of a longer value such as
/// `sha384-…`.
fn is_whole_line(text: &str, run: &Range<usize>) -> bool {
    let line = &text[run.clone()];
    !text[..run.start].ends_with(['-', '_', '.', ':', '=', '?'])
        && !looks::like_words(line)
        && !looks::like_an_alphabet(line)
}
