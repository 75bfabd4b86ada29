//! A report for the terminal: findings drawn over the source, as a compiler draws errors.

use std::collections::BTreeMap;
use std::iter::once;
use std::ops::Range;
use std::time::Duration;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use nitless_core::{Side, Spend};
use nitless_engine::{
    Estimate, ExplainedFile, ExplainedPrompt, Explanation, FileReport, FileStatus, Finding,
    Outcome, Prominence, Report, Standing,
};

use super::{
    Reviewed, TRY_DOCTOR, counted, dollars, file_status, finding_place, status_with_reason,
};
use crate::output::terminal::{sanitize, sanitize_line};

pub(super) fn report(reviewed: &Reviewed, renderer: &Renderer) -> String {
    let Reviewed { report, commit, elapsed, .. } = reviewed;
    let usage_line =
        usage_line(commit.as_deref(), &report.files, &report.model, report.usage, *elapsed);
    let rejected = report.rejected.iter().map(|candidate| {
        format!("{}:{}: {} ({})", candidate.path, candidate.line, candidate.title, candidate.reason)
    });
    let below_min_risk = (report.below_min_risk > 0).then(|| {
        format!(
            "{} not shown, because the risk is below REVIEW_MIN_RISK or the repository's `min-risk`.",
            counted(report.below_min_risk, "finding")
        )
    });
    let suppressed = (report.suppressed > 0)
        .then(|| format!("{} hidden by suppressions.", counted(report.suppressed, "finding")));

    let mut blocks = vec![
        sanitize_line(report.presentation.header.as_deref().unwrap_or_default()),
        sanitize(report.summary.trim()),
    ];
    blocks.extend(
        report.mismatch.iter().map(|it| format!("Not as described: {}", sanitize_line(it))),
    );
    let overview = &report.presentation.overview;
    blocks.push(list("Suggested labels", overview.labels.iter().cloned()));
    blocks.push(list("Reading order", overview.reading_order.iter().map(ToString::to_string)));
    let arrows = overview.diagram.iter().map(|arrow| match &arrow.label {
        Some(label) => format!("{} → {} ({label})", arrow.from, arrow.to),
        None => format!("{} → {}", arrow.from, arrow.to),
    });
    blocks.push(list("Flow", arrows));
    let main = report.shown_as(Prominence::Main);
    blocks.extend(main.into_iter().map(|finding| renderer.render(&draw(finding))));
    blocks.extend([
        list_findings("Minor findings", &report.shown_as(Prominence::Minor)),
        list_findings(
            "Unconfirmed findings (the quoted code was not found)",
            &report.shown_as(Prominence::Unconfirmed),
        ),
        list("Rejected by the verifier", rejected),
        not_read(&report.files),
        list("Rules used", report.rules.iter().cloned()),
        list("Notes", report.notes.iter().cloned().chain(below_min_risk).chain(suppressed)),
        list("Notes on the configuration", report.admin_notes.iter().cloned()),
        format!("{}\n{usage_line}", conclusion(report, renderer)),
    ]);
    paragraphs(blocks)
}

pub(super) fn estimate(estimate: &Estimate) -> String {
    let Estimate { calls, max_calls, input_tokens, batches, .. } = estimate;
    let costs = [estimate.likely_cost_usd, estimate.min_cost_usd, estimate.max_cost_usd];
    let cost = match costs.map(|cost| cost.map(dollars)) {
        [Some(likely), Some(min), Some(max)] => {
            format!("about {likely}, plus any reasoning; at least {min} and at most {max}")
        }
        _ => "unknown, because the model's prices are not known (AI_MODELS sets them)".into(),
    };
    let figures = [
        format!("Model:    {}", sanitize_line(&estimate.model)),
        format!("Files:    {} to read", read_of_all(&estimate.files)),
        format!("Batches:  {batches}"),
        format!("Calls:    {calls} to {max_calls}"),
        format!("Input:    {input_tokens} tokens"),
        format!("Cost:     {cost}"),
    ];
    let notes = list("Notes", estimate.notes.iter().cloned());
    paragraphs(vec![not_read(&estimate.files), notes, figures.join("\n")])
}

