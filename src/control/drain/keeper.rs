//! One Node: keeps its marks as its stage wants them, and empties it once they say so.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};

use super::{Drains, evacuation};
use crate::{
    cluster::CallError,
    model::{DrainMarks, Mode, Node, WallTime},
    policy::drain::{Stage, marks_for},
};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Order {
    pub node: Arc<Node>,
    pub stage: Stage,
    pub mode: Mode,
}

impl Order {
    pub fn marks(&self) -> &DrainMarks {
        self.node.drain_marks()
    }

    /// The rest of a Node can change without disturbing its drain.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.marks(), self.stage, self.mode) == (other.marks(), other.stage, other.mode)
    }

    /// When the turns must be dealt again.
    pub fn ends(&self) -> Option<WallTime> {
        match self.stage {
            Stage::Scheduled { starts: at } | Stage::Waiting { until: at } => Some(at),
            Stage::Draining => self.marks().deadline().filter(|it| *it > WallTime::now()),
            Stage::Withdrawn | Stage::Unreadable | Stage::Drained => None,
        }
    }
}

/// Runs until the orders end. New orders interrupt the pods' evictions, but no write of marks,
/// whose news can come before its reply.
pub async fn run(drains: Arc<Drains>, mut orders: watch::Receiver<Order>) {
    let mut announced = None;
    loop {
        let order = orders.borrow_and_update().clone();
        let news = (order.stage.name(), order.marks().notice.clone(), order.mode);
        if announced.replace(news.clone()) != Some(news) {
            drains.announce(&order);
        }
        let marks = order.marks();
        let wanted = marks_for(order.stage, marks, WallTime::now());
        if order.mode == Mode::On && wanted != *marks {
            write(&drains, &order, &wanted, &orders).await;
            if marks.record.window.is_some() {
                drains.strays.notify_one();
            }
        } else if let (Mode::On, Some(window)) = (order.mode, marks.window()) {
            let mut interruption = orders.clone();
            tokio::select! {
                biased;
                _ = interruption.changed() => {}
                () = evacuation::run(&drains, &order.node, window) => {
                    let drained = marks_for(Stage::Drained, marks, WallTime::now());
                    write(&drains, &order, &drained, &orders).await;
                }
            }
            drains.strays.notify_one();
        }
        if orders.changed().await.is_err() {
            return;
        }
    }
}

/// Tries until it succeeds, or there are new orders.
async fn write(
    drains: &Drains,
    order: &Order,
    wanted: &DrainMarks,
    orders: &watch::Receiver<Order>,
) {
    let (mut interruption, mut pause) = (orders.clone(), FIRST_RETRY);
    let mut has_warned = false;
    loop {
        if drains.may_write() {
            match drains
                .context
                .writer
                .set_drain_marks(&order.node, wanted)
                .await
            {
                Ok(()) => return drains.report_marks(order, wanted),
                Err(CallError::Conflict) => {}
                Err(error) => {
                    let is_news = !std::mem::replace(&mut has_warned, true);
                    drains.report_unmarked(&order.node, &error, is_news);
                }
            }
        }
        tokio::select! {
            _ = interruption.changed() => return,
            () = sleep(pause) => pause = (pause * 2).min(SLOWEST_RETRY),
        }
    }
}
