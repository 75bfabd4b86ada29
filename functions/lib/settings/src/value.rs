//! The types that a setting can have, and how people write them.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use url::Url;

/// A type that a setting can have.
pub trait Value: Sized {
    /// Whether a setting of this type is a secret, whose value must never be shown.
    const SECRET: bool = false;

    /// Describes the accepted values, to complete the sentence "This is not …".
    fn kind() -> String;

    /// Parses a setting's value from `text`, which is already trimmed and not empty. The error says what is wrong, and
    /// never quotes a secret.
    fn parse(text: &str) -> Result<Self, String>;

    /// The value of a setting that nobody set and that has no default. `None` if this type needs a default.
    fn unset() -> Option<Self> {
        None
    }
}

fn mismatch<T: Value>(text: &str) -> String {
    format!("`{text}` is not {}", T::kind())
}

/// Parses the value of an enum setting with `FromStr`, ignoring case.
pub fn parse_choice<T: Value + FromStr>(text: &str) -> Result<T, String> {
    text.to_lowercase().parse().map_err(|_| mismatch::<T>(text))
}

/// Makes an enum usable as a setting. It must derive strum's `EnumString` and `VariantNames`, with lower-case names.
#[macro_export]
macro_rules! choice {
    ($type:ty) => {
        impl $crate::Value for $type {
            fn kind() -> String {
                format!("one of {}", <Self as strum::VariantNames>::VARIANTS.join(", "))
            }

            fn parse(text: &str) -> Result<Self, String> {
                $crate::parse_choice(text)
            }
        }
    };
}

macro_rules! from_str {
    ($($type:ty => $kind:literal),+) => {$(
        impl Value for $type {
            fn kind() -> String {
                $kind.into()
            }

            fn parse(text: &str) -> Result<Self, String> {
                text.parse().map_err(|_| mismatch::<Self>(text))
            }
        }
    )+};
}

from_str!(
    String => "text",
    PathBuf => "a path",
    u32 => "a whole number",
    u64 => "a whole number",
    usize => "a whole number"
);

impl Value for f64 {
    fn kind() -> String {
        "a number".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().ok().filter(|n: &Self| n.is_finite()).ok_or_else(|| mismatch::<Self>(text))
    }
}

impl Value for bool {
    fn kind() -> String {
        "true or false".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(mismatch::<Self>(text)),
        }
    }
}

/// The longest duration that a setting takes. It keeps every deadline that is computed from one far from overflow.
const MAX_DURATION: Duration = Duration::from_hours(24 * 365);

/// A duration is written like `30s` or `5m`. A number without a unit means seconds.
impl Value for Duration {
    fn kind() -> String {
        "a duration such as 30s or 5m".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let duration = text
            .parse()
            .map(Self::from_secs)
            .or_else(|_| humantime::parse_duration(&text.to_lowercase()))
            .map_err(|_| mismatch::<Self>(text))?;
        if duration > MAX_DURATION {
            return Err(format!("`{text}` is longer than a year"));
        }
        Ok(duration)
    }
}

impl<T: Value> Value for Option<T> {
    const SECRET: bool = T::SECRET;

    fn kind() -> String {
        T::kind()
    }

    fn parse(text: &str) -> Result<Self, String> {
        T::parse(text).map(Some)
    }

    fn unset() -> Option<Self> {
        Some(None)
    }
}

impl<T: Value> Value for Vec<T> {
    const SECRET: bool = T::SECRET;

    fn kind() -> String {
        format!("a comma-separated list, each {}", T::kind())
    }

    fn parse(text: &str) -> Result<Self, String> {
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(T::parse).collect()
    }

    fn unset() -> Option<Self> {
        Some(Self::new())
    }
}

/// An upper bound. Users write 0 for no bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cap(usize);

impl Default for Cap {
    fn default() -> Self {
        Self::NONE
    }
}

impl Cap {
    /// The cap that sets no upper limit.
    pub const NONE: Self = Self(usize::MAX);

