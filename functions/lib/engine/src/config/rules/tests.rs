use async_trait::async_trait;
use futures::FutureExt;
use nitless_core::globs::GlobList;
use nitless_core::source::{Inventory, SourceError, Visitor};
use nitless_core::{ChangeKind, Content, FileChange};
use nitless_settings::Value;

use super::*;

pub(super) const FILE: &str = ".github/nitless.yml";
/// The content of a file whose read fails.
const DOWN: &str = "the forge answered 502";
const IGNORES_DOCS: &str = "review:\n  ignored-files: [docs/]\n";

/// A review of `changed`, in a repository whose default branch holds `files`.
#[derive(Default)]
struct Case<'a> {
    files: &'a [(&'a str, &'a str)],
    changed: &'a [&'a str],
    settings: ReviewSettings,
    last_valid: LastValid,
}

#[async_trait]
impl Source for Case<'_> {
    async fn read(&self, path: &RepoPath) -> Result<Option<String>, SourceError> {
        match self.files.iter().find(|(name, _)| *name == path.as_str()) {
            Some((_, DOWN)) => Err(SourceError::unavailable(DOWN)),
            file => Ok(file.map(|(_, text)| (*text).into())),
        }
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        Ok(self
            .files
            .iter()
            .map(|(name, _)| RepoPath::from(*name))
            .filter(|path| path.is_under(folder))
            .collect())
    }

    async fn open(&self, _: &[&RepoPath]) -> Result<Inventory, SourceError> {
        panic!("the rules must not download the default branch")
    }

    async fn scan(&self, _: &[&RepoPath], _: &mut Visitor<'_>) -> Result<(), SourceError> {
        panic!("the rules must not search the default branch")
    }
}

impl Case<'_> {
    fn rules(&self) -> Rules {
        let file = |path: &&str| FileChange {
            path: (*path).into(),
            old_path: None,
            kind: ChangeKind::Modified,
            content: Content::Unchanged,
            commentable: true,
        };
        let change = Change { files: self.changed.iter().map(file).collect(), ..Change::default() };
        let load = Rules::load(
            &self.settings,
            Origins { default_branch: Some(self), neighbours: None },
            &change,
            &self.last_valid,
        );
        load.boxed().now_or_never().unwrap()
    }

    fn excluded(&self) -> Vec<&str> {
        let rules = self.rules();
        self.changed.iter().copied().filter(|it| rules.exclusion(&(*it).into()).is_some()).collect()
    }
}

pub(super) fn rules_of(file: &str) -> Rules {
    Case { files: &[(FILE, file)], ..Case::default() }.rules()
}

#[test]
fn the_default_list_hides_machine_output_and_nothing_hand_written() {
    let hidden = ["Cargo.lock", "web/package-lock.json", "a.min.js", "vendor/x.go", "api/a.pb.go"];
    let shown = ["pom.xml", "src/bin/a.rs", "build/a.sh", "src/vendor/a.rs", "lock.rs", "a.map"];
    let case = Case { changed: &[&hidden[..], &shown].concat(), ..Case::default() };
    assert_eq!(case.excluded(), hidden);
    assert_eq!(case.rules().admin_notes(), [""; 0]);
}

