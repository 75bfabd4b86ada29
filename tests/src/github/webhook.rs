//! Makes the deliveries that a test hands to Nitless itself: late, twice or never.

use serde_json::{Value, json};

use super::INSTALLATION_ID;
use super::shapes::merge;
use super::world::RepoView;
use crate::webhook::Delivery;

impl RepoView<'_> {
    pub(super) fn webhook(&mut self, event: &str, sender: &str, fields: Value) -> Delivery {
        let context = json!({
            "repository": self.repository(),
            "installation": {"id": INSTALLATION_ID, "node_id": ""},
            "sender": self.site.user(sender),
        });
        let guid = format!("00000000-0000-4000-8000-{:012x}", self.ids.next());
        Delivery::signed(event, &guid, merge(fields, context).to_string())
    }
}
