//! One failed request does not last.

use anyhow::{Result, ensure};
use plimsoll_lab::{ApiProxy, Lab, PodPage};

use super::fixture::*;

#[tokio::test]
async fn custom_metrics_outlive_a_failed_first_list_of_a_kind_that_is_not_installed() -> Result<()>
{
    let lab = Lab::start().await?;
    let proxy = ApiProxy::start(&lab).await?;
    proxy.fail_once("/podmonitors");
    let stage = Fixture::with(lab, [proxy.flag()]).await?;
    let _pod = stage.serve("shop", "web", PodPage::text("queue 7")).await?;
    (stage.await_values("shop/pods/web/queue", &[("web", 7.0)])).await?;
    ensure!(!proxy.has_pending_failures());
    Ok(())
}
