//! What a repository's default branch says about how to review it.

mod attributes;
mod audit;
mod denied;
mod file;
mod gather;
mod imports;
mod instructions;
mod links;
mod lookup;
mod page;
mod place;
mod reviewer;
mod sections;
mod skills;
mod source;
#[cfg(test)]
mod tests;
mod yaml;

use futures::future::join5;
use nitless_core::globs::{GlobError, Globs, split_list};
use nitless_core::journal::Key;
use nitless_core::source::Neighbours;
use nitless_core::text::shorten;
use nitless_core::{Change, FileChange, Redactor, RepoPath, Source};
use nitless_settings::Cap;

pub use self::attributes::is_encrypting_filter;
use self::attributes::{Attributes, Mark};
pub use self::audit::{Audit, audit};
use self::file::{OutputStyle, RepositoryFile};
use self::gather::{Gathered, Gatherer};
use self::instructions::InstructionFiles;
use self::lookup::{CHECK_FILE, MergedFiles};
pub use self::lookup::{DEFAULTS_FILES, LastValid, Lookup, REPOSITORY_FILES, defaults_repository};
pub use self::place::Mistake;
use self::place::NamedPath;
pub(crate) use self::reviewer::{Persona, Reviewer};
use self::source::priority;
pub(crate) use self::source::{FileSet, RuleSource};
pub use self::yaml::RawMistake;
use crate::config::context_budget::Budget;
use crate::config::policy::Policy;
use crate::config::settings::{IGNORED_FILES, ReviewSettings, Strictness};
use crate::config::suppressions::{SUPPRESSIONS_FILE, SuppressionsFile};
use crate::report::Risk;

/// The JSON Schema of `nitless.yml`, for editors.
pub const SCHEMA: &str = include_str!("../../../../../docs/nitless.schema.json");

/// The reason shown to users when a file is not read because its path says that it may hold secrets. No setting can
/// show such a file to the model.
pub(crate) const DENIED: &str = "may hold secrets, so no model reads it";
const ENCRYPTED: &str = "is encrypted by a git filter, so it is never read";

/// How many mistakes in the configuration files are listed for the user.
const MAX_MISTAKES: usize = 10;
/// How many names are listed in one note.
const MAX_NAMES: usize = 5;
const MAX_QUOTED_CHARS: usize = 80;

/// The operator's and the repository's review configuration, together: excluded files, instructions and style.
#[derive(Debug, Default)]
pub struct Rules {
    /// The files that the operator ignores.
    ignored: Globs,
    file: RepositoryFile,
    /// The name of the repository's `nitless.yml`, and that of its owner's defaults file. Empty for a missing file.
    file_names: [String; 2],
    attributes: Attributes,
    /// The texts of rules that apply to at least one changed file, the most important first.
    sources: Vec<RuleSource>,
    reviewers: Vec<Reviewer>,
    /// A warning phrase for each specialist reviewer whose description (persona) could not be read.
    pub(crate) missing_personas: Vec<String>,
    strictness: Strictness,
    /// Findings below this risk are counted and not shown. With `None`, every finding is shown.
    min_risk: Option<Risk>,
    /// Findings below this risk are minor: they are only listed in the summary. With `None`, no finding is minor.
    inline_min_risk: Option<Risk>,
    max_comments: Cap,
    style: OutputStyle,
    suppressions: Option<SuppressionsFile>,
    last_valid: LastValid,
    broken: Option<String>,
    notes: Vec<String>,
    admin_notes: Vec<String>,
}

/// The repositories from which the rules are read.
#[derive(Default, Clone, Copy)]
pub struct Origins<'a> {
    /// The repository's default branch, if it has one.
    pub default_branch: Option<&'a dyn Source>,
    /// Access to other repositories, if the forge is available.
    pub neighbours: Option<&'a dyn Neighbours>,
}

impl<'a> From<Option<&'a dyn Source>> for Origins<'a> {
    fn from(default_branch: Option<&'a dyn Source>) -> Self {
        Self { default_branch, neighbours: None }
    }
}

