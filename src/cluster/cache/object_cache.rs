//! All objects of one kind, as Plimsoll's own small types, ordered by namespace and name.

use std::{
    collections::BTreeMap,
    ops::Bound::{Excluded, Included, Unbounded},
    sync::Arc,
};

use foldhash::HashMap;
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::{cluster::WatchStatus, model::Name};

/// How many objects a scan looks at before it lets a writer in.
const SCAN_PAGE: usize = 512;

pub trait CachedObject: PartialEq + Send + Sync + 'static {
    fn name(&self) -> &Name;

    fn namespace(&self) -> Option<&Name> {
        None
    }

    /// The node to index the object under.
    fn node(&self) -> Option<&Name> {
        None
    }

    /// Whether its change from `before` should wake the receivers of [`Cache::changes`].
    fn should_notify_after(&self, _before: &Self) -> bool {
        true
    }

    /// Lets it point to what is unchanged since `before`, which others may still hold, and not to a copy.
    fn share_unchanged(&mut self, _before: &Self) {}
}

pub struct Cache<T> {
    table: RwLock<CacheContents<T>>,
    changes: watch::Sender<()>,
    pub status: WatchStatus,
}

/// Cluster-scoped objects are under the empty namespace.
struct CacheContents<T> {
    namespaces: BTreeMap<Name, NamespaceEntries<T>>,
    by_node: HashMap<Name, Vec<Arc<T>>>,
    list_generation: u64,
    revision: Revision,
}

/// The objects of one namespace. Never empty.
struct NamespaceEntries<T> {
    names: BTreeMap<Name, CacheEntry<T>>,
    revision: Revision,
}

/// Stays the same for as long as a namespace's objects do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision(u64);

impl Revision {
    fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

struct CacheEntry<T> {
    record: Arc<T>,
    /// The last list that had this object. A relist marks objects in place, and so needs no
    /// second copy of them.
    list_generation: u64,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        let table = CacheContents {
            namespaces: BTreeMap::new(),
            by_node: HashMap::default(),
            list_generation: 0,
            revision: Revision::default(),
        };
        Self {
            table: RwLock::new(table),
            changes: watch::Sender::default(),
            status: WatchStatus::default(),
        }
    }
}

impl<T: CachedObject> Cache<T> {
    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Arc<T>> {
        let table = self.table.read();
        let entry = table
            .namespaces
            .get(namespace.unwrap_or_default())?
            .names
            .get(name)?;
        Some(entry.record.clone())
    }

    pub fn revision(&self, namespace: &str) -> Revision {
        let table = self.table.read();
        (table.namespaces.get(namespace)).map_or_else(Revision::default, |entries| entries.revision)
    }

    pub fn on_node(&self, node: &str) -> Vec<Arc<T>> {
        self.table
            .read()
            .by_node
            .get(node)
            .cloned()
            .unwrap_or_default()
    }

    /// The objects that `keep` accepts, in order, from one namespace or from all.
    ///
    /// The scan holds no lock between pages, so a slow reader delays nobody.
    pub fn scan<F: FnMut(&T) -> bool>(
        self: &Arc<Self>,
        namespace: Option<Name>,
        mut keep: F,
    ) -> impl Iterator<Item = Arc<T>> + use<T, F> {
        let cache = self.clone();
        let mut last = None;
        let mut finished = false;
        let pages = std::iter::from_fn(move || {
            if finished {
                return None;
            }
            let table = cache.table.read();
            let mut page = Vec::new();
            let mut looked_at = (0, None);
            let previous = last.take();
            for record in table
                .iter_after(namespace.as_ref(), previous.as_deref())
                .take(SCAN_PAGE)
            {
                looked_at = (looked_at.0 + 1, Some(record));
                if keep(record) {
                    page.push(record.clone());
                }
            }
            finished = looked_at.0 < SCAN_PAGE;
            last = looked_at.1.cloned();
            Some(page)
        });
        pages.flatten()
    }

    pub fn list(self: &Arc<Self>) -> Vec<Arc<T>> {
        self.scan(None, |_| true).collect()
    }

    pub fn is_synced(&self) -> bool {
        self.status.has_listed()
    }

    /// Starts the watch. The result ends once the first list is complete, and need not be awaited.
    pub fn wait_for_sync(&self) -> impl Future<Output = ()> {
        self.status.wait_for_initial_list()
    }

    /// Wakes after any object has changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn upsert(&self, record: T) {
        if self.table.write().upsert(record) {
            self.changes.send_replace(());
        }
    }

    pub fn remove(&self, namespace: &str, name: &str) {
        self.table.write().remove(namespace, name);
        self.changes.send_replace(());
    }

    pub fn begin_list(&self) {
        self.table.write().list_generation += 1;
    }

    /// Drops what the list did not have: a relist sends no deletions.
    pub fn finish_list(&self) {
        let mut table = self.table.write();
        let entries = table.namespaces.values().flat_map(|it| it.names.values());
        let unlisted = entries.filter(|entry| entry.list_generation != table.list_generation);
        for record in unlisted
            .map(|entry| entry.record.clone())
            .collect::<Vec<_>>()
        {
            table.remove(record.namespace().map_or("", |it| it), record.name());
        }
        drop(table);
        self.status.mark_initial_list_done();
        self.changes.send_replace(());
    }
}

