//! Reads the reports that come as lines of text: LCOV, and what compilers and linters print.

use regex::regex;

use super::ci_report::CiReportBuilder;

/// Reads an LCOV report, and returns whether the text is one.
pub(super) fn read_lcov(text: &str, builder: &mut CiReportBuilder<'_>) -> bool {
    let (paths, mut file, mut is_lcov) = (builder.paths, None, false);
    for line in text.lines() {
        if let Some(name) = line.strip_prefix("SF:") {
            (file, is_lcov) = (paths.find(name.trim()), true);
            builder.begin_coverage();
        } else if let Some((path, data)) = file.zip(line.strip_prefix("DA:")) {
            let mut fields = data.split(',').map(str::trim);
            if let (Some(Ok(line)), Some(count)) = (fields.next().map(str::parse), fields.next()) {
                builder.line(path, line, count != "0");
            }
        }
    }
    is_lcov
}

/// Reads each message that names a file and a line from a linter's or compiler's plain log. Returns `false` if the text
/// starts like a JSON list of objects. Any other text counts as a log, even an empty one.
pub(super) fn read_log(text: &str, builder: &mut CiReportBuilder<'_>) -> bool {
    let colour = regex!(r"\x1b\[[0-9;]*m");
    // `a.py:3:1: message` and `a.ts(3,1): message`. Rust and Ruff put `--> a.rs:3:1` under the words.
    let placed_message = regex!(r"^(?:-->\s*)?(.+?)[:(]([0-9]+)(?:[:,][0-9]+)?\)?(?::|\s|$)(.*)");
    // ESLint puts `3:1 message` under a line with the file.
    let listed_message = regex!(r"^([0-9]+):[0-9]+\s+(.*)");

    let (paths, text) = (builder.paths, colour.replace_all(text, ""));
    let mut heading = "";
    for line in text.lines().map(str::trim) {
        let listed = listed_message.captures(line).map(|it| it.extract().1);
        let listed = listed.map(|[number, message]| [heading, number, message]);
        let Some([path, number, message]) =
            listed.or_else(|| placed_message.captures(line).map(|it| it.extract().1))
        else {
            heading = line;
            continue;
        };
        if let (Some(path), Ok(number)) = (paths.find(path), number.parse()) {
            let own = message.trim_start_matches([' ', '-']);
            builder.annotate(path, number, if message.trim().is_empty() { heading } else { own });
        }
    }
    !text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'))
}
