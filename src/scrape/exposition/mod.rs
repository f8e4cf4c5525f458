//! Parses one line of Prometheus text or OpenMetrics without copying it.
//!
//! Parsing has two steps, so that a line costs almost nothing when its name is not requested.

#[cfg(test)]
mod real_pages;
#[cfg(test)]
mod tests;
mod type_line;

use std::borrow::Cow;

use atoi::FromRadix10SignedChecked;

pub use self::type_line::TypeLine;
use crate::model::WallTime;

/// A table, since this test runs on most bytes of every page.
static IS_NAME_BYTE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':');
        byte += 1;
    }
    table
};

/// The two formats differ in the unit of their timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    OpenMetrics,
}

impl Format {
    pub fn from_content_type(content_type: &str) -> Self {
        let media_type = content_type.split(';').next().unwrap_or_default().trim();
        if media_type.eq_ignore_ascii_case("application/openmetrics-text") {
            Self::OpenMetrics
        } else {
            Self::Text
        }
    }
}

/// A line of which only the metric's name has been read.
pub struct SeriesLine<'a> {
    pub name: &'a [u8],
    rest: LineCursor<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueAndTimestamp {
    pub value: f64,
    pub at: SampleTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleTime {
    Absent,
    /// For example the year 1, which a kubelet reports for a container that it has no data on.
    OutOfRange,
    At(WallTime),
}

/// The text between a label's quotes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EscapedLabelValue<'a> {
    text: &'a [u8],
    has_escapes: bool,
}

impl<'a> SeriesLine<'a> {
    /// Returns `None` for a comment, a blank line, or one that starts with no metric name.
    pub fn parse_name(line: &'a [u8]) -> Option<Self> {
        let mut rest = LineCursor(trim_line_start(line));
        let name = if rest.0.starts_with(b"{") {
            rest.clone().read_labels(&mut |_, _| ())??
        } else {
            rest.read_identifier()?
        };
        Some(Self { name, rest })
    }

    /// Returns `None` if the rest of the line is malformed. The caller must then discard whatever
    /// `on_label` was given.
    pub fn parse_rest(
        self,
        format: Format,
        on_label: impl FnMut(&'a [u8], EscapedLabelValue<'a>),
    ) -> Option<ValueAndTimestamp> {
        ValueAndTimestamp::parse(self.parse_labels(on_label)?, format)
    }

    /// The first half of [`Self::parse_rest`]. Returns the text after the labels.
    pub fn parse_labels(
        mut self,
        mut on_label: impl FnMut(&'a [u8], EscapedLabelValue<'a>),
    ) -> Option<&'a [u8]> {
        let spaced = self.rest.0.first()?.is_ascii_whitespace();
        if self.rest.0.trim_ascii_start().starts_with(b"{") {
            self.rest.read_labels(&mut on_label)?;
        } else if !spaced {
            return None;
        }
        Some(self.rest.0)
    }
}

impl ValueAndTimestamp {
    /// Reads the end of a line, from after its labels.
    pub fn parse(text: &[u8], format: Format) -> Option<Self> {
        let mut rest = LineCursor(text);
        let value = rest.read_float()?;
        let known = |time: Option<WallTime>| time.map_or(SampleTime::OutOfRange, SampleTime::At);
        let at = match format {
            _ if rest.is_at_end() => SampleTime::Absent,
            Format::Text => known(WallTime::from_millis(rest.read_integer()?)),
            Format::OpenMetrics => known(WallTime::from_seconds(rest.read_float()?)),
        };
        rest.is_at_end().then_some(Self { value, at })
    }
}

impl<'a> EscapedLabelValue<'a> {
    pub fn unescape(self) -> Cow<'a, [u8]> {
        if self.has_escapes {
            Cow::Owned(self.without_escapes())
        } else {
            Cow::Borrowed(self.text)
        }
    }

    #[cold]
    fn without_escapes(self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.text.len());
        let mut rest = self.text;
        while let Some(first) = rest.first() {
            let (byte, width) = match rest {
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', escaped @ (b'\\' | b'"'), ..] => (*escaped, 2),
                _ => (*first, 1),
            };
            text.push(byte);
            rest = &rest[width..];
        }
        text
    }
}

