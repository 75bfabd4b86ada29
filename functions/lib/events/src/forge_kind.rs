//! The kinds of forge that Nitless works with, and the choice between them.
//!
//! The type is in this crate because the ingress Lambda needs it, and must not link the forge's client.

use nitless_settings::Sources;

/// The kind of forge that a deployment serves.
///
/// Match on it without a wildcard, so that the compiler names each place where a new forge must add
/// something. To ask what a forge can do, use `Capabilities` in the forge crate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum ForgeKind {
    /// github.com, Enterprise Cloud or Enterprise Server.
    GitHub,
    /// Gitea or Forgejo.
    Gitea,
}

impl ForgeKind {
    /// The kind of forge that the settings select: Gitea if `GITEA_URL` is set, or else GitHub.
    pub fn from_settings(sources: &Sources) -> Self {
        let is_selected = |kind: &Self| match kind {
            Self::GitHub => false,
            Self::Gitea => sources.get("GITEA_URL").is_some(),
        };
        Self::all().find(is_selected).unwrap_or(Self::GitHub)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied()
    }
}
