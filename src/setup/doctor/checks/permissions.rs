//! May the server's account do all that the manifests grant it?
//!
//! The API server is asked about each permission, so it does not matter which role grants it.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{authorization::v1::SubjectAccessReviewSpec, core::v1::ServiceAccount};

use crate::setup::doctor::{
    finding::{Finding, count},
    install::Install,
    permission::Permission,
    probe::{Fact, Probe, Unknown},
    shell::Command,
    shipped::{Grant, Shipped},
};

pub const NAME: &str = "permissions";
pub const NEEDS: &[&str] = &[];

const REVIEWS_AT_ONCE: usize = 16;

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let account = install.server()?.account();
    check_account(probe, install, account, &Shipped::like(install)?).await
}

pub async fn check_account(
    probe: &Probe,
    install: &Install,
    account: &str,
    shipped: &Shipped<'_>,
) -> Fact<Vec<Finding>> {
    let namespace = &install.namespace;
    if (probe.get::<ServiceAccount>(namespace, account).await?).is_none() {
        let cause = format!("The ServiceAccount {account}, which the pods run as, is missing.");
        let create = install.here("create serviceaccount").arg(account);
        let finding = Finding::fault("service-account-missing", cause);
        return Ok(vec![install.with_restore(finding, "create it", create)]);
    }
    let grants = shipped.grants(probe).await?;
    let needed: BTreeSet<_> = grants.iter().flat_map(|it| &it.permissions).collect();
    let reviews = needed.into_iter().map(|permission| async move {
        let question = question(namespace, account, permission);
        Ok::<_, Unknown>((!probe.is_allowed(question).await?).then_some(permission))
    });
    let reviews = stream::iter(reviews).buffered(REVIEWS_AT_ONCE);
    let denied: Vec<_> = reviews.try_collect().await?;
    let denied: Vec<_> = denied.into_iter().flatten().collect();
    Ok(Vec::from_iter(judge(install, account, &grants, &denied)))
}

fn question(namespace: &str, account: &str, permission: &Permission) -> SubjectAccessReviewSpec {
    SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{namespace}:{account}")),
        groups: Some(vec![
            "system:authenticated".to_owned(),
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{namespace}"),
        ]),
        resource_attributes: Some(permission.attributes()),
        ..SubjectAccessReviewSpec::default()
    }
}

fn judge(
    install: &Install,
    account: &str,
    grants: &[Grant<'_>],
    denied: &[&Permission],
) -> Option<Finding> {
    if denied.is_empty() {
        return None;
    }
    let is_broken = |grant: &&Grant<'_>| grant.permissions.iter().any(|it| denied.contains(&it));
    let objects = grants.iter().filter(is_broken).flat_map(|it| &it.objects);
    let number = count(denied.len(), "permission");
    let cause = format!("The ServiceAccount {account} lacks {number} that Plimsoll needs.");
    Some(install.with_restore(
        Finding::fault("rbac-missing", cause).objects(denied),
        "restore the shipped roles and bindings concerned; this only adds what they lack",
        Command::printing(objects).pipe(install.kubectl.run("auth reconcile -f -")),
    ))
}
