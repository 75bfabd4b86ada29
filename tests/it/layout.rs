//! What each crate must not know, checked on the dependency graph that Cargo resolves.

#[cfg(test)]
mod folders;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, Package, Target};
use nitless_tests::workspace;

static METADATA: LazyLock<Metadata> = LazyLock::new(|| {
    MetadataCommand::new()
        .current_dir(workspace::root())
        .other_options(["--locked", "--filter-platform=host-tuple"].map(String::from))
        .exec()
        .expect("`cargo metadata` succeeds")
});

fn members() -> impl Iterator<Item = &'static Package> {
    METADATA.workspace_packages().into_iter()
}

/// The packages that are linked into a member of the workspace, directly or not.
fn linked_into(member: &str) -> BTreeSet<&'static str> {
    let graph = METADATA.resolve.as_ref().expect("dependencies were asked for");
    let root = members().find(|package| package.name == member).expect("a workspace member");
    let mut seen = BTreeSet::new();
    let mut pending = vec![&root.id];
    while let Some(id) = pending.pop() {
        for edge in &graph[id].deps {
            let linked = edge.dep_kinds.iter().any(|info| info.kind == DependencyKind::Normal);
            if linked && seen.insert(&edge.pkg) {
                pending.push(&edge.pkg);
            }
        }
    }
    seen.into_iter().map(|id| METADATA[id].name.as_str()).collect()
}

fn members_linked_into(member: &str) -> Vec<&'static str> {
    let is_member = |name: &&str| members().any(|package| package.name == *name);
    linked_into(member).into_iter().filter(is_member).collect()
}

fn http_and_aws_crates_in(member: &str) -> Vec<&'static str> {
    let families = ["aws", "axum", "http", "hyper", "lambda", "reqwest", "ureq"];
    let is_one = |name: &&str| name.split(['-', '_']).any(|word| families.contains(&word));
    linked_into(member).into_iter().filter(is_one).collect()
}

#[test]
fn nothing_depends_on_a_binary() {
    let binaries: BTreeSet<_> = members()
        .filter(|package| package.targets.iter().any(Target::is_bin))
        .map(|package| package.name.as_str())
        .collect();
    assert!(binaries.contains("nitless"), "{binaries:?}");

    // Cargo leaves a package with no library out of the graph, so this reads the manifests.
    for package in members() {
        for dependency in &package.dependencies {
            let name = dependency.name.as_str();
            assert!(!binaries.contains(name), "{} depends on {name}", package.name);
        }
    }
}

#[test]
fn the_engine_knows_only_the_crates_below_it() {
    let below = ["nitless-core", "nitless-settings", "nitless-syntax"];
    assert_eq!(members_linked_into("nitless-engine"), below);
}

#[test]
fn core_knows_no_parser_of_source_code() {
    assert_eq!(members_linked_into("nitless-core"), ["nitless-settings"]);
    assert!(!linked_into("nitless-core").contains("tree-sitter"));
    assert!(linked_into("nitless-engine").contains("tree-sitter"));
}

#[test]
fn no_client_of_a_forge_or_model_knows_the_engine() {
    for client in ["nitless-forge", "nitless-models"] {
        let linked = members_linked_into(client);
        assert!(
            linked.contains(&"nitless-core") && !linked.contains(&"nitless-engine"),
            "{client}"
        );
    }
}

#[test]
fn the_engine_knows_neither_http_nor_aws() {
    assert_eq!(http_and_aws_crates_in("nitless-engine"), [""; 0]);

    let worker = http_and_aws_crates_in("nitless-worker");
    assert!(worker.contains(&"reqwest") && worker.contains(&"aws-sdk-sqs"), "{worker:?}");
}

#[test]
fn ingress_does_not_know_the_engine() {
    assert!(!linked_into("nitless-ingress").contains("nitless-engine"));
    assert!(linked_into("nitless-worker").contains("nitless-engine"));
}

/// Also checks that the crate of its pages knows no platform.
#[test]
fn the_dashboard_knows_no_model() {
    assert!(!members_linked_into("nitless-dashboard").contains(&"nitless-models"));
    let linked = members_linked_into("nitless-web");
    assert!(linked.contains(&"nitless-bot"));
    assert!(!linked.contains(&"nitless-aws") && !linked.contains(&"nitless-sqlite"));
}

#[test]
fn the_stores_know_neither_the_engine_nor_the_bot() {
    for store in ["nitless-aws", "nitless-sqlite"] {
        let linked = members_linked_into(store);
        assert!(linked.contains(&"nitless-store") && !linked.contains(&"nitless-engine"));
    }
}

#[test]
fn the_bot_knows_no_particular_store_or_provider() {
    let bot = linked_into("nitless-bot");
    assert!(["nitless-aws", "nitless-sqlite", "nitless-models"].iter().all(|it| !bot.contains(it)));
}
