//! One Auto Scaling group, whose instances in moto become nodes of the fleet.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::spec::AutoScalingGroupSpec;
use crate::{
    Boot, Node,
    fleet::{FleetShared, provider::IDLE_NODE, removal::remove_node},
    servers::{Moto, moto::element},
};

/// With [`Boot::Failing`] no instance is launched, and a scaling activity says why.
#[derive(Clone)]
pub struct AutoScalingGroup(Arc<SharedGroup>);

struct SharedGroup {
    moto: Arc<Moto>,
    commons: Arc<FleetShared>,
    spec: AutoScalingGroupSpec,
    state: Mutex<State>,
    /// The instances that have a node, which has the instance's name.
    booted: tokio::sync::Mutex<Vec<String>>,
}

struct State {
    boot: Boot,
    sizes: Vec<usize>,
    last_failure: Option<Timestamp>,
    stranded: Vec<String>,
}

impl AutoScalingGroup {
    pub(in crate::fleet) fn new(
        moto: Arc<Moto>,
        commons: Arc<FleetShared>,
        spec: AutoScalingGroupSpec,
        boot: Boot,
    ) -> Self {
        let state = State {
            boot,
            sizes: vec![0],
            last_failure: None,
            stranded: Vec::new(),
        };
        Self(Arc::new(SharedGroup {
            moto,
            commons,
            spec,
            state: state.into(),
            booted: <_>::default(),
        }))
    }

    pub fn name(&self) -> &str {
        &self.0.spec.name
    }

    /// Every desired capacity that it has had, from the first 0.
    pub fn sizes(&self) -> Vec<usize> {
        self.0.state.lock().sizes.clone()
    }

    /// The pods, other than a DaemonSet's, that were still on a node when its instance went.
    pub fn stranded_pods(&self) -> Vec<String> {
        self.0.state.lock().stranded.clone()
    }

    pub async fn set_boot(&self, boot: Boot) -> Result<()> {
        self.0.state.lock().boot = boot;
        self.reconcile().await
    }

    pub(super) fn is_out_of_stock(&self) -> bool {
        self.0.state.lock().boot == Boot::Failing
    }

    /// moto would launch at once, so it never hears of this size.
    pub(super) fn fail_to_launch(&self, size: usize) {
        self.note_size(size);
        if size > 0 {
            self.0.state.lock().last_failure = Some(Timestamp::now());
        }
    }

    /// Puts that size into a page of `DescribeAutoScalingGroups`.
    pub(super) fn with_unfilled_size(&self, page: String) -> String {
        let name = format!("<AutoScalingGroupName>{}<", self.name());
        let Some((before, own)) = page.split_once(&name).filter(|_| self.is_out_of_stock()) else {
            return page;
        };
        let size = format!("<DesiredCapacity>{}<", self.sizes().pop().unwrap_or(0));
        format!(
            "{before}{name}{}",
            own.replacen("<DesiredCapacity>0<", &size, 1)
        )
    }

    /// The reply to `DescribeScalingActivities`.
    pub(super) fn activities(&self) -> String {
        let failure = self.0.state.lock().last_failure.map(|time| {
            format!(
                "<member><Description>Launching a new EC2 instance.</Description><StartTime>{time:.3}</StartTime>\
                 <StatusCode>Failed</StatusCode><StatusMessage>the zone has no such machines left</StatusMessage></member>"
            )
        });
        format!(
            "<DescribeScalingActivitiesResponse><DescribeScalingActivitiesResult><Activities>{}</Activities>\
             </DescribeScalingActivitiesResult></DescribeScalingActivitiesResponse>",
            failure.unwrap_or_default()
        )
    }

    /// Makes the nodes follow moto's instances.
    pub(super) async fn reconcile(&self) -> Result<()> {
        if self.is_out_of_stock() {
            return Ok(());
        }
        let SharedGroup {
            moto,
            commons,
            spec,
            state,
            booted,
        } = &*self.0;
        let mut booted = booted.lock().await;
        let own = [("AutoScalingGroupNames.member.1", self.name())];
        let group = moto
            .query("autoscaling", "DescribeAutoScalingGroups", &own)
            .await?;
        let ids = group.split("<InstanceId>").skip(1);
        let ids: Vec<_> = ids
            .filter_map(|it| Some(it.split_once('<')?.0.to_owned()))
            .collect();
        for gone in booted.iter().filter(|it| !ids.contains(it)) {
            let stranded = remove_node(commons, gone).await?;
            state.lock().stranded.extend(stranded);
        }
        booted.retain(|it| ids.contains(it));
        self.note_size(element(&group, "DesiredCapacity")?.parse()?);
        let may_boot = state.lock().boot == Boot::Prompt;
        for id in ids {
            if may_boot && !booted.contains(&id) {
                let index = commons.nodes_started.fetch_add(1, Relaxed);
                Node::start_as(commons.clone(), index, id.clone(), IDLE_NODE, |it| {
                    spec.shape(it, &id);
                })
                .await?;
                booted.push(id);
            }
        }
        Ok(())
    }

    fn note_size(&self, size: usize) {
        let sizes = &mut self.0.state.lock().sizes;
        sizes.push(size);
        sizes.dedup();
    }
}
