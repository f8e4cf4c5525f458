//! Builds a Markdown page, and compares it with the one in the manual.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

const UPDATE_COMMAND: &str = "UPDATE_DOCS=1 cargo test --bin plimsoll reference";

/// The blocks of a page, which blank lines separate.
pub struct MarkdownPage(Vec<String>);

impl MarkdownPage {
    /// `source` is where to make a change, since the page itself is overwritten.
    pub fn new(title: &str, summary: &str, source: &str) -> Self {
        Self(vec![
            format!("# {title}"),
            summary.to_owned(),
            format!("This page is generated from {source} by `{UPDATE_COMMAND}`."),
        ])
    }

    pub fn heading(&mut self, level: usize, title: &str) {
        self.0.push(format!("{} {title}", "#".repeat(level)));
    }

    /// An empty text adds nothing.
    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.0.push(escape(text));
        }
    }

    pub fn code_block(&mut self, text: &str) {
        self.0.push(format!("```text\n{text}\n```"));
    }

    pub fn table<const COLUMNS: usize>(
        &mut self,
        header: [&str; COLUMNS],
        rows: impl IntoIterator<Item = [String; COLUMNS]>,
    ) {
        let mut lines = vec![header.join(" | "), ["---"; COLUMNS].join(" | ")];
        for row in rows {
            lines.push(row.map(|it| escape_cell(&it)).join(" | "));
        }
        self.0.push(format!("| {} |", lines.join(" |\n| ")));
    }

    /// Fails if the file differs from this page, or with `UPDATE_DOCS=1` rewrites it.
    pub fn check_or_update(&self, file: &str) {
        let (path, page) = (repository_path(file), self.0.join("\n\n") + "\n");
        if env::var_os("UPDATE_DOCS").is_some_and(|it| it == "1") {
            fs::write(&path, &page).unwrap();
        }
        let current = fs::read_to_string(&path).unwrap_or_default();
        assert!(
            current.lines().eq(page.lines()),
            "{file} is out of date: run `{UPDATE_COMMAND}`"
        );
    }
}

pub fn repository_path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

pub fn read_yaml(file: &str) -> serde_json::Value {
    let text = fs::read_to_string(repository_path(file)).expect(file);
    serde_saphyr::from_str(&text).expect(file)
}

/// Each item as a code span, with commas between.
pub fn code_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let spans = items.into_iter().map(|it| format!("`{}`", it.as_ref()));
    spans.collect::<Vec<_>>().join(", ")
}

/// Ends the text with a full stop, unless it has one.
pub fn sentence(text: &str) -> String {
    format!("{}.", text.trim().trim_end_matches('.'))
}

/// Leaves code spans alone, since Markdown would show an escape in one as it is written.
fn escape(text: &str) -> String {
    let mut parts: Vec<_> = text.split('`').map(String::from).collect();
    for prose in parts.iter_mut().step_by(2) {
        *prose = prose.replace('<', "&lt;").replace('*', "\\*");
    }
    parts.join("`")
}

/// A pipe ends a cell even inside a code span.
fn escape_cell(text: &str) -> String {
    escape(text).replace('|', "\\|").replace('\n', " ")
}

#[test]
fn a_cell_cannot_break_its_table() {
    assert_eq!(
        escape_cell("a | <b>\n* `c | <d> *`"),
        r"a \| &lt;b> \* `c \| <d> *`"
    );
}