#[test]
fn the_ignore_globs_of_the_operator_and_the_repository_both_apply() {
    let ignored_files = GlobList::parse("*.snap, !keep.snap, *.lock, tmp/").unwrap();
    let case = Case {
        files: &[(FILE, "review:\n  ignored-files: [docs/, '!keep.snap', typo/]")],
        changed: &["keep.snap", "docs/a.md", "go.sum"],
        settings: ReviewSettings { ignored_files, ..ReviewSettings::default() },
        ..Case::default()
    };
    assert_eq!(case.excluded(), ["keep.snap", "docs/a.md"]);
    let rules = case.rules();
    insta::assert_snapshot!([rules.notes(), rules.admin_notes()].concat().join("\n"), @"
    In `.github/nitless.yml`, line 2: `!keep.snap` starts with `!`, which is not supported here, so it was dropped.
    In `REVIEW_IGNORED_FILES`, `!keep.snap` starts with `!`, which is not supported here, so it was dropped.
    These globs for ignored files match no file in this change: `typo/`, `tmp/`.
    ");
}

#[test]
fn only_the_first_repository_file_is_read() {
    for (index, name) in REPOSITORY_FILES.into_iter().enumerate() {
        let mut files = vec![(name, IGNORES_DOCS)];
        files.extend(REPOSITORY_FILES[index + 1..].iter().map(|later| (*later, DOWN)));
        let case = Case { files: &files, changed: &["docs/a.md"], ..Case::default() };
        assert_eq!(case.excluded(), ["docs/a.md"], "{name}");
        assert_eq!(case.rules().last_valid(), rules_of(IGNORES_DOCS).last_valid());
    }
}

#[test]
fn an_operator_can_keep_repositories_from_setting_their_scope() {
    let case = Case {
        files: &[
            (FILE, IGNORES_DOCS),
            (".gitattributes", "* linguist-generated"),
            ("REVIEW.md", "a"),
        ],
        changed: &["docs/a.md"],
        settings: ReviewSettings { repo_config_enabled: false, ..ReviewSettings::default() },
        ..Case::default()
    };
    assert_eq!(case.excluded(), [""; 0]);
    assert_eq!(case.rules().sources()[0].name, "REVIEW.md");
}

#[test]
fn an_unusable_file_is_replaced_by_its_last_valid_copy() {
    for (text, cause) in [("\nreview: 3", "line 2"), (DOWN, DOWN)] {
        let mut case = Case { files: &[(FILE, text)], changed: &["docs/a.md"], ..Case::default() };
        assert!(case.rules().broken().unwrap().contains(cause));

        case.last_valid = rules_of(IGNORES_DOCS).last_valid;
        let rules = case.rules();
        assert_eq!((rules.broken(), rules.last_valid()), (None, &case.last_valid));
        assert!(rules.notes()[0].contains(cause));
        assert_eq!(case.excluded(), ["docs/a.md"]);
    }
}

#[test]
fn an_earlier_absence_of_the_file_counts_as_a_copy_only_in_an_outage() {
    let absent = Case::default().rules();
    let is_broken = |text| {
        let case = Case {
            files: &[(FILE, text)],
            last_valid: absent.last_valid.clone(),
            ..Case::default()
        };
        case.rules().broken().is_some()
    };
    assert_eq!((is_broken(DOWN), is_broken("review: [")), (false, true));
}

#[test]
fn instructions_come_from_the_first_file_that_exists() {
    let chain = "docs/ours.md .github/thrillhousebot.md .ai/review-rules.md REVIEW.md \
        .github/copilot-instructions.md AGENTS.md CLAUDE.md";
    let files: Vec<_> = chain.split(' ').map(|path| (path, "\u{feff}Be\r\nbrief.\r\n")).collect();
    let settings =
        ReviewSettings { instructions_file: "./docs/ours.md".into(), ..Default::default() };
    for first in 0..files.len() {
        let case = Case { files: &files[first..], settings: settings.clone(), ..Case::default() };
        let rules = case.rules();
        let [RuleSource { name, text, .. }] = rules.sources() else {
            panic!("one text is one source")
        };
        assert_eq!((name.as_str(), text.as_str()), (files[first].0, "Be\nbrief."));
    }
}

#[test]
fn instructions_that_fail_to_load_or_are_cut_are_disclosed() {
    let long = format!("DB_PASSWORD=swordfish {}", "é".repeat(20_000));
    let files = [
        (".github/nitless.md", DOWN),
        ("REVIEW.md", " \n"),
        ("AGENTS.md", &long),
        ("CLAUDE.md", DOWN),
    ];
    let rules = Case { files: &files, ..Case::default() }.rules();
    let text = &rules.sources()[0].text;
    assert!(text.starts_with("DB_PASSWORD=<REDACTED:") && text.len() <= 32 << 10);
    insta::assert_snapshot!(rules.admin_notes().join("\n"), @"
    Any instructions in `.github/nitless.md` were not read: the forge answered 502.
    Only the first 32 KiB of `AGENTS.md` are used. Shorten it, or move parts to files that `rules.files` lists.
    ");
}

#[test]
fn later_lines_and_deeper_folders_decide_what_is_generated() {
    let root = "\u{feff}gen/** text linguist-generated\r\n# src/* linguist-generated\n\
        gen/a.rs -linguist-generated\ngen/b.rs linguist-generated=false\ngen/c.rs !linguist-generated\n\
        gen/d.rs -diff\n*.pb linguist-generated=true\nsrc linguist-generated\n\
        ./src/a.rs linguist-generated\n\"my file\" linguist-generated\n*.{rs,go} linguist-generated";
    let hidden = ["gen/d.rs", "gen/own/deep/e.rs", "src/a.pb", "my file"];
    let shown = ["gen/a.rs", "gen/b.rs", "gen/c.rs", "gen/own/e.rs", "src/a.rs"];
    let case = Case {
        files: &[(".gitattributes", root), ("gen/own/.gitattributes", "/*.rs -linguist-generated")],
        changed: &[&hidden[..], &shown].concat(),
        ..Case::default()
    };
    assert_eq!(case.excluded(), hidden);
}

#[test]
fn each_kind_of_wildcard_matches_in_gitattributes() {
    for (pattern, hidden, shown) in [
        ("**/generated/a.rs", "generated/a.rs", "generated/b.rs"),
        ("/a/**/deep.rs", "a/deep.rs", "b/a/deep.rs"),
        ("v[0-9abcdefgh].rs", "v1.rs", "vx.rs"),
        ("[Gg]en/model.rs", "Gen/model.rs", "Gen/other.rs"),
        ("a?long.rs", "ablong.rs", "along.rs"),
        (r"a\*long.rs", "a*long.rs", "ablong.rs"),
        ("/*", "a.rs", "src/a.rs"),
    ] {
        let files = [(".gitattributes", &*format!("{pattern} linguist-generated"))];
        let case = Case { files: &files, changed: &[hidden, shown], ..Case::default() };
        assert_eq!(case.excluded(), [hidden], "{pattern}");
    }
}

#[test]
fn attributes_that_were_not_read_are_disclosed() {
    let paths: Vec<_> = (0..200).map(|folder| format!("{folder}/.gitattributes")).collect();
    let mut files = vec![(".gitattributes", "*.pb linguist-generated"), ("z/.gitattributes", DOWN)];
    files.extend(paths.iter().map(|path| (path.as_str(), "* text")));
    let case = Case { files: &files, changed: &["z/a.rs"], ..Case::default() };
    insta::assert_snapshot!(case.rules().admin_notes().join("\n"), @"
    `z/.gitattributes` was not used: the forge answered 502.
    `.gitattributes` was read in only 128 of 202 folders.
    ");
}

#[test]
fn a_file_under_an_encrypting_filter_is_neither_reviewed_nor_opened() {
    let root = "[attr]hidden filter=git-crypt-ops diff=git-crypt\n*.enc.yml filter=sops\n\
        a.py hidden\n*.csv filter=lfs\n*.ipynb filter=nbstripout\n*.png filter=image";
    let vault = "* filter=crypt\n*.md !filter\nopen.py -filter\nb.py linguist-generated=false";
    let files = [(".gitattributes", root), ("vault/.gitattributes", vault)];
    let rules = Case { files: &files, changed: &["other.rs"], ..Case::default() }.rules();
    for (paths, is_encrypted) in [
        ("db.enc.yml, src/a.py, vault/b.py, vault/deep/c.py", true),
        ("a.csv, a.ipynb, a.png, vault/README.md, vault/open.py", false),
    ] {
        for path in split_list(paths).map(RepoPath::from) {
            let is_closed = [rules.exclusion(&path).is_some(), !rules.may_open(&path)];
            assert_eq!(is_closed, [is_encrypted; 2], "{path}");
        }
    }
}

#[test]
fn files_that_hold_secrets_are_denied_and_code_about_them_is_not() {
    let denied = ".env, api/.env.production, .ENV, prod.env, .envrc, tls/example.com.key, a.PEM,
        .ssh/id_ed25519, release.jks, config/secrets.yml, secrets.prod.yaml, .aws/credentials,
        credentials.json, .netrc, terraform.tfstate, client_secret_1.json, config/secrets/a, a.vault";
    let read = "src/secrets.rs, src/secrets/mod.rs, credentials.go, credentials/a.go, .env.example,
        .env.local.sample, example.env, .env.d.ts, src/env.rs, .environment.rs, id_rsa.pub, key.rs,
        .github/workflows/secrets.yml, secrets.example.yml, docs/secrets.md, org.acme.key/Main.java";
    let rules = rules_of("security: {redact: {deny-files: [config/secrets/, '*.vault']}}");
    for (paths, expected) in [(denied, true), (read, false)] {
        for path in split_list(paths).map(RepoPath::from) {
            assert_eq!(rules.is_denied(&path), expected, "{path}");
            assert_eq!(rules.exclusion(&path).is_some(), expected, "{path}");
        }
    }
}
