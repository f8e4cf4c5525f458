//! Kotary's ConfigMap.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde_json::{Map, Value};

use super::{
    Amount, Amounts, ClaimSpec, ClaimSpecError, OptionalAmounts, PerResource, RESOURCES, Ratio,
    claim::quote_truncated,
};
use crate::model::{SanitizedText, is_dns_subdomain};

const MAX_VALUE_BYTES: usize = 4096;
const IMPLAUSIBLE_RATIO: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuotaConfig {
    pub default_claim: Amounts,
    /// The fraction of the capacity that one namespace may have.
    pub max_allocation: PerResource<Ratio>,
    /// How many times the capacity all quotas may add up to.
    pub over_commit: PerResource<Ratio>,
    /// Overrides the sum of the nodes' allocatable resources.
    pub capacity: OptionalAmounts,
}

impl Default for QuotaConfig {
    fn default() -> Self {
        Self {
            default_claim: PerResource {
                cpu: Amount(2000),
                memory: Amount(6 << 30),
            },
            max_allocation: PerResource::from_fn(|_| Ratio::ONE),
            over_commit: PerResource::from_fn(|_| Ratio::ONE),
            capacity: OptionalAmounts::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {problem}")]
pub struct QuotaConfigError {
    key: SanitizedText,
    problem: SanitizedText,
}

impl QuotaConfig {
    /// Also returns the unknown keys. A missing or empty key has its default.
    pub fn parse(
        data: &BTreeMap<String, String>,
    ) -> Result<(Self, Vec<SanitizedText>), QuotaConfigError> {
        let (mut config, mut unknown) = (Self::default(), Vec::new());
        let mut seen = BTreeMap::new();
        for (key, text) in data {
            let name = key.trim().to_ascii_lowercase();
            let outcome = match seen.insert(name.clone(), key) {
                Some(other) => Err(format!("{other} is the same key")),
                None => config.set_key(&name, text),
            };
            let is_known = outcome.map_err(|problem| QuotaConfigError {
                key: SanitizedText::new(key),
                problem: SanitizedText::new(problem),
            })?;
            unknown.extend((!is_known).then(|| SanitizedText::new(key)));
        }
        Ok((config, unknown))
    }

    /// Ratios that are valid, but were probably meant as percentages.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for resource in RESOURCES {
            let name = resource.name();
            let [share, over_commit] =
                [self.max_allocation, self.over_commit].map(|it| it[resource].as_float());
            // With over-commit, one namespace can hold more than the cluster has.
            if share >= 2.0 && share > over_commit || share >= IMPLAUSIBLE_RATIO {
                warnings.push(format!(
                    "one namespace may have {share} times the cluster's {name}; for {share} %, write {}",
                    share / 100.0
                ));
            }
            if over_commit >= IMPLAUSIBLE_RATIO {
                warnings.push(format!(
                    "quotas may add up to {over_commit} times the cluster's {name}; for {over_commit} %, write {}",
                    over_commit / 100.0
                ));
            }
        }
        warnings
    }

    /// Returns whether the key is known.
    fn set_key(&mut self, key: &str, text: &str) -> Result<bool, String> {
        match key {
            "defaultclaimspec" => {
                self.default_claim = parse_amounts(text)?.unwrap_or(self.default_claim);
            }
            "capacity" => self.capacity = parse_capacity(text)?,
            "ratiomaxallocationcpu" => self.max_allocation.cpu = parse_ratio(text)?,
            "ratiomaxallocationmemory" => self.max_allocation.memory = parse_ratio(text)?,
            "ratioovercommitcpu" => self.over_commit.cpu = parse_ratio(text)?,
            "ratioovercommitmemory" => self.over_commit.memory = parse_ratio(text)?,
            // Some releases of Kotary had these.
            "maxjobslimitns" | "maxjobslimitcluster" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn parse_yaml(text: &str) -> Result<Value, String> {
    if text.len() > MAX_VALUE_BYTES {
        return Err(format!("longer than {MAX_VALUE_BYTES} bytes"));
    }
    // Text that was pasted from a web page has no-break spaces.
    let text = &text.trim_start_matches('\u{feff}').replace('\u{a0}', " ");
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    serde_saphyr::from_str(text)
        .map_err(|_| format!("{} is not valid YAML", quote_truncated(text.trim())))
}

fn parse_ratio(text: &str) -> Result<Ratio, String> {
    let number = match parse_yaml(text.trim())? {
        Value::Null => return Ok(Ratio::ONE),
        Value::String(number) => number,
        other => other.to_string(),
    };
    (number.parse()).map_err(|error| format!("{}: {error}", quote_truncated(text.trim())))
}

fn parse_amounts(text: &str) -> Result<OptionalAmounts, String> {
    const EXPECTED: &str = "expected lines such as `cpu: 2` and `memory: 6Gi`";
    // The map is flat, so indentation can be ignored.
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let fields = match parse_yaml(&lines.join("\n"))? {
        Value::Null => Map::new(),
        Value::Object(fields) => fields,
        _ => return Err(EXPECTED.into()),
    };
    let mut spec = Map::new();
    for (key, value) in fields {
        let name = key.to_ascii_lowercase();
        if !matches!(&*name, "cpu" | "memory" | "count/jobs.batch") {
            return Err(format!(
                "{} is not recognized: {EXPECTED}",
                quote_truncated(&key)
            ));
        }
        if spec.insert(name, value).is_some() {
            return Err(format!("{key} is given twice"));
        }
    }
    match ClaimSpec::parse(&spec.into()) {
        Ok(spec) if spec.0.memory.is_some_and(|it| (1..1 << 20).contains(&it.0)) => Err(
            "that memory is under 1Mi: a bare number is bytes, so write a unit, as in 6Gi".into(),
        ),
        Ok(spec) => Ok(spec.0),
        Err(ClaimSpecError::Empty) => Ok(OptionalAmounts::default()),
        Err(error) => Err(error.to_string()),
    }
}

fn parse_capacity(text: &str) -> Result<OptionalAmounts, String> {
    let capacity = parse_amounts(text)?;
    if [capacity.cpu, capacity.memory].contains(&Some(Amount(0))) {
        return Err("it must be more than 0".into());
    }
    Ok(capacity)
}

/// The value of `--quota-config`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigMapRef {
    pub namespace: String,
    pub name: String,
}

impl ConfigMapRef {
    pub const DEFAULT: &str = "kube-system/kotary-config";
}

impl FromStr for ConfigMapRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let parts = text.split_once('/').map(|(a, b)| (a.trim(), b.trim()));
        let (namespace, name) = parts
            .filter(|(namespace, name)| is_dns_subdomain(namespace) && is_dns_subdomain(name))
            .ok_or("expected NAMESPACE/NAME, such as kube-system/kotary-config")?;
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }
}

impl fmt::Display for ConfigMapRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(data: &[(&str, &str)]) -> Result<(QuotaConfig, Vec<SanitizedText>), QuotaConfigError> {
        let owned = |(key, value): &(&str, &str)| ((*key).to_owned(), (*value).to_owned());
        QuotaConfig::parse(&data.iter().map(owned).collect())
    }

