//! Every link between the project's pages leads somewhere, and the README leads to every page.

mod manual;

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Result, ensure};
use regex_lite::Regex;

use self::manual::{ROOT, pages};

const MANUAL: [&str; 5] = [
    "docs/getting-started",
    "docs/guides",
    "docs/migrations",
    "docs/reference",
    "docs/development",
];

fn without_code_blocks(text: &str) -> String {
    text.split("```").step_by(2).collect()
}

fn links(text: &str) -> Result<Vec<String>> {
    let (link, text) = (Regex::new(r"\]\(([^)\s]+)\)")?, without_code_blocks(text));
    let targets = link.captures_iter(&text).map(|it| it[1].to_owned());
    Ok(targets.filter(|it| !it.contains("://")).collect())
}

/// As GitHub derives them from the headings.
fn anchors(text: &str) -> BTreeSet<String> {
    let is_kept = |it: &char| it.is_alphanumeric() || "-_".contains(*it);
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words.replace(' ', "-").chars().filter(is_kept).collect()
    };
    let text = without_code_blocks(text);
    text.lines()
        .filter(|it| it.starts_with('#'))
        .map(anchor)
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() -> Result<()> {
    let mut broken = Vec::new();
    for dir in [".", "certs"].iter().chain(&MANUAL) {
        for (page, text) in pages(dir)? {
            for link in links(&text)? {
                let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
                let target = match file {
                    "" => page.clone(),
                    _ => page.with_file_name("").join(file),
                };
                let has_anchor =
                    || fs::read_to_string(&target).is_ok_and(|it| anchors(&it).contains(anchor));
                if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                    broken.push(format!("{}: {link}", page.display()));
                }
            }
        }
    }
    ensure!(broken.is_empty(), "{broken:#?}");
    Ok(())
}

#[test]
fn the_readme_links_to_every_page() -> Result<()> {
    let linked = links(include_str!("../README.md"))?;
    for dir in MANUAL {
        for (page, _) in pages(dir)? {
            let is_page = |link: &String| Path::new(ROOT).join(link) == page;
            ensure!(linked.iter().any(is_page), "{}", page.display());
        }
    }
    Ok(())
}
