//! `plimsoll doctor` against staged faults, with Plimsoll installed from its own manifests.

mod agent;
mod helm;
mod scalers;

use std::{process::Stdio, time::Instant};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{
    Certificate, Credentials, Image, Lab, LabBuilder, PATIENCE, Program, ServingCertificate,
    eventually,
};
use serde_json::{Value, json};

use crate::support::*;

const IMAGE: &str = "lab.local/plimsoll:1";
/// Not the default, so that doctor has to find it.
const NAMESPACE: &str = "monitoring";

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn names_what_is_wrong_with_a_kubelet() -> Result<()> {
    let clinic = Fixture::install(Lab::builder()).await?;
    let node = clinic.lab.real_node();
    clinic.await_no_findings().await?;

    // The sealed network has no DNS.
    let by_name = format!(
        "kubectl -n {NAMESPACE} get deployment plimsoll -o json |
        sed -e /resourceVersion/d -e s/=InternalIP,ExternalIP,/=/ | kubectl replace -f -"
    );
    clinic.shell(&by_name).await?;
    let finding = clinic.await_only("node-unresolvable").await?;
    assert_eq!(finding["objects"], json!(["lab"]));
    clinic.fix_and_await_healthy(&finding["fixes"][0]).await?;

    node.restart_kubelet(ServingCertificate::SelfSigned).await?;
    let finding = clinic.await_only("kubelet-certificate-untrusted").await?;
    clinic.run_fix(&finding["fixes"][0]).await?;

    let (certificate, key) = clinic.x509_v1().await?;
    node.restart_kubelet_with_pem(&certificate, &key).await?;
    let finding = clinic.await_only("kubelet-certificate-v1").await?;
    clinic.fix_and_await_healthy(&finding["fixes"][1]).await
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn names_what_is_wrong_with_the_install() -> Result<()> {
    let clinic = Fixture::install(Lab::builder()).await?;
    clinic.await_no_findings().await?;

    for (damage, id) in [
        (
            r#"patch apiservice v1beta1.metrics.k8s.io --type=merge -p {"spec":{"service":{"port":8443}}}"#,
            "apiservice-port-wrong",
        ),
        (
            "delete apiservice v1.diagnostics.plimsoll.dev",
            "apiservice-missing",
        ),
        (
            r#"patch service plimsoll -p {"spec":{"selector":{"app":"other"}}}"#,
            "service-selector-wrong",
        ),
        ("delete secret plimsoll-tls", "tls-secret-missing"),
        (
            "create configmap plimsoll --from-literal=drain=of",
            "controller-mode-invalid",
        ),
    ] {
        clinic.kubectl(damage).await?;
        let finding = clinic.await_only(id).await?;
        clinic.fix_and_await_healthy(&finding["fixes"][0]).await?;
    }

    clinic.revoke("nodes/metrics").await?;
    let finding = clinic.await_only("rbac-missing").await?;
    assert_eq!(finding["objects"], json!(["get nodes/metrics"]));
    clinic.fix_and_await_healthy(&finding["fixes"][0]).await?;

    clinic
        .kubectl("scale deployment plimsoll --replicas=0")
        .await?;
    clinic.await_only("scaled-to-zero").await?;
    // A stopping pod still answers for a while.
    clinic.kubectl("delete pods --all --grace-period=1").await?;

    // A pod that may not list nodes never gets ready, and all that follows from that is an echo.
    clinic.revoke("nodes").await?;
    clinic
        .kubectl("scale deployment plimsoll --replicas=1")
        .await?;
    let finding = clinic.await_only("rbac-missing").await?;
    let (_, report) = doctor(&clinic.lab, &[]).await?;
    for echo in ["workload", "service", "requests", "nodes"] {
        assert_eq!(check(&report, echo)?["by"], "permissions", "{report:#}");
    }
    clinic.run_fix(&finding["fixes"][0]).await?;

    let misspelt = r#"patch deployment plimsoll --type=json -p [{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--no-such-flag"}]"#;
    clinic.replace_pods(misspelt).await?;
    eventually("the log is quoted", PATIENCE, async || {
        let finding = clinic.await_only("pod-crashing").await?;
        ensure!(finding["evidence"].to_string().contains("--no-such-flag"));
        Ok(())
    })
    .await?;

    // Nothing listens there, so the pull fails at once.
    let unpullable = "set image deployment/plimsoll plimsoll=127.0.0.1:1/absent";
    clinic.replace_pods(unpullable).await?;
    clinic.await_only("image-pull-failed").await?;

    let nowhere =
        r#"patch deployment plimsoll -p {"spec":{"template":{"spec":{"nodeSelector":{"a":"b"}}}}}"#;
    clinic.replace_pods(nowhere).await?;
    clinic.await_only("pod-unschedulable").await.map(drop)
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn names_an_api_server_without_the_front_proxy_flags() -> Result<()> {
    let clinic = Fixture::install(Lab::builder().without_front_proxy()).await?;
    eventually("a pod is ready", PATIENCE, async || {
        let (_, report) = doctor(&clinic.lab, &[]).await?;
        ensure!(check(&report, "service")?["status"] == "ok", "{report:#}");
        Ok(())
    })
    .await?;
    clinic.await_only("front-proxy-missing").await?;
    let (_, report) = doctor(&clinic.lab, &[]).await?;
    assert_eq!(check(&report, "requests")?["by"], "aggregation");
    Ok(())
}

#[tokio::test]
async fn is_of_use_without_plimsoll_and_without_permissions() -> Result<()> {
    let lab = Lab::start().await?;
    let (code, report) = doctor(&lab, &[]).await?;
    assert_eq!((code, &report["verdict"]), (1, &json!("faulty")));
    assert_eq!(only_fault(&report)?["id"], "not-installed");

    let nobody = Certificate::client("nobody").signed_by(&lab.pki().cluster)?;
    let kubeconfig = lab.kubeconfig_for("nobody", Credentials::Certificate(&nobody))?;
    let flag = format!("--kubeconfig={}", kubeconfig.display());
    let (code, report) = doctor(&lab, &[&flag]).await?;
    assert_eq!((code, &report["verdict"]), (3, &json!("incomplete")));
    for check in checks(&report) {
        assert_eq!(check["status"], "notChecked", "{check}");
    }
    Ok(())
}

#[tokio::test]
async fn prints_plain_text_and_yaml_and_outlives_its_reader() -> Result<()> {
    let lab = Lab::start().await?;
    lab.apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "plimsoll", "namespace": "kube-system"},
        "data": {"drain": "\u{1b}[2J"},
    }))
    .await?;
    let command = |arguments: &[&str]| {
        let mut command = lab.command(PLIMSOLL);
        command.arg("doctor").args(arguments);
        command
    };

    let text = String::from_utf8(command(&[]).output().await?.stdout)?;
    assert!(text.contains("fault[controller-mode-invalid]"), "{text}");
    assert!(!text.contains('\u{1b}'), "{text}");
    let yaml = String::from_utf8(command(&["-oyaml"]).output().await?.stdout)?;
    assert_eq!(
        serde_saphyr::from_str::<Value>(&yaml)?,
        doctor(&lab, &[]).await?.1
    );

    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let unread = command(&[]).stdout(writer).stderr(Stdio::piped()).spawn()?;
    let unread = unread.wait_with_output().await?;
    assert_eq!((unread.status.code(), unread.stderr), (Some(1), vec![]));
    Ok(())
}

