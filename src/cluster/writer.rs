//! What controllers ask of the API server. Every call has a deadline, and every change is
//! conditional on what was read.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    Resource as _,
    api::{autoscaling::v1 as autoscaling, core::v1::ObjectReference},
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::LabelSelector},
};
use kube::{
    Api, Client,
    api::{
        ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, Patch, PatchParams, PostParams,
    },
    core::GroupVersion,
    runtime::events::{Event, EventType, Recorder},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::Semaphore, time::timeout};
use tracing::warn;

use super::autoscaler::AutoscalerKind;
use crate::model::{
    Milli, ObjectRef, Selector, is_subdomain,
    scaling::{Autoscaler, Replicas},
    with_causes,
};

/// Well within the time that a leader has left after its last renewal.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);
/// The API server takes 1,024 bytes.
const MAX_NOTE_BYTES: usize = 1000;
/// A burst of Events must not slow down the writes that they tell of.
const EVENTS_AT_ONCE: usize = 2;
/// An Event that has queued for so long is dropped, which bounds the queue.
const EVENT_PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct Writer {
    client: Client,
    events: Recorder,
    event_turns: Arc<Semaphore>,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the object has changed since it was read")]
    Conflict,
    #[error("{0}")]
    Failed(String),
}

/// The `/scale` subresource of one object.
#[derive(Clone)]
pub struct Scaler {
    api: Api<DynamicObject>,
    namespace: String,
    name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scale {
    pub replicas: Replicas,
    pub selector: Option<Selector>,
    pub resource_version: Option<String>,
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 409 => Self::Conflict,
            kube::Error::Api(status) => Self::Failed(status.message),
            error => Self::Failed(with_causes(&error)),
        }
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    call_within(TIMEOUT, request).await
}

pub async fn call_within<T>(
    patience: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    let late = |_| CallError::Failed("the API server did not answer in time".into());
    Ok(tokio::time::timeout(patience, request)
        .await
        .map_err(late)??)
}

