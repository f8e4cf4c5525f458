//! The values of the install options, as parsed from flags.

use std::{fmt, num::NonZeroU16, str::FromStr};

use anyhow::{Context, Error, Result, bail, ensure};
use serde_json::Value;

use super::APP_NAME;
use crate::model::{EnabledControllers, trim_quotes};

/// Without its value, and with hyphens for underscores, as the server reads it.
pub fn flag_name(flag: &str) -> String {
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    name.replace('_', "-")
}

/// Like `flag_name`, but fails unless `text` is exactly one flag.
pub fn parse_flag_name(text: &str) -> Result<String> {
    let name = flag_name(text);
    ensure!(
        name.starts_with('-') && !name.contains(char::is_whitespace),
        "expected one flag, as --name or --name=value"
    );
    Ok(name)
}

#[derive(Clone)]
pub struct Image(pub(super) String);

impl Image {
    pub(super) fn set_in(&self, container: &mut Value) {
        container["image"] = self.0.as_str().into();
        // This name would be pulled from a public registry, where it is not this project's.
        if self.has_default_repository() {
            container["imagePullPolicy"] = "Never".into();
        }
    }

    pub fn has_default_repository(&self) -> bool {
        self.0.split([':', '@']).next() == Some(APP_NAME) && !self.0.contains('/')
    }
}

impl Default for Image {
    fn default() -> Self {
        Self(concat!("plimsoll:", env!("CARGO_PKG_VERSION")).to_owned())
    }
}

impl FromStr for Image {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "._-/:@[]".contains(it);
        ensure!(
            !text.is_empty() && text.chars().all(is_allowed) && !text.contains("://"),
            "expected REPOSITORY:TAG or REPOSITORY@DIGEST"
        );
        Ok(Self(text.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Namespace(String);

impl Namespace {
    /// Also the one that the YAML files name.
    pub const DEFAULT: &str = "kube-system";

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Namespace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim();
        let is_allowed = |it: char| matches!(it, 'a'..='z' | '0'..='9' | '-');
        ensure!(
            (1..=63).contains(&name.len())
                && name.chars().all(is_allowed)
                && name.trim_matches('-') == name,
            "expected up to 63 lower-case letters and digits, with hyphens only between them"
        );
        Ok(Self(name.to_owned()))
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The value of `--controllers`. The server gets it with any `*` left unexpanded.
#[derive(Clone)]
pub struct ControllerList {
    pub(super) text: String,
    pub(super) enabled: EnabledControllers,
    pub(super) is_explicit: bool,
}

impl Default for ControllerList {
    fn default() -> Self {
        Self {
            text: "*".into(),
            enabled: "*".parse().unwrap_or_default(),
            is_explicit: false,
        }
    }
}

impl FromStr for ControllerList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self {
            enabled: text.parse()?,
            text: split_comma_list_lowercased(text).join(","),
            is_explicit: true,
        })
    }
}

/// An environment variable or an annotation.
#[derive(Clone)]
pub struct KeyValue {
    pub key: String,
    pub value: String,
}

impl FromStr for KeyValue {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, value) = trim_quotes(text)
            .split_once('=')
            .context("expected NAME=VALUE")?;
        let (key, value) = (trim_quotes(key).to_owned(), trim_quotes(value).to_owned());
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "._-/".contains(it);
        ensure!(
            !key.is_empty() && key.chars().all(is_allowed),
            "expected NAME=VALUE, with letters, digits and ._-/ in the name"
        );
        Ok(Self { key, value })
    }
}

/// One more flag for `plimsoll serve`.
#[derive(Clone)]
pub enum ServerArg {
    /// The pod has to declare the port too.
    SecurePort(NonZeroU16),
    Other(String),
}

impl FromStr for ServerArg {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        match parse_flag_name(text)?.as_str() {
            "--secure-port" => {
                let port = text
                    .split_once('=')
                    .and_then(|(_, value)| value.trim().parse().ok());
                Ok(Self::SecurePort(
                    port.context("expected --secure-port=PORT, from 1 to 65535")?,
                ))
            }
            "--controllers" => bail!("pass --controllers itself, so that the RBAC follows it"),
            "--tls-secret" | "--tls-cert-file" | "--tls-private-key-file" | "--service-name" => {
                bail!("this install makes its own certificate; certs/README.md has other ways")
            }
            _ => Ok(Self::Other(text.to_owned())),
        }
    }
}

pub fn split_comma_list_lowercased(list: &str) -> Vec<String> {
    list.split(',')
        .map(|item| item.trim().to_ascii_lowercase())
        .filter(|item| !item.is_empty())
        .collect()
}
