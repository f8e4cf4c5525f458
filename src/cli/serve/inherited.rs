//! Flags of the replaced tools that Plimsoll has no use for.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Args, Command, Error, FromArgMatches, error::ErrorKind};

use crate::cli::go_flags::Switch;

/// Without effect here. Ignoring them weakens nothing.
const IGNORED_SWITCHES: &[&str] = &[
    "add-dir-header",
    "alsologtostderr",
    "contention-profiling",
    "enable-priority-and-fairness",
    "log-json-split-stream",
    "log-text-split-stream",
    "logtostderr",
    "one-output",
    "permit-address-sharing",
    "permit-port-sharing",
    "profiling",
    "shutdown-send-retry-after",
    "skip-headers",
    "skip-log-headers",
];

const IGNORED_VALUES: &[&str] = &[
    "advertise-address",
    "debug-socket-path",
    "external-hostname",
    "feature-gates",
    "goaway-chance",
    "livez-grace-period",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "log-file-max-size",
    "log-flush-frequency",
    "log-json-info-buffer-size",
    "log-text-info-buffer-size",
    "max-mutating-requests-inflight",
    "max-sync-failures",
    "min-request-timeout",
    "mode",
    "request-timeout",
    "shutdown-watch-termination-grace-period",
    "stderrthreshold",
    "storage-initialization-timeout",
    "vmodule",
];

const NO_AUDIT: &str =
    "Plimsoll keeps no audit log; the API server's has every request that it passes on";

/// Someone who passes these relies on them. Flags in none of these lists are refused as unknown.
const REFUSED: &[(&str, &str)] = &[
    ("audit-log-path", NO_AUDIT),
    ("audit-policy-file", NO_AUDIT),
    ("audit-webhook-config-file", NO_AUDIT),
    (
        "tls-sni-cert-key",
        "give one certificate with all the names to --tls-cert-file",
    ),
];

/// To Go, these are unset when they are empty, which is how charts often pass them.
const UNSET_WHEN_EMPTY: &[&str] = &[
    "-annotation",
    "-authority",
    "-certificate",
    "-file",
    "-key",
    "-kubeconfig",
    "-log-path",
    "-min-version",
    "-suites",
    "-taint",
    "-dir",
];

/// Drops a flag that is as good as unset, and gives klog's `-logtostderr` its second dash.
pub fn as_go_reads_it(argument: OsString) -> Option<OsString> {
    let Some(flag) = argument.to_str().filter(|it| it.starts_with('-')) else {
        return Some(argument);
    };
    let (name, value) = flag
        .split_once('=')
        .map_or((flag, None), |(name, value)| (name, Some(value)));
    if value == Some("") && UNSET_WHEN_EMPTY.iter().any(|ending| name.ends_with(ending)) {
        return None;
    }
    let dashed = name[1..].replace('_', "-");
    if IGNORED_SWITCHES
        .iter()
        .chain(IGNORED_VALUES)
        .any(|known| *known == dashed)
    {
        return Some(format!("--{dashed}{}", &flag[name.len()..]).into());
    }
    Some(argument)
}

pub struct InheritedFlags;

impl Args for InheritedFlags {
    fn augment_args(command: Command) -> Command {
        let hidden = |name: &'static str| Arg::new(name).long(name).hide(true);
        command
            .args(
                IGNORED_SWITCHES
                    .iter()
                    .map(|name| hidden(name).switch(false)),
            )
            .args(IGNORED_VALUES.iter().map(|name| hidden(name)))
            .args(
                REFUSED
                    .iter()
                    .map(|(name, _)| hidden(name).allow_hyphen_values(true)),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for InheritedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        match REFUSED.iter().find(|(name, _)| matches.contains_id(name)) {
            Some((name, why)) => Err(Error::raw(
                ErrorKind::UnknownArgument,
                format!("--{name} is not supported: {why}"),
            )),
            None => Ok(Self),
        }
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(drop)
    }
}
