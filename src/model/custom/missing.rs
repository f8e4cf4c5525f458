//! Why a custom metric has no value.

use crate::model::{Name, ScrapeError, WallTime};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MissingReason {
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
    ScrapeFailed {
        fault: ScrapeError,
        /// An earlier scrape found the series.
        had_series: bool,
    },
    #[error(
        "the metrics endpoints that answer lack the series, and another cannot be scraped: {0}"
    )]
    PartlyScraped(ScrapeError),
    #[error("no such series")]
    NoSuchSeries,
    #[error("its metrics endpoint had that series, and has stopped listing it")]
    SeriesGone { last_listed: WallTime },
    /// The endpoint has only a `# TYPE` line for the metric.
    #[error(
        "the name is right, but it has no series yet: a labelled metric gets one with its first \
         event, such as a request"
    )]
    NoSeriesYet,
    #[error(
        "the name is right, but no series of that name matches the metric's selector: nothing \
         with those labels has been counted yet, or the selector is wrong"
    )]
    NoMatchingSeries,
    #[error(
        "its series differ in the label {0}, so their sum means nothing: pick one value of it \
         with the metric's selector"
    )]
    NotAdditive(&'static str),
    #[error("still warming up")]
    WarmingUp,
    #[error("over a limit: {0}")]
    OverLimit(String),
    #[error("a series is NaN or infinite")]
    NotFinite,
    #[error("its last sample is too old")]
    Stale,
    #[error("its pods give series of different types under that name")]
    MixedTypes,
    #[error("it has no Ready pod that offers the metric")]
    NoPods,
    #[error("pod {0}: {1}")]
    InPod(Name, Box<Self>),
}

impl MissingReason {
    /// Whether, as far as is known, the target never exposed the metric.
    pub fn is_not_exposed(&self) -> bool {
        matches!(
            self,
            Self::NotRunning
                | Self::NoAnnotation
                | Self::BadAnnotation(_)
                | Self::PartlyScraped(_)
                | Self::NoSuchSeries
                | Self::SeriesGone { .. }
                | Self::NoSeriesYet
                | Self::NoMatchingSeries
                | Self::ScrapeFailed {
                    had_series: false,
                    ..
                }
        )
    }

    pub fn is_scrape_failure(&self) -> bool {
        matches!(self, Self::ScrapeFailed { .. } | Self::PartlyScraped(_))
    }

    /// Whether the endpoint declares the metric, but has no series that match the query.
    pub fn is_empty_result(&self) -> bool {
        matches!(self, Self::NoSeriesYet | Self::NoMatchingSeries)
    }

    pub fn may_be_misspelt(&self) -> bool {
        matches!(
            self.root_cause(),
            Self::NoSuchSeries | Self::PartlyScraped(_)
        )
    }

    /// The code in a `Status`'s `details.causes`. Clients depend on it, so it must not change.
    pub fn reason_code(&self) -> &'static str {
        match self {
            Self::NotRunning => "NotRunning",
            Self::NoAnnotation => "NoAnnotation",
            Self::BadAnnotation(_) => "BadAnnotation",
            Self::ScrapeFailed { .. } => "ScrapeFailed",
            Self::PartlyScraped(_) => "PartlyScraped",
            Self::NoSuchSeries => "NoSuchSeries",
            Self::SeriesGone { .. } => "SeriesGone",
            Self::NoSeriesYet => "NoSeriesYet",
            Self::NoMatchingSeries => "NoMatchingSeries",
            Self::NotAdditive(_) => "NotAdditive",
            Self::WarmingUp => "WarmingUp",
            Self::OverLimit(_) => "OverLimit",
            Self::NotFinite => "NotFinite",
            Self::Stale => "Stale",
            Self::MixedTypes => "MixedTypes",
            Self::NoPods => "NoPods",
            Self::InPod(_, inner) => inner.reason_code(),
        }
    }

    pub fn root_cause(&self) -> &Self {
        match self {
            Self::InPod(_, inner) => inner,
            _ => self,
        }
    }
}
