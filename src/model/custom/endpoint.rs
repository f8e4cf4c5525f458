//! Discovers a pod's metrics endpoints from its annotations, its Services and Prometheus monitors.

use std::{fmt, sync::Arc};

use super::{
    MissingReason, MonitorTarget, Port, PortRef, PrometheusMonitor, Scheme, ScrapeConfig, Service,
};
use crate::model::{Name, Pod};

const MAX_ENDPOINTS: usize = 8;

/// A metrics endpoint of a pod. The host is always the pod's own address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodEndpoint {
    pub scheme: Scheme,
    pub port: u16,
    /// Includes the query string, if any.
    pub path: Name,
    /// No port was configured, so each of the pod's ports is tried.
    pub is_port_guessed: bool,
    pub source: EndpointSource,
}

/// The object that configures an endpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum EndpointSource {
    #[default]
    Pod,
    Service(Name),
    Monitor {
        target: MonitorTarget,
        namespace: Name,
        name: Name,
        ignored_fields: Vec<&'static str>,
    },
}

impl EndpointSource {
    fn from_monitor(monitor: &PrometheusMonitor) -> Self {
        Self::Monitor {
            target: monitor.target,
            namespace: monitor.namespace.clone(),
            name: monitor.name.clone(),
            ignored_fields: monitor.ignored_fields.clone(),
        }
    }

    pub fn ignored_fields(&self) -> &[&'static str] {
        match self {
            Self::Monitor { ignored_fields, .. } => ignored_fields,
            Self::Pod | Self::Service(_) => &[],
        }
    }
}

impl fmt::Display for EndpointSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod => f.write_str("the pod's annotations"),
            Self::Service(name) => write!(f, "Service {name}"),
            Self::Monitor {
                target,
                namespace,
                name,
                ..
            } => {
                let kind = match target {
                    MonitorTarget::Pods => "PodMonitor",
                    MonitorTarget::Services => "ServiceMonitor",
                };
                write!(f, "{kind} {namespace}/{name}")
            }
        }
    }
}

impl PodEndpoint {
    fn has_same_url(&self, other: &Self) -> bool {
        (self.scheme, self.port, &self.path) == (other.scheme, other.port, &other.path)
    }
}

impl ScrapeConfig {
    /// `service` is given if the scrape config came from a Service or a ServiceMonitor.
    fn resolve_endpoints(
        &self,
        pod: &Pod,
        service: Option<&Service>,
        source: &EndpointSource,
    ) -> Result<Vec<PodEndpoint>, String> {
        let (port, scheme, path) = match self {
            Self::Valid { port, scheme, path } => (port, *scheme, path),
            Self::Malformed(problem) => return Err(problem.clone()),
        };
        let ports: Vec<u16> = match (port, service) {
            (None, None) => pod.ports.iter().map(|port| port.target).collect(),
            (None, Some(service)) => service
                .ports
                .iter()
                .filter_map(|port| port.target.resolve_on_pod(pod))
                .collect(),
            (Some(port), _) => {
                let is_port = |it: &&Port<PortRef>| matches!(port, PortRef::Named(name) if it.name.as_ref() == Some(name));
                let through = service.and_then(|service| service.ports.iter().find(is_port));
                through
                    .map_or(port, |it| &it.target)
                    .resolve_on_pod(pod)
                    .into_iter()
                    .collect()
            }
        };
        match (port, &ports[..]) {
            (Some(PortRef::Named(name)), []) => {
                Err(format!("the pod has no TCP port named {name}"))
            }
            (_, []) => Err("no port is given, and the pod declares none".into()),
            _ => Ok(ports
                .into_iter()
                .map(|number| PodEndpoint {
                    is_port_guessed: port.is_none(),
                    scheme,
                    port: number,
                    path: path.clone(),
                    source: source.clone(),
                })
                .collect()),
        }
    }
}

impl PortRef {
    fn resolve_on_pod(&self, pod: &Pod) -> Option<u16> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Named(name) => Some(
                pod.ports
                    .iter()
                    .find(|it| it.name.as_ref() == Some(name))?
                    .target,
            ),
        }
    }
}

