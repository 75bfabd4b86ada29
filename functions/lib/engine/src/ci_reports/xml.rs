//! Reads the reports that come as XML: two kinds of coverage, test results, and Checkstyle's lints.
//!
//! The parser streams, fetches nothing, and expands no entity that a document defines.

use nitless_core::RepoPath;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::ci_report::CiReportBuilder;
use super::paths::MAX_PATH_BYTES;

const MAX_DEPTH: usize = 64;
const MAX_SOURCES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Jacoco,
    Cobertura,
    Junit,
    Checkstyle,
}

/// What earlier XML elements of a CI report have said that later ones need, such as the current file.
#[derive(Default)]
struct ParserState<'a> {
    /// The folders that the report's file paths may be relative to.
    folders: Vec<String>,
    file: Option<&'a RepoPath>,
    test: String,
}

/// Reads a CI report in XML, such as test results or coverage, and returns whether its format is known.
pub(super) fn read(text: &str, builder: &mut CiReportBuilder<'_>) -> Result<bool, String> {
    let (mut reader, mut state, mut format, mut depth) =
        (Reader::from_str(text), ParserState::default(), None, 0_usize);
    let damaged = |error: quick_xml::Error| format!("it is not well-formed XML ({error})");
    loop {
        let (element, is_empty) = match reader.read_event().map_err(damaged)? {
            Event::Start(element) => (element, false),
            Event::Empty(element) => (element, true),
            Event::End(_) => {
                depth = depth.saturating_sub(1);
                continue;
            }
            Event::Eof if depth > 0 => return Err("its XML is incomplete".into()),
            Event::Eof => return Ok(format.is_some()),
            _ => continue,
        };
        let name = element.local_name().into_inner();
        let Some(known) = format.or_else(|| Format::of(name, &element, builder)) else {
            return Ok(false);
        };
        format = Some(known);
        let has_message = matches!(
            (known, name),
            (Format::Cobertura, "source") | (Format::Junit, "failure" | "error")
        );
        let message = if has_message && !is_empty {
            element_text(&reader.read_text(element.name()).map_err(damaged)?.into_inner())
        } else {
            String::new()
        };
        depth += usize::from(!is_empty && !has_message);
        if depth > MAX_DEPTH {
            return Err(format!("its XML is nested more than {MAX_DEPTH} deep"));
        }
        state.enter(known, &element, message, builder);
        builder.paths.check()?;
    }
}

impl Format {
    fn of(root: &str, element: &BytesStart<'_>, builder: &mut CiReportBuilder<'_>) -> Option<Self> {
        let format = match root {
            "report" => Self::Jacoco,
            // Clover's root has the same name.
            "coverage" if attribute(element, "line-rate").is_some() => Self::Cobertura,
            "testsuites" | "testsuite" => return Some(Self::Junit),
            "checkstyle" => return Some(Self::Checkstyle),
            _ => return None,
        };
        builder.begin_coverage();
        Some(format)
    }
}

impl<'a> ParserState<'a> {
    fn enter(
        &mut self,
        format: Format,
        element: &BytesStart<'_>,
        message: String,
        builder: &mut CiReportBuilder<'a>,
    ) {
        let text = |name| attribute(element, name).unwrap_or_default();
        let number = |name| attribute(element, name)?.parse::<u32>().ok();
        let paths = builder.paths;
        match (format, element.local_name().into_inner()) {
            (Format::Jacoco, "package") => self.folders = vec![capped_path(text("name"))],
            (Format::Jacoco, "sourcefile") => {
                self.file = paths.find(&format!("{}/{}", self.folders.concat(), text("name")));
            }
            (Format::Cobertura, "source") if self.folders.len() < MAX_SOURCES => {
                self.folders.push(capped_path(message));
            }
            (Format::Cobertura, "class") => {
                let name = capped_path(text("filename"));
                let found =
                    self.folders.iter().filter_map(|it| paths.find(&format!("{it}/{name}")));
                self.file =
                    found.max_by_key(|path| path.as_str().len()).or_else(|| paths.find(&name));
            }
            (Format::Jacoco | Format::Cobertura, "line") => {
                let (line, count) =
                    if format == Format::Jacoco { ("nr", "ci") } else { ("number", "hits") };
                if let (Some(path), Some(line), Some(count)) =
                    (self.file, number(line), attribute(element, count))
                {
                    builder.line(path, line, count != "0");
                }
            }
            (Format::Junit, "testcase") => {
                self.test = format!("{} {}", text("classname"), text("name"));
                self.file = attribute(element, "file").and_then(|name| paths.find(&name));
            }
            (Format::Junit, "failure" | "error")
                if self.file.is_none_or(|path| builder.may_mention(path)) =>
            {
                let stated = attribute(element, "message").filter(|it| !it.is_empty());
                builder.failure("The test", &self.test, &stated.unwrap_or(message));
            }
            (Format::Checkstyle, "file") => self.file = paths.find(&text("name")),
            (Format::Checkstyle, "error") => {
                if let Some((path, line)) = self.file.zip(number("line")) {
                    let message = format!("{} {}", text("source"), text("message"));
                    builder.annotate(path, line, &message);
                }
            }
            _ => {}
        }
    }
}

/// Cuts a path from an XML report, as it is reused for many elements. A cut path is still longer than
/// [`MAX_PATH_BYTES`], so it cannot match a file by accident.
fn capped_path(mut path: String) -> String {
    path.truncate(path.ceil_char_boundary(MAX_PATH_BYTES + 1));
    path
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    // The check for repeated names would take time with the square of their number.
    let found = element
        .attributes()
        .with_checks(false)
        .map_while(Result::ok)
        .find(|it| it.key.into_inner() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).unwrap_or(found.value).into_owned())
}

fn element_text(raw: &str) -> String {
    match raw.trim().strip_prefix("<![CDATA[") {
        Some(data) => data.trim_end_matches("]]>").to_owned(),
        None => quick_xml::escape::unescape(raw.trim()).unwrap_or(raw.trim().into()).into_owned(),
    }
}
