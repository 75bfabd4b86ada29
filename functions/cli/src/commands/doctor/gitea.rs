//! Checks that Gitea accepts the bot user's tokens, and that the bot has the access that a review needs.

use std::collections::BTreeSet;

use nitless_forge::gitea::{BotUser, ScopeMismatch, Token};
use nitless_forge::{ForgeError, RepoName};
use nitless_settings::Problems;

use super::{Chart, Diagnosis, doubtful, faulty};
use crate::deployment::Deployment;

const MAX_NAMED: usize = 10;

pub(super) async fn check(deployment: &Deployment, chart: &mut Chart) -> anyhow::Result<()> {
    let Some(user) = BotUser::from_settings(&deployment.sources(), &mut Problems::default()) else {
        let topics = ["Token", "Read token", "Repositories", "Teams"];
        return topics.into_iter().try_for_each(|topic| chart.note(topic, Diagnosis::Unchecked));
    };
    let writing = token(&user, Token::Writing, "GITEA_TOKEN", deployment).await;
    let may_list = matches!(writing, Diagnosis::Sound(_));
    chart.note("Token", writing)?;
    chart.note("Read token", token(&user, Token::Reading, "GITEA_READ_TOKEN", deployment).await)?;
    let (listed, teams) = match may_list.then_some(user.repositories()) {
        None => (Diagnosis::Unchecked, Diagnosis::Unchecked),
        Some(listing) => match listing.await {
            Ok(all) => {
                (repositories(&all), teams(&user, &all).await.unwrap_or_else(|it| unanswered(&it)))
            }
            Err(error) => (unanswered(&error), Diagnosis::Unchecked),
        },
    };
    chart.note("Repositories", listed)?;
    chart.note("Teams", teams)
}

async fn token(user: &BotUser, token: Token, name: &str, deployment: &Deployment) -> Diagnosis {
    let scopes = token.scopes().join(", ");
    let cause = match user.misfit(token).await {
        Ok(ScopeMismatch { missing, .. }) if !missing.is_empty() => {
            format!("it lacks {}", missing.join(", "))
        }
        Ok(ScopeMismatch { dangerous, .. }) if !dangerous.is_empty() => {
            format!("it has {}, and is given to the part that reads a change", dangerous.join(", "))
        }
        Ok(_) => return Diagnosis::Sound(format!("has {scopes}")),
        Err(error @ ForgeError::Unauthorized(_)) => error.to_string(),
        Err(error) => return unanswered(&error),
    };
    let command = deployment.command(&format!("config set {name}"));
    faulty(cause, format!("as the bot, make a token with just {scopes}, and give it to {command}"))
}

fn repositories(all: &[(RepoName, bool)]) -> Diagnosis {
    let fix = "make the bot an administrator of each that it is to review";
    let others: Vec<_> =
        all.iter().filter(|(_, is_admin)| !is_admin).map(|(name, _)| name.as_str()).collect();
    match all.len() - others.len() {
        0 => faulty("the bot administers no repository", fix),
        count if others.is_empty() => Diagnosis::Sound(format!("the bot administers {count}")),
        _ => doubtful(format!("in {}, the bot cannot learn who may push", name_some(&others)), fix),
    }
}

async fn teams(user: &BotUser, all: &[(RepoName, bool)]) -> Result<Diagnosis, ForgeError> {
    let mut hidden = BTreeSet::new();
    for (name, _) in all.iter().filter(|(_, is_admin)| *is_admin) {
        hidden.extend(user.hidden_teams(name).await?);
    }
    let hidden: Vec<_> = hidden.iter().map(String::as_str).collect();
    Ok(if hidden.is_empty() {
        Diagnosis::Sound("hide no writer from the bot".into())
    } else {
        let cause = format!("the bot takes the writers in {} for readers", name_some(&hidden));
        faulty(cause, "add the bot to each, since only a team's members see who is in it")
    })
}

fn name_some(names: &[&str]) -> String {
    let more = if names.len() > MAX_NAMED { " and others" } else { "" };
    names[..names.len().min(MAX_NAMED)].join(", ") + more
}

fn unanswered(error: &ForgeError) -> Diagnosis {
    faulty(error.to_string(), "look at GITEA_URL, and try again")
}
