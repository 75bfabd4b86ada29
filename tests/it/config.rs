//! `nitless config`, and where the command line gets its settings.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nitless_tests::cli::{Nitless, Run};
use nitless_tests::workspace;

const SERVER: (&str, &str) = ("AI_BASE_URL", "http://127.0.0.1:1/v1");

fn write(user: &Nitless, path: &str, content: impl AsRef<[u8]>) {
    let path = user.home().join(path);
    fs::create_dir_all(path.parent().expect("a folder")).expect("a new folder");
    fs::write(path, content).expect("a new file");
}

async fn with_file(content: impl AsRef<[u8]>) -> Run {
    let user = Nitless::default();
    write(&user, "my.env", content);
    user.run(&["config", "--all", "--env-file", "my.env"]).await
}

/// The value and the source that the listing shows for a setting.
fn shown<'a>(run: &'a Run, name: &str) -> &'a str {
    let prefix = format!("  {name} ");
    let row = run.stdout.lines().find_map(|line| line.strip_prefix(&prefix));
    row.unwrap_or_else(|| panic!("{name} is not listed: {run:#?}")).trim()
}

/// The order is the environment, the env file, and the user's own file.
#[tokio::test]
async fn each_setting_comes_from_the_first_source_that_has_it() {
    let user = Nitless::default().env("AI_MODEL", "first").env("AI_TIMEOUT", "");
    write(&user, "my.env", "\u{feff}AI_MODEL=second\r\nexport AI_TIMEOUT='2m'\r\n");
    let own = ".config/nitless/settings.env";
    write(&user, own, "AI_MODEL=third\nAI_TIMEOUT=3m\nWEBHOOK_IGNORED_AUTHORS=a, $b");

    let run = user.run(&["config", "--all", "--env-file", "my.env"]).await;
    assert_eq!(run.status, 0, "{run:#?}");
    assert_eq!(shown(&run, "AI_MODEL"), "first  (from the environment)");
    assert_eq!(shown(&run, "AI_TIMEOUT"), "2m  (from my.env)");
    let from_own = format!("a, $b  (from {})", user.home().join(own).display());
    assert_eq!(shown(&run, "WEBHOOK_IGNORED_AUTHORS"), from_own);
    assert_eq!(shown(&run, "REVIEW_MAX_AI_CALLS"), "0  (default)");
    assert_eq!(shown(&run, "AI_API_KEY"), "(unset)");
}

#[tokio::test]
async fn only_the_settings_that_are_set_are_listed_by_default() {
    let run = Nitless::default().envs([SERVER, ("AI_TIMEOUT", "2m")]).run(&["config"]).await;
    let listed = run.stdout.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    assert_eq!(
        listed.collect::<Vec<_>>(),
        ["AI_BASE_URL", "AI_TIMEOUT", "NITLESS_CACHE_DIR", "Reviewer"]
    );
    assert!(run.stdout.ends_with("run `nitless config --all`.\n"), "{run:#?}");
}

#[tokio::test]
async fn no_file_in_the_working_directory_is_read() {
    let checkout = Nitless::default();
    for path in [".env", "settings.env", "nitless/settings.env", ".config/nitless/settings.env"] {
        write(&checkout, path, "AI_BASE_URL=http://127.0.0.1:1/v1");
    }
    for variable in ["LANG", "HOME", "XDG_CONFIG_HOME"] {
        let user = Nitless::default().in_folder(checkout.home()).env(variable, ".");
        let run = user.run(&["config", "--all"]).await;
        assert_eq!((run.status, shown(&run, "AI_BASE_URL")), (0, "(unset)"));
        assert!(run.stderr.contains("no model is chosen"), "{run:#?}");
    }
}

#[tokio::test]
async fn no_secret_is_shown_even_in_the_wrong_place() {
    let token = ["gh", "p_", "hunter2", "R8kQz3VbN7xLw2Ty5Hc9Jm4Pd6Fs1"].concat();
    let run = with_file(format!(
        "AI_API_KEY=hunter2\nGITHUB_WEBHOOK_SECRET=hunter2\nGITHUB_TOKEN=hunter2\n\
         GITHUB_PRIVATE_KEY=hunter2\nGITHUB_APP_ID={token}\nhunter2==\n\
         AI_BASE_URL=http://127.0.0.1:1/v1?key=hunter2\nGITHUB_API_URL=https://hunter2@host\n"
    ))
    .await;
    assert!(!format!("{run:?}").to_lowercase().contains("hunter2"), "{run:#?}");
    assert_eq!(shown(&run, "AI_API_KEY"), "********  (from my.env)");
    assert_eq!(shown(&run, "AI_BASE_URL"), "http://127.0.0.1:1/v1?********  (from my.env)");
}

