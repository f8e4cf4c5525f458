//! Expands RBAC rules into single permissions that a SubjectAccessReview can check.

use std::fmt;

use k8s_openapi::api::{authorization::v1::ResourceAttributes, rbac::v1::PolicyRule};

/// One verb on one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    group: String,
    resource: String,
    name: Option<String>,
    namespace: Option<String>,
    verb: String,
}

impl Permission {
    pub fn expand_rule(rule: &PolicyRule, namespace: Option<&str>) -> Vec<Self> {
        let names: Vec<_> = match rule.resource_names.as_deref() {
            None | Some([]) => vec![None],
            Some(names) => names.iter().map(Some).collect(),
        };
        let mut all = Vec::new();
        for group in rule.api_groups.iter().flatten() {
            for resource in rule.resources.iter().flatten() {
                for name in &names {
                    all.extend(rule.verbs.iter().map(|verb| Self {
                        group: group.clone(),
                        resource: resource.clone(),
                        name: name.cloned(),
                        namespace: namespace.map(str::to_owned),
                        verb: verb.clone(),
                    }));
                }
            }
        }
        all
    }

    pub fn resource_attributes(&self) -> ResourceAttributes {
        let mut parts = self.resource.splitn(2, '/').map(str::to_owned);
        ResourceAttributes {
            group: Some(self.group.clone()),
            resource: parts.next(),
            subresource: parts.next(),
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            verb: Some(self.verb.clone()),
            ..ResourceAttributes::default()
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if let Some(name) = &self.name {
            write!(f, " {name}")?;
        }
        if !self.group.is_empty() {
            write!(f, " ({})", self.group)?;
        }
        match &self.namespace {
            Some(namespace) => write!(f, " in {namespace}"),
            None => Ok(()),
        }
    }
}
