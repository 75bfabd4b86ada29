//! Renders one finding: as an inline comment, and as a row of the summary.

use askama::Template;
use askama::filters::Safe;
use nitless_core::{RepoPath, Side};
use nitless_engine::report::{Citation, Confidence, Finding, Risk, RuleCitation};
use nitless_engine::{Entry, ObsoleteReason, Resolution, Status};
use url::Url;

use super::markdown::{self, Markdown};
use super::{Channel, Marker, Round};

/// How a comment shows its finding's fix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fix {
    /// The comment shows the finding's fix as a `suggestion` block, which the forge offers to commit.
    ToCommit,
    /// The comment shows the finding's fix as a plain code block, for the reader to copy.
    ToCopy,
}

/// What decides the form of every inline comment in one review.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CommentStyle {
    pub fix: Fix,
    pub channel: Channel,
    /// Whether the bot only advises, so that no finding blocks the merge.
    pub advisory: bool,
}

impl CommentStyle {
    /// The style of the service's comments on GitHub.
    pub(crate) const fn on_github(advisory: bool) -> Self {
        Self { fix: Fix::ToCommit, channel: Channel::Comments { in_threads: true }, advisory }
    }
}

/// Renders the inline comment for a finding. Its first line is the marker with `marker_id`. `files` is the base URL for
/// links to the reviewed commit's files, if there is one.
pub(crate) fn inline_comment(
    finding: &Finding,
    marker_id: &str,
    files: Option<&Url>,
    style: CommentStyle,
) -> String {
    let comment = Comment {
        fix: style.fix,
        finding,
        heading: heading(finding, true, style.channel, style.advisory),
        if_wrong: if_wrong(finding, style.channel),
        evidence: evidence(finding, files),
        other_places: other_places(finding, files),
    };
    Marker::Finding(marker_id).stamp(&markdown::fill(&comment))
}

/// The first line of a finding's comment: its risk, its title, its ID and, while it is open, whether it blocks.
fn heading(finding: &Finding, is_open: bool, channel: Channel, advisory: bool) -> Markdown {
    #[derive(Template)]
    #[template(path = "comment-heading.md")]
    struct Heading<'a> {
        finding: &'a Finding,
        is_open: bool,
        channel: Channel,
        advisory: bool,
    }
    markdown::fill(&Heading { finding, is_open, channel, advisory })
}

/// The line that tells the reader what to do if a finding is wrong.
pub(super) fn if_wrong(finding: &Finding, channel: Channel) -> Markdown {
    #[derive(Template)]
    #[template(path = "if-wrong.md")]
    struct Line<'a> {
        finding: &'a Finding,
        channel: Channel,
    }
    markdown::fill(&Line { finding, channel })
}

fn dismiss_command(finding: &Finding) -> String {
    format!("/dismiss {} REASON", finding.id)
}

/// Updates a finding's comment to show its current heading and status. A closed finding gets a first paragraph that
/// says what closed it at `commit`.
pub(crate) fn with_status(
    comment: &str,
    entry: &Entry,
    commit: &str,
    channel: Channel,
    advisory: bool,
) -> String {
    const MARK: &str = "> **Closed.** ";
    let (marker, rest) = comment.split_once('\n').unwrap_or((comment, ""));
    let rest =
        rest.strip_prefix(MARK).and_then(|it| it.split_once("\n\n")).map_or(rest, |(_, it)| it);
    let is_open = entry.status == Status::Open;
    let rest = match rest.split_once("\n\n") {
        Some((_, body)) => {
            format!("{}\n\n{body}", heading(&entry.finding, is_open, channel, advisory))
        }
        None => rest.to_owned(),
    };
    // The comment ends with the line on what to do, if the finding is open, and then with the prompt for an agent.
    let advice = format!("\n\n{}", if_wrong(&entry.finding, channel));
    let rest = match rest.rsplit_once("\n\n<details>") {
        Some((text, prompt)) => {
            let text = text.strip_suffix(&advice).unwrap_or(text);
            format!("{text}{}\n\n<details>{prompt}", if is_open { &advice } else { "" })
        }
        None => rest,
    };
    if is_open {
        format!("{marker}\n{rest}")
    } else {
        format!("{marker}\n{MARK}{}\n\n{rest}", status(&entry.status, commit))
    }
}

/// A sentence that says what closed a finding. It is empty for an open finding. If a push closed the finding, the
/// sentence names `commit`, unless that is empty.
pub(super) fn status(status: &Status, commit: &str) -> Markdown {
    #[derive(Template)]
    #[template(path = "status.md")]
    struct Sentence<'a> {
        status: &'a Status,
        commit: &'a str,
    }
    markdown::fill(&Sentence { status, commit })
}

/// Renders a finding's title, location and ID as one line.
pub(super) fn name(finding: &Finding) -> Markdown {
    let place = place(finding);
    Safe(format!(
        "{} · {place} · ID {}",
        markdown::line(&finding.title),
        markdown::code(&finding.id)
    ))
}

/// Renders a finding for the summary: one line if it has an inline comment to link to, and otherwise in full.
pub(super) fn row(round: &Round<'_>, finding: &Finding) -> Markdown {
    let comment = round.links.comments.get(&finding.id);
    let row = Row {
        finding,
        blocks: finding.blocking && !round.advisory,
        link: comment.cloned().or_else(|| permalink(round.links.files.as_ref()?, finding)),
        in_full: comment.is_none(),
        evidence: evidence(finding, round.links.files.as_ref()),
        other_places: other_places(finding, round.links.files.as_ref()),
    };
    markdown::item(&markdown::fill(&row))
}

