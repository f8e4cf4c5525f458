//! One item of `triggers`.

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use super::{
    allowed_hosts::AllowedHosts,
    authentication::{AuthenticationRef, TriggerAuthentication},
    metric::{TriggerMetric, TriggerTarget},
    params::{ParameterError, ResolvedParameters, TriggerParams, split_list},
    query::TriggerType,
};
use crate::model::{Milli, Name, ObjectRef, SanitizedText, keys, scaling::HPA_PERIOD};

const MAX_METADATA_BYTES: usize = 64 * 1024;
const MAX_VARIABLES: usize = 32;
const FAST_POLLING_INTERVAL: Duration = Duration::from_secs(1);
const KEDA_POLLING_INTERVAL: Duration = Duration::from_secs(30);

/// As it is written.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WireTrigger {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    /// An `Autoscaler` may have numbers and booleans here.
    metadata: Option<BTreeMap<String, Value>>,
    metric_type: Option<String>,
    authentication_ref: Option<WireAuthenticationRef>,
    #[serde(default)]
    use_cached_metrics: bool,
}

#[derive(Deserialize)]
struct WireAuthenticationRef {
    name: String,
    kind: Option<String>,
}

/// What all the triggers of one object share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TriggerOwner {
    pub namespace: Name,
    pub name: Name,
    pub env_source: EnvSource,
    pub polling_interval: Option<Duration>,
}

/// The container whose variables `KEYFromEnv` names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EnvSource {
    pub target: ObjectRef,
    pub api_version: String,
    /// `None` for the first.
    pub container: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TriggerSpec {
    pub owner: TriggerOwner,
    pub kind: TriggerType,
    pub metadata: BTreeMap<String, String>,
    pub authentication: Option<AuthenticationRef>,
    /// Among the object's triggers.
    index: usize,
    use_cached_metrics: bool,
    metric: TriggerMetric,
}

impl WireTrigger {
    pub fn kind(&self) -> String {
        self.kind.trim().to_ascii_lowercase()
    }

    pub fn name(&self) -> Option<&str> {
        self.name
            .as_deref()
            .map(str::trim)
            .filter(|it| !it.is_empty())
    }

    pub fn metric_type(&self) -> Option<&str> {
        self.metric_type.as_deref().filter(|it| !it.is_empty())
    }

    pub fn metadata(&self) -> BTreeMap<String, String> {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let given = self
            .metadata
            .iter()
            .flatten()
            .filter(|(_, it)| !it.is_null());
        given
            .map(|(key, value)| (key.clone(), text(value)))
            .collect()
    }

    fn authentication(&self) -> Result<Option<AuthenticationRef>, String> {
        let Some(reference) = self
            .authentication_ref
            .as_ref()
            .filter(|it| !it.name.trim().is_empty())
        else {
            return Ok(None);
        };
        let is_cluster_wide = match &*reference.kind.as_deref().unwrap_or_default().trim().to_ascii_lowercase() {
            "" | "triggerauthentication" => false,
            "clustertriggerauthentication" => true,
            _ => return Err("authenticationRef.kind must be TriggerAuthentication or ClusterTriggerAuthentication".into()),
        };
        Ok(Some(AuthenticationRef {
            name: reference.name.trim().into(),
            is_cluster_wide,
        }))
    }
}

impl TriggerSpec {
    /// Finds every mistake that shows without reading a Secret.
    pub fn parse(owner: &TriggerOwner, index: usize, wire: &WireTrigger) -> Result<Self, String> {
        let kind = TriggerType::from_name(&wire.kind()).ok_or_else(|| {
            format!(
                "Plimsoll does not support the trigger type {}",
                SanitizedText::truncated(wire.kind(), 64)
            )
        })?;
        let (metadata, unresolved) = (wire.metadata(), ResolvedParameters::default());
        if metadata
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum::<usize>()
            > MAX_METADATA_BYTES
        {
            return Err("its metadata is over 64 KiB".into());
        }
        let params = TriggerParams::new(&metadata, &unresolved);
        let (metric, query) = (kind.metric(&params, &owner.namespace), kind.query(&params));
        let spec = Self {
            owner: owner.clone(),
            kind,
            authentication: wire.authentication()?,
            index,
            use_cached_metrics: wire.use_cached_metrics,
            metric: metric.map_err(|error| error.to_string())?,
            metadata,
        };
        let variables = spec.env_references().count();
        match query {
            _ if variables > MAX_VARIABLES => {
                Err(format!("it names more than {MAX_VARIABLES} variables"))
            }
            _ if spec.sets_host_header_for_cluster_credentials() => Err(
                "with a ClusterTriggerAuthentication it cannot set the header Host, which could route the credentials to another server".into(),
            ),
            Err(error) if !error.may_be_resolved(spec.authentication.is_some(), variables > 0) => {
                Err(error.to_string())
            }
            _ => Ok(spec),
        }
    }

