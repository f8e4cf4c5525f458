//! The reads and writes of quotas and claims. Each change is conditional on what was read.

use std::sync::Arc;

use async_trait::async_trait;
use k8s_openapi::{
    Resource as _,
    api::core::v1::{ObjectReference, ResourceQuota},
};
use kube::{
    Api, Resource as _,
    api::{
        ApiResource, DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams,
        Preconditions,
    },
};
use serde_json::{Map, Value, json};

use super::{decode::ClaimKind, reservation_lease::ReservationLease};
use crate::{
    cluster::{
        ApiClient, Priority, RequestError,
        client::list::list_all,
        decode::{
            interner::InternPools,
            partial::{Decode, PartialObject},
        },
        with_request_timeout,
    },
    model::{
        Pod,
        quota::{
            Amounts, ClaimPhase, MANAGED_QUOTA, Quota, QuotaClaim, RESERVATIONS_LEASE, RESOURCES,
        },
    },
};

/// Kotary looks for this, so a cluster can go back to it.
const CREATOR: (&str, &str) = ("creator", "kotary-controller");
const FENCED: &str = "plimsoll.dev/fenced-version";

/// A namespace's `managed-quota`, as just read.
pub struct ManagedQuota {
    pub record: Quota,
    pub reference: ObjectReference,
    pub keys: Vec<String>,
}

#[async_trait]
pub trait QuotaClient: Send + Sync {
    async fn get_reservation_lease(
        &self,
        namespace: &str,
    ) -> Result<ReservationLease, RequestError>;

    /// Fails if anyone else has written since `lease` was read.
    async fn replace_reservation_lease(
        &self,
        namespace: &str,
        lease: &ReservationLease,
    ) -> Result<ReservationLease, RequestError>;

    async fn list_claims(&self) -> Result<Vec<Arc<QuotaClaim>>, RequestError>;

    async fn list_quotas(&self) -> Result<Vec<Arc<Quota>>, RequestError>;

    async fn list_pods(&self, namespace: &str) -> Result<Vec<Arc<Pod>>, RequestError>;

    /// A missing quota is made without limits, because a creation cannot be conditional: one that
    /// arrived late could grant room that has since gone to another namespace.
    async fn get_or_create_managed_quota(
        &self,
        namespace: &str,
    ) -> Result<ManagedQuota, RequestError>;

    /// Leaves the quota's other keys, labels and annotations as they are.
    async fn set_limits(&self, read: &ManagedQuota, amounts: Amounts) -> Result<(), RequestError>;

    async fn set_provisional_limits(
        &self,
        read: &ManagedQuota,
        amounts: Amounts,
    ) -> Result<(), RequestError>;

    /// Moves the quota on from `version`, so that no write that is conditional on it can land.
    async fn bump_quota_resource_version(
        &self,
        namespace: &str,
        version: &str,
    ) -> Result<(), RequestError>;

    async fn create_default_claim(
        &self,
        namespace: &str,
        amounts: Amounts,
    ) -> Result<(), RequestError>;

    async fn set_claim_status(
        &self,
        claim: &QuotaClaim,
        phase: ClaimPhase,
        details: &str,
    ) -> Result<(), RequestError>;

    async fn delete_claim(&self, claim: &QuotaClaim) -> Result<(), RequestError>;
}

#[async_trait]
impl QuotaClient for ApiClient {
    async fn get_reservation_lease(
        &self,
        namespace: &str,
    ) -> Result<ReservationLease, RequestError> {
        let api = Api::namespaced(self.client(), namespace);
        Ok(ReservationLease(
            with_request_timeout(api.get_opt(RESERVATIONS_LEASE))
                .await?
                .unwrap_or_default(),
        ))
    }

    async fn replace_reservation_lease(
        &self,
        namespace: &str,
        lease: &ReservationLease,
    ) -> Result<ReservationLease, RequestError> {
        let (api, params) = (
            Api::namespaced(self.client(), namespace),
            PostParams::default(),
        );
        // Without a resourceVersion, this can only create.
        let replace = with_request_timeout(api.replace(RESERVATIONS_LEASE, &params, &lease.0));
        self.write(Priority::Action, replace)
            .await
            .map(ReservationLease)
    }

    async fn list_claims(&self) -> Result<Vec<Arc<QuotaClaim>>, RequestError> {
        list_all::<QuotaClaim>(Api::all(self.client())).await
    }

    async fn list_quotas(&self) -> Result<Vec<Arc<Quota>>, RequestError> {
        list_all::<Quota>(Api::all(self.client())).await
    }

    async fn list_pods(&self, namespace: &str) -> Result<Vec<Arc<Pod>>, RequestError> {
        list_all::<Pod>(Api::namespaced(self.client(), namespace)).await
    }

    async fn get_or_create_managed_quota(
        &self,
        namespace: &str,
    ) -> Result<ManagedQuota, RequestError> {
        let api = Api::<PartialObject<Quota>>::namespaced(self.client(), namespace);
        let mut found = with_request_timeout(api.get_opt(MANAGED_QUOTA)).await?;
        if found.is_none() {
            let metadata = ObjectMeta {
                name: Some(MANAGED_QUOTA.into()),
                ..ObjectMeta::default()
            };
            let empty = ResourceQuota {
                metadata,
                ..ResourceQuota::default()
            };
            let quotas = Api::namespaced(self.client(), namespace);
            self.write(
                Priority::Action,
                with_request_timeout(quotas.create(&PostParams::default(), &empty)),
            )
            .await?;
            found = with_request_timeout(api.get_opt(MANAGED_QUOTA)).await?;
        }
        let quota = found.ok_or(RequestError::Conflict)?;
        let keys = quota.spec.hard.iter().flatten().map(|(key, _)| key.clone());
        Ok(ManagedQuota {
            reference: quota.object_ref(&()),
            keys: keys.collect(),
            record: Quota::decode(quota, &mut InternPools::default()),
        })
    }

