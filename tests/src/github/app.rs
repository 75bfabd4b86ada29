//! The endpoints about the App itself: its deliveries and its installation.

use std::convert::identity;

use serde_json::{Value, json};

use super::http::{Answer, Call, Reply};
use super::shapes::{TIME, merge};
use super::world::World;
use super::{FakeGitHub, INSTALLATION_ID};
use crate::webhook::Delivery;

impl World {
    /// Lists the webhook deliveries, newest first, paged by a cursor.
    pub(super) fn list_deliveries(&self, call: &Call) -> Answer {
        self.check_jwt(call)?;
        let query = call.query();
        let number = |name: &str| query.get(name)?.trim_start_matches("v1_").parse::<usize>().ok();
        let (size, end) = (number("per_page").unwrap_or(30), number("cursor"));
        let end = end.unwrap_or(self.deliveries.len());
        let start = end.saturating_sub(size.min(100));
        let reply = Reply::json(200, self.deliveries[start..end].iter().rev().cloned().collect());
        let next =
            format!("{}/app/hook/deliveries?per_page={size}&cursor=v1_{start}", self.site.api());
        Ok(if start == 0 { reply } else { reply.with("link", format!("<{next}>; rel=\"next\"")) })
    }

    /// Accepts a request for a redelivery. The test itself sends the webhook again.
    pub(super) fn redeliver(&self, call: &Call, id: &str) -> Answer {
        self.check_jwt(call)?;
        let is_known = self.deliveries.iter().any(|it| it["id"].as_u64() == id.parse().ok());
        is_known.then(|| Reply::json(202, json!({}))).ok_or_else(Reply::not_found)
    }

    pub(super) fn installations(&self, call: &Call) -> Answer {
        self.check_jwt(call)?;
        let suspended_at = self.is_suspended.then_some(TIME);
        let state = json!({"permissions": self.granted, "suspended_at": suspended_at});
        let all = Vec::from_iter(self.is_installed.then(|| merge(self.site.installation(), state)));
        Ok(call.page(&all, Value::clone, identity))
    }

    pub(super) fn installed_repositories(&mut self, call: &Call) -> Answer {
        let grant = self.grant(call)?;
        let mut covered: Vec<_> = (0..self.repos.len()).collect();
        covered.retain(|at| grant.covers(self.repos[*at].id));
        let all: Vec<_> = covered.into_iter().map(|at| self.view(at).repository()).collect();
        let wrap = |page| json!({"total_count": all.len(), "repositories": page});
        Ok(call.page(&all, Value::clone, wrap))
    }
}

impl FakeGitHub {
    /// Sets the App's webhook URL.
    pub fn set_webhook_url(&self, url: &str) {
        self.world.lock().app.webhook_url = Some(url.into());
    }

    /// The App's owner suspends its installation.
    pub fn suspend(&self) {
        self.world.lock().is_suspended = true;
    }

    /// Lists an attempt at a delivery, with the status of its answer or 0 for none.
    pub fn record_delivery(&self, delivery: &Delivery, status: u16) {
        let header = |name| delivery.headers[name].to_str().expect("a header is text");
        let (mut world, guid) = (self.world.lock(), header("x-github-delivery"));
        let attempt = json!({
            "id": world.ids.next(), "guid": guid, "delivered_at": format!("{:.0}", world.now()),
            "redelivery": world.deliveries.iter().any(|earlier| earlier["guid"] == guid),
            "duration": 0.1, "status": "", "status_code": status, "event": header("x-github-event"),
            "action": null, "installation_id": INSTALLATION_ID, "repository_id": null,
        });
        world.deliveries.push(attempt);
    }

    /// Someone uninstalls the App.
    pub fn uninstall(&self) -> Delivery {
        let mut world = self.world.lock();
        world.is_installed = false;
        world.tokens.clear();
        let payload = json!({"action": "deleted", "installation": world.site.installation()});
        Delivery::signed("installation", &world.ids.next().to_string(), payload.to_string())
    }
}