    fn sets_host_header_for_cluster_credentials(&self) -> bool {
        let mut header_names = (["customHeaders", "keyParamName"].into_iter())
            .filter_map(|key| self.metadata.get(key))
            .flat_map(|list| split_list(list))
            .map(|item| item.split_once('=').map_or(item, |(name, _)| name.trim()));
        self.authentication
            .as_ref()
            .is_some_and(|it| it.is_cluster_wide)
            && header_names.any(|it| it.eq_ignore_ascii_case("host"))
    }

    /// Finds the mistakes that show from the names of its authentication's parameters, without their values.
    pub fn check_authentication(
        &self,
        found: Option<&TriggerAuthentication>,
    ) -> Result<(), String> {
        let Some(reference) = &self.authentication else {
            return Ok(());
        };
        let placeholder = |name: &str| (name.to_owned(), "unknown".to_owned());
        let resolved = ResolvedParameters {
            authentication: reference
                .usable_spec(found, &self.owner.namespace)?
                .parameters()
                .map(placeholder)
                .collect(),
            env: self
                .env_references()
                .map(|(key, _)| placeholder(key))
                .collect(),
        };
        let params = TriggerParams::new(&self.metadata, &resolved);
        if let Err(error @ (ParameterError::Missing { .. } | ParameterError::Unsupported(_))) =
            self.kind.query(&params)
        {
            return Err(error.to_string());
        }
        let allows_no_host = found.is_some_and(|it| it.allowed_hosts == AllowedHosts::default());
        if reference.is_cluster_wide && allows_no_host && params.author_chose_address() {
            return Err(format!(
                "{reference} must list the trigger's server in its annotation {}",
                keys::ALLOWED_HOSTS
            ));
        }
        Ok(())
    }

    /// Each key that has a `FromEnv` form, with the variable that it names.
    pub fn env_references(&self) -> impl Iterator<Item = (&str, &str)> {
        let references = self
            .metadata
            .iter()
            .filter_map(|(key, name)| Some((key.strip_suffix("FromEnv")?, name.trim())));
        references.filter(|(_, name)| !name.is_empty())
    }

    /// `Ok(None)` if each value comes with its own. Without one, the key that would give it.
    pub fn target(&self) -> Result<Option<Milli>, &'static str> {
        match self.metric.target {
            TriggerTarget::Given(target) => Ok(Some(target)),
            TriggerTarget::FromServer => Ok(None),
            TriggerTarget::Absent(key) => Err(key),
        }
    }

    pub fn activation_threshold(&self) -> Milli {
        self.metric.activation
    }

    /// KEDA's, such as `s0-redis-jobs`. Where that depends on a variable or a server, it has the type.
    pub fn metric_name(&self) -> String {
        format!(
            "s{}-{}",
            self.index,
            self.metric.name.as_deref().unwrap_or(self.kind.name())
        )
    }

    pub fn has_metric_name(&self, name: &str) -> bool {
        match self.metric.name {
            Some(_) => self.metric_name().eq_ignore_ascii_case(name),
            None => name.starts_with(&format!("s{}-", self.index)),
        }
    }

    /// In KEDA, the HPA also reads the source every 15 s while the target has pods.
    pub fn polling_interval(&self, target_has_pods: bool) -> Duration {
        let default = if self.kind.is_expensive() {
            KEDA_POLLING_INTERVAL
        } else {
            FAST_POLLING_INTERVAL
        };
        match self.owner.polling_interval.unwrap_or(default) {
            _ if !self.kind.has_server() => FAST_POLLING_INTERVAL,
            interval if target_has_pods && !self.use_cached_metrics => interval.min(HPA_PERIOD),
            interval => interval,
        }
    }
}
