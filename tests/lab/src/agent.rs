//! `plimsoll agent` for one node: against a mock, under the shipped RBAC and admission policy, and
//! with a token that is bound to a pod on that node.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{
    Credentials, Lab, Metadata, ProcessUsage,
    control_plane::path_flag,
    host::{command, http, network::Network, port::Port, process::Process},
};

const NAME: &str = "plimsoll-agent";

/// How to run an agent.
#[must_use]
pub struct AgentBuilder<'a> {
    lab: &'a Lab,
    binary: OsString,
    node: String,
    metadata: &'a Metadata,
    flags: Vec<String>,
    quiet: bool,
}

/// A running agent. Dropping it kills it and prints the end of its log.
pub struct Agent {
    process: Process,
    command: Command,
    log: PathBuf,
    kubeconfig: PathBuf,
    port: Port,
    network: Network,
    quiet: bool,
}

impl Lab {
    /// Describes a run of `binary agent` for the Node of this name.
    pub fn agent<'a>(
        &'a self,
        binary: impl AsRef<OsStr>,
        node: &str,
        metadata: &'a Metadata,
    ) -> AgentBuilder<'a> {
        AgentBuilder {
            lab: self,
            binary: binary.as_ref().to_owned(),
            node: node.to_owned(),
            metadata,
            flags: Vec::new(),
            quiet: false,
        }
    }
}

impl AgentBuilder<'_> {
    /// Adds `--name=value`. The cluster's one admission policy follows the last agent's flags.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Prints nothing when the agent is dropped.
    pub fn quiet(self) -> Self {
        Self {
            quiet: true,
            ..self
        }
    }

    /// Starts the agent, and waits until it has read its Node and the mock.
    pub async fn start(self) -> Result<Agent> {
        let (lab, port) = (self.lab, Port::reserve()?);
        self.install_rights().await?;
        let token = self.pod_bound_token().await?;
        let credentials = Credentials::Token(token.trim());
        let name = format!("agent-{}", port.number());
        let inside = (lab.control_plane.inside).write(lab.dir(), &name, credentials)?;

        let mut command = lab.site.network.command(&self.binary);
        command.arg("agent").args(&self.flags).args([
            format!("--cloud={}", self.metadata.cloud()),
            format!("--metadata-url={}", self.metadata.url()),
            format!("--node-name={}", self.node),
            path_flag("kubeconfig", &inside),
            "--bind-address=127.0.0.1".to_owned(),
            format!("--metrics-port={}", port.number()),
        ]);
        let log = lab.dir().join(format!("{name}.log"));
        let agent = Agent {
            process: Process::spawn(&command, log.clone())?,
            kubeconfig: lab.kubeconfig_for(&name, credentials)?,
            network: lab.site.network.clone(),
            quiet: self.quiet,
            command,
            log,
            port,
        };
        agent.ready().await?;
        Ok(agent)
    }

    /// All that is shipped for the agent but its DaemonSet, which no kubelet may run without a mock.
    async fn install_rights(&self) -> Result<()> {
        let mut manifests = tokio::process::Command::new(&self.binary);
        manifests
            .arg("manifests")
            .arg(format!("--agent={}", self.metadata.cloud()))
            .args(self.flags.iter().map(|it| format!("--agent-arg={it}")));
        let yaml = command::output_with_input(&mut manifests, b"").await?;
        let rights: Vec<_> = (yaml.split("\n---\n"))
            .filter(|it| it.contains(NAME) && !it.lines().any(|line| line == "kind: DaemonSet"))
            .collect();
        let own = format!("--selector=app.kubernetes.io/name={NAME}");
        let apply = ["apply", "--server-side", &own, "--filename=-"];
        let rights = rights.join("\n---\n");
        self.lab.kubectl_with_input(apply, &rights).await.map(drop)
    }

    /// The pod stands in for the DaemonSet's, and has no image to run.
    async fn pod_bound_token(&self) -> Result<String> {
        let name = format!("{NAME}-{}", self.node);
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": "kube-system", "labels": {"app.kubernetes.io/name": NAME}},
            "spec": {
                "nodeName": self.node,
                "serviceAccountName": NAME,
                "automountServiceAccountToken": false,
                "tolerations": [{"operator": "Exists"}],
                "containers": [{"name": "agent", "image": "none", "imagePullPolicy": "Never"}],
            },
        });
        self.lab.apply(&pod).await?;
        let create = format!(
            "create token {NAME} -n kube-system --duration=24h --bound-object-kind=Pod --bound-object-name={name}"
        );
        self.lab.kubectl(create.split(' ')).await
    }
}

impl Agent {
    /// A kubeconfig with the agent's own token.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn process_usage(&self) -> Result<ProcessUsage> {
        self.process.process_usage()
    }

    pub async fn metrics_page(&self) -> Result<String> {
        http::get(&self.network, self.port.on_loopback(), "/metrics").await
    }

    /// The sum of the agent's own series that start with `prefix`.
    pub async fn metric(&self, prefix: &str) -> Result<u64> {
        let page = self.metrics_page().await?;
        let value = |line: &str| line.rsplit(' ').next()?.parse::<u64>().ok();
        let series = page.lines().filter(|line| line.starts_with(prefix));
        let sum: Option<u64> = series.map(value).sum();
        sum.with_context(|| format!("{prefix} is no count in {page}"))
    }

    /// As `kill -9`.
    pub fn kill(&self) {
        self.process.kill();
    }

    /// Kills the agent if it still runs, starts it again, and waits as at its first start.
    pub async fn restart(&mut self) -> Result<()> {
        self.kill();
        self.process = Process::spawn(&self.command, self.log.clone())?;
        self.ready().await
    }

    async fn ready(&self) -> Result<()> {
        let has_read = async || {
            let metadata = self.metric("plimsoll_agent_metadata_").await?;
            let node = r#"plimsoll_agent_node_syncs_total{result="ok"}"#;
            ensure!(metadata > 0 && self.metric(node).await? > 0);
            Ok(())
        };
        self.process
            .wait_until("the agent is at work", has_read)
            .await
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if !self.quiet {
            eprintln!("{}", self.process.log_tail());
        }
    }
}
