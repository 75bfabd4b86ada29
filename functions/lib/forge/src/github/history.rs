//! A pull request's history on GitHub: who pushed to it, and its merge base.

use serde::Deserialize;

use super::api::{Api, PAGE_SIZE};
use super::wire::{Head, Object, Pull, User};
use crate::rest::endpoint;
use crate::{ForgeError, PullNumber, Pushers, Result, Sha};

#[derive(Deserialize)]
struct Activity {
    #[serde(rename = "activity_type")]
    kind: String,
    after: Sha,
    actor: Option<User>,
}

/// Reads who pushed to a pull request's branch since its latest creation, from the newest page of GitHub's activity
/// list. The result is complete only if that page shows the creation, and the base branch never changed.
pub(super) async fn pushers(api: &Api, number: PullNumber) -> Result<Pushers> {
    let Pull { head: Head { branch, repo, .. }, .. } =
        api.get(endpoint!(api, "pulls", number)).await?;
    let mut pushers = Pushers::default();
    let Some(name) = repo.and_then(|repo| repo.full_name) else { return Ok(pushers) };
    let head_api = api.external_repo(name, None);
    let mut url = endpoint!(head_api, "activity");
    url.query_pairs_mut()
        .append_pair("ref", &format!("refs/heads/{branch}"))
        .append_pair("per_page", PAGE_SIZE);
    let newest_first: Vec<Activity> = match head_api.get(url).await {
        // We cannot read a private fork, and an older Enterprise Server has no such list.
        Err(ForgeError::NotFound(_) | ForgeError::Forbidden(_) | ForgeError::Refused { .. }) => {
            return Ok(pushers);
        }
        listed => listed?,
    };
    let newest = newest_first.first().map(|activity| activity.after.clone());
    for Activity { kind, actor, .. } in newest_first {
        pushers.add(actor.map(|user| user.login));
        if kind == "branch_creation" {
            if !was_retargeted(api, number).await? {
                pushers.known_up_to = newest;
            }
            break;
        }
    }
    Ok(pushers)
}

async fn was_retargeted(api: &Api, number: PullNumber) -> Result<bool> {
    #[derive(Deserialize)]
    struct Entry {
        event: Option<String>,
    }
    let entries: Vec<Entry> = api.list(endpoint!(api, "issues", number, "events")).await?;
    let mut events = entries.iter().filter_map(|entry| entry.event.as_deref());
    Ok(events.any(|it| matches!(it, "base_ref_changed" | "automatic_base_change_succeeded")))
}

pub(super) async fn merge_base(api: &Api, base: &Sha, head: &Sha) -> Result<Sha> {
    #[derive(Deserialize)]
    struct Comparison {
        merge_base_commit: Object,
    }
    let mut url = endpoint!(api, "compare", format!("{base}...{head}"));
    url.set_query(Some("per_page=1"));
    Ok(api.get::<Comparison>(url).await?.merge_base_commit.sha)
}
