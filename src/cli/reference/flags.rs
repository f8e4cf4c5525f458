//! `docs/reference/flags.md`, from the help of each command.

use clap::{Arg, Command, CommandFactory, builder::PossibleValue};

use super::page::{MarkdownPage, code_list, sentence};

/// How a help text states a default that clap does not know.
const DEFAULT_MARKER: &str = " [default: ";

#[test]
fn the_page_is_current() {
    let mut page = MarkdownPage::new(
        "Commands and flags",
        "This page lists every command of `plimsoll` and its flags, as `plimsoll COMMAND --help` does.",
        "the help texts in `src/cli/`",
    );
    let mut program = crate::cli::Command::command();
    program.build();
    for command in program.get_subcommands() {
        if command.get_name() != "help" {
            add_command(&mut page, command);
        }
    }
    page.check_or_update("docs/reference/flags.md");
}

fn add_command(page: &mut MarkdownPage, command: &Command) {
    page.heading(2, &format!("plimsoll {}", command.get_name()));
    let about = command.get_long_about().or(command.get_about());
    page.text(&sentence(&about.expect("a description").to_string()));
    page.code_block(command.clone().render_usage().to_string().trim());
    if let Some(notes) = command.get_after_long_help().or(command.get_after_help()) {
        page.text(&notes.to_string());
    }

    let (hidden, visible): (Vec<&Arg>, Vec<&Arg>) = command
        .get_arguments()
        .filter(|it| !matches!(it.get_long(), Some("help" | "version")))
        .partition(|it| it.is_hide_set());
    for (title, flags) in group_by(&visible, heading) {
        page.heading(3, &title);
        let rows = flags.into_iter().map(row);
        page.table(["Flag", "Default", "Description"], rows);
    }
    if !hidden.is_empty() {
        page.heading(3, "Ignored and rejected flags");
        let rows = group_by(&hidden, help).into_iter().map(|(reason, flags)| {
            let mut names: Vec<_> = flags.into_iter().filter_map(long_name).collect();
            names.sort();
            [code_list(names), sentence(&reason)]
        });
        page.table(["Flags", "What happens"], rows);
    }
}

/// The groups are in the order of their first flags.
fn group_by<'a>(flags: &[&'a Arg], key_of: fn(&Arg) -> String) -> Vec<(String, Vec<&'a Arg>)> {
    let mut groups: Vec<(String, Vec<&Arg>)> = Vec::new();
    for &flag in flags {
        let key = key_of(flag);
        match groups.iter().position(|it| it.0 == key) {
            Some(at) => groups[at].1.push(flag),
            None => groups.push((key, vec![flag])),
        }
    }
    groups
}

fn heading(flag: &Arg) -> String {
    let otherwise = if flag.is_positional() {
        "Arguments"
    } else {
        "Options"
    };
    flag.get_help_heading().unwrap_or(otherwise).to_owned()
}

fn help(flag: &Arg) -> String {
    let Some(text) = flag.get_long_help().or(flag.get_help()) else {
        panic!("{} has no help", flag.get_id());
    };
    text.to_string()
}

fn long_name(flag: &Arg) -> Option<String> {
    flag.get_long().map(|it| format!("--{it}"))
}

fn row(flag: &Arg) -> [String; 3] {
    let (mut default, mut sentences) = (declared_default(flag), Vec::new());
    for paragraph in help(flag).split("\n\n") {
        if let Some((text, stated)) = paragraph.split_once(DEFAULT_MARKER) {
            default = String::from(stated.trim_end_matches(']'));
            sentences.push(sentence(text));
        } else {
            sentences.push(sentence(paragraph));
        }
    }
    let choices = flag.get_possible_values();
    if !(choices.is_empty() || is_switch(flag)) {
        let names = code_list(choices.iter().map(PossibleValue::get_name));
        sentences.push(format!("Possible values: {names}."));
    }
    if let Some(aliases) = flag.get_all_aliases() {
        let names = code_list(aliases.iter().map(|it| format!("--{it}")));
        sentences.push(format!("Also accepted as {names}."));
    }
    [spellings(flag), default, sentences.join(" ")]
}

/// Whether the flag can stand without a value.
fn is_switch(flag: &Arg) -> bool {
    flag.get_num_args().is_some_and(|it| it.min_values() == 0) && !flag.is_positional()
}

fn spellings(flag: &Arg) -> String {
    let value_names = flag.get_value_names().filter(|_| !is_switch(flag));
    let mut words = Vec::from_iter(long_name(flag));
    words.extend(value_names.into_iter().flatten().map(ToString::to_string));
    let short = flag.get_short().map(|it| format!("-{it}"));
    code_list(short.into_iter().chain([words.join(" ")]))
}

fn declared_default(flag: &Arg) -> String {
    if let Some(variable) = flag.get_env() {
        return format!("`${}`", variable.display());
    }
    let values = flag.get_default_values().iter();
    // One code span for each item of a list, so that a long list can wrap.
    let items = values.flat_map(|it| it.to_str().unwrap().split(','));
    code_list(items.filter(|it| !it.is_empty()))
}
