//! Immutable text that is cheap to clone and to share.

use std::{borrow::Borrow, fmt, ops::Deref};

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};

/// The name of an object, a namespace or a container, or a label's key or value.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Name(
    /// Half as wide as an `Arc<str>`, and each cached pod has six names or more.
    ArcStr,
);

/// Where a name's text is in memory. Clones of a name have the same one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameAddress(usize);

impl Name {
    #[inline]
    pub fn address(&self) -> NameAddress {
        NameAddress(self.0.as_ptr().addr())
    }

    /// Whether a clone of it exists.
    pub fn is_shared(&self) -> bool {
        ArcStr::strong_count(&self.0) != Some(1)
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
