//! How many pods or nodes each topology domain has.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::ids::DomainId;

/// A count for each domain. Only those above zero are stored.
#[derive(Default)]
pub struct DomainCounts {
    by_domain: HashMap<DomainId, u32>,
    /// Each count that occurs, in order, with the number of domains that have it. So the least is
    /// found without a search.
    histogram: SmallVec<[(u32, u32); 2]>,
}

impl DomainCounts {
    pub fn change(&mut self, domain: DomainId, by: i32) {
        let mut entry = match self.by_domain.entry(domain) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(0),
        };
        let new = entry.get().saturating_add_signed(by);
        let old = if new > 0 {
            entry.insert(new)
        } else {
            entry.remove()
        };
        if let Ok(at) = self.find_in_histogram(old) {
            self.histogram[at].1 -= 1;
            if self.histogram[at].1 == 0 {
                self.histogram.remove(at);
            }
        }
        match self.find_in_histogram(new) {
            Ok(at) => self.histogram[at].1 += 1,
            Err(at) if new > 0 => self.histogram.insert(at, (new, 1)),
            Err(_) => {}
        }
    }

    pub fn get(&self, domain: DomainId) -> u32 {
        self.by_domain.get(&domain).copied().unwrap_or(0)
    }

    /// How many domains have a count above zero.
    pub fn domains(&self) -> usize {
        self.by_domain.len()
    }

    /// The least count above zero.
    pub fn least(&self) -> Option<u32> {
        self.histogram.first().map(|(count, _)| *count)
    }

    fn find_in_histogram(&self, count: u32) -> Result<usize, usize> {
        self.histogram.binary_search_by_key(&count, |(it, _)| *it)
    }
}
