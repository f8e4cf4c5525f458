use proptest::{collection, prelude::*, sample::select};

use super::*;

fn matches(selector: &str, labels: &Labels) -> bool {
    selector.parse::<Selector>().unwrap().matches(labels)
}

#[test]
fn every_operator_means_what_it_does_in_kubernetes() {
    let labels = [
        ("app", "web"),
        ("a.io/rank", "7"),
        ("blank", ""),
        ("in", "notin"),
    ];
    let labels = labels.into_iter().collect();
    for selector in [
        "",
        " app = web , blank ",
        "app==web",
        "app!=db,absent!=x",
        "app in (db,web)",
        "app IN(web)",
        "absent notin (x)",
        "!absent",
        "blank=",
        "blank in ()",
        "blank in (a,,b)",
        "a.io/rank>6,a.io/rank<8",
        "in in (notin)",
    ] {
        assert!(matches(selector, &labels), "{selector}");
    }
    for selector in [
        "app=db",
        "absent=",
        "!app",
        "absent",
        "app>1",
        "a.io/rank>7",
        "app=web,!in",
    ] {
        assert!(!matches(selector, &labels), "{selector}");
    }
}

#[test]
fn a_malformed_selector_names_its_error() {
    for (selector, message) in [
        ("app=web,", "expected a label key, found the end"),
        ("app in (a", "expected ), found the end"),
        ("app in a", "expected (, found \"a\""),
        (
            "app web",
            "expected =, ==, !=, >, <, in or notin, found \"web\"",
        ),
        ("!app=web", "expected ,, found \"=web\""),
        ("a/b/c", "\"a/b/c\" is not a valid label key"),
        ("a=-1", "\"-1\" is not a valid label value"),
        ("a>b", "\"b\" is not an integer, which > and < need"),
        (&["a"; 129].join(","), "more than 128 requirements"),
    ] {
        assert_eq!(
            selector.parse::<Selector>().unwrap_err().to_string(),
            message
        );
    }
}

const KEYS: &[&str] = &["a", "b", "x.io/c"];
const OPERATORS: &[&str] = &["=", "==", "!=", " in ", " notin ", ">", "<", "exists", "!"];

/// Also returns whether the requirement holds for a label with the value `actual`.
fn format_requirement(
    key: &str,
    operator: &str,
    n: u8,
    actual: Option<u8>,
    gap: &str,
) -> (String, bool) {
    let plain = format!("{key}{gap}{operator}{gap}{n}");
    let list = format!("{key}{operator}({gap}{}{gap},{n})", n + 1);
    let listed = actual == Some(n) || actual == Some(n + 1);
    match operator {
        "=" | "==" => (plain, actual == Some(n)),
        "!=" => (plain, actual != Some(n)),
        ">" => (plain, actual.is_some_and(|actual| actual > n)),
        "<" => (plain, actual.is_some_and(|actual| actual < n)),
        " in " => (list, listed),
        " notin " => (list, !listed),
        "!" => (format!("!{gap}{key}"), actual.is_none()),
        _ => (key.to_owned(), actual.is_some()),
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_selector_matches_when_all_its_parts_do(
        values in collection::btree_map(select(KEYS), 0..4u8, 0..4),
        parts in collection::vec((select(KEYS), select(OPERATORS), 0..4u8), 0..4),
        gap in "[ \t]{0,2}",
    ) {
        let texts: Vec<_> = values.iter().map(|(key, n)| (*key, n.to_string())).collect();
        let labels = texts.iter().map(|(key, text)| (*key, text.as_str())).collect();
        let (parts, verdicts): (Vec<_>, Vec<_>) = parts
            .iter()
            .map(|(key, operator, n)| format_requirement(key, operator, *n, values.get(key).copied(), &gap))
            .unzip();
        let selector = parts.join(&format!("{gap},{gap}"));
        let parsed: Selector = selector.parse().unwrap();
        prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        prop_assert_eq!(matches(&selector, &labels), !verdicts.contains(&false), "{}", selector);
    }

    #[test]
    fn surrounding_space_never_changes_the_outcome(text in crate::testing::noise("[a-b1/=!(),<> ]|in|notin")) {
        prop_assert_eq!(text.parse::<Selector>(), format!(" {text}\r\n").parse());
    }
}
