//! Queries one replica without pause, and holds every value against the truth.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use plimsoll_lab::{Https, Lab, Server, Usage};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Size,
    churn::{ChurningFleet, NAMESPACE, ObjectLifetime},
};
use crate::RESOURCE_METRICS;

/// How far a wrong clock is off, either way.
pub const SKEW: SignedDuration = SignedDuration::from_mins(10);
/// A value may be served for two resolutions and this.
const GRACE: Duration = Duration::from_secs(30);
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
/// Timestamps are served in whole seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

pub struct Observer<'a> {
    client: Https,
    population: &'a ChurningFleet,
    size: Size,
    /// The last answer, by the name of a node or pod.
    served: Mutex<HashMap<String, ObservedSample>>,
    checked: AtomicU64,
}

#[derive(Clone, Copy)]
struct ObservedSample {
    /// By a true clock.
    sampled: Timestamp,
    /// When an answer first had this sample. The replica saw it earlier still, so an age from
    /// here is never too high, however slow the machine.
    since: Instant,
}

impl<'a> Observer<'a> {
    pub fn new(lab: &Lab, replica: &Server, population: &'a ChurningFleet, size: Size) -> Self {
        Self {
            client: replica.https().identity(&lab.pki().admin),
            population,
            size,
            served: Mutex::default(),
            checked: AtomicU64::default(),
        }
    }

    /// Ends only at a wrong or stale value. A replica that does not answer has served neither.
    pub async fn watch(&self) -> Result<()> {
        loop {
            let asked = Instant::now();
            if let Ok(Ok(lists)) = timeout(QUERY_TIMEOUT, self.query()).await {
                let items = lists.iter().filter_map(|it| it["items"].as_array());
                let sightings = items.flatten().map(|item| {
                    self.verify_item(item, asked)
                        .with_context(|| format!("it served {item}"))
                });
                let sightings = sightings.collect::<Result<_>>()?;
                *self.served.lock() = sightings;
            }
            sleep(self.size.query_period).await;
        }
    }

    pub fn checked(&self) -> u64 {
        self.checked.load(Relaxed)
    }

    pub fn serves(&self, name: &str) -> bool {
        self.served.lock().contains_key(name)
    }

    /// Of what has not changed since `settled`, all that is there and on a sound node has a sample
    /// from after `sampled`, and nothing that has gone is served.
    pub fn ensure_all_served(&self, settled: Timestamp, sampled: Timestamp) -> Result<()> {
        let (served, sick) = (self.served.lock(), self.population.broken_nodes());
        for (name, life) in self.population.settled_before(settled) {
            let sighting = served.get(&name);
            if life.until.is_some() {
                ensure!(sighting.is_none(), "{name} has gone, and is served");
            } else if sick.iter().all(|it| it.name() != life.node) {
                let at = sighting.with_context(|| format!("{name} is missing: {life:?}"))?;
                ensure!(at.sampled >= sampled, "{name} is from {}", at.sampled);
            }
        }
        Ok(())
    }

    async fn query(&self) -> Result<[Value; 2]> {
        let mut connection = self.client.connect().await?;
        let mut list = async |path: &str| {
            let path = format!("/apis/{RESOURCE_METRICS}/{path}");
            connection.get(&path).await?.success()?.json()
        };
        let pods = format!("namespaces/{NAMESPACE}/pods");
        Ok([list("nodes").await?, list(&pods).await?])
    }

    fn verify_item(&self, item: &Value, asked: Instant) -> Result<(String, ObservedSample)> {
        let name = item["metadata"]["name"].as_str().context("no name")?;
        let usage = item.get("usage").unwrap_or(&item["containers"][0]["usage"]);
        let usage = Usage::from_json(usage)?;
        let sampled = unskew(item["timestamp"].as_str().context("no time")?.parse()?);

        let lives = self.population.lifetimes_of(name);
        let explains = |life: &ObjectLifetime| {
            // A node's kubelet answers also while the Node is away.
            let was_there = life.node == name
                || life.from - ROUNDING <= sampled && life.until.is_none_or(|it| sampled <= it);
            was_there && usage.ensure_near(life.usage, 1).is_ok()
        };
        ensure!(lives.iter().any(explains), "a wrong value, for {lives:?}");

        let known = self.served.lock().get(name).copied();
        let sighting = known.filter(|it| it.sampled == sampled);
        let since = sighting.map_or_else(Instant::now, |it| it.since);
        let age = asked.duration_since(since);
        ensure!(
            age <= self.size.resolution * 2 + GRACE,
            "a stale value: {age:?}"
        );
        self.checked.fetch_add(1, Relaxed);
        Ok((name.to_owned(), ObservedSample { sampled, since }))
    }
}

/// The true time of a recent sample.
fn unskew(stated: Timestamp) -> Timestamp {
    let now = Timestamp::now();
    let readings = [stated, stated - SKEW, stated + SKEW].into_iter();
    let nearest = readings.min_by_key(|it| it.duration_since(now).abs());
    nearest.unwrap_or(stated)
}
