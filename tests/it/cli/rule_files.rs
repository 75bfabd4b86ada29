//! Rule files as teams keep them: links, imports and nested folders.

use std::os::unix::fs::symlink;

use super::*;

/// A change to `python/pay.py` and `web/app.ts`, in a repository with these files. `-> TARGET` stands for a link.
fn project(files: &[(&str, &str)]) -> Project {
    let repo = Repo::init();
    for (path, content) in files {
        repo.write(path, content);
        if let Some(target) = content.strip_prefix("-> ") {
            symlink(target, repo.remove(path).path().join(path)).expect("a link");
        }
    }
    repo.commit("Start");
    repo.git(&["switch", "--quiet", "--create", "change"]);
    repo.write("python/pay.py", "total = 1\n").write("web/app.ts", "run();\n");
    Project::in_repo(repo)
}

/// The words such as `RULE-a` in the prompt, in order and with any repeats, and the report's notes.
async fn rules_and_notes(project: &Project) -> (String, String) {
    let report = project.report(&[]).await;
    let notes = [report.notes, report.admin_notes].concat().join("\n");
    let prompt = project.prompt();
    let mut words: Vec<_> =
        prompt.split_whitespace().filter_map(|it| it.strip_prefix("RULE-")).collect();
    words.sort_unstable();
    (words.join(" "), notes)
}

async fn assert_rules(files: &[(&str, &str)], expected: &str) {
    let project = project(files);
    assert_eq!(rules_and_notes(&project).await, (expected.into(), String::new()));
    let run = project.user.run(&["validate"]).await;
    assert_eq!((run.status, run.stdout.lines().count()), (0, 1), "{run:#?}");
}

/// The names of the rule sources of each changed file.
async fn sources(project: &Project) -> Vec<String> {
    let explained = project.review(&["--explain", "--format=json"]).await.stdout;
    let explained: serde_json::Value = serde_json::from_str(&explained).expect("JSON");
    let names = |file: &serde_json::Value| {
        let mut names: Vec<String> = serde_json::from_value(file["rules"].clone()).expect("names");
        names.sort();
        names.join(" ")
    };
    explained["files"].as_array().expect("files").iter().map(names).collect()
}

#[tokio::test]
async fn a_rule_file_may_be_a_link() {
    assert_rules(&[("AGENTS.md", "-> .rules"), (".rules", "RULE-a")], "a").await;
    let chain =
        [("web/CLAUDE.md", "-> ../docs/b.md"), ("docs/b.md", "-> c.md"), ("docs/c.md", "RULE-c")];
    assert_rules(&chain, "c").await;
}

#[tokio::test]
async fn a_rule_folder_may_be_a_link_or_hold_links() {
    let files = [
        (".claude", "-> .agents"),
        (".agents/CLAUDE.md", "RULE-a"),
        (".agents/rules/b.md", "-> ../../docs/b.md"),
        (".agents/rules/shared", "-> ../../shared"),
        ("docs/b.md", "RULE-b"),
        ("shared/c.md", "RULE-c"),
        ("shared/again", "-> ."),
    ];
    assert_rules(&files, "a b c").await;
}

#[tokio::test]
async fn the_repository_file_may_be_a_link() {
    let project = project(&[
        (".github/nitless.yml", "-> ../config/nitless.yml"),
        ("config/nitless.yml", "ignored-files: [web/]"),
    ]);
    assert_eq!(project.statuses(&[]).await, ["python/pay.py reviewed", "web/app.ts ignored"]);
    assert_eq!(project.user.run(&["validate"]).await.status, 0);
}

#[tokio::test]
async fn imports_are_followed_from_the_folder_of_their_file() {
    let files = [
        ("CLAUDE.md", "@docs/style.md\n"),
        ("docs/style.md", "RULE-style Ask @alice. See @money.md, not `@code.md`."),
        ("docs/money.md", "RULE-money @../README"),
        ("docs/code.md", "RULE-code"),
        ("money.md", "RULE-root"),
        ("README", "RULE-readme"),
    ];
    assert_rules(&files, "money readme style").await;
}

#[tokio::test]
async fn imports_of_the_instructions_need_no_repository_configuration() {
    let project = project(&[("CLAUDE.md", "@a.md"), ("a.md", "RULE-a"), ("GEMINI.md", "RULE-b")]);
    assert_eq!(rules_and_notes(&project.env("REVIEW_REPO_CONFIG_ENABLED", "false")).await.0, "a");
}

