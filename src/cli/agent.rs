//! `plimsoll agent`.

use std::{
    future::pending,
    net::{IpAddr, SocketAddr},
    num::NonZeroU16,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use tokio::net::TcpListener;
use tracing::{info, warn};

use super::{
    go_flags::{BoolFlag, describe_problem, parse_duration, parse_object_name},
    kubeconfig, logging,
    serve::parse_container_args,
    stop::stop_signal,
};
use crate::{
    agent::{
        self, AgentTelemetry, DefaultNoticePeriods, MetadataConfig, MetadataUrl, NodeReconciler,
        OwnNodeClient, Systemd, UsageConfig, UsageReporter,
    },
    model::{
        Name, Taint,
        notice::{CloudProvider, ExtraTaintAndAnnotation},
    },
    setup::manifests::{AgentOptions, parse_flag_name},
};

const BIND_RETRY_DELAY: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(next_help_heading = "Termination notices")]
pub struct Flags {
    /// Watch for this cloud's termination notices: `gce`, `aws` or `azure`.
    ///
    /// The agent then needs `--node-name`. Without `--cloud`, it needs `--usage`.
    #[arg(long, requires = "node_name")]
    cloud: Option<CloudProvider>,

    /// The name of the Node that the agent runs on.
    #[arg(long, env = "NODE_NAME", value_parser = parse_object_name, value_name = "NAME")]
    node_name: Option<String>,

    /// The kubeconfig for the API server [default: the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The scheme, host and port of the cloud's metadata service.
    ///
    /// On an IPv6-only EC2 instance, use `http://[fd00:ec2::254]`.
    #[arg(long, default_value = MetadataUrl::DEFAULT, value_name = "URL")]
    metadata_url: MetadataUrl,

    /// The time from a notice that states no deadline until the VM is terminated.
    ///
    /// This applies to GCE's host maintenance notice on a regular VM, and to the notice of AWS Auto
    /// Scaling.
    #[arg(long, default_value = "1h", value_parser = parse_duration, value_name = "DURATION")]
    regular_vm_timeout: Duration,

    /// The time from a notice until a preemptible or Spot VM on GCE is terminated.
    #[arg(long, default_value = "30s", value_parser = parse_duration, value_name = "DURATION")]
    preemptible_vm_timeout: Duration,

    /// Taint the Node, without draining it, when AWS recommends a rebalance.
    #[arg(long, accept_go_bool_syntax = false)]
    taint_on_rebalance: bool,

    /// An additional taint to set on the Node while it has a termination deadline.
    ///
    /// Write it as `KEY:VALUE:EFFECT` or `KEY=VALUE:EFFECT`. The effect `NoExecute` removes pods
    /// immediately, in no particular order.
    #[arg(long, value_parser = ExtraTaintAndAnnotation::parse_taint, value_name = "KEY:VALUE:EFFECT")]
    taint: Option<Taint>,

    /// The key of an additional annotation to set on the Node.
    ///
    /// Its value is `true` while the Node has a termination deadline, and `false` afterwards.
    #[arg(long, value_parser = ExtraTaintAndAnnotation::parse_key, value_name = "KEY")]
    annotation: Option<Name>,

    /// Reboot through the systemd process with this ID once the Node is drained for host
    /// maintenance.
    ///
    /// This works only on GCE. The ID is usually 1. Without this flag, the agent never reboots the
    /// machine.
    #[arg(long, value_name = "PID")]
    reboot_pid: Option<Systemd>,

    /// The port on which to serve `/metrics`, over plain HTTP and without authentication.
    ///
    /// `0` disables it, and an installation sets 10281. If the port is in use, the agent runs
    /// without it, and tries again every 10 seconds.
    #[arg(
        long,
        default_value = "0",
        help_heading = "Serving",
        value_name = "PORT"
    )]
    metrics_port: u16,

    /// The IP address to listen on, for `--metrics-port` and `--usage-port`.
    ///
    /// An installation sets it to the pod's address.
    #[arg(
        long,
        default_value = "0.0.0.0",
        help_heading = "Serving",
        value_name = "IP"
    )]
    bind_address: IpAddr,

    #[command(flatten)]
    usage: UsageFlags,

    #[command(flatten)]
    log: logging::LogFlags,

    #[command(flatten)]
    inherited: GcpHandlerFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Container usage")]
struct UsageFlags {
    /// Read the CPU and memory usage of containers every second, and send it to the server.
    ///
    /// Only the containers that the server asks for are read. An installation with `--agent-usage`
    /// sets this flag, and mounts the files and directories at their default paths.
    #[arg(long = "usage", id = "usage", accept_go_bool_syntax = false)]
    is_on: bool,

    /// The port on which the agent accepts the server's connections.
    #[arg(long, default_value_t = AgentOptions::USAGE_PORT, value_name = "PORT")]
    usage_port: NonZeroU16,

