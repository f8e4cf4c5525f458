//! An object's `metadata.uid`.

use std::{fmt, sync::Arc};

/// Where a UUID has its dashes.
const DASHES: [usize; 4] = [8, 13, 18, 23];
const UUID_LENGTH: usize = 36;

/// Distinguishes an object from an earlier one of the same name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(UidValue);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum UidValue {
    /// The API server's own form. It needs no allocation, and is compared without following a pointer.
    Uuid([u8; 16]),
    Text(Arc<str>),
}

impl Default for Uid {
    fn default() -> Self {
        Self(UidValue::Text(Arc::default()))
    }
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        Self(parse_uuid(text).map_or_else(|| UidValue::Text(text.into()), UidValue::Uuid))
    }
}

/// Accepts only the form that `Display` writes back.
fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let add_digit = |number: u128, (at, byte): (usize, u8)| match (DASHES.contains(&at), byte) {
        (true, b'-') => Some(number),
        (false, b'0'..=b'9') => Some(number << 4 | u128::from(byte - b'0')),
        (false, b'a'..=b'f') => Some(number << 4 | u128::from(byte - b'a' + 10)),
        _ => None,
    };
    let number = text.bytes().enumerate().try_fold(0, add_digit)?;
    (text.len() == UUID_LENGTH).then_some(number.to_be_bytes())
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            UidValue::Text(text) => text.fmt(f),
            UidValue::Uuid(bytes) => {
                let mut text = format!("{:032x}", u128::from_be_bytes(*bytes));
                for at in DASHES {
                    text.insert(at, '-');
                }
                text.fmt(f)
            }
        }
    }
}

impl fmt::Debug for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_string().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_written_back_as_it_was_and_equals_only_itself() {
        let texts = [
            "",
            "web",
            "00000000-0000-0000-0000-000000000000",
            "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d",
            "0A1B2C3D-4E5F-4A6B-8C7D-9E0F1A2B3C4D",
            "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4",
            "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d0",
            "0a1b2c3d4e5f4a6b8c7d9e0f1a2b3c4d",
        ];
        for text in texts {
            assert_eq!(Uid::from(text).to_string(), text);
            let equal = texts.iter().filter(|it| Uid::from(**it) == text.into());
            assert_eq!(equal.count(), 1, "{text}");
        }
    }
}
