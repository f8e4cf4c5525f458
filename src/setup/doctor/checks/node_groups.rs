//! Has the nodes controller any group to resize, and do the groups' annotations make sense?

use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
};

use super::leader;
use crate::{
    model::{
        Controller,
        node_group::{API_GROUP, API_VERSIONS, Terms},
    },
    setup::doctor::{
        events,
        finding::Finding,
        install::Install,
        probe::{Fact, Probe, Unknown},
        server::Server,
    },
};

pub const NAME: &str = "node-groups";
pub const NEEDS: &[&str] = leader::CONTROLLERS_NEED;

/// A management cluster is out of `doctor`'s reach.
pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let server = install.server()?;
    if install.activity(Controller::Nodes)?.is_off() {
        return Ok(Vec::new());
    }
    let deployments = probe.list_everywhere(&ListParams::default()).await?;
    let mut findings: Vec<_> = (deployments.iter().filter_map(|it| rival(install, it))).collect();
    if server.flag("cloud-config").is_none() {
        findings.extend(check_groups(probe, install, server).await?);
    }
    for (reason, id, cause) in [
        (
            "GroupUnavailable",
            "node-group-unavailable",
            "A node group could not be used.",
        ),
        (
            "FailedToScaleUpGroup",
            "node-group-scale-up-failed",
            "A node group could not be grown.",
        ),
        (
            "ScaleDownFailed",
            "node-removal-failed",
            "A node could not be removed.",
        ),
    ] {
        findings.extend(events::warning(probe, install, reason, id, cause).await?);
    }
    Ok(findings)
}

async fn check_groups(probe: &Probe, install: &Install, server: &Server) -> Fact<Vec<Finding>> {
    for version in API_VERSIONS {
        let path = format!("/apis/{API_GROUP}/{version}/machinedeployments");
        match probe.list_at(&path, &ListParams::default()).await {
            Err(Unknown::Status { code: 404, .. }) => {}
            groups => return Ok(judge(install, &groups?)),
        }
    }
    Ok(vec![without_cluster_api(install, server)])
}

fn rival(install: &Install, deployment: &Deployment) -> Option<Finding> {
    let spec = deployment
        .spec
        .as_ref()
        .filter(|it| it.replicas != Some(0))?;
    let containers = spec.template.spec.iter().flat_map(|it| &it.containers);
    let mut words = containers.flat_map(|it| it.command.iter().chain(&it.args).flatten());
    words.find(|it| it.ends_with("cloud-provider=clusterapi"))?;
    let (namespace, name) = (deployment.namespace()?, deployment.name_any());
    let cause =
        "cluster-autoscaler runs too. If both act on one group, each undoes the other's work.";
    let stop = install.kubectl.stop_deployment(&namespace, &name);
    let finding = Finding::warning("cluster-autoscaler-running", cause);
    Some(
        finding
            .objects([format!("{namespace}/{name}")])
            .fix("stop it", stop),
    )
}

fn without_cluster_api(install: &Install, server: &Server) -> Finding {
    let cause = "The nodes controller is idle: this cluster has no Cluster API, and no \
                 --cloud-config names one that has.";
    let others = format!("-nodes,{}", server.controllers_flag());
    Finding::warning("cluster-api-missing", cause).fix(
        "if something else scales the nodes, leave the controller out",
        install.set_flag(server, "controllers", &others),
    )
}

fn judge(install: &Install, groups: &[DynamicObject]) -> Vec<Finding> {
    let terms: Vec<_> = (groups.iter().map(|it| Terms::read(it.annotations()))).collect();
    if terms.iter().all(|it| *it == Ok(None)) {
        let cause = "No node is added or removed, since no MachineDeployment has the annotation \
                     cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size.";
        let list = install.kubectl.run("get machinedeployments -A");
        return vec![Finding::warning("no-node-groups", cause).fix("annotate one of these", list)];
    }
    let finding = |(group, terms): (&DynamicObject, Result<_, _>)| {
        let (namespace, name) = (group.namespace().unwrap_or_default(), group.name_any());
        let cause = format!("The node group {namespace}/{name} is not resized.");
        let edit = (install.kubectl).run_in(&namespace, "edit machinedeployment");
        let finding = Finding::fault("node-group-invalid", cause).evidence(Some(terms.err()?));
        Some(finding.fix("mend the annotation", edit.arg(name)))
    };
    groups.iter().zip(terms).filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::{ids, object},
        *,
    };

    #[test]
    fn cluster_autoscaler_is_a_rival_while_it_runs_for_cluster_api() {
        for (provider, replicas, is_rival) in [
            ("clusterapi", 1, true),
            ("clusterapi", 0, false),
            ("aws", 1, false),
        ] {
            let container = json!({"name": "a", "args": [format!("--cloud-provider={provider}")]});
            let deployment = object(json!({
                "metadata": {"namespace": "a", "name": "a"},
                "spec": {"replicas": replicas, "template": {"spec": {"containers": [container]}}},
            }));
            assert_eq!(
                rival(&Install::example(&[], &[]), &deployment).is_some(),
                is_rival
            );
        }
    }

    #[test]
    fn some_group_must_have_opted_in_and_none_may_be_wrong() {
        let group = |max: &&str| {
            let annotations =
                json!({"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": max});
            object(json!({"metadata": {"name": "a", "annotations": annotations}}))
        };
        for (maxima, expected) in [
            (["0", "0"], &["no-node-groups"][..]),
            (["0", "5"], &[]),
            (["five", "5"], &["node-group-invalid"]),
        ] {
            let groups: Vec<_> = maxima.iter().map(group).collect();
            assert_eq!(ids(&judge(&Install::example(&[], &[]), &groups)), expected);
        }
    }
}
