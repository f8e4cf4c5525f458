//! cluster-proportional-autoscaler's parameters, and the size of a cluster.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Replicas;
use crate::model::{Milli, Node};

#[derive(Clone, Debug, PartialEq)]
pub struct ProportionalParams {
    pub mode: ProportionalMode,
    pub includes_unschedulable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProportionalMode {
    /// At least one of the two ratios is set.
    Linear {
        cores_per_replica: Option<f64>,
        nodes_per_replica: Option<f64>,
        min: Replicas,
        max: Option<Replicas>,
        prevents_single_point_of_failure: bool,
    },
    /// Maps thresholds to replica counts. At least one of the two maps has an entry.
    Ladder {
        cores: BTreeMap<u32, Replicas>,
        nodes: BTreeMap<u32, Replicas>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClusterSize {
    pub nodes: u32,
    pub cores: u32,
}

impl ProportionalParams {
    /// Reads a ConfigMap's data. Also returns the unknown keys.
    pub fn from_config_map(data: &BTreeMap<String, String>) -> Result<(Self, Vec<String>), String> {
        let [(mode, text)] = data.iter().collect::<Vec<_>>()[..] else {
            return Err(format!(
                "it must have one key, linear or ladder, but has {}",
                data.len()
            ));
        };
        let params = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        Self::parse(
            mode,
            &params.map_err(|error| format!("{mode:?} is not JSON: {error}"))?,
        )
    }

    pub fn parse(mode: &str, params: &Value) -> Result<(Self, Vec<String>), String> {
        let mut params = ParamsParser::new(params)?;
        let rule = match &*mode.to_ascii_lowercase() {
            "linear" => params.parse_linear()?,
            "ladder" => params.parse_ladder()?,
            _ => return Err(format!("the key must be linear or ladder, not {mode:?}")),
        };
        let includes_unschedulable = params.take_bool("includeUnschedulableNodes")?;
        let term = Self {
            mode: rule,
            includes_unschedulable,
        };
        Ok((term, params.into_unknown_keys()))
    }

    /// Cores are allocatable ones, summed and then rounded up.
    pub fn cluster_size(&self, nodes: impl Iterator<Item: AsRef<Node>>) -> ClusterSize {
        let counted =
            nodes.filter(|node| self.includes_unschedulable || node.as_ref().is_schedulable());
        let add = |(count, cpu): (u32, Milli), node: &Node| (count + 1, cpu + node.allocatable.cpu);
        let (nodes, cpu) = counted.fold((0, Milli(0)), |sums, node| add(sums, node.as_ref()));
        ClusterSize {
            nodes,
            cores: (cpu.0.unsigned_abs().div_ceil(1000).try_into()).unwrap_or(u32::MAX),
        }
    }
}

/// Holds the keys that are not read yet. As in Go's JSON decoder, their case does not matter.
struct ParamsParser<'a>(BTreeMap<String, (&'a str, &'a Value)>);

impl<'a> ParamsParser<'a> {
    fn new(params: &'a Value) -> Result<Self, String> {
        let mut all = BTreeMap::new();
        for (key, value) in params
            .as_object()
            .ok_or("the parameters must be a JSON object")?
        {
            if all
                .insert(key.trim().to_ascii_lowercase(), (&**key, value))
                .is_some()
            {
                return Err(format!("{key:?} is given twice"));
            }
        }
        Ok(Self(all))
    }

    /// The keys keep their original case.
    fn into_unknown_keys(self) -> Vec<String> {
        let unread = self.0.into_values();
        unread.map(|(key, _)| key.to_owned()).collect()
    }

    fn take_value<T>(
        &mut self,
        key: &str,
        expected: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let given = self
            .0
            .remove(&key.to_ascii_lowercase())
            .filter(|(_, value)| !value.is_null());
        given
            .map(|(_, value)| read(value).ok_or_else(|| format!("{key} must be {expected}")))
            .transpose()
    }

    fn take_bool(&mut self, key: &str) -> Result<bool, String> {
        let read = |value: &Value| {
            value
                .as_bool()
                .or_else(|| value.as_str()?.trim().to_ascii_lowercase().parse().ok())
        };
        Ok(self
            .take_value(key, "true or false", read)?
            .unwrap_or(false))
    }

    fn parse_linear(&mut self) -> Result<ProportionalMode, String> {
        let mut ratio = |key| {
            self.take_value(key, "a number of 0 or more", parse_non_negative)
                .map(|it| it.filter(|it| *it > 0.0))
        };
        let (cores_per_replica, nodes_per_replica) =
            (ratio("coresPerReplica")?, ratio("nodesPerReplica")?);
        if cores_per_replica.or(nodes_per_replica).is_none() {
            return Err("linear needs coresPerReplica or nodesPerReplica above 0".into());
        }
        let mut bound = |key| {
            self.take_value(key, "a whole number of 0 or more", parse_count)
                .map(|it| it.filter(|it| *it > 0))
        };
        let (min, max) = (bound("min")?.unwrap_or(1), bound("max")?);
        if max.is_some_and(|max| max < min) {
            return Err("max must not be below min".into());
        }
        let prevents_single_point_of_failure = self.take_bool("preventSinglePointFailure")?;
        Ok(ProportionalMode::Linear {
            cores_per_replica,
            nodes_per_replica,
            min,
            max,
            prevents_single_point_of_failure,
        })
    }

    /// An empty ladder would mean zero replicas, which a misspelt key must never cause.
    fn parse_ladder(&mut self) -> Result<ProportionalMode, String> {
        let rung = |pair: &Value| match &pair.as_array()?[..] {
            [threshold, replicas] => parse_count(threshold).zip(parse_count(replicas)),
            _ => None,
        };
        let mut rungs = |key| {
            let read = |list: &Value| {
                list.as_array()?
                    .iter()
                    .map(rung)
                    .collect::<Option<BTreeMap<_, _>>>()
            };
            self.take_value(
                key,
                "a list of [threshold, replicas] pairs of whole numbers",
                read,
            )
            .map(Option::unwrap_or_default)
        };
        let (cores, nodes) = (rungs("coresToReplicas")?, rungs("nodesToReplicas")?);
        if cores.is_empty() && nodes.is_empty() {
            return Err("ladder needs an entry in coresToReplicas or nodesToReplicas".into());
        }
        Ok(ProportionalMode::Ladder { cores, nodes })
    }
}

fn parse_non_negative(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|it| it.is_finite() && *it >= 0.0)
}

/// The result fits the `int32` of a replica count.
fn parse_count(value: &Value) -> Option<u32> {
    parse_non_negative(value)?
        .to_string()
        .parse::<i32>()
        .ok()?
        .try_into()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(entries: &[(&str, &str)]) -> Result<(ProportionalParams, Vec<String>), String> {
        ProportionalParams::from_config_map(
            &entries
                .iter()
                .map(|(key, text)| ((*key).into(), (*text).into()))
                .collect(),
        )
    }

    #[test]
    fn spelling_does_not_matter_and_unknown_keys_are_named() {
        let (clean, _) = read(&[("linear", r#"{"nodesPerReplica":16,"min":2}"#)]).unwrap();
        let typed = read(&[(
            "Linear",
            "\u{feff}{\r\n \"NodesPerReplica\": \"16\", \"min\": 2.0, \"maxx\": 3}\r\n",
        )]);
        assert_eq!(typed, Ok((clean, vec!["maxx".into()])));
    }

    #[test]
    fn what_could_scale_to_zero_by_accident_is_refused_by_name() {
        for (entries, expected) in [
            (&[][..], "but has 0"),
            (&[("linear", "{}"), ("ladder", "{}")], "but has 2"),
            (&[("ladder", "")], "not JSON"),
            (&[("ladder", "null")], "a JSON object"),
            (
                &[("ladder", r#"{"nodeToReplicas":[[1,1]]}"#)],
                "needs an entry",
            ),
            (&[("ladder", r#"{"nodesToReplicas":[[5]]}"#)], "pairs"),
            (&[("linear", r#"{"nodesPerReplica":0}"#)], "above 0"),
            (
                &[("linear", r#"{"nodesPerReplica":1,"min":-1}"#)],
                "min must be",
            ),
            (
                &[("linear", r#"{"nodesPerReplica":1,"min":3,"max":2}"#)],
                "below min",
            ),
            (
                &[("linear", r#"{"nodesPerReplica":1,"min":3,"MIN":2}"#)],
                "twice",
            ),
            (&[("steps", "{}")], "linear or ladder"),
        ] {
            let error = read(entries).unwrap_err();
            assert!(error.contains(expected), "{entries:?}: {error}");
        }
    }
}
