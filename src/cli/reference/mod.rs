//! Tests that keep the manual true to the code. Most generate a page of `docs/reference/`, and
//! rewrite it when `UPDATE_DOCS=1` is set.

mod chart_values;
mod crds;
mod examples;
mod flags;
mod page;
mod self_metrics;
