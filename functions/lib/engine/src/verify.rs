//! Has a fresh, sceptical call try to refute each candidate. It can only lower or reject.

use futures::future::{BoxFuture, join_all};

use crate::answer::{Decision, Ruling, VerifyAnswer};
use crate::calls::{Extent, Reply};
use crate::coverage::Why;
use crate::listing::Piece;
use crate::reading::{Harvest, Reader};
use crate::report::{Confidence, Finding, Rejected};
use crate::scope::Scope;

/// The most candidates in one call, so that the verdicts fit the concise lane's output limit.
const MAX_CANDIDATES: usize = 20;
/// Where the whole batch does not fit beside its candidates, how many lines around each are tried.
const MARGINS: [u32; 2] = [40, 5];

impl Reader<'_> {
    /// Verifies the candidates from one batch.
    pub(crate) async fn verify(&self, batch: &[Piece], mut candidates: Vec<Finding>) -> Harvest {
        if !self.review.settings.verifier_enabled {
            candidates.iter_mut().for_each(discount_hedging);
            return Harvest { findings: candidates, ..Harvest::default() };
        }
        let groups = candidates.chunks(MAX_CANDIDATES).map(|group| self.verify_group(batch, group));
        join_all(groups).await.into_iter().collect()
    }

    fn verify_group<'a>(
        &'a self,
        batch: &'a [Piece],
        group: &'a [Finding],
    ) -> BoxFuture<'a, Harvest> {
        Box::pin(async move {
            let answer = match self.ask_verifier(batch, group).await {
                Err(Why::NoRoom) if group.len() > 1 => {
                    let halves = group.chunks(group.len().div_ceil(2));
                    let halves = halves.map(|half| self.verify_group(batch, half));
                    return join_all(halves).await.into_iter().collect();
                }
                other => other,
            };
            let mut harvest = Harvest::default();
            for (index, candidate) in group.iter().cloned().enumerate() {
                match answer.as_ref().map(|answer| answer.on(index)) {
                    Ok(Some(ruling)) => apply(ruling, candidate, &mut harvest),
                    Ok(None) => {
                        self.leave_unverified(candidate, "it gave no verdict", &mut harvest);
                    }
                    Err(why) => self.leave_unverified(candidate, &why.to_string(), &mut harvest),
                }
            }
            harvest
        })
    }

    /// Asks with as much of the diff as fits.
    async fn ask_verifier(&self, batch: &[Piece], group: &[Finding]) -> Result<VerifyAnswer, Why> {
        let room = self.review.model.profile().concise.prompt_tokens.or_max();
        let mut tried = None;
        for margin in [None].into_iter().chain(MARGINS.map(Some)) {
            let pieces = margin.map_or_else(|| batch.to_vec(), |m| around(group, m, self.scope));
            let prompt = self.prompts.verify(&pieces, group);
            if tried.replace(pieces.clone()) == Some(pieces) || prompt.tokens() > room {
                continue;
            }
            let lasts = |reply: &Reply<VerifyAnswer>| {
                (0..group.len()).all(|index| reply.answer.on(index).is_some())
            };
            let reply = self.calls.ask(prompt, lasts).await?;
            if !matches!(reply.extent, Extent::Overflow(_)) {
                return Ok(reply.answer);
            }
        }
        Err(Why::NoRoom)
    }

    fn leave_unverified(&self, mut finding: Finding, why: &str, harvest: &mut Harvest) {
        self.calls.note(format!("The verifier left a finding unverified: {why}."));
        finding.confidence = finding.confidence.min(Confidence::Medium);
        harvest.findings.push(finding);
    }
}

fn apply(ruling: &Ruling, mut finding: Finding, harvest: &mut Harvest) {
    if ruling.decision == Decision::Rejected {
        let Finding { path, line, title, .. } = finding;
        harvest.rejected.push(Rejected { path, line, title, reason: ruling.reason.clone() });
        return;
    }
    let claimed = (finding.risk, finding.confidence);
    finding.risk = finding.risk.min(ruling.risk.unwrap_or(finding.risk));
    finding.confidence = finding.confidence.min(ruling.confidence.unwrap_or(finding.confidence));
    if ruling.decision == Decision::Downgraded && (finding.risk, finding.confidence) == claimed {
        finding.confidence = match finding.confidence {
            Confidence::High => Confidence::Medium,
            Confidence::Medium | Confidence::Low => Confidence::Low,
        };
    }
    finding.suggestion.take_if(|_| ruling.fix_is_sound == Some(false));
    finding.verified = true;
    harvest.findings.push(finding);
}

/// The parts of the diff within `margin` lines of a candidate.
fn around(group: &[Finding], margin: u32, scope: &Scope) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (file, change) in scope.readable() {
        let here: Vec<_> = group.iter().filter(|finding| finding.path == change.path).collect();
        for (hunk, lines) in change.hunks().iter().map(|hunk| &hunk.lines).enumerate() {
            let mut windows: Vec<_> = (here.iter())
                .filter_map(|finding| {
                    let is_at = |number| {
                        move |line: &crate::change::Line| {
                            line.place.on(finding.side) == Some(number)
                        }
                    };
                    let first = lines.iter().position(is_at(finding.start_line))?;
                    let last = lines.iter().position(is_at(finding.line))?;
                    let margin = margin as usize;
                    Some(first.saturating_sub(margin)..lines.len().min(last + margin + 1))
                })
                .collect();
            windows.sort_by_key(|window| window.start);
            windows.dedup_by(|next, kept| {
                let touches = next.start <= kept.end;
                kept.end = if touches { kept.end.max(next.end) } else { kept.end };
                touches
            });
            pieces.extend(windows.into_iter().map(|lines| Piece { file, hunk, lines }));
        }
    }
    pieces
}

/// With no verifier, a serious finding that hedges is not taken at its word that it is certain. A
/// clause that asks for something to be checked is advice, not doubt.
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
