//! Cleans up text that comes from the cluster or from users.

use std::fmt;

use serde::Serialize;

/// Also trims white space, inside and outside the quotes.
pub fn trim_quotes(value: &str) -> &str {
    value.trim().trim_matches(['"', '\'']).trim()
}

/// One line without control characters, which is safe to print to a terminal whoever wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SanitizedText(String);

impl SanitizedText {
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

    /// For untrusted text, which may be of any length.
    pub fn truncated(raw: impl fmt::Display, max_chars: usize) -> Self {
        Self::new(raw.to_string().chars().take(max_chars).collect::<String>())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SanitizedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_replaced() {
        let text = SanitizedText::new("a\x1b[2Jb\r\nc\u{9b}d\u{202e}é");
        assert_eq!(text.as_str(), "a�[2Jb� c�d�é");
    }
}
