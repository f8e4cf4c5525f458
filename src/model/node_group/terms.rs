//! cluster-autoscaler's annotations on a node group.

use std::{collections::BTreeMap, fmt::Display, str::FromStr, time::Duration};

use super::Share;
use crate::model::{
    GoDuration, Name, Quantity, Resources, Taint, bare, scaling::Replicas,
    value::syntax::is_label_key,
};

const SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-";
const OPTION: &str = "cluster.x-k8s.io/autoscaling-options-";
const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io/";
/// Several times the labels of any node.
const MAX_VALUE_BYTES: usize = 16 * 1024;

/// On what terms a group may be resized, and what its nodes are said to be like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub min: Replicas,
    pub max: Replicas,
    pub threshold: Option<Share>,
    pub gpu_threshold: Option<Share>,
    pub unneeded_time: Option<Duration>,
    pub provision_time: Option<Duration>,
    /// An amount that is not declared is zero.
    pub capacity: Resources,
    pub gpu: Option<Name>,
    pub labels: Vec<(Name, Name)>,
    pub taints: Vec<Taint>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the annotation {annotation} is wrong: {problem}")]
pub struct Mistake {
    annotation: String,
    problem: String,
}

impl Terms {
    /// `None` for a group whose maximum is absent or zero.
    pub fn read(annotations: &BTreeMap<String, String>) -> Result<Option<Self>, Mistake> {
        let reader = |prefix| Reader {
            annotations,
            prefix,
        };
        let (size, option, declared) = (reader(SIZE), reader(OPTION), reader(CAPACITY));
        let Some(max) = size.read("max-size", count)?.filter(|max| *max > 0) else {
            return Ok(None);
        };
        let min = size.read("min-size", |text| {
            (Some(count(text)?).filter(|min| *min <= max)).ok_or("it is above the maximum")
        })?;
        let duration = |key| Ok(option.read(key, GoDuration::from_str)?.map(|it| it.0));
        let gpu = declared.read("gpu-type", key)?;
        Ok(Some(Self {
            min: min.unwrap_or(0),
            max,
            threshold: option.read("scaledownutilizationthreshold", str::parse)?,
            gpu_threshold: option.read("scaledowngpuutilizationthreshold", str::parse)?,
            unneeded_time: duration("scaledownunneededtime")?,
            provision_time: duration("maxnodeprovisiontime")?.filter(|it| !it.is_zero()),
            capacity: declared.capacity(gpu.as_deref())?,
            gpu,
            labels: (declared.read("labels", |it| list(it, label))?).unwrap_or_default(),
            taints: (declared.read("taints", |it| list(it, taint))?).unwrap_or_default(),
        }))
    }
}

struct Reader<'a> {
    annotations: &'a BTreeMap<String, String>,
    prefix: &'static str,
}

impl Reader<'_> {
    /// A blank value is an absent one.
    fn read<T, E: Display>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Mistake> {
        let annotation = format!("{}{key}", self.prefix);
        let text = self.annotations.get(&annotation).map_or("", |it| bare(it));
        let parsed = match text.len() {
            0 => Ok(None),
            1..=MAX_VALUE_BYTES => parse(text).map(Some).map_err(|it| it.to_string()),
            _ => Err(format!("it is longer than {MAX_VALUE_BYTES} bytes")),
        };
        parsed.map_err(|problem| Mistake {
            annotation,
            problem,
        })
    }

    fn capacity(&self, gpu: Option<&str>) -> Result<Resources, Mistake> {
        let amount = |text: &str| match text.parse::<Quantity>() {
            Ok(amount) if amount < Quantity::default() => Err("it is negative".to_owned()),
            parsed => parsed.map_err(|error| error.to_string()),
        };
        let plain = [
            ("cpu", "cpu"),
            ("memory", "memory"),
            ("ephemeral-disk", "ephemeral-storage"),
            ("maxPods", "pods"),
        ];
        let mut capacity = Resources::default();
        for (key, resource) in plain.into_iter().chain(gpu.map(|it| ("gpu-count", it))) {
            capacity.set(resource, self.read(key, amount)?.unwrap_or_default());
        }
        Ok(capacity)
    }
}

