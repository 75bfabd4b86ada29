//! Which rules apply to which files, and what a finding can cite.

use std::collections::BTreeSet;

use super::*;
use crate::report::Confidence;

const FILES: [&str; 5] =
    ["api/src/pay.rs", "api/tests/pay.rs", "web/app.tsx", "db/migrations/1.sql", "setup.py"];

/// The words such as `RULE-a` that each file is sent with, when each file is a batch of its own.
fn rules_by_file(case: Case) -> Vec<String> {
    let case = FILES.iter().fold(case, |case, path| case.add(path, &lines("a", 330)));
    let case = case
        .budget(7_000)
        .set("REVIEW_CONTEXT_ENABLED", "false")
        .set("REVIEW_TOOLS_ENABLED", "false");
    assert!(
        case.run().admin_notes.iter().all(|note| note.contains("match no file in this change"))
    );
    let asked = case.asked(Stage::Review);
    assert_eq!(asked.len(), FILES.len());
    let rules = |path| {
        let prompt =
            &asked.iter().find(|it| it.user.contains(&format!("=== {path} "))).unwrap().user;
        let packs = prompt
            .lines()
            .filter_map(|line| line.strip_prefix("# Rules from `pack:")?.strip_suffix('`'));
        let words: BTreeSet<_> = prompt
            .split_whitespace()
            .filter_map(|word| word.strip_prefix("RULE-"))
            .chain(packs)
            .collect();
        Vec::from_iter(words).join(" ")
    };
    FILES.map(rules).into()
}

fn with_files(files: &[(&str, &str)]) -> Case {
    files.iter().fold(Case::new(), |case, (path, text)| case.on_default_branch(path, text))
}

#[test]
fn the_rule_files_of_coding_agents_apply_to_the_files_that_they_name() {
    let files = [
        ("REVIEW.md", "RULE-review"),
        ("AGENTS.md", "RULE-root"),
        ("CLAUDE.md", "@AGENTS.md"),
        ("api/CLAUDE.md", "RULE-api"),
        ("api/src/AGENTS.md", "RULE-src"),
        ("apiary/AGENTS.md", "RULE-untouched"),
        (".claude/rules/db/sql.md", "---\npaths: ['**/*.sql']\n---\nRULE-sql"),
        (".claude/rules/all.md", "RULE-all"),
        (
            ".cursor/rules/web.mdc",
            "---\ndescription: Web\nglobs: *.ts,*.tsx\nalwaysApply: false\n---\nRULE-web",
        ),
        (".cursor/rules/asked.mdc", "---\ndescription: Only when asked\nglobs:\n---\nRULE-asked"),
        (
            ".github/instructions/py.instructions.md",
            "\u{feff}---\r\napplyTo: '**/*.py'\r\n---\r\nRULE-py",
        ),
        (
            ".github/instructions/no.instructions.md",
            "---\napplyTo: '**'\nexcludeAgent: code-review\n---\nRULE-no",
        ),
    ];
    assert_eq!(
        rules_by_file(with_files(&files)),
        [
            "all api review root src",
            "all api review root",
            "all review root web",
            "all review root sql",
            "all py review root"
        ]
    );
    assert_eq!(
        rules_by_file(with_files(&files).configured("rules: {agent-files: false}")),
        ["review"; 5]
    );
    assert_eq!(
        rules_by_file(with_files(&files).set("REVIEW_REPO_CONFIG_ENABLED", "false")),
        ["review"; 5]
    );
}

