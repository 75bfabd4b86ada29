//! Skills: rule files that are chosen by pack, tag, phase and tier. Our own packs are skills too.

use nitless_settings::choice;
use strum::{Display, EnumString, VariantNames};

use super::page::{Page, PageGlobs};
use super::yaml::RawMistake;
use super::{NamedPath, hint, quote};

const PACKS: [&str; 6] = [
    include_str!("../../../packs/ci-workflows.md"),
    include_str!("../../../packs/go.md"),
    include_str!("../../../packs/python.md"),
    include_str!("../../../packs/rust.md"),
    include_str!("../../../packs/sql-migrations.md"),
    include_str!("../../../packs/typescript.md"),
];

/// How much a skill is trusted. A skill is a rule file that a repository selects by pack, tag or id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tier {
    Experimental,
    Community,
    Official,
}

/// What a [`Skill`]'s rules are about: anything (`Core`), design (`Upstream`), code (`Midstream`) or tests
/// (`Downstream`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Phase {
    Core,
    Upstream,
    Midstream,
    Downstream,
}

choice!(Tier);
choice!(Phase);

pub(super) struct Skill {
    /// The name by which a finding cites this rule file: its path, or `pack:ID` for a built-in one.
    pub(super) name: String,
    pub(super) is_ours: bool,
    pub(super) page: Page,
    pub(super) globs: PageGlobs,
    id: String,
    phases: Vec<Phase>,
    tier: Tier,
}

/// Which skills (optional rule files) a repository wants. Each name comes with its line number in `nitless.yml`.
#[derive(Debug, Default)]
pub(super) struct Selection {
    /// Whether `nitless.yml` asks for the repository's own rule files (skills), and not only for built-in ones.
    pub(super) has_own: bool,
    pub(super) folders: Vec<NamedPath>,
    pub(super) phases: Vec<Phase>,
    pub(super) packs: Vec<(String, u32)>,
    pub(super) tags: Vec<(String, u32)>,
    pub(super) included: Vec<(String, u32)>,
    pub(super) excluded: Vec<(String, u32)>,
    pub(super) min_tier: Option<Tier>,
}

impl Skill {
    /// Parses a skill, which is a Markdown rule file. Returns `None` for one without front matter, such as a README.
    pub(super) fn parse(name: &str, text: &str) -> Result<Option<Self>, RawMistake> {
        let page = Page::parse(text)?;
        if page.front.items().is_empty() {
            return Ok(None);
        }
        let missing = |key| RawMistake { line: Some(1), why: format!("a skill needs `{key}`") };
        let id = page.words("id").first().ok_or_else(|| missing("id"))?.to_lowercase();
        let globs = page.globs()?.ok_or_else(|| missing("applyTo"))?;
        let category = if page.words("category").is_empty() { "phase" } else { "category" };
        let (phases, tiers) = (choices(&page, category)?, choices(&page, "tier")?);
        let tier = tiers.first().copied().unwrap_or(Tier::Community);
        Ok(Some(Self { name: name.into(), is_ours: false, page, globs, id, phases, tier }))
    }

    pub(super) fn ours() -> impl Iterator<Item = Self> {
        PACKS.into_iter().map(|text| {
            let skill = Self::parse("", text).ok().flatten().expect("our own packs are sound");
            Self { name: format!("pack:{}", skill.id), is_ours: true, ..skill }
        })
    }

    fn packs(&self) -> Vec<&str> {
        [self.page.words("pack"), self.page.words("packs")].concat()
    }

    fn tags(&self) -> Vec<&str> {
        self.page.words("tags")
    }

    fn ids(&self) -> Vec<&str> {
        vec![&self.id]
    }
}

fn choices<T: nitless_settings::Value>(page: &Page, key: &str) -> Result<Vec<T>, RawMistake> {
    let mistake = |_| RawMistake {
        line: page.get(key).map(|it| it.line),
        why: format!("`{key}` must be {}", T::kind()),
    };
    page.words(key).into_iter().map(|word| T::parse(word).map_err(mistake)).collect()
}

fn names_any(wanted: &[(String, u32)], own: &[&str]) -> bool {
    wanted.iter().any(|(name, _)| own.iter().any(|it| it.eq_ignore_ascii_case(name)))
}

impl Selection {
    /// Whether the repository selects a skill (an optional rule file). `exclude` wins, then `include`. If `nitless.yml`
    /// names no pack, tag or `include`, all of the repository's own skills that fit `phases` and `min-tier` are
    /// selected.
    pub(super) fn wants(&self, skill: &Skill) -> bool {
        let is_in_phase = self.phases.is_empty()
            || skill.phases.is_empty()
            || skill.phases.iter().any(|it| *it == Phase::Core || self.phases.contains(it));
        let takes_all = self.packs.is_empty() && self.tags.is_empty() && self.included.is_empty();
        let is_selected_by_default_or_tag = (takes_all && !skill.is_ours
            || names_any(&self.tags, &skill.tags()))
            && Some(skill.tier) >= self.min_tier;
        !names_any(&self.excluded, &skill.ids())
            && (names_any(&self.included, &skill.ids())
                || is_in_phase
                    && (is_selected_by_default_or_tag || names_any(&self.packs, &skill.packs())))
    }

    /// A mistake for each pack, tag or id in `nitless.yml` that no skill (optional rule file) has, and for each named
    /// pack that is less trusted than `min-tier`. Such a pack is still used.
    pub(super) fn mistakes(&self, skills: &[Skill]) -> Vec<RawMistake> {
        type Names = fn(&Skill) -> Vec<&str>;
        let lists: [(_, _, Names); 4] = [
            ("pack", &self.packs, Skill::packs),
            ("tag", &self.tags, Skill::tags),
            ("id", &self.included, Skill::ids),
            ("id", &self.excluded, Skill::ids),
        ];
        let mut mistakes = Vec::new();
        for (noun, wanted, of) in lists {
            let known: Vec<_> = skills.iter().flat_map(of).collect();
            let is_known = |name: &str| known.iter().any(|it| it.eq_ignore_ascii_case(name));
            for (name, line) in wanted.iter().filter(|(name, _)| !is_known(name)) {
                let why = format!("no skill has the {noun} {}{}", quote(name), hint(name, &known));
                mistakes.push(RawMistake { line: Some(*line), why });
            }
        }
        for pack @ (name, line) in &self.packs {
            let members =
                skills.iter().filter(|skill| names_any(std::slice::from_ref(pack), &skill.packs()));
            if let Some(tier) =
                members.map(|skill| skill.tier).min().filter(|it| Some(*it) < self.min_tier)
            {
                let why = format!(
                    "the pack {} is {tier}, below `min-tier`, but is used because it is named",
                    quote(name)
                );
                mistakes.push(RawMistake { line: Some(*line), why });
            }
        }
        mistakes
    }
}
