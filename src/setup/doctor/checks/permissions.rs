//! Checks that a ServiceAccount has every permission that the manifests grant it.
//!
//! The API server is asked about each permission, so it does not matter which role grants it.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{authorization::v1::SubjectAccessReviewSpec, core::v1::ServiceAccount};

use crate::setup::doctor::{
    expected::{ExpectedManifests, RbacGrant},
    finding::{Finding, pluralize},
    install::InstallInfo,
    permission::Permission,
    reader::{CheckError, CheckResult, ClusterReader},
    shell::ShellCommand,
};

pub const NAME: &str = "permissions";
pub const DEPENDS_ON: &[&str] = &[];

const MAX_CONCURRENT_REVIEWS: usize = 16;

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let account = install.server()?.service_account();
    check_service_account(
        reader,
        install,
        account,
        &ExpectedManifests::for_server(install)?,
    )
    .await
}

pub async fn check_service_account(
    reader: &ClusterReader,
    install: &InstallInfo,
    account: &str,
    manifests: &ExpectedManifests<'_>,
) -> CheckResult<Vec<Finding>> {
    let namespace = &install.namespace;
    if (reader.get::<ServiceAccount>(namespace, account).await?).is_none() {
        let cause = format!("The ServiceAccount {account}, which the pods run as, is missing.");
        let create = install.kubectl_in_ns("create serviceaccount").arg(account);
        let finding = Finding::fault("service-account-missing", cause);
        return Ok(vec![install.with_restore_fix(finding, "create it", create)]);
    }
    let grants = manifests.rbac_grants(reader).await?;
    let needed: BTreeSet<_> = grants.iter().flat_map(|it| &it.permissions).collect();
    let reviews = needed.into_iter().map(|permission| async move {
        let question = access_review_spec(namespace, account, permission);
        Ok::<_, CheckError>((!reader.is_allowed(question).await?).then_some(permission))
    });
    let reviews = stream::iter(reviews).buffered(MAX_CONCURRENT_REVIEWS);
    let denied: Vec<_> = reviews.try_collect().await?;
    let denied: Vec<_> = denied.into_iter().flatten().collect();
    Ok(Vec::from_iter(missing_rbac_finding(
        install, account, &grants, &denied,
    )))
}

fn access_review_spec(
    namespace: &str,
    account: &str,
    permission: &Permission,
) -> SubjectAccessReviewSpec {
    SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{namespace}:{account}")),
        groups: Some(vec![
            "system:authenticated".to_owned(),
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{namespace}"),
        ]),
        resource_attributes: Some(permission.resource_attributes()),
        ..SubjectAccessReviewSpec::default()
    }
}

fn missing_rbac_finding(
    install: &InstallInfo,
    account: &str,
    grants: &[RbacGrant<'_>],
    denied: &[&Permission],
) -> Option<Finding> {
    if denied.is_empty() {
        return None;
    }
    let is_broken =
        |grant: &&RbacGrant<'_>| grant.permissions.iter().any(|it| denied.contains(&it));
    let objects = grants.iter().filter(is_broken).flat_map(|it| &it.objects);
    let number = pluralize(denied.len(), "permission");
    let cause = format!("The ServiceAccount {account} lacks {number} that Plimsoll needs.");
    Some(install.with_restore_fix(
        Finding::fault("rbac-missing", cause).with_objects(denied),
        "restore the shipped roles and bindings concerned; this only adds what they lack",
        ShellCommand::print_objects(objects).pipe(install.kubectl.command("auth reconcile -f -")),
    ))
}
