//! The state machine's rules, as data: what is observed and when, what must be done, and how each
//! action turns out.

use nitless_engine::{Outcome, Standing};
use nitless_events::PullRef;
use nitless_forge::{CheckId, PullState, RepoId, Sha, Totals};

use super::Action::{
    CreateCheck, Dispatch, LookFor, PostReview, PostSummary, ReadCi, ReadPermission, UpdateCheck,
    WithdrawApproval,
};
use super::*;
use crate::settings::Approve;
use crate::state::run::{RetryReason, RunTotals};
use crate::state::{PublishWarning, RunResult};
use crate::verdict::{CiState, Facts};

type Exchange = (Action, Result<Done, Failure>);

const FIRST: CheckId = CheckId(1);
const SECOND: CheckId = CheckId(2);

/// A state, and the other inputs of its next plan.
struct Case {
    state: State,
    observed: Observed,
    settings: ControlSettings,
}

/// Plans at `second`, expecting these actions in turn and then a timer for `wake`, or none.
#[track_caller]
fn check(case: &mut Case, second: i64, exchanges: &[Exchange], wake: Option<i64>) {
    for (action, result) in exchanges {
        assert_eq!(next_effect(case, second), Next::Act(action.clone()));
        apply_result(&mut case.state, action, result.clone(), &case.settings.verdicts, at(second));
    }
    let expected = wake.map_or(Next::Idle, |second| Next::WakeAt(at(second)));
    assert_eq!(next_effect(case, second), expected);
}

