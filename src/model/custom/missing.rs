//! Why a custom metric has no value.

use crate::model::{Name, ScrapeFault};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error("it is not running")]
    NotRunning,
    #[error(
        "no annotation: set prometheus.io/scrape: \"true\" and prometheus.io/port on the pod or \
         its Service, or add a PodMonitor or ServiceMonitor"
    )]
    NoAnnotation,
    #[error("its scrape settings are wrong: {0}")]
    BadAnnotation(String),
    #[error("cannot scrape it: {fault}")]
    Failed {
        fault: ScrapeFault,
        /// An earlier scrape found the series.
        had_series: bool,
    },
    #[error("no such series")]
    NoSuchSeries,
    #[error("no series of that name matches the metric's selector")]
    NoMatchingSeries,
    #[error("still warming up")]
    WarmingUp,
    #[error("over a limit: {0}")]
    OverLimit(String),
    #[error("a series is NaN or infinite")]
    NotFinite,
    #[error("nothing was observed in the window")]
    NoObservations,
    #[error("its last sample is too old")]
    Stale,
    #[error("its pods give series of different types under that name")]
    Mixed,
    #[error("it has no Ready pod that offers the metric")]
    NoPods,
    #[error("pod {0}: {1}")]
    OfPod(Name, Box<Self>),
}

impl Missing {
    /// Whether the source, as far as is known, never had the metric.
    pub fn is_absence(&self) -> bool {
        matches!(
            self,
            Self::NotRunning
                | Self::NoAnnotation
                | Self::BadAnnotation(_)
                | Self::NoSuchSeries
                | Self::NoMatchingSeries
                | Self::Failed {
                    had_series: false,
                    ..
                }
        )
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }

    pub fn root(&self) -> &Self {
        match self {
            Self::OfPod(_, inner) => inner,
            _ => self,
        }
    }
}
