//! The server under test, run the way metrics-server's manifests run it.

pub(crate) mod objects;

use std::{
    ffi::{OsStr, OsString},
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    Credentials, Https, Identity, Lab, Memory, PATIENCE, ProcessUsage, Signal,
    control_plane::path_flag,
    eventually,
    host::{
        network::{Network, Route},
        port::Port,
        process::Process,
    },
    kubectl::Kubectl,
};

/// How to run a server.
#[must_use]
pub struct ServerBuilder<'a> {
    lab: &'a Lab,
    program: OsString,
    args: Vec<String>,
    flags: Vec<String>,
    env: Vec<(String, String)>,
    quiet: bool,
}

/// A running server. Dropping it kills it and prints the end of its log, which the test harness
/// shows if the test failed.
pub struct Server {
    process: Process,
    command: Command,
    dir: PathBuf,
    port: Port,
    route: Route,
    network: Network,
    kubectl: Kubectl,
    aggregator: Identity,
    quiet: bool,
}

impl<'a> ServerBuilder<'a> {
    pub(crate) fn new(lab: &'a Lab, program: &OsStr, args: &[&str]) -> Self {
        Self {
            lab,
            program: program.to_owned(),
            args: args.iter().map(ToString::to_string).collect(),
            flags: Vec::new(),
            env: Vec::new(),
            quiet: false,
        }
    }

    /// Adds `--name` or `--name=value`, in place of the lab's or any earlier flag of that name.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        let flag = flag.into();
        self.flags
            .retain(|earlier| flag_name(earlier) != flag_name(&flag));
        self.flags.push(flag);
        self
    }

    pub fn flags(self, flags: impl IntoIterator<Item: Into<String>>) -> Self {
        flags.into_iter().fold(self, Self::flag)
    }

    /// Sets `--metric-resolution`, which is 2 s otherwise.
    pub fn resolution(self, resolution: Duration) -> Self {
        self.flag(format!("--metric-resolution={}s", resolution.as_secs_f64()))
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Prints nothing when the server is dropped.
    pub fn quiet(self) -> Self {
        Self {
            quiet: true,
            ..self
        }
    }

    /// Starts the server and waits for `/readyz`.
    pub async fn start(self) -> Result<Server> {
        let server = self.spawn().await?;
        server.ready().await?;
        Ok(server)
    }

    /// Starts the server and waits for nothing.
    pub async fn spawn(self) -> Result<Server> {
        let lab = self.lab;
        let network = lab.site.network.clone();
        let port = Port::reserve()?;
        let dir = tempfile::Builder::new()
            .prefix("server-")
            .tempdir_in(lab.dir())?
            .keep();
        fs::create_dir(dir.join("certs"))?;

        lab.apply(&objects::rbac()).await?;
        let token = lab.token(objects::NAMESPACE, objects::ACCOUNT).await?;
        let kubeconfig =
            lab.control_plane
                .inside
                .write(&dir, "server", Credentials::Token(&token))?;
        let bind = match network {
            Network::Host => Ipv4Addr::LOCALHOST,
            Network::Sealed(_) => Ipv4Addr::UNSPECIFIED,
        };
        let defaults = [
            format!("--secure-port={}", port.number()),
            format!("--bind-address={bind}"),
            path_flag("cert-dir", &dir.join("certs")),
            path_flag("kubeconfig", &kubeconfig),
            path_flag("authentication-kubeconfig", &kubeconfig),
            path_flag("authorization-kubeconfig", &kubeconfig),
            "--kubelet-use-node-status-port".to_owned(),
            "--kubelet-preferred-address-types=InternalIP,Hostname".to_owned(),
            "--metric-resolution=2s".to_owned(),
        ];
        let overridden = |default: &String| {
            let mut given = self.args.iter().chain(&self.flags);
            given.any(|flag| flag_name(flag) == flag_name(default))
        };

        let mut command = network.command(&self.program);
        command
            .args(&self.args)
            .args(defaults.iter().filter(|default| !overridden(default)))
            .args(&self.flags)
            .envs(self.env);
        Ok(Server {
            process: Process::spawn(&command, dir.join("server.log"))?,
            route: network.route(port.on_loopback()).await?,
            kubectl: lab.kubectl.clone(),
            aggregator: lab.pki().aggregator.clone(),
            quiet: self.quiet,
            command,
            dir,
            port,
            network,
        })
    }
}