/// The exit code and the report.
pub async fn doctor(lab: &Lab, arguments: &[&str]) -> Result<(i32, Value)> {
    let mut command = lab.command(PLIMSOLL);
    command.args(["doctor", "-o", "json"]).args(arguments);
    let output = command.output().await?;
    let report = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    Ok((output.status.code().context("it was killed")?, report))
}

fn checks(report: &Value) -> impl Iterator<Item = &Value> {
    report["checks"].as_array().into_iter().flatten()
}

fn check<'a>(report: &'a Value, name: &str) -> Result<&'a Value> {
    let found = checks(report).find(|it| it["name"] == name);
    found.with_context(|| format!("no check is named {name}"))
}

pub fn findings(report: &Value) -> impl Iterator<Item = &Value> {
    checks(report).flat_map(|it| it["findings"].as_array().into_iter().flatten())
}

fn only_fault(report: &Value) -> Result<&Value> {
    let faults: Vec<_> = (findings(report).filter(|it| it["severity"] == "fault")).collect();
    ensure!(faults.len() == 1, "{report:#}");
    Ok(faults[0])
}

/// A real node that runs one replica.
struct Fixture {
    lab: Lab,
    opened: Instant,
}

impl Fixture {
    /// With the image loaded, and nothing installed.
    async fn empty(lab: LabBuilder) -> Result<Self> {
        let opened = Instant::now();
        let lab = lab.real_node().start().await?;
        let image = Image::new(IMAGE, PLIMSOLL, "/plimsoll");
        lab.real_node().load(&image).await?;
        Ok(Self { lab, opened })
    }

    async fn install(lab: LabBuilder) -> Result<Self> {
        Self::install_with(lab, "").await
    }

    async fn install_with(lab: LabBuilder, flags: &str) -> Result<Self> {
        let clinic = Self::empty(lab).await?;
        let install = format!(
            "kubectl create namespace {NAMESPACE} --save-config
             plimsoll manifests --image {IMAGE} --namespace {NAMESPACE} {flags} \
                 --arg=--metric-resolution=2s | kubectl apply -f -
             kubectl -n {NAMESPACE} scale deployment plimsoll --replicas=1"
        );
        clinic.shell(&install).await?;
        Ok(clinic)
    }

