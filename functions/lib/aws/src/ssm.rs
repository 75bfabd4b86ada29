//! Reads settings from SSM Parameter Store.

use anyhow::Context;
use aws_sdk_ssm::Client;
use aws_sdk_ssm::types::ParameterType;

/// A setting as SSM stores it. It may be a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Parameter {
    /// The last part of the parameter's path.
    pub name: String,
    /// The parameter's text, decrypted.
    pub value: String,
    /// Whether the parameter is a `SecureString`.
    pub is_encrypted: bool,
}

/// Reads every parameter that is directly in a folder.
pub(crate) async fn read_folder(client: &Client, path: &str) -> anyhow::Result<Vec<Parameter>> {
    let request = client.get_parameters_by_path().path(path).with_decryption(true);
    let pages = request.into_paginator().send().try_collect().await;
    let pages = pages.with_context(|| format!("cannot read the settings in SSM under {path}"))?;
    let parameters = pages.into_iter().flat_map(|page| page.parameters.unwrap_or_default());
    Ok(parameters
        .filter_map(|parameter| {
            Some(Parameter {
                name: parameter.name()?.rsplit('/').next()?.to_owned(),
                is_encrypted: parameter.r#type() == Some(&ParameterType::SecureString),
                value: parameter.value?,
            })
        })
        .collect())
}
