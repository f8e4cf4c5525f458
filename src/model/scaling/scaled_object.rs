//! KEDA's `ScaledObject`.

use std::{
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::autoscaling::v2::{
        CrossVersionObjectReference, HorizontalPodAutoscalerBehavior, HorizontalPodAutoscalerSpec,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    ActivationRules, Cooldown, Fallback, FallbackBehavior, FormulaMetric, Pause, Replicas,
    ScalingSpec, SelectPolicy, StoredStatus, TargetValue, activation::DEFAULT_COOLDOWN,
    expression::Expression, spec::quote_quantities, trigger_metrics::parse_triggers,
};
use crate::model::{
    Milli, Name, ObjectRef, Uid, WallTime,
    trigger::{EnvSource, TriggerOwner, WireTrigger},
    trim_quotes,
};

#[derive(Clone, Debug, PartialEq)]
pub struct ScaledObject {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub resource_version: Option<String>,
    pub generation: Option<i64>,
    pub is_being_deleted: bool,
    pub finalizers: Vec<String>,
    /// With its annotations applied.
    pub spec: Result<Arc<ScalingSpec>, String>,
    /// With its API version, if it is to get its original replicas back when this is deleted. It is
    /// known even if a trigger is not valid.
    pub target_to_restore: Option<(ObjectRef, String)>,
    pub original_replicas: Option<Replicas>,
    /// Whether the status says that it is active, and else when it last was.
    pub is_active: bool,
    pub last_active_time: Option<WallTime>,
}

/// Plimsoll's own status for the `ScaledObject` of the same name, which KEDA's CRD has no fields for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScaledObjectReport {
    pub namespace: Name,
    pub name: Name,
    pub owner: Option<Uid>,
    pub status: StoredStatus,
}

impl ScaledObjectReport {
    /// The message of its condition `ScalingActive`.
    pub const RUN_BY_KEDA: &str = "KEDA's operator runs it, so Plimsoll only reports";
}