    async fn set_limits(&self, read: &ManagedQuota, amounts: Amounts) -> Result<(), RequestError> {
        self.write_limits(read, amounts, None).await
    }

    async fn set_provisional_limits(
        &self,
        read: &ManagedQuota,
        amounts: Amounts,
    ) -> Result<(), RequestError> {
        let annotation = Quota::provisional_annotation_value(amounts);
        self.write_limits(read, amounts, Some(annotation)).await
    }

    async fn bump_quota_resource_version(
        &self,
        namespace: &str,
        version: &str,
    ) -> Result<(), RequestError> {
        let change = json!({"metadata": {"annotations": {FENCED: version}}});
        self.patch_quota(namespace, version, change).await
    }

    async fn create_default_claim(
        &self,
        namespace: &str,
        amounts: Amounts,
    ) -> Result<(), RequestError> {
        let resource = ApiResource::erase::<PartialObject<QuotaClaim>>(&());
        let mut claim = DynamicObject::new(QuotaClaim::DEFAULT_NAME, &resource);
        let (key, value) = QuotaClaim::DEFAULT_LABEL;
        claim.metadata.labels = Some([(key.into(), value.into())].into());
        claim.data = json!({"spec": amounts.format_lossless()});
        let api = Api::namespaced_with(self.client(), namespace, &resource);
        self.write(
            Priority::Action,
            with_request_timeout(api.create(&PostParams::default(), &claim)),
        )
        .await?;
        Ok(())
    }

    async fn set_claim_status(
        &self,
        claim: &QuotaClaim,
        phase: ClaimPhase,
        details: &str,
    ) -> Result<(), RequestError> {
        let (api, params) = (self.claims_api(claim), PatchParams::default());
        let suffix = QuotaClaim::generation_suffix(claim.generation).unwrap_or_default();
        let status = Patch::Merge(json!({
            "metadata": {"resourceVersion": claim.resource_version},
            "status": {"phase": phase, "details": format!("{details}{suffix}")},
        }));
        let written = self
            .write(
                Priority::Action,
                with_request_timeout(api.patch_status(&claim.name, &params, &status)),
            )
            .await?;
        if claim.generation > 1 && claim.decision.is_none() {
            let stamp = Patch::Merge(json!({"metadata": {
                "resourceVersion": written.metadata.resource_version,
                "annotations": {QuotaClaim::DECIDED_GENERATION: QuotaClaim::decided_generation_value(claim.generation, &claim.uid)},
            }}));
            self.write(
                Priority::Action,
                with_request_timeout(api.patch(&claim.name, &params, &stamp)),
            )
            .await?;
        }
        Ok(())
    }

    async fn delete_claim(&self, claim: &QuotaClaim) -> Result<(), RequestError> {
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version: Some(claim.resource_version.clone()),
            uid: Some(claim.uid.to_string()),
        });
        self.write(
            Priority::Action,
            with_request_timeout(self.claims_api(claim).delete_opt(&claim.name, &params)),
        )
        .await?;
        Ok(())
    }
}

impl ApiClient {
    async fn write_limits(
        &self,
        read: &ManagedQuota,
        amounts: Amounts,
        provisional: Option<String>,
    ) -> Result<(), RequestError> {
        let mut hard = Map::new();
        for resource in RESOURCES {
            let amount = amounts[resource].format_exact(resource);
            let synonym = format!("requests.{}", resource.name());
            if read.keys.contains(&synonym) {
                hard.insert(synonym, amount.clone().into());
            }
            hard.insert(resource.name().into(), amount.into());
        }
        let Quota {
            namespace,
            resource_version,
            ..
        } = &read.record;
        let change = json!({
            "metadata": {
                "labels": {CREATOR.0: CREATOR.1},
                "annotations": {Quota::PROVISIONAL: provisional},
            },
            "spec": {"hard": hard},
        });
        self.patch_quota(namespace, resource_version, change).await
    }

    async fn patch_quota(
        &self,
        namespace: &str,
        version: &str,
        mut change: Value,
    ) -> Result<(), RequestError> {
        change["metadata"]["resourceVersion"] = version.into();
        let api = Api::<PartialObject<Quota>>::namespaced(self.client(), namespace);
        let (params, patch) = (PatchParams::default(), Patch::Merge(change));
        self.write(
            Priority::Action,
            with_request_timeout(api.patch(MANAGED_QUOTA, &params, &patch)),
        )
        .await?;
        Ok(())
    }

    fn claims_api(&self, claim: &QuotaClaim) -> Api<PartialObject<QuotaClaim>> {
        Api::namespaced(self.client(), &claim.namespace)
    }
}

pub fn claim_reference(claim: &QuotaClaim) -> ObjectReference {
    ObjectReference {
        api_version: Some(ClaimKind::API_VERSION.into()),
        kind: Some(ClaimKind::KIND.into()),
        namespace: Some(claim.namespace.to_string()),
        name: Some(claim.name.to_string()),
        uid: Some(claim.uid.to_string()),
        ..ObjectReference::default()
    }
}
