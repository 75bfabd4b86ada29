//! Works out what a change of a pull request's state does to the history.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use nitless_engine::{ObsoleteReason, Outcome, Status};
use nitless_forge::Login;
use nitless_store::{Action, Condition};

use super::failed_posts::failed_posts;
use super::review::count_by_risk;
use super::{ALL, FailedPost, FindingCounts, Id, Kind, Review, Totals, Usage, totals};
use crate::clock::{between, day_of};
use crate::error::Error;
use crate::platform::Platform;
use crate::records::{self, Edits, Ledger, RETENTION, Repo, Versioned, encode, reports};
use crate::state::{CheckState, Generation, Phase, Retention, RunResult, Skip, State, Step};

const MAX_TITLE_CHARS: usize = 300;

/// Makes the store writes for the dashboard's history when a pull request's state goes from `before` to `after`.
pub(crate) struct HistoryWriter<'a> {
    pub platform: &'a Platform,
    pub before: &'a State,
    pub after: &'a State,
    pub title: &'a str,
}

/// The parts of a generation that the dashboard shows. A change in any of them updates the review's stored record.
#[derive(PartialEq)]
struct Snapshot<'a> {
    id: Id,
    kind: Kind,
    outcome: Option<Outcome>,
    result: Option<(&'a RunResult, Timestamp)>,
    skip: Option<&'a Skip>,
    decided_by: Option<&'a Login>,
    has_concluded: bool,
    failed_posts: Vec<FailedPost>,
}

/// What one save of a pull request's state changes in the totals of one day.
#[derive(Default)]
struct DayChange {
    added: Totals,
    /// The former kind of each review that is now counted under another.
    removed: Vec<Kind>,
}

type DayChanges = BTreeMap<Date, DayChange>;

impl<'a> Snapshot<'a> {
    fn at(state: &'a State) -> Option<(Self, &'a Generation)> {
        let (id, current) = state.id().zip(state.current.as_ref())?;
        let (kind, outcome, skip) = match &current.phase {
            Phase::Skipped(Skip::Unannounced) => return None,
            Phase::Skipped(skip @ Skip::Discarded { .. }) => (Kind::Discarded, None, Some(skip)),
            Phase::Skipped(skip) => (Kind::Skipped, None, Some(skip)),
            Phase::Running(_) => (Kind::Running, None, None),
            Phase::Drafted { publication, .. } => {
                (Kind::Draft, Some(publication.facts.outcome), None)
            }
            Phase::Reviewed(publication) => {
                (publication.facts.outcome.into(), Some(publication.facts.outcome), None)
            }
            Phase::Recorded(facts, _) => (facts.outcome.into(), Some(facts.outcome), None),
        };
        let result = state.publication().or(state.draft()).map(|it| (&it.result, it.ended_at));
        let discarder = if let Some(Skip::Discarded { by, .. }) = skip { Some(by) } else { None };
        let check = state.current_check();
        // A newer generation may come between a draft's posts and its check.
        let is_posted = current.editor.is_some()
            && state.publication().is_some_and(|it| it.step > Step::Review);
        let ends_without_check = check.is_some_and(|check| check.id.is_none())
            && state.publication().is_some_and(|it| it.step == Step::Done);
        let has_concluded = is_posted
            || ends_without_check
            || check.is_some_and(|check| matches!(check.check_state, CheckState::Verdict(_)));
        let decided_by = discarder.or(current.editor.as_ref());
        let failed_posts = failed_posts(state);
        let snapshot =
            Self { id, kind, outcome, result, skip, decided_by, has_concluded, failed_posts };
        Some((snapshot, current))
    }

    fn update(&self, review: &mut Review, now: Timestamp) {
        (review.kind, review.skip) = (self.kind, self.skip.cloned());
        review.failed_posts.clone_from(&self.failed_posts);
        review.was_draft |= self.kind == Kind::Draft;
        match self.result {
            Some((RunResult::Reported { attempt, .. }, _)) => review.attempt = Some(*attempt),
            Some((RunResult::GaveUp(cause), _)) => review.cause = Some(cause.clone()),
            None => {}
        }
        review.ended_at = review.ended_at.or(self.result.map(|(_, at)| at));
        review.decided = review.decided.take().or(self.decided_by.map(|by| (by.clone(), now)));
        review.published_at = review.published_at.or(self.has_concluded.then_some(now));
    }
}

