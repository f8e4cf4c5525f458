//! What a controller reports only in Events.

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;

use super::{
    finding::Finding,
    install::{Install, NAME},
    probe::{Fact, Probe},
};

/// One finding for all the server's Events with this reason. It is only a warning, since an Event
/// outlasts its cause by up to an hour.
pub async fn warning(
    probe: &Probe,
    install: &Install,
    reason: &str,
    id: &'static str,
    cause: &str,
) -> Fact<Option<Finding>> {
    let fields = format!("reportingComponent={NAME},reason={reason}");
    let which = ListParams::default().fields(&fields);
    let mut events: Vec<Event> = probe.list_everywhere(&which).await?;
    events.sort_by_key(|it| it.metadata.creation_timestamp.clone());
    let Some(latest) = events.last() else {
        return Ok(None);
    };
    let title = |event: &Event| {
        let about = &event.involved_object;
        let parts = about.namespace.iter().chain(&about.name);
        parts.map(String::as_str).collect::<Vec<_>>().join("/")
    };
    let titles: std::collections::BTreeSet<_> = events.iter().map(title).collect();
    let list = install.kubectl.run("get events -A --field-selector");
    let finding = Finding::warning(id, cause)
        .objects(titles)
        .evidence(latest.message.as_ref());
    Ok(Some(finding.fix(
        "unless it is over, correct what each Event names",
        list.arg(fields),
    )))
}