/// Plans the next action. An update of the ledger is applied on the way, with just what the worker found.
fn next_effect(case: &mut Case, second: i64) -> Next {
    let next;
    (case.state, next) = plan(case.state.clone(), &case.observed, &case.settings, at(second));
    if next != Next::Act(Action::UpdateLedger) {
        return next;
    }
    let standing = case.state.publication().map(|it| it.facts.standing);
    let summary = LedgerSummary {
        standing,
        is_blocked: standing == Some(Standing::Blocked),
        ..LedgerSummary::default()
    };
    let done = Ok(Done::UpdateLedger(summary));
    apply_result(&mut case.state, &Action::UpdateLedger, done, &case.settings.verdicts, at(second));
    next_effect(case, second)
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn sha(digit: &str) -> Sha {
    digit.repeat(40).parse().unwrap()
}

/// An action with its ordinary, successful result.
fn ok(action: Action) -> Exchange {
    let done = match action.clone() {
        WithdrawApproval => Done::WithdrawApproval { is_withdrawn: true },
        UpdateCheck(_, check) => Done::UpdateCheck(check),
        Dispatch { .. } => Done::Dispatch(Ok(())),
        PostReview => Done::PostReview(Vec::new()),
        PostSummary => Done::PostSummary(Ok(None)),
        other => panic!("{other:?} needs a result"),
    };
    (action, Ok(done))
}

fn searched(create: &Create, search: Search) -> Exchange {
    (LookFor(create.clone()), Ok(Done::LookFor(create.clone(), search)))
}

fn created(check_state: CheckState, id: CheckId) -> Exchange {
    (CreateCheck(check_state.clone()), Ok(Done::CreateCheck(check_state, Some(id))))
}

fn dispatched(attempt: u32, delay: u64) -> Exchange {
    ok(Dispatch { attempt, delay: Duration::from_secs(delay) })
}

fn ci(state: CiState) -> Exchange {
    (ReadCi, Ok(Done::ReadCi(state)))
}

fn facts(standing: Standing) -> Facts {
    let outcome = if standing == Standing::Failed { Outcome::Failed } else { Outcome::Reviewed };
    Facts { outcome, standing, unseen_content: false, ..Facts::FAILED }
}

/// The exchanges in `before`, followed by those that post the review, the summary and the check.
fn published(before: &[Exchange], facts: Facts) -> Vec<Exchange> {
    let steps =
        [ok(PostReview), ok(PostSummary), ok(UpdateCheck(FIRST, CheckState::Verdict(facts)))];
    [before, &steps].concat()
}

impl Case {
    /// A pull request that control has not seen yet.
    fn new() -> Self {
        let (owner, name) = ("acme".to_owned(), "shop".to_owned());
        let pull = PullRequest {
            head: sha("a"),
            base_ref: "main".into(),
            base_commit: None,
            state: PullState::Open,
            draft: false,
            title: String::new(),
            body: String::new(),
            author: Some("ada".into()),
            labels: Vec::new(),
            fork: false,
            repo_id: RepoId(1),
            is_public: false,
            default_branch: "main".into(),
            url: "https://github.test/acme/shop/pull/1".parse().unwrap(),
            files_url: "https://github.test/acme/shop".parse().unwrap(),
            totals: Totals::default(),
        };
        let reference = PullRef { installation_id: 1, repository_id: 1, owner, name, number: 1 };
        let delivery = String::new();
        let observed =
            Observed { pull, run: None, comment_run: None, delivery, webhook_action: None };
        Self { state: State::new(reference), observed, settings: ControlSettings::default() }
    }

    /// A pull request whose first review was sent to a worker at second 0.
    fn running() -> Self {
        let mut case = Self::new();
        check(&mut case, 0, &[created(CheckState::InProgress, FIRST), dispatched(1, 0)], Some(60));
        case
    }

    /// A pull request whose first review has ended, which control has not seen yet.
    fn finished(standing: Standing) -> Self {
        let mut case = Self::running();
        case.set_run_status(RunStatus::Finished {
            facts: facts(standing),
            at: at(5),
            retry_reason: None,
        });
        case
    }

    fn set_run_status(&mut self, status: RunStatus) {
        let (generation, attempt) = (self.state.generation, self.state.attempt().unwrap().number);
        let (started_at, totals) = (at(0), RunTotals::default());
        self.observed.run = Some(Run {
            generation,
            attempt,
            started_at,
            totals,
            pending_keys: Vec::new(),
            progress: (0, 0),
            status,
        });
    }
}

#[test]
fn a_push_replaces_the_running_review_after_the_debounce() {
    let mut case = Case::finished(Standing::Blocked);
    case.observed.pull.head = sha("b");
    let steps = [
        ok(UpdateCheck(FIRST, CheckState::Superseded)),
        created(CheckState::Queued, SECOND),
        dispatched(1, 10),
    ];
    check(&mut case, 20, &steps, Some(30));
    check(&mut case, 30, &[ok(UpdateCheck(SECOND, CheckState::InProgress))], Some(90));
}

#[test]
fn a_debounce_longer_than_the_queue_allows_uses_the_timer() {
    let mut case = Case::running();
    case.settings.triggers.debounce = Duration::from_hours(1);
    case.observed.pull.head = sha("b");
    let steps =
        [ok(UpdateCheck(FIRST, CheckState::Superseded)), created(CheckState::Queued, SECOND)];
    check(&mut case, 0, &steps, Some(3600));
    let steps = [ok(UpdateCheck(SECOND, CheckState::InProgress)), dispatched(1, 0)];
    check(&mut case, 3600, &steps, Some(3660));
}

#[test]
fn a_reopened_pull_request_gets_a_new_check() {
    let mut case = Case::running();
    case.observed.pull.state = PullState::Closed;
    check(&mut case, 1, &[ok(UpdateCheck(FIRST, CheckState::Closed))], None);
    check(&mut case, 2, &[], None);
    case.observed.pull.state = PullState::Open;
    check(&mut case, 3, &[created(CheckState::InProgress, SECOND), dispatched(1, 0)], Some(63));
    assert_eq!(case.state.generation, 3);
}

#[test]
fn work_that_no_worker_takes_is_retried_for_a_day() {
    let mut case = Case::running();
    check(&mut case, 600, &[], Some(900));
    check(&mut case, 1800, &[dispatched(1, 0)], Some(2700));
    check(&mut case, 86_400, &published(&[], Facts::FAILED), None);
}

#[test]
fn four_expired_leases_fail_the_review() {
    let mut case = Case::running();
    case.set_run_status(RunStatus::Leased { until: at(70) });
    check(&mut case, 60, &[], Some(70));
    for (attempt, second, delay, wake) in [(2, 70, 0, 130), (3, 200, 15, 215), (4, 300, 30, 330)] {
        check(&mut case, second, &[dispatched(attempt, delay)], Some(wake));
        case.set_run_status(RunStatus::Leased { until: at(second + 60) });
    }
    check(&mut case, 400, &published(&[], Facts::FAILED), Some(520));
    let why = "the worker died or ran out of memory".into();
    assert_eq!(case.state.publication().unwrap().result, RunResult::GaveUp(why));
}

#[test]
fn hand_offs_have_their_own_limit() {
    let mut case = Case::running();
    case.set_run_status(RunStatus::RateLimited { until: at(100) });
    check(&mut case, 0, &[dispatched(2, 100)], Some(100));
    for attempt in 3..=201 {
        case.set_run_status(RunStatus::HandedOff);
        check(&mut case, 100, &[dispatched(attempt, 0)], Some(160));
    }
    case.set_run_status(RunStatus::HandedOff);
    check(&mut case, 100, &published(&[], Facts::FAILED), None);
}

#[test]
fn a_webhook_repeats_a_review_only_if_it_failed() {
    let retry = [created(CheckState::InProgress, SECOND), dispatched(1, 0)];
    for (standing, steps, wake) in
        [(Standing::Failed, &retry[..], Some(70)), (Standing::Findings, &[], None)]
    {
        let mut case = Case::finished(standing);
        check(&mut case, 5, &published(&[], facts(standing)), None);
        case.observed.webhook_action = Some(nitless_events::Action::Reopened);
        check(&mut case, 10, steps, wake);
    }
}

#[test]
fn skipping_a_draft_pull_request_does_not_clear_its_blocker() {
    let mut case = Case::finished(Standing::Blocked);
    case.settings.triggers.skip_drafts = true;
    case.observed.pull.draft = true;
    check(&mut case, 5, &published(&[], facts(Standing::Blocked)), None);
    case.observed.pull.head = sha("b");
    check(&mut case, 10, &[created(CheckState::StillBlocked(Skip::Draft), SECOND)], None);
    case.observed.pull.draft = false;
    let steps = [created(CheckState::InProgress, CheckId(3)), dispatched(1, 0)];
    check(&mut case, 20, &steps, Some(80));
}

#[test]
fn ci_with_no_checks_passes_only_after_the_grace_period() {
    let mut case = Case::finished(Standing::Clean);
    check(&mut case, 5, &[ci(CiState::Silent)], Some(10));
    let facts = Facts { ci: Some(CiState::Silent), ..facts(Standing::Clean) };
    check(&mut case, 10, &published(&[ci(CiState::Silent)], facts), None);
}

#[test]
fn a_held_verdict_follows_ci_for_a_day() {
    let held = |state| Facts { ci: Some(state), ..facts(Standing::Clean) };
    let mut case = Case::finished(Standing::Clean);
    check(&mut case, 0, &published(&[ci(CiState::Pending)], held(CiState::Pending)), Some(30));
    check(&mut case, 400, &[ci(CiState::Pending)], Some(500));
    let unreadable = (ReadCi, Err(Failure::Transient("502".into())));
    check(&mut case, 40_000, &published(&[unreadable], held(CiState::Unreadable)), Some(43_600));
    check(&mut case, 86_400, &[ci(CiState::Unreadable)], None);
}

#[test]
fn an_unreadable_permission_prevents_approval() {
    let mut case = Case::finished(Standing::Clean);
    case.settings.verdicts.approve = Approve::Writers;
    let reads = [ci(CiState::Green), (ReadPermission, Err(Failure::Permanent("403".into())))];
    let facts =
        Facts { ci: Some(CiState::Green), author_can_push: Some(false), ..facts(Standing::Clean) };
    check(&mut case, 5, &published(&reads, facts), None);
    assert_eq!(case.state.approved, None);
}

#[test]
fn an_unconfirmed_approval_that_arrives_after_a_push_is_withdrawn() {
    let mut case = Case::finished(Standing::Clean);
    case.settings.verdicts.approve = Approve::Always;
    let review = Create::Review { head: sha("a"), generation: 1, edition: 0 };
    let timeout = (PostReview, Err(Failure::Ambiguous("timeout".into())));
    let steps = [ci(CiState::Green), timeout, searched(&review, Search::NotFound)];
    check(&mut case, 5, &steps, Some(65));
    case.observed.pull.head = sha("b");
    check(&mut case, 10, &[], Some(65));
    let steps = [
        searched(&review, Search::Found),
        ok(WithdrawApproval),
        ok(UpdateCheck(FIRST, CheckState::Superseded)),
        created(CheckState::InProgress, SECOND),
        dispatched(1, 0),
    ];
    check(&mut case, 65, &steps, Some(125));
}

#[test]
fn a_create_is_searched_for_after_control_dies_during_it() {
    let mut case = Case::new();
    (case.state, _) = plan(case.state, &case.observed, &case.settings, at(0));
    let create =
        Create::Check { head: sha("a"), generation: 1, check_state: CheckState::InProgress };
    let steps = [searched(&create, Search::FoundCheck(FIRST)), dispatched(1, 0)];
    check(&mut case, 1, &steps, Some(61));
}

#[test]
fn an_action_is_given_up_after_ten_failures_not_counting_rate_limits() {
    let mut case = Case::finished(Standing::Findings);
    let rate_limited = (PostReview, Err(Failure::RateLimited(Duration::from_secs(100))));
    check(&mut case, 0, &[rate_limited], Some(100));
    check(&mut case, 99, &[], Some(100));
    let failing = (PostReview, Err(Failure::Transient("503".into())));
    let mut second = 100;
    for pause in [10, 20, 40, 80, 160, 320, 640, 1280, 2560] {
        check(&mut case, second, std::slice::from_ref(&failing), Some(second + pause));
        second += pause;
    }
    let conclude = ok(UpdateCheck(FIRST, CheckState::Verdict(facts(Standing::Findings))));
    check(&mut case, second, &[failing, ok(PostSummary), conclude], None);
    assert_eq!(
        case.state.publication().unwrap().warnings,
        [PublishWarning::ReviewRefused("503".into())]
    );
}

#[test]
fn a_refused_token_is_reported_even_if_the_check_was_refused_too() {
    let refused = || Err(Failure::Permanent("403".into()));
    let dispatch = Dispatch { attempt: 1, delay: Duration::ZERO };
    let steps = [
        (CreateCheck(CheckState::InProgress), refused()),
        (dispatch, refused()),
        ok(PostReview),
        ok(PostSummary),
    ];
    check(&mut Case::new(), 0, &steps, Some(120));
}

#[test]
fn only_a_pull_request_that_stays_denied_is_ever_dropped() {
    for (failure, last) in [
        (Failure::Permanent(String::new()), None),
        (Failure::Transient(String::new()), Some(at(3600))),
    ] {
        let mut state = Case::new().state;
        let wakes: Vec<_> =
            (0..32).map(|_| apply_failed_read(&mut state, &failure, at(0))).collect();
        assert_eq!((wakes[0], wakes[30], wakes[31]), (Some(at(10)), Some(at(3600)), last));
    }
}

#[test]
fn waiting_for_the_model_uses_up_no_attempts() {
    let mut case = Case::running();
    case.set_run_status(RunStatus::Deferred { until: at(15) });
    let steps = [ok(UpdateCheck(FIRST, CheckState::Waiting)), dispatched(2, 15)];
    check(&mut case, 0, &steps, Some(15));
    for attempt in 3..1000 {
        case.set_run_status(RunStatus::Deferred { until: at(15) });
        check(&mut case, 0, &[dispatched(attempt, 15)], Some(15));
    }
}

#[test]
fn a_review_that_met_an_outage_is_retried_with_growing_pauses() {
    let (mut case, mut second) = (Case::running(), 0);
    let (facts, retry_reason) = (Facts::FAILED, Some(RetryReason::Outage));
    for minutes in [2, 5, 15, 30, 60, 120, 120] {
        case.set_run_status(RunStatus::Finished { facts, at: at(second), retry_reason });
        check(&mut case, second, &published(&[], facts), Some(second + minutes * 60));
        second += minutes * 60;
        let steps = [created(CheckState::InProgress, FIRST), dispatched(1, 0)];
        check(&mut case, second, &steps, Some(second + 60));
    }
    case.set_run_status(RunStatus::Finished { facts, at: at(second), retry_reason });
    check(&mut case, second, &published(&[], facts), None);
}