    async fn kubectl(&self, arguments: &str) -> Result<String> {
        kubectl(&self.lab, &format!("-n {NAMESPACE} {arguments}")).await
    }

    /// Makes a change that a rolling update would never finish, and leaves no older pod.
    async fn replace_pods(&self, change: &str) -> Result<String> {
        self.kubectl(change).await?;
        self.kubectl("delete replicasets --all").await
    }

    /// Takes the rule that starts with this resource out of Plimsoll's main role.
    async fn revoke(&self, resource: &str) -> Result<String> {
        let role = self.kubectl("get clusterrole plimsoll -o json").await?;
        let mut role: Value = serde_json::from_str(&role)?;
        let rules = role["rules"].as_array_mut().context("no rules")?;
        rules.retain(|rule| rule["resources"][0] != resource);
        let replace = ["replace", "-f", "-"];
        (self.lab.kubectl_with_input(replace, &role.to_string())).await
    }

    /// An X.509 v1 certificate and its key. Only newer OpenSSL has, and needs, `-x509v1`.
    async fn x509_v1(&self) -> Result<(String, String)> {
        self.shell(
            "openssl req -new -newkey rsa:2048 -nodes -subj /CN=lab -keyout v1.key -out v1.csr
             openssl req -x509v1 -in v1.csr -key v1.key -out v1.crt ||
                 openssl x509 -req -in v1.csr -signkey v1.key -out v1.crt",
        )
        .await?;
        let read = |name| std::fs::read_to_string(self.lab.dir().join(name));
        Ok((read("v1.crt")?, read("v1.key")?))
    }

    /// Runs a script as a user would who has kubectl and Plimsoll on the `PATH`.
    async fn shell(&self, script: &str) -> Result<()> {
        let programs = r#"kubectl() { "$KUBECTL" "$@"; }; plimsoll() { "$PLIMSOLL" "$@"; }"#;
        let mut shell = self.lab.command("sh");
        shell
            .args(["-ec", &format!("{programs}\n{script}")])
            .env("KUBECTL", self.lab.program(Program::Kubectl))
            .env("PLIMSOLL", PLIMSOLL)
            .current_dir(self.lab.dir());
        let output = shell.output().await?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{script}: {errors}");
        Ok(())
    }

    async fn run_fix(&self, fix: &Value) -> Result<()> {
        (self.shell(fix["command"].as_str().context("no command")?)).await
    }

    /// Pastes a fix, and waits until doctor finds no fault.
    async fn fix_and_await_healthy(&self, fix: &Value) -> Result<()> {
        self.run_fix(fix).await?;
        self.kubectl("rollout status deployment plimsoll --timeout=2m")
            .await?;
        eventually(&format!("{fix} cures it"), PATIENCE, async || {
            let (code, report) = doctor(&self.lab, &[]).await?;
            ensure!(code == 0, "{report:#}");
            Ok(())
        })
        .await
    }

    async fn await_no_findings(&self) -> Result<()> {
        eventually("doctor is content", PATIENCE, async || {
            let (code, report) = doctor(&self.lab, &[]).await?;
            let is_all_ok = checks(&report).all(|it| it["status"] == "ok" || it["status"] == "off");
            ensure!(
                code == 0 && is_all_ok && findings(&report).count() == 0,
                "{report:#}"
            );
            Ok(())
        })
        .await
    }

    async fn await_finding(&self, id: &str) -> Result<Value> {
        eventually(&format!("doctor names {id}"), PATIENCE, async || {
            let (_, report) = doctor(&self.lab, &[]).await?;
            let found = findings(&report).find(|it| it["id"] == id).cloned();
            found.with_context(|| format!("{report:#}"))
        })
        .await
    }

    async fn await_absence(&self, id: &str) -> Result<()> {
        eventually(&format!("{id} is cured"), PATIENCE, async || {
            let (_, report) = doctor(&self.lab, &[]).await?;
            ensure!(findings(&report).all(|it| it["id"] != id), "{report:#}");
            Ok(())
        })
        .await
    }

    /// Cures one finding among others.
    async fn fix_finding(&self, id: &str) -> Result<()> {
        self.run_fix(&self.await_finding(id).await?["fixes"][0])
            .await?;
        self.await_absence(id).await
    }

    /// Waits until this is the one fault that doctor names.
    async fn await_only(&self, id: &str) -> Result<Value> {
        eventually(&format!("doctor names {id}"), PATIENCE, async || {
            let (code, report) = doctor(&self.lab, &[]).await?;
            let fault = only_fault(&report)?;
            ensure!(code == 1 && fault["id"] == id, "{report:#}");
            println!("after {:.0?}: {fault}", self.opened.elapsed());
            Ok(fault.clone())
        })
        .await
    }
}
