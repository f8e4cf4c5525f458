//! Finds the selectors that may match a series, without trying each of them.

use crate::model::Selector;

/// A selector with a requirement such as `code=500` or `code in (500,503)` is filed under each of those
/// labels. Any other is a candidate for every series.
pub struct SelectorIndex<'a, T> {
    /// By key, and then sorted by value.
    by_label: Vec<(&'a str, Vec<(&'a str, T)>)>,
    others: Vec<T>,
}

impl<'a, T: Copy> SelectorIndex<'a, T> {
    pub fn new() -> Self {
        Self {
            by_label: Vec::new(),
            others: Vec::new(),
        }
    }

    pub fn insert(&mut self, selector: &'a Selector, item: T) {
        let Some((key, values)) = selector.required_labels().min_by_key(|(_, it)| it.len()) else {
            return self.others.push(item);
        };
        let at = self.by_label.iter().position(|(it, _)| *it == key);
        let at = at.unwrap_or(self.by_label.len());
        if at == self.by_label.len() {
            self.by_label.push((key, Vec::new()));
        }
        let entries = &mut self.by_label[at].1;
        // The values are sorted, and one may be listed twice.
        let distinct = values.chunk_by(PartialEq::eq);
        entries.extend(distinct.map(|it| (&*it[0], item)));
        entries.sort_by_key(|(value, _)| *value);
    }

    /// Each at most once. `value_of` gives the series' labels.
    pub fn candidates<'v>(
        &self,
        value_of: impl Fn(&str) -> Option<&'v str>,
    ) -> impl Iterator<Item = T> {
        let filed = self.by_label.iter().filter_map(move |(key, entries)| {
            let value = value_of(key)?;
            let from = &entries[entries.partition_point(|(it, _)| *it < value)..];
            Some(&from[..from.iter().take_while(|(it, _)| *it == value).count()])
        });
        (filed.flatten().map(|(_, item)| *item)).chain(self.others.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Labels;

    #[test]
    fn every_matching_selector_is_a_candidate_once_and_few_others_are() {
        let texts = ["a=1", "a=2", "a in (1,1,2)", "a=1,b=2", "b=2", "a!=1", ""];
        let selectors = texts.map(|it| it.parse::<Selector>().unwrap());
        let mut index = SelectorIndex::new();
        for (selector, text) in selectors.iter().zip(texts) {
            index.insert(selector, text);
        }
        let candidates = |pairs: &[(&str, &str)]| {
            let labels: Labels = pairs.iter().copied().collect();
            index.candidates(|key| labels.get(key)).collect::<Vec<_>>()
        };
        assert_eq!(candidates(&[]), ["a!=1", ""]);
        assert_eq!(
            candidates(&[("a", "2")]),
            ["a=2", "a in (1,1,2)", "a!=1", ""]
        );
        assert_eq!(
            candidates(&[("a", "1"), ("b", "2")]),
            ["a=1", "a in (1,1,2)", "a=1,b=2", "b=2", "a!=1", ""]
        );
    }
}