impl HistoryWriter<'_> {
    /// The writes to the dashboard's records that must be in the transaction that saves the pull request's state.
    pub(crate) async fn writes(&self) -> Result<Vec<Action>, Error> {
        let (mut writes, mut days) = (Vec::new(), DayChanges::new());
        let now = self.platform.now();
        let mut former = Snapshot::at(self.before);
        // If a new generation has begun, or the pull request has closed, an unfinished review ends here.
        if let Some((ended, generation)) = former.take_if(|(it, _)| Some(it.id) != self.after.id())
            && matches!(ended.kind, Kind::Running | Kind::Draft)
        {
            let kind = if self.after.current.is_some() { Kind::Superseded } else { Kind::Closed };
            writes.extend(self.record(&Snapshot { kind, ..ended }, generation, &mut days).await?);
        }

        let former = former.map(|(former, _)| former);
        if let Some((latest, current)) = Snapshot::at(self.after)
            && former.as_ref() != Some(&latest)
        {
            writes.extend(self.record(&latest, current, &mut days).await?);
            if latest.outcome.is_some() && former.is_none_or(|it| it.outcome.is_none()) {
                let day = days.entry(day_of(current.since)).or_default();
                day.added.count_time(between(current.since, now));
            }
        }

        // A pull request with no check was in shadow mode, so nobody has seen its findings.
        let has_closed =
            (self.before.ledger, self.after.ledger) == (Retention::Live, Retention::Archived);
        if has_closed && self.after.check.is_some() {
            self.count_merged_findings(&mut days.entry(day_of(now)).or_default().added).await?;
        }
        days.retain(|_, change| change.added != Totals::default());
        for (day, DayChange { added, removed }) in days {
            let change = |totals: &mut Totals| {
                *totals += &added;
                for kind in removed {
                    totals.remove_review(kind);
                }
            };
            writes.push(totals::update(self.platform, self.repo(), day, change).await?);
        }
        Ok(writes)
    }

    fn repo(&self) -> Repo {
        Repo::from(&self.after.pull)
    }

    /// Builds the store writes that update the dashboard's record of a review, and the index that lists reviews by
    /// state. Adds what that changes in the daily totals to `days`.
    async fn record(
        &self,
        snapshot: &Snapshot<'_>,
        current: &Generation,
        days: &mut DayChanges,
    ) -> Result<Vec<Action>, Error> {
        let (repo, id) = (self.repo(), snapshot.id);
        let mut versioned =
            Versioned::<Review>::load(&*self.platform.store, repo.review(id)).await?;
        let former = versioned.value.as_ref().map(|review| review.kind);
        let mut review = match versioned.value.take() {
            Some(review) => review,
            None => self.begin(snapshot, current).await?,
        };
        snapshot.update(&mut review, self.platform.now());
        if former == Some(Kind::Draft) && current.editor.is_some() {
            self.leave_out_discarded(&mut review).await?;
        }

        if former != Some(snapshot.kind) {
            count_new_kind(&mut review, former, days);
        }

        // The next draft needs the record of a replaced one, to copy its edits.
        let is_needed = review.was_draft && matches!(review.kind, Kind::Draft | Kind::Superseded);
        let needed_for = if is_needed { RETENTION } else { Duration::ZERO };
        let expires_at = self.platform.history_expiry(needed_for);
        let mut writes = vec![versioned.put(&review, expires_at)];
        if former != Some(snapshot.kind) {
            let index = |kind| repo.index(kind, Some(id));
            for kind in [ALL, snapshot.kind.into()] {
                writes.push(Action::put(index(kind), encode(&id, expires_at), Condition::Any));
            }
            writes.extend(former.map(|kind| Action::delete(index(kind.into()), Condition::Any)));
        }
        Ok(writes)
    }

    /// Counts a review's findings again, without those that a person discarded before publishing it.
    async fn leave_out_discarded(&self, review: &mut Review) -> Result<(), Error> {
        let (store, repo, id) = (&*self.platform.store, self.repo(), review.id);
        let edits: Edits = records::get(store, &repo.edits(id)).await?.unwrap_or_default();
        if let Some(attempt) = review.attempt
            && !edits.findings.is_empty()
        {
            let report = reports::load(store, &repo.report(id, attempt)).await?;
            review.findings = count_by_risk(edits.kept_findings(&report));
        }
        Ok(())
    }

    async fn begin(&self, snapshot: &Snapshot<'_>, current: &Generation) -> Result<Review, Error> {
        let redactor =
            records::last_valid(&*self.platform.store, &self.after.pull).await?.redactor();
        Ok(Review {
            id: snapshot.id,
            kind: snapshot.kind,
            title: redactor.text(self.title).chars().take(MAX_TITLE_CHARS).collect(),
            author: current.author.clone(),
            head: current.subject.head.clone(),
            since: current.since,
            started_at: None,
            ended_at: None,
            was_draft: false,
            decided: None,
            published_at: None,
            cause: None,
            findings: BTreeMap::new(),
            usage: Usage::default(),
            model: None,
            failed_posts: Vec::new(),
            is_counted_by_kind: false,
            skip: None,
            attempt: None,
        })
    }

    /// Counts the findings of a merged pull request by status, since only a merge is final. Refuted and replaced
    /// findings are left out.
    async fn count_merged_findings(&self, totals: &mut Totals) -> Result<(), Error> {
        for record in Ledger::load(&*self.platform.store, &self.after.pull).await?.records {
            let counts = match (record.was_fixed, &record.entry.status) {
                (None, _)
                | (_, Status::Superseded(ObsoleteReason::Refuted | ObsoleteReason::Replaced)) => {
                    continue;
                }
                (Some(true), _) => FindingCounts { fixed: 1, ..FindingCounts::default() },
                (_, Status::Open) => FindingCounts { ignored: 1, ..FindingCounts::default() },
                _ => FindingCounts { declined: 1, ..FindingCounts::default() },
            };
            let finding = record.finding();
            let by_confidence = totals.merged_findings.entry(finding.risk).or_default();
            *by_confidence.entry(finding.confidence).or_default() += counts;
        }
        Ok(())
    }
}

/// Counts a review under its new kind, and no longer under its `former` one. It counts on the day that it began, by
/// which the list of reviews is filtered too, so that each count agrees with its list.
fn count_new_kind(review: &mut Review, former: Option<Kind>, days: &mut DayChanges) {
    let former = former.filter(|kind| *kind != Kind::Running);
    if review.kind == Kind::Running || (former.is_some() && !review.is_counted_by_kind) {
        return;
    }
    review.is_counted_by_kind = true;
    let DayChange { added, removed } = days.entry(day_of(review.since)).or_default();
    removed.extend(former);
    match &review.skip {
        Some(skip) if review.kind == Kind::Skipped => {
            *added.skips.entry(<&str>::from(skip).into()).or_default() += 1;
        }
        _ => *added.reviews.entry(review.kind).or_default() += 1,
    }
}
