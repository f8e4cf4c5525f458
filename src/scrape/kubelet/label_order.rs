//! Predicts which container a line of `/metrics/resource` is about.
//!
//! A kubelet lists its containers in the same order for each metric. Comparing a line's labels with
//! the text that the next container had before is several times quicker than parsing them.

use std::ops::Range;

/// Three names, and the syntax around them, are shorter than this.
const MAX_LABELS_BYTES: usize = 512;
const TYPICAL_LABELS_BYTES: usize = 96;

/// Containers are known by their positions.
pub struct LabelOrder {
    text: Vec<u8>,
    containers: Vec<SeenContainer>,
    last: Option<usize>,
}

#[derive(Clone, Default)]
struct SeenContainer {
    /// A part of `text`, with both braces. It is empty until the container has had a line.
    labels: Range<usize>,
    followed_by: Option<usize>,
}

impl LabelOrder {
    pub fn new(containers: usize) -> Self {
        Self {
            text: Vec::with_capacity(containers * TYPICAL_LABELS_BYTES),
            containers: vec![SeenContainer::default(); containers],
            last: None,
        }
    }

    /// If the text starts with the labels of the expected container, returns that and the rest.
    pub fn strip_expected<'a>(&mut self, text: &'a [u8]) -> Option<(usize, &'a [u8])> {
        let expected = self.containers[self.last?].followed_by?;
        let rest = text.strip_prefix(&self.text[self.containers[expected].labels.clone()])?;
        self.last = Some(expected);
        Some((expected, rest))
    }

    /// Call it for a line that was not expected, once its labels have been parsed.
    pub fn record(&mut self, container: usize, labels: &[u8]) {
        if labels.len() > MAX_LABELS_BYTES {
            return;
        }
        if self.containers[container].labels.is_empty() {
            self.containers[container].labels = self.text.len()..self.text.len() + labels.len();
            self.text.extend_from_slice(labels);
        }
        if let Some(last) = self.last.replace(container) {
            self.containers[last].followed_by = Some(container);
        }
    }
}
