//! The log: text or JSON, on standard error.

mod repeats;

use clap::{Args, ValueEnum};
pub use repeats::LogDeduplicator;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// klog's level for debugging.
const DEBUG_VERBOSITY: u8 = 4;

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct LogFlags {
    /// The format of the log, which is written to standard error.
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        default_value = "text",
        value_name = "FORMAT"
    )]
    logging_format: LogFormat,

    /// The log verbosity.
    ///
    /// Below 4, a repeated warning or error is logged once. While it continues, one line a minute
    /// gives the count and up to ten of the cases. From 4, every repeat is logged, and so are
    /// debugging messages, such as the samples behind each missing value.
    #[arg(short, long, default_value = "0", value_name = "LEVEL")]
    v: u8,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// The caller must run `log_summaries` on the result, or suppressed repeats are never reported.
pub fn init(flags: &LogFlags) -> LogDeduplicator {
    let level = if flags.v >= DEBUG_VERBOSITY {
        Level::DEBUG
    } else {
        Level::INFO
    };
    let output = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let output = match flags.logging_format {
        LogFormat::Text => output.boxed(),
        LogFormat::Json => output
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    let repeats = LogDeduplicator::default();
    // Libraries stay silent: kube logs whole objects that it cannot decode, Secrets included.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry()
        .with(output)
        .with((level == Level::INFO).then(|| repeats.clone()))
        .with(own)
        .init();
    repeats
}
