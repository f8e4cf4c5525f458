//! Generates a workload, for which the number of pods that can run is known by construction.

use plimsoll_lab::{GroupSpec, SeededRng};
use serde_json::{Value, json};

use crate::nodes::zones::*;

const HOST: &str = "kubernetes.io/hostname";
pub const STARTUP_TAINT: &str = "startup-taint.cluster-autoscaler.kubernetes.io/lab";
pub const DELAYED_CLASS: &str = "delayed";

/// Some Deployments, and an empty group in each of three zones that only they can use.
pub struct SeededWorkload {
    pub pool: String,
    pub groups: Vec<GroupSpec>,
    pub apps: Vec<App>,
    pub volumes: Vec<Value>,
}

pub struct App {
    pub name: String,
    pub kind: &'static str,
    pub deployment: Value,
    pub replicas: usize,
    /// How many of its pods can run, however many nodes there are.
    limit: usize,
}

impl App {
    pub fn schedulable(&self) -> usize {
        self.replicas.min(self.limit)
    }

    pub fn halve(&mut self) {
        self.replicas = self.replicas.div_ceil(2);
        self.deployment["spec"]["replicas"] = self.replicas.into();
    }
}

impl SeededWorkload {
    pub fn new(seed: u64) -> Self {
        let (mut rng, pool) = (SeededRng::new(seed), format!("w{seed}"));
        let mut workload = Self {
            groups: ZONES
                .map(|zone| zonal_group(&pool, zone, rng.pick(&[2, 4])))
                .into(),
            pool,
            apps: Vec::new(),
            volumes: Vec::new(),
        };
        for _ in 0..3 + rng.below(3) {
            workload.add_app(&mut rng);
        }
        workload
    }

    /// Unless its kind says otherwise, a pod fits an empty node of any group.
    fn add_app(&mut self, rng: &mut SeededRng) {
        let name = format!("{}-app{}", self.pool, self.apps.len());
        let (replicas, cpu) = (
            rng.pick(&[2, 3, 4, 6]),
            rng.pick(&["300m", "700m", "1", "1500m"]),
        );
        let (mut app, zone) = (pool_app(&self.pool, &name, replicas, cpu), rng.pick(&ZONES));
        let mut limit = usize::MAX;
        let kind = rng.pick(&[
            "plain",
            "zone spread",
            "zone spread",
            "minDomains",
            "minDomains",
            "host spread",
            "host anti-affinity",
            "zone anti-affinity",
            "zone affinity",
            "host port",
            "one zone",
            "bound volume",
            "delayed volume",
            "too large",
            "no such zone",
            "missing claim",
        ]);
        match kind {
            "zone spread" => spread(&mut app, ZONE, rng.pick(&[1, 1, 2]), None),
            "minDomains" => spread(&mut app, ZONE, 1, Some(3)),
            "host spread" => spread(&mut app, HOST, 1, None),
            "host anti-affinity" => require(&mut app, "podAntiAffinity", HOST),
            "zone anti-affinity" => {
                require(&mut app, "podAntiAffinity", ZONE);
                limit = ZONES.len();
            }
            "zone affinity" => require(&mut app, "podAffinity", ZONE),
            "host port" => {
                pod_spec(&mut app)["containers"][0]["ports"] =
                    json!([{"containerPort": 80, "hostPort": 80}]);
            }
            "one zone" => pod_spec(&mut app)["nodeSelector"][ZONE] = zone.into(),
            "bound volume" | "delayed volume" => {
                let class = if kind == "bound volume" {
                    ""
                } else {
                    DELAYED_CLASS
                };
                self.volumes.extend(zonal_volume(&name, zone, class));
                mount(&mut app, &name);
            }
            "too large" => (app, limit) = (pool_app(&self.pool, &name, replicas, "5"), 0),
            "no such zone" => {
                pod_spec(&mut app)["nodeSelector"][ZONE] = "d".into();
                limit = 0;
            }
            "missing claim" => {
                mount(&mut app, "absent");
                limit = 0;
            }
            _ => {}
        }
        self.apps.push(App {
            name,
            kind,
            deployment: app,
            replicas,
            limit,
        });
    }
}

/// A required term that selects the app's own pods.
fn require(app: &mut Value, kind: &str, key: &str) {
    let term = json!({"topologyKey": key, "labelSelector": app["spec"]["selector"]});
    pod_spec(app)["affinity"] =
        json!({kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
}