#[tokio::test]
async fn a_text_that_is_reached_in_several_ways_is_sent_once() {
    let files = [
        ("AGENTS.md", "---\nname: a\n---\nRULE-a @b.md"),
        ("CLAUDE.md", "@AGENTS.md"),
        ("GEMINI.md", "-> AGENTS.md"),
        ("web/CLAUDE.md", "@../b.md"),
        ("b.md", "RULE-b @AGENTS.md @b.md"),
    ];
    assert_rules(&files, "a b").await;
}

#[tokio::test]
async fn the_targets_of_links_or_imports_are_read_from_the_default_branch() {
    let project =
        project(&[("AGENTS.md", "-> a.md"), ("a.md", "RULE-a @b.md"), ("b.md", "RULE-b")]);
    project.repo.write("a.md", "Gone.").write("b.md", "Gone.").commit("Drop the rules");
    project.report(&[]).await;
    assert_contains(&project.prompt(), "`AGENTS.md`\n\nRULE-a");
    assert_contains(&project.prompt(), "`b.md`\n\nRULE-b");
}

#[tokio::test]
async fn a_link_or_import_that_is_not_followed_is_reported() {
    for (path, content, phrase, status) in [
        ("AGENTS.md", "-> .env", "`.env`, which may hold secrets", 0),
        ("web/AGENTS.md", "-> ../.env", "`.env`, which may hold secrets", 0),
        ("GEMINI.md", "-> private/a.md", "`private/a.md`, which matches `private/`", 0),
        ("GEMINI.md", "-> /etc/hostname", "leads out of the repository", 0),
        (".cursor", "-> ../elsewhere", "leads out of the repository", 0),
        ("GEMINI.md", "-> gone.md", "`gone.md`, which is not a file", 1),
        ("GEMINI.md", "-> GEMINI.md", "part of a cycle", 1),
        ("CLAUDE.md", "Read @.env now.", "`.env` is not followed, because it may hold secrets", 0),
        ("CLAUDE.md", "@private/a.md", "because it matches `private/`", 0),
        ("CLAUDE.md", "@link.md", "`.env`, which may hold secrets", 0),
        ("CLAUDE.md", "@~/mine.md", "because it is outside the repository", 0),
        ("CLAUDE.md", "@../up.md", "because it is outside the repository", 0),
        ("CLAUDE.md", "See @docs/gone.md.", "`docs/gone.md` is not followed", 1),
        ("CLAUDE.md", "@logo.png", "it is not text", 0),
    ] {
        let project = project(&[
            (path, content),
            (".github/nitless.yml", "ignored-files: [private/]"),
            (".env", "RULE-denied"),
            ("link.md", "-> .env"),
            ("private/a.md", "RULE-ignored"),
            ("logo.png", "RULE-binary \0"),
        ]);
        let (rules, notes) = rules_and_notes(&project).await;
        assert_eq!(rules, "", "{content}");
        assert_contains(&notes, phrase);
        let run = project.user.run(&["validate"]).await;
        assert_contains(&run.stdout, phrase);
        assert_eq!(run.status, status, "{run:#?}");
    }
}

#[tokio::test]
async fn imports_end_at_a_depth_of_five() {
    let files: Vec<_> =
        (1..=7).map(|n| (format!("{n}.md"), format!("RULE-{n} @{}.md", n + 1))).collect();
    let files: Vec<_> = files.iter().map(|(path, text)| (&**path, &**text)).collect();
    let (rules, notes) =
        rules_and_notes(&project(&[&files[..], &[("CLAUDE.md", "@1.md")]].concat())).await;
    assert_eq!(rules, "1 2 3 4 5");
    assert_contains(&notes, "`6.md` is not followed, because it is more than 5 imports deep");
}

#[tokio::test]
async fn each_tools_rule_file_applies_to_its_own_folder() {
    for name in [
        ".claude/CLAUDE.md",
        ".claude/rules/a.md",
        ".cline/rules/a.md",
        ".clinerules",
        ".clinerules/a.md",
        ".windsurfrules",
        ".cursor/BUGBOT.md",
        ".cursorrules",
        ".gemini/styleguide.md",
        "GEMINI.md",
    ] {
        let nested = format!("python/{name}");
        let project =
            project(&[(name, "For all."), (&nested, "For Python."), ("go/GEMINI.md", "For Go.")]);
        assert_eq!(sources(&project).await, [format!("{name} {nested}"), name.into()]);
    }
}

