//! Tarballs. The API redirects to a link with a token of its own, and `git archive` makes what is
//! there, so that `export-ignore` and `export-subst` have their real effect.

use super::http::{Answer, Call, Reply};
use super::server::RepoRequest;
use super::world::{RepoView, World};

const PREFIX: &str = "/_codeload/";

pub(super) fn link(view: &mut RepoView, request: &RepoRequest) -> Answer {
    let commit = view.repo.history.find(request.text("ref")).ok_or_else(Reply::not_found)?;
    Ok(redirect(view, commit.as_str(), "tar.gz"))
}

/// Redirects to the tarball of a commit, or to the archive of an artifact.
pub(super) fn redirect(view: &RepoView, what: &str, format: &str) -> Reply {
    let link = format!("{}{PREFIX}{}/{what}/{format}?token=link", view.site.origin, view.repo.id);
    Reply::raw(302, Vec::new()).with("location", link)
}

pub(super) fn is_download(call: &Call) -> bool {
    call.url.path().starts_with(PREFIX)
}

pub(super) fn check(call: &Call) -> Result<(), String> {
    call.bearer().map_or(Ok(()), |_| Err("the API's token was sent on to the download".into()))
}

impl World {
    pub(super) fn download(&self, call: &Call) -> Answer {
        let parts: Vec<_> = call.url.path()[PREFIX.len()..].split('/').collect();
        let repo = self.repos.iter().find(|repo| repo.id.to_string() == parts[0]);
        let archive = ["archive", "--format=tar.gz", "--prefix=owner-name-0000000/", parts[1]];
        let tarball = repo.filter(|_| call.url.query() == Some("token=link")).and_then(|it| {
            if parts[2] == "zip" {
                it.archive(parts[1].parse().ok()?)
            } else {
                it.history.run_git(&archive)
            }
        });
        Ok(Reply::raw(200, tarball.ok_or_else(Reply::not_found)?))
    }
}
