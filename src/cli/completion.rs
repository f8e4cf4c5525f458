//! `plimsoll completion`.

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use super::client::print;

#[derive(Args)]
pub struct Flags {
    /// The shell to print the script for.
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(flags: &Flags, program: Command) -> Result<()> {
    print(&render_script(flags.shell, program)?)
}

/// Uses a buffer, because the generator panics when it cannot write, as to a closed pipe.
fn render_script(shell: Shell, mut program: Command) -> Result<String> {
    let (name, mut script) = (program.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut program, name, &mut script);
    Ok(String::from_utf8(script)?)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, ValueEnum};

    use super::*;

    #[test]
    fn every_shell_completes_commands_and_flags() {
        for shell in Shell::value_variants() {
            let script = render_script(*shell, crate::cli::Command::command()).unwrap();
            for word in ["plimsoll", "uninstall", "metric-resolution"] {
                assert!(script.contains(word), "{shell} lacks {word}");
            }
        }
    }
}
