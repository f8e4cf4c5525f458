//! A running cluster, and what a test can do with it.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::{
    Api, Client, Config,
    api::{ObjectMeta, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};

use crate::{
    Authority, Credentials, FleetBuilder, Footprint, Identity, Pki, Program, RealNode, Server,
    ServerBuilder,
    control_plane::{
        AGGREGATOR_IDENTITY, CLIENT_CA, CLUSTER_CA, ControlPlane, FRONT_PROXY_CA, Site,
    },
    host::{
        network::Network,
        scratch::{self, Scratch},
    },
    kubectl::Kubectl,
    programs::Programs,
    real_node::Sandbox,
};

/// What a lab runs. By default: etcd and the API server, so objects stay as a test writes them.
#[must_use]
pub struct LabBuilder {
    pub(crate) controllers: bool,
    pub(crate) real_node: bool,
    pub(crate) front_proxy: bool,
    flags: Vec<(Program, String)>,
}

/// A real control plane. Dropping it stops its programs and removes its files.
pub struct Lab {
    client: Client,
    pub(crate) kubectl: Kubectl,
    // Fields drop in order: the programs, then their namespaces, then their files.
    real_node: Option<RealNode>,
    pub(crate) control_plane: ControlPlane,
    _sandbox: Option<Sandbox>,
    pub(crate) site: Arc<Site>,
    _scratch: Scratch,
}

impl LabBuilder {
    /// Adds the controller-manager and the scheduler.
    pub fn controllers(self) -> Self {
        Self {
            controllers: true,
            ..self
        }
    }

    /// Adds the controllers, a real kubelet and containerd, all sealed in namespaces. Needs root.
    pub fn real_node(self) -> Self {
        Self {
            real_node: true,
            ..self.controllers()
        }
    }

    /// Leaves out the API server's `--requestheader-*` and `--proxy-client-*` flags.
    pub fn without_front_proxy(self) -> Self {
        Self {
            front_proxy: false,
            ..self
        }
    }

    /// Passes a flag to one program, after the lab's own.
    pub fn flag(mut self, program: Program, flag: impl Into<String>) -> Self {
        self.flags.push((program, flag.into()));
        self
    }

    pub async fn start(self) -> Result<Lab> {
        let scratch = Scratch::new()?;
        let dir = scratch.path().to_owned();
        let sandbox = if self.real_node {
            Some(Sandbox::start(&dir).await?)
        } else {
            None
        };
        let site = Arc::new(Site {
            programs: Programs::find_or_install(&self.needed_programs()).await?,
            pki: Pki::new()?,
            network: sandbox.as_ref().map_or(Network::Host, Sandbox::network),
            options: self,
            dir,
        });
        let control_plane = ControlPlane::start(&site).await?;

        let admin = Credentials::Certificate(&site.pki.admin);
        let kubeconfig = control_plane.outside.write(&site.dir, "admin", admin)?;
        let client = client_from(&kubeconfig).await?;
        let real_node = match &sandbox {
            Some(_) => Some(RealNode::start(site.clone(), &control_plane, client.clone()).await?),
            None => None,
        };
        Ok(Lab {
            client,
            kubectl: Kubectl {
                program: site.programs.path(Program::Kubectl),
                kubeconfig,
            },
            real_node,
            control_plane,
            _sandbox: sandbox,
            site,
            _scratch: scratch,
        })
    }

    pub(crate) fn flags_for(&self, program: Program) -> impl Iterator<Item = &str> {
        self.flags
            .iter()
            .filter(move |(each, _)| *each == program)
            .map(|(_, flag)| flag.as_str())
    }

    fn needed_programs(&self) -> Vec<Program> {
        let mut needed = vec![Program::ApiServer, Program::Kubectl];
        if self.controllers {
            needed.extend([Program::ControllerManager, Program::Scheduler]);
        }
        needed.extend(self.real_node.then_some(Program::Kubelet));
        needed
    }
}

impl Lab {
    pub fn builder() -> LabBuilder {
        LabBuilder {
            controllers: false,
            real_node: false,
            front_proxy: true,
            flags: Vec::new(),
        }
    }

