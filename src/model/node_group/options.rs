//! cluster-autoscaler's annotations on a node group.

use std::{collections::BTreeMap, fmt::Display, str::FromStr, time::Duration};

use super::Fraction;
use crate::model::{
    GoDuration, Name, Quantity, Resources, Taint, is_dns_subdomain, scaling::Replicas, trim_quotes,
    value::syntax::is_label_key,
};

const SIZE_PREFIX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-";
const OPTION_PREFIX: &str = "cluster.x-k8s.io/autoscaling-options-";
const CAPACITY_PREFIX: &str = "capacity.cluster-autoscaler.kubernetes.io/";
/// This is several times the size of any node's labels.
const MAX_VALUE_BYTES: usize = 16 * 1024;

/// A group's size limits and scaling options, and the declared properties of its nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeGroupOptions {
    pub min: Replicas,
    pub max: Replicas,
    pub threshold: Option<Fraction>,
    pub gpu_threshold: Option<Fraction>,
    pub unneeded_time: Option<Duration>,
    pub unready_time: Option<Duration>,
    pub provision_time: Option<Duration>,
    pub ignore_daemonsets_utilization: Option<bool>,
    /// An amount that is not declared is zero.
    pub capacity: Resources,
    pub gpu_resource: Option<Name>,
    pub labels: Vec<(Name, Name)>,
    pub taints: Vec<Taint>,
    /// Each CSI driver of a new node, with the number of volumes that it can attach.
    pub csi_drivers: Vec<(Name, u32)>,
    /// The DRA driver of a new node, with the number of its devices.
    pub dra_driver: Option<(Name, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {source_kind} {name} is wrong: {problem}")]
pub struct InvalidOption {
    source_kind: &'static str,
    name: String,
    problem: String,
}

impl NodeGroupOptions {
    /// `None` for a group whose maximum is absent or zero.
    pub fn from_annotations(
        annotations: &BTreeMap<String, String>,
    ) -> Result<Option<Self>, InvalidOption> {
        let reader = |prefix| OptionParser {
            source_kind: "annotation",
            values: annotations,
            prefix,
        };
        let (size, option, declared) = (
            reader(SIZE_PREFIX),
            reader(OPTION_PREFIX),
            reader(CAPACITY_PREFIX),
        );
        let Some(max) = size.read("max-size", parse_count)?.filter(|max| *max > 0) else {
            return Ok(None);
        };
        let min = size.read("min-size", |text| {
            (Some(parse_count(text)?).filter(|min| *min <= max)).ok_or("it is above the maximum")
        })?;
        let gpu = declared.read("gpu-type", parse_label_key)?;
        Ok(Some(Self {
            min: min.unwrap_or(0),
            max,
            csi_drivers: (declared.read("csi-driver", |it| parse_list(it, parse_attach_limit))?)
                .unwrap_or_default(),
            dra_driver: declared.read_dra_driver()?,
            capacity: declared.read_capacity(gpu.as_deref())?,
            gpu_resource: gpu,
            labels: (declared.read("labels", |it| parse_list(it, parse_label))?)
                .unwrap_or_default(),
            taints: (declared.read("taints", |it| parse_list(it, parse_taint))?)
                .unwrap_or_default(),
            ..option.read_autoscaling_options()?
        }))
    }
}

/// Reads the annotations or tags that have one prefix.
pub(super) struct OptionParser<'a> {
    pub source_kind: &'static str,
    pub values: &'a BTreeMap<String, String>,
    pub prefix: &'a str,
}

