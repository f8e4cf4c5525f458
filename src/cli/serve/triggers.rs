//! The flags of the `scaledobject` controller, and the pollers of triggers.

use std::{sync::Arc, time::Duration};

use clap::Args;
use futures::FutureExt;
use ipnet::IpNet;

use super::replica::Replica;
use crate::{
    api::QueryTriggerFn,
    cli::go_flags::{parse_duration, parse_object_name},
    cluster::{ApiClient, ClusterCache},
    control::scaled_object::ScaledObjectScope,
    model::{Controller, NamespaceFilter, keys},
    triggers::{CredentialResolver, ServerAccess, TriggerNetwork, TriggerPollers, TriggerSetup},
};

#[derive(Args)]
#[command(next_help_heading = "ScaledObjects and triggers")]
pub struct TriggerFlags {
    /// Run ScaledObjects only in these namespaces, separated by commas [default: all]
    ///
    /// Triggers that connect to a server are limited to the same namespaces, and an installation is
    /// then granted access to Secrets only there. This flag and the other trigger flags apply only
    /// with the `scaledobject` controller.
    #[arg(long, value_delimiter = ',', value_parser = parse_object_name, value_name = "NAMES")]
    scaledobject_namespaces: Vec<String>,

    /// The namespace of KEDA's operator.
    ///
    /// Plimsoll looks there for the operator's Lease, and for the Secrets that a
    /// ClusterTriggerAuthentication refers to.
    #[arg(long, default_value = keys::KEDA_NAMESPACE, value_parser = parse_object_name, value_name = "NAME")]
    keda_namespace: String,

    /// How often the Secrets of a working trigger are read again.
    ///
    /// With `0`, they are read again only while the trigger is failing.
    #[arg(long, default_value = "1m", value_parser = parse_duration, value_name = "DURATION")]
    trigger_secret_refresh: Duration,
}

impl TriggerFlags {
    pub fn scope(&self, cache: &ClusterCache) -> ScaledObjectScope {
        ScaledObjectScope {
            cache: cache.keda.clone(),
            hpas: cache.hpas.clone(),
            namespaces: NamespaceFilter::new(&self.scaledobject_namespaces),
            keda_namespace: self.keda_namespace.as_str().into(),
        }
    }

    pub fn to_setup(
        &self,
        replica: &Replica,
        cache: &ClusterCache,
        client: &ApiClient,
        denied: &[IpNet],
    ) -> TriggerSetup {
        let scope = self.scope(cache);
        let server_access = replica
            .controllers
            .contains(Controller::ScaledObject)
            .then(|| ServerAccess {
                resolver: CredentialResolver::new(
                    scope.cache,
                    Arc::new(client.clone()),
                    scope.keda_namespace,
                ),
                modes: replica.modes.clone(),
                namespaces: scope.namespaces,
                refresh_interval: Some(self.trigger_secret_refresh).filter(|it| !it.is_zero()),
            });
        TriggerSetup {
            pods: cache.pods.clone(),
            network: TriggerNetwork::new(denied),
            server_access,
        }
    }
}

/// `None` without the `scaledobject` controller.
pub fn query_fn(replica: &Replica, pollers: Arc<TriggerPollers>) -> Option<QueryTriggerFn> {
    let query: QueryTriggerFn = Arc::new(move |trigger| {
        let pollers = pollers.clone();
        async move { pollers.query(&trigger).await }.boxed()
    });
    replica
        .controllers
        .contains(Controller::ScaledObject)
        .then_some(query)
}
