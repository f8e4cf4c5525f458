//! Decodes a Service for the cache.

use k8s_openapi::{
    api::core::v1 as core,
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};

use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, IgnoredFields, PartialObject},
    },
    model::{
        Selector,
        custom::{Port, PortRef, Service},
    },
};

impl Decode for Service {
    type Kind = core::Service;
    type Spec = core::ServiceSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(mut service: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let match_labels = service
            .spec
            .selector
            .take()
            .filter(|labels| !labels.is_empty());
        let selector = match_labels.map(|it| LabelSelector {
            match_labels: Some(it),
            match_expressions: None,
        });
        Self {
            namespace: pools.intern(service.namespace()),
            name: service.name().into(),
            labels: pools.intern_labels(service.metadata.labels.as_ref()),
            selector: selector.as_ref().and_then(Selector::from_label_selector),
            ports: service
                .spec
                .ports
                .iter()
                .flatten()
                .filter_map(tcp_port)
                .collect(),
            scrape_config: service.scrape_config(),
        }
    }
}

fn tcp_port(port: &core::ServicePort) -> Option<Port<PortRef>> {
    let target = match port
        .target_port
        .as_ref()
        .unwrap_or(&IntOrString::Int(port.port))
    {
        IntOrString::Int(number) => PortRef::Number((*number).try_into().ok()?),
        IntOrString::String(name) => PortRef::Named(name.as_str().into()),
    };
    let is_tcp = port
        .protocol
        .as_deref()
        .is_none_or(|protocol| protocol == "TCP");
    is_tcp.then(|| Port {
        name: port.name.as_deref().map(Into::into),
        target,
    })
}
