//! Lists every HPA and `Autoscaler` with its problems. Read-only, with the user's rights.

mod metric;
mod quota;
mod row;
mod terminal;

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use kube::Client;
use serde::Serialize;

use self::row::ScalerRow;
use crate::{
    cluster::{AutoscalerKind, RequestError, ScalerDecoder, list_kind_in, list_namespaces},
    model::{
        Hpa, WallTime, keys,
        scaling::{AccelerationMode, HpaAcceleration, ScalerKind},
    },
};

#[derive(Default, Serialize)]
pub struct StatusReport {
    /// Those with the gravest problem first.
    scalers: Vec<ScalerRow>,
    /// What could not be looked at.
    notes: Vec<String>,
}

/// `None` stands for all namespaces.
pub async fn read_status(client: Client, namespace: Option<&str>) -> Result<StatusReport> {
    let (hpas, autoscalers, accelerations, namespaces) = tokio::join!(
        list_kind_in::<ScalerDecoder<Hpa>>(client.clone(), namespace),
        list_kind_in::<ScalerDecoder<AutoscalerKind>>(client.clone(), namespace),
        list_kind_in::<HpaAcceleration>(client.clone(), namespace),
        list_namespaces(client.clone(), namespace),
    );
    if let (Err(error), Err(_)) = (&hpas, &autoscalers) {
        return Err(error.clone().into());
    }
    let (mut report, now) = (StatusReport::default(), WallTime::now());
    let (hpas, autoscalers) = (report.or_note(hpas), report.or_note(autoscalers));
    let (can_see_accelerations, accelerations) =
        (accelerations.is_ok(), report.or_note(accelerations));
    let accelerations: HashMap<_, _> = accelerations
        .iter()
        .map(|it| ((&it.namespace, &it.name), &it.status))
        .collect();
    let namespaces = report.or_note(namespaces);
    let labels: HashMap<_, _> = namespaces
        .iter()
        .filter_map(|it| Some((&it.name, it.labels.get(keys::ACCELERATE)?)))
        .collect();

    for hpa in &hpas {
        let mut row = ScalerRow::new(ScalerKind::HorizontalPodAutoscaler, hpa, now);
        let mode = AccelerationMode::resolve(
            hpa.accelerate_annotation.as_deref(),
            labels.get(&hpa.namespace).copied(),
        );
        match accelerations.get(&(&hpa.namespace, &hpa.name)) {
            Some(status) => row.set_acceleration(status),
            None if can_see_accelerations && mode != Ok(AccelerationMode::Off) => {
                row.mark_acceleration_unreported();
            }
            None => {}
        }
        report.scalers.push(row);
    }
    if let Err(error) = quota::add_quota_problems(&client, namespace, &mut report.scalers).await {
        report
            .notes
            .push(format!("quotas were not checked: {error}"));
    }
    (report.scalers).extend(
        autoscalers
            .iter()
            .map(|it| ScalerRow::new(ScalerKind::Autoscaler, it, now)),
    );
    report.sort();
    Ok(report)
}

impl StatusReport {
    /// A user who may read only some of the kinds gets those.
    fn or_note<T>(&mut self, listed: Result<Vec<Arc<T>>, RequestError>) -> Vec<Arc<T>> {
        listed
            .inspect_err(|error| self.notes.push(error.to_string()))
            .unwrap_or_default()
    }

    fn sort(&mut self) {
        for row in &mut self.scalers {
            row.problems.sort_by_key(|it| it.reason);
        }
        self.scalers.sort_by_cached_key(|row| {
            let gravest = row.problems.first().map(|it| it.reason);
            (
                gravest.is_none(),
                gravest,
                row.namespace.clone(),
                row.name.clone(),
                row.kind,
            )
        });
    }
}
