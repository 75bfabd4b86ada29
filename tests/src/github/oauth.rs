//! Signing in through the App, and the endpoints for a person's token.

use std::collections::HashMap;
use std::convert::identity;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use nitless_forge::Login;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::auth::{Actor, not_accessible};
use super::http::{Answer, Call, Reply};
use super::shapes::merge;
use super::world::World;
use super::{AUTHOR, CLIENT_ID, CLIENT_SECRET, FakeGitHub};

/// The people who use GitHub in a browser.
#[derive(Default)]
pub(super) struct SignIns {
    /// The user who is signed in to GitHub. With `None`, a sign-in is cancelled.
    user: Option<Login>,
    /// Each code's person, with the request that it was given for.
    codes: HashMap<String, (Login, HashMap<String, String>)>,
    /// A login, an organisation and the state of that membership.
    memberships: Vec<(Login, String, &'static str)>,
}

impl World {
    pub(super) fn authorize(&mut self, call: &Call) -> Answer {
        let asked = call.query();
        let field = |name: &str| asked.get(name).cloned().unwrap_or_default();
        if field("client_id") != CLIENT_ID
            || !self.app.callback_urls.contains(&field("redirect_uri"))
        {
            return Err(Reply::error(
                404,
                "The redirect_uri is not associated with this application.",
            ));
        }
        let mut back = Url::parse(&field("redirect_uri")).expect("a callback is a URL");
        back.query_pairs_mut().append_pair("state", &field("state"));
        if let Some(login) = self.sign_ins.user.clone() {
            if !self.may_authorize(&login) {
                return Err(Reply::not_found());
            }
            let code = format!("{:020x}", self.ids.next());
            back.query_pairs_mut().append_pair("code", &code);
            self.sign_ins.codes.insert(code, (login, asked));
        } else {
            back.query_pairs_mut().append_pair("error", "access_denied");
        }
        Ok(Reply::raw(302, Vec::new()).with("location", back.into()))
    }

    /// Only an organisation's members can sign in through its private App.
    fn may_authorize(&self, login: &Login) -> bool {
        let owner = self.app.organisation.clone().filter(|_| !self.app.is_public);
        owner.is_none_or(|it| self.sign_ins.memberships.contains(&(login.clone(), it, "active")))
    }

    /// Exchanges a code for a token. A refusal has status 200 too, and the answer is a form unless `Accept` asks for
    /// JSON.
    pub(super) fn exchange(&mut self, call: &Call) -> Reply {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(call.text("code_verifier")));
        let (name, value) = match self.sign_ins.codes.remove(call.text("code")) {
            _ if [call.text("client_id"), call.text("client_secret")]
                != [CLIENT_ID, CLIENT_SECRET] =>
            {
                ("error", "incorrect_client_credentials".to_owned())
            }
            Some((_, asked)) if asked["redirect_uri"] != call.text("redirect_uri") => {
                ("error", "redirect_uri_mismatch".to_owned())
            }
            Some((login, asked))
                if asked.get("code_challenge").is_none_or(|it| *it == challenge) =>
            {
                ("access_token", self.issue_to(Actor::User(login)))
            }
            _ => ("error", "bad_verification_code".to_owned()),
        };
        match call.header("accept") {
            Some("application/json") => Reply::json(200, json!({name: value})),
            _ => Reply::raw(200, format!("{name}={value}").into_bytes()),
        }
    }

    fn person(&self, call: &Call) -> Result<Login, Reply> {
        match self.grant(call)?.actor {
            Actor::User(login) => Ok(login),
            Actor::App | Actor::Job => Err(not_accessible()),
        }
    }

    /// The repositories that somebody has been given a role in. Being public is not enough.
    fn repositories_of(&mut self, login: &Login) -> Vec<Value> {
        let mut all = Vec::new();
        for at in 0..self.repos.len() {
            let role = self.repos[at].roles.get(&login.as_str().to_lowercase()).cloned();
            let Some(role) = role.filter(|role| self.is_installed && role != "none") else {
                continue;
            };
            let push = !matches!(role.as_str(), "read" | "triage");
            let rights =
                json!({"permissions": {"admin": role == "admin", "push": push, "pull": true}});
            all.push(merge(self.view(at).repository(), rights));
        }
        all
    }

    pub(super) fn own_installations(&mut self, call: &Call) -> Answer {
        let reaches_it = !self.repositories_of(&self.person(call)?).is_empty();
        let all = Vec::from_iter(reaches_it.then(|| self.site.installation()));
        Ok(call.page(
            &all,
            Value::clone,
            |page| json!({"total_count": all.len(), "installations": page}),
        ))
    }

    pub(super) fn own_repositories(&mut self, call: &Call) -> Answer {
        let all = self.repositories_of(&self.person(call)?);
        Ok(call.page(
            &all,
            Value::clone,
            |page| json!({"total_count": all.len(), "repositories": page}),
        ))
    }

    pub(super) fn own_memberships(&self, call: &Call) -> Answer {
        let login = self.person(call)?;
        let own: Vec<_> =
            self.sign_ins.memberships.iter().filter(|(of, ..)| *of == login).collect();
        let shape = |(_, name, state): &&(Login, String, &str)| {
            json!({
                "state": state, "role": "member", "url": self.site.api(), "organization_url": self.site.api(),
                "organization": self.site.organisation(name), "user": self.site.user(login.as_str()),
            })
        };
        Ok(call.page(&own, shape, identity))
    }
}

impl FakeGitHub {
    /// Registers a dashboard's callback, and gives the settings that go with it. The author is signed in.
    pub fn allow_sign_in(&self, dashboard: &str) -> [(&'static str, String); 3] {
        self.change_app(|app| app.callback_urls.push(format!("{dashboard}/auth/callback")));
        self.browse_as(Some(AUTHOR));
        [
            ("DASHBOARD_URL", dashboard),
            ("GITHUB_CLIENT_ID", CLIENT_ID),
            ("GITHUB_CLIENT_SECRET", CLIENT_SECRET),
        ]
        .map(|(name, value)| (name, value.to_owned()))
    }

    /// Sets the user who agrees to the next sign-in. With `None`, the sign-in is cancelled.
    pub fn browse_as(&self, login: Option<&str>) {
        self.world.lock().sign_ins.user = login.map(Login::from);
    }

    /// Adds a membership of an organisation, in the state `active` or `pending`.
    pub fn join(&self, login: &str, organisation: &str, state: &'static str) {
        self.world.lock().sign_ins.memberships.push((login.into(), organisation.into(), state));
    }
}
