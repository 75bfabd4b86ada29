//! The code that the clients of all forges share: HTTP requests, archives, trees and snapshots.

pub(crate) mod archive;
mod error_reply;
pub(crate) mod interval;
pub(crate) mod snapshot;
pub(crate) mod transport;
pub(crate) mod tree;

pub(crate) use self::archive::{Archive, DownloadError};
pub(crate) use self::interval::Interval;
pub(crate) use self::snapshot::{RemoteFiles, Snapshot};
pub(crate) use self::transport::{Effect, Reply, Request, Site, Transport};

/// Builds the URL of a repository's endpoint from segments of any printable type, with the `url` method of `$base`.
macro_rules! endpoint {
    ($base:expr, $($part:expr),+) => {
        $base.url([$($part.to_string().as_str()),+])
    };
}
pub(crate) use endpoint;
