//! Conversion from and to the API's `LabelSelector`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::{Operator, Requirement, Selector};

impl Selector {
    /// `None` when an operator is unknown.
    pub fn from_label_selector(object: &LabelSelector) -> Option<Self> {
        let exact = |(key, value): (&String, &String)| {
            Some(Requirement {
                key: key.clone(),
                operator: Operator::In(vec![value.clone()]),
            })
        };
        let expression = |it: &LabelSelectorRequirement| {
            let mut values = it.values.clone().unwrap_or_default();
            values.sort();
            let test = match &*it.operator {
                "In" => Operator::In(values),
                "NotIn" => Operator::NotIn(values),
                "Exists" => Operator::Exists,
                "DoesNotExist" => Operator::DoesNotExist,
                _ => return None,
            };
            Some(Requirement {
                key: it.key.clone(),
                operator: test,
            })
        };
        let exact = object.match_labels.iter().flatten().map(exact);
        exact
            .chain(object.match_expressions.iter().flatten().map(expression))
            .collect::<Option<_>>()
            .map(Self::new)
    }

    /// `None` when the selector is empty, or compares numbers, which a `LabelSelector` cannot do.
    pub fn to_label_selector(&self) -> Option<LabelSelector> {
        let mut object = LabelSelector::default();
        for Requirement {
            key,
            operator: test,
        } in &self.0
        {
            let is_first_of_key = object
                .match_labels
                .as_ref()
                .is_none_or(|it| !it.contains_key(key));
            let (operator, values) = match test {
                Operator::In(values) if values.len() == 1 && is_first_of_key => {
                    object
                        .match_labels
                        .get_or_insert_default()
                        .insert(key.clone(), values[0].clone());
                    continue;
                }
                Operator::In(values) => ("In", Some(values.clone())),
                Operator::NotIn(values) => ("NotIn", Some(values.clone())),
                Operator::Exists => ("Exists", None),
                Operator::DoesNotExist => ("DoesNotExist", None),
                Operator::GreaterThan(_) | Operator::LessThan(_) => return None,
            };
            let expression = LabelSelectorRequirement {
                key: key.clone(),
                operator: operator.into(),
                values,
            };
            object
                .match_expressions
                .get_or_insert_default()
                .push(expression);
        }
        (!self.0.is_empty()).then_some(object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_equals_itself_in_any_form_and_order() {
        let selector: Selector = "z=1,z=2,a in (y,x),!b,c,d!=1".parse().unwrap();
        assert_eq!(
            Selector::from_label_selector(&selector.to_label_selector().unwrap()),
            Some(selector)
        );
    }
}
