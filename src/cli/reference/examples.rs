//! The `plimsoll` commands in the manual are ones that the parser accepts.

use std::{ffi::OsString, fs, path::PathBuf};

use clap::{Parser, error::ErrorKind};

use super::page::repository_path;
use crate::cli::{Command, go_flags::describe_problem, normalize_arguments};

/// Fewer would mean that the search for them is broken.
const MIN_COMMANDS: usize = 30;

#[test]
fn every_command_in_the_manual_is_accepted() {
    let (mut found, mut faults) = (0, Vec::new());
    for path in ["README.md", "docs"].map(repository_path) {
        for file in markdown_files(path) {
            for command in commands_in(&fs::read_to_string(&file).unwrap()) {
                found += 1;
                if let Err(problem) = parse(&command) {
                    faults.push(format!("{}: {command}: {problem}", file.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(found >= MIN_COMMANDS, "found only {found} commands");
}

#[test]
fn commands_are_read_as_a_shell_reads_them() {
    let page = "plimsoll prose\n```sh\nkubectl get pods\nplimsoll plan \\\n-l 'a|b' | less\n```\n\
        ```text\nplimsoll output\n```\n  ```sh\n  plimsoll status # it's > 0\n  ```\n";
    assert_eq!(
        commands_in(page),
        ["plimsoll plan -l 'a|b'", "plimsoll status"]
    );
    assert_eq!(parse("plimsoll plan -margin=2"), Ok(()));
    assert_eq!(parse("plimsoll serve --help"), Ok(()));
    assert!(parse("plimsoll status --no-such-flag").is_err());
}

/// The Markdown files at or under `path`.
fn markdown_files(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        (entries.flat_map(|it| markdown_files(it.unwrap().path()))).collect()
    } else if path.extension().is_some_and(|it| it == "md") {
        vec![path]
    } else {
        Vec::new()
    }
}

/// The lines of the page's `sh` blocks that run `plimsoll`.
fn commands_in(page: &str) -> Vec<String> {
    let (mut is_in_shell_block, mut commands) = (false, Vec::new());
    for line in page.replace("\\\n", "").lines().map(str::trim) {
        if let Some(language) = line.strip_prefix("```") {
            is_in_shell_block = language == "sh";
        } else if is_in_shell_block && line.starts_with("plimsoll ") {
            commands.push(first_command(line).trim_end().to_owned());
        }
    }
    commands
}

/// The line up to its first pipe, redirection, separator or comment outside quotes.
fn first_command(line: &str) -> &str {
    let mut open_quote = None;
    for (at, character) in line.char_indices() {
        match (open_quote, character) {
            (None, '\'' | '"') => open_quote = Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            (None, '|' | '>' | '&' | ';') => return &line[..at],
            (None, '#') if line[..at].ends_with(' ') => return &line[..at],
            _ => {}
        }
    }
    line
}

fn parse(command: &str) -> Result<(), String> {
    let words = shlex::split(command).ok_or("a quote is not closed")?;
    let arguments = normalize_arguments(words.into_iter().map(OsString::from));
    let printed = [ErrorKind::DisplayHelp, ErrorKind::DisplayVersion];
    match Command::try_parse_from(arguments) {
        Err(error) if !printed.contains(&error.kind()) => Err(describe_problem(&error)),
        _ => Ok(()),
    }
}
