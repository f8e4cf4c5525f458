//! What a scaler's spec refers to: its target, and custom metrics.

use std::sync::Arc;

use k8s_openapi::api::autoscaling::v2::{
    CrossVersionObjectReference, MetricIdentifier, MetricSpec,
};

use crate::model::{
    Name, Selector,
    custom::{MetricQuery, ObjectFilter, ObjectKind, ObjectScope, SeriesRequest},
    value::syntax::api_group,
};

/// An object in the referrer's namespace. The API version is dropped, since it does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectRef {
    pub group: Name,
    pub kind: Name,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CustomMetric {
    Pods(Arc<MetricQuery>),
    Object(SeriesRequest),
}

impl From<&CrossVersionObjectReference> for ObjectRef {
    fn from(reference: &CrossVersionObjectReference) -> Self {
        let version = reference.api_version.as_deref().unwrap_or_default();
        Self {
            group: api_group(version).into(),
            kind: reference.kind.trim().into(),
            name: reference.name.trim().into(),
        }
    }
}

impl ObjectRef {
    pub fn is_same_object(&self, other: &Self) -> bool {
        self.name == other.name && self.canonical() == other.canonical()
    }

    /// The result is the same for all the ways to write a reference to one object.
    pub fn canonical(&self) -> Self {
        Self {
            group: self
                .known_kind()
                .map_or(self.group.clone(), |it| it.group().into()),
            kind: self
                .known_kind()
                .map_or(&*self.kind, |it| it.name())
                .to_lowercase()
                .as_str()
                .into(),
            name: self.name.clone(),
        }
    }

    /// The kind, if it is one that Plimsoll watches.
    pub fn known_kind(&self) -> Option<ObjectKind> {
        // A reference may leave its API version out.
        let group = Some(&*self.group).filter(|it| !it.is_empty());
        ObjectKind::from_group_kind(group, &self.kind)
    }
}

impl CustomMetric {
    /// `None` for another type of metric, and for one that could never be served.
    pub fn from_metric_spec(namespace: &Name, spec: &MetricSpec) -> Option<Self> {
        if let Some(pods) = &spec.pods {
            return parse_metric_query(&pods.metric).map(Self::Pods);
        }
        let source = spec.object.as_ref()?;
        let object = ObjectRef::from(&source.described_object);
        let kind = object
            .known_kind()
            .filter(|kind| *kind != ObjectKind::Node)?;
        // As in the HPA, a reference to any Namespace means the referrer's own.
        let name = if kind == ObjectKind::Namespace {
            namespace.clone()
        } else {
            object.name
        };
        let scope = ObjectScope {
            kind,
            namespace: Some(namespace.clone()),
            filter: ObjectFilter::Named(name),
        };
        Some(Self::Object(SeriesRequest {
            scope,
            query: parse_metric_query(&source.metric)?,
        }))
    }
}

fn parse_metric_query(metric: &MetricIdentifier) -> Option<Arc<MetricQuery>> {
    let selector = metric
        .selector
        .as_ref()
        .map_or(Some(Selector::default()), Selector::from_label_selector)?;
    MetricQuery::new(&metric.name, selector).ok()
}