    /// The directory at which the node's `/sys/fs/cgroup` is mounted.
    #[arg(long, default_value = "/host/cgroup", value_name = "DIR")]
    cgroup_root: PathBuf,

    /// The file with the token that authenticates the agent to the server.
    #[arg(
        long,
        default_value = "/var/run/plimsoll/token/token",
        value_name = "FILE"
    )]
    usage_token_file: PathBuf,

    /// The directory at which the ConfigMap `plimsoll-server-fingerprints` is mounted.
    #[arg(
        long,
        default_value = "/var/run/plimsoll/fingerprints",
        value_name = "DIR"
    )]
    server_fingerprints_dir: PathBuf,
}

/// The rest of the GCP handler's flags, so that its arguments keep working.
#[derive(Args)]
struct GcpHandlerFlags {
    /// Ignored with a warning. Pass the flag to `plimsoll serve`, which drains the nodes.
    #[arg(long, hide = true)]
    exclude_pods: Option<String>,
    /// Ignored with a warning. Pass the flag to `plimsoll serve`, which drains the nodes.
    #[arg(long, hide = true)]
    system_pod_grace_period: Option<String>,
    /// Accepted without effect, for compatibility with k8s-node-termination-handler.
    #[arg(long = "in-cluster", hide = true, accept_go_bool_syntax = true)]
    _in_cluster: bool,
    /// Accepted without effect, for compatibility with k8s-node-termination-handler.
    #[arg(long = "logtostderr", hide = true, accept_go_bool_syntax = true)]
    _log_to_stderr: bool,
}

impl Flags {
    fn validate(&self) -> Result<()> {
        ensure!(
            self.cloud.is_some() || self.usage.is_on,
            "the agent has nothing to do: pass --cloud, --usage or both"
        );
        ensure!(
            self.cloud.is_some() || self.taint.is_none() && self.annotation.is_none(),
            "--taint and --annotation need --cloud, because they are set on a termination notice"
        );
        ensure!(
            !self.usage.is_on || self.usage.usage_port.get() != self.metrics_port,
            "--usage-port and --metrics-port must differ"
        );
        ensure!(
            self.reboot_pid.is_none() || self.cloud == Some(CloudProvider::Gce),
            "--reboot-pid is for gce only: on other clouds, a reboot does not complete the maintenance"
        );
        ensure!(
            !self.taint_on_rebalance || self.cloud == Some(CloudProvider::Aws),
            "--taint-on-rebalance is for aws only"
        );
        Ok(())
    }

    fn taint_and_annotation(&self) -> ExtraTaintAndAnnotation {
        ExtraTaintAndAnnotation {
            taint: self.taint.clone(),
            annotation: self.annotation.clone(),
        }
    }
}

pub async fn run(flags: Flags) -> Result<()> {
    flags.validate()?;
    let stop_signal = stop_signal()?;
    let repeats = logging::init(&flags.log);
    if flags.inherited.exclude_pods.is_some() || flags.inherited.system_pod_grace_period.is_some() {
        warn!(
            "the agent ignores --exclude-pods and --system-pod-grace-period: pass them to plimsoll serve, which drains the nodes"
        );
    }

    let telemetry = AgentTelemetry::new();
    let address = SocketAddr::new(flags.bind_address, flags.metrics_port);
    tokio::select! {
        () = stop_signal => return Ok(()),
        ended = Box::pin(handle_notices(&flags, &telemetry)) => ended?,
        ended = report_usage(&flags.usage, flags.bind_address, &telemetry) => ended?,
        () = serve_metrics(&telemetry, address) => {}
        () = repeats.log_summaries() => {}
    }
    bail!("a background task ended unexpectedly")
}

/// Without a cloud, it contacts neither a metadata service nor the API server.
async fn handle_notices(flags: &Flags, telemetry: &AgentTelemetry) -> Result<()> {
    let Some((cloud, node)) = flags.cloud.zip(flags.node_name.clone()) else {
        return pending().await;
    };
    let client = kubeconfig::build_client(
        kubeconfig::load_or_in_cluster(flags.kubeconfig.as_deref()).await?,
    )?;
    info!(
        version = env!("CARGO_PKG_VERSION"),
        cloud = cloud.name(),
        node,
        "listening for notices"
    );
    let reconciler = NodeReconciler {
        extra: flags.taint_and_annotation(),
        node: OwnNodeClient::new(client, node),
        systemd: flags.reboot_pid,
    };
    let metadata = MetadataConfig {
        cloud,
        url: flags.metadata_url.clone(),
        timeouts: DefaultNoticePeriods {
            regular: flags.regular_vm_timeout,
            preemptible: flags.preemptible_vm_timeout,
        },
        polls_rebalance: flags.taint_on_rebalance,
    };
    agent::run(&metadata, &reconciler, telemetry).await;
    Ok(())
}

