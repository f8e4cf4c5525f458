//! Registers Plimsoll's APIServices, and deletes them or hands them back.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::{
    ByteString, api::core::v1::Service, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::Value;

use super::{
    APP_NAME, owner,
    progress::{KubeResultExt, print_progress, wait_for},
    provider::{self, ApiProvider, PlannedApiService, PreviousProvider, ServiceName},
    rollout::has_ready_endpoint,
    verify,
};
use crate::setup::manifests::{Namespace, is_api_service};

/// Short, because an APIService that fails keeps every namespace from being deleted meanwhile.
const READY_TIMEOUT: Duration = Duration::from_secs(45);
/// Enough to outlast the aggregator's own writes to an APIService.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// Each API server learns of a change by its own watch, and none reports when it has.
const PROPAGATION_DELAY: Duration = Duration::from_secs(2);

pub struct ApiRegistrar<'a> {
    client: &'a Client,
    api: Api<APIService>,
    namespace: &'a Namespace,
}

/// The `String` is the APIService's name.
pub enum Deregistration {
    Delete(String),
    HandBack(String, ServiceName),
}

impl<'a> ApiRegistrar<'a> {
    pub fn new(client: &'a Client, namespace: &'a Namespace) -> Self {
        Self {
            client,
            api: Api::all(client.clone()),
            namespace,
        }
    }

    /// Also prints who serves each of them now.
    pub async fn plan_registrations(
        &self,
        wanted: impl IntoIterator<Item = DynamicObject>,
    ) -> Result<Vec<PlannedApiService>> {
        let mut planned = Vec::new();
        for object in wanted {
            let next = self.plan_registration(object).await?;
            print_progress(format!("{} is served by {}", next.name, next.provider));
            planned.push(next);
        }
        Ok(planned)
    }

    async fn plan_registration(&self, object: DynamicObject) -> Result<PlannedApiService> {
        let wanted: APIService = object.try_parse()?;
        let (name, spec) = (wanted.name_any(), wanted.spec.clone().unwrap_or_default());
        let live = self
            .api
            .get_opt(&name)
            .await
            .with_action_context("read APIServices")?;
        Ok(PlannedApiService {
            provider: ApiProvider::from_api_service(live.as_ref(), self.namespace),
            helm_release: live.as_ref().and_then(owner::helm_release).cloned(),
            group: spec.group.unwrap_or_default(),
            version: spec.version.unwrap_or_default(),
            name,
            desired: wanted,
        })
    }

    /// Registers all versions of the group, or rolls them all back.
    pub async fn register_group(
        &self,
        group: &[PlannedApiService],
        authority: &ByteString,
    ) -> Result<()> {
        // Register unused versions first: they show at no risk whether Plimsoll can serve the rest.
        let mut claims: Vec<_> = group.iter().collect();
        claims.sort_by_key(|it| matches!(it.provider, ApiProvider::Other(_)));

        let old_provider = (group.iter()).find(|it| matches!(it.provider, ApiProvider::Other(_)));

        let mut undo = Vec::new();
        for claim in claims {
            let name = claim.name.clone();
            undo.extend(match &claim.provider {
                ApiProvider::Nobody => Some(Deregistration::Delete(name)),
                ApiProvider::Other(service) => {
                    Some(Deregistration::HandBack(name, service.clone()))
                }
                _ => None,
            });
            if let Err(error) = self.register_version(claim, old_provider, authority).await {
                ensure!(
                    !undo.is_empty(),
                    "{error:#}\n`plimsoll doctor` may say more. If an upgrade broke it: kubectl -n {} rollout undo deployment/{APP_NAME}",
                    self.namespace
                );
                undo.reverse();
                let undone = self.deregister_all(&undo).await;
                undone.with_context(|| format!("{error:#}; and undoing the change failed"))?;
                bail!(
                    "{error:#}\n{} is as it was. `plimsoll doctor` may say more; then install again.",
                    claim.group
                );
            }
        }
        Ok(())
    }