/// The Lease that KEDA's operator renews while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KedaOperatorLease {
    pub namespace: Name,
    pub name: Name,
    /// Counted from when its last change was seen, since the holder's clock is not ours.
    pub expires: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireSpec {
    scale_target_ref: WireTarget,
    #[serde(default)]
    triggers: Vec<WireTrigger>,
    polling_interval: Option<u32>,
    cooldown_period: Option<u32>,
    initial_cooldown_period: Option<u32>,
    idle_replica_count: Option<i32>,
    min_replica_count: Option<i32>,
    max_replica_count: Option<i32>,
    fallback: Option<Fallback>,
    advanced: Option<WireAdvanced>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireTarget {
    name: String,
    kind: String,
    api_version: String,
    env_source_container_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireAdvanced {
    horizontal_pod_autoscaler_config: WireHpaConfig,
    scaling_modifiers: WireModifiers,
}

#[derive(Default, Deserialize)]
struct WireHpaConfig {
    behavior: Option<HorizontalPodAutoscalerBehavior>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireModifiers {
    formula: String,
    target: String,
    activation_target: String,
    metric_type: Option<String>,
}

impl ScaledObject {
    pub const DEFAULT_MAX_REPLICAS: u16 = 100;

    /// `lastActiveTime` is not renewed while the object is active.
    pub fn last_activity(&self, now: WallTime) -> Option<WallTime> {
        self.is_active.then_some(now).or(self.last_active_time)
    }

    /// The target that a spec names, with its API version, whether or not the rest is valid.
    pub fn parse_target(spec: &Value) -> (ObjectRef, String) {
        let reference = WireTarget::deserialize(&spec["scaleTargetRef"])
            .unwrap_or_default()
            .to_reference();
        (
            (&reference).into(),
            reference.api_version.unwrap_or_default(),
        )
    }
}

impl WireTarget {
    fn to_reference(&self) -> CrossVersionObjectReference {
        let or = |text: &str, default: &str| {
            Some(text.trim())
                .filter(|it| !it.is_empty())
                .unwrap_or(default)
                .to_owned()
        };
        CrossVersionObjectReference {
            api_version: Some(or(&self.api_version, "apps/v1")),
            kind: or(&self.kind, "Deployment"),
            name: self.name.clone(),
        }
    }
}

impl ScalingSpec {
    pub fn from_scaled_object(metadata: &ObjectMeta, spec: &Value) -> Result<Self, String> {
        let mut spec = spec.clone();
        spec.get_mut("advanced")
            .into_iter()
            .for_each(quote_quantities);
        let wire = WireSpec::deserialize(&spec).map_err(|error| error.to_string())?;
        let (min, max) = wire.bounds()?;
        let WireAdvanced {
            horizontal_pod_autoscaler_config,
            scaling_modifiers: modifiers,
        } = wire.advanced.unwrap_or_default();
        let namespace = Name::from(metadata.namespace.as_deref().unwrap_or_default());
        let hpa = HorizontalPodAutoscalerSpec {
            scale_target_ref: wire.scale_target_ref.to_reference(),
            min_replicas: Some(min.max(1)),
            max_replicas: max,
            behavior: horizontal_pod_autoscaler_config.behavior,
            metrics: None,
        };
        let mut spec = Self::from_hpa_fields(&namespace, hpa)?;
        let seconds = |count: u32| Duration::from_secs(count.into());
        let owner = TriggerOwner {
            namespace,
            name: metadata.name.as_deref().unwrap_or_default().into(),
            env_source: EnvSource {
                target: spec.target.clone(),
                api_version: spec.target_api_version.clone(),
                container: wire.scale_target_ref.env_source_container_name,
            },
            polling_interval: wire
                .polling_interval
                .and_then(NonZeroU32::new)
                .map(|it| seconds(it.get())),
        };
        let annotations = Annotations(metadata);
        let created = metadata
            .creation_timestamp
            .as_ref()
            .map_or_else(WallTime::default, |it| it.0.into());
        let cooldown = Cooldown {
            period: wire.cooldown_period.map_or(DEFAULT_COOLDOWN, seconds),
            initial_end: Some(created + seconds(wire.initial_cooldown_period.unwrap_or(0))),
            may_scale_from_zero: !annotations.is_set("paused-scale-out"),
            may_scale_to_zero: !annotations.is_set("paused-scale-in"),
        };
        spec.activation = Some(ActivationRules {
            threshold: parse_amount("activationTarget", &modifiers.activation_target)?,
            is_forced: annotations.is_set("force-activation"),
            is_paused_in_one_direction: !cooldown.may_scale_from_zero
                || !cooldown.may_scale_to_zero,
            cooldown: (min == 0 || wire.idle_replica_count.is_some()).then_some(cooldown),
        });
        annotations.apply_pauses(&mut spec)?;
        match spec.add_triggers(&owner, &wire.triggers, &modifiers, wire.fallback) {
            Err(error) if spec.pause.is_some() => Ok(Self {
                metrics: Vec::new(),
                formula: None,
                error_while_paused: Some(error.into()),
                ..spec
            }),
            added => added.map(|()| spec),
        }
    }

    fn add_triggers(
        &mut self,
        owner: &TriggerOwner,
        triggers: &[WireTrigger],
        modifiers: &WireModifiers,
        fallback: Option<Fallback>,
    ) -> Result<(), String> {
        let has_formula = !modifiers.formula.trim().is_empty();
        self.metrics = parse_triggers(owner, triggers, |_| has_formula)?;
        self.formula = has_formula
            .then(|| modifiers.to_formula(self))
            .transpose()?;
        if !has_formula
            && fallback.is_some_and(|it| it.behavior == FallbackBehavior::ScalingModifiers)
        {
            return Err("the fallback behavior scalingModifiers needs a formula".into());
        }
        self.fallback = fallback.map(|it| Fallback {
            polling_interval: owner.polling_interval,
            ..it
        });
        Ok(())
    }
}

impl WireSpec {
    fn bounds(&self) -> Result<(i32, i32), &'static str> {
        let (min, max) = (
            self.min_replica_count.unwrap_or(0),
            self.max_replica_count
                .unwrap_or(ScaledObject::DEFAULT_MAX_REPLICAS.into()),
        );
        match self.idle_replica_count {
            _ if self.triggers.is_empty() => Err("it needs a trigger"),
            _ if max < 1 || !(0..=max).contains(&min) => Err(
                "maxReplicaCount must be at least 1, and minReplicaCount from 0 to maxReplicaCount",
            ),
            None | Some(0) => Ok((min, max)),
            Some(_) => Err("Plimsoll does not support an idleReplicaCount other than 0"),
        }
    }
}

impl WireModifiers {
    fn to_formula(&self, spec: &ScalingSpec) -> Result<Box<FormulaMetric>, String> {
        let target = Some(parse_amount("target", &self.target)?).filter(|it| it.0 > 0);
        let target = target.ok_or("scalingModifiers needs a target above 0")?;
        let target = TargetValue::from_metric_type(self.metric_type.as_deref(), target)?;
        let formula = FormulaMetric::new(
            FormulaMetric::KEDA_NAME,
            Expression::parse(&self.formula)?,
            target,
            &spec.metrics,
        )?;
        if formula
            .inputs
            .iter()
            .any(|at| spec.metrics[*at].is_per_pod())
        {
            return Err("a formula cannot name a cpu or memory trigger".into());
        }
        Ok(formula.into())
    }
}

/// An empty text is 0.
fn parse_amount(field: &str, text: &str) -> Result<Milli, String> {
    let number = Some(trim_quotes(text))
        .filter(|it| !it.is_empty())
        .map_or(Ok(0.0), str::parse::<f64>);
    let number = number.ok().filter(|it| it.is_finite());
    number
        .map(Milli::from_float)
        .ok_or_else(|| format!("scalingModifiers.{field} must be a number"))
}

/// Those under `autoscaling.keda.sh/`.
struct Annotations<'a>(&'a ObjectMeta);

impl Annotations<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        let value = self
            .0
            .annotations
            .as_ref()?
            .get(&format!("autoscaling.keda.sh/{name}"))?;
        Some(trim_quotes(value))
    }

    /// As in KEDA, a value that is not a boolean is true.
    fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| {
            !["false", "f", "0"]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(value))
        })
    }

    fn apply_pauses(&self, spec: &mut ScalingSpec) -> Result<(), &'static str> {
        if self.is_set("paused-scale-in") {
            spec.behavior.down.select = SelectPolicy::Disabled;
        }
        if self.is_set("paused-scale-out") {
            spec.behavior.up.select = SelectPolicy::Disabled;
        }
        spec.pause = match self
            .get("paused-replicas")
            .map(|it| it.parse::<i32>().ok()?.try_into().ok())
        {
            Some(Some(replicas)) => Some(Pause::At(replicas)),
            Some(None) => {
                return Err(
                    "the annotation autoscaling.keda.sh/paused-replicas must be a number of replicas",
                );
            }
            None => self.is_set("paused").then_some(Pause::AtCurrentReplicas),
        };
        Ok(())
    }
}