pub(super) fn explanation(Explanation { files, prompts, notes }: &Explanation) -> String {
    fn row(name: &str, items: &[impl ToString]) -> String {
        let items: Vec<_> = items.iter().map(ToString::to_string).collect();
        format!("{name:<12}{}", if items.is_empty() { "none".into() } else { items.join(", ") })
    }
    let describe_file =
        |ExplainedFile { file, strictness, reviewers, rules, context, prompts }: &ExplainedFile| {
            if prompts.is_empty() {
                return sanitize_line(&file_status(file));
            }
            let rows = [
                row("reviewers", reviewers),
                row("rules", rules),
                row("context", context),
                row("strictness", &[strictness]),
                row("prompts", prompts),
            ];
            let name =
                if file.reason.is_some() { file_status(file) } else { file.path.to_string() };
            list(&sanitize_line(&name), rows.into_iter())
        };
    let sent = |(number, prompt): (usize, &ExplainedPrompt)| {
        let ExplainedPrompt { reviewer, model, tokens, system, user } = prompt;
        sanitize(&format!(
            "======== Prompt {number}: {reviewer}, to {model}, {tokens} tokens\n\n-------- system\n{system}\n\n-------- user\n{user}"
        ))
    };
    let mut blocks: Vec<_> = files.iter().map(describe_file).collect();
    blocks.extend(files.is_empty().then(|| "Nothing has changed.".into()));
    blocks.push(list("Notes", notes.iter().cloned()));
    blocks.extend((1..).zip(prompts).map(sent));
    paragraphs(blocks)
}

pub(super) fn paragraphs(mut blocks: Vec<String>) -> String {
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

pub(crate) fn list(heading: &str, items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.map(|item| format!("\n  {}", sanitize_line(&item))).collect();
    if items.is_empty() { String::new() } else { format!("{heading}:{}", items.concat()) }
}

/// Lists the files that were not read. Files with the same status and reason are listed together, under that reason.
pub(super) fn not_read(files: &[FileReport]) -> String {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in files.iter().filter(|file| file.status != FileStatus::Reviewed) {
        groups.entry(status_with_reason(file)).or_default().push(file);
    }
    let rows = groups.into_iter().flat_map(|(status, files)| {
        if let [only] = files[..] {
            return vec![file_status(only)];
        }
        let heading = format!("{} files ({status})", files.len());
        once(heading).chain(files.iter().map(|file| format!("  {}", file.path))).collect()
    });
    list("Not read", rows)
}

/// What to do if a review or a task failed for some of the `files`. `None` if it failed for none.
pub(super) fn advice_on_failure(files: &[FileReport]) -> Option<&'static str> {
    files.iter().any(|file| file.status == FileStatus::Failed).then_some(TRY_DOCTOR)
}

fn read_of_all(files: &[FileReport]) -> String {
    let read = files.iter().filter(|file| file.status == FileStatus::Reviewed).count();
    format!("{read} of {}", counted(files.len(), "file"))
}

/// Lists findings under `heading` without source code: each one's location and title, then its explanation.
fn list_findings(heading: &str, findings: &[&Finding]) -> String {
    let rows = findings.iter().flat_map(|finding| {
        let Finding { id, risk, title, body, other_places, .. } = finding;
        let place = finding_place(finding);
        let others =
            other_places.iter().map(|it| format!("  Also at {}:{}", it.path, it.start_line));
        let body = body.split_whitespace().collect::<Vec<_>>().join(" ");
        let fix = if finding.edits().next().is_some() { ", has a fix" } else { "" };
        [format!("{place}: [{risk}] {title} (id: {id}{fix})"), format!("  {body}")]
            .into_iter()
            .chain(others)
    });
    list(heading, rows)
}

