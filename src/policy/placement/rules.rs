//! Matches a node against a `nodeSelector` and required node affinity, as the scheduler does.

use std::fmt;

use crate::model::{Miss, Node, NodeRules, NodeTerm};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch<'a> {
    Selector(Miss<'a>),
    /// Every term fails. This is how the first does.
    Affinity(Miss<'a>),
    /// No term matches, and one of them can match no node at all.
    Malformed,
}

/// `None` when the node matches.
pub fn mismatch<'a>(rules: &'a NodeRules, node: &'a Node) -> Option<Mismatch<'a>> {
    let label = |key: &str| node.labels.get(key);
    if let Some(miss) = rules.selector.first_miss(label) {
        return Some(Mismatch::Selector(miss));
    }
    let field = |key: &str| {
        Some(if key == "metadata.name" {
            &*node.name
        } else {
            ""
        })
    };
    let miss =
        |term: &'a NodeTerm| (term.labels.first_miss(label)).or(term.fields.first_miss(field));
    let terms = rules.terms.as_ref()?;
    if terms.iter().flatten().any(|term| miss(term).is_none()) {
        return None;
    }
    let first = terms.first().filter(|_| !terms.contains(&None));
    let first = first.and_then(|term| miss(term.as_ref()?));
    Some(first.map_or(Mismatch::Malformed, Mismatch::Affinity))
}

impl fmt::Display for Mismatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selector(miss) => write!(f, "the nodeSelector {miss}"),
            Self::Affinity(miss) => write!(f, "the node affinity {miss}"),
            Self::Malformed => f.write_str("the node affinity has an empty or malformed term"),
        }
    }
}
