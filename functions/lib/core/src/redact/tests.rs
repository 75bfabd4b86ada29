mod leaks;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256};

use super::*;

const BASE62: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// Random-looking text that is the same in every run, so that no secret stands in this file.
fn random(seed: u32, length: usize, alphabet: &str) -> String {
    let bytes = (0_u32..).flat_map(|block| Sha256::digest(format!("{seed}/{block}")));
    let pick = |byte: u8| char::from(alphabet.as_bytes()[usize::from(byte) % alphabet.len()]);
    bytes.take(length).map(pick).collect()
}

fn token(prefix: &str, length: usize) -> String {
    format!("{prefix}{}", random(1, length, BASE62))
}

/// The lines of an armoured block, with a body of three full lines and a short one.
fn armored(what: &str, seed: u32) -> Vec<String> {
    let body = (0..3).map(|line| random(seed * 3 + line, 64, &format!("{BASE62}+/")));
    let mut lines = vec![format!("-----BEGIN {what}-----")];
    lines.extend(body.chain(["q1Zx8w==".into(), format!("-----END {what}-----")]));
    lines
}

fn lines(redactor: &Redactor, text: &str) -> Redacted {
    redactor.lines(&text.split('\n').collect::<Vec<_>>())
}

/// Checks that exactly the secret is hidden when it replaces `§` in `line`. Returns whether the hit is certain.
#[track_caller]
fn hides(line: &str, secret: &str, category: &str) -> bool {
    let Redacted { lines, hits } = lines(&Redactor::default(), &line.replace('§', secret));
    assert_eq!(lines, [(0, line.replace('§', &placeholder(category)))], "{secret} in {line}");
    assert_eq!(hits.len(), 1, "{line}");
    hits[0].certain
}

