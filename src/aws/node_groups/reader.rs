//! Reads all the groups, with what it takes to complete each.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use tracing::warn;

use super::{
    auto_scaling::{discover_groups, find_launch_failure},
    description::{GroupDescription, InstanceTypeSource},
    ec2::{InstanceType, launch_times, resolve_instance_type},
    eks::{ManagedGroup, ManagedGroupRef},
    history::GroupHistory,
    lookup_cache::LookupCache,
    node_group::GroupFacts,
};
use crate::{
    aws::{client::AwsClient, error::AwsError},
    model::{
        SanitizedText, WallTime, format_error_chain,
        node_group::{AsgDiscovery, NodeGroup},
    },
};

#[derive(Default)]
pub struct GroupReader {
    /// By the group's name.
    pub histories: HashMap<String, GroupHistory>,
    /// Whether a group had instances to launch or to terminate at the last read.
    pub is_any_changing: bool,
    instance_types: LookupCache<InstanceTypeSource, Option<InstanceType>>,
    managed_groups: LookupCache<ManagedGroupRef, ManagedGroup>,
    /// Those of the last read, which are not logged again.
    warnings: HashSet<String>,
}

impl GroupReader {
    /// Fails only if the groups themselves cannot be read. Without the other calls, a failed launch
    /// is noticed later, or an empty group cannot grow.
    pub async fn read(
        &mut self,
        client: &AwsClient,
        discovery: &AsgDiscovery,
    ) -> Result<Vec<Arc<NodeGroup>>, AwsError> {
        let time = WallTime::now();
        let mut descriptions = discover_groups(client, discovery).await?;
        let mut warnings = missing_group_warnings(discovery, &descriptions);
        warnings.extend(
            self.update_histories(client, &descriptions, time)
                .await
                .err(),
        );
        let mut groups = Vec::new();
        for description in &mut descriptions {
            let Some(history) = self.histories.get_mut(&description.name) else {
                continue;
            };
            history.apply_recent_writes(description, Instant::now());
            let instances = history.observe(description, time);
            let mut launch_failure = None;
            if description.lacks_instances() {
                match find_launch_failure(client, &description.name, history.order_began()).await {
                    Ok(found) => launch_failure = found,
                    Err(error) => warnings.push(format!(
                        "cannot read the scaling activities, so a failed launch is noticed only by its timeout: {}",
                        format_error_chain(&error)
                    )),
                }
            }
            let facts = self.look_up(client, description).await;
            groups.push(Arc::new(NodeGroup {
                instances,
                launch_failure,
                ..facts.to_node_group(discovery)
            }));
        }
        self.is_any_changing = descriptions.iter().any(GroupDescription::is_changing);
        self.instance_types.remove_unused();
        self.managed_groups.remove_unused();
        let warnings: HashSet<_> = warnings.into_iter().collect();
        for warning in warnings.difference(&self.warnings) {
            warn!("{}", SanitizedText::new(warning));
        }
        self.warnings = warnings;
        Ok(groups)
    }

    /// Afterwards exactly these groups have one. The error is a warning.
    async fn update_histories(
        &mut self,
        client: &AwsClient,
        groups: &[GroupDescription],
        time: WallTime,
    ) -> Result<(), String> {
        self.histories
            .retain(|name, _| groups.iter().any(|it| it.name == *name));
        let new: Vec<_> = groups
            .iter()
            .filter(|it| !self.histories.contains_key(&it.name))
            .collect();
        let instances = new.iter().flat_map(|it| it.active_instances());
        let ids: Vec<_> = instances.map(|it| &*it.instance_id).collect();
        let (times, unknown) = (launch_times(client, &ids).await, HashMap::new());
        for group in new {
            let history = GroupHistory::new(group, times.as_ref().unwrap_or(&unknown), time);
            self.histories.insert(group.name.clone(), history);
        }
        (times.map(drop)).map_err(|it| {
            format!(
                "continuing without the instances' launch times: {}",
                format_error_chain(&it)
            )
        })
    }

    async fn look_up<'a>(
        &mut self,
        client: &'a AwsClient,
        description: &'a GroupDescription,
    ) -> GroupFacts<'a> {
        let name = SanitizedText::new(&description.name);
        let mut instance_type = Ok(None);
        if let Some(source) = description.instance_type_source() {
            let what = format!("the instance type of {name}");
            instance_type = self
                .instance_types
                .get(&source, &what, resolve_instance_type(client, &source))
                .await;
        }
        let mut managed = None;
        if let Some(group) = ManagedGroupRef::from_tags(&description.tags()) {
            let what = format!("the labels and taints that EKS has for {name}");
            managed = self
                .managed_groups
                .get(&group, &what, group.describe(client))
                .await
                .ok();
        }
        GroupFacts {
            description,
            region: client.region(),
            instance_type: instance_type
                .and_then(|it| it.ok_or("it names no instance type".into())),
            managed,
        }
    }
}

fn missing_group_warnings(discovery: &AsgDiscovery, found: &[GroupDescription]) -> Vec<String> {
    let missing =
        (discovery.named.iter()).filter(|named| found.iter().all(|it| it.name != named.name));
    let missing = missing.map(|it| {
        format!(
            "--nodes names {}, and there is no such Auto Scaling group",
            it.name
        )
    });
    let none = (found.is_empty() && !discovery.tags.is_empty()).then(|| {
        "no Auto Scaling group has all the tags of --node-group-auto-discovery".to_owned()
    });
    missing.chain(none).collect()
}
