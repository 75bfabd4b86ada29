//! Reads the address of a pull request's page.

use url::{Position, Url};

use crate::{PullNumber, RepoName};

pub(super) fn parse(api: &Url, address: &str) -> Result<(RepoName, PullNumber), String> {
    let host = pages_host(api);
    let site = format!("{}://{host}", api.scheme());
    let malformed = || format!("a pull request's URL must look like {site}/OWNER/NAME/pull/NUMBER");

    let url = Url::parse(address).ok().filter(Url::has_host).ok_or_else(malformed)?;
    let found = host_and_port(&url);
    if found != host && found.strip_prefix("www.") != Some(host) {
        return Err(format!(
            "the pull request is on {found}, but GITHUB_API_URL is set up for {site}"
        ));
    }
    let segments: Vec<_> = url.path().split('/').collect();
    let ["", owner, name, "pull", number, ..] = segments[..] else {
        return Err(malformed());
    };
    let repo = format!("{owner}/{name}").parse().map_err(|_| malformed())?;
    Ok((repo, PullNumber(number.parse().map_err(|_| malformed())?)))
}

/// The host of GitHub's web pages. GitHub's cloud has the API on a subdomain, and Enterprise Server under a path.
pub(super) fn pages_host(api: &Url) -> &str {
    let host = host_and_port(api);
    host.strip_prefix("api.")
        .filter(|rest| *rest == "github.com" || rest.ends_with(".ghe.com"))
        .unwrap_or(host)
}

fn host_and_port(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOUD: &str = "https://api.github.com";

    fn read(api: &str, address: &str) -> String {
        match parse(&api.parse().unwrap(), address) {
            Ok((repo, number)) => format!("{repo}#{number}"),
            Err(error) => error,
        }
    }

    #[test]
    fn the_host_of_the_pages_follows_from_the_api_url() {
        for (api, address) in [
            (CLOUD, "https://github.com/acme/shop/pull/7"),
            (CLOUD, "https://WWW.GitHub.com/acme/shop/pull/7/files?w=1#diff-0a"),
            ("https://api.acme.ghe.com", "https://acme.ghe.com/acme/shop/pull/7/"),
            ("https://git.example:8443/api/v3", "https://git.example:8443/acme/shop/pull/7"),
            ("https://api.example/api/v3", "https://api.example/acme/shop/pull/7"),
        ] {
            assert_eq!(read(api, address), "acme/shop#7", "{address}");
        }
    }

    #[test]
    fn the_error_for_another_host_names_it_without_the_password() {
        assert_eq!(
            read(CLOUD, "https://github.com:hunter2@git.example/acme/shop/pull/7"),
            "the pull request is on git.example, but GITHUB_API_URL is set up for \
             https://github.com"
        );
        assert!(read(CLOUD, "https://github.com:444/a/b/pull/7").contains("is on github.com:444"));
    }

    #[test]
    fn the_error_for_a_malformed_url_shows_the_expected_form() {
        for address in ["7", "https://github.com/a/b/issues/7", "https://github.com/a/b/pull/new"] {
            assert_eq!(
                read(CLOUD, address),
                "a pull request's URL must look like https://github.com/OWNER/NAME/pull/NUMBER"
            );
        }
    }
}
