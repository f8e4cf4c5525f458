//! Bounds the writes that are in flight, and lets the most urgent go first.
//!
//! The Lease is written beside this queue, and so never waits for it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until},
};

/// With the Lease and the certificate, that stays within 64.
const MAX_IN_FLIGHT: usize = 60;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Scale,
    /// Evictions, taints, quotas and the like.
    Action,
    Status,
    /// The periodic read of a custom resource's `/scale`.
    Poll,
    Event,
}

impl Priority {
    /// Below the total, so that slow requests of one priority never hold up all the others.
    fn max_in_flight(self) -> usize {
        match self {
            Self::Scale | Self::Action => 40,
            Self::Status => 12,
            Self::Poll => 8,
            Self::Event => 4,
        }
    }
}

#[derive(Clone, Default)]
pub struct WriteQueue(Arc<Mutex<QueueState>>);

#[derive(Default)]
struct QueueState {
    /// By priority, and then in the order of arrival.
    waiting: BTreeMap<(Priority, u64), oneshot::Sender<WritePermit>>,
    arrivals: u64,
    in_flight: BTreeMap<Priority, usize>,
    /// Until when the API server has asked to be left alone, by the priority that it refused.
    throttled_until: BTreeMap<Priority, Instant>,
}

/// Allows one write to be in flight, until it is dropped.
pub struct WritePermit(WriteQueue, Priority);

impl WriteQueue {
    pub async fn acquire(&self, priority: Priority) -> WritePermit {
        // An eviction has a deadline, so it waits only if the API server has refused its own kind.
        let throttled_by = if priority == Priority::Action {
            priority
        } else {
            Priority::Scale
        };
        loop {
            let (sender, receiver) = oneshot::channel();
            {
                let mut state = self.0.lock();
                state.arrivals += 1;
                let place = (priority, state.arrivals);
                state.waiting.insert(place, sender);
            }
            self.admit_waiting();
            let permit = receiver.await.expect("the queue outlives its waiters");
            let throttled = self
                .0
                .lock()
                .throttled_until
                .range(throttled_by..=priority)
                .map(|it| *it.1)
                .max();
            match throttled.filter(|it| *it > Instant::now()) {
                Some(until) => {
                    drop(permit);
                    sleep_until(until).await;
                }
                None => return permit,
            }
        }
    }

    /// Holds back this priority and the less urgent ones.
    pub fn throttle(&self, priority: Priority, delay: Duration) {
        (self.0.lock().throttled_until).insert(priority, Instant::now() + delay);
    }

    fn admit_waiting(&self) {
        // A permit that is not received is dropped here, so the lock must be free by then.
        let next = || self.0.lock().admit_next();
        while let Some((priority, waiter)) = next() {
            drop(waiter.send(WritePermit(self.clone(), priority)));
        }
    }
}

impl QueueState {
    fn admit_next(&mut self) -> Option<(Priority, oneshot::Sender<WritePermit>)> {
        let mut from = (Priority::Scale, 0);
        while self.in_flight.values().sum::<usize>() < MAX_IN_FLIGHT {
            let place @ (priority, _) = *self.waiting.range(from..).next()?.0;
            let in_flight = self.in_flight.entry(priority).or_default();
            if *in_flight >= priority.max_in_flight() {
                from = (priority, u64::MAX);
            } else if let Some(waiter) = self.waiting.remove(&place).filter(|it| !it.is_closed()) {
                *in_flight += 1;
                return Some((priority, waiter));
            }
        }
        None
    }
}

impl Drop for WritePermit {
    fn drop(&mut self) {
        *self.0.0.lock().in_flight.entry(self.1).or_insert(1) -= 1;
        self.0.admit_waiting();
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn the_most_urgent_waiter_goes_next_and_one_that_left_takes_no_place() {
        let queue = WriteQueue::default();
        let urgent = [Priority::Scale, Priority::Action].repeat(MAX_IN_FLIGHT / 2);
        let mut held = join_all(urgent.into_iter().map(|it| queue.acquire(it))).await;
        assert!(queue.acquire(Priority::Scale).now_or_never().is_none());
        let mut waiting = [Priority::Event, Priority::Status, Priority::Scale]
            .map(|it| queue.acquire(it).boxed());
        assert!(waiting.iter_mut().all(|it| it.now_or_never().is_none()));
        for next in waiting.iter_mut().rev() {
            held.remove(0);
            held.push(next.now_or_never().unwrap());
        }
    }

    #[tokio::test]
    async fn a_flood_of_statuses_leaves_room_for_a_scale() {
        let queue = WriteQueue::default();
        let statuses = (0..500).filter_map(|_| queue.acquire(Priority::Status).now_or_never());
        let statuses: Vec<_> = statuses.collect();
        assert_eq!(statuses.len(), 12);
        assert!(queue.acquire(Priority::Scale).now_or_never().is_some());
    }

    #[tokio::test]
    async fn scales_that_hang_or_are_throttled_hold_up_no_eviction() {
        let queue = WriteQueue::default();
        let scales = (0..500).filter_map(|_| queue.acquire(Priority::Scale).now_or_never());
        let _in_flight: Vec<_> = scales.collect();
        queue.throttle(Priority::Scale, Duration::from_secs(10));
        assert!(queue.acquire(Priority::Action).now_or_never().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn retry_after_holds_back_only_what_is_no_more_urgent() {
        let (queue, start) = (WriteQueue::default(), Instant::now());
        queue.throttle(Priority::Status, Duration::from_secs(3));
        queue.acquire(Priority::Scale).await;
        assert_eq!(start.elapsed(), Duration::ZERO);
        queue.acquire(Priority::Event).await;
        assert_eq!(start.elapsed(), Duration::from_secs(3));
    }
}
