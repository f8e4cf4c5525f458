//! Lenient parsing of the scrape settings in `prometheus.io` annotations and Prometheus monitors.

use std::fmt;

use crate::model::{Name, trim_quotes};

const MAX_PATH_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Http,
    Https,
}

/// The settings of one endpoint, before its port is resolved against a pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ScrapeConfig {
    Valid {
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

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "http",
            Self::Https => "https",
        })
    }
}

impl ScrapeConfig {
    /// `None` unless the annotations opt in.
    pub fn from_annotations<'a>(
        annotations: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Option<Self> {
        let own: Vec<_> = annotations
            .filter_map(|(key, value)| {
                Some((key.strip_prefix("prometheus.io/")?, trim_quotes(value)))
            })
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
        let params = own
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix("param_")?, *value)));
        Some(Self::new(get("port"), get("scheme"), get("path"), params))
    }

    /// An empty value counts as unset.
    pub fn new<'a>(
        port: Option<&str>,
        scheme: Option<&str>,
        path: Option<&str>,
        params: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(params)
            .finish();
        let [port, scheme, path] =
            [port, scheme, path].map(|text| text.map(trim_quotes).filter(|it| !it.is_empty()));
        let parse = || {
            let scheme = match &*scheme.unwrap_or("http").to_ascii_lowercase() {
                "http" => Scheme::Http,
                "https" => Scheme::Https,
                _ => return Err("the scheme must be http or https"),
            };
            let mut path = format!("/{}", path.unwrap_or("metrics").trim_start_matches('/'));
            if !query.is_empty() {
                path.push(if path.contains('?') { '&' } else { '?' });
                path += &query;
            }
            if path.len() > MAX_PATH_BYTES || !path.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err("the path must be ASCII with no spaces, and at most 2 KiB");
            }
            Ok(Self::Valid {
                port: port.map(PortRef::parse).transpose()?,
                scheme,
                path: (*path).into(),
            })
        };
        parse().unwrap_or_else(|problem| Self::Malformed(problem.into()))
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
}
