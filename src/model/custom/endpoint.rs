//! Where a pod's metrics are: by its annotations, its Services', or a monitor.

use std::sync::Arc;

use super::{Missing, Monitor, MonitorTarget, Port, PortRef, Scheme, ScrapeHint, Service};
use crate::model::{Name, Pod};

const MAX_ENDPOINTS: usize = 8;

/// A page on a pod. The host is always the pod's own address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodEndpoint {
    pub scheme: Scheme,
    pub port: u16,
    /// With any query.
    pub path: Name,
    /// No port was named, and this is one of those that the pod has.
    pub is_guess: bool,
}

impl ScrapeHint {
    /// The pages meant on `pod`, reached through `service` if the hint is a Service's.
    fn resolve(&self, pod: &Pod, service: Option<&Service>) -> Result<Vec<PodEndpoint>, String> {
        let (port, scheme, path) = match self {
            Self::At { port, scheme, path } => (port, *scheme, path),
            Self::Malformed(mistake) => return Err(mistake.clone()),
        };
        let ports: Vec<u16> = match (port, service) {
            (None, None) => pod.ports.iter().map(|port| port.target).collect(),
            (None, Some(service)) => service
                .ports
                .iter()
                .filter_map(|port| port.target.on(pod))
                .collect(),
            (Some(port), _) => {
                let is_meant = |it: &&Port<PortRef>| matches!(port, PortRef::Named(name) if it.name.as_ref() == Some(name));
                let through = service.and_then(|service| service.ports.iter().find(is_meant));
                through
                    .map_or(port, |it| &it.target)
                    .on(pod)
                    .into_iter()
                    .collect()
            }
        };
        match (port, &ports[..]) {
            (Some(PortRef::Named(name)), []) => {
                Err(format!("the pod has no TCP port named {name}"))
            }
            (_, []) => Err("no port is given, and none is declared".into()),
            _ => Ok(ports
                .into_iter()
                .map(|number| PodEndpoint {
                    is_guess: port.is_none(),
                    scheme,
                    port: number,
                    path: path.clone(),
                })
                .collect()),
        }
    }
}

impl PortRef {
    fn on(&self, pod: &Pod) -> Option<u16> {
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

/// The pages of `pod`, given the Services and monitors of its namespace. Never empty.
///
/// A port belongs to the first source that names it, so that no page is counted twice.
pub fn endpoints_of(
    pod: &Pod,
    services: &[Arc<Service>],
    monitors: &[Arc<Monitor>],
) -> Result<Vec<PodEndpoint>, Missing> {
    let in_front = || services.iter().filter(|it| it.selects(pod));
    let mut sources: Vec<(&[ScrapeHint], Option<&Service>)> = Vec::new();
    sources.extend(
        pod.hint
            .as_deref()
            .map(|hint| (std::slice::from_ref(hint), None)),
    );
    sources.extend(in_front().map(|service| (service.hint.as_slice(), Some(&**service))));
    for monitor in monitors {
        if monitor.selects(MonitorTarget::Pods, &pod.labels) {
            sources.push((&monitor.hints, None));
        }
        let watched =
            in_front().filter(|service| monitor.selects(MonitorTarget::Services, &service.labels));
        sources.extend(watched.map(|service| (&monitor.hints[..], Some(&**service))));
    }

    let (mut endpoints, mut reason) = (Vec::<PodEndpoint>::new(), None);
    for (hints, service) in sources {
        let taken: Vec<_> = endpoints.iter().map(|endpoint| endpoint.port).collect();
        let resolved = hints.iter().filter_map(|hint| {
            hint.resolve(pod, service)
                .map_err(|mistake| reason = reason.take().or(Some(mistake)))
                .ok()
        });
        for endpoint in resolved.flatten() {
            if endpoints.len() < MAX_ENDPOINTS
                && !taken.contains(&endpoint.port)
                && !endpoints.contains(&endpoint)
            {
                endpoints.push(endpoint);
            }
        }
    }
    if endpoints.is_empty() {
        return Err(reason.map_or(Missing::NoAnnotation, Missing::BadAnnotation));
    }
    Ok(endpoints)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Selector;

    fn hint(annotations: &[(&str, &str)]) -> Option<ScrapeHint> {
        let keys: Vec<_> = annotations
            .iter()
            .map(|(key, _)| format!("prometheus.io/{key}"))
            .collect();
        ScrapeHint::from_annotations(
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
            hint: hint(annotations).map(Arc::new),
            ..Pod::default()
        }
    }

    fn urls(pod: &Pod, services: &[Arc<Service>], monitors: &[Arc<Monitor>]) -> String {
        match endpoints_of(pod, services, monitors) {
            Ok(all) => all
                .iter()
                .map(|it| format!("{}:{}{}", it.scheme, it.port, it.path))
                .collect::<Vec<_>>()
                .join(" "),
            Err(missing) => missing.to_string(),
        }
    }

    #[test]
    fn annotations_work_as_people_type_them_or_name_the_mistake() {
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
    fn services_and_monitors_add_pages_but_never_repeat_a_port() {
        let service = Arc::new(Service {
            selector: Some(Selector::default()),
            ports: vec![Port {
                name: Some("metrics".into()),
                target: PortRef::Named("stats".into()),
            }],
            hint: hint(&[("scrape", "true"), ("port", "9153")]),
            ..Service::default()
        });
        let monitor = Arc::new(Monitor {
            namespace: "a".into(),
            name: "m".into(),
            target: MonitorTarget::Services,
            namespaces: None,
            selector: Selector::default(),
            hints: vec![ScrapeHint::new(Some("metrics"), None, Some("/m"))],
        });
        let (services, monitors) = ([service], [monitor]);
        assert_eq!(
            urls(&pod(&[]), &services, &monitors),
            "http:9153/metrics http:9090/m"
        );
        let annotated = pod(&[("scrape", "true"), ("port", "9090")]);
        assert_eq!(
            urls(&annotated, &services, &monitors),
            "http:9090/metrics http:9153/metrics"
        );
    }
}