    async fn register_version(
        &self,
        claim: &PlannedApiService,
        old_provider: Option<&PlannedApiService>,
        authority: &ByteString,
    ) -> Result<()> {
        let name = &claim.name;
        match &claim.provider {
            ApiProvider::Nobody => {
                let object = provider::with_ca_bundle(&claim.desired, authority);
                let created = self.api.create(&PostParams::default(), &object).await;
                created.with_action_context(&format!("register {name}"))?;
                print_progress(format!("registered {name}"));
            }
            ApiProvider::Other(service) => {
                wait_for(name, WRITE_TIMEOUT, async || {
                    let live = self.api.get(name).await?;
                    match ApiProvider::from_api_service(Some(&live), self.namespace) {
                        ApiProvider::Plimsoll => Ok(()),
                        now if now == claim.provider => {
                            let patch =
                                provider::take_over_patch(&live, &claim.desired, authority)?;
                            self.patch(name, patch).await
                        }
                        now => bail!("it is now served by {now}"),
                    }
                })
                .await?;
                print_progress(format!("took {name} over from {service}"));
                // Otherwise the old provider's responses could be mistaken for Plimsoll's.
                tokio::time::sleep(PROPAGATION_DELAY).await;
            }
            _ => {}
        }
        wait_for(name, READY_TIMEOUT, async || {
            verify::verify_api(self.client, claim, old_provider).await
        })
        .await
    }

    /// Decides what becomes of each APIService among `objects` that points at Plimsoll.
    pub async fn plan_deregistrations(
        &self,
        objects: &[DynamicObject],
    ) -> Result<Vec<Deregistration>> {
        let mut releases = Vec::new();
        for object in objects.iter().filter(|it| is_api_service(it)) {
            let name = object.name_any();
            let Some(live) = self
                .get_if_ours(&name)
                .await
                .with_action_context("read APIServices")?
            else {
                continue;
            };
            let owner = PreviousProvider::from_annotation(&live)?.and_then(|it| it.service());
            releases.push(match owner {
                Some(owner) if self.can_hand_back(&name, &owner).await? => {
                    Deregistration::HandBack(name, owner)
                }
                _ => Deregistration::Delete(name),
            });
        }
        Ok(releases)
    }

    /// False if the Service is gone; an error if it is there but could not answer.
    async fn can_hand_back(&self, api: &str, owner: &ServiceName) -> Result<bool> {
        let action = format!("check on {owner}");
        let services = Api::<Service>::namespaced(self.client.clone(), &owner.namespace);
        let Some(service) = services
            .get_opt(&owner.name)
            .await
            .with_action_context(&action)?
        else {
            return Ok(false);
        };
        let is_external = service.spec.is_some_and(|it| it.external_name.is_some());
        let has_endpoint = has_ready_endpoint(self.client, &owner.namespace, &owner.name).await;
        ensure!(
            is_external || has_endpoint.with_action_context(&action)?,
            "{api} would go back to {owner}, which has no ready pod; start it, or delete that Service"
        );
        Ok(true)
    }

    /// Returns once no more requests for these APIs come to Plimsoll.
    pub async fn deregister_all(&self, releases: &[Deregistration]) -> Result<()> {
        for release in releases {
            let (Deregistration::Delete(name) | Deregistration::HandBack(name, _)) = release;
            wait_for(name, WRITE_TIMEOUT, async || {
                match self.get_if_ours(name).await? {
                    Some(live) => self.deregister(&live, release).await,
                    None => Ok(()),
                }
            })
            .await?;
        }
        if !releases.is_empty() {
            tokio::time::sleep(PROPAGATION_DELAY).await;
        }
        Ok(())
    }

    async fn deregister(&self, live: &APIService, release: &Deregistration) -> Result<()> {
        match release {
            Deregistration::Delete(name) => {
                let unchanged = DeleteParams::default().preconditions(Preconditions {
                    resource_version: live.resource_version(),
                    uid: live.uid(),
                });
                self.api.delete(name, &unchanged).await?;
                print_progress(format!("deleted apiservice/{name}"));
            }
            Deregistration::HandBack(name, owner) => {
                let previous = PreviousProvider::from_annotation(live)?;
                let previous = previous.context("the record of its previous provider is gone")?;
                self.patch(name, provider::hand_back_patch(live, &previous))
                    .await?;
                print_progress(format!("handed {name} back to {owner}"));
            }
        }
        Ok(())
    }

    async fn get_if_ours(&self, name: &str) -> kube::Result<Option<APIService>> {
        let live = self.api.get_opt(name).await?;
        Ok(live.filter(|it| {
            ApiProvider::from_api_service(Some(it), self.namespace) == ApiProvider::Plimsoll
        }))
    }

    async fn patch(&self, name: &str, patch: Value) -> Result<()> {
        let params = PatchParams::default();
        self.api.patch(name, &params, &Patch::Merge(patch)).await?;
        Ok(())
    }
}
