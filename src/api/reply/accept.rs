//! The `Accept` header, with the parameters that Kubernetes adds to it.

/// Later ones are ignored.
const MAX_CLAUSES: usize = 32;

/// A clause that JSON satisfies.
#[derive(Debug, Default, PartialEq)]
pub struct Clause<'a> {
    /// The `as`, `g` and `v` parameters ask for the object as another kind.
    pub kind: Option<&'a str>,
    pub group: &'a str,
    pub version: &'a str,
}

/// The clauses that JSON satisfies, best first. No header means plain JSON.
pub fn clauses(accept: &str) -> Vec<Clause<'_>> {
    if accept.trim().is_empty() {
        return vec![Clause::default()];
    }
    let mut found: Vec<_> = accept
        .split(',')
        .take(MAX_CLAUSES)
        .filter_map(parse)
        .collect();
    found.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    found.into_iter().map(|(_, clause)| clause).collect()
}

fn parse(text: &str) -> Option<(f32, Clause<'_>)> {
    let mut parts = text.split(';');
    let media_type = parts.next()?.trim();
    ["application/json", "application/*", "*/*"]
        .iter()
        .find(|it| it.eq_ignore_ascii_case(media_type))?;
    let (mut quality, mut clause) = (1.0, Clause::default());
    for (key, value) in parts.filter_map(|part| part.split_once('=')) {
        let value = value.trim().trim_matches('"');
        match key.trim().to_ascii_lowercase().as_str() {
            "q" => quality = value.parse().ok()?,
            "as" => clause.kind = Some(value),
            "g" => clause.group = value,
            "v" => clause.version = value,
            _ => {}
        }
    }
    (quality > 0.0).then_some((quality, clause))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(accept: &str) -> Vec<Option<&str>> {
        clauses(accept)
            .into_iter()
            .map(|clause| clause.kind)
            .collect()
    }

    #[test]
    fn clients_that_prefer_protobuf_get_json() {
        assert_eq!(kinds(""), [None]);
        assert_eq!(kinds("application/vnd.kubernetes.protobuf, */*"), [None]);
        assert_eq!(kinds("application/vnd.kubernetes.protobuf,text/html"), []);
    }

    #[test]
    fn quality_comes_before_order() {
        let accept = "*/*;q=0.5, Application/JSON; v=v1; as=\"Table\", application/json;as=X;q=0";
        assert_eq!(kinds(accept), [Some("Table"), None]);
    }
}
