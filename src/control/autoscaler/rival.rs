//! Who else scales an `Autoscaler`'s target.

use super::Settings;
use crate::{
    cluster::Index,
    model::{Name, ObjectRef, scaling::Autoscaler},
};

/// In words, for a condition's message.
pub fn rival(
    index: &Index,
    settings: &Settings,
    own: &Autoscaler,
    target: &ObjectRef,
) -> Option<String> {
    let here = || Some(own.namespace.clone());
    let competes = |other: &Autoscaler| {
        other.uid != own.uid
            && (other.spec.as_ref()).is_ok_and(|it| !it.dry_run && it.target.is_same(target))
    };
    let is_own =
        |(namespace, it): &(Name, ObjectRef)| *namespace == own.namespace && it.is_same(target);
    if let Some(hpa) = (index.hpas.scan(here(), |it| it.target.is_same(target))).next() {
        Some(format!("the HorizontalPodAutoscaler {}", hpa.name))
    } else if let Some(other) = index.autoscalers.scan(here(), competes).next() {
        Some(format!("the Autoscaler {}", other.name))
    } else {
        (settings.taken.iter().any(is_own)).then(|| "proportional scaling, by --target,".into())
    }
}