    /// A cap with the upper limit `limit`, where 0 means no limit.
    pub const fn at(limit: usize) -> Self {
        if limit == 0 { Self::NONE } else { Self(limit) }
    }

    /// The upper limit, or `None` if there is no limit.
    pub fn get(self) -> Option<usize> {
        (self != Self::NONE).then_some(self.0)
    }

    /// The upper limit, or `usize::MAX` if there is no limit.
    pub const fn or_max(self) -> usize {
        self.0
    }
}

impl Value for Cap {
    fn kind() -> String {
        "a whole number, 0 for no cap".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self::at).map_err(|_| mismatch::<Self>(text))
    }
}

/// A credential. It is hidden from `Debug` and wiped when dropped.
#[derive(Debug, Clone)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    /// The secret as plain text. Call this only in the code that sends or checks it.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl Value for Secret {
    const SECRET: bool = true;

    fn kind() -> String {
        "a secret".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self::new(text))
    }
}

/// The root of an HTTP API. A trailing slash makes no difference.
#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
#[display("{}", _0.as_str().trim_end_matches('/'))]
pub struct BaseUrl(Url);

impl BaseUrl {
    /// The URL of an endpoint below this root. Each segment is escaped, so it stays one segment.
    pub fn join(&self, segments: impl IntoIterator<Item = impl AsRef<str>>) -> Url {
        let mut url = self.0.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        url
    }

    pub fn url(&self) -> &Url {
        &self.0
    }
}

impl Value for BaseUrl {
    fn kind() -> String {
        "an http or https URL".into()
    }

    // The errors leave the text out, since a URL can carry a password.
    fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim_end_matches('/'))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("is not a URL that starts with http:// or https://")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "must not contain a user name or password; put the key or token in its own setting"
                    .into(),
            );
        }
        Ok(Self(url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, strum::EnumString, strum::VariantNames)]
    #[strum(serialize_all = "lowercase")]
    enum Mode {
        Strict,
        Lenient,
    }
    choice!(Mode);

    #[test]
    fn values_are_understood_as_people_write_them() {
        assert_eq!(bool::parse("True"), Ok(true));
        assert_eq!(Mode::parse("STRICT"), Ok(Mode::Strict));
        assert_eq!(Duration::parse("5m"), Ok(Duration::from_mins(5)));
        assert_eq!(Duration::parse("5M"), Ok(Duration::from_mins(5)));
        assert_eq!(Duration::parse("300"), Ok(Duration::from_mins(5)));
        assert_eq!(Vec::<String>::parse("a, b ,"), Ok(vec!["a".into(), "b".into()]));
        assert_eq!(Cap::parse("0"), Ok(Cap::NONE));
        assert_eq!(BaseUrl::parse("http://host/v1/"), BaseUrl::parse("http://host/v1"));
    }

    #[test]
    fn an_error_says_which_values_are_accepted() {
        assert_eq!(Mode::parse("hard").unwrap_err(), "`hard` is not one of strict, lenient");
        assert_eq!(f64::parse("NaN").unwrap_err(), "`NaN` is not a number");
        assert_eq!(Duration::parse("9999days").unwrap_err(), "`9999days` is longer than a year");
    }

    #[test]
    fn a_url_with_a_password_is_refused_without_being_echoed() {
        assert!(!BaseUrl::parse("https://me:hunter2@host").unwrap_err().contains("hunter2"));
    }

    #[test]
    fn each_joined_segment_is_escaped() {
        let root = BaseUrl::parse("https://host/api/v3/").unwrap();
        assert_eq!(root.join(["a b", "c/d?e"]).as_str(), "https://host/api/v3/a%20b/c%2Fd%3Fe");
    }

    #[test]
    fn a_secret_does_not_show_in_debug_output() {
        assert!(!format!("{:?}", Secret::new("hunter2")).contains("hunter2"));
    }
}
