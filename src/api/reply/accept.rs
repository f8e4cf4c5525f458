//! The `Accept` header, with the parameters that Kubernetes adds to it.

use crate::model::protobuf;

/// Further clauses are ignored.
const MAX_CLAUSES: usize = 32;

#[derive(Debug, Default, PartialEq)]
pub struct AcceptClause<'a> {
    /// The `as`, `g` and `v` parameters ask for the object as another kind.
    pub kind: Option<&'a str>,
    pub group: &'a str,
    pub version: &'a str,
}

/// The clauses that JSON satisfies, best first. No header means plain JSON.
pub fn json_clauses(accept: &str) -> Vec<AcceptClause<'_>> {
    if accept.trim().is_empty() {
        return vec![AcceptClause::default()];
    }
    let json = clauses_by_quality(accept).filter(|(media_type, _)| is_json(media_type));
    json.map(|(_, clause)| clause).collect()
}

/// Whether the whole object in protobuf comes before every form of JSON.
pub fn prefers_protobuf(accept: &str) -> bool {
    let is_plain = |(media_type, clause): &(&str, AcceptClause)| {
        media_type.eq_ignore_ascii_case(protobuf::MEDIA_TYPE) && clause.kind.is_none()
    };
    let best = clauses_by_quality(accept).find(|it| is_json(it.0) || is_plain(it));
    best.is_some_and(|it| is_plain(&it))
}

fn is_json(media_type: &str) -> bool {
    (["application/json", "application/*", "*/*"].iter())
        .any(|it| it.eq_ignore_ascii_case(media_type))
}

/// Returns each clause with its media type, highest quality first.
fn clauses_by_quality(accept: &str) -> impl Iterator<Item = (&str, AcceptClause<'_>)> {
    let mut found: Vec<_> = accept
        .split(',')
        .take(MAX_CLAUSES)
        .filter_map(parse_clause)
        .collect();
    found.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    found.into_iter().map(|(_, clause)| clause)
}

fn parse_clause(text: &str) -> Option<(f32, (&str, AcceptClause<'_>))> {
    let mut parts = text.split(';');
    let media_type = parts.next()?.trim();
    let (mut quality, mut clause) = (1.0, AcceptClause::default());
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
    (quality > 0.0).then_some((quality, (media_type, clause)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn kinds(accept: &str) -> Vec<Option<&str>> {
        json_clauses(accept)
            .into_iter()
            .map(|clause| clause.kind)
            .collect()
    }

    #[test]
    fn json_is_there_for_clients_that_prefer_protobuf() {
        assert_eq!(kinds(""), [None]);
        assert_eq!(kinds("application/vnd.kubernetes.protobuf, */*"), [None]);
        assert_eq!(kinds("application/vnd.kubernetes.protobuf,text/html"), []);
    }

    #[test]
    fn protobuf_is_only_for_those_who_rank_the_whole_object_first() {
        for (accept, expected) in [
            ("PROTOBUF, */*", true),
            ("text/html, PROTOBUF", true),
            ("", false),
            ("application/json, PROTOBUF", false),
            ("PROTOBUF;q=0.5, */*", false),
            ("PROTOBUF;as=Table, application/json", false),
        ] {
            let accept = accept.replace("PROTOBUF", protobuf::MEDIA_TYPE);
            assert_eq!(prefers_protobuf(&accept), expected, "{accept}");
        }
    }

    #[test]
    fn quality_comes_before_order() {
        let accept = "*/*;q=0.5, Application/JSON; v=v1; as=\"Table\", application/json;as=X;q=0";
        assert_eq!(kinds(accept), [Some("Table"), None]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_other_clause_takes_json_away(junk in crate::testing::noise(r#"[,;=" ]|;q=|;as=|NaN|0|1|\*/\*"#)) {
            let accept = format!("application/json,{junk}");
            prop_assert!(json_clauses(&accept).contains(&AcceptClause::default()));
            prop_assert!(!prefers_protobuf(&accept));
        }
    }
}
