//! Formats errors for users.

use std::error::Error;

/// Includes each cause once. Libraries often repeat a cause in their own message, or leave out the
/// one that matters.
pub fn format_error_chain(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |error| (*error).source()) {
        // Its own message dumps the whole `Status`, which is also its source.
        if matches!(cause.downcast_ref(), Some(kube::Error::Api(_))) {
            continue;
        }
        let cause = cause.to_string();
        if text.is_empty() {
            text = cause;
        } else if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_error_is_shown_without_a_dump() {
        let status = kube::core::Status::failure("pods is forbidden", "Forbidden");
        let error = kube::Error::Api(status.boxed());
        assert_eq!(format_error_chain(&error), "pods is forbidden: Forbidden");
    }

    #[test]
    fn each_cause_is_shown_once() {
        let error = anyhow::anyhow!("refused")
            .context("no answer: refused")
            .context("cannot list");
        assert_eq!(
            format_error_chain(&*error),
            "cannot list: no answer: refused"
        );
    }
}
