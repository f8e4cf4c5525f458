//! The reads and writes of quotas and claims. Each change is conditional on what was read.

use std::sync::Arc;

use k8s_openapi::{
    Resource as _,
    api::core::v1::{ObjectReference, ResourceQuota},
};
use kube::{
    Api, Client, Resource as _,
    api::{
        ApiResource, DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams,
        Preconditions,
    },
};
use serde_json::{Map, Value, json};

use super::decode::ClaimKind;
use crate::{
    cluster::{
        CallError, call,
        client::list::list_all,
        decode::{
            interner::Pools,
            partial::{Decode, Partial},
        },
    },
    model::{
        Pod,
        quota::{Amounts, Claim, ClaimPhase, MANAGED_QUOTA, Quota, RESOURCES},
    },
};

/// Kotary looks for this, so a cluster can go back to it.
const CREATOR: (&str, &str) = ("creator", "kotary-controller");
const FENCED: &str = "plimsoll.dev/fenced-version";

pub struct QuotaClient(pub Client);

/// A namespace's `managed-quota`, as just read.
pub struct ManagedQuota {
    pub record: Quota,
    pub reference: ObjectReference,
    keys: Vec<String>,
}

impl QuotaClient {
    pub async fn claims(&self) -> Result<Vec<Arc<Claim>>, CallError> {
        list_all::<Claim>(Api::all(self.0.clone())).await
    }

    pub async fn quotas(&self) -> Result<Vec<Arc<Quota>>, CallError> {
        list_all::<Quota>(Api::all(self.0.clone())).await
    }

    pub async fn pods(&self, namespace: &str) -> Result<Vec<Arc<Pod>>, CallError> {
        list_all::<Pod>(Api::namespaced(self.0.clone(), namespace)).await
    }

    /// A missing quota is made without limits, because a creation cannot be conditional: one that
    /// arrived late could grant room that has since gone to another namespace.
    pub async fn managed_quota(&self, namespace: &str) -> Result<ManagedQuota, CallError> {
        let api = Api::<Partial<Quota>>::namespaced(self.0.clone(), namespace);
        let mut found = call(api.get_opt(MANAGED_QUOTA)).await?;
        if found.is_none() {
            let metadata = ObjectMeta {
                name: Some(MANAGED_QUOTA.into()),
                ..ObjectMeta::default()
            };
            let empty = ResourceQuota {
                metadata,
                ..ResourceQuota::default()
            };
            let quotas = Api::namespaced(self.0.clone(), namespace);
            call(quotas.create(&PostParams::default(), &empty)).await?;
            found = call(api.get_opt(MANAGED_QUOTA)).await?;
        }
        let quota = found.ok_or(CallError::Conflict)?;
        let keys = quota.spec.hard.iter().flatten().map(|(key, _)| key.clone());
        Ok(ManagedQuota {
            reference: quota.object_ref(&()),
            keys: keys.collect(),
            record: Quota::decode(quota, &mut Pools::default()),
        })
    }

    /// Leaves the quota's other keys, labels and annotations as they are.
    pub async fn set_limits(&self, read: &ManagedQuota, amounts: Amounts) -> Result<(), CallError> {
        self.write_limits(read, amounts, None).await
    }

    pub async fn set_provisional_limits(
        &self,
        read: &ManagedQuota,
        amounts: Amounts,
    ) -> Result<(), CallError> {
        let annotation = Quota::provisional_value(amounts);
        self.write_limits(read, amounts, Some(annotation)).await
    }

    async fn write_limits(
        &self,
        read: &ManagedQuota,
        amounts: Amounts,
        provisional: Option<String>,
    ) -> Result<(), CallError> {
        let mut hard = Map::new();
        for resource in RESOURCES {
            let amount = amounts[resource].exact(resource);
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

    /// Moves the quota on from `version`, so that no write that is conditional on it can land.
    pub async fn fence(&self, namespace: &str, version: &str) -> Result<(), CallError> {
        let change = json!({"metadata": {"annotations": {FENCED: version}}});
        self.patch_quota(namespace, version, change).await
    }

    async fn patch_quota(
        &self,
        namespace: &str,
        version: &str,
        mut change: Value,
    ) -> Result<(), CallError> {
        change["metadata"]["resourceVersion"] = version.into();
        let api = Api::<Partial<Quota>>::namespaced(self.0.clone(), namespace);
        let (params, patch) = (PatchParams::default(), Patch::Merge(change));
        call(api.patch(MANAGED_QUOTA, &params, &patch)).await?;
        Ok(())
    }

    pub async fn create_default_claim(
        &self,
        namespace: &str,
        amounts: Amounts,
    ) -> Result<(), CallError> {
        let resource = ApiResource::erase::<Partial<Claim>>(&());
        let mut claim = DynamicObject::new(Claim::DEFAULT_NAME, &resource);
        let (key, value) = Claim::DEFAULT_LABEL;
        claim.metadata.labels = Some([(key.into(), value.into())].into());
        claim.data = json!({"spec": amounts.as_written()});
        let api = Api::namespaced_with(self.0.clone(), namespace, &resource);
        call(api.create(&PostParams::default(), &claim)).await?;
        Ok(())
    }

    pub async fn set_status(
        &self,
        claim: &Claim,
        phase: ClaimPhase,
        details: &str,
    ) -> Result<(), CallError> {
        let (api, params) = (self.claims_beside(claim), PatchParams::default());
        let suffix = Claim::details_suffix(claim.generation).unwrap_or_default();
        let status = Patch::Merge(json!({
            "metadata": {"resourceVersion": claim.resource_version},
            "status": {"phase": phase, "details": format!("{details}{suffix}")},
        }));
        let written = call(api.patch_status(&claim.name, &params, &status)).await?;
        if claim.generation > 1 && claim.decision.is_none() {
            let stamp = Patch::Merge(json!({"metadata": {
                "resourceVersion": written.metadata.resource_version,
                "annotations": {Claim::DECIDED_GENERATION: Claim::stamp(claim.generation, &claim.uid)},
            }}));
            call(api.patch(&claim.name, &params, &stamp)).await?;
        }
        Ok(())
    }

    pub async fn delete_claim(&self, claim: &Claim) -> Result<(), CallError> {
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version: Some(claim.resource_version.clone()),
            uid: Some(claim.uid.to_string()),
        });
        call(self.claims_beside(claim).delete_opt(&claim.name, &params)).await?;
        Ok(())
    }

    fn claims_beside(&self, claim: &Claim) -> Api<Partial<Claim>> {
        Api::namespaced(self.0.clone(), &claim.namespace)
    }
}

pub fn claim_reference(claim: &Claim) -> ObjectReference {
    ObjectReference {
        api_version: Some(ClaimKind::API_VERSION.into()),
        kind: Some(ClaimKind::KIND.into()),
        namespace: Some(claim.namespace.to_string()),
        name: Some(claim.name.to_string()),
        uid: Some(claim.uid.to_string()),
        ..ObjectReference::default()
    }
}
