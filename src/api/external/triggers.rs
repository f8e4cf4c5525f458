//! The value of a `ScaledObject`'s trigger, under KEDA's name for it.

use std::sync::Arc;

use futures::future::join_all;

use crate::{
    api::{reply::ApiError, sources::QueryTriggerFn},
    cluster::KedaCache,
    model::{
        Milli,
        scaling::{FormulaMetric, ScalingSpec},
        trigger::TriggerSpec,
    },
    policy::replicas::MetricSample,
};

pub async fn trigger_value(
    cache: &KedaCache,
    query: Option<&QueryTriggerFn>,
    namespace: &str,
    name: &str,
    metric: &str,
) -> Result<MetricSample, ApiError> {
    let not_found = |reason: &str| {
        ApiError::not_found_because(format!(
            "there is no metric {metric} of the ScaledObject {name}: {reason}"
        ))
    };
    let query =
        query.ok_or_else(|| not_found("scaledobject is not among Plimsoll's --controllers"))?;
    cache
        .scaled_objects
        .status
        .ensure_current()
        .map_err(|it| ApiError::unavailable(it.to_string()))?;
    let object = cache
        .scaled_objects
        .get(Some(namespace), name)
        .ok_or_else(|| not_found("there is no such object"))?;
    let spec = object.spec.as_ref().map_err(|it| not_found(it))?;
    if let Some(formula) = spec
        .formula
        .as_ref()
        .filter(|_| metric.eq_ignore_ascii_case(FormulaMetric::KEDA_NAME))
    {
        return formula_value(query, spec, formula)
            .await
            .map_err(|it| not_found(&it));
    }
    let triggers = || spec.metrics.iter().filter_map(|it| it.trigger());
    let names = || {
        triggers()
            .map(|it| it.metric_name())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let trigger = triggers().find(|it| it.has_metric_name(metric));
    let trigger = trigger.ok_or_else(|| not_found(&format!("its metrics are {}", names())))?;
    read(query, trigger).await.map_err(|it| not_found(&it))
}

async fn read(query: &QueryTriggerFn, trigger: &Arc<TriggerSpec>) -> Result<MetricSample, String> {
    Ok(query(trigger.clone()).await.single_sample()?)
}

async fn formula_value(
    query: &QueryTriggerFn,
    spec: &ScalingSpec,
    formula: &FormulaMetric,
) -> Result<MetricSample, String> {
    let reads = formula
        .inputs
        .iter()
        .filter_map(|at| spec.metrics[*at].trigger())
        .map(|it| read(query, it));
    let samples: Vec<_> = join_all(reads)
        .await
        .into_iter()
        .collect::<Result<_, _>>()?;
    let values: Vec<_> = samples.iter().map(|it| Some(it.value.to_float())).collect();
    let value = formula
        .expression
        .evaluate(&values)?
        .ok_or("the formula's result is nil")?;
    let oldest = samples
        .iter()
        .min_by_key(|it| it.taken)
        .ok_or("the formula names no trigger")?;
    Ok(MetricSample {
        value: Milli::from_float(value.max(0.0)),
        ..*oldest
    })
}
