//! What it costs to keep one metric of many pods warm.

use std::fmt::Write as _;

use anyhow::Result;
use bytes::Bytes;
use plimsoll_lab::{
    Cpu, CustomValues, Demand, Fleet, Lab, Memory, PATIENCE, Pod, PodPage, PodServer, PodSpec,
    Server, Usage, eventually, objects,
};
use serde_json::json;

use super::{HPA_USER, cpu_at_rest, report};

const NAMESPACE: &str = "demanded";
const APP: &str = "web";
const METRIC: &str = "http_requests";
const SERIES_PER_POD: usize = 1000;
const TOLERANCE_PERCENT: u8 = 5;

/// The annotated pods of one Deployment.
pub struct Demanded {
    pub pods: Vec<Pod>,
    rates: Vec<(String, f64)>,
    _servers: Vec<PodServer>,
}

impl Demanded {
    pub async fn start(fleet: &Fleet, count: u16) -> Result<Self> {
        let spec = |index| {
            PodSpec::new(NAMESPACE, &format!("{APP}-{index}"))
                .label("app", APP)
                .container("app", Usage::new(100, 128))
                .scraped_at(fleet.port())
        };
        let pods = fleet.run((0..count).map(spec)).await?;
        let (padding, mut rates, mut servers) = (padding()?, Vec::new(), Vec::new());
        for (pod, step) in pods.iter().zip((0..20).cycle()) {
            // Neighbours differ by more than the tolerance, so that a mix-up of pods shows.
            let rate = 10.0 * 1.2_f64.powi(step);
            let page = PodPage::under(Demand::new(1.0, rate)).padded_with(padding.clone());
            servers.push(pod.serve(page.gzip()).await?);
            rates.push((pod.name().to_owned(), rate));
        }
        Ok(Self {
            pods,
            rates,
            _servers: servers,
        })
    }

    /// Measures the server at rest, adds an HPA, and measures it again.
    pub async fn measure(&self, lab: &Lab, server: &Server) -> Result<()> {
        let cpu_before = cpu_at_rest(server).await?;
        let memory_before = server.process_usage()?.resident;
        report("CPU, none demanded", cpu_before);
        report("memory, none demanded", memory_before);

        let deployment =
            objects::deployment(NAMESPACE, APP, self.pods.len(), &objects::template(APP));
        let hpa = objects::hpa(NAMESPACE, APP, &[objects::pods_metric(METRIC, 100)]);
        lab.apply(&json!([deployment, hpa])).await?;
        eventually("every pod is served", PATIENCE, async || {
            self.verify(server).await
        })
        .await?;

        let cpu = cpu_at_rest(server).await?;
        let memory = server.process_usage()?.resident;
        let added = Usage {
            cpu: Cpu {
                nanocores: cpu.nanocores.saturating_sub(cpu_before.nanocores),
            },
            memory: Memory {
                bytes: memory.bytes.saturating_sub(memory_before.bytes),
            },
            ..Usage::default()
        };
        report(
            "demanded",
            format!(
                "{} pods of {SERIES_PER_POD} series, one metric wanted",
                self.pods.len()
            ),
        );
        report("CPU added", added.cpu);
        report("memory added", added.memory);

        let verdict = self.verify(server).await;
        report(
            "rates correct within 5 %",
            if verdict.is_ok() { "yes" } else { "NO" },
        );
        verdict
    }

    async fn verify(&self, server: &Server) -> Result<()> {
        let path = format!(
            "/apis/custom.metrics.k8s.io/v1beta2/namespaces/{NAMESPACE}/pods/%2A/{METRIC}\
             ?labelSelector=app%3D{APP}"
        );
        let list = server
            .https_as(HPA_USER)
            .get(&path)
            .await?
            .success()?
            .json()?;
        CustomValues::from_json(&list)?.ensure_near(&self.rates, TOLERANCE_PERCENT)
    }
}

/// The series that nobody wants, in families of twenty, with lines as long as real ones.
fn padding() -> Result<Bytes> {
    let mut text = String::new();
    for series in 0..SERIES_PER_POD - PodPage::TRAFFIC_SERIES {
        let (name, route) = (
            format!("app_subsystem{}_operations_total", series / 20),
            series % 20,
        );
        if route == 0 {
            writeln!(
                text,
                "# HELP {name} Operations, by route.\n# TYPE {name} counter"
            )?;
        }
        let value = series * series * 7919 % 1_000_003;
        writeln!(
            text,
            r#"{name}{{code="200",method="GET",route="/api/v1/items/{route}"}} {value}"#
        )?;
    }
    Ok(text.into())
}
