//! Parses the value types that all the clouds' responses have.

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

use super::service::MetadataError;
use crate::model::{Name, WallTime};

const MAX_ID_BYTES: usize = 128;

/// RFC 3339, or RFC 2822 with or without the weekday.
pub fn parse_time(text: &str) -> Result<WallTime, MetadataError> {
    let parser = DateTimeParser::new().relaxed_weekday(true);
    let text = text.trim();
    let parsed = (text.parse::<Timestamp>()).or_else(|_| parser.parse_timestamp(text));
    (parsed.ok())
        .and_then(|it| WallTime::from_millis(it.as_millisecond()))
        .ok_or_else(|| MetadataError::invalid_body(format_args!("{text:?} is not a valid time")))
}

pub fn truncate_id(text: &str) -> Name {
    text[..text.floor_char_boundary(MAX_ID_BYTES)].into()
}

/// Returns the entry of `words` that equals `text`, ignoring case.
pub fn parse_one_of(text: &str, words: &[&'static str]) -> Result<&'static str, MetadataError> {
    let known = words.iter().find(|it| it.eq_ignore_ascii_case(text));
    let unknown =
        || MetadataError::invalid_body(format_args!("{text:?} is not one of {}", words.join(", ")));
    known.copied().ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendors_times_are_read() {
        for text in [
            "2020-05-08T16:00:00Z",
            "8 May 2020 16:00:00 GMT",
            "Fri, 08 May 2020 16:00:00 GMT",
        ] {
            assert_eq!(
                parse_time(text).unwrap().to_string(),
                "2020-05-08T16:00:00Z"
            );
        }
        for text in ["", "soon", "2020-05-08", "0001-01-01T00:00:00Z"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
