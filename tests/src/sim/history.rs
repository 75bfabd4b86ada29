//! The dashboard's side of a simulation: drafts, and whether the totals are right.

use std::collections::BTreeMap;

use jiff::civil::Date;
use nitless_bot::Platform;
use nitless_bot::dashboard::DashboardActions;
use nitless_bot::history::{History, Kind, Selection, Totals};
use nitless_forge::{InstallationId, InstalledRepo, RepoId};

use super::Sim;
use crate::webhook::bare_payload;

fn repo() -> InstalledRepo {
    let id = |of: &str| bare_payload("")[of]["id"].as_u64().expect("an id");
    let name = "acme/shop".parse().expect("a name");
    InstalledRepo {
        installation: InstallationId(id("installation")),
        id: RepoId(id("repository")),
        name,
    }
}

impl Sim {
    /// A writer publishes a pull request's draft. They try twice, in case the dashboard's process is killed.
    pub async fn publish_draft(&self, number: u64) {
        let (platform, repo) = (self.platform_of(|roles| &roles.dashboard), repo());
        let actions = DashboardActions::new(&platform, &repo, number);
        for _ in 0..2 {
            let publish = async {
                let (id, _) = actions.pull_status().await.ok()?.current?;
                let draft = actions.draft(id).await.ok()?;
                draft.decide(draft.revision(), &"writer".into(), true).await.ok()
            };
            super::chaos::process(publish).await;
        }
    }

    /// Checks that the history's totals agree with its reviews. The error names the first total that does not.
    pub(super) async fn verify_history(&self) -> Result<(), String> {
        let dashboard = self.platform_of(|roles| &roles.dashboard);
        let (platform, repo) = (Platform { store: self.store.clone(), ..dashboard }, repo());
        let history = History(&platform);
        let mut totals = Totals::default();
        for (_, days) in history.totals(&[&repo], Date::ZERO).await.map_err(|it| it.to_string())? {
            for day in days.values() {
                totals += day;
            }
        }
        let page = history
            .page(&[&repo], Selection::default(), 10_000)
            .await
            .map_err(|it| it.to_string())?;
        let reviews = || page.reviews.iter().map(|(_, review)| review);
        let (counted, returned) = (totals.used(|_| true).calls, self.model().returned);
        // A call that was cut off is counted only if its worker lived on.
        let made = counted.clamp(returned, returned + self.model().abandoned);
        let mut listed = BTreeMap::new();
        for review in reviews().filter(|it| !matches!(it.kind, Kind::Running | Kind::Skipped)) {
            *listed.entry(review.kind).or_default() += 1;
        }
        if listed != totals.reviews {
            return Err(format!("the history counts {:?} and lists {listed:?}", totals.reviews));
        }
        let checks = [
            (
                "reviews that are left running",
                reviews().filter(|it| it.kind == Kind::Running).count(),
                0,
            ),
            (
                "skips",
                totals.skips.values().sum(),
                reviews().filter(|it| it.kind == Kind::Skipped).count(),
            ),
            (
                "calls, by the reviews' own,",
                counted.max(reviews().map(|it| it.usage.calls).sum()),
                counted,
            ),
            ("calls", counted, if self.chaos.kills() > 0 { made.min(counted) } else { made }),
        ];
        match checks.into_iter().find(|(_, found, expected)| found != expected) {
            Some((what, found, expected)) => {
                Err(format!("the history has {found} {what} and not {expected}"))
            }
            None => Ok(()),
        }
    }
}
