//! What can go wrong with a list or a watch.

use std::{io, time::Duration};

use http::StatusCode;
use tokio::time::error::Elapsed;
use tracing::{info, warn};

use crate::{
    cluster::{client::error::retry_after, decode::item::ObjectDecodeError},
    model::format_error_chain,
};

#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    #[error(transparent)]
    Request(#[from] kube::Error),
    /// By an event of the type `ERROR`.
    #[error(transparent)]
    Ended(kube::Error),
    #[error("the API server has gone silent")]
    IdleTimeout(#[from] Elapsed),
    #[error("the API server answers {0}")]
    TooManyRequests(StatusCode),
    #[error("the watch broke off")]
    BrokenWatch(#[source] io::Error),
    #[error("the watch ended within a second")]
    ShortWatch,
    #[error(transparent)]
    UnreadableCache(io::Error),
    #[error(transparent)]
    Undecodable(ObjectDecodeError),
}

pub fn is_throttled(status: u16) -> bool {
    matches!(status, 429 | 503)
}

impl WatchError {
    /// Whether a watch cannot go on from its last version. A server that is busy or starting has
    /// not lost our place.
    pub fn requires_relist(&self) -> bool {
        match (self, self.status()) {
            (Self::Ended(_), Some(status)) => !is_throttled(status) && !matches!(status, 401 | 403),
            (Self::Undecodable(_), _) => true,
            (_, status) => status == Some(410),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Request(error) | Self::Ended(error) => format_error_chain(error),
            _ => format_error_chain(self),
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Request(kube::Error::Api(status)) | Self::Ended(kube::Error::Api(status)) => {
                retry_after(status)
            }
            _ => None,
        }
    }

    pub fn log(&self, plural: &str) {
        let error = self.describe();
        match (self, self.status()) {
            (Self::UnreadableCache(_), _) => info!(error, "listing {plural} in pages of JSON"),
            (_, Some(410)) => info!("the watch of {plural} expired; listing again"),
            (_, Some(403)) => warn!(
                error,
                "cannot watch {plural}: grant Plimsoll list and watch on them"
            ),
            _ => warn!(error, "cannot watch {plural}; retrying"),
        }
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Request(kube::Error::Api(status)) | Self::Ended(kube::Error::Api(status)) => {
                Some(status.code)
            }
            _ => None,
        }
    }
}
