//! Asks the model, in a new call, to try to refute each candidate. It can only lower a rating or reject a candidate.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{BoxFuture, join_all};
use nitless_core::content::MAX_LINE_BYTES;
use nitless_core::{RepoPath, Side, Stage, tokens};

use crate::answer::{CandidateVerdict, Decision, VerifyAnswer};
use crate::context::{Focus, ShownLines};
use crate::ledger::{BatchResult, Entry, NewEntry, Origin, Status};
use crate::llm::calls::CONCISE_ANSWER_CUT;
use crate::llm::history::PrecedentKind;
use crate::llm::prompt::{Material, Prompt, Prompts, Proof};
use crate::llm::{Completeness, Reply, Search};
use crate::report::{Confidence, Finding, Rejected};
use crate::review::Pipeline;
use crate::review::batch_review::BatchReviewer;
use crate::review::passes::Passes;
use crate::scope::{Piece, Scope, UnreadReason};

/// The most findings that one model call verifies, so that the verdicts fit the output limit for short answers.
const MAX_CANDIDATES: usize = 20;
/// The numbers of diff lines to show on each side of a finding, if its verification prompt does not show the whole
/// batch. The largest that fits is used.
pub(crate) const MARGINS: [u32; 2] = [40, 5];
/// For the verification prompt: the lines shown on each side of code that a finding cites (`CITED_MARGIN`), and the
/// most tokens of all cited code (`MAX_CITED_TOKENS`).
const CITED_MARGIN: u32 = 4;
const MAX_CITED_TOKENS: usize = 2_000;
/// The most tokens of the reviewer's searches that the verifier is shown.
const MAX_SEARCH_TOKENS: usize = 1_200;
/// The most tokens that are kept free for tool results when a verification prompt reuses the review prompt's start.
const TOOL_ROOM: usize = 2_000;
/// How many diff lines on each side of a finding are also used to choose related code for its verification.
pub(crate) const CLAIM_MARGIN: u32 = 3;

impl Pipeline<'_> {
    /// Verifies the high-risk and critical findings that an earlier round had to leave unverified.
    pub(super) async fn verify_again(&self, passes: &Passes<'_>) -> BatchResult {
        let (findings, rules) = (self.ledger.unverified(), self.engine.rules);
        if findings.is_empty() || rules.broken().is_some() {
            return BatchResult::default();
        }
        let prompts = Prompts::new(self.engine, self.whole, None);
        let reviewer = self.batch_reviewer(&prompts, passes);
        let reviewer = BatchReviewer { scope: self.whole, unshortened: self.whole, ..reviewer };
        reviewer.verify_earlier(findings).await
    }
}

