//! Empties the Nodes that have a termination notice. This loop deals out the turns, and keeps one
//! task running for each Node with marks.

mod evacuation;
mod handover;
mod keeper;
mod lanes;
mod metrics;
mod report;
mod surge;

use std::{collections::HashMap, future::pending, sync::Arc, time::Duration};

use tokio::{
    sync::{Notify, Semaphore, watch},
    time::{Instant, sleep},
};

pub use self::metrics::Metrics;
use self::{handover::Handover, keeper::Order};
use super::Context;
use crate::{
    model::{Controller, Mode, Name, Uid, WallTime},
    policy::drain::{self as policy, Case, Rules, Stage},
};

/// Each request under way takes a connection, and a whole fleet can get its notices at once.
const MAX_REQUESTS: usize = 256;
/// Every change to a Node costs a pass over all marked ones. This keeps that to a fifth of a core.
const REST_PER_WORK: u32 = 4;
/// The wall clock can be stepped during a wait of weeks.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

/// What all drains share.
pub struct Drains {
    context: Context,
    rules: Rules,
    /// The pod that this process runs in.
    own_pod: Option<Name>,
    metrics: Metrics,
    requests: Semaphore,
    /// Told when a drain may have left detached pods behind.
    strays: Notify,
}

type Orders = HashMap<Uid, watch::Sender<Order>>;

/// What this replica is to the drains. The lead counts by itself, for the sake of detached pods.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Role {
    is_leading: bool,
    mode: Mode,
}

impl Drains {
    pub fn new(context: Context, rules: Rules, own_pod: Option<Name>, metrics: Metrics) -> Self {
        Self {
            context,
            rules,
            own_pod,
            metrics,
            requests: Semaphore::new(MAX_REQUESTS),
            strays: Notify::new(),
        }
    }

    /// Runs for ever.
    pub async fn run(self: Arc<Self>) {
        tokio::join!(
            self.context.index.synced(),
            self.context.switches.until_read()
        );
        tokio::join!(self.direct(), surge::reattach_strays(&self));
    }

    async fn direct(self: &Arc<Self>) {
        let mut nodes = self.context.index.nodes.changes();
        let (mut orders, mut handover) = (Orders::new(), Handover::default());
        let mut was_leading = false;
        loop {
            let role @ Role { is_leading, mode } = self.role();
            if is_leading && !was_leading {
                self.strays.notify_one();
            }
            was_leading = is_leading;
            nodes.mark_unchanged();
            let began = Instant::now();
            let decided = self.decide(&orders, mode);
            if handover.is_due(self, &decided) {
                self.context.leadership.hand_over().await;
                continue;
            }
            let ends = decided.iter().filter_map(Order::ends);
            let review = ends.chain(handover.review()).min();
            self.metrics.set_stages(&decided);
            orders = self.dispatch(decided, orders);
            sleep(began.elapsed() * REST_PER_WORK).await;
            tokio::select! {
                _ = nodes.changed(), if mode != Mode::Off => {}
                () = self.context.until(|| self.role() != role) => {}
                () = sleep_until(review) => {}
            }
        }
    }

    fn decide(&self, orders: &Orders, mode: Mode) -> Vec<Order> {
        if mode == Mode::Off {
            return Vec::new();
        }
        let (index, now) = (&self.context.index, WallTime::now());
        let nodes: Vec<_> = index.nodes.scan(None, |it| it.drain.is_some()).collect();
        let longest_grace = |node: &str| {
            let pods = index.pods.on_node(node).into_iter();
            let leaving =
                pods.filter(|it| !it.has_ended() && policy::tier(it, &self.rules).is_some());
            leaving.map(|it| it.needs.grace).max().unwrap_or_default()
        };
        let has_turn = |order: &watch::Sender<Order>| order.borrow().stage == Stage::Draining;
        let cases: Vec<_> = (nodes.iter())
            .map(|node| Case {
                marks: node.drain_marks(),
                has_turn: orders.get(&node.uid).is_some_and(has_turn),
                longest_grace: longest_grace(&node.name),
            })
            .collect();
        let stages = policy::stages(&cases, &self.rules, now);
        (nodes.into_iter().zip(stages))
            .map(|(node, stage)| Order { node, stage, mode })
            .collect()
    }

    /// A task whose orders are dropped ends.
    fn dispatch(self: &Arc<Self>, decided: Vec<Order>, mut before: Orders) -> Orders {
        let deliver = |order: Order| {
            let uid = order.node.uid.clone();
            let Some(sender) = before.remove(&uid).filter(|it| !it.is_closed()) else {
                let (sender, receiver) = watch::channel(order);
                tokio::spawn(keeper::run(self.clone(), receiver));
                return (uid, sender);
            };
            if !sender.borrow().is_same_as(&order) {
                sender.send_replace(order);
            }
            (uid, sender)
        };
        decided.into_iter().map(deliver).collect()
    }

    /// Ask right before each write.
    fn may_write(&self) -> bool {
        self.context.is_on(Controller::Drain)
    }

    fn role(&self) -> Role {
        Role {
            is_leading: self.context.leadership.is_held(),
            mode: self.context.mode(Controller::Drain),
        }
    }
}

/// May end early, and never ends without a time.
async fn sleep_until(time: Option<WallTime>) {
    match time {
        Some(time) => sleep(time.since(WallTime::now()).min(LONGEST_SLEEP)).await,
        None => pending().await,
    }
}
