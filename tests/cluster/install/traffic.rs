//! A steady stream of queries through the aggregator, with no retries.

use std::{mem, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use kube::Client;
use parking_lot::Mutex;
use plimsoll_lab::{Lab, PATIENCE, client_config, eventually};
use serde_json::Value;
use tokio::{task::JoinSet, time::timeout};

use crate::support::*;

const PAUSE: Duration = Duration::from_millis(40);
const SLOWEST_ANSWER: Duration = Duration::from_secs(20);

#[derive(Default)]
struct Tally {
    answered: usize,
    failures: Vec<String>,
}

pub struct Traffic {
    tally: Arc<Mutex<Tally>>,
    _clients: JoinSet<()>,
}

impl Traffic {
    pub async fn start(lab: &Lab) -> Result<Self> {
        let mut config = client_config(lab.kubeconfig()).await?;
        config.default_retry = false;
        let client = Client::try_from(config)?;

        let (tally, mut clients) = (Arc::<Mutex<Tally>>::default(), JoinSet::new());
        for list in ["nodes", "namespaces/shop/pods"] {
            let (client, tally) = (client.clone(), tally.clone());
            clients.spawn(async move {
                loop {
                    match query(&client, list).await {
                        Ok(()) => tally.lock().answered += 1,
                        Err(error) => tally.lock().failures.push(format!("{list}: {error}")),
                    }
                    tokio::time::sleep(PAUSE).await;
                }
            });
        }
        Ok(Self {
            tally,
            _clients: clients,
        })
    }

    /// Lets some more queries pass, then fails if any since the last call was lost or empty.
    pub async fn ensure_unharmed_by(&self, event: &str) -> Result<()> {
        let target = self.tally.lock().answered + 50;
        eventually("more queries are made", PATIENCE, async || {
            let tally = self.tally.lock();
            ensure!(tally.answered >= target || !tally.failures.is_empty());
            Ok(())
        })
        .await?;
        let Tally { answered, failures } = mem::take(&mut *self.tally.lock());
        println!("{event}: {answered} answered, {} lost", failures.len());
        ensure!(failures.is_empty(), "{event} lost {failures:#?}");
        Ok(())
    }
}

async fn query(client: &Client, list: &str) -> Result<()> {
    let request = http::Request::get(format!("{METRICS}/{list}")).body(Vec::new())?;
    let answer: Value = timeout(SLOWEST_ANSWER, client.request(request)).await??;
    ensure!(!items(&answer).is_empty(), "the list is empty");
    Ok(())
}
