//! Simulates quotas on a running cluster, with the user's rights and nothing installed.

mod scalers;
mod survey;
mod terminal;

use anyhow::Result;
use kube::Client;
use serde::Serialize;
use serde_json::{Value, json};

use self::survey::Survey;
use crate::{
    model::{
        Name, Selector, Text,
        quota::{Amount, Amounts, Claim, ClaimPhase, Config, Ratio},
    },
    policy::quota::{Book, Proposal, Requests, plan},
};

const IMPLAUSIBLE_MARGIN: f64 = 5.0;

pub struct Settings {
    pub config: Config,
    pub margin: Ratio,
    pub namespaces: Selector,
}

/// Amounts are in millicores and bytes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// In the order in which to claim.
    namespaces: Vec<Row>,
    nodes: usize,
    allocatable: Amounts,
    committed: Amounts,
    max_per_namespace: Amounts,
    /// The sum of the specs.
    total: Amounts,
    missing: Amounts,
    pub feasible: bool,
    pub notes: Vec<Text>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: Name,
    pods: usize,
    requests: Amounts,
    /// With each HPA and `Autoscaler` at its `maxReplicas`.
    peak_requests: Amounts,
    /// `None` unless it is known for every running pod.
    usage: Option<Amounts>,
    fits_default: bool,
    respects_max: bool,
    spec: Amounts,
    phase: ClaimPhase,
    details: String,
}

pub async fn simulate(client: Client, settings: &Settings) -> Result<Report> {
    let survey = Box::pin(Survey::take(client, &settings.namespaces)).await?;
    let book = Book::new(&settings.config, survey.nodes, survey.quotas);
    let at_peak = |name: &Name, now: Amounts| {
        now + survey
            .headroom
            .by_namespace
            .get(name)
            .copied()
            .unwrap_or_default()
    };
    let requests = survey.tenants.iter().map(|(name, tenant)| {
        let (now, at_peak) = (tenant.requests, at_peak(name, tenant.requests));
        (name.clone(), Requests { now, at_peak })
    });
    let plan = plan(&book, settings.margin, requests.collect());
    let row = |proposal: &Proposal| {
        let tenant = survey.tenants.get(&proposal.namespace);
        let tenant = tenant.copied().unwrap_or_default();
        Row {
            name: proposal.namespace.clone(),
            pods: tenant.pods,
            requests: proposal.requests,
            peak_requests: at_peak(&proposal.namespace, proposal.requests),
            usage: tenant.usage,
            fits_default: proposal.fits_default,
            respects_max: proposal.respects_max,
            spec: proposal.spec,
            phase: proposal.verdict.phase(),
            details: proposal.verdict.to_string(),
        }
    };
    let mut report = Report {
        namespaces: plan.proposals.iter().map(row).collect(),
        nodes: book.capacity.workers,
        allocatable: book.capacity.allocatable,
        committed: book.capacity.committed,
        max_per_namespace: book.capacity.namespace_limit,
        total: plan.proposals.iter().map(|it| it.spec).sum(),
        missing: plan.missing,
        feasible: plan.proposals.iter().all(Proposal::is_accepted),
        notes: Vec::new(),
    };
    report.notes = report.caveats(survey.usage_fault, &settings.namespaces);
    let warnings = settings.warnings().into_iter().chain(survey.headroom.notes);
    report.notes.extend(warnings.map(Text::new));
    Ok(report)
}

impl Settings {
    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.config.warnings();
        let margin = self.margin.as_float();
        if margin >= IMPLAUSIBLE_MARGIN {
            warnings.push(format!(
                "--margin multiplies the requests by {margin}; for {margin} % more, write {}",
                (100.0 + margin) / 100.0
            ));
        }
        warnings
    }
}

impl Report {
    /// A claim for each namespace, named after it as kotaplan's are.
    pub fn claims(&self) -> impl Iterator<Item = Value> {
        self.namespaces.iter().map(|row| {
            json!({
                "apiVersion": Claim::API_VERSION,
                "kind": Claim::KIND,
                "metadata": {"namespace": row.name, "name": row.name},
                "spec": row.spec.as_written(),
            })
        })
    }

    fn caveats(&self, usage_fault: Option<String>, selector: &Selector) -> Vec<Text> {
        let count = |test: fn(&Row) -> bool| self.namespaces.iter().filter(|it| test(it)).count();
        let mut notes = Vec::new();
        if self.namespaces.is_empty() {
            notes.push(format!("no namespace matches {selector}; see --labels"));
        }
        match (usage_fault, count(|it| it.usage.is_none())) {
            (_, 0) => {}
            (Some(fault), _) => notes.push(format!(
                "usage is unavailable, and the plan does not depend on it: metrics.k8s.io: {fault}"
            )),
            (None, count) => notes.push(format!(
                "usage is unavailable for {count} of the namespaces, where a running pod has no metrics"
            )),
        }
        let empty = count(|it| it.spec.cpu.min(it.spec.memory) == Amount(0));
        if empty > 0 {
            notes.push(format!(
                "{empty} of the specs have a zero, which admits no pod that requests anything; see --default-claim-cpu and --default-claim-memory"
            ));
        }
        notes.into_iter().map(Text::new).collect()
    }
}
