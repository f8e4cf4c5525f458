//! The forms in which the chart takes a value, and what it says of one that it cannot use.

use std::fs;

use anyhow::{Result, ensure};
use plimsoll_lab::Program;
use serde_json::{Value, json};
use tokio::process::Command;

use super::fixture::{ROOT, output};

/// Takes a values file, in which Helm reads every number as a float, unlike in `--set`.
async fn helm(command: &str, values: &str) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, values)?;
    let mut helm = Command::new(Program::Helm.locate().await?);
    helm.current_dir(ROOT).args(command.split_whitespace());
    helm.args(["plimsoll", "./deploy", "--values"]);
    output(helm.arg(file.path())).await
}

async fn rendered(values: &str) -> Result<Vec<Value>> {
    let yaml = helm("template", values).await?;
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(&yaml)?;
    Ok(documents.into_iter().filter(Value::is_object).collect())
}

#[tokio::test]
async fn each_form_of_a_value_gives_the_same_objects() -> Result<()> {
    for (form, plain) in [
        (
            "{tolerations: {}, imagePullSecrets: {}, affinity: [], podAnnotations: [], \
             commonLabels: '', replicas: '', hostNetwork: 0, apiService: null, \
             agent: {cloud: false, usage: 0}, tls: {existingSecret: false}, \
             image: {repository: null, pullPolicy: Always}, args: [--secure-port=4443]}",
            "{}",
        ),
        (
            "{nodeSelector: '', resources: '', priorityClassName: false, replicas: null, \
             image: {repository: ''}, tls: {existingSecret: {name: '', lookup: true}}}",
            "{nodeSelector: null, resources: null, priorityClassName: null}",
        ),
        (
            "{hostNetwork: 1, serviceMonitor: {enabled: 'yes'}, extraArgs: {a: -v=2}, \
             args: [--secure-port, 4443], imagePullSecrets: [a], image: {tag: 20261231}, \
             tls: {existingSecret: {name: b}}, podAnnotations: {c: true}, \
             commonLabels: {d: 20261231}, nodeSelector: {e: false}}",
            "{hostNetwork: true, serviceMonitor: {enabled: true}, extraArgs: [-v=2], \
             imagePullSecrets: [{name: a}], image: {tag: '20261231'}, \
             tls: {existingSecret: b}, podAnnotations: {c: 'true'}, \
             commonLabels: {d: '20261231'}, nodeSelector: {e: 'false'}}",
        ),
    ] {
        assert_eq!(rendered(form).await?, rendered(plain).await?, "{form}");
    }
    Ok(())
}

#[tokio::test]
async fn values_reach_their_fields() -> Result<()> {
    let values = "{replicas: 0, image: {pullPolicy: IfNotPresent}, agent: {cloud: gce}, \
        serviceMonitor: {enabled: true, interval: ''}, tls: {existingSecret: a}, \
        dashboard: {enabled: true, labels: {grafana_dashboard: 1}}, \
        extraVolumes: [{name: ca}], extraVolumeMounts: [{name: ca, mountPath: /ca}]}";
    let objects = rendered(values).await?;
    let policy = "/spec/template/spec/containers/0/imagePullPolicy";
    let mount = "/spec/template/spec/containers/0/volumeMounts/1/mountPath";
    for (kind, path, expected) in [
        ("Deployment", "/spec/replicas", Some(json!(0))),
        ("Deployment", policy, Some(json!("Never"))),
        ("DaemonSet", policy, Some(json!("Never"))),
        (
            "Deployment",
            "/spec/template/spec/volumes/1/name",
            Some(json!("ca")),
        ),
        ("Deployment", mount, Some(json!("/ca"))),
        (
            "ConfigMap",
            "/metadata/labels/grafana_dashboard",
            Some(json!("1")),
        ),
        ("ServiceMonitor", "/spec/endpoints/0/interval", None),
        ("PodMonitor", "/spec/podMetricsEndpoints/0/interval", None),
    ] {
        let object = objects.iter().find(|it| it["kind"] == kind).unwrap();
        assert_eq!(object.pointer(path), expected.as_ref(), "{kind} {path}");
    }
    Ok(())
}

#[tokio::test]
async fn a_value_that_cannot_work_gets_a_warning() -> Result<()> {
    let values = "{image: {pullPolicy: Always}, args: [--secure-port=4443], \
        hostNetwork: {enabled: true}, containerPort: 10250, agent: {extraArgs: [-v=2]}, \
        global: {imageRegistry: a, imagePullSecrets: [b]}}";
    let yaml = helm("template", values).await?;
    for words in [
        "image.pullPolicy has no effect",
        "--secure-port in args has no effect",
        "containerPort 10250 is the kubelet's port",
        "agent.extraArgs has no effect",
        "global.imageRegistry has no effect",
        "global.imagePullSecrets has no effect",
    ] {
        ensure!(yaml.contains(&format!("# WARNING: {words}")), "{words}");
    }
    let values = "{image: {repository: a/b, pullPolicy: Always}, hostNetwork: true, \
        agent: {usage: true, extraArgs: [-v=2]}, global: {other: 1}}";
    ensure!(!helm("template", values).await?.contains("# WARNING"));
    Ok(())
}

#[tokio::test]
async fn a_refusal_names_the_value() -> Result<()> {
    for (values, words) in [
        (
            "image: {tag: 1.10}",
            "image.tag was read as the number 1.1; quote it",
        ),
        ("image: {repository: 'a/b:0.1.0'}", "move that to image.tag"),
        ("args: [--tls-cert-file=a]", " args: in place of"),
        ("extraArgs: [--secure-port=1]", " extraArgs: in place of"),
        ("tolerations: {key: a}", "tolerations"),
    ] {
        let error = format!("{:#}", helm("template", values).await.unwrap_err());
        ensure!(error.contains(words), "{error}");
    }
    Ok(())
}