#[tokio::test]
async fn every_wrong_value_is_named_beside_the_listing() {
    let run = with_file(
        "AI_PROVIDER=openai\nAI_TIMEOUT=soon\nAI_MODELS={other: {top-p: 7}}\n\
         REVIEW_TOKEN_SAFETY_MARGIN=90\nREVIEW_APPROVE=maybe\nGITHUB_APP_ID=1\n",
    )
    .await;
    assert_eq!((run.status, shown(&run, "AI_TIMEOUT")), (2, "soon  (from my.env)"));
    for problem in [
        "AI_API_KEY: is required for openai",
        "AI_TIMEOUT: `soon` is not a duration",
        "AI_MODELS: other: top-p must be",
        "REVIEW_TOKEN_SAFETY_MARGIN: `90` is not a number above 0 and at most 1",
        "REVIEW_APPROVE: `maybe` is not one of",
        "GITHUB_PRIVATE_KEY: ",
    ] {
        assert!(run.stderr.contains(problem), "{problem} {run:#?}");
    }
}

#[tokio::test]
async fn a_misspelt_name_in_a_file_is_named() {
    let run = with_file("AI_BASE_URL=http://127.0.0.1:1\nAI_MODLE=m\nEDITOR=vi").await;
    assert_eq!(run.status, 0);
    assert_eq!(
        run.stderr,
        "warning: AI_MODLE in my.env is not a setting; did you mean AI_MODEL?\n\
         warning: EDITOR in my.env is not a setting\n"
    );
}

