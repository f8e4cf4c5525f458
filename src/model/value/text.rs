//! Words from the cluster, made fit to read and safe to print.

use std::fmt;

use serde::Serialize;

/// A value without the spaces and quotes that people leave around it.
pub fn bare(value: &str) -> &str {
    value.trim().trim_matches(['"', '\'']).trim()
}

/// One line that cannot steer a terminal, whoever wrote its parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Text(String);

impl Text {
    pub fn new(raw: impl fmt::Display) -> Self {
        let printable = |c: char| match c {
            '\n' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
            // These reorder the text around them.
            '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                char::REPLACEMENT_CHARACTER
            }
            _ if c.is_control() => char::REPLACEMENT_CHARACTER,
            _ => c,
        };
        Self(raw.to_string().chars().map(printable).collect())
    }

    /// For words that an outsider chose, and so may be of any length.
    pub fn truncated(raw: impl fmt::Display, max_chars: usize) -> Self {
        Self::new(raw.to_string().chars().take(max_chars).collect::<String>())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_a_terminal() {
        let text = Text::new("a\x1b[2Jb\r\nc\u{9b}d\u{202e}é");
        assert_eq!(text.as_str(), "a�[2Jb� c�d�é");
    }
}
