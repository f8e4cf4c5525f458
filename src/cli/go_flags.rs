//! Flags as Go programs read them, so that existing manifests keep working.

use std::{ffi::OsString, time::Duration};

use clap::{Arg, ArgAction, builder::BoolishValueParser};

use crate::model::{GoDuration, is_dns_subdomain};

/// Kubernetes components take `--log_dir` for `--log-dir`.
pub fn underscores_to_dashes(argument: OsString) -> OsString {
    let Some(flag) = argument.to_str().filter(|it| it.starts_with("--")) else {
        return argument;
    };
    let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
    (name.replace('_', "-") + value).into()
}

pub trait BoolFlag {
    /// Takes `--flag`, `--flag=true` and `--flag=false`.
    fn accept_go_bool_syntax(self, default: bool) -> Self;
}

impl BoolFlag for Arg {
    fn accept_go_bool_syntax(self, default: bool) -> Self {
        self.action(ArgAction::Set)
            .value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .hide_possible_values(true)
            .num_args(0..=1)
            .require_equals(true)
            .required(false)
            .default_value(if default { "true" } else { "false" })
            .hide_default_value(!default)
            .default_missing_value("true")
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    text.parse().map(|GoDuration(duration)| duration)
}

pub fn parse_positive_duration(text: &str) -> Result<Duration, &'static str> {
    let positive = Some(parse_duration(text)?).filter(|it| !it.is_zero());
    positive.ok_or("must be more than 0s")
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of a value parser")]
pub fn parse_trimmed(text: &str) -> Result<String, &'static str> {
    Ok(text.trim().to_owned())
}

/// The name is put into URLs, so it must be a valid DNS subdomain.
pub fn parse_object_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().to_ascii_lowercase();
    is_dns_subdomain(&name)
        .then_some(name)
        .ok_or("expected a Kubernetes name: letters, digits, - and .")
}

/// The first paragraph of the error, without the usage of a command that the user did not type.
pub fn describe_problem(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim);
    lines
        .take_while(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (text, millis) in [
            ("0", 0),
            ("500ms", 500),
            (" 15S ", 15_000),
            ("1m30s", 90_000),
            ("1.5m", 90_000),
        ] {
            assert_eq!(
                parse_duration(text),
                Ok(Duration::from_millis(millis)),
                "{text}"
            );
        }
        for text in ["", "15", "-1s", "25h", "soon"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn underscores_change_only_in_a_flags_name() {
        assert_eq!(
            underscores_to_dashes("--log_dir=/a_b".into()),
            "--log-dir=/a_b"
        );
    }
}
