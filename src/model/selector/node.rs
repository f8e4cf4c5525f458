//! Selectors from a pod's `nodeSelector` and node affinity.

use k8s_openapi::api::core::v1::NodeSelectorRequirement;

use super::{Operator, Requirement, Selector};
use crate::model::value::syntax::{is_label_key, is_label_name};

impl Selector {
    pub fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let exact = |(key, value): (&str, &str)| Requirement {
            key: key.into(),
            operator: Operator::In(vec![value.into()]),
        };
        Self::new(pairs.into_iter().map(exact).collect())
    }

    /// `None` when the scheduler would reject one of the expressions.
    pub fn from_match_expressions(expressions: &[NodeSelectorRequirement]) -> Option<Self> {
        let is_value = |value: &String| value.is_empty() || is_label_name(value);
        Self::from_node_requirements(expressions, |key, values| {
            is_label_key(key) && values.iter().all(is_value)
        })
    }

    /// `None` when the scheduler would reject one of the fields.
    pub fn from_match_fields(fields: &[NodeSelectorRequirement]) -> Option<Self> {
        Self::from_node_requirements(fields, |_, values| values.len() == 1)
    }

    fn from_node_requirements(
        requirements: &[NodeSelectorRequirement],
        is_valid: impl Fn(&str, &[String]) -> bool,
    ) -> Option<Self> {
        let convert = |it: &NodeSelectorRequirement| {
            let mut values = it.values.clone().unwrap_or_default();
            values.sort();
            is_valid(&it.key, &values).then_some(())?;
            let test = match (&*it.operator, &values[..]) {
                ("In", [_, ..]) => Operator::In(values),
                ("NotIn", [_, ..]) => Operator::NotIn(values),
                ("Exists", []) => Operator::Exists,
                ("DoesNotExist", []) => Operator::DoesNotExist,
                ("Gt", [bound]) => Operator::GreaterThan(bound.parse().ok()?),
                ("Lt", [bound]) => Operator::LessThan(bound.parse().ok()?),
                _ => return None,
            };
            let key = it.key.clone();
            Some(Requirement {
                key,
                operator: test,
            })
        };
        let requirements = requirements.iter().map(convert).collect::<Option<_>>();
        requirements.map(Self::new)
    }
}
