//! A `# TYPE` line. Many programs write nothing else for a labelled metric until its first event.

use super::{LineCursor, trim_line_start};

pub struct TypeLine<'a> {
    /// The name of the metric family.
    pub name: &'a [u8],
    /// The suffixes that its series add to the family's name.
    pub suffixes: &'static [&'static str],
    pub is_gauge: bool,
}

impl<'a> TypeLine<'a> {
    /// `None` for any other line, and for a type that says nothing about the series.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut rest = LineCursor(trim_line_start(line).strip_prefix(b"#")?);
        (rest.read_token() == b"TYPE").then_some(())?;
        let name = if rest.skip_if_next(b'"') {
            rest.read_quoted()?.text
        } else {
            rest.read_identifier()?
        };
        let kind = rest.read_token();
        let is = |word: &str| kind.eq_ignore_ascii_case(word.as_bytes());
        let suffixes: &[&str] = if is("gauge") || is("counter") && name.ends_with(b"_total") {
            &[""]
        } else if is("counter") {
            // OpenMetrics names the family without the suffix.
            &["_total"]
        } else if is("histogram") {
            &["_bucket", "_sum", "_count"]
        } else if is("summary") {
            &["_sum", "_count"]
        } else {
            return None;
        };
        Some(Self {
            name,
            suffixes,
            is_gauge: is("gauge"),
        })
    }

    pub fn declares_series(&self, series: &[u8]) -> bool {
        let suffix = series.strip_prefix(self.name);
        self.suffixes.iter().any(|it| Some(it.as_bytes()) == suffix)
    }
}
