//! Flags of the replaced tools that Plimsoll has no use for.

use std::ffi::OsString;

use clap::{
    Arg, ArgMatches, Args, Command, Error, FromArgMatches, error::ErrorKind, parser::ValueSource,
};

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

/// Accepted, since OpenShift passes them to whatever serves resource metrics, but with a warning:
/// someone who passes them expects an audit log.
const AUDIT_VALUES: &[&str] = &[
    "audit-log-batch-buffer-size",
    "audit-log-batch-max-size",
    "audit-log-batch-max-wait",
    "audit-log-batch-throttle-burst",
    "audit-log-batch-throttle-qps",
    "audit-log-format",
    "audit-log-maxage",
    "audit-log-maxbackup",
    "audit-log-maxsize",
    "audit-log-mode",
    "audit-log-path",
    "audit-log-truncate-max-batch-size",
    "audit-log-truncate-max-event-size",
    "audit-log-version",
    "audit-policy-file",
    "audit-webhook-batch-buffer-size",
    "audit-webhook-batch-initial-backoff",
    "audit-webhook-batch-max-size",
    "audit-webhook-batch-max-wait",
    "audit-webhook-batch-throttle-burst",
    "audit-webhook-batch-throttle-qps",
    "audit-webhook-config-file",
    "audit-webhook-initial-backoff",
    "audit-webhook-mode",
    "audit-webhook-truncate-max-batch-size",
    "audit-webhook-truncate-max-event-size",
    "audit-webhook-version",
];

const AUDIT_SWITCHES: &[&str] = &[
    "audit-log-batch-throttle-enable",
    "audit-log-compress",
    "audit-log-truncate-enabled",
    "audit-webhook-batch-throttle-enable",
    "audit-webhook-truncate-enabled",
];

/// Someone who passes these relies on them. Flags in none of these lists are refused as unknown.
const REFUSED: &[(&str, &str)] = &[(
    "tls-sni-cert-key",
    "give one certificate with all the names to --tls-cert-file",
)];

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

pub struct InheritedFlags {
    /// Those of the audit flags that were given.
    audit: Vec<String>,
}

impl InheritedFlags {
    pub fn warning(&self) -> Option<String> {
        (!self.audit.is_empty()).then(|| {
            format!(
                "ignoring {}: Plimsoll writes no audit log and calls no audit webhook. The API \
                 server audits each request that it passes on; direct requests are not audited",
                self.audit.join(", ")
            )
        })
    }
}

impl Args for InheritedFlags {
    fn augment_args(command: Command) -> Command {
        let hidden = |name: &'static str| Arg::new(name).long(name).hide(true);
        command
            .args(
                IGNORED_SWITCHES
                    .iter()
                    .chain(AUDIT_SWITCHES)
                    .map(|name| hidden(name).switch(false)),
            )
            .args(IGNORED_VALUES.iter().map(|name| hidden(name)))
            .args(
                (REFUSED.iter().map(|(name, _)| name))
                    .chain(AUDIT_VALUES)
                    .map(|name| hidden(name).allow_hyphen_values(true)),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for InheritedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        if let Some((name, why)) = REFUSED.iter().find(|(name, _)| matches.contains_id(name)) {
            let message = format!("--{name} is not supported: {why}");
            return Err(Error::raw(ErrorKind::UnknownArgument, message));
        }
        let is_given = |name: &&&str| matches.value_source(name) == Some(ValueSource::CommandLine);
        let given = AUDIT_VALUES.iter().chain(AUDIT_SWITCHES).filter(is_given);
        let audit = given.map(|name| format!("--{name}")).collect();
        Ok(Self { audit })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
