//! One line of Prometheus text or OpenMetrics, parsed in place.
//!
//! Parsing has two steps, so that a line costs next to nothing when its name is not wanted.

#[cfg(test)]
mod real_pages;
#[cfg(test)]
mod tests;
mod type_line;

use std::{borrow::Cow, str::FromStr};

pub use self::type_line::TypeLine;
use crate::model::WallTime;

/// A table, since this test runs on most bytes of every page.
static IS_IN_NAME: [bool; 256] = {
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
    pub fn of(content_type: &str) -> Self {
        let media_type = content_type.split(';').next().unwrap_or_default().trim();
        if media_type.eq_ignore_ascii_case("application/openmetrics-text") {
            Self::OpenMetrics
        } else {
            Self::Text
        }
    }
}

/// A line of which only the metric's name has been read.
pub struct Series<'a> {
    pub name: &'a [u8],
    rest: Cursor<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub value: f64,
    pub at: SampleTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleTime {
    Absent,
    /// Such as the year 1, which a kubelet gives for a container that it has no data on.
    Impossible,
    At(WallTime),
}

/// The text between a label's quotes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Escaped<'a> {
    text: &'a [u8],
    has_escapes: bool,
}

impl<'a> Series<'a> {
    /// `None` for a comment, a blank line, or one that does not start as a series does.
    pub fn start(line: &'a [u8]) -> Option<Self> {
        let mut rest = Cursor(trim_line_start(line));
        let name = if rest.0.starts_with(b"{") {
            rest.clone().labels(&mut |_, _| ())??
        } else {
            rest.identifier()?
        };
        Some(Self { name, rest })
    }

    /// Reads the rest of the line. When that is malformed, the result is `None`, and whatever
    /// `on_label` was given must be forgotten.
    pub fn finish(
        mut self,
        format: Format,
        mut on_label: impl FnMut(&'a [u8], Escaped<'a>),
    ) -> Option<Sample> {
        let spaced = self.rest.0.first()?.is_ascii_whitespace();
        if self.rest.0.trim_ascii_start().starts_with(b"{") {
            self.rest.labels(&mut on_label)?;
        } else if !spaced {
            return None;
        }
        let value = number(self.rest.token())?;
        let known = |time: Option<WallTime>| time.map_or(SampleTime::Impossible, SampleTime::At);
        let at = match (self.rest.token(), format) {
            (b"", _) => SampleTime::Absent,
            (millis, Format::Text) => known(WallTime::from_millis(number(millis)?)),
            (seconds, Format::OpenMetrics) => known(WallTime::from_seconds(number(seconds)?)),
        };
        self.rest.token().is_empty().then_some(Sample { value, at })
    }
}

impl<'a> Escaped<'a> {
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

fn number<T: FromStr>(token: &[u8]) -> Option<T> {
    str::from_utf8(token).ok()?.parse().ok()
}

#[derive(Clone)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// Reads `{…}`. The inner option is the metric's name, when it is quoted among the labels.
    #[expect(clippy::option_option)]
    fn labels(
        &mut self,
        on_label: &mut impl FnMut(&'a [u8], Escaped<'a>),
    ) -> Option<Option<&'a [u8]>> {
        let mut metric = None;
        self.eat(b'{');
        while !self.eat(b'}') {
            let quoted = self.eat(b'"');
            let key = if quoted {
                self.until_quote()?.text
            } else {
                self.identifier()?
            };
            if self.eat(b'=') {
                self.eat(b'"').then_some(())?;
                on_label(key, self.until_quote()?);
            } else if !quoted || metric.replace(key).is_some() {
                return None;
            }
            if !self.eat(b',') {
                return self.eat(b'}').then_some(metric);
            }
        }
        Some(metric)
    }

    fn identifier(&mut self) -> Option<&'a [u8]> {
        let name = self.take_while(|byte| IS_IN_NAME[usize::from(byte)]);
        (!name.first()?.is_ascii_digit()).then_some(name)
    }

    /// Reads up to the closing quote, and steps over it.
    fn until_quote(&mut self) -> Option<Escaped<'a>> {
        let (mut end, mut has_escapes) = (0, false);
        loop {
            end += memchr::memchr2(b'"', b'\\', self.0.get(end..)?)?;
            if self.0[end] == b'"' {
                let text = &self.0[..end];
                self.0 = &self.0[end + 1..];
                return Some(Escaped { text, has_escapes });
            }
            (end, has_escapes) = (end + 2, true);
        }
    }

    /// The next word. It is empty at the end of the line, and at the `#` of an exemplar.
    fn token(&mut self) -> &'a [u8] {
        self.0 = self.0.trim_ascii_start();
        self.take_while(|byte| byte > b'#' || !byte.is_ascii_whitespace() && byte != b'#')
    }

    /// Steps over white space, and then over `expected` if it is there.
    #[inline]
    fn eat(&mut self, expected: u8) -> bool {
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