impl BatchReviewer<'_> {
    /// Has the model verify one batch's findings, and returns those kept and rejected. With verification off, all are
    /// kept. If the findings are new, `review` is what the model saw when it made them.
    pub(super) async fn verify(
        &self,
        batch: &[Piece],
        review: Option<&Material>,
        mut candidates: Vec<Finding>,
    ) -> BatchResult {
        if !self.session.engine.settings.verifier_enabled {
            candidates.iter_mut().for_each(discount_hedging);
            let findings = candidates.into_iter().map(|it| Entry::new(it, self.unshortened).into());
            return BatchResult { findings: findings.collect(), ..BatchResult::default() };
        }
        let groups =
            candidates.chunks(MAX_CANDIDATES).map(|group| self.verify_group(batch, review, group));
        join_all(groups).await.into_iter().collect()
    }

    /// Verifies findings of an earlier round, with the diff around them.
    async fn verify_earlier(&self, findings: Vec<Finding>) -> BatchResult {
        let ranges: Vec<_> = findings.iter().map(LineRange::of).collect();
        let mut pieces = around(&ranges, MARGINS[0], self.scope);
        // The part of a long line that a finding is about is no longer known, so all of it is shown.
        for Piece { file, hunk, lines, .. } in around(&ranges, 0, self.scope) {
            for at in lines {
                let length = self.scope.files[file].change.hunks()[hunk].lines[at].text.len();
                let whole = Piece { part: Some(0..length), ..Piece::new(file, hunk, at..at + 1) };
                pieces.extend((length > MAX_LINE_BYTES).then_some(whole));
            }
        }
        pieces.sort_by_key(|piece| (piece.file, piece.hunk));
        self.verify(&pieces, None, findings).await
    }

    fn verify_group<'a>(
        &'a self,
        batch: &'a [Piece],
        review: Option<&'a Material>,
        group: &'a [Finding],
    ) -> BoxFuture<'a, BatchResult> {
        Box::pin(async move {
            let answer = match self.ask_verifier(batch, review, group).await {
                Err(UnreadReason::NoRoom) if group.len() > 1 => {
                    let halves = group.chunks(group.len().div_ceil(2));
                    let halves = halves.map(|half| self.verify_group(batch, review, half));
                    return join_all(halves).await.into_iter().collect();
                }
                other => other,
            };
            let mut result = BatchResult::default();
            for (index, candidate) in group.iter().cloned().enumerate() {
                match answer.as_ref().map(|answer| answer.verdict_on(index)) {
                    Ok(Some(verdict)) => self.apply(verdict, candidate, &mut result),
                    Ok(None) => {
                        self.leave_unverified(
                            candidate,
                            "the model did not say whether it is correct",
                            &mut result,
                        );
                    }
                    Err(why) => self.leave_unverified(candidate, &why.to_string(), &mut result),
                }
            }
            result
        })
    }

    /// Asks the model to verify a `group` of findings. If `review` is given and fits, the prompt starts like the review
    /// prompt, which the provider has cached. Otherwise it shows as much of the diff as fits.
    async fn ask_verifier(
        &self,
        batch: &[Piece],
        review: Option<&Material>,
        group: &[Finding],
    ) -> Result<VerifyAnswer, UnreadReason> {
        let room = self.session.engine.model.profile().concise.prompt_tokens.or_max();
        let room_without_tools = self.session.context.room_without_tools(Stage::Verify, room);
        let no_proof = Proof::default();
        if let Some(review) = review {
            let cited = self.cited_code(batch, group, &review.context.lines).await;
            let proof = Proof { cited, searches: searches_about(group, &review.searches) };
            let prompt =
                self.prompts.verify(batch, &review.context.text, &proof, group, &self.precedents);
            let bare = self.prompts.verify(batch, "", &no_proof, group, &self.precedents);
            let prompt = prompt.starting_with(review, bare);
            let for_tools = (room - room_without_tools).min(TOOL_ROOM);
            if prompt.tokens() <= room - for_tools
                && let Some(answer) = self.ask_for_verdicts(&prompt, group.len()).await?
            {
                return Ok(answer);
            }
        }
        let ranges: Vec<_> = group.iter().map(LineRange::of).collect();
        let claimed = around(&ranges, CLAIM_MARGIN, self.scope);
        let mut tried = None;
        for margin in [None].into_iter().chain(MARGINS.map(Some)) {
            let pieces = margin
                .map_or_else(|| batch.to_vec(), |it| narrowed(batch, &ranges, it, self.scope));
            let build = |context: &str| {
                self.prompts.verify(&pieces, context, &no_proof, group, &self.precedents)
            };
            // A batch that fills the prompt would leave the verifier nothing to check a claim with.
            let room = if margin.is_none() { room_without_tools } else { room };
            let bare = build("");
            if bare.tokens() > room || tried.replace(pieces.clone()) == Some(pieces.clone()) {
                continue;
            }
            let focus = Focus::Claims(&claimed, group);
            let prompt =
                self.session.context.add_context(self.prompts, (&pieces, focus), bare, build).await;
            if let Some(answer) = self.ask_for_verdicts(&prompt, group.len()).await? {
                return Ok(answer);
            }
        }
        Err(UnreadReason::NoRoom)
    }

    /// Sends a prompt that verifies `count` findings. Returns `None` if the prompt is too long for the model.
    async fn ask_for_verdicts(
        &self,
        prompt: &Prompt,
        count: usize,
    ) -> Result<Option<VerifyAnswer>, UnreadReason> {
        let verdicts = |reply: &Reply<VerifyAnswer>| {
            (0..count).filter_map(|index| reply.answer.verdict_on(index)).count()
        };
        let reply = self.runner().ask(prompt, |reply| verdicts(reply) == count).await?;
        match reply.completeness {
            Completeness::Cut if verdicts(&reply) == 0 => {
                Err(UnreadReason::Failed(CONCISE_ANSWER_CUT.into()))
            }
            Completeness::Whole | Completeness::Cut | Completeness::Unfinished => {
                Ok(Some(reply.answer))
            }
            Completeness::Truncated => Err(UnreadReason::Truncated),
            Completeness::Overflow(_) => Ok(None),
        }
    }

    /// The code that the findings in `group` cite or list as further locations, for their verification prompt, so that
    /// the model needs no tools to fetch it. Lines in the batch or in the related code `shown` are left out.
    async fn cited_code(&self, batch: &[Piece], group: &[Finding], shown: &ShownLines) -> String {
        let mut files = BTreeMap::<_, BTreeSet<u32>>::new();
        for finding in group {
            let evidence = finding.evidence.iter().map(|it| (&it.path, it.start_line, it.line));
            let places = finding.other_places.iter().filter(|it| it.side == Side::New);
            for (path, first, last) in
                evidence.chain(places.map(|it| (&it.path, it.start_line, it.line)))
            {
                let around =
                    first.saturating_sub(CITED_MARGIN).max(1)..=last.saturating_add(CITED_MARGIN);
                files.entry(path).or_default().extend(around);
            }
        }
        let mut code = String::new();
        for (path, mut lines) in files {
            let Ok(document) = self.session.codebase().document(path).await else { continue };
            let pieces = batch.iter().filter(|it| self.scope.files[it.file].change.path == *path);
            for line in pieces.flat_map(|piece| piece.lines(self.scope)) {
                lines.remove(&line.place.on(Side::New).unwrap_or(0));
            }
            lines.retain(|it| *it <= document.line_count());
            lines.retain(|it| shown.get(path).is_none_or(|shown| !shown.contains(it)));
            if !lines.is_empty() {
                code += &document.list(lines);
            }
        }
        tokens::clip(&code, MAX_CITED_TOKENS).to_owned()
    }

    fn leave_unverified(&self, mut finding: Finding, why: &str, result: &mut BatchResult) {
        self.session.calls.note(format!(
            "A finding is unverified, because the second check of it failed: {why}."
        ));
        let origin = Origin::Unverified(finding.confidence);
        finding.confidence = finding.confidence.min(Confidence::Medium);
        result.findings.push(Entry { origin, ..Entry::new(finding, self.unshortened) }.into());
    }

    fn apply(&self, verdict: &CandidateVerdict, mut finding: Finding, result: &mut BatchResult) {
        if verdict.decision == Decision::Rejected {
            let Finding { id, path, line, title, .. } = finding;
            result.refuted.push(id);
            result.rejected.push(Rejected { path, line, title, reason: verdict.reason.clone() });
            return;
        }
        let precedents = self.precedents.of(&finding);
        let precedent =
            precedents.into_iter().find(|it| Some(&it.id) == verdict.covered_by.as_ref());
        let claimed = (finding.risk, finding.confidence);
        finding.risk = finding.risk.min(verdict.risk.unwrap_or(finding.risk));
        finding.confidence =
            finding.confidence.min(verdict.confidence.unwrap_or(finding.confidence));
        if verdict.decision == Decision::Downgraded && (finding.risk, finding.confidence) == claimed
        {
            finding.confidence = match finding.confidence {
                Confidence::High => Confidence::Medium,
                Confidence::Medium | Confidence::Low => Confidence::Low,
            };
        }
        if verdict.fix_is_sound == Some(false) {
            finding.withhold_fix();
        }
        finding.verified = true;
        let mut new = NewEntry::from(Entry::new(finding, self.unshortened));
        match precedent.map(|it| (it.kind, it.id)) {
            Some((PrecedentKind::EarlierFinding, id)) => new.same_as = Some(id),
            Some((PrecedentKind::Suppression, id)) => new.entry.status = Status::Suppressed(id),
            // Anybody can comment, so a remark only saves our own comment. The finding stays open.
            Some((PrecedentKind::Remark { author }, _)) => {
                let Finding { path, line, inline, .. } = &mut new.entry.finding;
                self.session.calls.note(format!(
                    "The finding at `{path}:{line}` has no inline comment, because `{author}` has already commented on the same problem."
                ));
                *inline = false;
            }
            None => {}
        }
        result.findings.push(new);
    }
}