#[derive(Template)]
#[template(path = "comment.md")]
struct Comment<'a> {
    fix: Fix,
    finding: &'a Finding,
    heading: Markdown,
    if_wrong: Markdown,
    evidence: Option<Markdown>,
    other_places: Option<Markdown>,
}

impl Comment<'_> {
    fn prompt(&self) -> Markdown {
        markdown::block(&Prompt { finding: self.finding }.to_string())
    }
}

/// A prompt that asks a coding agent to fix one finding. It is plain text, so it is posted only in a code block.
#[derive(Template)]
#[template(path = "agent-prompt.txt")]
struct Prompt<'a> {
    finding: &'a Finding,
}

#[derive(Template)]
#[template(path = "finding.md")]
struct Row<'a> {
    finding: &'a Finding,
    blocks: bool,
    link: Option<Url>,
    in_full: bool,
    evidence: Option<Markdown>,
    other_places: Option<Markdown>,
}

/// Renders a list of a finding's other locations, each with its link, title and part of the fix. `None` if it has none.
fn other_places(finding: &Finding, files: Option<&Url>) -> Option<Markdown> {
    #[derive(Template)]
    #[template(path = "other-place.md")]
    struct Item<'a> {
        finding: Finding,
        title: Option<&'a str>,
        link: Option<Url>,
    }
    let items = finding.other_places.iter().map(|place| {
        let finding = finding.at(place);
        let link = files.and_then(|files| permalink(files, &finding));
        markdown::item(&markdown::fill(&Item { finding, title: place.title.as_deref(), link })).0
    });
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| Safe(items.join("\n")))
}

fn place(finding: &Finding) -> Markdown {
    markdown::code(format_args!("{}:{}", finding.path, lines(finding)))
}

fn risk(finding: &Finding) -> Markdown {
    markdown::line(match finding.risk {
        Risk::Critical => "Critical",
        Risk::High => "High",
        Risk::Medium => "Medium",
        Risk::Low => "Low",
    })
}

/// The note on a finding that is unverified, or whose confidence is not high.
fn confidence_note(finding: &Finding) -> Option<Markdown> {
    let confidence_note = match (finding.confidence, finding.verified) {
        (Confidence::High, true) => return None,
        (confidence, true) => format!("{confidence} confidence"),
        (Confidence::Low, false) => "low confidence, unverified".to_owned(),
        (_, false) => "unverified".to_owned(),
    };
    Some(markdown::line(confidence_note))
}

/// Renders the repository rule that a finding cites: its source, its section and a quote. `None` if it cites none.
fn rule(finding: &Finding) -> Option<Markdown> {
    let RuleCitation { source, section, quote } = finding.rule.as_ref()?;
    let section =
        section.as_ref().map(|it| format!(", {}", markdown::line(it))).unwrap_or_default();
    Some(Safe(format!("{}{section}: “{}”", markdown::code(source), markdown::line(quote))))
}

/// The code that a finding suggests in place of its lines. `None` if there is none, or the lines are on the diff's old
/// side.
fn fix(finding: &Finding) -> Option<&str> {
    finding.edit().map(|edit| edit.text)
}

fn lines(finding: &Finding) -> String {
    span(finding.start_line, finding.line)
}

pub(super) fn span(first: u32, last: u32) -> String {
    if first < last { format!("{first}-{last}") } else { last.to_string() }
}

/// Renders the code locations that a finding cites as evidence, or `None` if it cites none. Each links to the commit
/// where it was confirmed, if that is known and `files`, the URL of the reviewed commit's files, is given.
fn evidence(finding: &Finding, files: Option<&Url>) -> Option<Markdown> {
    let cite = |Citation { path, start_line, line, commit }: &Citation| {
        let lines = span(*start_line, *line);
        let place = markdown::code(format_args!("{path}:{lines}"));
        let link = files.zip(commit.as_deref()).and_then(|(files, commit)| {
            let mut files = files.clone();
            files.path_segments_mut().ok()?.pop_if_empty().pop().push(commit);
            link_to(&files, path, &lines)
        });
        link.map_or(place.to_string(), |url| format!("[{place}]({})", markdown::target(&url)))
    };
    let places: Vec<_> = finding.evidence.iter().map(cite).collect();
    (!places.is_empty()).then(|| Safe(places.join(", ")))
}

/// A link to the finding's lines under `files`, the URL of the reviewed commit's files. `None` if the lines were not
/// found, or are on the old side of the diff.
fn permalink(files: &Url, finding: &Finding) -> Option<Url> {
    let is_in_commit = finding.grounded && finding.side == Side::New;
    if is_in_commit { link_to(files, &finding.path, &lines(finding)) } else { None }
}

fn link_to(files: &Url, path: &RepoPath, lines: &str) -> Option<Url> {
    let mut url = files.clone();
    url.path_segments_mut().ok()?.pop_if_empty().extend(path.as_str().split('/'));
    // Without this, a file that GitHub renders, such as Markdown, has no lines to point at.
    url.set_query(Some("plain=1"));
    url.set_fragment(Some(&format!("L{}", lines.replace('-', "-L"))));
    Some(url)
}