impl<T: CachedObject> CacheContents<T> {
    /// Returns whether to notify.
    fn upsert(&mut self, mut record: T) -> bool {
        let listing = self.list_generation;
        let entry = self
            .namespaces
            .entry(record.namespace().cloned().unwrap_or_default());
        let NamespaceEntries { names, revision } = entry.or_insert_with(|| NamespaceEntries {
            names: BTreeMap::new(),
            revision: Revision::default(),
        });
        if let Some(known) = names
            .get_mut(record.name())
            .filter(|known| *known.record == record)
        {
            known.list_generation = listing;
            return false;
        }
        *revision = self.revision.advance();
        // Removing first replaces the key too, which would keep the old name's text alive.
        let replaced = names.remove(record.name());
        if let Some(replaced) = &replaced {
            record.share_unchanged(&replaced.record);
        }
        let record = Arc::new(record);
        names.insert(
            record.name().clone(),
            CacheEntry {
                record: record.clone(),
                list_generation: listing,
            },
        );
        if let Some(replaced) = &replaced {
            self.remove_from_node_index(&replaced.record);
        }
        if let Some(node) = record.node() {
            self.by_node
                .entry(node.clone())
                .or_default()
                .push(record.clone());
        }
        replaced.is_none_or(|before| record.should_notify_after(&before.record))
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        let Some(NamespaceEntries { names, revision }) = self.namespaces.get_mut(namespace) else {
            return;
        };
        let Some(entry) = names.remove(name) else {
            return;
        };
        *revision = self.revision.advance();
        if names.is_empty() {
            self.namespaces.remove(namespace);
        }
        self.remove_from_node_index(&entry.record);
    }

    fn remove_from_node_index(&mut self, record: &Arc<T>) {
        let Some(node) = record.node() else { return };
        let Some(bound) = self.by_node.get_mut(node) else {
            return;
        };
        bound.retain(|other| !Arc::ptr_eq(other, record));
        if bound.is_empty() {
            self.by_node.remove(node);
        }
    }

    fn iter_after<'a>(
        &'a self,
        only: Option<&'a Name>,
        last: Option<&'a T>,
    ) -> impl Iterator<Item = &'a Arc<T>> {
        let first: &str = last.and_then(T::namespace).or(only).map_or("", |it| it);
        let end = only.map_or(Unbounded, |only| Included(&**only));
        self.namespaces
            .range::<str, _>((Included(first), end))
            .flat_map(move |(namespace, NamespaceEntries { names, .. })| {
                let resume = last.filter(|_| **namespace == *first);
                let start = resume.map_or(Unbounded, |last| Excluded(&**last.name()));
                names
                    .range::<str, _>((start, Unbounded))
                    .map(|(_, entry)| &entry.record)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Pod;

    fn pod(namespace: &str, name: &str, node: &str) -> Pod {
        let node = Some(node.into());
        Pod {
            namespace: namespace.into(),
            name: name.into(),
            node,
            ..Pod::default()
        }
    }

    fn names(pods: impl IntoIterator<Item = Arc<Pod>>) -> Vec<String> {
        pods.into_iter()
            .map(|pod| format!("{}/{}", pod.namespace, pod.name))
            .collect()
    }

    #[test]
    fn a_relist_drops_what_vanished_only_once_it_is_complete() {
        let cache = Arc::new(Cache::default());
        cache.upsert(pod("a", "gone", "n"));
        cache.upsert(pod("a", "kept", "n"));
        cache.begin_list();
        cache.upsert(pod("a", "kept", "n"));
        assert_eq!(cache.scan(None, |_| true).count(), 2);
        cache.finish_list();
        assert_eq!(names(cache.scan(None, |_| true)), ["a/kept"]);
        assert_eq!(names(cache.on_node("n")), ["a/kept"]);
    }

    #[test]
    fn a_pod_recreated_elsewhere_leaves_its_old_node() {
        let cache = Cache::default();
        cache.upsert(pod("a", "p", "old"));
        cache.upsert(pod("a", "p", "new"));
        assert!(cache.on_node("old").is_empty());
        assert_eq!(names(cache.on_node("new")), ["a/p"]);
    }

    #[test]
    fn a_revision_moves_with_its_own_namespace_only() {
        let cache = Cache::default();
        let mut seen = vec![cache.revision("a")];
        let mut has_moved = || {
            seen.push(cache.revision("a"));
            seen.split_last()
                .is_some_and(|(now, before)| !before.contains(now))
        };
        for (record, moves) in [
            (pod("a", "p", "n"), true),
            (pod("a", "p", "n"), false),
            (pod("b", "p", "n"), false),
            (pod("a", "p", "other"), true),
            (pod("a", "q", "n"), true),
        ] {
            cache.upsert(record);
            assert_eq!(has_moved(), moves);
        }
        cache.remove("a", "q");
        assert!(has_moved());
    }

    #[test]
    fn a_scan_resumes_across_pages_even_if_its_place_is_deleted() {
        let cache = Arc::new(Cache::default());
        let mut all = Vec::new();
        for namespace in ["a", "b", "c"] {
            for n in 0..SCAN_PAGE + 7 {
                cache.upsert(pod(namespace, &format!("{n:04}"), "n"));
                all.push(format!("{namespace}/{n:04}"));
            }
        }
        let in_b = &all[SCAN_PAGE + 7..][..SCAN_PAGE + 7];
        assert_eq!(names(cache.scan(Some("b".into()), |_| true)), in_b);

        let mut scan = cache.scan(None, |_| true);
        let first = scan.next();
        cache.remove("a", &format!("{:04}", SCAN_PAGE - 1));
        assert_eq!(names(first.into_iter().chain(scan)), all);
    }
}