/// `services` and `monitors` are those of the pod's namespace. An `Ok` result is never empty.
///
/// Each URL is listed once, with the first source that configures it. Configured ports come before
/// guessed ones, so that guesses do not use up the limit.
pub fn discover_endpoints(
    pod: &Pod,
    services: &[Arc<Service>],
    monitors: &[Arc<PrometheusMonitor>],
) -> Result<Vec<PodEndpoint>, MissingReason> {
    let selecting = || services.iter().filter(|it| it.selects_pod(pod));
    let (mut named, mut guessed) = (Vec::<PodEndpoint>::new(), Vec::new());
    let mut reason = None;
    let mut add = |configs: &[ScrapeConfig], service: Option<&Service>, source: EndpointSource| {
        let resolved = configs.iter().filter_map(|config| {
            config
                .resolve_endpoints(pod, service, &source)
                .map_err(|problem| {
                    reason.get_or_insert_with(|| format!("{problem} (in {source})"));
                })
                .ok()
        });
        for endpoint in resolved.flatten() {
            push_if_new_url(
                if endpoint.is_port_guessed {
                    &mut guessed
                } else {
                    &mut named
                },
                endpoint,
            );
        }
    };
    if let Some(config) = pod.scrape_config.as_deref() {
        add(std::slice::from_ref(config), None, EndpointSource::Pod);
    }
    for service in selecting() {
        let source = EndpointSource::Service(service.name.clone());
        add(service.scrape_config.as_slice(), Some(service), source);
    }
    for monitor in monitors {
        if monitor.selects(MonitorTarget::Pods, &pod.labels) {
            add(
                &monitor.scrape_configs,
                None,
                EndpointSource::from_monitor(monitor),
            );
        }
        for service in selecting().filter(|it| monitor.selects(MonitorTarget::Services, &it.labels))
        {
            add(
                &monitor.scrape_configs,
                Some(service),
                EndpointSource::from_monitor(monitor),
            );
        }
    }

    let mut endpoints = named;
    for endpoint in guessed {
        push_if_new_url(&mut endpoints, endpoint);
    }
    if endpoints.is_empty() {
        return Err(reason.map_or(MissingReason::NoAnnotation, MissingReason::BadAnnotation));
    }
    Ok(endpoints)
}

fn push_if_new_url(endpoints: &mut Vec<PodEndpoint>, endpoint: PodEndpoint) {
    if endpoints.len() < MAX_ENDPOINTS && !endpoints.iter().any(|it| it.has_same_url(&endpoint)) {
        endpoints.push(endpoint);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Selector;

    fn config(annotations: &[(&str, &str)]) -> Option<ScrapeConfig> {
        let keys: Vec<_> = annotations
            .iter()
            .map(|(key, _)| format!("prometheus.io/{key}"))
            .collect();
        ScrapeConfig::from_annotations(
            keys.iter()
                .zip(annotations)
                .map(|(key, (_, value))| (&**key, *value)),
        )
    }

    fn pod(annotations: &[(&str, &str)]) -> Pod {
        let port = |name: &str, target| Port {
            name: Some(name.into()),
            target,
        };
        let ports = [port("web", 8080), port("stats", 9090)].into();
        Pod {
            ports,
            scrape_config: config(annotations).map(Arc::new),
            ..Pod::default()
        }
    }

    fn urls(pod: &Pod, services: &[Arc<Service>], monitors: &[Arc<PrometheusMonitor>]) -> String {
        match discover_endpoints(pod, services, monitors) {
            Ok(all) => all
                .iter()
                .map(|it| format!("{}:{}{}", it.scheme, it.port, it.path))
                .collect::<Vec<_>>()
                .join(" "),
            Err(missing) => missing.to_string(),
        }
    }

    #[test]
    fn annotations_work_as_people_type_them_or_name_the_invalid_value() {
        let on = ("scrape", "true");
        for (annotations, expected) in [
            (&[on][..], "http:8080/metrics http:9090/metrics"),
            (
                &[
                    ("scrape", " True\r\n"),
                    ("port", "'9100'"),
                    ("path", "x/y"),
                    ("scheme", "HTTPS"),
                ],
                "https:9100/x/y",
            ),
            (
                &[on, ("port", "Stats"), ("path", ""), ("param_a", "b c&")],
                "http:9090/metrics?a=b+c%26",
            ),
            (&[("scrape", "false")], "no annotation"),
            (&[("scrape", "ture")], "must be \"true\" or \"false\""),
            (&[on, ("port", "80,81")], "one number"),
            (&[on, ("port", "99999")], "one number"),
            (&[on, ("port", "admin")], "no TCP port named admin"),
            (&[on, ("path", "/a b")], "no spaces"),
            (&[on, ("scheme", "ftp")], "http or https"),
        ] {
            let found = urls(&pod(annotations), &[], &[]);
            assert!(found.contains(expected), "{annotations:?}: {found}");
        }
    }

    #[test]
    fn services_and_monitors_add_endpoints_but_never_repeat_a_url() {
        let service = Arc::new(Service {
            selector: Some(Selector::default()),
            ports: vec![Port {
                name: Some("metrics".into()),
                target: PortRef::Named("stats".into()),
            }],
            scrape_config: config(&[("scrape", "true"), ("port", "9153")]),
            ..Service::default()
        });
        let monitor = Arc::new(PrometheusMonitor {
            namespace: "a".into(),
            name: "m".into(),
            target: MonitorTarget::Services,
            namespaces: None,
            selector: Selector::default(),
            scrape_configs: vec![ScrapeConfig::new(Some("metrics"), None, Some("/m"), [])],
            ignored_fields: Vec::new(),
        });
        let (services, monitors) = ([service], [monitor]);
        assert_eq!(
            urls(&pod(&[]), &services, &monitors),
            "http:9153/metrics http:9090/m"
        );
        let annotated = pod(&[("scrape", "true"), ("port", "9090")]);
        assert_eq!(
            urls(&annotated, &services, &monitors),
            "http:9090/metrics http:9153/metrics http:9090/m"
        );
        let named_twice = pod(&[("scrape", "true"), ("port", "9153")]);
        assert_eq!(urls(&named_twice, &services, &[]), "http:9153/metrics");
    }
}
