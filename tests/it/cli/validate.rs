//! `nitless validate`, and the schema that goes with it.

use std::fs;

use nitless_engine::config::rules::{SCHEMA, validate};
use nitless_tests::git::Repo;
use nitless_tests::workspace;
use serde_json::{Map, Value, json};

use super::{Project, assert_contains};

const FILE: &str = ".github/nitless.yml";

#[tokio::test]
async fn each_mistake_is_shown_on_its_line_in_the_work_tree() {
    let project = Project::with(&[("docs/pay.md", "Pay.")]);
    let file = "\u{feff}reveiw: {}\r\nrules:\r\n  doc-map: map.yml\r\n  packs: [rsut]\r\n  skills:\r\nreviewers:\r\n  - secruity\r\n  - trading\r\n";
    project.repo.write(FILE, file).write("src/new.rs", "fn new() {}\n");
    project.repo.write("map.yml", "mappings:\n  - paths: ['*.yml', skills/]\n    docs: [docs/pay.md]\n  - paths: old/\n    docs: [docs/gone.md]\n");
    project.repo.write("skills/a.md", "---\nid: a\napplyTo: '*.rs'\ntier: offical\n---\nRule.");
    project.repo.write(
        ".github/nitless/personas/trading.yml",
        "name: trading\nidentity: A trader.\nfocsu: [fills]\n",
    );
    let run = project.user.run(&["validate"]).await;
    assert_eq!(run.status, 1);
    insta::assert_snapshot!(run.stdout);
    let audit: Value =
        serde_json::from_str(&project.user.run(&["validate", "--format", "json"]).await.stdout)
            .unwrap();
    assert_eq!(audit["mistakes"][0]["line"], 1);
}

#[tokio::test]
async fn validate_works_in_a_new_repository_without_a_model() {
    let project = Project::in_repo(Repo::init());
    let user = nitless_tests::cli::Nitless::default().in_folder(project.repo.path());
    assert_contains(&user.run(&["validate"]).await.stdout, "There is no .github/nitless.yml");
    project.repo.write(FILE, "# Nothing yet.\n");
    let run = user.run(&["validate"]).await;
    assert_eq!(
        (run.status, run.stdout.as_str()),
        (0, "No mistakes in .github/nitless.yml or in the rule files.\n")
    );
    assert_eq!(user.run(&["validate", "--schema"]).await.stdout, SCHEMA);
}

#[tokio::test]
async fn validate_shows_the_notes_for_the_admin() {
    let rules = "Count money in whole cents.\n".repeat(1_000);
    let file = "review: {ignored-files: [typo/, REVIEW.md], event: comment}";
    let project = Project::with(&[(FILE, file), ("REVIEW.md", &rules)])
        .env("REVIEW_LOCKED", "event")
        .env("REVIEW_MAX_INPUT_TOKENS", "8000");
    let run = project.user.run(&["validate"]).await;
    assert_eq!(run.status, 0);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn each_repository_file_in_the_docs_is_valid() {
    let schema = jsonschema::validator_for(&serde_json::from_str(SCHEMA).unwrap()).unwrap();
    let pages = workspace::files_under(&workspace::root().join("docs")).into_iter();
    let pages: String = pages
        .filter(|it| it.extension().is_some_and(|it| it == "md"))
        .map(|it| fs::read_to_string(it).unwrap())
        .collect();
    let blocks = pages.split("```yaml\n").skip(1).filter_map(|it| it.split("```").next());
    let files: Vec<_> = blocks.filter(|it| it.starts_with("# .github/nitless.yml")).collect();
    assert!(files.len() >= 8);
    for file in files {
        assert_eq!(validate(file), Ok(Vec::new()), "{file}");
        let options = serde_saphyr::options! { strict_booleans: true };
        let errors: Vec<_> = schema
            .iter_errors(&serde_saphyr::from_str_with_options(file, options).unwrap())
            .map(|it| it.to_string())
            .collect();
        assert_eq!(errors, [""; 0], "{file}");
    }
    assert!(
        !schema.is_valid(&json!({"reveiw": {}}))
            && !schema.is_valid(&json!({"triggers": {"when": "never"}}))
    );
}

/// A file for each key that the schema names, with nothing else in it.
fn files_of(schema: &Value) -> Vec<Value> {
    let shapes = [&schema["anyOf"], &schema["allOf"]]
        .into_iter()
        .filter_map(Value::as_array)
        .flatten()
        .chain(schema.get("items"));
    let own = schema["properties"].as_object().into_iter().flatten().flat_map(|(key, inner)| {
        files_of(inner)
            .into_iter()
            .chain([Value::Null])
            .map(|value| Value::Object(Map::from_iter([(key.clone(), value)])))
    });
    own.chain(shapes.flat_map(files_of)).collect()
}

#[test]
fn the_schema_names_no_key_that_the_reader_does_not_know() {
    let files = files_of(&serde_json::from_str(SCHEMA).unwrap());
    assert!(files.len() > 80);
    for file in files {
        assert!(!format!("{:?}", validate(&file.to_string())).contains("unknown key"), "{file}");
    }
}
