//! Where a pod's metrics are: by its annotations, its Services', or a monitor.

use std::{fmt, sync::Arc};

use super::Missing;
use crate::model::{Labels, Name, Pod, Selector, bare};

const MAX_ENDPOINTS: usize = 8;
const MAX_PATH_BYTES: usize = 2048;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Http,
    Https,
}

/// What annotations or a monitor say, before the port is looked up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ScrapeHint {
    At {
        /// `None` means every port.
        port: Option<PortRef>,
        scheme: Scheme,
        path: Name,
    },
    Malformed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PortRef {
    Number(u16),
    Named(Name),
}

/// A TCP port of a container or, with a `PortRef`, of a Service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port<T = u16> {
    pub name: Option<Name>,
    pub target: T,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Service {
    pub namespace: Name,
    pub name: Name,
    pub labels: Labels,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub ports: Vec<Port<PortRef>>,
    pub hint: Option<ScrapeHint>,
}

/// A PodMonitor or a ServiceMonitor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monitor {
    pub namespace: Name,
    pub name: Name,
    pub target: MonitorTarget,
    /// `None` means all.
    pub namespaces: Option<Vec<Name>>,
    pub selector: Selector,
    pub hints: Vec<ScrapeHint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MonitorTarget {
    Pods,
    Services,
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Https {
            "https"
        } else {
            "http"
        })
    }
}

impl ScrapeHint {
    /// `None` unless the annotations opt in.
    pub fn from_annotations<'a>(
        annotations: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Option<Self> {
        let own: Vec<_> = annotations
            .filter_map(|(key, value)| Some((key.strip_prefix("prometheus.io/")?, bare(value))))
            .collect();
        let get = |name: &str| {
            own.iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| *value)
        };
        match &*get("scrape")?.to_ascii_lowercase() {
            "true" | "yes" | "on" | "1" => {}
            "false" | "no" | "off" | "0" | "" => return None,
            _ => {
                return Some(Self::Malformed(
                    "prometheus.io/scrape must be \"true\" or \"false\"".into(),
                ));
            }
        }
        let mut path = get("path")
            .filter(|path| !path.is_empty())
            .unwrap_or("/metrics")
            .to_owned();
        for (name, value) in own
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix("param_")?, value)))
        {
            path.push(if path.contains('?') { '&' } else { '?' });
            path += &form_urlencoded::Serializer::new(String::new())
                .append_pair(name, value)
                .finish();
        }
        Some(Self::new(get("port"), get("scheme"), Some(&path)))
    }

    /// An empty value is an absent one.
    pub fn new(port: Option<&str>, scheme: Option<&str>, path: Option<&str>) -> Self {
        let [port, scheme, path] =
            [port, scheme, path].map(|text| text.map(bare).filter(|it| !it.is_empty()));
        let parse = || {
            let scheme = match &*scheme.unwrap_or("http").to_ascii_lowercase() {
                "http" => Scheme::Http,
                "https" => Scheme::Https,
                _ => return Err("the scheme must be http or https"),
            };
            let path = format!("/{}", path.unwrap_or("metrics").trim_start_matches('/'));
            if path.len() > MAX_PATH_BYTES || !path.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err("the path must be ASCII with no spaces, and at most 2 KiB");
            }
            Ok(Self::At {
                port: port.map(PortRef::parse).transpose()?,
                scheme,
                path: (*path).into(),
            })
        };
        parse().unwrap_or_else(|mistake| Self::Malformed(mistake.into()))
    }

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
    fn parse(text: &str) -> Result<Self, &'static str> {
        let is_name = text.len() <= 63
            && text.contains(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        match text.parse() {
            Ok(number) if number > 0 => Ok(Self::Number(number)),
            _ if is_name => Ok(Self::Named((*text.to_ascii_lowercase()).into())),
            _ => Err("the port must be one number from 1 to 65535, or one port's name"),
        }
    }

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

impl Monitor {
    pub fn covers(&self, namespace: &Name) -> bool {
        self.namespaces
            .as_ref()
            .is_none_or(|names| names.contains(namespace))
    }

    pub fn selects(&self, target: MonitorTarget, labels: &Labels) -> bool {
        self.target == target && self.selector.matches(labels)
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
    let in_front = || {
        services.iter().filter(|it| {
            it.selector
                .as_ref()
                .is_some_and(|it| it.matches(&pod.labels))
        })
    };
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
