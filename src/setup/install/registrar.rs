//! Points APIServices at Plimsoll, and away again.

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
    NAME,
    progress::{Attempt, say, wait_for},
    provider::{self, Claim, Previous, Provider, ServiceName},
    rollout::has_ready_endpoint,
    trial,
};
use crate::setup::manifests::{Namespace, is_api_service};

/// Short, because an APIService that fails keeps every namespace from being deleted meanwhile.
const ANSWER_PATIENCE: Duration = Duration::from_secs(45);
/// Enough to outlast the aggregator's own writes to an APIService.
const WRITE_PATIENCE: Duration = Duration::from_secs(10);
/// Each API server learns of a change by its own watch, and none reports when it has.
const PROPAGATION: Duration = Duration::from_secs(2);

pub struct Registrar<'a> {
    client: &'a Client,
    api: Api<APIService>,
    namespace: &'a Namespace,
}

/// How Plimsoll gives up the APIService of this name.
pub enum Release {
    Delete(String),
    HandBack(String, ServiceName),
}

impl<'a> Registrar<'a> {
    pub fn new(client: &'a Client, namespace: &'a Namespace) -> Self {
        Self {
            client,
            api: Api::all(client.clone()),
            namespace,
        }
    }

    pub async fn claim(&self, object: DynamicObject) -> Result<Claim> {
        let wanted: APIService = object.try_parse()?;
        let (name, spec) = (wanted.name_any(), wanted.spec.clone().unwrap_or_default());
        let live = self
            .api
            .get_opt(&name)
            .await
            .or_cannot("read APIServices")?;
        Ok(Claim {
            provider: Provider::of(live.as_ref(), self.namespace),
            group: spec.group.unwrap_or_default(),
            version: spec.version.unwrap_or_default(),
            name,
            wanted,
        })
    }

    /// Serves all versions of one group, or leaves the group as it was.
    pub async fn register(&self, group: &[Claim], authority: &ByteString) -> Result<()> {
        // A version that nobody uses yet shows, at no risk, whether the others can be switched.
        let mut claims: Vec<_> = group.iter().collect();
        claims.sort_by_key(|it| matches!(it.provider, Provider::Other(_)));

        let incumbent = (group.iter()).find(|it| matches!(it.provider, Provider::Other(_)));

        let mut undo = Vec::new();
        for claim in claims {
            let name = claim.name.clone();
            undo.extend(match &claim.provider {
                Provider::Nobody => Some(Release::Delete(name)),
                Provider::Other(service) => Some(Release::HandBack(name, service.clone())),
                _ => None,
            });
            if let Err(error) = self.serve(claim, incumbent, authority).await {
                ensure!(
                    !undo.is_empty(),
                    "{error:#}\n`plimsoll doctor` may say more. If an upgrade broke it: kubectl -n {} rollout undo deployment/{NAME}",
                    self.namespace
                );
                undo.reverse();
                let undone = self.release(&undo).await;
                undone.with_context(|| format!("{error:#}; and undoing the change failed"))?;
                bail!(
                    "{error:#}\n{} is as it was. `plimsoll doctor` may say more; then install again.",
                    claim.group
                );
            }
        }
        Ok(())
    }

    async fn serve(
        &self,
        claim: &Claim,
        incumbent: Option<&Claim>,
        authority: &ByteString,
    ) -> Result<()> {
        let name = &claim.name;
        match &claim.provider {
            Provider::Nobody => {
                let object = provider::verified(&claim.wanted, authority);
                let created = self.api.create(&PostParams::default(), &object).await;
                created.or_cannot(&format!("register {name}"))?;
                say(format!("registered {name}"));
            }
            Provider::Other(service) => {
                wait_for(name, WRITE_PATIENCE, async || {
                    let live = self.api.get(name).await?;
                    match Provider::of(Some(&live), self.namespace) {
                        Provider::Plimsoll => Ok(()),
                        now if now == claim.provider => {
                            let patch = provider::take_over(&live, &claim.wanted, authority)?;
                            self.patch(name, patch).await
                        }
                        now => bail!("it is now served by {now}"),
                    }
                })
                .await?;
                say(format!("took {name} over from {service}"));
                // Or the old provider's answers would pass for Plimsoll's.
                tokio::time::sleep(PROPAGATION).await;
            }
            _ => {}
        }
        wait_for(name, ANSWER_PATIENCE, async || {
            trial::run(self.client, claim, incumbent).await
        })
        .await
    }

    /// Decides what becomes of each APIService among `objects` that points at Plimsoll.
    pub async fn plan_releases(&self, objects: &[DynamicObject]) -> Result<Vec<Release>> {
        let mut releases = Vec::new();
        for object in objects.iter().filter(|it| is_api_service(it)) {
            let name = object.name_any();
            let Some(live) = self.own(&name).await.or_cannot("read APIServices")? else {
                continue;
            };
            let heir = Previous::recorded_on(&live)?.and_then(|it| it.service());
            releases.push(match heir {
                Some(heir) if self.can_inherit(&name, &heir).await? => {
                    Release::HandBack(name, heir)
                }
                _ => Release::Delete(name),
            });
        }
        Ok(releases)
    }

    /// False if the Service is gone; an error if it is there but could not answer.
    async fn can_inherit(&self, api: &str, heir: &ServiceName) -> Result<bool> {
        let action = format!("check on {heir}");
        let services = Api::<Service>::namespaced(self.client.clone(), &heir.namespace);
        let Some(service) = services.get_opt(&heir.name).await.or_cannot(&action)? else {
            return Ok(false);
        };
        let is_external = service.spec.is_some_and(|it| it.external_name.is_some());
        let has_endpoint = has_ready_endpoint(self.client, &heir.namespace, &heir.name).await;
        ensure!(
            is_external || has_endpoint.or_cannot(&action)?,
            "{api} would go back to {heir}, which has no ready pod; start it, or delete that Service"
        );
        Ok(true)
    }

    /// Returns once no more requests for these APIs come to Plimsoll.
    pub async fn release(&self, releases: &[Release]) -> Result<()> {
        for release in releases {
            let (Release::Delete(name) | Release::HandBack(name, _)) = release;
            wait_for(name, WRITE_PATIENCE, async || {
                match self.own(name).await? {
                    Some(live) => self.give_up(&live, release).await,
                    None => Ok(()),
                }
            })
            .await?;
        }
        if !releases.is_empty() {
            tokio::time::sleep(PROPAGATION).await;
        }
        Ok(())
    }

    async fn give_up(&self, live: &APIService, release: &Release) -> Result<()> {
        match release {
            Release::Delete(name) => {
                let unchanged = DeleteParams::default().preconditions(Preconditions {
                    resource_version: live.resource_version(),
                    uid: live.uid(),
                });
                self.api.delete(name, &unchanged).await?;
                say(format!("deleted apiservice/{name}"));
            }
            Release::HandBack(name, heir) => {
                let previous = Previous::recorded_on(live)?;
                let previous = previous.context("the record of its previous provider is gone")?;
                self.patch(name, provider::hand_back(live, &previous))
                    .await?;
                say(format!("handed {name} back to {heir}"));
            }
        }
        Ok(())
    }

    async fn own(&self, name: &str) -> kube::Result<Option<APIService>> {
        let live = self.api.get_opt(name).await?;
        Ok(live.filter(|it| Provider::of(Some(it), self.namespace) == Provider::Plimsoll))
    }

    async fn patch(&self, name: &str, patch: Value) -> Result<()> {
        let params = PatchParams::default();
        self.api.patch(name, &params, &Patch::Merge(patch)).await?;
        Ok(())
    }
}