fn draw(finding: &Finding) -> Vec<Group<'static>> {
    let level = if finding.blocking { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(sanitize_line(&finding.title)).id(finding.risk.to_string());
    let path = sanitize_line(finding.path.as_str());
    let excerpt = ExcerptText::of(finding);

    let place = match &excerpt {
        Some(excerpt) => {
            let label = (finding.side == Side::Old).then_some("before the change");
            let underline = AnnotationKind::Primary.span(excerpt.code()).label(label);
            title.element(excerpt.snippet().path(path).fold(false).annotation(underline))
        }
        None if finding.grounded => title.element(Origin::path(path).line(finding.line as usize)),
        None => title.element(Origin::path(path)),
    };
    let checked = match (finding.grounded, finding.verified) {
        (false, _) => "the quoted code is not in the file",
        (true, false) => "not verified",
        (true, true) => "verified",
    };
    let note = |name: &'static str, text: String| {
        Level::NOTE.with_name(name).message(sanitize_line(&text))
    };
    let evidence = finding
        .evidence
        .iter()
        .map(|citation| note("evidence", format!("{}:{}", citation.path, citation.start_line)));
    let others = finding.other_places.iter().map(|place| {
        let title = place.title.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        note("also at", format!("{}:{}{title}", place.path, place.start_line))
    });
    let rule = finding.rule.iter().map(|rule| {
        let section = rule.section.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
        note("rule", format!("{}{section}: {}", rule.source, rule.quote))
    });
    let by = finding
        .specialist()
        .map(|name| format!(", found by {}", sanitize_line(name)))
        .unwrap_or_default();
    let place = place
        .element(Level::NOTE.no_name().message(sanitize(finding.body.trim())))
        .elements(others.chain(evidence).chain(rule))
        .element(Level::NOTE.message(format!("{} confidence, {checked}{by}", finding.confidence)))
        .element(note("id", finding.id.clone()));
    let mut groups = vec![place];

    groups.extend(draw_fix(finding, "a possible fix", "delete the marked lines"));
    for place in &finding.other_places {
        let name = sanitize_line(&format!("{}:{}", place.path, place.start_line));
        let title = format!("the fix at {name}");
        let deletion = format!("delete the lines from {name} to {}", place.line);
        groups.extend(draw_fix(&finding.at(place), &title, &deletion));
    }
    groups
}

/// Draws a finding's fix as a patch under `title`. A fix that only deletes is shown as the text `deletion`. `None` if
/// the finding has no fix or no source lines to show.
fn draw_fix(finding: &Finding, title: &str, deletion: &str) -> Option<Group<'static>> {
    let (excerpt, suggestion) = ExcerptText::of(finding).zip(finding.suggestion.as_ref())?;
    Some(if suggestion.is_empty() {
        Group::with_title(Level::HELP.secondary_title(deletion.to_owned()))
    } else {
        let fix = Patch::new(excerpt.lines.clone(), sanitize(suggestion));
        Level::HELP.secondary_title(title.to_owned()).element(excerpt.snippet().patch(fix))
    })
}

/// The source lines that are shown with a finding, joined into one text.
struct ExcerptText {
    text: String,
    first_line: usize,
    /// The byte range in `text` of the lines that the finding is about, without the last line ending.
    lines: Range<usize>,
}

impl ExcerptText {
    fn of(finding: &Finding) -> Option<Self> {
        let excerpt = finding.excerpt.as_ref()?;
        let lines: Vec<_> = excerpt.lines.iter().map(|line| sanitize_line(line) + "\n").collect();
        let offset = |number: u32| {
            let before = lines.get(..number.checked_sub(excerpt.first_line)? as usize)?;
            Some(before.iter().map(String::len).sum::<usize>())
        };
        let start = offset(finding.start_line)?;
        let end = offset(finding.line.checked_add(1)?)?;
        (start < end).then(|| Self {
            text: lines.concat(),
            first_line: excerpt.first_line as usize,
            lines: start..end - 1,
        })
    }

    /// The byte range of the finding's lines, without the white space around them.
    fn code(&self) -> Range<usize> {
        let lines = &self.text[self.lines.clone()];
        let start = self.lines.end - lines.trim_start().len();
        start..start + lines.trim().len()
    }

    fn snippet<T: Clone>(&self) -> Snippet<'static, T> {
        Snippet::source(self.text.clone()).line_start(self.first_line)
    }
}

