//! Reads settings from SSM Parameter Store.

use anyhow::Context;
use aws_sdk_ssm::Client;

/// Every parameter directly in a folder, decrypted, by the last part of its name.
pub(crate) async fn folder(client: &Client, path: &str) -> anyhow::Result<Vec<(String, String)>> {
    let request = client.get_parameters_by_path().path(path).with_decryption(true);
    let pages = request.into_paginator().send().try_collect().await;
    let pages = pages.with_context(|| format!("cannot read the settings in SSM under {path}"))?;
    let parameters = pages.into_iter().flat_map(|page| page.parameters.unwrap_or_default());
    Ok(parameters
        .filter_map(|parameter| {
            let name = parameter.name()?.rsplit('/').next()?.to_owned();
            Some((name, parameter.value?))
        })
        .collect())
}