impl OptionParser<'_> {
    /// A blank value counts as unset.
    pub fn read<T, E: Display>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, InvalidOption> {
        let name = format!("{}{key}", self.prefix);
        let text = self.values.get(&name).map_or("", |it| trim_quotes(it));
        let parsed = match text.len() {
            0 => Ok(None),
            1..=MAX_VALUE_BYTES => parse(text).map(Some).map_err(|it| it.to_string()),
            _ => Err(format!("it is longer than {MAX_VALUE_BYTES} bytes")),
        };
        parsed.map_err(|problem| self.invalid(key, problem))
    }

    pub fn invalid(&self, key: &str, problem: String) -> InvalidOption {
        InvalidOption {
            source_kind: self.source_kind,
            name: format!("{}{key}", self.prefix),
            problem,
        }
    }

    /// The options that override a flag, which have the same names for every provider.
    pub fn read_autoscaling_options(&self) -> Result<NodeGroupOptions, InvalidOption> {
        let duration = |key| Ok(self.read(key, GoDuration::from_str)?.map(|it| it.0));
        Ok(NodeGroupOptions {
            threshold: self.read("scaledownutilizationthreshold", str::parse)?,
            gpu_threshold: self.read("scaledowngpuutilizationthreshold", str::parse)?,
            unneeded_time: duration("scaledownunneededtime")?,
            unready_time: duration("scaledownunreadytime")?,
            provision_time: duration("maxnodeprovisiontime")?.filter(|it| !it.is_zero()),
            ignore_daemonsets_utilization: self.read("ignoredaemonsetsutilization", parse_bool)?,
            ..NodeGroupOptions::default()
        })
    }

    fn read_dra_driver(&self) -> Result<Option<(Name, u32)>, InvalidOption> {
        let Some(driver) = self.read("dra-driver", parse_driver_name)? else {
            return Ok(None);
        };
        Ok(Some(driver).zip(self.read("gpu-count", parse_count)?))
    }

    fn read_capacity(&self, gpu: Option<&str>) -> Result<Resources, InvalidOption> {
        let plain = [
            ("cpu", "cpu"),
            ("memory", "memory"),
            ("ephemeral-disk", "ephemeral-storage"),
            ("maxPods", "pods"),
        ];
        let mut capacity = Resources::default();
        for (key, resource) in plain.into_iter().chain(gpu.map(|it| ("gpu-count", it))) {
            capacity.set(resource, self.read(key, parse_amount)?.unwrap_or_default());
        }
        Ok(capacity)
    }
}

pub(super) fn parse_count(text: &str) -> Result<Replicas, &'static str> {
    let count = text.parse::<i32>().ok().and_then(|it| it.try_into().ok());
    count.ok_or("expected a whole number, 0 or more")
}

