use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Container;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::CredentialResolver;
use crate::{
    cluster::{CredentialClient, DataKind, KedaCache, RequestError},
    model::{ObjectRef, scaling::ScalingSpec, trigger::TriggerAuthentication},
};

/// Every object but `absent` has the keys `KEY` and one of its own name, whose value says where it is.
#[derive(Default)]
struct FakeObjects {
    container: Value,
    reads: Mutex<Vec<String>>,
}

#[async_trait]
impl CredentialClient for FakeObjects {
    async fn get_data(
        &self,
        kind: DataKind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<BTreeMap<String, String>>, RequestError> {
        let place = format!("{kind:?} {namespace}/{name}");
        self.reads.lock().push(place.clone());
        Ok((name != "absent").then(|| {
            ["KEY", name]
                .map(|key| (key.to_owned(), place.clone()))
                .into()
        }))
    }

    async fn get_containers(
        &self,
        _: &str,
        _: &str,
        _: &ObjectRef,
    ) -> Result<Vec<Container>, RequestError> {
        Ok(vec![
            serde_json::from_value(self.container.clone()).unwrap(),
        ])
    }
}

/// Returns the trigger's password, and the objects that were read for it.
async fn password(
    container: Value,
    trigger: Value,
    authentication: Option<(Value, Value)>,
) -> (Result<Option<String>, String>, Vec<String>) {
    let (cache, objects) = (
        Arc::<KedaCache>::default(),
        Arc::new(FakeObjects {
            container,
            ..FakeObjects::default()
        }),
    );
    for kind in [&cache.authentications, &cache.cluster_authentications] {
        kind.status.mark_initial_list_done();
    }
    if let Some((metadata, spec)) = authentication {
        let object = TriggerAuthentication::new(&serde_json::from_value(metadata).unwrap(), &spec);
        (if object.namespace.is_some() {
            &cache.authentications
        } else {
            &cache.cluster_authentications
        })
        .upsert(object);
    }
    let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": "w"}, "maxReplicas": 1, "triggers": [trigger]});
    let spec = ScalingSpec::parse(&"shop".into(), &spec).unwrap();
    let resolved = CredentialResolver::new(cache, objects.clone(), "keda".into())
        .resolve(spec.metrics[0].trigger().unwrap())
        .await;
    let found = resolved.map(|it| {
        it.parameters
            .env
            .get("password")
            .or(it.parameters.authentication.get("password"))
            .cloned()
    });
    (
        found.map_err(|it| it.to_string()),
        objects.reads.lock().clone(),
    )
}

fn redis(variable: Option<&str>, reference: &Value) -> Value {
    json!({"type": "redis", "metadata": {"address": "r", "listName": "l", "passwordFromEnv": variable}, "authenticationRef": reference})
}

#[tokio::test]
async fn a_variable_is_found_as_the_kubelet_would_and_no_other_secret_is_read() {
    let from_secret = |name| json!({"secretKeyRef": {"name": name, "key": "KEY"}});
    let container = json!({
        "envFrom": [{"secretRef": {"name": "first"}}, {"configMapRef": {"name": "second"}}, {"prefix": "P_", "secretRef": {"name": "prefixed"}}],
        "env": [
            {"name": "A", "value": "early"},
            {"name": "A", "valueFrom": from_secret("a")},
            {"name": "B", "value": "$(A) $$(A) $(C) $"},
            {"name": "C", "valueFrom": from_secret("absent")},
            {"name": "D", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        ],
    });
    let lookup =
        async |name| password(container.clone(), redis(Some(name), &Value::Null), None).await;
    assert_eq!(
        lookup("A").await,
        (
            Ok(Some("Secret shop/a".into())),
            vec!["Secret shop/a".into()]
        )
    );
    assert_eq!(
        lookup("B").await.0,
        Ok(Some("Secret shop/a $(A) $(C) $".into()))
    );
    assert_eq!(
        lookup("KEY").await.0,
        Ok(Some("ConfigMap shop/second".into()))
    );
    assert_eq!(
        lookup("first").await.0,
        Ok(Some("Secret shop/first".into()))
    );
    assert_eq!(
        lookup("P_KEY").await.0,
        Ok(Some("Secret shop/prefixed".into()))
    );
    assert_eq!(
        lookup("C").await.0,
        Err("there is no Secret absent in shop".into())
    );
    assert!(
        lookup("D")
            .await
            .0
            .unwrap_err()
            .contains("only in a running pod")
    );
    assert_eq!(lookup("E").await.0, Ok(None));
}

#[tokio::test]
async fn variables_that_multiply_are_refused() {
    let doubling = (1..40)
        .map(|at| json!({"name": format!("V{at}"), "value": format!("$(V{0})$(V{0})", at - 1)}));
    let (found, _) = password(
        json!({"env": doubling.collect::<Value>()}),
        redis(Some("V39"), &Value::Null),
        None,
    )
    .await;
    assert!(found.unwrap_err().contains("refers to more than 32"));
}

#[tokio::test]
async fn a_cluster_wide_authentication_serves_only_the_namespaces_that_it_lists() {
    let spec = json!({"secretTargetRef": [{"parameter": "password", "name": "s", "key": "KEY"}]});
    let trigger = redis(
        None,
        &json!({"name": "auth", "kind": "ClusterTriggerAuthentication"}),
    );
    let with = async |allowed: &str| {
        let metadata =
            json!({"name": "auth", "annotations": {"plimsoll.dev/allowed-namespaces": allowed}});
        password(json!({}), trigger.clone(), Some((metadata, spec.clone()))).await
    };
    for allowed in ["*", "a, Shop\r\n"] {
        assert_eq!(with(allowed).await.0, Ok(Some("Secret keda/s".into())));
    }
    for allowed in ["", "shop2,sho"] {
        let (found, reads) = with(allowed).await;
        assert!(found.unwrap_err().contains("does not list shop") && reads.is_empty());
    }
    let elsewhere = Some((json!({"name": "auth", "namespace": "other"}), spec.clone()));
    assert_eq!(
        password(json!({}), redis(None, &json!({"name": "auth"})), elsewhere)
            .await
            .0,
        Err("there is no TriggerAuthentication auth".into())
    );
}
