//! Reads a model's family and version from its name. They decide how the model behaves.
//!
//! Each rule holds from some version on, so a new release behaves like the newest one that we know.

use crate::known::base_name;

/// The major and minor version number in a model's name, such as `(4, 6)`.
type Version = (u32, u32);

/// The version that is assumed for a Claude model whose name has none. It is above every real version.
const NEWEST: Version = (u32::MAX, 0);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Claude {
        line: ClaudeLine,
        version: Version,
    },
    Gpt(Version),
    Nova,
    /// A model that reasons and needs no other rule: a newer Gemini or DeepSeek, or OpenAI's `o` series.
    OtherReasoning,
    Other,
}

/// The groups of Claude models that differ in whether thinking can be switched off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClaudeLine {
    Haiku,
    /// The Claude models with `fable` or `mythos` in their names.
    Fable,
    /// Claude Opus, Claude Sonnet, and any Claude model whose name we do not know.
    Other,
}

impl Family {
    pub(crate) fn of(model: &str) -> Self {
        // Until Bedrock names the model behind a profile, assume the most likely one.
        if is_application_profile(model) {
            return Self::Claude { line: ClaudeLine::Other, version: NEWEST };
        }
        let name = base_name(&model.to_lowercase());
        let parts: Vec<_> = name.split(['-', ':', '@', '_']).collect();
        let has = |part| parts.contains(&part);
        match parts[..] {
            ["claude", ..] | ["anthropic", "", "claude", ..] => {
                let line = if has("haiku") {
                    ClaudeLine::Haiku
                } else if has("fable") || has("mythos") {
                    ClaudeLine::Fable
                } else {
                    ClaudeLine::Other
                };
                Self::Claude { line, version: claude_version(&parts) }
            }
            // Azure writes GPT-3.5 as `gpt-35`, and the `chat` models take no effort of ours.
            ["gpt", number, ..] if number != "35" && !has("chat") => {
                version(number).map_or(Self::Other, Self::Gpt)
            }
            ["o1" | "o3" | "o4", ..] | ["deepseek" | "gemini", "flash" | "pro", ..] => {
                Self::OtherReasoning
            }
            ["gemini", number, ..] if version(number) >= Some((2, 5)) => Self::OtherReasoning,
            ["deepseek", number, ..]
                if number.strip_prefix('v').and_then(version) >= Some((4, 0)) =>
            {
                Self::OtherReasoning
            }
            _ if name.contains("nova") => Self::Nova,
            _ => Self::Other,
        }
    }

    pub(crate) fn is_claude(self) -> bool {
        matches!(self, Self::Claude { .. })
    }

    /// Whether the model is known to reason, and can be told how much, by an effort level or a budget of tokens.
    pub(crate) fn reasons(self) -> bool {
        match self {
            Self::Claude { version, .. } => version >= (3, 7),
            Self::Gpt(version) => version >= (5, 0),
            Self::OtherReasoning => true,
            Self::Nova | Self::Other => false,
        }
    }

    /// Whether the model is a Claude before 4.6. It has no adaptive thinking, and needs a thinking budget in tokens.
    pub(crate) fn needs_budget(self) -> bool {
        matches!(self, Self::Claude { version, .. } if version < (4, 6))
    }

    /// Whether the model is known to be a newer Claude that rejects a thinking budget in tokens.
    pub(crate) fn refuses_budget(self) -> bool {
        matches!(self, Self::Claude { version, .. } if ((4, 7)..NEWEST).contains(&version))
    }

    /// Whether the model is a Claude that refuses to have thinking disabled. Anthropic advises a low effort for such a
    /// model: <https://platform.claude.com/docs/en/build-with-claude/thinking/turn-off/troubleshooting>
    pub(crate) fn always_thinks(self) -> bool {
        let Self::Claude { line, version } = self else { return false };
        match line {
            ClaudeLine::Haiku => version > (5, 5),
            ClaudeLine::Fable => true,
            ClaudeLine::Other => version >= (5, 5),
        }
    }

    /// Whether the provider's cache serves this model's prompt only up to a breakpoint, which is a place that the
    /// request marks. See `PromptCacheOptions` in OpenAI's SDK.
    pub(crate) fn caches_at_breakpoints(self) -> bool {
        matches!(self, Self::Gpt(version) if version >= (5, 6))
    }
}

/// Whether a name is the ARN of a Bedrock application inference profile, which hides its model.
pub(crate) fn is_application_profile(model: &str) -> bool {
    model.starts_with("arn:") && model.contains(":application-inference-profile/")
}

/// Parses the version in a model's name, such as `5` or `5.6`.
fn version(text: &str) -> Option<Version> {
    let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
    major.parse().ok().zip(minor.parse().ok())
}

/// Finds the version in the parts of a Claude model's name, or gives [`NEWEST`] if there is none. Its two numbers are
/// separate parts, before or after a word such as `sonnet`. A longer number is a date.
fn claude_version(parts: &[&str]) -> Version {
    let mut numbers = parts.iter().filter(|part| part.len() <= 2).filter_map(|it| it.parse().ok());
    numbers.next().map_or(NEWEST, |major| (major, numbers.next().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claudes_version_is_read_from_each_resellers_name() {
        for (name, expected) in [
            ("claude-3-7-sonnet-latest", (3, 7)),
            ("claude-sonnet-4-20250514", (4, 0)),
            ("claude-opus-4-1@20250805", (4, 1)),
            ("us.anthropic.claude-3-5-sonnet-20241022-v2:0", (3, 5)),
            ("us.anthropic.claude-sonnet-4-20250514-v1:0:200k", (4, 0)),
            ("arn:aws:bedrock:eu-west-1::foundation-model/anthropic.claude-opus-5-6", (5, 6)),
            ("anthropic/claude-sonnet-5.10", (5, 10)),
            ("anthropic--claude-4.6-sonnet", (4, 6)),
            ("claude-mythos-preview", NEWEST),
        ] {
            let family = Family::of(name);
            assert!(
                matches!(family, Family::Claude { version, .. } if version == expected),
                "{name}"
            );
        }
    }

    #[test]
    fn a_model_reasons_from_its_familys_first_version_that_does() {
        for name in ["o4-mini", "gemini-flash-latest", "models/gemini-2.5-pro", "us.openai.gpt-6"] {
            assert!(Family::of(name).reasons(), "{name}");
        }
        for name in ["gpt-4o", "gpt-oss:20b", "gemini-2.0-flash", "deepseek-v3.2", "deepseek-r1:8b"]
        {
            assert!(!Family::of(name).reasons(), "{name}");
        }
    }
}
