//! A real kubelet and containerd, which run real pods.

mod agent_pod;
mod exporter;
mod image;
mod sandbox;

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1 as core;
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::json;
use tokio::process::Command;

pub use self::{agent_pod::AgentPod, exporter::Exporter, image::Image, sandbox::Sandbox};
use crate::{
    Certificate, Credentials, PATIENCE, Program, ServingCertificate,
    control_plane::{CLUSTER_CA, ControlPlane, LaunchContext, path_flag},
    eventually,
    host::{command, network::Route, process::Process, scratch},
};

const CNI_PLUGINS: &str = "/usr/lib/cni";
const PAUSE_IMAGE: &str = "lab.local/pause:1";
const KUBELET_PORT: u16 = 10250;

/// The one node of a lab that was built with [`crate::LabBuilder::real_node`].
pub struct RealNode {
    kubelet: Mutex<Option<Arc<Process>>>,
    containerd: Process,
    routes: Mutex<Vec<Route>>,
    kubeconfig: PathBuf,
    client: Client,
    site: Arc<LaunchContext>,
}

impl RealNode {
    pub const NAME: &str = "lab";
    /// The node's address on its sealed network.
    pub const IP: Ipv4Addr = Ipv4Addr::new(10, 200, 0, 1);
    /// An image that is already loaded. Its entrypoint is `sh`.
    pub const BUSYBOX: &str = "lab.local/busybox:1";

    pub(crate) async fn start(
        site: Arc<LaunchContext>,
        control_plane: &ControlPlane,
        client: Client,
    ) -> Result<Self> {
        let user =
            Certificate::client(&format!("system:node:{}", Self::NAME)).group("system:nodes");
        let user = user.signed_by(&site.pki.cluster)?;
        let node = Self {
            kubelet: Mutex::default(),
            containerd: start_containerd(&site)?,
            routes: Mutex::default(),
            kubeconfig: control_plane.inside.write(
                &site.dir,
                "kubelet",
                Credentials::Certificate(&user),
            )?,
            client,
            site,
        };
        let answers = async || command::output(node.ctr().arg("version")).await;
        node.containerd
            .wait_until("containerd answers", answers)
            .await?;
        node.load(&Image::busybox(PAUSE_IMAGE, &["sleep", "inf"]).await?)
            .await?;
        node.load(&Image::busybox(Self::BUSYBOX, &["sh"]).await?)
            .await?;
        node.restart_kubelet(ServingCertificate::Valid).await?;
        Ok(node)
    }

    /// Builds an image and makes it available to pods.
    pub async fn load(&self, image: &Image) -> Result<()> {
        let work = tempfile::tempdir_in(&self.site.dir)?;
        self.import(&image.build(work.path()).await?).await
    }

    /// Makes the images in an archive like `docker save`'s available to pods.
    pub async fn import(&self, archive: &Path) -> Result<()> {
        // The sandbox has a working directory of its own.
        let archive = fs::canonicalize(archive)
            .with_context(|| format!("cannot read {}", archive.display()))?;
        command::output(self.ctr().args(["images", "import"]).arg(archive))
            .await
            .map(drop)
    }

    /// A loopback address that leads to `target`, such as a pod's port, while the lab runs.
    pub async fn reach(&self, target: SocketAddr) -> Result<SocketAddr> {
        let route = self.site.network.route(target).await?;
        let address = route.address();
        self.routes.lock().push(route);
        Ok(address)
    }

    /// Restarts the kubelet with this kind of certificate. Its pods keep running.
    pub async fn restart_kubelet(&self, certificate: ServingCertificate) -> Result<()> {
        let identity =
            certificate.issue(&self.site.pki.cluster, Self::NAME, &Self::IP.to_string())?;
        self.restart_kubelet_with_pem(&identity.certificate_pem(), &identity.key_pem())
            .await
    }

