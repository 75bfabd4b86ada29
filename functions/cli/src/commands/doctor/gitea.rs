//! Checks that Gitea accepts the bot user's tokens, and that the bot has the access that a review needs.

use std::collections::BTreeSet;

use nitless_forge::gitea::{BotUser, ScopeMismatch, Token};
use nitless_forge::{ForgeError, RepoName};
use nitless_settings::Problems;

use super::{Diagnosis, DoctorReport, fail, warn};
use crate::deployment::Deployment;
use crate::output::short_list;

pub(super) async fn check(
    deployment: &Deployment,
    report: &mut DoctorReport,
) -> anyhow::Result<()> {
    let Some(user) = BotUser::from_settings(&deployment.sources(), &mut Problems::default()) else {
        return report.skip(&["Token", "Read token", "Repositories", "Teams"]);
    };
    let writing = token(&user, Token::Writing, "GITEA_TOKEN", deployment).await;
    let may_list = matches!(writing, Diagnosis::Pass(_));
    report.add("Token", writing)?;
    report.add("Read token", token(&user, Token::Reading, "GITEA_READ_TOKEN", deployment).await)?;
    if !may_list {
        return report.skip(&["Repositories", "Teams"]);
    }
    let (listed, teams) = match user.repositories().await {
        Ok(all) => (repositories(&all), teams(&user, &all).await),
        Err(error) => (request_failed(&error), Ok(Diagnosis::Unchecked)),
    };
    report.add("Repositories", listed)?;
    report.add("Teams", teams.unwrap_or_else(|error| request_failed(&error)))
}

async fn token(user: &BotUser, token: Token, name: &str, deployment: &Deployment) -> Diagnosis {
    let scopes = token.scopes().join(", ");
    let cause = match user.scope_mismatch(token).await {
        Ok(ScopeMismatch { missing, .. }) if !missing.is_empty() => {
            format!("it lacks {}", missing.join(", "))
        }
        Ok(ScopeMismatch { dangerous, .. }) if !dangerous.is_empty() => {
            format!(
                "it has {}, but must be read-only, because it is used to read untrusted changes",
                dangerous.join(", ")
            )
        }
        Ok(_) => return Diagnosis::Pass(format!("has {scopes}")),
        Err(error @ ForgeError::Unauthorized(_)) => error.to_string(),
        Err(error) => return request_failed(&error),
    };
    let command = deployment.command(&format!("config set {name}"));
    fail(
        cause,
        format!(
            "sign in as the bot, create a token with only {scopes}, and store it with {command}"
        ),
    )
}

fn repositories(all: &[(RepoName, bool)]) -> Diagnosis {
    let fix = "make the bot an administrator of each repository that it should review";
    let others: Vec<_> =
        all.iter().filter(|(_, is_admin)| !is_admin).map(|(name, _)| name.as_str()).collect();
    match all.len() - others.len() {
        0 => fail("no repository has the bot as an administrator", fix),
        count if others.is_empty() => {
            Diagnosis::Pass(format!("the bot is an administrator of {count}"))
        }
        _ => warn(
            format!("in {}, the bot cannot see who has write access", short_list(&others)),
            fix,
        ),
    }
}

async fn teams(user: &BotUser, all: &[(RepoName, bool)]) -> Result<Diagnosis, ForgeError> {
    let mut hidden = BTreeSet::new();
    for (name, _) in all.iter().filter(|(_, is_admin)| *is_admin) {
        hidden.extend(user.hidden_teams(name).await?);
    }
    Ok(if hidden.is_empty() {
        Diagnosis::Pass("the bot can see every member who has write access".into())
    } else {
        let cause = format!(
            "the bot cannot see who is in {}, so it treats those people as readers",
            short_list(&hidden)
        );
        fail(
            cause,
            "add the bot to each of these teams; only a team's members can see who is in it",
        )
    })
}

fn request_failed(error: &ForgeError) -> Diagnosis {
    fail(error.to_string(), "check GITEA_URL, and try again")
}
