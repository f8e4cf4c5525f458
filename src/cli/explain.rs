//! `plimsoll explain`.

use std::fmt::Display;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::{
    client::{ClusterFlags, PrintFormat, print},
    go_flags::parse_object_name,
};
use crate::{
    explain::{self, ScalerRef},
    model::{WallTime, scaling::ScalerKind},
};

#[derive(Args)]
pub struct Flags {
    /// The name of an Autoscaler, a ScaledObject or an HPA, or `pod/NAME` or `node/NAME`.
    ///
    /// If scalers of several kinds have the same name, write `autoscaler/NAME`, `so/NAME` or
    /// `hpa/NAME`.
    #[arg(value_parser = parse_subject, value_name = "NAME")]
    subject: Subject,

    /// The namespace of the scaler or the pod [default: the context's namespace]
    #[arg(short, long, value_parser = parse_object_name, value_name = "NAME")]
    namespace: Option<String>,

    /// The namespace that Plimsoll runs in [default: the one in its APIServices, or `kube-system`]
    ///
    /// It is used only to explain a pod or a node.
    #[arg(long, value_parser = parse_object_name, value_name = "NAME")]
    plimsoll_namespace: Option<String>,

    /// Print the explanation in a machine-readable format.
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<PrintFormat>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    Scaler(ScalerRef),
    Pod(String),
    Node(String),
}

pub async fn run(flags: Flags) -> Result<()> {
    let client = flags.cluster.client().await?;
    let namespace = (flags.namespace).unwrap_or_else(|| client.default_namespace().to_owned());
    let (output, own) = (flags.output, flags.plimsoll_namespace.as_deref());
    let explanation = match &flags.subject {
        Subject::Scaler(scaler) => {
            let explanation = Box::pin(explain::explain(client, &namespace, scaler)).await?;
            return print_as(output, &explanation, explanation.display(WallTime::now()));
        }
        Subject::Pod(name) => Box::pin(explain::explain_pod(client, &namespace, name, own)).await?,
        Subject::Node(name) => Box::pin(explain::explain_node(client, name, own)).await?,
    };
    print_as(output, &explanation, explanation.display(WallTime::now()))
}

fn print_as(output: Option<PrintFormat>, value: &impl Serialize, text: impl Display) -> Result<()> {
    print(&match output {
        Some(output) => output.render(value)?,
        None => text.to_string(),
    })
}

/// Also accepts the output of `kubectl get -o name`.
fn parse_subject(text: &str) -> Result<Subject, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (kind, name) = match text.split_once('/') {
        Some((kind, name)) => (
            Some(kind.split_once('.').map_or(kind, |(kind, _)| kind)),
            name,
        ),
        None => (None, &*text),
    };
    let kind = match kind.map(|it| it.trim_end_matches('s')) {
        None => None,
        Some("autoscaler") => Some(ScalerKind::Autoscaler),
        Some("hpa" | "horizontalpodautoscaler") => Some(ScalerKind::HorizontalPodAutoscaler),
        Some("so" | "scaledobject") => Some(ScalerKind::ScaledObject),
        Some("po" | "pod") => return parse_object_name(name).map(Subject::Pod),
        Some("no" | "node") => return parse_object_name(name).map(Subject::Node),
        Some(_) => {
            return Err(
                "expected NAME, autoscaler/NAME, scaledobject/NAME, hpa/NAME, pod/NAME or node/NAME",
            );
        }
    };
    Ok(Subject::Scaler(ScalerRef {
        kind,
        name: parse_object_name(name)?,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_named_as_for_kubectl() {
        let hpa = Some(ScalerKind::HorizontalPodAutoscaler);
        for (text, kind) in [
            ("web", None),
            (" HPA/web ", hpa),
            ("horizontalpodautoscaler.autoscaling/web", hpa),
            ("autoscalers.plimsoll.dev/web", Some(ScalerKind::Autoscaler)),
        ] {
            assert_eq!(
                parse_subject(text),
                Ok(Subject::Scaler(ScalerRef {
                    kind,
                    name: "web".into()
                }))
            );
        }
        assert_eq!(
            parse_subject(" Pods/web\r\n"),
            Ok(Subject::Pod("web".into()))
        );
        assert_eq!(parse_subject("no/a.b"), Ok(Subject::Node("a.b".into())));
        for text in [
            "",
            "pod/",
            "node/a/b",
            "hpa/",
            "deployment/web",
            "hpa/../web",
        ] {
            assert!(parse_subject(text).is_err(), "{text}");
        }
    }
}