fn flag_name(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _value)| name)
}

impl Server {
    /// The user that the server is to the API server, for a test that grants it more.
    pub const USER: &str = "system:serviceaccount:kube-system:metrics-server";

    /// Lets Plimsoll scrape simulated pods, which are on loopback.
    pub const SCRAPE_LOOPBACK: &str = "--pod-scrape-deny=none";

    /// Where the test reaches the server.
    pub fn address(&self) -> SocketAddr {
        self.route.address()
    }

    /// A direct client without credentials.
    pub fn https(&self) -> Https {
        Https::to(self.address())
    }

    /// A direct client that speaks for `user` as the aggregator does.
    pub fn https_as(&self, user: &str) -> Https {
        self.https()
            .identity(&self.aggregator)
            .header("x-remote-user", user)
            .header("x-remote-group", "system:authenticated")
    }

    /// A directory of the server's own. Its `--cert-dir` is `certs` in it.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// All that the server has written to standard output and standard error.
    pub fn log(&self) -> String {
        self.process.log()
    }

    pub fn log_tail(&self) -> String {
        self.process.log_tail()
    }

    pub fn process_usage(&self) -> Result<ProcessUsage> {
        self.process.process_usage()
    }

    /// From now on, the server fails to allocate more than `allowance` beyond what it has.
    pub fn cap_memory(&self, allowance: Memory) -> Result<()> {
        self.process.cap_memory(allowance)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.process.signal(signal)
    }

    /// `None` while the server runs.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        self.process.exit_status()
    }

    /// Waits until the server has exited.
    pub async fn exited(&self) -> Result<ExitStatus> {
        eventually("the server exits", PATIENCE, async || {
            self.exit_status()?.context("it runs")
        })
        .await
    }

    /// Waits until `/readyz` succeeds.
    pub async fn ready(&self) -> Result<()> {
        let ready = async || self.https().get("/readyz").await?.success().map(drop);
        self.process.wait_until("the server is ready", ready).await
    }

    /// Kills the server if it still runs, starts it again on the same port, and waits for `/readyz`.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.kill();
        self.process = Process::spawn(&self.command, self.dir.join("server.log"))?;
        self.ready().await
    }

    /// Registers APIs such as `metrics.k8s.io/v1beta1` with the aggregator, taking them over from
    /// any other server, and waits until they are available and discoverable.
    pub async fn register(&self, group_versions: &[&str]) -> Result<()> {
        let port = self.port.number();
        let mut all = objects::service(&self.network, port);
        let mut get = ["get", "--output=json", "apiservice"]
            .map(String::from)
            .to_vec();
        for group_version in group_versions {
            let (group, version) = group_version
                .split_once('/')
                .context("expected GROUP/VERSION")?;
            all.push(objects::api_service(group, version, port));
            get.push(format!("{version}.{group}"));
        }
        self.kubectl.apply(&all.into()).await?;

        let available = async || {
            let found: Value = serde_json::from_str(&self.kubectl.run(&get, "").await?)?;
            for api in found["items"]
                .as_array()
                .map_or(std::slice::from_ref(&found), Vec::as_slice)
            {
                let condition = &api["status"]["conditions"][0];
                ensure!(
                    condition["status"] == "True",
                    "{}: {condition}",
                    api["metadata"]["name"]
                );
            }
            let discovered = self.kubectl.run(["api-versions"], "").await?;
            for wanted in group_versions {
                ensure!(
                    discovered.lines().any(|line| line == *wanted),
                    "{wanted} is undiscovered"
                );
            }
            Ok(())
        };
        self.process
            .wait_until("its APIs are available", available)
            .await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if !self.quiet {
            eprintln!("{}", self.log_tail());
        }
    }
}