async fn report_usage(flags: &UsageFlags, ip: IpAddr, telemetry: &AgentTelemetry) -> Result<()> {
    if !flags.is_on {
        return pending().await;
    }
    let reporter = UsageReporter::new(UsageConfig {
        cgroup_root: flags.cgroup_root.clone(),
        token_file: flags.usage_token_file.clone(),
        fingerprints_dir: flags.server_fingerprints_dir.clone(),
    })?;
    let address = SocketAddr::new(ip, flags.usage_port.get());
    let listener = bind_when_free(address, "--usage-port").await;
    info!(version = env!("CARGO_PKG_VERSION"), %address, "reporting usage");
    reporter.serve(listener, telemetry).await;
    Ok(())
}

async fn serve_metrics(telemetry: &AgentTelemetry, address: SocketAddr) {
    if address.port() == 0 {
        return pending().await;
    }
    telemetry
        .serve(bind_when_free(address, "--metrics-port").await)
        .await;
}

/// Retries for ever, because a port conflict must not stop the agent from handling notices.
async fn bind_when_free(address: SocketAddr, flag: &str) -> TcpListener {
    loop {
        match TcpListener::bind(address).await {
            Ok(listener) => return listener,
            Err(error) => warn!(%address, %error, "cannot listen; see {flag}"),
        }
        tokio::time::sleep(BIND_RETRY_DELAY).await;
    }
}

/// Parses `--agent-arg`s as the agent will, so that the installed policy and DaemonSet match them.
pub fn parse_agent_args(
    cloud: Option<CloudProvider>,
    reads_usage: bool,
    arguments: &[String],
) -> Result<AgentOptions> {
    let arguments: Vec<_> = arguments.iter().map(|it| it.trim().to_owned()).collect();
    for argument in &arguments {
        let name = parse_flag_name(argument).context("--agent-arg")?;
        ensure!(
            !matches!(&*name, "--cloud" | "--node-name" | "--usage"),
            "--agent-arg: {name} cannot be passed, because the installation sets it"
        );
    }
    let given = [
        format!("--usage={reads_usage}"),
        format!("--metrics-port={}", AgentOptions::METRICS_PORT),
        "--node-name=any".into(),
    ];
    let cloud_flag = cloud.map(|it| format!("--cloud={}", it.name()));
    let all = given.iter().chain(&cloud_flag).chain(&arguments);
    let flags: Flags = parse_container_args(all)
        .map_err(|it| anyhow!("--agent-arg: {}", describe_problem(&it)))?;
    flags.validate().context("--agent-arg")?;
    Ok(AgentOptions {
        cloud,
        taint_and_annotation: flags.taint_and_annotation(),
        reboots: flags.reboot_pid.is_some(),
        metrics_port: flags.metrics_port,
        usage_port: reads_usage.then_some(flags.usage.usage_port),
        arguments,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(cloud: CloudProvider, arguments: &str) -> Result<AgentOptions> {
        let arguments: Vec<_> = arguments.split(' ').map(String::from).collect();
        parse_agent_args(Some(cloud), false, &arguments)
    }

    #[test]
    fn the_gcp_handlers_arguments_are_taken() {
        let handler = "--logtostderr --exclude-pods=a:b -v=10 --system-pod-grace-period=14s \
            --in-cluster=true --regular_vm_timeout=30m --annotation=a/b \
            --taint=cloud.google.com/impending-node-termination::NoSchedule";
        let marks = options(CloudProvider::Gce, handler)
            .unwrap()
            .taint_and_annotation;
        assert_eq!(
            (
                marks.all_taints().count(),
                marks.all_annotation_keys().count()
            ),
            (2, 3)
        );
    }

    #[test]
    fn arguments_that_could_not_work_are_refused() {
        for (cloud, arguments, problem) in [
            (CloudProvider::Gce, "--reboot-pid=0", "1 or more"),
            (CloudProvider::Gce, "--reboot-pid=-1", "1 or more"),
            (CloudProvider::Aws, "--reboot-pid=7", "is for gce"),
            (CloudProvider::Gce, "--taint-on-rebalance", "is for aws"),
            (
                CloudProvider::Gce,
                "--annotation=plimsoll.dev/drained",
                "Plimsoll's own",
            ),
            (CloudProvider::Gce, "--taint a::NoSchedule", "one flag"),
            (CloudProvider::Gce, "--node_name=a", "installation sets it"),
            (CloudProvider::Gce, "--tiant=a", "--tiant"),
        ] {
            let error = options(cloud, arguments).err().unwrap();
            assert!(format!("{error:#}").contains(problem), "{error:#}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn metrics_are_served_once_their_port_is_free() {
        let holder = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, telemetry) = (holder.local_addr().unwrap(), AgentTelemetry::new());
        let mut serving = std::pin::pin!(serve_metrics(&telemetry, address));
        let mut serve = async || tokio::time::timeout(Duration::from_mins(1), &mut serving).await;
        assert!(serve().await.is_err());
        drop(holder);
        assert!(serve().await.is_err());
        std::net::TcpStream::connect(address).unwrap();
    }
}
