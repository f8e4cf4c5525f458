//! Finds a running Kotary, which could grant the same capacity as the quota controller.

use futures::future::try_join;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{ResourceExt, api::ListParams};

pub const CONFLICT_WARNING: &str =
    "Kotary still runs, so it and Plimsoll can grant the same capacity twice.";

/// The namespace and name of each Deployment that has Kotary's name or label, and replicas.
pub async fn find_running<E>(
    list: impl AsyncFn(ListParams) -> Result<Vec<Deployment>, E>,
) -> Result<Vec<(String, String)>, E> {
    let (named, labelled) = try_join(
        list(ListParams::default().fields("metadata.name=kotary")),
        list(
            ListParams::default()
                .labels("app=kotary")
                .fields("metadata.name!=kotary"),
        ),
    )
    .await?;
    let runs = |it: &&Deployment| it.spec.as_ref().is_some_and(|it| it.replicas != Some(0));
    let found = named.iter().chain(&labelled).filter(runs);
    Ok(found
        .map(|it| (it.namespace().unwrap_or_default(), it.name_any()))
        .collect())
}