#[test]
fn each_kind_of_rule_source_applies_to_exactly_its_files() {
    let file = "
review:
  instructions: [RULE-inline]
  path-instructions: [{path: [web/, '*.py'], instructions: RULE-scoped}]
rules:
  files: [{file: guides/, paths: api/src/}]
  packs: [rust, sql-migrations, go]
  doc-map: .review-bot/doc-map.yml
  spec-dirs: rfcs";
    let files = [
        ("guides/a.md", "RULE-guide"),
        (
            ".review-bot/doc-map.yml",
            "mappings:\n  - {paths: ['web/**'], docs: [design/web/]}\n  - {paths: old/, docs: design/old.md}",
        ),
        ("design/web/state.md", "RULE-mapped"),
        ("design/old.md", "RULE-old"),
        ("docs/adr/1.md", "RULE-adr for `db/migrations/`, and not all of `api`."),
        ("rfcs/2.md", "RULE-rfc for [it](../setup.py)."),
    ];
    let case = with_files(&files).configured(file).set("REVIEW_DEFAULT_RULES", "RULE-operator");
    assert_eq!(
        rules_by_file(case),
        [
            "guide inline operator rust",
            "inline operator rust",
            "inline mapped operator scoped",
            "adr inline operator sql-migrations",
            "inline operator rfc scoped"
        ]
    );
    assert_eq!(
        rules_by_file(
            with_files(&[("REVIEW.md", "RULE-own")]).set("REVIEW_DEFAULT_RULES", "RULE-operator")
        ),
        ["own"; 5]
    );
}

#[test]
fn skills_are_selected_by_pack_tag_phase_tier_and_id() {
    let skills = [
        ("a", "category: midstream\npack: ddd"),
        ("b", "category: upstream\ntags: [security]"),
        ("c", "category: core\ntier: experimental\ntags: security"),
    ];
    for (selection, expected) in [
        ("skills: ", "a b c"),
        ("packs: ddd, skills: ", "a"),
        ("skills: {tags: security}", "b c"),
        ("skills: {tags: security, min-tier: community}", "b"),
        ("skills: {phases: [midstream]}", "a c"),
        ("packs: ddd, skills: {include: [b, c], exclude: [a, c]}", "b"),
    ] {
        let skill = |case: Case, (id, front): &(&str, &str)| {
            case.on_default_branch(
                &format!("skills/x/{id}.md"),
                &format!("---\nid: {id}\napplyTo: ['*.py']\n{front}\n---\nRULE-{id}"),
            )
        };
        let case =
            skills.iter().fold(Case::new(), skill).configured(&format!("rules: {{{selection}}}"));
        assert_eq!(rules_by_file(case), ["", "", "", "", expected], "{selection}");
    }
}

