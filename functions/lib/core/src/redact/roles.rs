//! Reads from the words of a name what kind of secret its value is.
//!
//! A word that is added here must also match `KEYWORD` in `names.rs`, which finds the names.

use super::names::MAX_NAME_BYTES;
use super::words::{self, WordList};

const PASSWORD_ENDINGS: [&str; 7] =
    ["password", "passwd", "passphrase", "passcode", "passwort", "secret", "secretkey"];
/// Less common words that mean a password in a name. They come from SQL and from well-known programs' settings.
const PASSWORDS: WordList = WordList::new(
    "identified requirepass masterauth storepass keypass passin passout rootpw bindpw psk pincode senha securestring",
);
/// Abbreviations of "password" that often mean something else in a name, and so are a weaker sign of a secret.
pub(super) const SHORT_PASSWORDS: WordList = WordList::new("pass pwd pw");
/// Words that suggest a secret, and are also recognised when a name splits them in two, as `passPhrase` does.
const COMPOUNDS: WordList =
    WordList::new("password passphrase passcode pincode keystore securestring wifi");
const CREDENTIALS: WordList = WordList::new("credential cred auth authorization bearer jwt hmac");
/// Words such as `login` in the name of a function or header whose arguments or value may include a secret.
const LOGINS: WordList =
    WordList::new("login authenticate connect connection cookie keystore truststore pdo salt wifi");
/// Words that, before `key` or `token` in a name, show that its value is a credential, as in `apiKey`.
const ISSUED: WordList = WordList::new(
    "api access private auth refresh bearer oauth signing encryption master account license bot \
     client app application session jwt hmac aes shared preshared subscription service admin \
     deploy security",
);
/// Words that, before `key`, `token` or `pass` in a name, show that its value is no secret, as in `publicKey` and
/// `bypass`.
const PUBLIC: WordList = WordList::new(
    "public pub publishable site cache primary foreign sort partition idempotency object row page \
     max min next continuation tik by com special",
);
/// Words that, after a keyword such as `secret` in a name, show that the value only describes a secret, as in
/// `secretName`.
pub(super) const ATTRIBUTES: WordList = WordList::new(
    "name names id ids url uri endpoint path file dir ref arn type kind length len size count limit \
     usage header field label prefix suffix regex pattern policy version mode method provider \
     format algorithm error message hint placeholder title expiry expires ttl timeout env var",
);
/// Words that may follow a keyword such as `secret` in a name whose value is still the secret itself, as in
/// `SECRET_KEY_BASE`.
const VARIANTS: WordList = WordList::new(
    "base value val default prod production dev staging test live old new str string text plain \
     bytes hex b confirm confirmation stdin",
);
/// Words that, before a keyword such as `password`, show that a name is for a message or an action and probably holds
/// no secret, as in `errWrongPassword`.
const TOPICS: WordList = WordList::new(
    "err error invalid wrong incorrect missing no forgot reset change enter show hide label msg is \
     has need needs require use",
);

/// How strongly a name such as `DB_PASSWORD` says that its value is secret, from the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A name such as `key`, which usually means the key of a map. Only a long random value counts as a secret.
    Key,
    /// A name that has to do with secrets, such as `login`, but whose value may or may not be one.
    Related,
    /// A name such as `api_key`, whose secret is issued by a service. A value of plain words is then no secret.
    Credential,
    /// A name such as `password`, whose secret a person may have chosen. Even plain words can then be a secret.
    Password,
}

/// How strongly a name such as `DB_PASSWORD` suggests that its value is secret; `None` if it does not. `before` is the
/// text before the name.
pub(super) fn of(name: &str, before: &str) -> Option<Role> {
    // This is the shell's working directory.
    if name == "PWD" && before.ends_with(['$', '{']) {
        return None;
    }
    // The word before the name belongs to it in `api.key`, `API key` and `"jwt": { "key"`.
    let gap =
        before.bytes().rev().take(MAX_NAME_BYTES).take_while(|it| b" \t\r\n.:{[]\"'".contains(it));
    let before = &before[..before.len() - gap.count()];
    let length = before.bytes().rev().take(MAX_NAME_BYTES).take_while(u8::is_ascii_alphabetic);
    let outer = &before[before.len() - length.count()..];

    let parts: Vec<_> = words::parts(name).filter(|it| !words::is_number(it)).collect();
    let roles = parts.iter().enumerate().filter_map(|(at, part)| {
        let previous = if at == 0 { outer } else { parts[at - 1] };
        // `passPhrase` and `keyStore` mean what `passphrase` and `keystore` do.
        let joined = (at > 0).then(|| format!("{previous}{part}")).filter(|it| COMPOUNDS.has(it));
        let role =
            role_of_word(&joined.as_deref().unwrap_or(part).to_ascii_lowercase(), previous, name)?;
        let (leading, trailing) = (&parts[..at], &parts[at + 1..]);
        if trailing.iter().all(|it| VARIANTS.has(it)) {
            let is_topic = role > Role::Related && leading.iter().any(|it| TOPICS.has(it));
            Some(if is_topic { Role::Related } else { role })
        } else {
            let is_related = role > Role::Related && !trailing.iter().any(|it| ATTRIBUTES.has(it));
            is_related.then_some(Role::Related)
        }
    });
    roles.max()
}

/// How strongly one lower-case `word` of `name` suggests a secret, given the word before it. `None` if it does not.
fn role_of_word(word: &str, previous: &str, name: &str) -> Option<Role> {
    let is_variable = !name.contains(char::is_lowercase);
    let singular = word.strip_suffix('s').filter(|it| !it.ends_with('s')).unwrap_or(word);
    if PASSWORDS.has(word) || PASSWORD_ENDINGS.iter().any(|it| singular.ends_with(it)) {
        return Some(if singular == word { Role::Password } else { Role::Credential });
    }
    if SHORT_PASSWORDS.has(word) {
        return Some(if is_variable && name.len() > word.len() {
            Role::Password
        } else {
            Role::Credential
        });
    }
    if CREDENTIALS.has(singular) {
        return Some(Role::Credential);
    }
    if LOGINS.has(word) {
        return Some(Role::Related);
    }
    let is_token = singular.ends_with("token");

    let prefix = ["token", "key", "pass", "pwd"].iter().find_map(|it| singular.strip_suffix(it))?;
    let qualifier = if prefix.is_empty() { previous } else { prefix };
    if qualifier.eq_ignore_ascii_case("secret") {
        Some(Role::Password)
    } else if PUBLIC.has(qualifier) {
        None
    } else if ISSUED.has(qualifier) || is_token && singular == word {
        Some(Role::Credential)
    } else if name.eq_ignore_ascii_case("tokens") {
        Some(Role::Related)
    } else if is_token
        || singular.ends_with("key") && !(is_variable && word == "key" && name.len() > 3)
    {
        prefix.is_empty().then_some(Role::Key)
    } else {
        Some(Role::Related)
    }
}