/// The line that ends a report: the outcome and the number of findings. The cause of a failure follows it.
fn conclusion(report: &Report, renderer: &Renderer) -> String {
    let blocking = report.findings.iter().filter(|finding| finding.blocking).count();
    let main = report.shown_as(Prominence::Main).len();
    let findings = counted(main, "finding");
    let (level, mut summary) = match report.standing() {
        Standing::Blocked => (Level::ERROR, format!("{findings}, {blocking} blocking")),
        Standing::NothingToReview => (Level::NOTE, "nothing to review".into()),
        Standing::Failed => (Level::ERROR, "the change was not reviewed".into()),
        Standing::Incomplete if report.outcome == Outcome::Declined => {
            (Level::ERROR, "the change was not reviewed".into())
        }
        Standing::Incomplete => (Level::WARNING, format!("{findings} in an incomplete review")),
        Standing::Findings if main == 0 => (Level::NOTE, "no confirmed findings".into()),
        Standing::Findings => (Level::WARNING, format!("{findings}, none blocking")),
        Standing::Clean if report.findings.is_empty() => (Level::NOTE, "no findings".into()),
        Standing::Clean => (Level::NOTE, "no major findings".into()),
    };
    for (prominence, noun) in
        [(Prominence::Minor, "minor finding"), (Prominence::Unconfirmed, "unconfirmed finding")]
    {
        let count = report.shown_as(prominence).len();
        if count > 0 {
            summary = format!("{summary}; {}", counted(count, noun));
        }
    }
    let title = level.with_name(report.outcome.to_string()).primary_title(summary);
    let mut text = renderer.render(&[Group::with_title(title)]);
    text.extend(report.cause.iter().map(|cause| format!("\n{}", sanitize(cause))));
    text.extend(advice_on_failure(&report.files).map(|advice| format!("\n{advice}")));
    text
}

/// The terminal's line of statistics for a review or task: commit, files read, model, calls, tokens, cost and time.
pub(super) fn usage_line(
    commit: Option<&str>,
    files: &[FileReport],
    model: &str,
    spend: Spend,
    elapsed: Duration,
) -> String {
    let (about, estimated) = if spend.estimated { ("about ", " (estimated)") } else { ("", "") };
    let cost = spend.cost_usd.map_or("unknown".into(), |cost| dollars(cost) + estimated);
    let parts = [
        commit.map(|commit| format!("commit {commit:.7}")),
        Some(format!("{} read", read_of_all(files))),
        (!model.is_empty()).then(|| sanitize_line(model)),
        Some(counted(spend.calls, "call")),
        Some(format!("{about}{} tokens in, {} out", spend.input_tokens, spend.output_tokens)),
        Some(format!("cost {cost}")),
        Some(format!("{:.1} s", elapsed.as_secs_f64())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use nitless_engine::report::{Confidence, Excerpt, Risk};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DIFFICULT_TEXT: &str = "([a \t\r\x1b\u{9b}\u{202e}\u{200d}\u{301}é日🦀]{0,4}|(a日 ){60})";

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_text_of_a_finding_can_control_the_terminal(
            lines in prop::collection::vec(DIFFICULT_TEXT, 0..5),
            suggestion in prop::collection::vec(DIFFICULT_TEXT, 0..4),
            prose in DIFFICULT_TEXT,
            (start_line, more) in (1..4_u32, 0..3_u32),
        ) {
            let finding = Finding {
                evidence: Vec::new(),
                reviewer: prose.clone(),
                rule: None,
                id: String::new(),
                path: prose.as_str().into(),
                start_line,
                line: start_line + more,
                side: Side::New,
                inline: true,
                grounded: true,
                title: prose.clone(),
                body: prose,
                risk: Risk::High,
                confidence: Confidence::High,
                verified: true,
                blocking: true,
                minor: false,
                other_places: Vec::new(),
                suggestion: Some(suggestion.join("\n")),
                excerpt: Some(Excerpt { first_line: 1, lines }),
            };
            let text = Renderer::plain().render(&draw(&finding));
            prop_assert!(text.starts_with("error[high]"));
            prop_assert_eq!(sanitize(&text), text);
        }
    }

    #[test]
    fn a_tiny_cost_is_not_rounded_to_nothing() {
        assert_eq!([0.0, 0.000_02, 0.25].map(dollars), ["$0.0000", "under $0.0001", "$0.2500"]);
    }
}
