//! Flags that are accepted for compatibility with the tools that Plimsoll replaces.

use std::ffi::OsString;

use clap::{
    ArgMatches, Args, Command, Error, FromArgMatches, error::ErrorKind, parser::ValueSource,
};

use super::{
    compat_cluster_autoscaler as cluster_autoscaler,
    ignored_flags::{IgnoredFlags, hidden_arg},
};
use crate::cli::go_flags::underscores_to_dashes;

const LOGGING: IgnoredFlags = IgnoredFlags {
    reason: "\
        Accepted without effect, because the log always goes to standard error.",
    bools: &[
        "add-dir-header",
        "alsologtostderr",
        "log-json-split-stream",
        "log-text-split-stream",
        "logtostderr",
        "one-output",
        "skip-headers",
        "skip-log-headers",
    ],
    values: &[
        "log-backtrace-at",
        "log-dir",
        "log-file",
        "log-file-max-size",
        "log-flush-frequency",
        "log-json-info-buffer-size",
        "log-text-info-buffer-size",
        "stderrthreshold",
        "vmodule",
    ],
};

const GENERIC_API_SERVER: IgnoredFlags = IgnoredFlags {
    reason: "\
        Accepted without effect, because Plimsoll does not have these parts of the generic API \
        server.",
    bools: &[
        "contention-profiling",
        "enable-priority-and-fairness",
        "permit-address-sharing",
        "permit-port-sharing",
        "profiling",
        "shutdown-send-retry-after",
    ],
    values: &[
        "advertise-address",
        "debug-socket-path",
        "external-hostname",
        "feature-gates",
        "goaway-chance",
        "livez-grace-period",
        "max-mutating-requests-inflight",
        "min-request-timeout",
        "request-timeout",
        "shutdown-watch-termination-grace-period",
        "storage-initialization-timeout",
    ],
};

const PROPORTIONAL_AUTOSCALER: IgnoredFlags = IgnoredFlags {
    reason: "\
        Accepted without effect, for compatibility with cluster-proportional-autoscaler. \
        Plimsoll does not exit after failed syncs, because that would stop the metrics APIs.",
    bools: &[],
    values: &["max-sync-failures", "mode"],
};

/// These may also be written with one dash.
const GO_FLAGS: [&IgnoredFlags; 3] = [&LOGGING, &GENERIC_API_SERVER, &PROPORTIONAL_AUTOSCALER];

/// Accepted, since OpenShift passes them to whatever serves resource metrics, but with a warning:
/// someone who passes them expects an audit log.
const AUDIT: IgnoredFlags = IgnoredFlags {
    reason: "\
        Ignored with a warning at startup, because Plimsoll writes no audit log and calls no \
        audit webhook. The API server audits each request that it forwards. A request that goes \
        directly to Plimsoll's port is not audited.",
    bools: &[
        "audit-log-batch-throttle-enable",
        "audit-log-compress",
        "audit-log-truncate-enabled",
        "audit-webhook-batch-throttle-enable",
        "audit-webhook-truncate-enabled",
    ],
    values: &[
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
    ],
};

/// Ignoring these would be unsafe. Flags in none of these lists are refused as unknown.
const REFUSED_FLAGS: &[(&str, &str)] = &[(
    "tls-sni-cert-key",
    "give one certificate with all the names to --tls-cert-file",
)];

/// Go programs treat flags with these suffixes as unset when empty, and charts often pass them so.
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

/// Parses the arguments that an install is about to give to a container.
pub fn parse_container_args<F: Args>(
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<F, Error> {
    let command = F::augment_args(Command::new("plimsoll"))
        .no_binary_name(true)
        .args_override_self(true)
        .disable_help_flag(true);
    let arguments = (arguments.into_iter())
        .map(|it| underscores_to_dashes(it.into()))
        .filter_map(normalize_go_flag);
    F::from_arg_matches(&command.try_get_matches_from(arguments)?)
}

/// Drops an empty flag that means unset, and adds a second dash to flags such as `-logtostderr`.
pub fn normalize_go_flag(argument: OsString) -> Option<OsString> {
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
    let mut known = GO_FLAGS.into_iter().flat_map(IgnoredFlags::names);
    if known.any(|it| it == dashed) {
        return Some(format!("--{dashed}{}", &flag[name.len()..]).into());
    }
    Some(argument)
}

fn refused_flags() -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    REFUSED_FLAGS
        .iter()
        .chain(cluster_autoscaler::REFUSED_FLAGS)
}

pub struct CompatFlags {
    /// Those of the audit flags that were given.
    audit: Vec<String>,
}

impl CompatFlags {
    pub fn audit_warning(&self) -> Option<String> {
        (!self.audit.is_empty()).then(|| {
            format!(
                "ignoring {}: Plimsoll writes no audit log and calls no audit webhook. The API \
                 server audits each request that it passes on; direct requests are not audited",
                self.audit.join(", ")
            )
        })
    }
}

impl Args for CompatFlags {
    fn augment_args(command: Command) -> Command {
        let ignored = (GO_FLAGS.into_iter())
            .chain([
                &cluster_autoscaler::TUNING,
                &cluster_autoscaler::FIXED_BEHAVIOUR,
            ])
            .flat_map(|it| it.bool_args().chain(it.value_args()));
        let refused = refused_flags()
            .map(|(name, why)| hidden_arg(name).help(format!("Rejected at startup: {why}")));
        command
            .args(ignored)
            .args(AUDIT.bool_args())
            .args((AUDIT.value_args().chain(refused)).map(|it| it.allow_hyphen_values(true)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CompatFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        if let Some((name, why)) = refused_flags().find(|(name, _)| matches.contains_id(name)) {
            let message = format!("--{name} is not supported: {why}");
            return Err(Error::raw(ErrorKind::InvalidValue, message));
        }
        let is_given = |name: &&str| matches.value_source(name) == Some(ValueSource::CommandLine);
        let given = AUDIT.names().filter(is_given);
        let audit = given.map(|name| format!("--{name}")).collect();
        Ok(Self { audit })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
