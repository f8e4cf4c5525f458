//! The drain controller's flags. The last two are k8s-node-termination-handler's.

use std::{num::NonZero, time::Duration};

use clap::Args;

use crate::{
    cli::go_flags::{parse_duration, parse_object_name},
    model::Name,
    policy::drain::DrainConfig,
};

#[derive(Args)]
#[command(next_help_heading = "Draining nodes")]
pub struct DrainFlags {
    /// How long before a node's termination deadline its drain starts.
    ///
    /// The deadline is the Node's `plimsoll.dev/terminates-at` annotation.
    #[arg(long, default_value = "1h", value_parser = parse_lead_time, value_name = "DURATION")]
    drain_lead: Duration,

    /// The maximum number of nodes that are drained at the same time.
    ///
    /// A drain whose deadline is near starts regardless of this limit.
    #[arg(long, default_value = "1", value_name = "NUMBER")]
    max_concurrent_drains: NonZero<usize>,

    /// The time before the deadline that is reserved for stopping `kube-system` and DaemonSet pods.
    ///
    /// k8s-node-termination-handler has the same flag, with a default of `30s`.
    #[arg(long, default_value = "5s", value_parser = parse_duration, value_name = "DURATION")]
    system_pod_grace_period: Duration,

    /// The pods that a drain does not remove, separated by commas.
    ///
    /// Write each as `NAMESPACE/NAME`, or as `NAME:NAMESPACE` like the same flag of
    /// k8s-node-termination-handler.
    #[arg(long, value_delimiter = ',', value_parser = parse_pod_name, value_name = "PODS")]
    exclude_pods: Vec<Option<(Name, Name)>>,
}

impl DrainFlags {
    pub fn to_config(&self, home: &str) -> DrainConfig {
        DrainConfig {
            lead_time: self.drain_lead,
            max_concurrent: self.max_concurrent_drains.get(),
            system_grace: self.system_pod_grace_period,
            excluded: self.exclude_pods.iter().flatten().cloned().collect(),
            own_namespace: home.into(),
        }
    }
}

fn parse_lead_time(text: &str) -> Result<Duration, &'static str> {
    Some(parse_duration(text)?)
        .filter(|it| !it.is_zero())
        .ok_or("must be more than 0s, or no pod would have time to stop")
}

/// The namespace and the name. `None` for the blank that an empty list or a last comma leaves.
fn parse_pod_name(text: &str) -> Result<Option<(Name, Name)>, &'static str> {
    let (namespace, name) = match (text.split_once('/'), text.split_once(':')) {
        (Some((namespace, name)), _) | (_, Some((name, namespace))) => (namespace, name),
        _ if text.trim().is_empty() => return Ok(None),
        _ => return Err("expected NAME:NAMESPACE or NAMESPACE/NAME"),
    };
    let checked = |text| parse_object_name(text).map(|it| Name::from(&*it));
    Ok(Some((checked(namespace)?, checked(name)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_named_in_either_form() {
        for text in ["proxy:ops", " Ops / proxy\r"] {
            assert_eq!(
                parse_pod_name(text),
                Ok(Some(("ops".into(), "proxy".into())))
            );
        }
        assert_eq!(parse_pod_name(" "), Ok(None));
        for text in ["proxy", "a:b:c", "a/b:c", "/proxy"] {
            assert!(parse_pod_name(text).is_err(), "{text}");
        }
    }
}
