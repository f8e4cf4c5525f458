//! What a user may choose about an install. Each type is checked as it is parsed.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::{
    AgentOptions, ApiSelection, ProportionalOptions,
    values::{ControllerList, Image, KeyValue, Namespace, ServerArg, flag_name},
};
use crate::model::{Controller, quota::ConfigMapRef};

pub struct InstallOptions {
    pub image: Image,
    pub namespace: Namespace,
    pub apis: ApiSelection,
    pub controllers: ControllerList,
    pub proportional: Option<ProportionalOptions>,
    pub arguments: Vec<ServerArg>,
    pub env: Vec<KeyValue>,
    pub service_account_annotations: Vec<KeyValue>,
    pub host_network: bool,
    pub agent: Option<AgentOptions>,
}

impl InstallOptions {
    /// What an install in `namespace` has when no other flag is given.
    pub fn new(namespace: Namespace) -> Self {
        Self {
            image: Image::default(),
            namespace,
            apis: ApiSelection::default(),
            controllers: ControllerList::default(),
            proportional: None,
            arguments: Vec::new(),
            env: Vec::new(),
            service_account_annotations: Vec::new(),
            host_network: false,
            agent: None,
        }
    }

    pub fn enables(&self, controller: Controller) -> bool {
        self.controllers.enabled.contains(controller)
    }

    /// The last `--quota-config` among the server's flags, or its default.
    pub(super) fn quota_config(&self) -> Result<ConfigMapRef> {
        let value = self.values_of("--quota-config").last();
        let parsed = value.unwrap_or(ConfigMapRef::DEFAULT).parse();
        parsed.or_else(|error| bail!("--quota-config: {error}"))
    }

    /// Empty for all.
    pub(super) fn scaled_object_namespaces(&self) -> Result<BTreeSet<Namespace>> {
        let names = self
            .values_of("--scaledobject-namespaces")
            .flat_map(|it| it.split(','));
        names
            .map(str::parse)
            .collect::<Result<_>>()
            .context("--scaledobject-namespaces")
    }

    /// Those that the server's flags give to `flag`, in order.
    fn values_of(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.arguments.iter().filter_map(move |it| match it {
            ServerArg::Other(text) if flag_name(text) == flag => Some(text.split_once('=')?.1),
            _ => None,
        })
    }

    /// Whether these options set the server's `flag`, explicitly or by a default.
    pub fn sets_flag(&self, flag: &str) -> bool {
        let name = flag_name(flag);
        let is_usual_port = [POD_NETWORK_PORT, HOST_NETWORK_PORT]
            .iter()
            .any(|port| flag == format!("--secure-port={port}"));
        is_usual_port
            || name == "--custom-metrics"
            || (name == "--controllers" && self.controllers.is_explicit)
            || self.proportional.iter().any(|it| it.sets_flag(&name))
            || self.arguments.iter().any(|it| match it {
                ServerArg::SecurePort(_) => name == "--secure-port",
                ServerArg::Other(text) => name == flag_name(text),
            })
    }
}

pub const POD_NETWORK_PORT: u16 = 10250;

/// On the node's own network, the kubelet holds 10250.
pub const HOST_NETWORK_PORT: u16 = 10280;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_type_them() -> Result<()> {
        assert_eq!(" * , -Drain".parse::<ControllerList>()?.text, "*,-drain");
        assert_eq!(" ops ".parse::<Namespace>()?.as_str(), "ops");
        Ok(())
    }

    #[test]
    fn values_that_could_not_work_are_refused() {
        for text in ["", "Ops", "-a", "a.b", "a/b", &"a".repeat(64)] {
            assert!(text.parse::<Namespace>().is_err(), "{text}");
        }
        for text in ["", "a b", "a\nkind: Pod", "https://a/b"] {
            assert!(text.parse::<Image>().is_err(), "{text}");
        }
        for text in ["", "v=2", "-v 2", "--secure_port=0", "--controllers=none"] {
            assert!(text.parse::<ServerArg>().is_err(), "{text}");
        }
    }
}