/// .NET's writers start a page with a byte order mark.
pub fn trim_line_start(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.trim_ascii_start()
}

fn ends_token(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b'#'
}

#[derive(Clone)]
struct LineCursor<'a>(&'a [u8]);

impl<'a> LineCursor<'a> {
    /// Reads `{…}`. The inner option is the metric's name, when it is quoted among the labels.
    #[expect(clippy::option_option)]
    fn read_labels(
        &mut self,
        on_label: &mut impl FnMut(&'a [u8], EscapedLabelValue<'a>),
    ) -> Option<Option<&'a [u8]>> {
        let mut metric = None;
        self.skip_if_next(b'{');
        while !self.skip_if_next(b'}') {
            let quoted = self.skip_if_next(b'"');
            let key = if quoted {
                self.read_quoted()?.text
            } else {
                self.read_identifier()?
            };
            if self.skip_if_next(b'=') {
                self.skip_if_next(b'"').then_some(())?;
                on_label(key, self.read_quoted()?);
            } else if !quoted || metric.replace(key).is_some() {
                return None;
            }
            if !self.skip_if_next(b',') {
                return self.skip_if_next(b'}').then_some(metric);
            }
        }
        Some(metric)
    }

    fn read_identifier(&mut self) -> Option<&'a [u8]> {
        let name = self.take_while(|byte| IS_NAME_BYTE[usize::from(byte)]);
        (!name.first()?.is_ascii_digit()).then_some(name)
    }

    /// Reads up to the closing quote, and steps over it.
    fn read_quoted(&mut self) -> Option<EscapedLabelValue<'a>> {
        let (mut end, mut has_escapes) = (0, false);
        loop {
            end += memchr::memchr2(b'"', b'\\', self.0.get(end..)?)?;
            if self.0[end] == b'"' {
                let text = &self.0[..end];
                self.0 = &self.0[end + 1..];
                return Some(EscapedLabelValue { text, has_escapes });
            }
            (end, has_escapes) = (end + 2, true);
        }
    }

    /// The token is empty at the end of the line, and at a `#`.
    fn read_token(&mut self) -> &'a [u8] {
        self.0 = self.0.trim_ascii_start();
        self.take_while(|byte| !ends_token(byte))
    }

    fn read_float(&mut self) -> Option<f64> {
        self.read_number(|text| fast_float2::parse_partial(text).ok())
    }

    fn read_integer(&mut self) -> Option<i64> {
        self.read_number(|text| {
            let (number, length) = i64::from_radix_10_signed_checked(text);
            // A sign alone would read as zero.
            let has_digit = text[..length].last()?.is_ascii_digit();
            Some((number.filter(|_| has_digit)?, length))
        })
    }

    /// `parse_prefix` returns the number that its text starts with, and how long that is.
    fn read_number<T>(&mut self, parse_prefix: impl Fn(&[u8]) -> Option<(T, usize)>) -> Option<T> {
        let text = self.0.trim_ascii_start();
        let (number, length) = parse_prefix(text)?;
        self.0 = text.get(length..)?;
        self.0
            .first()
            .copied()
            .is_none_or(ends_token)
            .then_some(number)
    }

    /// Whether no more than white space and an exemplar are left.
    fn is_at_end(&self) -> bool {
        matches!(self.0.trim_ascii_start(), [] | [b'#', ..])
    }

    /// Skips white space, and then `expected` if it is next. Returns whether it was.
    #[inline]
    fn skip_if_next(&mut self, expected: u8) -> bool {
        if self.0.first() != Some(&expected) {
            self.0 = self.0.trim_ascii_start();
        }
        let found = self.0.first() == Some(&expected);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a [u8] {
        let end = self
            .0
            .iter()
            .position(|byte| !accept(*byte))
            .unwrap_or(self.0.len());
        let (taken, rest) = self.0.split_at(end);
        self.0 = rest;
        taken
    }
}
