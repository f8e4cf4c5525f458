//! The values in a `MetricValueList`. Their parser shares nothing with the product's.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const SUFFIXES: [(char, i8); 9] = [
    ('n', -9),
    ('u', -6),
    ('m', -3),
    ('k', 3),
    ('M', 6),
    ('G', 9),
    ('T', 12),
    ('P', 15),
    ('E', 18),
];

/// By the name of the described object.
#[derive(Debug)]
pub struct CustomValues(BTreeMap<String, f64>);

impl CustomValues {
    pub fn from_json(list: &Value) -> Result<Self> {
        let mut values = BTreeMap::new();
        for item in list["items"]
            .as_array()
            .with_context(|| format!("no items in {list}"))?
        {
            let fields = item["describedObject"]["name"]
                .as_str()
                .zip(item["value"].as_str());
            let (name, quantity) = fields.with_context(|| format!("malformed: {item}"))?;
            let earlier = values.insert(name.to_owned(), number(quantity)?);
            ensure!(earlier.is_none(), "{name} is listed twice");
        }
        Ok(Self(values))
    }

    pub fn get(&self, name: &str) -> Result<f64> {
        let value = self.0.get(name).copied();
        value.with_context(|| format!("{name} has no value"))
    }

    /// Fails unless exactly these objects have values, each within `percent` of the expected one.
    pub fn ensure_near(&self, expected: &[(impl AsRef<str>, f64)], percent: u8) -> Result<()> {
        for (name, expected) in expected {
            let (name, value) = (name.as_ref(), self.get(name.as_ref())?);
            ensure!(
                (value - expected).abs() <= expected.abs() * f64::from(percent) / 100.0,
                "{name}: {value} is not within {percent} % of {expected}"
            );
        }
        ensure!(
            self.0.len() == expected.len(),
            "too many values: {:?}",
            self.0
        );
        Ok(())
    }
}

fn number(quantity: &str) -> Result<f64> {
    let scientific = SUFFIXES
        .iter()
        .find_map(|(suffix, power)| Some(format!("{}e{power}", quantity.strip_suffix(*suffix)?)));
    let number = scientific.as_deref().unwrap_or(quantity).parse();
    number.with_context(|| format!("{quantity:?} is no quantity"))
}