#[tokio::test]
async fn a_nested_cursor_rule_reaches_no_file_outside_its_folder() {
    for (front, reaches) in [
        ("alwaysApply: true", true),
        ("description: Python", true),
        ("globs: *.py, *.ts", true),
        ("globs: /pay.py", true),
        ("globs: python/**", true),
        ("globs: *.go", false),
        ("globs: *.py, !/pay.py", false),
    ] {
        let path = "python/.cursor/rules/a.mdc";
        let project = project(&[(path, &format!("---\n{front}\n---\nA rule."))]);
        assert_eq!(sources(&project).await, [if reaches { path } else { "" }, ""], "{front}");
    }
}

#[tokio::test]
async fn a_windsurf_or_cline_rule_applies_where_its_front_matter_says() {
    for (path, front, reaches) in [
        (".windsurf/rules/a.md", "trigger: always_on", [true, true]),
        (".windsurf/rules/a.md", "trigger: glob\nglobs: *.py", [true, false]),
        (".windsurf/rules/a.md", "trigger: manual", [false, false]),
        ("web/.windsurf/rules/a.md", "trigger: always_on", [false, true]),
        (".clinerules/a.md", "paths: ['web/**']", [false, true]),
    ] {
        let project = project(&[(path, &format!("---\n{front}\n---\nA rule."))]);
        assert_eq!(
            sources(&project).await,
            reaches.map(|it| if it { path } else { "" }),
            "{front}"
        );
    }
}

#[tokio::test]
async fn clines_other_files_are_not_rules() {
    let files = [
        (".clinerules/style/a.md", "RULE-a"),
        (".clinerules/workflows/release.md", "RULE-workflow"),
        (".clinerules/hooks/README.md", "RULE-hook"),
        (".clinerules/skills/deploy/SKILL.md", "RULE-skill"),
    ];
    assert_rules(&files, "a").await;
}

#[tokio::test]
async fn an_import_may_follow_markup_with_no_space() {
    for text in ["(@a.md)", "**@a.md**", "_@a.md_", "__@a.md__", "[@a.md](a.md)", ">@a.md"] {
        assert_rules(&[("CLAUDE.md", &format!("Rules:\n\n{text}")), ("a.md", "RULE-a")], "a").await;
    }
    assert_rules(&[("CLAUDE.md", "Write to me@a.md or me_@a.md"), ("a.md", "RULE-a")], "").await;
}

#[tokio::test]
async fn an_import_applies_to_the_same_files_as_its_importer() {
    let project = project(&[("web/CLAUDE.md", "@../docs/web.md"), ("docs/web.md", "For the web.")]);
    assert_eq!(sources(&project).await, ["", "docs/web.md"]);
}

#[tokio::test]
async fn validate_names_what_has_no_effect() {
    const FILE: &str = ".github/nitless.yml";
    for (path, content, phrase) in [
        (".cursor/rules/a.mdc", "---\nglobs: *.py\npriority: 150\n---\nA.", "from 0 to 100"),
        ("go/.claude/rules/a.md", "---\npriority: high\n---\nA.", "from 0 to 100"),
        ("docs/adr/1.md", "---\npriority: -1\n---\nA.", "from 0 to 100"),
        (FILE, "path-instructions: [{path: pyhton/, instructions: A.}]", "matches `pyhton/`"),
        (FILE, "review: {path-strictness: [{path: a/, strictness: strict}]}", "matches `a/`"),
        ("go/.github/nitless.yml", "review: {}", "has no effect"),
        ("go/nitless.yml", "review: {}", "has no effect"),
        ("nitless.yaml", "review: {}", "has no effect"),
    ] {
        let run = project(&[(path, content)]).user.run(&["validate"]).await;
        assert_contains(&run.stdout, phrase);
        assert_contains(&run.stdout, path);
        assert_eq!(run.status, 1);
    }
    assert_rules(&[(".github/workflows/nitless.yml", "on: push")], "").await;
}

#[tokio::test]
async fn a_review_names_a_nested_repository_file_above_a_changed_file() {
    let project =
        project(&[("web/.github/nitless.yml", "review: {}"), ("go/nitless.yml", "review: {}")]);
    let (_, notes) = rules_and_notes(&project).await;
    assert_contains(&notes, "`web/.github/nitless.yml`: this file has no effect");
    assert_lacks(&notes, "go/");
}

#[tokio::test]
async fn a_no_break_space_in_yaml_counts_as_a_space() {
    let project = project(&[
        (".github/nitless.yml", "review:\u{a0}\n\u{a0}\u{a0}ignored-files:\u{a0}[web/]\n"),
        (".cursor/rules/a.mdc", "---\nglobs:\u{a0}*.py\n---\nRULE-a"),
    ]);
    assert_eq!(project.statuses(&[]).await, ["python/pay.py reviewed", "web/app.ts ignored"]);
    assert_contains(&project.prompt(), "RULE-a");
}
