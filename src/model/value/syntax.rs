//! What Kubernetes accepts as a name.

/// `apps` of `apps/v1`. The core group, of `v1`, has the empty name.
pub fn api_group(api_version: &str) -> &str {
    let parts = api_version.trim().rsplit_once('/');
    parts.map_or("", |(group, _version)| group)
}

pub fn is_label_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_name(name),
        None => is_label_name(key),
    }
}

pub fn is_label_name(name: &str) -> bool {
    name.len() <= 63 && has_only_inner_separators(name, |c| c.is_ascii_alphanumeric(), "-_.")
}

pub fn is_dns_subdomain(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name
            .split('.')
            .all(|part| has_only_inner_separators(part, plain, "-"))
}

/// Whether `text` is `plain` characters, with `joiners` allowed between them.
fn has_only_inner_separators(text: &str, plain: fn(char) -> bool, joiners: &str) -> bool {
    text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|c| plain(c) || joiners.contains(c))
}
