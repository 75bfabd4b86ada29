//! Who is signed in.
//!
//! A browser holds a random ticket. The store holds the session under the ticket's hash, sealed with a key
//! made of the ticket and the client secret. So whoever can read the table gets nobody's token from it, and
//! whoever can write to it cannot make a session.

use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::{constant_time, digest, hmac, rand};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use nitless_forge::Login;
use nitless_store::{Action, Condition, Content, Key, StoreError};
use serde::{Deserialize, Serialize};

use crate::Site;

/// As long as the token that GitHub gives.
pub(crate) const LIFETIME: Duration = Duration::from_hours(8);
pub(crate) const COOKIE: &str = "session";
/// A session of any other format is one that has ended.
const FORMAT: &str = "1";

/// It holds a token, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) login: Login,
    /// The person's own for GitHub. The operator has none.
    pub(crate) token: Option<String>,
    expires_at: Timestamp,
}

/// 256 random bits, as text that needs no escaping.
pub(crate) fn random() -> String {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).expect("the system has randomness");
    BASE64.encode(bytes)
}

/// SHA-256, in the form that PKCE takes.
pub(crate) fn hash(text: &str) -> String {
    BASE64.encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

pub(crate) fn is_same(secret: &str, given: &str) -> bool {
    constant_time::verify_slices_are_equal(secret.as_bytes(), given.as_bytes()).is_ok()
}

/// The text of a session's cookie.
pub(crate) struct Ticket(pub(crate) String);

impl Ticket {
    /// Begins a session.
    pub(crate) async fn issue(
        site: &Site,
        login: Login,
        token: Option<String>,
    ) -> Result<Self, StoreError> {
        let (ticket, expires_at) = (Self(random()), site.platform.clock.now() + LIFETIME);
        let mut sealed =
            serde_json::to_vec(&Session { login, token, expires_at }).expect("it is plain data");
        let (key, nonce) = ticket.cipher(site);
        key.seal_in_place_append_tag(nonce, Aad::from(FORMAT), &mut sealed).expect("it is short");
        let content =
            Content { expires_at: Some(expires_at), ..Content::new(BASE64.encode(sealed)) };
        site.platform
            .store
            .write(vec![Action::put(ticket.key(), content, Condition::Absent)])
            .await?;
        Ok(ticket)
    }

    /// Its session, unless that has ended.
    pub(crate) async fn session(&self, site: &Site) -> Result<Option<Session>, StoreError> {
        let open = |body: String| {
            let ((key, nonce), mut sealed) = (self.cipher(site), BASE64.decode(body).ok()?);
            let plain = key.open_in_place(nonce, Aad::from(FORMAT), &mut sealed).ok()?;
            serde_json::from_slice::<Session>(plain).ok()
        };
        let session =
            site.platform.store.get(&self.key()).await?.and_then(|item| open(item.content.body));
        Ok(session.filter(|session| session.expires_at > site.platform.clock.now()))
    }

    pub(crate) async fn end(&self, site: &Site) -> Result<(), StoreError> {
        site.platform.store.write(vec![Action::delete(self.key(), Condition::Any)]).await.map(drop)
    }

    /// What a form has to bring, to show that it is one of ours.
    pub(crate) fn csrf(&self) -> String {
        hash(&format!("csrf {}", self.0))
    }

    pub(crate) fn key(&self) -> Key {
        Key::new(format!("session#{}", hash(&self.0)), "session")
    }

    /// Each key seals one message, once, so its nonce need not vary.
    fn cipher(&self, site: &Site) -> (LessSafeKey, Nonce) {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, site.door.secret().as_bytes());
        let key = UnboundKey::new(&AES_256_GCM, hmac::sign(&secret, self.0.as_bytes()).as_ref());
        (
            LessSafeKey::new(key.expect("SHA-256 gives 256 bits")),
            Nonce::assume_unique_for_key([0; 12]),
        )
    }
}
