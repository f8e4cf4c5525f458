//! `custom.metrics.k8s.io`. A lab takes longer to start than most cases take to run, so the cases
//! of one file share one, each in a namespace of its own.

mod api;
mod demand;
mod fixture;
mod hostile;
mod idle;
mod noisy_tenant;
mod real_kubelet;
mod reasons;
mod recovery;
mod sources;
mod values;
