//! When an `Autoscaler` writes, and when it does not. No controller acts on the targets, so
//! their pods stay as they are.

use anyhow::{Result, ensure};
use plimsoll_lab::{Fleet, Lab, PodSpec, Server, Usage};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

/// Lists of this kind look like an external metrics provider's answers.
const QUEUE: Kind = Kind::new("external.metrics.k8s.io/v1beta1", "Queue");

struct Fixture {
    server: Server,
    fleet: Fleet,
    lab: Lab,
}

#[tokio::test]
async fn it_writes_when_it_should_and_only_then() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(3).start().await?;
    install_rights(&lab, &[]).await?;
    define_widgets(&lab).await?;
    define(&lab, QUEUE, "queue-length", json!({})).await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let scene = Fixture { server, fleet, lab };

    concurrently![
        scene.shows_the_hpas_columns(),
        scene.only_reports_in_a_dry_run(),
        scene.pauses_on_conflict_with(HPA, "hpa"),
        scene.pauses_on_conflict_with(AUTOSCALER, "twin"),
        scene.leaves_zero_alone(),
        scene.scales_a_custom_resource(),
        scene.takes_the_higher_of_metric_and_proportional_term(),
        scene.sums_an_external_metric(),
        scene.waits_for_a_missing_target(),
    ]?;
    in_order![scene.obeys_the_switch()]
}

/// Two pods of [`Scene::run_pods`] are worth four replicas to it.
fn spec(kind: Kind, target: &str) -> Value {
    let average = json!({"type": "AverageValue", "averageValue": "50Mi"});
    json!({
        "scaleTargetRef": kind.reference(target),
        "maxReplicas": 10,
        "metrics": [{"type": "Resource", "resource": {"name": "memory", "target": average}}],
    })
}

impl Fixture {
    async fn run_pods(&self, app: &str) -> Result<()> {
        for n in 0..2 {
            let pod = PodSpec::new(NAMESPACE, &format!("{app}-{n}")).label("app", app);
            let pod = pod.container("app", Usage::new(100, 100));
            let pod = self.fleet.node(n).run(pod).await?;
            backdate_pod(&self.lab, pod.name()).await?;
            await_pod(&admin(&self.lab, &self.server), &pod).await?;
        }
        Ok(())
    }

    /// Two pods, their Deployment, and its `Autoscaler`, all under one name.
    async fn start(&self, name: &str, replicas: u32, edit: impl FnOnce(&mut Value)) -> Result<()> {
        self.run_pods(name).await?;
        let mut spec = spec(DEPLOYMENT, name);
        edit(&mut spec);
        let objects = [
            workload(DEPLOYMENT, name, replicas),
            AUTOSCALER.object(name, &spec),
        ];
        self.lab.apply(&json!(objects)).await
    }

    async fn shows_the_hpas_columns(&self) -> Result<()> {
        self.start("table", 4, |_| ()).await?;
        let status = await_decision(&self.lab, "table", "ValidMetricFound", 4).await?;
        let current = json!({"name": "memory", "current": {"averageValue": "100Mi"}});
        assert_eq!(
            status["currentMetrics"],
            json!([{"type": "Resource", "resource": current}])
        );
        let table = kubectl_in_ns(&self.lab, "get autoscalers table").await?;
        let rows: Vec<_> = rows(&table).iter().map(|row| row.join(" ")).collect();
        assert_eq!(
            rows[0],
            "NAME REFERENCE TARGETS MINPODS MAXPODS REPLICAS AGE"
        );
        ensure!(
            rows[1].starts_with("table Deployment/table memory: 100Mi/50Mi 1 10 4 "),
            "{table}"
        );
        Ok(())
    }

    async fn only_reports_in_a_dry_run(&self) -> Result<()> {
        self.lab
            .apply(&HPA.object("dry", &spec(DEPLOYMENT, "dry")))
            .await?;
        self.start("dry", 2, |spec| spec["dryRun"] = true.into())
            .await?;
        let status = await_decision(&self.lab, "dry", "DryRun", 4).await?;
        ensure!(has_reason(&status, "ValidMetricFound"), "{status}");
        DEPLOYMENT.ensure_replicas(&self.lab, "dry", 2).await
    }

