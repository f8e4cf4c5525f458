//! Builds fix commands: with Helm if Helm manages the install, else with kubectl or `plimsoll`.

use serde_json::json;

use super::{
    finding::Finding, install::InstallInfo, server::ServerDeployment, shell::ShellCommand,
};
use crate::model::Controller;

impl InstallInfo {
    /// Gives the server `--name=value`, in place of any value that it has now.
    pub fn set_flag_command(
        &self,
        server: &ServerDeployment,
        name: &str,
        value: &str,
    ) -> ShellCommand {
        match &self.release {
            Some(release) => release.set_flag(server, name, value),
            None => (self.kubectl_in_ns("patch deployment plimsoll"))
                .json_patch(&server.set_flag_patch(name, value)),
        }
    }

    /// Lets the user change a workload of Plimsoll's, such as `deployment plimsoll`.
    pub fn edit_command(&self, workload: &'static str) -> ShellCommand {
        match &self.release {
            Some(release) => (release.upgrade().arg("--values"))
                .append_unquoted(r#" "${VALUES:?set it to a file with the changed values}""#),
            None => self.kubectl_in_ns("edit").args(workload.split(' ')),
        }
    }

    /// For an installed object that was deleted. `command` is used only without Helm.
    pub fn with_restore_fix(
        &self,
        finding: Finding,
        advice: &str,
        command: ShellCommand,
    ) -> Finding {
        match &self.release {
            Some(release) => finding.with_fix("have Helm restore it", release.upgrade()),
            None => finding.with_fix(advice, command),
        }
    }

    /// For an installed object that was modified. `patch` is offered with Helm too, because Helm
    /// may refuse to overwrite a field that another manager owns. It agrees with the chart.
    pub fn with_patch_fix(&self, finding: Finding, advice: &str, patch: ShellCommand) -> Finding {
        match &self.release {
            Some(release) => finding.with_fix("have Helm restore it", release.upgrade()),
            None => finding,
        }
        .with_fix(advice, patch)
    }

    pub fn with_enable_fix(&self, finding: Finding, controller: Controller) -> Finding {
        let name = controller.name();
        let Some(server) = (self.server().ok()).filter(|it| !it.controllers().contains(controller))
        else {
            let entry = self.config_map_entry(controller).ok().flatten();
            let patch = json!({"data": {entry.map_or(name, |(key, _)| key): "on"}});
            let command = self
                .kubectl_in_ns("patch configmap plimsoll")
                .merge_patch(&patch);
            return finding.with_fix("switch it on", command);
        };
        let runs = |it: &Controller| *it == controller || server.controllers().contains(*it);
        let names: Vec<_> = (Controller::ALL
            .into_iter()
            .filter(runs)
            .map(Controller::name))
        .collect();
        // Patching the flag is not enough, because the controller also needs its RBAC.
        let command = match &self.release {
            Some(release) => release.set_value("controllers", names),
            None => (self.kubectl.plimsoll_command("install"))
                .args(["--namespace", &self.namespace, "--image", server.image()])
                .arg(format!("--controllers={}", names.join(","))),
        };
        finding.with_fix(
            "add it to the controllers; repeat your other install flags",
            command,
        )
    }
}