impl Writer {
    pub fn new(client: Client) -> Self {
        Self {
            events: Recorder::new(client.clone(), "plimsoll".into()),
            event_turns: Arc::new(Semaphore::new(EVENTS_AT_ONCE)),
            client,
        }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Asks discovery where a kind is served, unless it is a built-in one.
    pub async fn scaler(
        &self,
        namespace: &str,
        api_version: &str,
        target: &ObjectRef,
    ) -> Result<Scaler, CallError> {
        let known = target.known_kind();
        let version: GroupVersion = (known.map_or(api_version, |kind| kind.api_version()).parse())
            .map_err(|_| CallError::Failed("the target's apiVersion is malformed".into()))?;
        // These go into a URL, where they must not lead out of the namespace.
        if !(is_subdomain(&target.name)
            && is_subdomain(&version.version)
            && (version.group.is_empty() || is_subdomain(&version.group)))
        {
            return Err(CallError::Failed(
                "the target needs a valid name and apiVersion".into(),
            ));
        }
        let resource = if let Some(kind) = known {
            ApiResource::from_gvk(&version.with_kind(kind.name()))
        } else {
            let kind: GroupVersionKind = version.with_kind(&target.kind);
            call(kube::discovery::pinned_kind(&self.client, &kind))
                .await?
                .0
        };
        let api = Api::namespaced_with(self.client(), namespace, &resource);
        Ok(Scaler {
            api,
            namespace: namespace.to_owned(),
            name: target.name.to_string(),
        })
    }

    /// The sum of an external metric's series.
    pub async fn external_metric(
        &self,
        namespace: &str,
        name: &str,
        selector: Option<&LabelSelector>,
    ) -> Result<Milli, CallError> {
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<Item>>,
        }
        #[derive(Deserialize)]
        struct Item {
            value: Quantity,
        }

        let failed = |message: &str| CallError::Failed(message.into());
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            return Err(failed("the metric's name is not valid"));
        }
        let selector = kube::core::Selector::try_from(selector.cloned().unwrap_or_default());
        let selector = selector
            .map_err(|_| failed("the metric's selector is malformed"))?
            .to_string();
        let [name, selector] =
            [name, &selector].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
        let url = format!(
            "/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{name}?labelSelector={selector}"
        );
        let request = http::Request::get(url)
            .body(Vec::new())
            .map_err(|_| failed("the metric's URL is too long"))?;
        let items = call(self.client.request::<List>(request))
            .await?
            .items
            .unwrap_or_default();
        let values = items
            .iter()
            .map(|item| item.value.0.parse().ok().map(Milli::from_quantity));
        let values: Vec<_> = values
            .collect::<Option<_>>()
            .ok_or_else(|| failed("a value is not a quantity"))?;
        values
            .into_iter()
            .reduce(|sum, next| sum + next)
            .ok_or_else(|| failed("the provider has no series for it"))
    }

    /// Replaces the fields of the status that `status` has.
    pub async fn set_status(
        &self,
        autoscaler: &Autoscaler,
        status: &Value,
    ) -> Result<(), CallError> {
        let kind = GroupVersionKind::gvk(
            AutoscalerKind::GROUP,
            AutoscalerKind::VERSION,
            AutoscalerKind::KIND,
        );
        let api = Api::<DynamicObject>::namespaced_with(
            self.client(),
            &autoscaler.namespace,
            &ApiResource::from_gvk(&kind),
        );
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": autoscaler.resource_version}, "status": status}),
        );
        call(api.patch_status(&autoscaler.name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }

    /// An Event that cannot be written is logged, and holds nothing up.
    pub fn event(&self, about: ObjectReference, kind: EventType, reason: &str, note: &str) {
        let note = note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned();
        // The recorder merges Events with the same reason and action, and would keep the first note.
        let action = format!("{reason}-{:08x}", fingerprint(&note));
        let event = Event {
            type_: kind,
            reason: reason.to_owned(),
            note: Some(note),
            action,
            secondary: None,
        };
        let (events, turns) = (self.events.clone(), self.event_turns.clone());
        tokio::spawn(async move {
            let Ok(_turn) = timeout(EVENT_PATIENCE, turns.acquire()).await else {
                return warn!("dropping an Event: they come faster than the API server takes them");
            };
            if let Err(error) = call(events.publish(&event, &about)).await {
                warn!(error = error.to_string(), "cannot write an Event");
            }
        });
    }
}

fn fingerprint(text: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::fast::FixedState::default(), text) >> 32
}

pub fn reference_to(autoscaler: &Autoscaler) -> ObjectReference {
    ObjectReference {
        api_version: Some(AutoscalerKind::API_VERSION.into()),
        kind: Some(AutoscalerKind::KIND.into()),
        namespace: Some(autoscaler.namespace.to_string()),
        name: Some(autoscaler.name.to_string()),
        uid: Some(autoscaler.uid.to_string()),
        ..ObjectReference::default()
    }
}

impl Scaler {
    pub async fn read(&self) -> Result<Scale, CallError> {
        call(self.api.get_scale(&self.name)).await.map(Scale::from)
    }

    /// Fails with a conflict unless the object is still as in `read`.
    pub async fn write(&self, read: &Scale, replicas: Replicas) -> Result<Scale, CallError> {
        let scale = autoscaling::Scale {
            metadata: ObjectMeta {
                namespace: Some(self.namespace.clone()),
                name: Some(self.name.clone()),
                resource_version: read.resource_version.clone(),
                ..ObjectMeta::default()
            },
            spec: Some(autoscaling::ScaleSpec {
                replicas: Some(replicas.try_into().unwrap_or(i32::MAX)),
            }),
            status: None,
        };
        call(
            self.api
                .replace_scale(&self.name, &PostParams::default(), &scale),
        )
        .await
        .map(Scale::from)
    }
}

impl From<autoscaling::Scale> for Scale {
    fn from(scale: autoscaling::Scale) -> Self {
        let selector = scale
            .status
            .and_then(|status| status.selector)
            .filter(|text| !text.trim().is_empty());
        Self {
            replicas: scale
                .spec
                .and_then(|spec| spec.replicas?.try_into().ok())
                .unwrap_or(0),
            selector: selector.and_then(|text| text.parse().ok()),
            resource_version: scale.metadata.resource_version,
        }
    }
}