    async fn pauses_on_conflict_with(&self, kind: Kind, name: &str) -> Result<()> {
        let (lab, rival) = (&self.lab, format!("{name}-rival"));
        let mut content = spec(DEPLOYMENT, name);
        content["maxReplicas"] = 2.into();
        lab.apply(&kind.object(&rival, &content)).await?;
        self.start(name, 2, |_| ()).await?;
        await_decision(lab, name, "AmbiguousSelector", 4).await?;
        await_event(
            lab,
            name,
            "AmbiguousSelector",
            &format!("{} {rival}", kind.name),
        )
        .await?;
        DEPLOYMENT.ensure_replicas(lab, name, 2).await?;

        kubectl_in_ns(lab, &format!("delete {} {rival}", kind.name)).await?;
        DEPLOYMENT.await_replicas(lab, name, 4).await
    }

    async fn leaves_zero_alone(&self) -> Result<()> {
        self.start("zero", 0, |_| ()).await?;
        await_decision(&self.lab, "zero", "ScalingDisabled", 0).await?;
        DEPLOYMENT.ensure_replicas(&self.lab, "zero", 0).await?;
        kubectl_in_ns(&self.lab, "scale deployment zero --replicas=2").await?;
        DEPLOYMENT.await_replicas(&self.lab, "zero", 4).await
    }

    async fn scales_a_custom_resource(&self) -> Result<()> {
        self.run_pods("custom").await?;
        let autoscaler = AUTOSCALER.object("custom", &spec(WIDGET, "custom"));
        self.lab
            .apply(&json!([widget("custom", "custom", 2), autoscaler]))
            .await?;
        WIDGET.await_replicas(&self.lab, "custom", 4).await
    }

    async fn takes_the_higher_of_metric_and_proportional_term(&self) -> Result<()> {
        let term = |nodes_per_replica| {
            move |spec: &mut Value| {
                spec["proportional"] = json!({"linear": {"nodesPerReplica": nodes_per_replica}});
            }
        };
        self.start("by-nodes", 3, term(0.5)).await?;
        self.start("by-metric", 3, term(1.0)).await?;
        DEPLOYMENT.await_replicas(&self.lab, "by-nodes", 6).await?;
        DEPLOYMENT.await_replicas(&self.lab, "by-metric", 4).await
    }

    async fn sums_an_external_metric(&self) -> Result<()> {
        let series = [
            ("a", "orders", "1"),
            ("b", "orders", "500m"),
            ("c", "mail", "9"),
        ];
        let series = series.map(|(name, queue, value)| {
            let mut series = QUEUE.object(name, &json!({}));
            series["metadata"]["labels"] = json!({"queue": queue});
            series["value"] = value.into();
            series
        });
        self.lab.apply(&json!(series)).await?;
        let external = json!({
            "metric": {"name": "queue-length", "selector": {"matchLabels": {"queue": "orders"}}},
            "target": {"type": "AverageValue", "averageValue": 0.5},
        });
        let metrics = json!([{"type": "External", "external": external}]);
        self.start("external", 2, |spec| spec["metrics"] = metrics)
            .await?;
        await_event(&self.lab, "external", "SuccessfulRescale", "New size: 3").await
    }

    async fn waits_for_a_missing_target(&self) -> Result<()> {
        let lab = &self.lab;
        lab.apply(&AUTOSCALER.object("late", &spec(DEPLOYMENT, "late")))
            .await?;
        await_event(lab, "late", "FailedGetScale", "there is no Deployment late").await?;
        self.start("late", 2, |_| ()).await?;
        DEPLOYMENT.await_replicas(lab, "late", 4).await
    }

    async fn obeys_the_switch(&self) -> Result<()> {
        let lab = &self.lab;
        let switch =
            async |mode| set_config_map(lab, "plimsoll", json!({"autoscaler": mode})).await;
        switch("off").await?;
        await_log(&self.server, "the autoscaler controller is off").await?;
        self.start("switched", 2, |_| ()).await?;
        await_scrapes(self.fleet.node(0), 2).await?;
        assert_eq!(
            AUTOSCALER.get(lab, "switched").await?["status"],
            Value::Null
        );

        switch("dry-run").await?;
        await_decision(lab, "switched", "DryRun", 4).await?;
        DEPLOYMENT.ensure_replicas(lab, "switched", 2).await?;

        switch("on").await?;
        DEPLOYMENT.await_replicas(lab, "switched", 4).await
    }
}