/// Whether a path is one of those at which a repository's `nitless.yml` may be.
pub fn is_repository_file(path: &RepoPath) -> bool {
    REPOSITORY_FILES.contains(&path.as_str())
}

/// Checks the text of a `nitless.yml`. Fails if the file is unusable. Otherwise returns a sentence for each of its
/// first few mistakes.
pub fn validate(text: &str) -> Result<Vec<String>, RawMistake> {
    let redacted =
        |it: RawMistake| RawMistake { why: Redactor::default().text(&it.why).into(), ..it };
    Ok(mistakes(&RepositoryFile::parse(text).map_err(redacted)?, "On"))
}

impl Rules {
    /// Reads the rules that a change needs. `last_valid` is what [`Rules::last_valid`] returned in an earlier review of
    /// this repository.
    pub async fn load(
        settings: &ReviewSettings,
        origins: Origins<'_>,
        change: &Change,
        last_valid: &LastValid,
    ) -> Self {
        let paths = change.files.iter().map(|file| &file.path);
        let paths: Vec<_> =
            paths.filter(|it| settings.ignored_files.globs.first_match(it).is_none()).collect();
        let configurable = if settings.repo_config_enabled { origins.default_branch } else { None };
        let neighbours = configurable.and(origins.neighbours);
        let (own, defaults, chain, (attributes, attribute_notes), suppressions) = join5(
            Lookup::of_own(configurable),
            Lookup::of_defaults(neighbours),
            InstructionFiles::read(origins.default_branch, &settings.instructions_file),
            Attributes::load(configurable, &paths),
            read_suppressions(if settings.memory_enabled { configurable } else { None }),
        )
        .await;

        let mut rules =
            Self { attributes, ..Self::new(settings, MergedFiles::new(own, defaults, last_valid)) };
        let mut notes = std::mem::take(&mut rules.admin_notes);
        if rules.broken.is_none() {
            let files = rules.reviewable(change);
            let instructions = chain.first(&rules, &mut notes);
            rules.sources = rules.own_sources(settings, instructions.is_some(), &files);
            notes.extend(attribute_notes);
            if let Some(source) = origins.default_branch {
                let gatherer = Gatherer::new(&rules, settings, source, &files, false);
                let found = match configurable {
                    Some(_) => gatherer.gather(instructions, neighbours).await,
                    None => gatherer.gather_only(instructions).await,
                };
                notes.extend(rules.take(found));
            }
            rules.sources = source::merge_duplicates(std::mem::take(&mut rules.sources));
        }
        match suppressions {
            Ok(file) => rules.suppressions = Some(file),
            Err(why) if rules.broken.is_none() => {
                // Authors need this note, because it explains why a suppressed finding is back.
                rules.add_note(&format!(
                    "`{SUPPRESSIONS_FILE}` cannot be used, so no new finding is hidden: {why}. {CHECK_FILE}."
                ));
            }
            Err(_) => {}
        }
        let changed = change.files.iter().flat_map(|it| it.old_path.iter().chain([&it.path]));
        notes.extend(rules.unmatched_globs_note(&changed.collect::<Vec<_>>(), "this change"));
        rules.admin_notes = notes.iter().map(|note| rules.redactor().text(note).into()).collect();
        rules
    }

