//! The files that exist to hold secrets, and so are never read.

use std::sync::LazyLock;

use nitless_core::RepoPath;
use nitless_core::globs::{Glob, Globs, split_list};

const DENIED: &str = "
    .env, .env[._-]*, *.env, .envrc
    [._]netrc, .pgpass, .htpasswd, .git-credentials, .pypirc, .dockercfg, kubeconfig
    **/.docker/config.json, **/.kube/config, *.tfstate, *.tfstate.backup
    {,.}{secrets,credentials}
    {,.,*.}{secrets,credentials}{,.*}.{yml,yaml,json,toml,ini,cfg,conf,properties,xml,txt,csv,tfvars}
    client_secret*.json, service{,-,_}account{,-key,_key,key}.json";

/// Globs of files that match [`DENIED`] but do not count as secret, such as templates, translations and code. They are
/// meant to be committed, and are reviewed after redaction.
const ALLOWED: &str = "
    *[._-]{example,sample,template,dist}, {,*[._-]}{example,sample,template}.*
    .env*.{js,cjs,mjs,ts,py,rb,php,go,rs,md}, /.github/workflows/*.{yml,yaml}
    **/{templates,tasks}/**/*.{yml,yaml}, **/res/layout*/*.xml
    **/{locales,locale,i18n,l10n}/**/*.{json,yml,yaml,properties}";

/// The globs of key files. They are never shown to a model, even if named like a template, as `example.com.key` is.
const KEYS: &str = "
    *.{pem,key,p8,p12,pfx,ppk,jks,jceks,keystore,keytab,kdbx}, id_{rsa,dsa,ecdsa,ed25519}";

/// Suffixes of backup copies. A copy of a file that may hold secrets, such as `.env.bak`, is denied too.
const COPIES: [&str; 7] = [".bak", ".backup", ".new", ".old", ".orig", ".save", "~"];

static LISTS: LazyLock<[Globs; 3]> = LazyLock::new(|| {
    [KEYS, DENIED, ALLOWED].map(|list| {
        let globs: Result<Vec<_>, _> = split_list(list).map(Glob::new).collect();
        globs.and_then(|globs| Globs::of_files(&globs)).expect("the built-in globs are valid")
    })
});

pub(super) fn contains(path: &RepoPath) -> bool {
    let path = path.as_str().to_ascii_lowercase();
    let original = COPIES.iter().find_map(|suffix| path.strip_suffix(suffix));
    [&*path].into_iter().chain(original).any(|path| is_listed(&path.into()))
}

fn is_listed(path: &RepoPath) -> bool {
    let [key, denied, allowed] = LISTS.each_ref().map(|list| list.first_match(path).is_some());
    key || denied && !allowed
}
