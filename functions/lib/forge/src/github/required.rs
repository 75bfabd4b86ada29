//! The checks that a branch requires, by its rulesets and by its classic protection.

use futures::future::try_join;
use serde::Deserialize;

use super::api::Api;
use crate::rest::endpoint;
use crate::{ForgeError, Result};

/// A CI check that a branch's rules require to pass before a merge.
#[derive(Deserialize)]
pub(super) struct Required {
    pub(super) context: String,
    /// The App that has to report the check. GitHub's classic branch protection writes -1 for any App.
    #[serde(alias = "app_id")]
    integration_id: Option<i64>,
}

impl Required {
    /// Whether a result from the GitHub App with the id `app` counts for this required check. `app` is `None` for a
    /// commit status, which names no App and always counts.
    pub(super) fn accepts(&self, app: Option<u64>) -> bool {
        let wanted = self.integration_id.and_then(|id| u64::try_from(id).ok());
        wanted.zip(app).is_none_or(|(wanted, app)| wanted == app)
    }
}

#[derive(Deserialize)]
struct Rule {
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    required_status_checks: Vec<Required>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Branch {
    protection: Protection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Protection {
    required_status_checks: Classic,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Classic {
    enforcement_level: String,
    checks: Vec<Required>,
}

/// The checks that a branch's rulesets and classic branch protection require. The classic protection is read from the
/// branch's endpoint, because only admins may use the protection endpoint.
pub(super) async fn of_branch(api: &Api, branch: &str) -> Result<Vec<Required>> {
    let rules =
        async { or_no_rules(api.list::<Rule>(endpoint!(api, "rules", "branches", branch)).await) };
    let classic =
        async { or_no_rules(api.get::<Branch>(endpoint!(api, "branches", branch)).await) };
    let (rules, Branch { protection }) = try_join(rules, classic).await?;
    let mut required: Vec<_> =
        rules.into_iter().flat_map(|rule| rule.parameters.required_status_checks).collect();
    let Classic { enforcement_level, checks } = protection.required_status_checks;
    if enforcement_level != "off" {
        required.extend(checks);
    }
    Ok(required)
}

/// Treats a 403 or 404 as no branch rules. GitHub answers 403 on a billing plan without them, and an older server 404.
fn or_no_rules<T: Default>(answer: Result<T>) -> Result<T> {
    match answer {
        Err(ForgeError::Forbidden(_) | ForgeError::NotFound(_)) => Ok(T::default()),
        other => other,
    }
}
