//! The sessions of people who are signed in.
//!
//! A browser holds a random session id. The store holds the session under the id's hash, encrypted with a key that is
//! derived from the id and the client secret. So somebody who can read the table gets no token from it, and somebody
//! who can write to it cannot make a session.

use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::{constant_time, digest, hmac, rand};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use nitless_forge::Login;
use nitless_store::{Action, Condition, Content, Key, StoreError};
use serde::{Deserialize, Serialize};

use crate::Site;
use crate::auth::SignInMethod;

/// How long a sign-in to the dashboard lasts. GitHub's token for the person lasts just as long.
pub(crate) const LIFETIME: Duration = Duration::from_hours(8);
pub(crate) const COOKIE: &str = "session";
/// The format version of a stored dashboard session. A session of any other version counts as ended.
const FORMAT: &str = "1";

/// The session of a person who is signed in to the dashboard. It holds their GitHub token, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) login: Login,
    /// The signed-in person's GitHub token. `None` for the operator, who signs in by a link.
    pub(crate) token: Option<String>,
    expires_at: Timestamp,
}

/// 256 random bits, as text that needs no escaping.
pub(crate) fn random() -> String {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).expect("the system has randomness");
    BASE64.encode(bytes)
}

/// The SHA-256 of `text` in URL-safe Base64, which is the form that PKCE takes.
pub(crate) fn hash(text: &str) -> String {
    BASE64.encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

/// Compares two secrets in constant time.
pub(crate) fn secrets_match(secret: &str, given: &str) -> bool {
    constant_time::verify_slices_are_equal(secret.as_bytes(), given.as_bytes()).is_ok()
}

/// The random id of a dashboard session, which is the value of its cookie.
pub(crate) struct SessionId(pub(crate) String);

impl SessionId {
    /// Stores a new dashboard session for `login`, and returns its id. `token` is the person's GitHub token, or `None`
    /// for the operator.
    pub(crate) async fn create(
        site: &Site,
        login: Login,
        token: Option<String>,
    ) -> Result<Self, StoreError> {
        let id = Self(random());
        let expires_at = site.platform.clock.now() + LIFETIME;
        let mut bytes =
            serde_json::to_vec(&Session { login, token, expires_at }).expect("it is plain data");
        let (key, nonce) = id.cipher(site);
        key.seal_in_place_append_tag(nonce, Aad::from(FORMAT), &mut bytes).expect("it is short");
        let content =
            Content { expires_at: Some(expires_at), ..Content::new(BASE64.encode(bytes)) };
        site.platform.store.write(vec![Action::put(id.key(), content, Condition::Absent)]).await?;
        Ok(id)
    }

    /// Loads the session with this id, unless it has ended.
    pub(crate) async fn session(&self, site: &Site) -> Result<Option<Session>, StoreError> {
        let decrypt = |body: String| {
            let (key, nonce) = self.cipher(site);
            let mut bytes = BASE64.decode(body).ok()?;
            let plain = key.open_in_place(nonce, Aad::from(FORMAT), &mut bytes).ok()?;
            serde_json::from_slice::<Session>(plain).ok()
        };
        let session =
            site.platform.store.get(&self.key()).await?.and_then(|item| decrypt(item.content.body));
        Ok(session.filter(|session| session.expires_at > site.platform.clock.now()))
    }

    pub(crate) async fn end(&self, site: &Site) -> Result<(), StoreError> {
        site.platform.store.write(vec![Action::delete(self.key(), Condition::Any)]).await.map(drop)
    }

    /// The CSRF token that a form must send, to show that it came from one of our pages.
    pub(crate) fn csrf(&self) -> String {
        hash(&format!("csrf {}", self.0))
    }

    pub(crate) fn key(&self) -> Key {
        Key::new(format!("session#{}", hash(&self.0)), "session")
    }

    /// The encryption key and nonce for this stored dashboard session. Each key encrypts only one message, so the nonce
    /// need not vary.
    fn cipher(&self, site: &Site) -> (LessSafeKey, Nonce) {
        let secret = match &site.sign_in {
            SignInMethod::GitHub(oauth) => oauth.client.secret.expose(),
            SignInMethod::Link(_) => "",
        };
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let key = UnboundKey::new(&AES_256_GCM, hmac::sign(&secret, self.0.as_bytes()).as_ref());
        let key = LessSafeKey::new(key.expect("SHA-256 gives 256 bits"));
        (key, Nonce::assume_unique_for_key([0; 12]))
    }
}