/// The reviewing model's repository searches for terms that the findings mention, shortest first, up to a token limit.
/// The verifier would otherwise repeat them, since a claim like "this is unused" has no line to cite.
fn searches_about<'s>(findings: &[Finding], searches: &'s [Search]) -> Vec<&'s str> {
    let claims: String = findings.iter().flat_map(|it| [&it.title, "\n", &it.body, "\n"]).collect();
    let claims = claims.to_lowercase();
    let is_named = |search: &&Search| {
        let word = search.term.trim_matches(|c: char| !c.is_alphanumeric());
        claims.contains(&if word.is_empty() { &search.term } else { word }.to_lowercase())
    };
    let mut texts: Vec<_> = searches.iter().filter(is_named).map(|it| it.text.as_str()).collect();
    texts.sort_by_key(|text| text.len());
    texts.dedup();
    let mut total = 0;
    texts.retain(|text| {
        total += tokens::count(text);
        total <= MAX_SEARCH_TOKENS
    });
    texts
}

/// A smaller diff for a verification prompt: the lines within `margin` of the `ranges`. For a very long line in those
/// ranges, it adds the parts of that line that `batch` showed.
fn narrowed(batch: &[Piece], ranges: &[LineRange<'_>], margin: u32, scope: &Scope) -> Vec<Piece> {
    let own = around(ranges, 0, scope);
    let is_own = |part: &&Piece| {
        let holds = |it: &Piece| {
            (it.file, it.hunk) == (part.file, part.hunk) && it.lines.contains(&part.lines.start)
        };
        part.part.is_some() && own.iter().any(holds)
    };
    let mut pieces = around(ranges, margin, scope);
    pieces.extend(batch.iter().filter(is_own).cloned());
    pieces.sort_by_key(|piece| (piece.file, piece.hunk));
    pieces
}

/// A range of lines in one version of a file, such as a finding's lines, around which a prompt shows the diff.
pub(crate) struct LineRange<'a> {
    path: &'a RepoPath,
    side: Side,
    first: u32,
    last: u32,
}

