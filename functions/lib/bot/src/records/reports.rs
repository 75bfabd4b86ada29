//! A report in the store: each finding by itself, and the rest in pages.

use std::mem;

use jiff::Timestamp;
use nitless_engine::Report;
use nitless_store::{Key, Store};

use super::pages::{self, below};
use crate::error::Error;

/// Stores a report in pieces. The piece without which [`load`] fails is written last, so a partly stored report is
/// never read.
pub(crate) async fn save(
    store: &dyn Store,
    key: &Key,
    mut report: Report,
    expires_at: Option<Timestamp>,
) -> Result<(), Error> {
    let mut writes = Vec::new();
    for (rank, finding) in mem::take(&mut report.findings).iter().enumerate() {
        let key = below(key, &format!("finding#{rank:06}"));
        writes.extend(pages::split(&key, finding, expires_at));
    }
    writes.extend(pages::split(&below(key, "rest"), &report, expires_at));
    pages::write(store, &writes).await
}

pub(crate) async fn load(store: &dyn Store, key: &Key) -> Result<Report, Error> {
    let rest = pages::get(store, &below(key, "rest")).await?;
    let findings = pages::read(store, &below(key, "finding")).await?;
    Ok(Report { findings, ..rest.ok_or_else(|| Error::BadRecord(key.clone()))? })
}
