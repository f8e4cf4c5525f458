//! Topology domains: the sets of nodes that share one value of a label.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    NodeId,
    domain_counts::DomainCounts,
    ids::{DomainId, KeyId},
    node_info::find_untolerated_taint,
};
use crate::model::{Name, Node, RequiredNodeAffinity, Toleration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeSetId(usize);

/// Which nodes count for a spread constraint.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NodeSetRule {
    pub key: KeyId,
    /// The keys of all the pod's spread constraints. A node counts only if it has each of them.
    pub required_keys: Vec<KeyId>,
    pub node_affinity: Option<RequiredNodeAffinity>,
    pub tolerations: Option<Arc<[Toleration]>>,
}

/// Keys and node sets are added when a constraint first needs them, and are then kept current.
#[derive(Default)]
pub struct Domains {
    /// By `NodeId`. A node that was removed is `None`.
    nodes: Vec<Option<Arc<Node>>>,
    keys: Vec<TopologyKey>,
    key_ids: HashMap<Name, KeyId>,
    node_sets: Vec<NodeSet>,
    node_set_ids: HashMap<NodeSetRule, NodeSetId>,
}

struct TopologyKey {
    name: Name,
    domain_ids: HashMap<Name, DomainId>,
    /// By `NodeId`, up to the last node that has the label.
    by_node: Vec<Option<DomainId>>,
}

struct NodeSet {
    rule: NodeSetRule,
    /// By `NodeId`.
    is_member: Vec<bool>,
    nodes_by_domain: DomainCounts,
}

impl Domains {
    pub fn add_node(&mut self, id: NodeId, node: &Arc<Node>) {
        self.nodes.resize(self.nodes.len().max(id.0 + 1), None);
        self.nodes[id.0] = Some(node.clone());
        for key in &mut self.keys {
            key.add_node(id, node);
        }
        for set in &mut self.node_sets {
            set.add_node(id, node, &self.keys);
        }
    }

    pub fn remove_node(&mut self, id: NodeId) {
        for set in &mut self.node_sets {
            if set.is_member.get_mut(id.0).is_some_and(std::mem::take)
                && let Some(domain) = self.keys[set.rule.key.0].domain_of(id)
            {
                set.nodes_by_domain.change(domain, -1);
            }
        }
        for key in &mut self.keys {
            key.by_node.get_mut(id.0).map(Option::take);
        }
        self.nodes[id.0] = None;
    }

    pub fn key_id(&mut self, name: &Name) -> KeyId {
        *self.key_ids.entry(name.clone()).or_insert_with(|| {
            let mut key = TopologyKey {
                name: name.clone(),
                domain_ids: HashMap::default(),
                by_node: Vec::new(),
            };
            present(&self.nodes).for_each(|(id, node)| key.add_node(id, node));
            self.keys.push(key);
            KeyId(self.keys.len() - 1)
        })
    }

    pub fn node_set_id(&mut self, rule: NodeSetRule) -> NodeSetId {
        *self.node_set_ids.entry(rule).or_insert_with_key(|rule| {
            let mut set = NodeSet {
                rule: rule.clone(),
                is_member: Vec::new(),
                nodes_by_domain: DomainCounts::default(),
            };
            present(&self.nodes).for_each(|(id, node)| set.add_node(id, node, &self.keys));
            self.node_sets.push(set);
            NodeSetId(self.node_sets.len() - 1)
        })
    }

    pub fn key_name(&self, key: KeyId) -> &str {
        &self.keys[key.0].name
    }

    /// `None` when the node lacks the label.
    pub fn domain_of(&self, key: KeyId, node: NodeId) -> Option<DomainId> {
        self.keys[key.0].domain_of(node)
    }

    pub fn is_member(&self, set: NodeSetId, node: NodeId) -> bool {
        self.node_sets[set.0].is_member.get(node.0) == Some(&true)
    }

    pub fn domain_count(&self, set: NodeSetId) -> usize {
        self.node_sets[set.0].nodes_by_domain.domains()
    }
}

fn present(nodes: &[Option<Arc<Node>>]) -> impl Iterator<Item = (NodeId, &Node)> {
    (nodes.iter().enumerate()).filter_map(|(at, node)| Some((NodeId(at), &**node.as_ref()?)))
}

impl TopologyKey {
    fn add_node(&mut self, id: NodeId, node: &Node) {
        let mut labels = node.labels.pairs().iter();
        if let Some((_, value)) = labels.find(|(key, _)| *key == self.name) {
            let next = DomainId(u32::try_from(self.domain_ids.len()).unwrap_or(u32::MAX));
            let domain = *self.domain_ids.entry(value.clone()).or_insert(next);
            self.by_node.resize(self.by_node.len().max(id.0 + 1), None);
            self.by_node[id.0] = Some(domain);
        }
    }

    fn domain_of(&self, node: NodeId) -> Option<DomainId> {
        *self.by_node.get(node.0)?
    }
}

impl NodeSet {
    fn add_node(&mut self, id: NodeId, node: &Node, keys: &[TopologyKey]) {
        let rule = &self.rule;
        let counts = (rule.required_keys.iter()).all(|it| keys[it.0].domain_of(id).is_some())
            && (rule.node_affinity.as_ref()).is_none_or(|it| it.matches(node))
            && (rule.tolerations.as_ref())
                .is_none_or(|it| find_untolerated_taint(node, it).is_none());
        if let Some(domain) = keys[rule.key.0].domain_of(id).filter(|_| counts) {
            self.is_member
                .resize(self.is_member.len().max(id.0 + 1), false);
            self.is_member[id.0] = true;
            self.nodes_by_domain.change(domain, 1);
        }
    }
}
