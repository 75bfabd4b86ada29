//! Gitignore-style globs.

/// One valid glob.
#[derive(Debug, Clone)]
pub struct Glob(pub String);

impl nitless_settings::Value for Glob {
    fn kind() -> String {
        "a gitignore-style glob".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}
