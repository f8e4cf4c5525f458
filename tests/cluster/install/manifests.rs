//! `plimsoll manifests`, the chart and the kustomizations, which must all say the same.

use std::{collections::BTreeMap, ffi::OsStr, io};

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, Program};
use serde_json::{Value, json};
use tokio::process::Command;

use super::fixture::{ROOT, output};
use crate::support::*;

pub const RELEASE_LABELS: [&str; 4] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/version",
    "helm.sh/chart",
];

/// By kind and name.
pub type Objects = BTreeMap<String, Value>;

async fn objects(program: impl AsRef<OsStr>, arguments: &str) -> Result<Objects> {
    let mut command = Command::new(program);
    let yaml = output(command.current_dir(ROOT).args(arguments.split_whitespace())).await?;
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(&yaml)?;
    let title = |it: &Value| format!("{}/{}", it["kind"], it["metadata"]["name"]).replace('"', "");
    let objects = documents.into_iter().filter(Value::is_object);
    Ok(objects.map(|it| (title(&it), it)).collect())
}

pub async fn printed(flags: &str) -> Result<Objects> {
    objects(PLIMSOLL, &format!("manifests {flags}")).await
}

pub async fn charted_with_labels(flags: &str) -> Result<Objects> {
    let template = format!("template plimsoll ./deploy --include-crds -n kube-system {flags}");
    objects(Program::Helm.locate().await?, &template).await
}

/// Without the labels that only a Helm release has.
pub async fn charted(flags: &str) -> Result<Objects> {
    let mut objects = charted_with_labels(flags).await?;
    for object in objects.values_mut() {
        for path in ["/metadata", "/spec/template/metadata"] {
            let Some(Value::Object(metadata)) = object.pointer_mut(path) else {
                continue;
            };
            if let Some(Value::Object(labels)) = metadata.get_mut("labels") {
                labels.retain(|key, _| !RELEASE_LABELS.contains(&key.as_str()));
                if labels.is_empty() {
                    metadata.remove("labels");
                }
            }
        }
    }
    Ok(objects)
}

