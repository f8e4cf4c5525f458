//! A server that scrapes simulated pods, and the questions that the tests put to it.

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{
    CustomValues, Fleet, Https, Lab, PATIENCE, Pod, PodPage, PodServer, PodSpec, Server,
    ServerBuilder, Usage, eventually,
};
use serde_json::{Value, json};

use crate::support::*;

pub const CUSTOM: &str = "/apis/custom.metrics.k8s.io/v1beta2";
/// In percent. A rate depends on when its samples were taken.
pub const RATE_TOLERANCE: u8 = 5;
pub const QUICK: [&str; 2] = ["--pod-scrape-interval=1s", "--rate-window=4s"];

pub struct Fixture {
    pub server: Server,
    pub fleet: Fleet,
    pub lab: Lab,
}

/// A server that may scrape simulated pods, and does so often.
pub fn scraping_server(lab: &Lab) -> ServerBuilder<'_> {
    lab.server(PLIMSOLL)
        .flag(Server::SCRAPE_LOOPBACK)
        .flag("--monitor-namespaces=default")
        .flags(QUICK)
}

/// A pod with no annotation, and the label `app=web`.
pub fn pod(namespace: &str, name: &str) -> PodSpec {
    PodSpec::new(namespace, name)
        .label("app", "web")
        .container("app", Usage::new(10, 16))
}

impl Fixture {
    pub async fn start() -> Result<Self> {
        Self::on(Lab::start().await?).await
    }

    pub async fn on(lab: Lab) -> Result<Self> {
        Self::with(lab, []).await
    }

    pub async fn with<const N: usize>(lab: Lab, flags: [String; N]) -> Result<Self> {
        let fleet = lab.fleet().start().await?;
        lab.grant_custom_metrics().await?;
        let server = scraping_server(&lab).flags(flags).start().await?;
        let apis = [
            "custom.metrics.k8s.io/v1beta1",
            "custom.metrics.k8s.io/v1beta2",
            "diagnostics.plimsoll.dev/v1",
        ];
        server.register(&apis).await?;
        Ok(Self { server, fleet, lab })
    }

    pub fn annotated(&self, namespace: &str, name: &str) -> PodSpec {
        pod(namespace, name).scraped_at(self.fleet.port())
    }

    pub async fn run(&self, spec: PodSpec) -> Result<Pod> {
        self.fleet.node(0).run(spec).await
    }

    /// Runs an annotated pod that serves `page`.
    pub async fn serve(&self, namespace: &str, name: &str, page: PodPage) -> Result<PodServer> {
        self.run(self.annotated(namespace, name))
            .await?
            .serve(page)
            .await
    }

    /// Says that a pod has been Ready, or not, for years.
    pub async fn set_long_ready(&self, namespace: &str, name: &str, status: &str) -> Result<()> {
        let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"});
        let patch = json!({"status": {"conditions": [ready]}});
        let command = format!("patch pod {name} -n {namespace} --subresource=status -p {patch}");
        kubectl(&self.lab, &command).await.map(drop)
    }

    /// Asks the server directly.
    pub fn client(&self) -> Https {
        admin(&self.lab, &self.server)
    }

    /// Waits until `path`, under `namespaces/`, gives just these values through the aggregator.
    pub async fn await_values(&self, path: &str, expected: &[(&str, f64)]) -> Result<Value> {
        eventually(&format!("{path} is right"), PATIENCE, async || {
            let list = self.lab.get(&in_namespaces(path)).await?;
            CustomValues::from_json(&list)?.ensure_near(expected, RATE_TOLERANCE)?;
            Ok(list)
        })
        .await
    }

    /// The `status.pages` of a pod's `PodTarget`.
    pub async fn pages(&self, namespace: &str, name: &str) -> Result<Value> {
        let path =
            format!("/apis/diagnostics.plimsoll.dev/v1/namespaces/{namespace}/podtargets/{name}");
        let read = async || self.client().get(&path).await?.success()?.json();
        Ok(eventually("the pod is inspected", PATIENCE, read).await?["status"]["pages"].take())
    }

    pub async fn await_reason(&self, path: &str, reason: &str) -> Result<()> {
        await_reason(&self.client(), path, reason).await
    }
}

pub fn in_namespaces(path: &str) -> String {
    format!("{CUSTOM}/namespaces/{path}")
}

/// Waits until `path`, under `namespaces/`, has no value, and the error says this.
pub async fn await_reason(client: &Https, path: &str, reason: &str) -> Result<()> {
    eventually(&format!("{path} says {reason:?}"), PATIENCE, async || {
        let reply = client.get(&in_namespaces(path)).await?;
        let status = reply.json()?;
        let message = status["message"]
            .as_str()
            .with_context(|| status.to_string())?;
        ensure!(reply.status == 404 && message.contains(reason), "{status}");
        println!("{message}");
        Ok(())
    })
    .await
}

/// Waits until `count` more scrapes of a pod have begun.
pub async fn await_pod_scrapes(server: &PodServer, count: u64) -> Result<()> {
    await_count(|| server.scrapes(), count).await
}