pub(super) fn parse_amount(text: &str) -> Result<Quantity, String> {
    match text.parse::<Quantity>() {
        Ok(amount) if amount < Quantity::default() => Err("it is negative".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

/// Takes the spellings of Go's `ParseBool`.
fn parse_bool(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("expected true or false"),
    }
}

fn parse_driver_name(text: &str) -> Result<Name, String> {
    let name = Some(text.trim()).filter(|it| is_dns_subdomain(&it.to_ascii_lowercase()));
    name.map(Name::from)
        .ok_or_else(|| format!("{text:?} is not a driver's name"))
}

fn parse_attach_limit(text: &str) -> Result<(Name, u32), String> {
    let pair = text.split_once('=');
    let (driver, limit) = pair.ok_or_else(|| format!("{text:?} is not DRIVER=COUNT"))?;
    Ok((parse_driver_name(driver)?, parse_count(trim_quotes(limit))?))
}

pub fn parse_label_key(text: &str) -> Result<Name, String> {
    let key = Some(trim_quotes(text)).filter(|it| is_label_key(it));
    key.map(Name::from)
        .ok_or_else(|| format!("{text:?} is not a valid key, such as example.com/starting"))
}

fn parse_list<T>(text: &str, item: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let items = text.split([',', '\n']).map(trim_quotes);
    items.filter(|it| !it.is_empty()).map(item).collect()
}

fn parse_label(text: &str) -> Result<(Name, Name), String> {
    let pair = text.split_once('=');
    let (name, value) = pair.ok_or_else(|| format!("{text:?} is not KEY=VALUE"))?;
    Ok((parse_label_key(name)?, trim_quotes(value).into()))
}

pub(super) fn parse_taint(text: &str) -> Result<Taint, String> {
    let parts = text.rsplit_once(':');
    let (pair, effect) = parts.ok_or_else(|| format!("{text:?} is not KEY=VALUE:EFFECT"))?;
    let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(Taint {
        key: parse_label_key(name)?,
        value: trim_quotes(value).into(),
        effect: (effect.parse()).map_err(|error| format!("in {text:?}, {error}"))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Milli;

    fn read(annotations: &[(&str, &str, &str)]) -> Result<Option<NodeGroupOptions>, InvalidOption> {
        let all = [(SIZE_PREFIX, "max-size", "5")].iter().chain(annotations);
        let whole =
            |(prefix, key, value): &(_, _, &str)| (format!("{prefix}{key}"), (*value).into());
        NodeGroupOptions::from_annotations(&all.map(whole).collect())
    }

    #[test]
    fn annotations_are_read_as_people_type_them() {
        let options = |[min, share, time, cpu, labels, taints]: [&str; 6]| {
            let options = read(&[
                (SIZE_PREFIX, "min-size", min),
                (OPTION_PREFIX, "scaledownutilizationthreshold", share),
                (OPTION_PREFIX, "scaledownunneededtime", time),
                (CAPACITY_PREFIX, "cpu", cpu),
                (CAPACITY_PREFIX, "gpu-type", "a.io/gpu"),
                (CAPACITY_PREFIX, "gpu-count", "2"),
                (CAPACITY_PREFIX, "labels", labels),
                (CAPACITY_PREFIX, "taints", taints),
            ]);
            options.unwrap().unwrap()
        };
        let clean = options([
            "1",
            "0.3",
            "90s",
            "4",
            "a=b,c=",
            "k=v:NoSchedule,j:NoExecute",
        ]);
        let typed = options([
            "\"1\"\r\n",
            " 30 % ",
            "1M30S",
            "'4000m'",
            "a = b,\r\nc=\"\",",
            " k=v: noschedule\r\nj:NoExecute\r\n",
        ]);
        assert_eq!(clean, typed);
        assert_eq!((clean.min, clean.max), (1, 5));
        assert_eq!(clean.threshold.unwrap().to_string(), "30 %");
        assert_eq!(clean.capacity.cpu, Milli(4000));
        assert_eq!(clean.capacity.scalar("a.io/gpu"), Milli(2000));
        assert_eq!(clean.taints[0].to_string(), "k=v:NoSchedule");
    }

    #[test]
    fn drivers_and_further_options_are_read() {
        let options = read(&[
            (OPTION_PREFIX, "scaledownunreadytime", "5m"),
            (OPTION_PREFIX, "ignoredaemonsetsutilization", "True"),
            (CAPACITY_PREFIX, "csi-driver", "a.io=25, b.io = 16"),
            (CAPACITY_PREFIX, "dra-driver", "gpu.a.io"),
            (CAPACITY_PREFIX, "gpu-count", "2"),
        ]);
        let options = options.unwrap().unwrap();
        assert_eq!(options.unready_time, Some(Duration::from_mins(5)));
        assert_eq!(options.ignore_daemonsets_utilization, Some(true));
        assert_eq!(
            options.csi_drivers,
            [("a.io".into(), 25), ("b.io".into(), 16)]
        );
        assert_eq!(options.dra_driver, Some(("gpu.a.io".into(), 2)));
    }

    #[test]
    fn a_maximum_of_zero_opts_out_whatever_else_is_said() {
        let annotations = [
            (SIZE_PREFIX, "max-size", "0"),
            (CAPACITY_PREFIX, "cpu", "many"),
        ];
        assert_eq!(read(&annotations), Ok(None));
    }

    #[test]
    fn an_error_names_its_annotation() {
        let long = "a=b,".repeat(MAX_VALUE_BYTES);
        for wrong @ (prefix, key, _) in [
            (SIZE_PREFIX, "max-size", "-1"),
            (SIZE_PREFIX, "max-size", "4294967295"),
            (SIZE_PREFIX, "min-size", "6"),
            (OPTION_PREFIX, "scaledownutilizationthreshold", "50"),
            (OPTION_PREFIX, "maxnodeprovisiontime", "15"),
            (CAPACITY_PREFIX, "memory", "16GB"),
            (CAPACITY_PREFIX, "cpu", "-4"),
            (CAPACITY_PREFIX, "csi-driver", "a.io"),
            (CAPACITY_PREFIX, "labels", "gpu"),
            (CAPACITY_PREFIX, "labels", &long),
            (CAPACITY_PREFIX, "taints", "gpu=true"),
        ] {
            let error = read(&[wrong]).unwrap_err();
            assert_eq!(error.name, format!("{prefix}{key}"));
        }
    }
}