/// With the default image's pull policy. The kustomizations have none, since an overlay's `images`
/// would not remove it.
async fn kustomized(dir: &str) -> Result<Objects> {
    let kubectl = Program::Kubectl.locate().await?;
    let mut objects = objects(kubectl, &format!("kustomize {dir}")).await?;
    let deployment = objects.entry("Deployment/plimsoll".into()).or_default();
    deployment["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "Never".into();
    Ok(objects)
}

#[track_caller]
fn assert_same(left: &Objects, right: &Objects) {
    let titles = |objects: &Objects| objects.keys().cloned().collect::<Vec<_>>();
    assert_eq!(titles(left), titles(right));
    for (title, object) in left {
        assert_eq!(*object, right[title], "{title}");
    }
}

#[tokio::test]
async fn the_command_the_chart_and_kustomize_agree() -> Result<()> {
    assert_same(&printed("").await?, &kustomized("deploy").await?);
    for (flags, values) in [
        ("", ""),
        ("-n 123", "-n 123"),
        (
            "--image a/b:1.10",
            "--set image.repository=a/b,image.tag=1.10",
        ),
        ("--apis diagnostics", "--set apis={Diagnostics}"),
        ("--apis none", "--set apis=none"),
        ("--controllers none", "--set controllers={none}"),
        ("--controllers *,-drain", "--set controllers={*,-drain}"),
        ("--controllers -drain", "--set controllers={-drain}"),
        (
            "--proportional-target Deployment/dns,replicationcontroller/123 -n ops",
            "--set proportional.targets={Deployment/dns,replicationcontroller/123} -n ops",
        ),
        (
            r#"--proportional-target statefulset/a --proportional-configmap b --proportional-params {"linear":{"nodesPerReplica":16}}"#,
            "--set proportional.targets=statefulset/a,proportional.configMap=b,proportional.defaultParams.linear.nodesPerReplica=16",
        ),
        ("--agent-usage -n ops", "--set agent.usage=true -n ops"),
        (
            "--agent gce --agent-usage --agent-arg=--usage-port=9",
            "--set agent.cloud=gce,agent.usage=True,agent.extraArgs={--usage-port=9}",
        ),
        ("--agent aws -n 123", "--set agent.cloud=AWS -n 123"),
        (
            "--agent gce --agent-arg=--taint=a/b:c:noexecute --agent-arg=--annotation=d --agent-arg=--reboot_pid=7 --agent-arg=--metrics-port=9",
            "--set agent.cloud=gce,agent.extraArgs={--taint=a/b:c:noexecute,--annotation=d,--reboot_pid=7,--metrics-port=9}",
        ),
        (
            "--agent azure --agent-arg=--metrics-port=0 --agent-arg=--taint=",
            "--set agent.cloud=azure,agent.extraArgs={--metrics-port=0,--taint=}",
        ),
        (
            "--controllers *,quota -n ops --arg --quota-config=a/123",
            "--set controllers={*,quota},extraArgs={--quota-config=a/123} -n ops",
        ),
        (
            "--apis none --controllers drain",
            "--set apis=none,controllers={drain}",
        ),
        ("--controllers *,nodes", "--set controllers={*,nodes}"),
        (
            "--apis all,external --controllers *,scaledobject -n ops",
            "--set apis={all,external},controllers={*,scaledobject} -n ops",
        ),
        (
            "--apis external --controllers scaledobject --host-network --arg --scaledobject-namespaces=123",
            "--set apis=external,controllers=scaledobject,hostNetwork=true,extraArgs={--scaledobject-namespaces=123}",
        ),
        (
            "--env AWS_REGION=eu-west-1 --service-account-annotation role=arn:aws:iam::1:role/a",
            "--set extraEnv[0].name=AWS_REGION,extraEnv[0].value=eu-west-1,serviceAccount.annotations.role=arn:aws:iam::1:role/a",
        ),
        ("--host-network", "--set hostNetwork=true"),
        ("--host-network", "--set hostNetwork.enabled=true"),
        ("", "--set hostNetwork.enabled=false"),
        ("", "--set-string hostNetwork=False"),
        (
            "--arg -v=2 --arg --quota-config=a/b",
            "--set args={-v=2},extraArgs={--quota-config=a/b}",
        ),
        (
            "--arg --quota-config=a/b",
            "--set args={--quota-config=a/b}",
        ),
        ("--arg --secure-port=8443", "--set containerPort=8443"),
        ("--arg -v=2 --arg -l=a=b", "--set extraArgs={-v=2,-l=a=b}"),
    ] {
        assert_same(&printed(flags).await?, &charted(values).await?);
    }
    for values in [
        "agent.cloud=gcp",
        "agent.usage=ture",
        "agent.usage=true,agent.extraArgs={--taint=a:b:NoSchedule}",
        "agent.cloud=gce,agent.extraArgs={--annotation=plimsoll.dev/drained}",
        "apis={metric}",
        "extraArgs={--secure-port=1}",
        "image.pullPolicy=Sometimes",
        "replicas=two",
        "replicas=3,replicaCount=4",
        "nodes.cloudConfigSecret=a",
        "controllers={drian}",
        "proportional.targets={daemonset/a}",
        "proportional.targets={deployment/a},controllers={none}",
    ] {
        ensure!(charted(&format!("--set {values}")).await.is_err());
    }
    Ok(())
}

#[tokio::test]
async fn the_chart_mounts_a_management_clusters_kubeconfig_beside_the_certificate() -> Result<()> {
    let filter = "extraArgs={--node-group-auto-discovery=clusterapi:clusterName=a}";
    let values = format!(
        "--set nodes.cloudConfigSecret=b,tls.existingSecret=c,apiService.caBundle=d,{filter}"
    );
    let objects = charted(&values).await?;
    let pod = &objects["Deployment/plimsoll"]["spec"]["template"]["spec"];
    let secrets = [0, 1].map(|at| &pod["volumes"][at]["secret"]["secretName"]);
    assert_eq!(secrets, ["c", "b"]);
    let container = &pod["containers"][0];
    assert_eq!(container["volumeMounts"][1]["mountPath"], "/management");
    ensure!((container["args"].to_string()).contains("--cloud-config=/management/kubeconfig"));
    Ok(())
}

#[tokio::test]
async fn the_agent_may_signal_the_host_only_when_asked_to_reboot() -> Result<()> {
    for (flags, host_pid, user) in [
        ("", Value::Null, 65532),
        ("--agent-arg=--reboot-pid=7", json!(true), 0),
    ] {
        let objects = printed(&format!("--agent gce {flags}")).await?;
        let pod = &objects["DaemonSet/plimsoll-agent"]["spec"]["template"]["spec"];
        assert_eq!(pod["hostPID"], host_pid);
        assert_eq!(pod["securityContext"]["runAsUser"], user);
    }
    Ok(())
}

#[tokio::test]
async fn the_quota_config_is_readable_only_in_its_own_namespace() -> Result<()> {
    let two_words = "-n ops --set extraArgs={--quota-config,a/b}";
    for (objects, namespace, name) in [
        (
            printed("--controllers *,quota,nodes -n ops").await?,
            "kube-system",
            "kotary-config",
        ),
        (printed("-n ops --arg --quota-config=a/b").await?, "a", "b"),
        (charted(two_words).await?, "a", "b"),
    ] {
        for role in objects.values().filter(|it| it["kind"] == "ClusterRole") {
            let names = json!([name]).to_string();
            ensure!(!role["rules"].to_string().contains(&names), "{role}");
        }
        let [role, binding] =
            ["Role", "RoleBinding"].map(|it| &objects[&format!("{it}/plimsoll:quota-config")]);
        assert_eq!(role["rules"][0]["resourceNames"], json!([name]));
        assert_eq!(role["metadata"]["namespace"], namespace);
        assert_eq!(binding["metadata"]["namespace"], namespace);
        assert_eq!(binding["subjects"][0]["namespace"], "ops");
    }
    Ok(())
}

#[tokio::test]
async fn crds_only_prints_the_crds() -> Result<()> {
    let titles: Vec<_> = printed("--crds-only").await?.into_keys().collect();
    assert_eq!(
        titles,
        ["autoscalers", "hpaaccelerations"]
            .map(|it| format!("CustomResourceDefinition/{it}.plimsoll.dev"))
    );
    Ok(())
}

#[tokio::test]
async fn the_certificate_recipes_agree_with_the_chart() -> Result<()> {
    let own = "--set tls.existingSecret=plimsoll-serving";
    assert_same(&kustomized("certs/own-ca").await?, &charted(own).await?);

    let mut managed = kustomized("certs/cert-manager").await?;
    managed.retain(|_, it| it["apiVersion"] != "cert-manager.io/v1");
    let inject = r"cert-manager\.io/inject-ca-from=kube-system/plimsoll-serving";
    let values = format!("{own} --set apiService.annotations.{inject}");
    assert_same(&managed, &charted(&values).await?);
    Ok(())
}

#[tokio::test]
async fn the_charts_own_values_reach_their_objects() -> Result<()> {
    let objects = charted(
        "--set replicas=3,resources.limits.memory=1Gi,nodeSelector.pool=system \
         --set tolerations[0].operator=Exists,affinity.podAffinity.x=y,podLabels.team=ops \
         --set serviceMonitor.enabled=true,serviceMonitor.serviceAccount.name=prometheus \
         --set agent.cloud=gce,agent.nodeSelector.pool=spot",
    )
    .await?;
    let deployment = &objects["Deployment/plimsoll"]["spec"];
    let pod = &deployment["template"]["spec"];
    assert_eq!(deployment["replicas"], 3);
    assert_eq!(deployment["template"]["metadata"]["labels"]["team"], "ops");
    assert_eq!(pod["containers"][0]["resources"]["limits"]["memory"], "1Gi");
    assert_eq!(pod["nodeSelector"]["pool"], "system");
    assert_eq!(pod["tolerations"], json!([{"operator": "Exists"}]));
    assert_eq!(pod["affinity"], json!({"podAffinity": {"x": "y"}}));
    let agent = &objects["DaemonSet/plimsoll-agent"]["spec"]["template"]["spec"];
    assert_eq!(agent["nodeSelector"]["pool"], "spot");
    let monitored = &objects["PodMonitor/plimsoll-agent"]["spec"]["podMetricsEndpoints"][0];
    assert_eq!(
        monitored["port"],
        agent["containers"][0]["ports"][0]["name"]
    );
    let endpoint = &objects["ServiceMonitor/plimsoll"]["spec"]["endpoints"][0];
    let server_name = &endpoint["tlsConfig"]["serverName"];
    assert_eq!(server_name, "plimsoll.kube-system.svc");
    let scraper = &objects["ClusterRoleBinding/plimsoll:scraper"]["subjects"][0];
    assert_eq!(scraper["name"], "prometheus");
    Ok(())
}

#[tokio::test]
async fn a_users_text_reaches_the_cluster_as_it_was_typed() -> Result<()> {
    let lab = Lab::start().await?;
    let argument = "--log-dir=a: b #c\n---\nkind: 'Pod' \"{x}\" \u{1b}[1m é";
    for namespace in ["no", "y", "null", "123", "1e3", "0x1f", "0o7", "2026-01-01"] {
        kubectl(&lab, &format!("create namespace {namespace}")).await?;
        let flags = ["-n", namespace, "--image", "1:30", "--arg", argument];
        let yaml = output(Command::new(PLIMSOLL).arg("manifests").args(flags)).await?;
        ensure!(!yaml.contains('\u{1b}'));
        let create = ["create", "--dry-run=server", "-f-", "-o=json"];
        let created = lab.kubectl_with_input(create, &yaml).await?;
        let mut created = serde_json::Deserializer::from_str(&created).into_iter::<Value>();
        let deployment = created.find_map(|it| it.ok().filter(|it| it["kind"] == "Deployment"));
        let deployment = deployment.unwrap();
        assert_eq!(deployment["metadata"]["namespace"], namespace);
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["image"], "1:30");
        let arguments = container["args"].as_array().unwrap();
        assert_eq!(arguments.last().unwrap(), argument);
    }
    Ok(())
}