#[test]
fn known_shapes_are_certain_in_any_context() {
    let jwt = [token("eyJ", 33), token("eyJ", 380), token("-_", 84)].join(".");
    let tokens = [
        (token("ghp_", 36), "github-token"),
        (token("ghs_", 36), "github-token"),
        (format!("ghs_{}_{jwt}", 123_456), "github-token"),
        (token("github_pat_", 22) + &token("_", 59), "github-token"),
        (token("sk-", 48), "openai-key"),
        (token("sk-proj-", 120), "openai-key"),
        (token("sk-ant-api03-", 95), "anthropic-key"),
        (token("AIza", 35), "google-api-key"),
        (format!("AKIA{}", random(1, 16, &BASE62[..26])), "aws-access-key"),
        (token("GOCSPX-", 28), "oauth-secret"),
        (token("xoxb-1029-3847-", 24), "service-token"),
        (token("sk_live_", 24), "service-token"),
        (token("glpat-", 20), "service-token"),
        (token("npm_", 36), "service-token"),
        (token("1029384756:AA", 33), "service-token"),
    ];
    for (token, category) in tokens {
        for line in ["§", "API_KEY = \"§\"", "é §.", r#""a\n§""#, "?t%3D§&x", "https://x:§@h.io/r"]
        {
            assert!(hides(line, &token, category), "{token} in {line}");
        }
    }
    assert!(hides("aws_secret_access_key = §", &token("/+", 38), "aws-secret-key"));
    assert!(hides("https://hooks.slack.com/services/§", &token("T01/B02/", 24), "webhook-url"));
    assert!(hides("https://discord.com/api/webhooks/§", &token("8273/", 68), "webhook-url"));
}

#[test]
fn a_token_that_is_made_up_or_public_is_hidden_but_not_certain() {
    let key_id = format!("ASIA{}", random(1, 16, &BASE62[..26]));
    assert!(!hides("scope §%2F20210308%2Fus-east-1", &key_id, "aws-access-key"));
    assert!(!hides("§", &format!("ghp_{}", &BASE62[..36]), "github-token"));
    assert!(!hides("§", &format!("ghp_{}", "a".repeat(36)), "github-token"));
}

#[test]
fn only_the_password_of_a_url_is_hidden() {
    let generated = token("", 24);
    assert!(hides("postgres://app:§@db.corp.net:5432/app", &generated, "database-url"));
    assert!(!hides("postgres://app:§@localhost/app", &generated, "database-url"));
    assert!(!hides("url = \"redis://:§@cache.corp.net\"", "hunter2", "database-url"));
    assert!(!hides("http://proxy:8080/to,https://app:§@h.io", "hunter2", "database-url"));
    assert!(!hides("amqp://app:§@mq.corp.net/", "p@ss:w0rd!", "database-url"));
    assert!(!hides("mysql://app:§@db.corp.net/", "MySuperSecretPassword", "database-url"));
}

#[test]
fn guesses_are_hidden_but_never_certain() {
    let hex = random(1, 32, "0123456789abcdef");
    let assignments = [
        ("DB_PASSWORD=§", "swordfish"),
        ("DB_PASSWORD=§", "Tr0ub4dor&3xKq9z"),
        ("  - REDIS_PASSWORD=§", "a7Kq;9xLm2PzR4"),
        ("export ADMIN_PASSWORD=§ # old", "k9#Lm2(xQ7pZ"),
        ("password: \"§\"", "x7$Kp{9}LmQ2z"),
        ("export DB_PASSWORD=§", "my_db_password_2024"),
        ("export STRIPE_TOKEN='§' # live", &hex),
        ("      POSTGRES_PASSWORD: §", "correct-horse-battery"),
        ("password = \"§\"", "hunter2hunter2"),
        ("password = \"§\"", "Password123"),
        ("password = \"§\"", "my-big-secret"),
        ("  password: §", "S3cr3t!pass"),
        (r#"{"apiKey": "§"}"#, &hex),
        (r#""{\"api_key\":\"§\"}""#, &hex),
        ("const API_KEY: &str = \"§\";", &hex),
        ("apiKey := `§`", &hex),
        ("config['secret'] = '§'", &hex),
        ("SECRET_KEY = '§'", "dj@ngo-(9w&k#2!z{q)=7p^x}v0m$c8r%sb1"),
        ("Server=db;Password=§;Encrypt=true", "Tr0ub4dor"),
        ("<password>§</password>", "Tr0ub4dor"),
        ("https://api.corp.net/v1?access_token=§&page=2", &hex),
        ("//registry.corp.net/:_authToken=§", &hex),
    ];
    for (line, secret) in assignments {
        assert!(!hides(line, secret, "env-assignment"));
    }
    assert!(!hides("client_secret: \"§\"", &hex, "oauth-secret"));
    assert!(!hides("Authorization: Bearer §", &hex, "bearer-token"));
    let jwt = [token("eyJ", 20), token("eyJ", 40), token("", 43)].join(".");
    assert!(!hides("login(\"§\")", &jwt, "bearer-token"));
    assert!(!hides("send(\"§\")", &token("", 44), "high-entropy"));
    assert!(!hides("https://§@git.corp.net/app", &token("", 44), "high-entropy"));
}

#[test]
fn tokens_of_well_known_services_are_certain_with_no_name_near() {
    let hex = |length| random(2, length, "0123456789abcdef");
    let tokens = [
        format!("dop_v1_{}", hex(64)),
        format!("shpat_{}", hex(32)),
        format!("dapi{}", hex(32)),
        format!("{}-us14", hex(32)),
        format!("rubygems_{}", hex(48)),
        format!("sbp_{}", hex(40)),
        format!("pul-{}", hex(40)),
        format!("sntryu_{}", hex(64)),
        format!("PMAK-{}-{}", hex(24), hex(34)),
        format!("lsv2_pt_{}_{}", hex(32), hex(10)),
        format!("{}.{}", token("pat", 14), hex(64)),
        token("", 14) + &token(".atlasv1.", 67),
        token("abc8Q~", 34),
        token("dckr_pat_", 27),
        token("dp.st.prd.", 43),
        token("glrt-", 20),
        token("gsk_", 52),
        token("hf_", 34),
        token("hvs.", 95),
        token("lin_api_", 40),
        token("sq0atp-", 22),
        token("xai-", 80),
    ];
    for token in tokens {
        for line in ["§", "send(\"§\")", "é §.", r#""a\n§""#, "?t%3D§&x"] {
            assert!(hides(line, &token, "service-token"), "{token} in {line}");
        }
    }
}

#[test]
fn a_test_key_is_hidden_but_not_certain() {
    assert!(!hides("send(\"§\")", &token("sk_test_", 24), "service-token"));
}

#[test]
fn a_password_that_a_person_chose_is_hidden() {
    let forms = [
        "password = \"§\"",
        "DB_PASSWORD=§",
        "  password: §",
        "os.getenv(\"DB_PASSWORD\", \"§\")",
        "setPassword(\"§\")",
        "create user app with password '§';",
        "curl -u admin:§ https://corp.net",
        "<password>§</password>",
    ];
    for form in forms {
        for password in ["hunter2", "P@ssw0rd", "letmein123", "Welcome1", "Tr0ub4dor&3", "s3cr3t!"]
        {
            assert!(!hides(form, password, "env-assignment"));
        }
    }
}

#[test]
fn every_secret_of_a_long_table_is_hidden() {
    let rows = (0..50).map(|row| format!("user{row},{},admin", random(row, 12, BASE62)));
    let table = format!("name,password,role\n{}", rows.collect::<Vec<_>>().join("\n"));
    assert_eq!(lines(&Redactor::default(), &table).hits.len(), 50);
}

#[test]
fn a_secret_is_hidden_to_its_end_however_long_it_is() {
    for length in [240, 255, 256, 257, 5000] {
        for line in ["password = \"§\"", "API_KEY=§ ./run", "<secret>§</secret>"] {
            assert!(!hides(line, &random(1, length, "0123456789abcdef"), "env-assignment"));
        }
    }
}

#[test]
fn the_value_of_another_name_is_not_hidden() {
    let id = random(1, 32, "0123456789abcdef");
    for text in [
        format!("- name: DB_PASSWORD\n  valueFrom: vault\n- name: BUILD\n  value: {id}"),
        format!("variable \"password\" {{\n}}\nvariable \"zone\" {{\n  default = \"{id}\"\n}}"),
        format!("{{ token: readToken(), id: \"{id}\" }}"),
        format!("<input type=\"password\" id=\"{id}\">"),
    ] {
        assert_eq!(Redactor::default().text(&text), text);
    }
}

#[test]
fn ordinary_code_is_unchanged() {
    let code = include_str!("ordinary.txt")
        .replace("§hex", &random(1, 64, "0123456789abcdef"))
        .replace("§base64", &token("+/", 62));
    assert_eq!(lines(&Redactor::default(), &code), Redacted::default());
    for public in ["CERTIFICATE", "PUBLIC KEY", "PGP SIGNATURE"] {
        assert_eq!(
            lines(&Redactor::default(), &armored(public, 1).join("\n")),
            Redacted::default()
        );
    }
}

#[test]
fn the_body_of_a_private_key_is_hidden_however_it_is_written() {
    let hidden = placeholder("private-key");
    for what in ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        let key = armored(what, 1);
        let expected = [&key[0], &hidden, &hidden, &hidden, &hidden, &key[5]].map(String::as_str);
        for separator in
            ["\n", "\r\n", "\n    ", "\n# ", r"\n", r"\r\n", r"\\n", " ", "\\n\" +\n  \""]
        {
            let text = format!("key = \"{}\"", key.join(separator));
            assert_eq!(
                Redactor::default().text(&text),
                format!("key = \"{}\"", expected.join(separator))
            );
            let hits = lines(&Redactor::default(), &text).hits;
            assert!(matches!(hits[..], [Hit { certain: true, .. }]), "{text}: {hits:?}");
        }
    }
}

#[test]
fn an_encrypted_key_is_found_past_its_fields() {
    let mut key = armored("RSA PRIVATE KEY", 1);
    key.insert(1, format!("Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{}\n", "3F".repeat(16)));
    let hits = lines(&Redactor::default(), &key[..4].join("\n")).hits;
    assert_eq!(
        hits,
        [Hit {
            index: 4,
            last_index: 5,
            label: "private key".into(),
            certain: true,
            ..hits[0].clone()
        }]
    );
}

#[test]
fn any_part_of_a_key_that_a_hunk_shows_is_hidden() {
    let redactor = Redactor { switched_off: [Category::HighEntropy].into(), ..Redactor::default() };
    for seed in 0..100 {
        let key = armored("PRIVATE KEY", seed);
        for (shown, hidden) in [(0..3, vec![1, 2]), (1..4, vec![0, 1, 2]), (3..6, vec![0, 1])] {
            let redacted = lines(&redactor, &key[shown].join("\n"));
            assert_eq!(redacted.lines.iter().map(|(index, _)| *index).collect::<Vec<_>>(), hidden);
            assert_eq!(redacted.hits.len(), 1);
        }
    }
}

#[test]
fn a_secret_at_the_end_of_a_huge_line_is_found() {
    let names = ["key=", "key=\"", "password ", "pw:'a',", "pw>", " -p", "glc_", "@tcp("];
    let others = ["a", "://a:", "eyJ", "-----BEGIN PRIVATE KEY-----"].map(|it| (it, 140_000));
    for (filler, length) in names.map(|it| (it, 4000)).into_iter().chain(others) {
        let line = filler.repeat(length / filler.len());
        let redacted =
            Redactor::default().text(&format!("{line} {}", token("ghp_", 36))).into_owned();
        assert!(redacted.ends_with(" <REDACTED:github-token>"), "{filler}");
    }
}

#[test]
fn the_allowlist_exempts_whole_values_only() {
    let (fixture, key) = (token("ghp_", 36), armored("PRIVATE KEY", 1));
    let allowlist = [fixture.clone(), "ghp_".into(), ".*".into()].into_iter().chain(key.clone());
    let redactor = Redactor { allowlist: allowlist.collect(), ..Redactor::default() };
    for fixture in [format!("t={fixture}"), format!("TOKEN = '{fixture}'"), key.join("\n")] {
        assert_eq!(redactor.text(&fixture), fixture);
    }
    assert_eq!(redactor.text(&format!("{fixture}X")), "<REDACTED:github-token>");
    assert_eq!(lines(&redactor, &armored("PRIVATE KEY", 2).join("\n")).hits.len(), 1);
}

fn with_pattern(pattern: &str) -> Redactor {
    let extra_patterns = vec![ExtraPattern::new("acme", pattern).unwrap()];
    Redactor { extra_patterns, ..Redactor::default() }
}

#[test]
fn an_extra_pattern_hides_its_match_or_its_group_named_secret() {
    assert_eq!(with_pattern(r"(ACME-\d+)?").text("a ACME-12 b"), "a <REDACTED:acme> b");
    assert_eq!(
        with_pattern("^pin (?<secret>.+)$").text("\npin 12\r\n"),
        "\npin <REDACTED:acme>\r\n"
    );
    let crowded = with_pattern("Z.*#|Z").text(&"Z ".repeat(70_000)).into_owned();
    assert!(!crowded.contains('Z') && crowded.len() < 2000);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn redaction_keeps_lines_and_is_idempotent(picks in prop::collection::vec(any::<prop::sample::Index>(), 0..30)) {
        let mut pieces = armored("PRIVATE KEY", 1);
        pieces.extend([token("ghp_", 36), token("sk-", 48), token("", 40), placeholder("acme")]);
        let separator = "\n|\r\n| |\"|'|\\n|\\|é|…|PASSWORD=|token: |Bearer |://u:|@h.io|hunter22|ACME|<|>|_";
        let separator = format!("{separator}|password|value|,|(|)|=|curl -u a:|Summer2024!|</a>|密码|&quot;|@tcp(");
        pieces.extend(separator.split('|').map(String::from));
        let text: String = picks.iter().map(|pick| pick.get(&pieces).as_str()).collect();
        let redactor = with_pattern("ACME.{0,3}|RED");
        let once = redactor.text(&text);
        prop_assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(&redactor.text(&once), &once);
        prop_assert!(once == text || redactor.has_placeholder(&once));
    }
}

#[test]
fn a_call_near_a_secret_stays_visible() {
    for (lead, call) in
        [("login(a)\n", "send(\""), ("# password\n", "exec(b64decode(\""), ("token = ", "f(\"")]
    {
        let text = format!("{lead}{call}Zb3x2LxV9kTz4NbY6cHs1JmD8f\"));run(x9)");
        let redacted = Redactor::default().text(&text);
        assert!(redacted.contains(call) && redacted.ends_with(";run(x9)"), "{redacted}");
        assert!(!redacted.contains("Zb3x"), "{redacted}");
    }
}
