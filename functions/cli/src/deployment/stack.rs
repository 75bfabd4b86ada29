//! The settings of a stack: each in the SSM folder of the functions that may have it.

use futures::future::try_join_all;
use nitless_aws::{MAX_PARAMETER_BYTES, Parameter, Stack};
use nitless_service::groups::folder;
use nitless_settings::{Origin, Problems, Sources};

use super::{Advice, Changes};
use crate::settings::catalog::{self, folders_of};

pub(crate) struct StackSettings {
    pub(super) stack: Stack,
    /// The stack's parameters in SSM Parameter Store, each with its folder there.
    stored: Vec<(&'static str, Parameter)>,
}

fn is_secret(name: &str) -> bool {
    catalog::find(name).is_ok_and(|setting| setting.secret)
}

/// Records a problem for each change of a setting that an AWS stack cannot store.
pub(super) fn check(changes: &Changes, problems: &mut Problems) {
    for (name, value) in changes.values() {
        if folders_of(name).is_empty() {
            problems.add(name, "is not used by a stack");
        } else if value.len() > MAX_PARAMETER_BYTES {
            problems.add(name, format!("is over SSM's limit of {MAX_PARAMETER_BYTES} bytes"));
        } else if !is_secret(name) && value.split_once("{{").is_some_and(|it| it.1.contains("}}")) {
            problems.add(name, "contains {{…}}, which SSM does not allow in a value");
        }
    }
}

impl StackSettings {
    pub(super) async fn read(stack: Stack) -> anyhow::Result<Self> {
        let folders = try_join_all(folder::ALL.map(|folder| stack.read(folder))).await?;
        let stored = folder::ALL.into_iter().zip(folders);
        let stored = stored.flat_map(|(folder, all)| all.into_iter().map(move |it| (folder, it)));
        Ok(Self { stored: stored.collect(), stack })
    }

    /// The stack's settings as they would be after `changes`. A parameter in the wrong SSM folder is left out;
    /// [`Self::storage_problems`] reports it.
    pub(super) fn sources_after(&self, changes: &Changes) -> Sources {
        let kept = self.stored.iter().filter(|(_, it)| !changes.contains(&it.name));
        let kept = kept.map(|(folder, it)| (*folder, it.name.as_str(), it.value.as_str()));
        let given = changes.values().flat_map(|(name, value)| {
            folders_of(name).into_iter().map(move |folder| (folder, name, value))
        });
        // A function does not see this machine's environment. Lambda gives it only its region.
        let lambda =
            Sources::default().then(Origin::Environment, [("AWS_REGION", &self.stack.region)]);
        let placed =
            kept.chain(given).filter(|(folder, name, _)| folders_of(name).contains(folder));
        placed.fold(lambda, |sources, (folder, name, value)| {
            sources.then(Origin::Ssm(self.stack.path(folder)), [(name, value)])
        })
    }

    pub(super) fn is_stored(&self, name: &str) -> bool {
        self.stored.iter().any(|(_, parameter)| parameter.name == name)
    }

    pub(super) fn flag(&self) -> String {
        format!(" --stack {}", self.stack.name)
    }

    pub(super) fn storage_problems(&self) -> Vec<Advice> {
        let problem = |(folder, Parameter { name, is_encrypted, .. }): &(&str, Parameter)| {
            let (path, folders) = (self.stack.path(folder), folders_of(name));
            let (cause, verb) = match folders.last() {
                None => (format!("{name} in {path} is not a setting that a stack uses"), "unset"),
                Some(right) if !folders.contains(folder) => (
                    format!("{name} is in {path}, and belongs in {}", self.stack.path(right)),
                    "set",
                ),
                Some(_) if is_secret(name) && !is_encrypted => {
                    (format!("{name} in {path} is not encrypted"), "set")
                }
                Some(_) => return None,
            };
            let fix = format!("run `nitless config {verb} {name}{}`", self.flag());
            Some(Advice { cause, fix })
        };
        self.stored.iter().filter_map(problem).collect()
    }

    /// Writes `changes` to SSM one by one, secrets last. A Lambda function may read in between, so if a model has a new
    /// server (`has_new_server`), the review function's old values, such as its API key, are deleted first.
    pub(super) async fn store(
        &mut self,
        changes: &Changes,
        has_new_server: bool,
    ) -> anyhow::Result<()> {
        if has_new_server {
            for (name, _) in changes.iter() {
                self.remove(name, |folder, _| folder == folder::REVIEW).await?;
            }
        }
        let mut ordered: Vec<_> = changes.iter().collect();
        ordered.sort_by_key(|(name, _)| is_secret(name));
        for (name, value) in ordered {
            let folders = if value.is_some() { folders_of(name) } else { Vec::new() };
            let is_encrypted = is_secret(name);
            // SSM does not promise to change a parameter's type in place.
            self.remove(name, |_, old| old.is_encrypted != is_encrypted).await?;
            for folder in &folders {
                let value = value.unwrap_or_default().to_owned();
                let parameter = Parameter { name: name.to_owned(), value, is_encrypted };
                self.stack.put(folder, &parameter).await?;
                self.stored.retain(|(at, old)| (at, &*old.name) != (folder, name));
                self.stored.push((folder, parameter));
            }
            self.remove(name, |folder, _| !folders.contains(&folder)).await?;
        }
        Ok(())
    }

    async fn remove(
        &mut self,
        name: &str,
        is_unwanted: impl Fn(&'static str, &Parameter) -> bool,
    ) -> anyhow::Result<()> {
        let should_remove =
            |(folder, it): &(&'static str, Parameter)| it.name == name && is_unwanted(folder, it);
        while let Some(at) = self.stored.iter().position(should_remove) {
            self.stack.delete(self.stored[at].0, name).await?;
            self.stored.remove(at);
        }
        Ok(())
    }
}