    /// Starts etcd and the API server.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// Describes simulated nodes for this cluster.
    pub fn fleet(&self) -> FleetBuilder<'_> {
        FleetBuilder::new(self)
    }

    /// Describes a run of `binary serve`.
    pub fn server(&self, binary: impl AsRef<OsStr>) -> ServerBuilder<'_> {
        self.server_command(binary, &["serve"])
    }

    /// Describes a run of any command that takes metrics-server's flags.
    pub fn server_command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> ServerBuilder<'_> {
        ServerBuilder::new(self, program.as_ref(), args)
    }

    /// Gives servers the rights that Plimsoll ships for custom metrics.
    pub async fn grant_custom_metrics(&self) -> Result<()> {
        self.grant(
            include_str!("../../../deploy/rbac/api-custom.yaml"),
            "clusterrole",
            "plimsoll:custom-api",
        )
        .await
    }

    /// Gives servers the shipped rights to lead, and to drain nodes.
    pub async fn grant_drains(&self) -> Result<()> {
        self.grant_leadership().await?;
        let shipped = include_str!("../../../deploy/rbac/drain.yaml");
        self.grant(shipped, "clusterrole", "plimsoll:drain").await
    }

    /// Gives servers the shipped rights to scale nodes.
    pub async fn grant_nodes(&self) -> Result<()> {
        let shipped = include_str!("../../../deploy/rbac/nodes.yaml");
        self.grant(shipped, "clusterrole", "plimsoll:nodes").await
    }

    /// Installs the `Autoscaler` CRD, and gives servers the shipped rights to act on it.
    pub async fn grant_autoscalers(&self) -> Result<()> {
        self.kubectl_with_input(
            ["apply", "-f-"],
            include_str!("../../../deploy/crds/autoscaler.yaml"),
        )
        .await?;
        self.grant_leadership().await?;
        self.grant(
            include_str!("../../../deploy/rbac/autoscaler.yaml"),
            "clusterrole",
            "plimsoll:autoscaler",
        )
        .await
    }

    /// Installs the claims' CRD, and gives servers the shipped rights to decide them.
    pub async fn grant_quotas(&self) -> Result<()> {
        let crd = include_str!("../../../deploy/quota/crd.yaml");
        self.kubectl_with_input(["apply", "-f-"], crd).await?;
        let roles = include_str!("../../../deploy/rbac/quota.yaml");
        self.grant(roles, "clusterrole", "plimsoll:quota").await?;
        self.grant(roles, "role", "plimsoll:quota-ledger").await
    }

    /// Gives servers the shipped rights to lead, and to evict for node affinity.
    pub async fn grant_affinity(&self) -> Result<()> {
        self.grant_leadership().await?;
        let shipped = include_str!("../../../deploy/rbac/affinity.yaml");
        (self.grant(shipped, "clusterrole", "plimsoll:affinity")).await
    }

    async fn grant_leadership(&self) -> Result<()> {
        let shipped = include_str!("../../../deploy/rbac/controllers.yaml");
        self.grant(shipped, "role", "plimsoll:controllers").await
    }

    /// Can be repeated.
    async fn grant(&self, shipped: &str, kind: &str, role: &str) -> Result<()> {
        self.kubectl_with_input(["apply", "-f-"], shipped).await?;
        let bind = format!(
            "create {kind}binding lab:{role} -n kube-system --{kind}={role} --user={} --dry-run=client -o=json",
            Server::USER
        );
        let binding = self.kubectl(bind.split(' ')).await?;
        self.apply(&serde_json::from_str(&binding)?).await
    }

    /// The node of a lab that was built with [`LabBuilder::real_node`].
    pub fn real_node(&self) -> &RealNode {
        self.real_node
            .as_ref()
            .expect("this lab was built without a real node")
    }

    /// A client with the administrator's rights.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn pki(&self) -> &Pki {
        &self.site.pki
    }

    /// The directory with the lab's logs and keys. A test may keep its own files there.
    pub fn dir(&self) -> &Path {
        &self.site.dir
    }

    /// The certificate of [`Pki::cluster`], as a file.
    pub fn cluster_ca_file(&self) -> PathBuf {
        self.dir().join(CLUSTER_CA)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubectl.kubeconfig
    }

    /// Writes a kubeconfig for another user, for `kubectl --kubeconfig`.
    pub fn kubeconfig_for(&self, name: &str, credentials: Credentials<'_>) -> Result<PathBuf> {
        self.control_plane
            .outside
            .write(self.dir(), &format!("user-{name}"), credentials)
    }

    /// Where kubectl or a program of the cluster is. For the others, see [`Program::locate`].
    pub fn program(&self, program: Program) -> PathBuf {
        self.site.programs.path(program)
    }

    /// A command, such as helm, whose `KUBECONFIG` is the administrator's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> tokio::process::Command {
        self.kubectl.command(program)
    }

    /// Runs kubectl and returns what it printed, or fails with its standard error.
    pub async fn kubectl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        self.kubectl.run(args, "").await
    }

    /// Like [`Lab::kubectl`], with `input` on its standard input.
    pub async fn kubectl_with_input(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &str,
    ) -> Result<String> {
        self.kubectl.run(args, input).await
    }

    /// Applies one object, or an array of them.
    pub async fn apply(&self, objects: &Value) -> Result<()> {
        self.kubectl.apply(objects).await
    }

    /// Gets a path from the API server, or through its aggregator, as the administrator.
    pub async fn get(&self, path: &str) -> Result<Value> {
        let request = http::Request::get(path).body(Vec::new())?;
        self.client
            .request(request)
            .await
            .with_context(|| format!("GET {path}"))
    }

    /// A token of this ServiceAccount, which is created, with its namespace, if it is missing.
    pub async fn token(&self, namespace: &str, account: &str) -> Result<String> {
        ensure_account(&self.client, namespace, account).await?;
        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let issued: Value = Api::<ServiceAccount>::namespaced(self.client(), namespace)
            .create_subresource("token", account, &PostParams::default(), &request)
            .await?;
        Ok(issued["status"]["token"]
            .as_str()
            .context("no token was issued")?
            .to_owned())
    }

    /// Makes the API server accept, and publish, client certificates of these authorities as well
    /// as the cluster's own. It notices within a minute, and usually at once.
    pub fn trust_clients_of(&self, authorities: &[&Authority]) -> Result<()> {
        self.write_bundle(CLIENT_CA, &[&[&self.pki().cluster], authorities].concat())
    }

    /// Replaces the front-proxy authorities that the API server accepts and publishes.
    pub fn trust_front_proxies_of(&self, authorities: &[&Authority]) -> Result<()> {
        self.write_bundle(FRONT_PROXY_CA, authorities)
    }

    /// Replaces the client certificate that the aggregator presents.
    pub fn set_aggregator_identity(&self, identity: &Identity) -> Result<()> {
        identity.write(self.dir(), AGGREGATOR_IDENTITY).map(drop)
    }

    pub async fn etcd_page(&self) -> Result<String> {
        crate::host::http::get(&self.site.network, self.control_plane.etcd, "/metrics").await
    }

    pub fn api_server_footprint(&self) -> Result<Footprint> {
        self.control_plane.api_server.footprint()
    }

    fn write_bundle(&self, name: &str, authorities: &[&Authority]) -> Result<()> {
        let bundle: String = authorities
            .iter()
            .map(|authority| authority.pem())
            .collect();
        scratch::write(self.dir().join(name), bundle).map(drop)
    }
}

async fn client_from(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // A proxy from the environment could not reach this machine's loopback.
    config.proxy_url = None;
    Ok(config.try_into()?)
}

/// Creates a namespace and a ServiceAccount in it, unless they exist.
pub(crate) async fn ensure_account(client: &Client, namespace: &str, account: &str) -> Result<()> {
    fn tolerate_existing<T>(created: kube::Result<T>) -> kube::Result<()> {
        match created {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            other => other.map(drop),
        }
    }
    let named = |name: &str| ObjectMeta {
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    };
    let params = PostParams::default();

    let object = Namespace {
        metadata: named(namespace),
        ..Namespace::default()
    };
    tolerate_existing(Api::all(client.clone()).create(&params, &object).await)?;
    let object = ServiceAccount {
        metadata: named(account),
        ..ServiceAccount::default()
    };
    Ok(tolerate_existing(
        Api::namespaced(client.clone(), namespace)
            .create(&params, &object)
            .await,
    )?)
}