#[test]
fn where_room_is_short_the_higher_priority_stays_and_the_cut_is_disclosed() {
    let file = "rules: [{file: low.md, priority: 1}, {file: high.md, priority: 99}, mid.md]";
    let case = Case::payment().budget(6_000).configured(file);
    let case = ["low", "mid", "high"]
        .iter()
        .fold(case, |case, name| case.on_default_branch(&format!("{name}.md"), &lines(name, 150)));
    let report = case.run();
    assert_eq!(report.rules, ["high.md", "mid.md"]);
    assert_eq!(report.notes, [""; 0]);
    insta::assert_snapshot!(report.admin_notes.join("\n"), @"
    Only the start of `mid.md` fits in the prompt. Shorten the rules, or limit each to the paths that need it.
    The prompt has no room for the rules in `low.md`. Shorten the rules, or limit each to the paths that need it.
    ");
}

#[test]
fn a_rule_file_is_redacted_and_a_denied_or_foreign_one_is_never_read() {
    let case = Case::payment()
        .configured("rules: [.env, ../up.md, a.md, gone.md]")
        .on_default_branch(".env", "MODE=hidden");
    let case = case.on_default_branch("a.md", &format!("Use {}.", github_token()));
    let Report { notes, admin_notes, .. } = case.run();
    insta::assert_snapshot!([notes, admin_notes].concat().join("\n"), @"
    In `.github/nitless.yml`, line 1: `file` must be a path inside the repository.
    In `.github/nitless.yml`, line 1: `.env` may hold secrets, so no model reads it.
    In `.github/nitless.yml`, line 1: `gone.md` does not exist.
    ");
    assert!(!case.disclosed().contains("hidden") && !case.disclosed().contains(&github_token()));
}

#[test]
fn code_confirms_a_citation_and_finds_its_section() {
    let rules = "# Money\n\n```sh\n# no heading\n```\n\n## Tax on `net`\n\nTax is **always**\nadded, never taken off.\n\n## Refunds\n";
    for (source, quote, expected) in [
        ("src/AGENTS.md", "Tax is always added", Some("src/AGENTS.md, Tax on net")),
        ("a guess", "never taken off.", Some("src/AGENTS.md, Tax on net")),
        ("src/AGENTS.md", "Tax is rounded up.", None),
        ("src/AGENTS.md", "Tax", None),
        ("web/AGENTS.md", "Escape all output.", None),
    ] {
        let case = Case::payment()
            .add("web/a.js", "a();\n")
            .on_default_branch("src/AGENTS.md", rules)
            .on_default_branch("web/AGENTS.md", "Escape all output.");
        let report =
            case.finds([finding(json!({"rule": {"source": source, "quote": quote}}))]).run();
        let found = &report.findings[0];
        let cited = found
            .rule
            .as_ref()
            .map(|it| format!("{}, {}", it.source, it.section.as_deref().unwrap()));
        assert_eq!(cited.as_deref(), expected, "{quote}");
        assert_eq!(
            (found.confidence == Confidence::High, found.blocking, report.notes.is_empty()),
            (cited.is_some(), cited.is_some(), cited.is_some())
        );
    }
}

#[test]
fn strictness_is_set_for_a_repository_and_for_a_folder_unless_it_is_locked() {
    let by_folder = "{strictness: strict, path-strictness: [{path: src/, strictness: strict}, {path: src/pay.rs, strictness: lenient}]}";
    for (review, locked, blocks) in [
        ("{strictness: lenient}", "", false),
        ("{strictness: lenient, path-strictness: {path: src/, strictness: balanced}}", "", true),
        (by_folder, "", false),
        (by_folder, "strictness", true),
    ] {
        let case =
            Case::payment().configured(&format!("review: {review}")).set("REVIEW_LOCKED", locked);
        assert_eq!(case.finds([finding(json!({}))]).run().findings[0].blocking, blocks, "{review}");
    }
}

#[test]
fn an_ignored_file_is_a_rule_only_where_it_is_named() {
    let files = [
        (".claude/rules/a.md", "RULE-claude"),
        ("api/CLAUDE.md", "RULE-api"),
        ("docs/adr/1.md", "RULE-adr for setup.py"),
        ("skills/a.md", "---\nid: a\napplyTo: '**'\n---\nRULE-skill"),
        ("named.md", "RULE-named"),
    ];
    assert_eq!(
        rules_by_file(
            with_files(&files)
                .configured("ignored-files: ['*.md']\nrules: {files: named.md, skills: {}}")
        ),
        ["named"; 5]
    );
}

#[test]
fn a_document_applies_only_to_the_files_that_its_valid_globs_match() {
    let case = with_files(&[("a.md", "---\npaths: [api/, '!api/tests/']\n---\nRULE-a")])
        .configured("rules: a.md");
    assert_eq!(rules_by_file(case), ["a", "", "", "", ""]);
    let report = Case::payment()
        .configured("rules: a.md")
        .on_default_branch("a.md", "---\npaths: '[a'\n---\nRule.")
        .run();
    assert!(
        report.rules.is_empty()
            && report.admin_notes[0].starts_with("In `a.md`, line 2: `[a` is not a valid glob")
    );
}

#[test]
fn only_a_long_file_for_coding_agents_loses_its_descriptions() {
    let tour = "The browser in `src/browser.ts` opens the page for the task.\n".repeat(100);
    let text = format!("# Browser\n\n{tour}\n# Money\n\nNever use floats.\n");
    let has_tour = |files: &[(&str, &str)]| {
        let case = with_files(files).add("src/pay.rs", "fn pay() {}\n");
        case.run();
        let prompt = &case.asked(Stage::Review)[0].user;
        assert!(prompt.contains("Never use floats."));
        prompt.contains(&tour)
    };
    assert!(!has_tour(&[("AGENTS.md", &text)]));
    assert!(!has_tour(&[(".clinerules/overview.md", &text)]));

    assert!(has_tour(&[("REVIEW.md", &text)]));
    assert!(has_tour(&[(".cursor/BUGBOT.md", &text)]));
    assert!(has_tour(&[(".cursor/BUGBOT.md", "@docs/checks.md"), ("docs/checks.md", &text)]));
    let naming = (".github/nitless.yml", "rules:\n  files: [AGENTS.md]\n");
    assert!(has_tour(&[("AGENTS.md", &text), naming]));
}
