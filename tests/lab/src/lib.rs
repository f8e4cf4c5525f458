//! Real Kubernetes on one machine, with a simulated fleet of kubelets or a real one.
//!
//! ```no_run
//! use plimsoll_lab::{Lab, PATIENCE, PodSpec, Usage, eventually};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let lab = Lab::start().await?;
//! let fleet = lab.fleet().nodes(2).start().await?;
//! let web = PodSpec::new("shop", "web").container("app", Usage::new(250, 64));
//! fleet.node(0).run(web).await?;
//!
//! let server = lab.server("target/debug/plimsoll").start().await?;
//! server.register(&["metrics.k8s.io/v1beta1"]).await?;
//! let top = eventually("the pod is served", PATIENCE, async || {
//!     lab.kubectl(["top", "pod", "web", "-n", "shop"]).await
//! })
//! .await?;
//! assert!(top.contains("250m"));
//! # Ok(())
//! # }
//! ```
//!
//! Every handle stops what it started when it is dropped. `docs/development/lab.md` is the manual.

mod access;
mod agent;
mod api_proxy;
mod control_plane;
mod custom_values;
mod filtering_scheduler;
mod fixed_reply;
mod fleet;
mod grants;
mod host;
mod https;
mod kubeconfig;
mod kubectl;
mod lab;
mod metadata;
pub mod objects;
mod outage;
mod pki;
mod programs;
mod real_node;
mod replica_log;
mod rng;
mod server;
pub mod servers;
mod stand_in;
mod traffic;
mod usage;
mod wait;

pub use rustix::process::Signal;

pub use self::{
    agent::{Agent, AgentBuilder},
    api_proxy::ApiProxy,
    custom_values::CustomValues,
    filtering_scheduler::FilteringScheduler,
    fixed_reply::FixedReplyServer,
    fleet::{
        AutoScalingGroup, AutoScalingGroupSpec, AwsCloud, AwsFault, AwsIdentity, Boot,
        ClusterApiVersion, Fault, Fleet, FleetBuilder, Group, GroupSpec, Node, Pod, PodFault,
        PodPage, PodServer, PodSpec, Provider, Refresh, ServingCertificate, UsageAgent,
    },
    host::{port::Port, process_usage::ProcessUsage},
    https::{Connection, Https, Reply},
    kubeconfig::{Credentials, client_config},
    lab::{Lab, LabBuilder},
    metadata::{Cloud, Metadata, MetadataFault, Notice},
    pki::{Authority, Certificate, Identity, IdentityFiles, Pki},
    programs::{Program, ServerPackage},
    real_node::{AgentPod, Exporter, Image, RealNode},
    replica_log::{ReplicaChange, ReplicaLog},
    rng::SeededRng,
    server::{Server, ServerBuilder},
    stand_in::StandIn,
    traffic::Demand,
    usage::{Cpu, Memory, Usage},
    wait::{PATIENCE, eventually},
};