    /// Restarts the kubelet with any certificate, even one that this crate cannot make.
    pub async fn restart_kubelet_with_pem(&self, certificate: &str, key: &str) -> Result<()> {
        let listens = async || {
            self.site
                .network
                .connect((Self::IP, KUBELET_PORT).into())
                .await
                .is_ok()
        };
        if let Some(old) = self.kubelet.lock().take() {
            old.kill();
        }
        // The process we waited for was nsenter; the kubelet is its child, and dies a moment later.
        eventually("the old kubelet is gone", PATIENCE, async || {
            ensure!(!listens().await, "it still listens");
            Ok(())
        })
        .await?;

        let kubelet = Arc::new(self.spawn_kubelet(certificate, key)?);
        *self.kubelet.lock() = Some(kubelet.clone());

        let nodes = Api::<core::Node>::all(self.client.clone());
        let ready = async || {
            ensure!(listens().await, "the kubelet does not listen");
            let node = nodes.get(Self::NAME).await?;
            let conditions = node
                .status
                .and_then(|status| status.conditions)
                .unwrap_or_default();
            let ready = conditions
                .iter()
                .find(|it| it.type_ == "Ready")
                .context("no condition")?;
            ensure!(ready.status == "True", "{:?}", ready.message);
            Ok(())
        };
        kubelet.wait_until("the node is ready", ready).await
    }

    fn spawn_kubelet(&self, certificate: &str, key: &str) -> Result<Process> {
        let dir = &self.site.dir;
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": format!("unix://{}", socket(&self.site).display()),
            "authentication": {"x509": {"clientCAFile": dir.join(CLUSTER_CA)}},
            "tlsCertFile": scratch::write(dir.join("kubelet-serving.crt"), certificate)?,
            "tlsPrivateKeyFile": scratch::write(dir.join("kubelet-serving.key"), key)?,
            "volumePluginDir": dir.join("flex-volumes"),
            // Tolerates kernel settings that the sandbox may not change.
            "featureGates": {"KubeletInUserNamespace": true},
            "oomScoreAdj": 0,
            "failSwapOn": false,
            "makeIPTablesUtilChains": false,
            "resolvConf": "",
            // A collected image could not be pulled again.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
        });
        let config = scratch::write(dir.join("kubelet.json"), config.to_string())?;
        let mut kubelet = Sandbox::command(dir, self.site.programs.path(Program::Kubelet));
        kubelet.args([
            path_flag("config", &config),
            path_flag("kubeconfig", &self.kubeconfig),
        ]);
        self.site.spawn(
            Program::Kubelet,
            kubelet.arg(format!("--node-ip={}", Self::IP)),
        )
    }

    fn ctr(&self) -> Command {
        let mut ctr = Command::from(Sandbox::command(&self.site.dir, "ctr"));
        ctr.arg(path_flag("address", &socket(&self.site)))
            .arg("--namespace=k8s.io");
        ctr
    }
}

fn socket(site: &LaunchContext) -> PathBuf {
    site.dir.join("containerd.sock")
}

fn start_containerd(site: &LaunchContext) -> Result<Process> {
    let cni = site.dir.join("cni");
    fs::create_dir(&cni)?;
    let network = json!({"cniVersion": "0.3.1", "name": "lab", "plugins": [{
        "type": "ptp",
        "ipam": {"type": "host-local", "subnet": "10.244.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]},
    }]});
    fs::write(cni.join("lab.conflist"), network.to_string())?;

    let (dir, socket) = (site.dir.display(), socket(site));
    let (cni, socket) = (cni.display(), socket.display());
    let config = format!(
        r#"version = 2
root = "{dir}/containerd"
grpc.address = "{socket}"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "{cni}" }}
"#
    );
    let config = scratch::write(site.dir.join("containerd.toml"), config)?;
    let mut containerd = Sandbox::command(&site.dir, "containerd");
    Process::spawn(
        containerd.arg(path_flag("config", &config)),
        site.dir.join("containerd.log"),
    )
}
