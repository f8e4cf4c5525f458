//! Reports the problems that controllers record only in Events.

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;

use super::{
    finding::Finding,
    install::{APP_NAME, InstallInfo},
    reader::{CheckResult, ClusterReader},
};

/// One finding for all the server's Events with this reason. It is only a warning, since an Event
/// outlasts its cause by up to an hour.
pub async fn finding_from_events(
    reader: &ClusterReader,
    install: &InstallInfo,
    reason: &str,
    id: &'static str,
    cause: &str,
) -> CheckResult<Option<Finding>> {
    let fields = format!("reportingComponent={APP_NAME},reason={reason}");
    let which = ListParams::default().fields(&fields);
    let mut events: Vec<Event> = reader.list_all(&which).await?;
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
    let list = install.kubectl.command("get events -A --field-selector");
    let finding = Finding::warning(id, cause)
        .with_objects(titles)
        .with_evidence(latest.message.as_ref());
    Ok(Some(finding.with_fix(
        "if the problem persists, correct what each Event names",
        list.arg(fields),
    )))
}