#[tokio::test]
async fn the_limits_in_effect_follow_from_a_declared_context() {
    let models = ("AI_MODELS", "{m: {context-tokens: 8192}}");
    let run = Nitless::default().envs([SERVER, ("AI_MODEL", "m"), models]).run(&["config"]).await;
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    assert_eq!(shown(&run, "Reviewer"), "m at http://127.0.0.1:1 (unknown provider, chat)");
    assert_eq!(shown(&run, "Reviewing"), "5529 tokens for the prompt, 2048 for the answer");
    assert_eq!(shown(&run, "Reviewer's price"), "unknown");
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_refused_with_the_reason() {
    let missing = Nitless::default().run(&["config", "--env-file", "my.env"]).await;
    for (run, why) in [
        (missing, "No such file"),
        (with_file("A=1\nAI_API_KEY hunter2").await, "line 2 is not NAME=value"),
        (with_file(b"\xff\xfeA\0=\0").await, "UTF-8"),
        (with_file("#".repeat(2 << 20)).await, "larger than 1 MiB"),
    ] {
        let message = run.refusal();
        assert!(message.contains("my.env") && message.contains(why), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn the_example_file_changes_no_value_when_all_of_it_is_uncommented() {
    let example = fs::read_to_string(workspace::root().join(".env.example")).unwrap();
    let uncommented: Vec<_> = example
        .lines()
        .filter_map(|line| line.strip_prefix('#'))
        .filter(|line| line.starts_with(|c: char| c.is_ascii_uppercase()))
        .collect();
    let (run, plain) = (with_file(uncommented.join("\n")).await, with_file(&example).await);
    assert_eq!(shown(&run, "AI_TIMEOUT"), "300s  (from my.env)");
    let values = |run: &Run| -> Vec<String> {
        let listing = run.stdout.replace("(from my.env)", "(default)");
        listing.lines().filter(|line| !line.contains("NITLESS_CACHE_DIR")).map(Into::into).collect()
    };
    assert_eq!((run.status, values(&run), &run.stderr), (0, values(&plain), &plain.stderr));
}

/// Also checks that the file is left private, and that a link to it is followed.
#[tokio::test]
async fn editing_a_setting_changes_only_its_own_line() {
    let user = Nitless::default().env("REVIEW_APPROVE", "never");
    write(&user, "real.env", "# Ours\r\nAI_TIMEOUT=1m\r\nAI_MODLE=m\r\nLOG_LEVEL=loud\r\n");
    std::os::unix::fs::symlink("real.env", user.home().join("my.env")).unwrap();
    let config = async |args: &[&str], input: &str| {
        let args = [&["config", "--env-file=my.env"], args].concat();
        let run = user.run_with_input(&args, input.as_bytes()).await;
        assert_eq!(run.status, 0, "{run:#?}");
        run
    };

    config(&["set", "AI_TIMEOUT", "2m"], "").await;
    config(&["set", "AI_API_KEY", "AI_BASE_URL=http://127.0.0.1:1/v1"], "hunter2\n").await;
    config(&["unset", "AI_MODLE"], "").await;
    let shadowed = config(&["set", "REVIEW_APPROVE=always"], "").await;
    assert_eq!(shadowed.stdout, "REVIEW_APPROVE is set in my.env.\n");
    assert!(shadowed.stderr.contains("set in the environment too"), "{shadowed:#?}");

    let file = user.home().join("real.env");
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        "# Ours\r\nAI_TIMEOUT=2m\r\nLOG_LEVEL=loud\r\nAI_API_KEY=hunter2\r\n\
         AI_BASE_URL=http://127.0.0.1:1/v1\r\nREVIEW_APPROVE=always\r\n"
    );
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_change_with_any_invalid_value_is_refused_whole() {
    let user = Nitless::default().env("AI_TIMEOUT", "1m");
    let before =
        "AI_PROVIDER=openai\nAI_MODEL=gpt-5.5\nAI_API_KEY=hunter2\nREVIEW_MONTHLY_BUDGET_USD=9\n";
    write(&user, "my.env", before);
    for (args, why) in [
        (&["set", "REVIEW_APPROVE=always", "AI_TIMEOUT=soon"][..], "`soon` is not a duration"),
        (&["set", "AI_PROVIDER=deepseek"], "AI_API_KEY: is for another server"),
        (&["set", "REVIEW_OVERRIDES=a/b: {AI_MODEL: new}"], "BUDGET_USD for a/b: needs the prices"),
        (&["set", "AI_MODLE=m"], "did you mean AI_MODEL?"),
        (&["set", "AI_MODEL", "AI_TIMEOTU=1m"], "no value was given for AI_MODEL"),
        (&["set", "AI_API_KEY", "typo"], "no value was given for AI_API_KEY"),
        (&["set", "hunter2=="], "not a setting's name"),
        (&["set", "AI_API_KEY"], "no value was given"),
        (&["unset", "AI_API_KEY"], "AI_API_KEY: is required for openai"),
        (&["unset", "EDITOR"], "EDITOR is not a setting"),
    ] {
        let run = user.run(&[&["config", "--env-file=my.env"], args].concat()).await;
        assert!(run.refusal().contains(why) && !run.stderr.contains("hunter2"), "{run:#?}");
    }
    assert_eq!(fs::read_to_string(user.home().join("my.env")).unwrap(), before);
}

#[tokio::test]
async fn bash_completes_a_flag_from_the_printed_script() {
    let user = Nitless::default();
    write(&user, "script", user.run(&["completions", "bash"]).await.stdout);
    let ask = "source ./script; COMP_WORDS=(nitless setup --prov) COMP_CWORD=2
        _nitless nitless --prov setup; echo $COMPREPLY";
    assert_eq!(user.program("bash").run(&["-c", ask]).await.stdout, "--provider\n");
}

#[tokio::test]
async fn a_change_of_server_is_refused_while_it_would_reuse_a_key() {
    let moved = ["AI_BASE_URL=http://127.0.0.1:2/v1", "AI_API_KEY=new"];
    for (stored, change, name) in [
        ("AI_VERIFIER_MODEL=v\nAI_VERIFIER_API_KEY=second", &moved[..], "AI_VERIFIER_API_KEY"),
        ("REVIEW_OVERRIDE_KEYS=a/b: {AI_API_KEY: second}", &moved, "REVIEW_OVERRIDE_KEYS"),
        (
            "REVIEW_OVERRIDE_KEYS=a/b: {AI_API_KEY: second}",
            &["REVIEW_OVERRIDES=a/b: {AI_PROVIDER: ollama}"],
            "REVIEW_OVERRIDE_KEYS",
        ),
        ("AI_TIMEOUT=wrong", &moved[..1], "AI_API_KEY"),
    ] {
        let user = Nitless::default().env("AI_API_KEY", "first");
        write(&user, "my.env", format!("{}={}\nAI_MODEL=m\n{stored}", SERVER.0, SERVER.1));
        let set = async |change: &[&str]| {
            user.run(&[&["config", "--env-file=my.env", "set"], change].concat()).await
        };
        let run = set(change).await;
        assert!(run.refusal().contains(&format!("{name}: is for another server")), "{run:#?}");
        assert_eq!(set(&["AI_BASE_URL=http://127.0.0.1:1/v1/"]).await.status, 0);
    }
}

#[tokio::test]
async fn an_env_file_may_be_a_pipe() {
    let run = Nitless::default()
        .run_with_input(&["config", "--env-file=/dev/stdin"], b"AI_TIMEOUT=7s")
        .await;
    assert_eq!(shown(&run, "AI_TIMEOUT"), "7s  (from /dev/stdin)");
}
