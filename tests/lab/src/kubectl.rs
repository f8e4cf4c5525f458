//! Real kubectl, as the cluster's administrator.

use std::{ffi::OsStr, path::PathBuf};

use anyhow::Result;
use serde_json::Value;
use tokio::process::Command;

use crate::host::command;

#[derive(Clone)]
pub struct Kubectl {
    pub program: PathBuf,
    pub kubeconfig: PathBuf,
}

impl Kubectl {
    /// Any program, with its environment pointing at the lab and away from the user's own cluster.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env(
                "KUBECACHEDIR",
                self.kubeconfig.with_file_name("kubectl-cache"),
            )
            .env("KUBERC", "off")
            .kill_on_drop(true);
        command
    }

    pub async fn run(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &str,
    ) -> Result<String> {
        command::output_with_input(self.command(&self.program).args(args), input.as_bytes()).await
    }

    /// Applies one object, or an array of them.
    pub async fn apply(&self, objects: &Value) -> Result<()> {
        let objects = objects
            .as_array()
            .map_or(std::slice::from_ref(objects), Vec::as_slice);
        let stream: Vec<_> = objects.iter().map(Value::to_string).collect();
        let args = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--filename=-",
        ];
        self.run(args, &stream.join("\n")).await.map(drop)
    }
}
