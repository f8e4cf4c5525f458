//! The nodes or pods that a list's selectors pick.

use std::sync::Arc;

use super::{
    reply::ApiError,
    request::{RequestInfo, ResourcePath},
};
use crate::{
    cluster::ClusterCache,
    model::{Labels, Name, Node, Pod},
};

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";
const NODE_NAME: &str = "spec.nodeName";

pub fn matching_nodes(
    cache: &ClusterCache,
    call: &RequestInfo,
) -> Result<impl Iterator<Item = Arc<Node>> + use<>, ApiError> {
    let labels = call.label_selector("labelSelector")?;
    let fields = call.field_selector(&[NAME, NAMESPACE])?;
    Ok(cache.nodes.scan(None, move |node| {
        fields.matches(|field| if field == NAME { &node.name } else { "" })
            && labels.matches(&node.labels)
    }))
}

pub fn matching_pods(
    cache: &ClusterCache,
    call: &RequestInfo,
    path: &ResourcePath,
) -> Result<impl Iterator<Item = Arc<Pod>> + use<>, ApiError> {
    let labels = call.label_selector("labelSelector")?;
    let fields = call.field_selector(&[NAME, NAMESPACE, NODE_NAME])?;
    let namespace = path
        .namespace
        .as_deref()
        .or(fields.required_value(NAMESPACE))
        .map(Name::from);
    // Replicas come one after another.
    let mut last: Option<(Labels, bool)> = None;
    Ok(cache.pods.scan(namespace, move |pod| {
        last.take_if(|(known, _)| !known.is_shared_with(&pod.labels));
        let (_, is_selected) =
            last.get_or_insert_with(|| (pod.labels.clone(), labels.matches(&pod.labels)));
        let value_of = |field: &str| match field {
            NAME => &*pod.name,
            NAMESPACE => &pod.namespace,
            _ => pod.node.as_deref().unwrap_or_default(),
        };
        *is_selected && fields.matches(value_of)
    }))
}