    /// The rules from `nitless.yml` and its inherited defaults, before any other file is read.
    fn new(
        settings: &ReviewSettings,
        MergedFiles { mut file, names, last_valid, broken, notes }: MergedFiles,
    ) -> Self {
        let mut admin_notes = file.apply_locks(settings);
        let negating = settings.ignored_files.negating.iter().take(MAX_MISTAKES);
        admin_notes.extend(negating.map(|glob| {
            let (glob, why) = (quote(glob), GlobError::Negates);
            format!("In `REVIEW_IGNORED_FILES`, {glob} {why}, so it was dropped.")
        }));
        Self {
            ignored: settings.ignored_files.globs.clone(),
            file_names: names,
            strictness: file.strictness.unwrap_or(settings.strictness),
            min_risk: Some(file.min_risk.unwrap_or(settings.min_risk)),
            inline_min_risk: Some(file.inline_min_risk.unwrap_or(settings.inline_min_risk)),
            max_comments: file.max_comments.unwrap_or(settings.max_comments),
            style: OutputStyle::new(&file.presentation, settings, &file.redactor),
            last_valid,
            broken: broken.map(|why| file.redactor.text(&why).into_owned()),
            notes: notes.iter().map(|note| file.redactor.text(note).into()).collect(),
            admin_notes,
            file,
            ..Self::default()
        }
    }

