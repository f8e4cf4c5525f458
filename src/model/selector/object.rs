//! Selectors as they stand in API objects.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::{Requirement, Selector, Test};

impl Selector {
    /// `None` when an operator is unknown.
    pub fn from_object(object: &LabelSelector) -> Option<Self> {
        let exact = |(key, value): (&String, &String)| {
            Some(Requirement {
                key: key.clone(),
                test: Test::In(vec![value.clone()]),
            })
        };
        let expression = |it: &LabelSelectorRequirement| {
            let mut values = it.values.clone().unwrap_or_default();
            values.sort();
            let test = match &*it.operator {
                "In" => Test::In(values),
                "NotIn" => Test::NotIn(values),
                "Exists" => Test::Exists,
                "DoesNotExist" => Test::Absent,
                _ => return None,
            };
            Some(Requirement {
                key: it.key.clone(),
                test,
            })
        };
        let exact = object.match_labels.iter().flatten().map(exact);
        exact
            .chain(object.match_expressions.iter().flatten().map(expression))
            .collect::<Option<_>>()
            .map(Self::new)
    }

    /// `None` when the selector is empty, or compares numbers, which that form cannot say.
    pub fn to_object(&self) -> Option<LabelSelector> {
        let mut object = LabelSelector::default();
        for Requirement { key, test } in &self.0 {
            let is_first_of_key = object
                .match_labels
                .as_ref()
                .is_none_or(|it| !it.contains_key(key));
            let (operator, values) = match test {
                Test::In(values) if values.len() == 1 && is_first_of_key => {
                    object
                        .match_labels
                        .get_or_insert_default()
                        .insert(key.clone(), values[0].clone());
                    continue;
                }
                Test::In(values) => ("In", Some(values.clone())),
                Test::NotIn(values) => ("NotIn", Some(values.clone())),
                Test::Exists => ("Exists", None),
                Test::Absent => ("DoesNotExist", None),
                Test::GreaterThan(_) | Test::LessThan(_) => return None,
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
            Selector::from_object(&selector.to_object().unwrap()),
            Some(selector)
        );
    }
}
