//! The security headers of every response, and cookies.

use std::time::Duration;

use axum::http::header::{CACHE_CONTROL, COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::Response;
use cookie::{Cookie, SameSite};

use crate::Site;

/// The content security policy: nothing inline runs, and nothing is loaded from or sent to another site.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) async fn add_security_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

impl Site {
    fn is_secure(&self) -> bool {
        self.platform.history.url.as_ref().is_some_and(|root| root.url().scheme() == "https")
    }

    /// A cookie's full name. On HTTPS it has the `__Host-` prefix, with which a browser accepts the cookie only from
    /// this exact host, and not from another host of the same domain.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}nitless-{name}", if self.is_secure() { "__Host-" } else { "" })
    }

    pub(crate) fn cookie(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        let name = self.cookie_name(name);
        let lines = headers.get_all(COOKIE).into_iter();
        let mut all =
            lines.filter_map(|it| it.to_str().ok()).flat_map(Cookie::split_parse_encoded).flatten();
        all.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    /// The header that sets a cookie for `max_age`. A duration of zero removes the cookie.
    pub(crate) fn set_cookie(
        &self,
        name: &str,
        value: &str,
        max_age: Duration,
    ) -> (HeaderName, String) {
        let cookie = Cookie::build((self.cookie_name(name), value))
            .path("/")
            .http_only(true)
            .secure(self.is_secure())
            .same_site(SameSite::Lax)
            .max_age(max_age.try_into().unwrap_or_default());
        (SET_COOKIE, cookie.build().encoded().to_string())
    }
}