#[tokio::test]
async fn without_controllers_it_may_write_only_its_own_certificate() -> Result<()> {
    let lab = Lab::start().await?;
    let yaml = output(Command::new(PLIMSOLL).args(["manifests", "--controllers=none"])).await?;
    lab.kubectl_with_input(["apply", "-f-"], &yaml).await?;
    let ask = "auth can-i -n kube-system --as system:serviceaccount:kube-system:plimsoll";
    for (action, is_allowed) in [
        ("update secret/plimsoll-tls", true),
        ("patch apiservice/v1.metrics.k8s.io", true),
        ("get nodes --subresource=metrics", true),
        ("get nodes --subresource=proxy", false),
        ("get secret/other", false),
        ("list secrets", false),
        ("create secrets", false),
        ("patch apiservice/v1.apps", false),
        ("update lease/plimsoll", false),
        ("patch nodes", false),
        ("create pods --subresource=eviction", false),
        ("update deployments --subresource=scale", false),
    ] {
        let answer = kubectl(&lab, &format!("{ask} {action}")).await;
        assert_eq!(answer.is_ok(), is_allowed, "{action}");
    }
    Ok(())
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() -> Result<()> {
    let (reader, writer) = io::pipe()?;
    drop(reader);
    let mut command = Command::new(PLIMSOLL);
    ensure!(
        command
            .arg("manifests")
            .stdout(writer)
            .status()
            .await?
            .success()
    );
    Ok(())
}

#[tokio::test]
async fn flags_that_the_server_would_refuse_are_refused_before_the_install() -> Result<()> {
    let manifests = async |flags: &str| {
        let arguments = flags.split(' ').map(|it| format!("--arg={it}"));
        output(Command::new(PLIMSOLL).arg("manifests").args(arguments)).await
    };
    for (flags, words) in [
        ("--cloud-provider=aws", "needs --node-group-auto-discovery"),
        ("--nodes=1:3:workers", "need --cloud-provider=aws"),
        ("--expander=cheapest", "--expander"),
        ("--later-flag=1 --expander=cheapest", "--expander"),
        ("--kubelet-port=$(PORT) --expander=cheapest", "--expander"),
        ("--cores-total=0:100", "--max-nodes-total"),
        (
            "--deprecated-kubelet-completely-insecure --kubelet-insecure-tls",
            "TLS flags",
        ),
        ("--metric-resolution=1s", "must be 2s or more"),
        ("--cloud-config=/file", "--node-group-auto-discovery"),
    ] {
        let error = format!("{:#}", manifests(flags).await.unwrap_err());
        ensure!(
            error.contains("--arg: ") && error.contains(words),
            "{error}"
        );
    }
    for flags in [
        "--cloud-provider=aws --nodes=1:3:workers",
        "--metric-resolution=$(RESOLUTION)",
        "--flag-of-a-later-version",
    ] {
        manifests(flags).await?;
    }
    Ok(())
}
