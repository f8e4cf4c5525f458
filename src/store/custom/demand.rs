//! Which custom metrics are wanted. Nothing else is scraped.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::custom::Want;

/// How long a query keeps its metric warm.
const KEEP_WARM: Duration = Duration::from_mins(5);
/// Past either limit, the query that was asked longest ago is forgotten.
const MAX_ASKED: usize = 512;
const MAX_ASKED_PER_NAMESPACE: usize = 32;

#[derive(Default)]
pub struct Demand {
    wants: Mutex<Wants>,
    news: Notify,
}

#[derive(Default)]
struct Wants {
    /// What API objects name, and since when. Queries cannot push these out.
    standing: HashMap<Want, Instant>,
    asked: HashMap<Want, Asked>,
}

struct Asked {
    first: Instant,
    last: Instant,
}

impl Demand {
    /// Notes a query, and returns since when its metric has been wanted.
    pub fn ask(&self, want: &Want, now: Instant) -> Instant {
        let mut wants = self.wants.lock();
        if let Some(since) = wants.standing.get(want) {
            return *since;
        }
        if let Some(asked) = wants.asked.get_mut(want) {
            asked.last = now;
            return asked.first;
        }
        wants.make_room(MAX_ASKED_PER_NAMESPACE, |other| {
            other.scope.namespace == want.scope.namespace
        });
        wants.make_room(MAX_ASKED, |_| true);
        wants.asked.insert(
            want.clone(),
            Asked {
                first: now,
                last: now,
            },
        );
        self.news.notify_one();
        now
    }

    pub fn set_standing(&self, standing: impl Iterator<Item = Want>, now: Instant) {
        let mut wants = self.wants.lock();
        let with_age = |want| {
            let since = wants.standing.get(&want).copied().unwrap_or(now);
            (want, since)
        };
        wants.standing = standing.map(with_age).collect();
    }

    /// What queries still keep warm, the latest first.
    pub fn asked(&self, now: Instant) -> Vec<Want> {
        let mut wants = self.wants.lock();
        wants
            .asked
            .retain(|_, asked| now.duration_since(asked.last) < KEEP_WARM);
        let mut asked: Vec<_> = wants.asked.iter().collect();
        asked.sort_by_key(|(_, asked)| std::cmp::Reverse(asked.last));
        asked.into_iter().map(|(want, _)| want.clone()).collect()
    }

    /// Each distinct `of` what is wanted.
    pub fn distinct<T: Eq + std::hash::Hash>(&self, of: impl Fn(&Want) -> T) -> HashSet<T> {
        let wants = self.wants.lock();
        wants
            .standing
            .keys()
            .chain(wants.asked.keys())
            .map(of)
            .collect()
    }

    /// Wakes its one caller after a new query.
    pub async fn news(&self) {
        self.news.notified().await;
    }
}

impl Wants {
    fn make_room(&mut self, limit: usize, among: impl Fn(&Want) -> bool) {
        let rivals = || self.asked.iter().filter(|(want, _)| among(want));
        let oldest = rivals()
            .min_by_key(|(_, asked)| asked.last)
            .filter(|_| rivals().count() >= limit);
        if let Some(oldest) = oldest.map(|(want, _)| want.clone()) {
            self.asked.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        Selector,
        custom::{Kind, Pick, Query, Scope},
    };

    fn want(namespace: &str, metric: &str) -> Want {
        let scope = Scope {
            kind: Kind::Pod,
            namespace: Some(namespace.into()),
            pick: Pick::Named("p".into()),
        };
        Want {
            scope,
            query: Query::new(metric, Selector::default()).unwrap(),
        }
    }

    #[test]
    fn a_flood_of_names_pushes_out_neither_an_hpa_nor_another_namespace() {
        let (demand, start) = (Demand::default(), Instant::now());
        demand.set_standing([want("noisy", "hpa")].into_iter(), start);
        demand.ask(&want("quiet", "m"), start);
        let later = start + Duration::from_secs(1);
        for n in 0..100_000 {
            demand.ask(&want("noisy", &format!("m{n}")), later);
        }
        assert_eq!(demand.asked(later).len(), MAX_ASKED_PER_NAMESPACE + 1);
        assert_eq!(demand.ask(&want("noisy", "hpa"), later), start);
        assert_eq!(demand.ask(&want("quiet", "m"), later), start);

        for n in 0..1000 {
            demand.ask(&want(&n.to_string(), "m"), later);
        }
        assert_eq!(demand.asked(later).len(), MAX_ASKED);
        assert_eq!(demand.asked(later + KEEP_WARM), []);
    }
}
