//! Command lines that can be pasted into a POSIX shell.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
#[must_use]
pub struct ShellCommand(String);

impl ShellCommand {
    /// `words` is fixed text. What comes from the cluster goes through [`ShellCommand::arg`].
    pub fn new(words: &'static str) -> Self {
        Self(words.to_owned())
    }

    /// Prints objects, for kubectl to read from a pipe.
    pub fn print_objects(objects: impl Iterator<Item: Serialize>) -> Self {
        Self::new("printf %s").args(objects.map(|it| json!(it).to_string()))
    }

    pub fn arg(mut self, word: impl AsRef<str>) -> Self {
        let word = word.as_ref();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=,@+".contains(c);
        self.0.push(' ');
        if !word.is_empty() && word.chars().all(is_plain) {
            self.0.push_str(word);
        } else {
            self.0.extend(["'", &word.replace('\'', r"'\''"), "'"]);
        }
        self
    }

    pub fn args(self, words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        words.into_iter().fold(self, Self::arg)
    }

    /// Appends no space, so that a shell variable can complete the last argument.
    pub fn append_unquoted(self, text: &'static str) -> Self {
        Self(self.0 + text)
    }

    pub fn merge_patch(self, patch: &Value) -> Self {
        self.args(["--type=merge", "-p", &patch.to_string()])
    }

    pub fn json_patch(self, patch: &Value) -> Self {
        self.args(["--type=json", "-p", &patch.to_string()])
    }

    pub fn pipe(self, Self(next): Self) -> Self {
        Self(format!("{} | {next}", self.0))
    }
}

impl From<ShellCommand> for String {
    fn from(command: ShellCommand) -> Self {
        command.0
    }
}

/// Writes commands for the cluster that was examined, which need not be the current context.
#[derive(Clone, Debug, Default)]
pub struct Kubectl {
    pub cluster_flags: Vec<String>,
}

impl Kubectl {
    pub(super) fn command(&self, words: &'static str) -> ShellCommand {
        ShellCommand::new("kubectl")
            .args(&self.cluster_flags)
            .args(words.split(' '))
    }

    pub(super) fn command_in(&self, namespace: &str, words: &'static str) -> ShellCommand {
        ShellCommand::new("kubectl")
            .args(&self.cluster_flags)
            .args(["-n", namespace])
            .args(words.split(' '))
    }

    pub(super) fn scale_to_zero(&self, namespace: &str, name: &str) -> ShellCommand {
        self.command_in(namespace, "scale --replicas=0 deployment")
            .arg(name)
    }

    pub(super) fn plimsoll_command(&self, subcommand: &'static str) -> ShellCommand {
        ShellCommand::new("plimsoll")
            .arg(subcommand)
            .args(&self.cluster_flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_every_word() {
        let words = ["plain", "", "a b", "it's", "$(echo no)", "`a`;*", "~", "\\"];
        let line = String::from(ShellCommand::new(r"printf '%s\n'").args(words));
        let output = std::process::Command::new("sh")
            .args(["-c", &line])
            .output();
        let printed = String::from_utf8(output.unwrap().stdout).unwrap();
        assert_eq!(printed.lines().collect::<Vec<_>>(), words);
    }

    #[test]
    fn commands_go_to_the_cluster_that_was_examined() {
        let cluster_flags = vec!["--context=my prod".to_owned()];
        let command = Kubectl { cluster_flags }.command_in("shop", "get pods");
        assert_eq!(
            String::from(command),
            "kubectl '--context=my prod' -n shop get pods"
        );
    }
}
