//! Commands that change the install: Helm's if Helm manages it, and else kubectl's or Plimsoll's.

use serde_json::json;

use super::{finding::Finding, install::Install, server::Server, shell::Command};
use crate::model::Controller;

impl Install {
    /// Gives the server `--name=value`, in place of any value that it has now.
    pub fn set_flag(&self, server: &Server, name: &str, value: &str) -> Command {
        match &self.release {
            Some(release) => release.set_flag(server, name, value),
            None => (self.here("patch deployment plimsoll"))
                .json_patch(&server.patch_setting(name, value)),
        }
    }

    /// Lets the user change a workload of Plimsoll's, such as `deployment plimsoll`.
    pub fn edit(&self, workload: &'static str) -> Command {
        match &self.release {
            Some(release) => (release.upgrade().arg("--values"))
                .followed_by(r#" "${VALUES:?set it to a file with the changed values}""#),
            None => self.here("edit").args(workload.split(' ')),
        }
    }

    /// Adds the fix for a shipped object that is missing. `command` is for an install without Helm.
    pub fn with_restore(&self, finding: Finding, advice: &str, command: Command) -> Finding {
        match &self.release {
            Some(release) => finding.fix("have Helm restore it", release.upgrade()),
            None => finding.fix(advice, command),
        }
    }

    /// Adds the fix for a shipped object that was changed. Helm may refuse to take a field back
    /// from whoever changed it, and does not undo `patch`, which agrees with the chart.
    pub fn with_repair(&self, finding: Finding, advice: &str, patch: Command) -> Finding {
        match &self.release {
            Some(release) => finding.fix("have Helm restore it", release.upgrade()),
            None => finding,
        }
        .fix(advice, patch)
    }

    /// Adds the fix for a controller that is not on.
    pub fn with_switch_on(&self, finding: Finding, controller: Controller) -> Finding {
        let name = controller.name();
        let Some(server) = (self.server().ok()).filter(|it| !it.controllers().contains(controller))
        else {
            let entry = self.mode_entry(controller).ok().flatten();
            let patch = json!({"data": {entry.map_or(name, |(key, _)| key): "on"}});
            let command = self.here("patch configmap plimsoll").merge_patch(&patch);
            return finding.fix("switch it on", command);
        };
        let runs = |it: &Controller| *it == controller || server.controllers().contains(*it);
        let names: Vec<_> = (Controller::ALL
            .into_iter()
            .filter(runs)
            .map(Controller::name))
        .collect();
        // Not a patch of the flag: the controller needs its rights too.
        let command = match &self.release {
            Some(release) => release.set("controllers", names),
            None => (self.kubectl.plimsoll("install"))
                .args(["--namespace", &self.namespace, "--image", server.image()])
                .arg(format!("--controllers={}", names.join(","))),
        };
        finding.fix(
            "add it to the controllers; add any other install flags",
            command,
        )
    }
}
