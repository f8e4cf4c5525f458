//! Errors, for people.

use std::error::Error;

/// An error with all its causes. Libraries often repeat a cause in their own message, or leave
/// out the one that matters.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |error| (*error).source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cause_is_told_once() {
        let error = anyhow::anyhow!("refused")
            .context("no answer: refused")
            .context("cannot list");
        assert_eq!(with_causes(&*error), "cannot list: no answer: refused");
    }
}