fn count(text: &str) -> Result<Replicas, &'static str> {
    let count = text.parse::<i32>().ok().and_then(|it| it.try_into().ok());
    count.ok_or("expected a whole number, 0 or more")
}

fn key(text: &str) -> Result<Name, String> {
    let key = Some(text.trim()).filter(|it| is_label_key(it));
    key.map(Name::from)
        .ok_or_else(|| format!("{text:?} is not a valid key"))
}

fn list<T>(text: &str, item: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let items = text.split([',', '\n']).map(bare);
    items.filter(|it| !it.is_empty()).map(item).collect()
}

fn label(text: &str) -> Result<(Name, Name), String> {
    let pair = text.split_once('=');
    let (name, value) = pair.ok_or_else(|| format!("{text:?} is not KEY=VALUE"))?;
    Ok((key(name)?, bare(value).into()))
}

fn taint(text: &str) -> Result<Taint, String> {
    let parts = text.rsplit_once(':');
    let (pair, effect) = parts.ok_or_else(|| format!("{text:?} is not KEY=VALUE:EFFECT"))?;
    let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(Taint {
        key: key(name)?,
        value: bare(value).into(),
        effect: (effect.parse()).map_err(|error| format!("in {text:?}, {error}"))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Milli;

    fn read(annotations: &[(&str, &str, &str)]) -> Result<Option<Terms>, Mistake> {
        let all = [(SIZE, "max-size", "5")].iter().chain(annotations);
        let whole =
            |(prefix, key, value): &(_, _, &str)| (format!("{prefix}{key}"), (*value).into());
        Terms::read(&all.map(whole).collect())
    }

    #[test]
    fn annotations_are_read_as_people_type_them() {
        let terms = |[min, share, time, cpu, labels, taints]: [&str; 6]| {
            let terms = read(&[
                (SIZE, "min-size", min),
                (OPTION, "scaledownutilizationthreshold", share),
                (OPTION, "scaledownunneededtime", time),
                (CAPACITY, "cpu", cpu),
                (CAPACITY, "gpu-type", "a.io/gpu"),
                (CAPACITY, "gpu-count", "2"),
                (CAPACITY, "labels", labels),
                (CAPACITY, "taints", taints),
            ]);
            terms.unwrap().unwrap()
        };
        let clean = terms([
            "1",
            "0.3",
            "90s",
            "4",
            "a=b,c=",
            "k=v:NoSchedule,j:NoExecute",
        ]);
        let typed = terms([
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
        assert_eq!(clean.capacity.other("a.io/gpu"), Milli(2000));
        assert_eq!(clean.taints[0].to_string(), "k=v:NoSchedule");
    }

    #[test]
    fn a_maximum_of_zero_opts_out_whatever_else_is_said() {
        let annotations = [(SIZE, "max-size", "0"), (CAPACITY, "cpu", "many")];
        assert_eq!(read(&annotations), Ok(None));
    }

    #[test]
    fn a_mistake_names_its_annotation() {
        let long = "a=b,".repeat(MAX_VALUE_BYTES);
        for wrong @ (prefix, key, _) in [
            (SIZE, "max-size", "-1"),
            (SIZE, "max-size", "4294967295"),
            (SIZE, "min-size", "6"),
            (OPTION, "scaledownutilizationthreshold", "50"),
            (OPTION, "maxnodeprovisiontime", "15"),
            (CAPACITY, "memory", "16GB"),
            (CAPACITY, "cpu", "-4"),
            (CAPACITY, "labels", "gpu"),
            (CAPACITY, "labels", &long),
            (CAPACITY, "taints", "gpu=true"),
        ] {
            let mistake = read(&[wrong]).unwrap_err();
            assert_eq!(mistake.annotation, format!("{prefix}{key}"));
        }
    }
}