    /// The changed files that may be reviewed.
    fn reviewable<'c>(&self, change: &'c Change) -> Vec<&'c FileChange> {
        change.files.iter().filter(|file| self.exclusion(&file.path).is_none()).collect()
    }

    /// The rule texts that are written in settings: the instructions in `nitless.yml`, and the operator's default rules
    /// unless the repository has an instructions file (`has_instructions`).
    fn own_sources(
        &self,
        settings: &ReviewSettings,
        has_instructions: bool,
        files: &[&FileChange],
    ) -> Vec<RuleSource> {
        let source = |name: String, text: &str, applies_to, priority| RuleSource {
            name,
            text: self.redactor().text(text).into_owned(),
            applies_to,
            priority,
        };
        let usual = if has_instructions { None } else { settings.default_rules.as_ref() };
        let usual = usual.map(|text| {
            source("REVIEW_DEFAULT_RULES".into(), text, FileSet::All, priority::INSTRUCTIONS)
        });
        let text = self.file.instructions.join("\n");
        let general = source("review.instructions".into(), &text, FileSet::All, priority::INLINE);
        let scoped = self.file.scopes.iter().map(|(globs, text)| {
            let name = format!("path-instructions for {}", globs.written().join(" "));
            let name = shorten(&name, MAX_QUOTED_CHARS);
            source(name, text, FileSet::of(globs, files), priority::INLINE)
        });
        usual.into_iter().chain([general]).chain(scoped).collect()
    }

    /// Stores the rule texts and reviewers that were found, and returns sentences about any problems with them.
    fn take(&mut self, found: Gathered) -> Vec<String> {
        self.sources.extend(found.sources);
        self.reviewers = found.reviewers;
        self.missing_personas = found.missing_personas;
        let mut mistakes = found.mistakes;
        mistakes.extend(found.not_followed);
        mistakes.sort();
        mistakes.dedup();
        let more = (mistakes.len() > MAX_MISTAKES).then(|| {
            format!(
                "The rules have {} problems. To see them all, run `nitless validate`.",
                mistakes.len()
            )
        });
        let listed = mistakes.iter().take(MAX_MISTAKES).map(Mistake::to_string);
        listed.chain(more).chain(found.notes).collect()
    }

    /// A note that lists the ignore globs, except the built-in ones, that match none of `files`. `place` says where
    /// those files are, such as "this change". `None` if there are no such globs, or no files.
    fn unmatched_globs_note(&self, files: &[&RepoPath], place: &str) -> Option<String> {
        let paths = || files.iter().copied();
        let mut unmatched = self.file.ignored.unmatched(paths());
        unmatched
            .extend(self.ignored.unmatched(paths()).into_iter().filter(|glob| !is_built_in(glob)));
        (!unmatched.is_empty() && !files.is_empty()).then(|| {
            format!(
                "These globs for ignored files match no file in {place}: {}.",
                list_names(&unmatched)
            )
        })
    }

    /// The last valid texts of `nitless.yml` and of the owner's defaults, to keep for the next [`Rules::load`].
    pub fn last_valid(&self) -> &LastValid {
        &self.last_valid
    }

    /// The error, if `nitless.yml` or the owner's defaults are unusable and no valid copy replaces them. The excluded
    /// files are then unknown, so no model may be called.
    pub fn broken(&self) -> Option<&str> {
        self.broken.as_deref()
    }

    /// Why a file is not reviewed, if an ignore glob, `.gitattributes` or the list of secret files says so.
    pub fn exclusion(&self, path: &RepoPath) -> Option<String> {
        self.reason_to_ignore(path).or_else(|| self.is_denied(path).then(|| DENIED.into()))
    }

    /// Whether the default branch keeps a file in Git LFS.
    pub(crate) fn is_in_lfs(&self, path: &RepoPath) -> bool {
        self.attributes.has(path, Mark::Lfs)
    }

    /// Why a file is neither reviewed nor scanned for secrets, if an ignore glob or `.gitattributes` says so.
    pub(crate) fn reason_to_ignore(&self, path: &RepoPath) -> Option<String> {
        if self.attributes.has(path, Mark::Encrypted) {
            Some(ENCRYPTED.into())
        } else if let Some(glob) = self.ignored.first_match(path) {
            Some(format!("matches {} in the list of ignored files", quote(glob)))
        } else if let Some(glob) = self.file.ignored.first_match(path) {
            Some(format!("matches {} in the repository's `ignored-files`", quote(glob)))
        } else {
            self.attributes
                .has(path, Mark::Generated)
                .then(|| "marked `linguist-generated` in `.gitattributes`".into())
        }
    }

    /// Why a file is never read, even if `nitless.yml` lists it as rules: it may hold secrets, or is encrypted.
    fn why_secret(&self, path: &RepoPath) -> Option<&'static str> {
        if self.is_denied(path) {
            Some(DENIED)
        } else if self.attributes.has(path, Mark::Encrypted) {
            Some(ENCRYPTED)
        } else {
            None
        }
    }

    /// Why a file must not be shown to the model even as related code, or `None` if it may be shown.
    fn why_not_opened(&self, path: &RepoPath) -> Option<String> {
        if self.may_open(path) { None } else { self.exclusion(path) }
    }

    /// Whether the built-in list or `nitless.yml` marks a path as one that may hold secrets. Such a file is never read,
    /// even after it is renamed.
    pub fn is_denied(&self, path: &RepoPath) -> bool {
        denied::contains(path) || self.file.denied.first_match(path).is_some()
    }

    /// Whether a file that is not under review may be shown to the model. Lockfiles and generated code may be shown. A
    /// file that may hold secrets, is encrypted, or that the operator or the repository has excluded may not.
    pub fn may_open(&self, path: &RepoPath) -> bool {
        self.why_secret(path).is_none()
            && self.file.ignored.first_match(path).is_none()
            && self.ignored.matches(path).all(is_built_in)
    }

    pub(crate) fn context_budget(&self) -> &Budget {
        &self.file.context
    }

    /// The redactor that hides secrets in text, with the repository's additions.
    pub fn redactor(&self) -> &Redactor {
        &self.file.redactor
    }

    /// The repository's settings for when it is reviewed, with what CI evidence, and what a review may do.
    pub fn policy(&self) -> &Policy {
        &self.file.policy
    }

    /// Whether the review picks labels for the pull request, and so needs the list of the repository's labels.
    pub fn wants_labels(&self) -> bool {
        self.style.has_labels
    }

    pub(crate) fn sources(&self) -> &[RuleSource] {
        &self.sources
    }

    /// The specialist reviewers that read this change in addition to the general reviewer.
    pub(crate) fn reviewers(&self) -> &[Reviewer] {
        &self.reviewers
    }

    /// Which findings in a file block a merge. The last matching item of `review.path-strictness` decides, if any.
    pub(crate) fn strictness(&self, path: &RepoPath) -> Strictness {
        let own =
            self.file.path_strictness.iter().rfind(|(globs, _)| globs.first_match(path).is_some());
        own.map_or(self.strictness, |(_, strictness)| *strictness)
    }

    /// Whether a finding of this risk is only listed in the summary, and gets no line comment.
    pub(crate) fn is_minor(&self, risk: Risk) -> bool {
        Some(risk) < self.inline_min_risk
    }

    /// Whether a new finding of this risk is only counted, and not shown.
    pub(crate) fn is_below_min_risk(&self, risk: Risk) -> bool {
        Some(risk) < self.min_risk
    }

    /// The most inline comments that one review or task may make.
    pub(crate) fn max_comments(&self) -> usize {
        self.max_comments.or_max()
    }

    pub(crate) fn style(&self) -> &OutputStyle {
        &self.style
    }

    /// The repository's file of suppressions, which is empty if it is missing or switched off. `None` if it cannot be
    /// read or parsed.
    pub(crate) fn suppressions(&self) -> Option<&SuppressionsFile> {
        self.suppressions.as_ref()
    }

    /// Sentences for the review's summary: the mistakes in `nitless.yml`, and any configuration file that is unusable.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Sentences for the repository's admin that are never posted, such as a locked key or a rule file that was cut.
    pub fn admin_notes(&self) -> &[String] {
        &self.admin_notes
    }

    /// A hash of `nitless.yml`, its owner's defaults, and every text of rules that the reviewers are given.
    pub fn fingerprint(&self) -> Key {
        let file = serde_json::to_string(self.last_valid()).expect("the copies are plain data");
        let of_reviewers = self.reviewers().iter().flat_map(|reviewer| &reviewer.sources);
        let texts = self.sources().iter().chain(of_reviewers).map(|source| source.text.as_str());
        Key::of(texts.chain([file.as_str()]))
    }

    /// Adds a sentence about the rules to the review's summary.
    pub fn add_note(&mut self, note: &str) {
        self.notes.push(self.redactor().text(note).into_owned());
    }
}

