mod failures;

use std::{
    convert::Infallible,
    io::{self, ErrorKind},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::StreamExt;
use http::{Request, Response};
use http_body_util::{BodyExt, Channel, Full, StreamBody};
use hyper::body::Frame;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, client::Body};
use parking_lot::Mutex;
use plimsoll_lab::{Lab, PATIENCE, eventually};
use prost::encoding::bytes::encode;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{watch_cache_list::WatchCacheList, *};
use crate::model::{
    Pod,
    protobuf::{MAGIC, MEDIA_TYPE},
};

#[tokio::test(start_paused = true)]
async fn a_watch_resumes_where_it_was_and_lists_again_once_that_has_expired() {
    let object = |name, version| json!({"metadata": {"name": name, "resourceVersion": version}});
    let event = |kind, object: Value| format!("{}\n", json!({"type": kind, "object": object}));
    let list = |name, next| json!({"metadata": {"resourceVersion": "5", "continue": next}, "items": [object(name, "1")]});
    let script = [
        ("limit=", 200, list("a", "more").to_string()),
        ("continue=more", 410, json!({"code": 410}).to_string()),
        ("limit=", 200, list("b", "more").to_string()),
        ("continue=more", 200, list("c", "").to_string()),
        ("resourceVersion=5", 200, event("DELETED", object("b", "6"))),
        ("resourceVersion=6", 503, json!({"code": 503}).to_string()),
        (
            "resourceVersion=6",
            200,
            event("ERROR", json!({"code": 410})),
        ),
        ("limit=", 200, list("d", "").to_string()),
    ];
    let api = Api::<ConfigMap>::all(scripted(script));
    let mut watcher = Watcher::new(api, None, None, WatchStatus::default());
    for expected in [
        "a true false",
        "b true false",
        "c false true",
        "b deleted",
        "d true true",
    ] {
        let told = match watcher.next().await {
            WatcherEvent::Page {
                objects,
                is_first,
                is_last,
            } => format!("{} {is_first} {is_last}", objects[0].name_any()),
            WatcherEvent::Applied(it) => format!("{} applied", it.name_any()),
            WatcherEvent::Deleted { name, .. } => format!("{name} deleted"),
            WatcherEvent::KindAbsent => "absent".into(),
        };
        assert_eq!(told, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_lists_again_only_if_its_place_is_lost() {
    let line = |body: Value| format!("{body}\n");
    let list = || line(json!({"metadata": {"resourceVersion": "5"}, "items": []}));
    let refusal = |code: u16| (code, line(json!({"code": code})));
    let ending = |code: u16| {
        (
            200,
            line(json!({"type": "ERROR", "object": {"code": code}})),
        )
    };
    let added = line(json!({"type": "ADDED", "object": {"metadata": {"resourceVersion": "6"}}}));
    let half_an_event = (200, added[..added.len() - 3].to_owned());
    let place_lost = [refusal(410), ending(410), ending(500), ending(504)];
    let place_kept = [refusal(500), refusal(403), ending(429), ending(401)];
    let relist = place_lost.map(|it| (it, ("limit=", 200, list())));
    let resume = (place_kept.into_iter().chain([half_an_event]))
        .map(|it| (it, ("resourceVersion=5", 200, added.clone())));
    for ((status, body), then) in resume.chain(relist) {
        let relists = then.0 == "limit=";
        let script = [("limit=", 200, list()), ("watch=true", status, body), then];
        let api = Api::<ConfigMap>::all(scripted(script));
        let mut watcher = Watcher::new(api, None, None, WatchStatus::default());
        watcher.next().await;
        let change = watcher.next().await;
        assert_eq!(matches!(change, WatcherEvent::Page { .. }), relists);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_behind_from_a_failure_until_it_has_stayed_open() {
    let (_keeps_it_open, silence) = Channel::<Bytes>::new(1);
    let whole = |body: Value| Full::new(Bytes::from(format!("{body}\n"))).boxed();
    let list = || whole(json!({"metadata": {"resourceVersion": "5"}, "items": []}));
    let watch_status = WatchStatus::default();
    let script = [
        (true, 200, list()),
        (true, 403, whole(json!({"code": 403}))),
        (
            false,
            200,
            whole(json!({"type": "ERROR", "object": {"code": 410}})),
        ),
        (false, 200, list()),
        (false, 200, Full::default().boxed()),
        (false, 200, silence.boxed()),
    ];
    let (script, seen) = (
        Arc::new(Mutex::new(script.into_iter())),
        watch_status.clone(),
    );
    let left = script.clone();
    let server = tower::service_fn(move |request: Request<Body>| {
        let (is_fresh, status, body) = script.lock().next().unwrap();
        assert_eq!(seen.is_fresh(), is_fresh, "{request:?}");
        let reply = Response::builder().status(status).body(body);
        std::future::ready(Ok::<_, Infallible>(reply.unwrap()))
    });
    let api = Api::<ConfigMap>::all(Client::new(server, "default"));
    let states = watch_object_with_status(api, "settings", watch_status.clone()).count();
    assert!(timeout(Duration::from_secs(30), states).await.is_err());
    assert_eq!((left.lock().len(), watch_status.is_fresh()), (0, true));
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_cut_when_idle_stays_fresh_unlike_one_that_breaks_at_once() {
    for cut in [ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset] {
        for (lifetime, stays_fresh) in [(Duration::from_secs(20), true), (Duration::ZERO, false)] {
            let seen = is_fresh_at_each_opening(Duration::ZERO, lifetime, Err(cut)).await;
            assert_eq!(seen[1..4], [stays_fresh; 3], "{cut} {lifetime:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_behind_if_it_is_slow_to_open_again_or_ends_at_once() {
    for (delay, lifetime, is_fresh) in [(1, 20, true), (60, 20, false), (0, 0, false)] {
        let [delay, lifetime] = [delay, lifetime].map(Duration::from_secs);
        let seen = is_fresh_at_each_opening(delay, lifetime, Ok(())).await;
        assert_eq!(seen[1..3], [is_fresh; 2], "{delay:?} {lifetime:?}");
    }
}

/// Each watch takes `delay` to open, and comes to its `end` after `lifetime`, without an event.
async fn is_fresh_at_each_opening(
    delay: Duration,
    lifetime: Duration,
    end: Result<(), ErrorKind>,
) -> Vec<bool> {
    let (watch_status, seen) = (WatchStatus::default(), Arc::new(Mutex::new(Vec::new())));
    let (state, log) = (watch_status.clone(), seen.clone());
    let server = tower::service_fn(move |request: Request<Body>| {
        let is_watch = request.uri().to_string().contains("watch=true");
        let (state, log) = (state.clone(), log.clone());
        async move {
            if is_watch {
                sleep(delay).await;
                log.lock().push(state.is_fresh());
            }
            let body = stream::once(async move {
                let text = if is_watch {
                    sleep(lifetime).await;
                    end?;
                    String::new()
                } else {
                    json!({"metadata": {"resourceVersion": "5"}, "items": []}).to_string()
                };
                io::Result::Ok(Frame::data(Bytes::from(text)))
            });
            Ok::<_, Infallible>(Response::new(StreamBody::new(body)))
        }
    });
    let api = Api::<ConfigMap>::all(Client::new(server, "default"));
    let states = watch_object_with_status(api, "settings", watch_status).count();
    assert!(timeout(Duration::from_mins(5), states).await.is_err());
    seen.lock().clone()
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_behind_while_missed_events_still_come() {
    for (backlog, expected) in [(300, 300), (2000, 1000)] {
        let (mut sender, events) = Channel::<Bytes>::new(1);
        let list = json!({"metadata": {"resourceVersion": "5"}, "items": []}).to_string();
        let mut replies = [Full::new(list.into()).boxed(), events.boxed()].into_iter();
        let server = tower::service_fn(move |_: Request<Body>| {
            std::future::ready(Ok::<_, Infallible>(Response::new(replies.next().unwrap())))
        });
        tokio::spawn(async move {
            let event = format!("{}\n", json!({"type": "ADDED", "object": {"metadata": {}}}));
            for sent in 0.. {
                sleep(Duration::from_millis(if sent < backlog { 10 } else { 500 })).await;
                sender.send_data(event.clone().into()).await.ok();
            }
        });
        let api = Api::<ConfigMap>::all(Client::new(server, "default"));
        let watch_status = WatchStatus::default();
        let mut watcher = Watcher::new(api, None, None, watch_status.clone());
        watch_status.set_fresh(false);
        watcher.next().await;
        let mut read_while_behind = 0;
        while !watch_status.is_fresh() {
            watcher.next().await;
            read_while_behind += u32::from(!watch_status.is_fresh());
        }
        assert_eq!(read_while_behind, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_cache_is_asked_for_nothing_older_and_a_list_that_breaks_off_is_not_finished() {
    let message = |fields: &[(u32, Vec<u8>)]| {
        let mut out = Vec::new();
        for (tag, content) in fields {
            encode(*tag, content, &mut out);
        }
        out
    };
    let list = |version: &str, count| {
        let mut fields = vec![(2, b"item".to_vec()); count];
        fields.insert(0, (1, message(&[(2, version.into())])));
        [MAGIC, &message(&[(1, vec![]), (2, message(&fields))])].concat()
    };
    let text = |body: Value| format!("{body}\n").into_bytes();
    let expired = || text(json!({"type": "ERROR", "object": {"code": 410}}));
    let page = || text(json!({"metadata": {"resourceVersion": "9"}, "items": []}));
    let mut broken = list("8", 40);
    broken.truncate(broken.len() - 6);
    let script = [
        ("=0&resourceVersionMatch=NotOlderThan", 429, vec![]),
        ("=0&resourceVersionMatch=NotOlderThan", 503, vec![]),
        ("=0&resourceVersionMatch=NotOlderThan", 200, list("5", 40)),
        ("watch=true", 200, expired()),
        ("=5&resourceVersionMatch=NotOlderThan", 200, broken),
        ("limit=", 200, page()),
        ("watch=true", 200, expired()),
        ("=9&resourceVersionMatch=NotOlderThan", 504, list("", 0)),
        ("limit=", 200, page()),
    ];
    let (api, watch_status) = (
        Api::<ConfigMap>::all(scripted(script)),
        WatchStatus::default(),
    );
    let decode: FromProtobuf<ConfigMap> = |_| Ok(ConfigMap::default());
    let mut watcher = Watcher::new(api, None, Some(decode), watch_status.clone());
    for expected in [
        (32, true, false),
        (8, false, true),
        (32, true, false),
        (0, true, true),
        (0, true, true),
    ] {
        let WatcherEvent::Page {
            objects,
            is_first,
            is_last,
        } = watcher.next().await
        else {
            panic!("not a page");
        };
        assert_eq!((objects.len(), is_first, is_last), expected);
        assert!(!watch_status.is_fresh());
    }
}

/// A server that expects each request's URL to have a text, and answers with a status and a body.
fn scripted<const N: usize>(
    script: [(&'static str, u16, impl Into<Vec<u8>> + Send + 'static); N],
) -> Client {
    let mut script = script.into_iter();
    let server = tower::service_fn(move |request: Request<Body>| {
        let (expected, status, body) = script.next().unwrap();
        assert!(request.uri().to_string().contains(expected), "{request:?}");
        let reply = Response::builder()
            .status(status)
            .body(Body::from(body.into()));
        std::future::ready(Ok::<_, Infallible>(reply.unwrap()))
    });
    Client::new(server, "default")
}

#[tokio::test]
async fn a_real_api_servers_protobuf_says_what_its_json_says() -> Result<()> {
    let lab = Lab::start().await?;
    lab.token("default", "default").await?;
    lab.kubectl_with_input(
        ["create", "--validate=false", "-f-"],
        include_str!("testdata/pods.yaml"),
    )
    .await?;
    let status = format!("--patch={}", include_str!("testdata/status.yaml"));
    for pod in ["busy", "waiting"] {
        lab.kubectl([
            "patch",
            "pod",
            pod,
            "--subresource=status",
            "--type=merge",
            &status,
        ])
        .await?;
    }
    lab.kubectl(["delete", "pod", "busy", "--wait=false"])
        .await?;

    let api = Api::<PartialObject<Pod>>::all(lab.client());
    let listed = async |from_protobuf| {
        let mut watcher = Watcher::new(api.clone(), None, from_protobuf, WatchStatus::default());
        let mut pods = Vec::new();
        while let WatcherEvent::Page {
            objects, is_last, ..
        } = watcher.next().await
        {
            let decode = |it| Pod::decode(it, &mut InternPools::default());
            pods.extend(objects.into_iter().map(decode));
            if is_last {
                break;
            }
        }
        pods.sort_by(|a, b| a.name.cmp(&b.name));
        pods
    };
    let decode = Pod::FROM_PROTOBUF.context("pods have no decoder")?;
    let from_cache = async || {
        let reply =
            watch_cache_list::request_protobuf_list(&lab.client(), api.resource_url(), "0").await?;
        let pods = WatchCacheList::open(reply).await?.next_batch().await?;
        anyhow::Ok(
            pods.into_iter()
                .map(decode)
                .collect::<Result<Vec<_>, _>>()?,
        )
    };
    let json = listed(None).await;
    assert_eq!(json.len(), 6);
    assert!(!from_cache().await?.is_empty());
    eventually("the cache agrees", PATIENCE, async || {
        let protobuf = listed(Some(decode)).await;
        ensure!(protobuf == json, "{protobuf:?}");
        Ok(())
    })
    .await?;

    spoil_text(&lab, "/api/v1/namespaces/default/pods/waiting").await?;
    eventually("the cache is unreadable", PATIENCE, async || {
        from_cache().await.err().context("it is readable")
    })
    .await?;
    // Listed anew, since 1.30 drops the fields of disabled features at each write.
    let json = listed(None).await;
    assert_eq!(json.len(), 6);
    assert_eq!(listed(Some(decode)).await, json);
    Ok(())
}

/// Only a client that speaks protobuf can store text that is not UTF-8.
async fn spoil_text(lab: &Lab, path: &str) -> Result<()> {
    let get = Request::get(path).header("accept", MEDIA_TYPE);
    let reply = lab.client().send(get.body(Body::empty())?).await?;
    let mut pod = reply.into_body().collect().await?.to_bytes().to_vec();
    for at in memchr::memmem::find_iter(&pod.clone(), b"spoil me") {
        pod[at] = 0xff;
    }
    let put = Request::put(path).header("content-type", MEDIA_TYPE);
    lab.client().request_text(put.body(pod)?).await?;
    Ok(())
}
