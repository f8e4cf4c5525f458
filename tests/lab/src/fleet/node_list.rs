//! The nodes that a fleet has now: those that it started with, and those of its provider.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::Node;

#[derive(Default)]
pub struct NodeList(Mutex<BTreeMap<String, Node>>);

impl NodeList {
    pub fn add(&self, node: &Node) {
        self.0.lock().insert(node.name().to_owned(), node.clone());
    }

    pub fn remove(&self, name: &str) {
        self.0.lock().remove(name);
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }

    pub fn get(&self, name: &str) -> Option<Node> {
        self.0.lock().get(name).cloned()
    }

    pub fn all(&self) -> Vec<Node> {
        self.0.lock().values().cloned().collect()
    }
}