fn is_built_in(glob: &str) -> bool {
    split_list(IGNORED_FILES).any(|built_in| built_in == glob)
}

async fn read_suppressions(source: Option<&dyn Source>) -> Result<SuppressionsFile, String> {
    let Some(source) = source else { return Ok(SuppressionsFile::default()) };
    let text = source.read(&SUPPRESSIONS_FILE.into()).await.map_err(|error| error.to_string())?;
    SuppressionsFile::parse(&text.unwrap_or_default())
}

/// A sentence for each of the first [`MAX_MISTAKES`] mistakes in a usable `nitless.yml`, then the total if there are
/// more. Each starts with `place`, a phrase such as "On", and the line number.
fn mistakes(file: &RepositoryFile, place: &str) -> Vec<String> {
    let total = file.notes.len();
    let named = file.notes.iter().take(MAX_MISTAKES);
    named
        .map(|mistake| format!("{place} {}.", file.redactor.text(&mistake.to_string())))
        .chain((total > MAX_MISTAKES).then(|| {
            format!("The file has {total} mistakes. To see them all, run `nitless validate`.")
        }))
        .collect()
}

/// Prepares untrusted text for a message to the user: redacted, shortened, on one line and in backticks.
pub(crate) fn quote(text: &str) -> String {
    let text = Redactor::default().text(text).replace(|c: char| c == '`' || c.is_control(), " ");
    format!("`{}`", shorten(&text, MAX_QUOTED_CHARS))
}

/// A "did you mean" hint for a misspelt name, or an empty string if no known name is similar.
fn hint(written: &str, known: &[&str]) -> String {
    let scored = known.iter().map(|name| (strsim::jaro(name, written), name));
    let best =
        scored.filter(|(similarity, _)| *similarity > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!(" (did you mean {}?)", quote(name))).unwrap_or_default()
}

pub(crate) fn list_names(names: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = names.iter().take(MAX_NAMES).map(|name| quote(name.as_ref())).collect();
    let list = quoted.join(", ");
    match names.len().saturating_sub(MAX_NAMES) {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
