//! What users get from a release. `make test-release` builds it, and then runs these.

mod deploy;
mod upgrade;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nitless_engine::Outcome;
use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};
use nitless_tests::workspace;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// The minor version of the C library in Amazon Linux 2023, and so in `provided.al2023`.
const LAMBDA_GLIBC: u32 = 34;

fn names_in(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).expect("`make test-release` makes this folder");
    entries.map(|entry| entry.expect("an entry").file_name().to_string_lossy().into()).collect()
}

/// Reviews a change in a temporary folder, as a user who has nothing but the binary.
async fn assert_reviews_a_change(binary: PathBuf) {
    let repo = Repo::branched_from(&[("pay.py", "total = price + fee\n")]);
    repo.write("pay.py", "total = price - fee\n").commit("Charge the fee");
    let model = ScriptedModel::start();
    model.once(Stage::Review, Reply::review([finding("pay.py", 1, "total = price - fee")]));
    model.once(Stage::Verify, Reply::confirm(1));

    let user = Nitless::default().program(binary).in_folder(repo.path()).envs(model.env());
    let run = user.run(&["review", "--format=json"]).await;

    let report = run.report();
    assert_eq!((run.status, report.outcome), (1, Outcome::Reviewed), "{run:#?}");
    let found: Vec<_> = report.findings.iter().map(|f| (f.path.as_str(), f.line)).collect();
    assert_eq!(found, [("pay.py", 1)]);
}

#[tokio::test]
#[ignore = "needs `make test-release`"]
async fn cargo_install_gives_a_nitless_that_reviews() {
    let elsewhere = TempDir::new().unwrap();
    let binary = elsewhere.path().join("nitless");
    fs::copy(workspace::root().join("target/installed/bin/nitless"), &binary).unwrap();
    assert_reviews_a_change(binary).await;
}

/// Checks one of the archives of `make dist` against its checksum, and unpacks it below `parent`.
fn unpack(is_wanted: impl Fn(&str) -> bool, parent: &Path) -> PathBuf {
    let (dist, version) = (workspace::root().join("dist"), env!("CARGO_PKG_VERSION"));
    let is_it =
        |name: &&String| name.ends_with(".tar.gz") && name.contains(version) && is_wanted(name);
    let archive = names_in(&dist).iter().find(is_it).expect("`make dist` makes it").clone();
    let digest = hex::encode(Sha256::digest(fs::read(dist.join(&archive)).expect("an archive")));
    let checksum = fs::read_to_string(dist.join(format!("{archive}.sha256"))).expect("a checksum");
    assert_eq!(checksum, format!("{digest}  {archive}\n"));

    let tar = Command::new("tar").arg("-xzf").arg(dist.join(&archive)).current_dir(parent).status();
    assert!(tar.expect("tar starts").success());
    parent.join(archive.trim_end_matches(".tar.gz"))
}

#[tokio::test]
#[ignore = "needs `make test-release`"]
async fn the_archive_holds_a_nitless_that_reviews() {
    let elsewhere = TempDir::new().unwrap();
    let folder = unpack(|name| !name.contains("lambda"), elsewhere.path());
    assert_eq!(
        Vec::from_iter(names_in(&folder)),
        ["LICENSE", "README.md", "completions", "nitless"]
    );
    let completions = names_in(&folder.join("completions"));
    assert_eq!(Vec::from_iter(completions), ["_nitless", "nitless.bash", "nitless.fish"]);
    assert_reviews_a_change(folder.join("nitless")).await;
}

#[test]
#[ignore = "needs `make test-release`"]
fn the_lambda_packages_match_the_template() {
    let template = fs::read_to_string(workspace::root().join("template.yaml")).unwrap();
    let named: BTreeSet<_> = template
        .lines()
        .filter_map(|line| Some(workspace::root().join(line.trim().strip_prefix("CodeUri: ")?)))
        .collect();
    let packages = workspace::root().join("target/lambda");
    assert_eq!(named, names_in(&packages).iter().map(|name| packages.join(name)).collect());

    for package in named {
        assert_eq!(Vec::from_iter(names_in(&package)), ["bootstrap"]);
        let binary = fs::read(package.join("bootstrap")).unwrap();
        let (magic, machine) = (&binary[..4], &binary[18..20]);
        assert_eq!((magic, machine), (&b"\x7fELF"[..], &[0x3e, 0][..]), "not for x86-64 Linux");

        let newest_glibc = String::from_utf8_lossy(&binary)
            .split("\0GLIBC_2.")
            .filter_map(|rest| rest.split(['\0', '.']).next()?.parse::<u32>().ok())
            .max();
        assert!(newest_glibc.is_some_and(|minor| minor <= LAMBDA_GLIBC), "{newest_glibc:?}");
    }
}