impl<'a> LineRange<'a> {
    pub(crate) fn of(finding: &'a Finding) -> Self {
        let Finding { path, side, start_line, line, .. } = finding;
        Self { path, side: *side, first: *start_line, last: *line }
    }

    pub(crate) fn at(path: &'a RepoPath, line: u32) -> Self {
        Self { path, side: Side::New, first: line, last: line }
    }
}

/// The parts of the diff within `margin` lines of any of the ranges. A range counts only if it is all in one hunk.
pub(crate) fn around(ranges: &[LineRange<'_>], margin: u32, scope: &Scope) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (file, change) in scope.readable() {
        let here: Vec<_> = ranges.iter().filter(|range| *range.path == change.path).collect();
        for (hunk, lines) in change.hunks().iter().map(|hunk| &hunk.lines).enumerate() {
            let mut windows: Vec<_> = (here.iter())
                .filter_map(|range| {
                    let find = |number| {
                        lines.iter().position(|it| it.place.on(range.side) == Some(number))
                    };
                    let (first, last) = (find(range.first)?, find(range.last)?);
                    let margin = margin as usize;
                    Some(first.saturating_sub(margin)..lines.len().min(last + margin + 1))
                })
                .collect();
            windows.sort_by_key(|window| window.start);
            windows.dedup_by(|next, kept| {
                let touches = next.start <= kept.end;
                if touches {
                    kept.end = kept.end.max(next.end);
                }
                touches
            });
            pieces.extend(windows.into_iter().map(|lines| Piece::new(file, hunk, lines)));
        }
    }
    pieces
}

/// When verification is off, lowers the confidence of a high-risk or critical finding that uses words such as "might".
/// A part of a sentence that asks the author to check something is advice, and does not count as doubt.
fn discount_hedging(finding: &mut Finding) {
    const HEDGES: &[&str] = &["may", "might", "could", "potentially", "possibly"];
    const REQUESTS: &[&str] = &["verify", "check", "confirm"];
    let text = format!("{}. {}", finding.title, finding.body).to_lowercase();
    let hedges = text.split(['.', ';', '\n']).any(|clause| {
        let mut words = clause.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty());
        let asks = words.clone().take(2).any(|word| REQUESTS.contains(&word));
        !asks && words.any(|word| HEDGES.contains(&word))
    });
    if hedges && finding.risk.is_serious() {
        finding.confidence = finding.confidence.min(Confidence::Medium);
    }
}
