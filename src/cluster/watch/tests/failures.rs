//! What a cache holds after a failed request, and beside an object that cannot be decoded.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::{
        ApiClient, Cache, CachedObject, Leadership, WatchStatus, decode::partial::Decode,
        kinds::monitor::PodMonitor, quota::QuotaClient, watch_cluster_wide,
        watch_object_with_status,
    },
    model::Pod,
    testing::mock_client,
};

type Reply = (u16, Value);

/// Gives the queued replies first. After them, every list gets `list` and every watch stays open.
#[derive(Clone)]
struct ApiServer(Arc<Mutex<(VecDeque<Reply>, Reply)>>);

impl ApiServer {
    fn new(queued: impl Into<VecDeque<Reply>>, list: Reply) -> Self {
        Self(Arc::new(Mutex::new((queued.into(), list))))
    }

    fn set(&self, queued: impl Into<VecDeque<Reply>>, list: Reply) {
        *self.0.lock() = (queued.into(), list);
    }

    fn client(&self) -> Client {
        let state = self.0.clone();
        mock_client(move |url| {
            let (queued, list) = &mut *state.lock();
            if url.contains("resourceVersionMatch") {
                return Some(refusal(406));
            }
            let is_open_watch = url.contains("watch=true") && list.0 == 200;
            (queued.pop_front()).or_else(|| (!is_open_watch).then(|| list.clone()))
        })
    }

    async fn cache<T: Decode>(&self) -> (Arc<Cache<T::Record>>, AbortOnDropHandle<()>) {
        let (client, cache) = (self.client(), Arc::new(Cache::default()));
        let filled = cache.clone();
        let task = tokio::spawn(async move { watch_cluster_wide::<T>(client, &filled).await });
        sleep(Duration::from_secs(5)).await;
        (cache, AbortOnDropHandle::new(task))
    }
}

fn refusal(code: u16) -> Reply {
    (code, json!({"code": code}))
}

fn list(items: &[Value]) -> Reply {
    let metadata = json!({"resourceVersion": "5"});
    (200, json!({"metadata": metadata, "items": items}))
}

fn event(kind: &str, object: &Value) -> Reply {
    (200, json!({"type": kind, "object": object}))
}

fn object(name: &str) -> Value {
    let metadata = json!({"namespace": "shop", "name": name, "resourceVersion": "6"});
    json!({"metadata": metadata, "spec": {"nodeName": "n"}})
}

fn undecodable(name: &str) -> Value {
    let mut object = object(name);
    object["metadata"]["labels"] = 7.into();
    object
}

fn names<T: CachedObject>(cache: &Arc<Cache<T>>) -> Vec<String> {
    let records = cache.scan(None, |_| true);
    records.map(|it| it.name().to_string()).collect()
}

/// Long enough for a silent watch to be opened again, and for a missing CRD to be looked for.
async fn next_watch() {
    sleep(Duration::from_secs(90)).await;
}

#[tokio::test(start_paused = true)]
async fn an_absent_kind_is_empty_though_its_first_list_failed() {
    for absence in [404, 403] {
        let server = ApiServer::new([refusal(500)], refusal(absence));
        let (monitors, _task) = server.cache::<PodMonitor>().await;
        assert!(
            monitors.is_synced() && monitors.status.is_fresh(),
            "{absence}"
        );

        server.set([], list(&[object("a")]));
        next_watch().await;
        assert_eq!(names(&monitors), ["a"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_crd_empties_the_mirror_but_a_withdrawn_right_does_not() {
    let server = ApiServer::new([], list(&[object("a")]));
    let (monitors, _task) = server.cache::<PodMonitor>().await;
    server.set([refusal(410)], refusal(403));
    next_watch().await;
    assert_eq!(
        (names(&monitors).len(), monitors.status.is_fresh()),
        (1, false)
    );

    server.set([], list(&[object("a")]));
    next_watch().await;
    server.set([], refusal(404));
    next_watch().await;
    assert_eq!(
        (names(&monitors).len(), monitors.status.is_fresh()),
        (0, true)
    );
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_item_does_not_fail_its_page() {
    let server = ApiServer::new([], list(&[object("a"), undecodable("b"), object("c")]));
    let (pods, _task) = server.cache::<Pod>().await;
    assert!(pods.is_synced());
    assert_eq!(names(&pods), ["a", "c"]);
}

#[tokio::test]
async fn an_undecodable_claim_does_not_hide_the_other_claims() {
    let server = ApiServer::new([], list(&[object("a"), undecodable("b")]));
    let client = ApiClient::new(server.client(), Leadership::fixed(true).1);
    assert_eq!(client.list_claims().await.unwrap().len(), 1);
    // A sum over the remaining pods would be too small.
    let error = client.list_pods("shop").await.unwrap_err().to_string();
    assert!(error.contains("shop/b"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_event_leaves_no_stale_copy() {
    for kind in ["MODIFIED", "DELETED"] {
        let both = list(&[object("a"), object("b")]);
        let server = ApiServer::new([both.clone(), event(kind, &undecodable("b"))], both);
        let (pods, _task) = server.cache::<Pod>().await;
        assert_eq!(names(&pods), ["a"], "{kind}");
        assert!(pods.status.is_fresh());
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_that_names_no_object_is_made_up_for_by_a_list() {
    let queued = [list(&[object("a")]), event("MODIFIED", &json!(7))];
    let (pods, _task) = (ApiServer::new(queued, list(&[object("b")])).cache::<Pod>()).await;
    assert_eq!(names(&pods), ["b"]);
}

#[tokio::test(start_paused = true)]
async fn settings_are_not_fresh_while_they_cannot_be_decoded() {
    let good = list(&[object("a")]);
    let queued = [good.clone(), event("MODIFIED", &undecodable("a"))];
    let (server, watch_status) = (
        ApiServer::new(queued, list(&[undecodable("a")])),
        WatchStatus::default(),
    );
    let api = Api::<ConfigMap>::all(server.client());
    let mut states = watch_object_with_status(api, "a", watch_status.clone()).boxed();
    let mut next = async || timeout(Duration::from_secs(90), states.next()).await;
    assert!(matches!(next().await, Ok(Some(Some(_)))));
    assert!(next().await.is_err(), "it is neither changed nor absent");
    assert!(!watch_status.is_fresh());

    server.set([], good);
    assert!(matches!(next().await, Ok(Some(Some(_)))));
    assert!(next().await.is_err());
    assert!(watch_status.is_fresh());
}