    #[test]
    fn a_ratio_is_read_however_it_is_typed() {
        for text in [
            "0.33",
            " 0.33 \r\n",
            "\"0.33\"",
            "'0.33'\n",
            ".33",
            "+0.330",
            "3.3e-1",
            "0.33 # a third",
            "\u{feff}0.33",
            "\t0.33\u{a0}",
        ] {
            let (config, _) = parse(&[("RatioMaxAllocationCpu", text)]).unwrap();
            let limit = config.max_allocation.cpu.multiply(Amount(16_000));
            assert_eq!(limit, Amount(5280), "{text:?}");
        }
    }

    #[test]
    fn amounts_are_read_however_they_are_typed() {
        for text in [
            "cpu: \"500m\"\nmemory: \"1Gi\"\n",
            "cpu:\u{a0}500m\nmemory: 1Gi",
            "cpu: 0.5\r\nmemory: 1073741824\r\n",
            "  CPU :  500m  \n\n\tMemory: '1Gi' # enough\n",
            "{\"cpu\": \" 500m\", \"memory\": \"1Gi\"}",
            "---\ncpu: .5\nmemory: 1024Mi\ncount/jobs.batch: 5",
        ] {
            let (config, _) = parse(&[("defaultClaimSpec", text)]).unwrap();
            let PerResource { cpu, memory } = config.default_claim.format_exact();
            assert_eq!((&*cpu, &*memory), ("500m", "1Gi"), "{text:?}");
        }
    }

    #[test]
    fn what_is_missing_or_empty_has_its_default() {
        let (config, unknown) = parse(&[
            ("defaultClaimSpec", "cpu: 2\nmemory:"),
            ("ratioOverCommitCPU", " \r\n"),
            ("capacity", "# later"),
            ("maxJobsLimitNS", "5"),
            ("ratioOverComitMemory", "2"),
        ])
        .unwrap();
        assert_eq!(config, QuotaConfig::default());
        assert_eq!(unknown, [SanitizedText::new("ratioOverComitMemory")]);
    }

    #[test]
    fn nonsense_is_refused_by_its_key() {
        let long = "1".repeat(MAX_VALUE_BYTES + 1);
        let ratios = [
            "0", "-1", "0,33", "33%", "330m", "half", ".nan", ".inf", "1e9", "[1]", &long,
        ];
        let maps = [
            "2",
            "cpu:2",
            "cpu: -1",
            "cpu: 1\nCPU: 2",
            "memory: 6GB",
            "memory: 512m",
            "mem: 6Gi",
            "{cpu",
        ];
        let ratios = ratios.map(|it| ("ratioOverCommitCPU", it));
        let maps = maps.map(|it| ("defaultClaimSpec", it));
        for (key, text) in [&ratios[..], &maps, &[("capacity", "cpu: 0")]].concat() {
            let error = parse(&[(key, text)]).expect_err(text).to_string();
            assert!(error.starts_with(key) && error.len() < 200, "{error}");
        }
        assert!(parse(&[("capacity", ""), ("Capacity", "")]).is_err());
    }
}
