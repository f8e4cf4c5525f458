use proptest::{collection, option, prelude::*};

use super::*;

type Parsed = (String, Vec<(String, String)>, ValueAndTimestamp);

fn parse_as(format: Format, line: &str) -> Option<Parsed> {
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let series = SeriesLine::parse_name(line.as_bytes())?;
    let (name, mut labels) = (text(series.name), Vec::new());
    let sample = series.parse_rest(format, |key, value| {
        labels.push((text(key), text(&value.unescape())));
    })?;
    Some((name, labels, sample))
}

fn parse(line: &str) -> Option<Parsed> {
    parse_as(Format::Text, line)
}

fn at(millis: i64) -> SampleTime {
    SampleTime::At(WallTime::from_millis(millis).unwrap())
}

#[test]
fn spelling_does_not_change_a_sample() {
    let sample = ValueAndTimestamp {
        value: 1500.0,
        at: SampleTime::Absent,
    };
    let expected = Some(("a:b".into(), vec![("k".into(), "v".into())], sample));
    for line in [
        r#"a:b{k="v"} 1500"#,
        "  a:b { k = \"v\" , }\t1.5e+03 \r",
        r#"a:b{k="v"}1500.0"#,
        r#"{"a:b","k"="v"} 1500"#,
        r#"{k="v","a:b"} 1500"#,
        r#"a:b{k="v"} 1500 # {trace="x"} 1 2"#,
    ] {
        assert_eq!(parse(line), expected, "{line}");
    }
}

#[test]
fn the_format_sets_the_unit_of_a_timestamp() {
    assert_eq!(
        parse("a 1 1798196533697").unwrap().2.at,
        at(1_798_196_533_697)
    );
    let format = Format::from_content_type("Application/OpenMetrics-Text; version=1.0.0");
    assert_eq!(
        parse_as(format, "a 1 1798196533.697").unwrap().2.at,
        at(1_798_196_533_697)
    );
    assert_eq!(
        parse("a -6.21355968e+10 -62135596800000").unwrap().2.at,
        SampleTime::OutOfRange
    );
}

#[test]
fn special_values_are_read_as_such() {
    assert!(parse("a NaN").unwrap().2.value.is_nan());
    assert!(parse("a +Inf").unwrap().2.value > f64::MAX);
    assert!(parse("a -Inf").unwrap().2.value < f64::MIN);
}

#[test]
fn what_is_not_a_sample_is_skipped() {
    for line in [
        "",
        "# TYPE a counter",
        "<html>",
        "a",
        "a-1",
        "1a 1",
        "a 0x1p3",
        "a 1_000",
        "a 1 2 3",
        "a 1 2.5",
        "a 1 -",
        "a 1 9223372036854775808",
        "a 1e",
        "a 1-2",
        "a .",
        "a Infinite",
        "a{k} 1",
        "a{k=v} 1",
        r#"a{k="v" 1"#,
        r#"a{k="v\"} 1"#,
        r#"a{k="v"l="w"} 1"#,
        r#"{k="v"} 1"#,
        r#"{"a","b"} 1"#,
    ] {
        assert_eq!(parse(line), None, "{line}");
    }
}

const LINE: &[u8] = br#"a:b{k="v\n","l"="w"} 1.5e3 1798196533697"#;

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_written_sample_reads_back(
        name in "[a-zA-Z_:][a-zA-Z0-9_:]{0,12}",
        labels in collection::vec(("[a-z_][a-z0-9_]{0,5}", "[an é#,{}=\"\\\\\n]{0,8}"), 0..5),
        value in proptest::num::f64::NORMAL | proptest::num::f64::ZERO,
        millis in option::of(1..4_000_000_000_000i64),
    ) {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pairs: Vec<_> = labels.iter().map(|(key, text)| format!("{key}=\"{}\"", escape(text))).collect();
        let stamp = millis.map(|millis| format!(" {millis}")).unwrap_or_default();
        let line = format!("{name}{{{}}} {value:e}{stamp}", pairs.join(","));
        let sample = ValueAndTimestamp { value, at: millis.map_or(SampleTime::Absent, at) };
        prop_assert_eq!(parse(&line), Some((name, labels, sample)));
    }

    #[test]
    fn any_bytes_in_a_line_leave_its_name_a_part_of_it(junk: Vec<u8>, at in 0..=LINE.len(), kept in 0..4usize) {
        let line = [&LINE[..at], &junk[..junk.len().min(kept)], &LINE[at..]].concat();
        for (line, format) in [(&line, Format::Text), (&line, Format::OpenMetrics), (&junk, Format::Text)] {
            if let Some(series) = SeriesLine::parse_name(line) {
                prop_assert!(memchr::memmem::find(line, series.name).is_some());
                series.parse_rest(format, |_, value| assert!(value.unescape().len() < line.len()));
            }
        }
    }

    #[test]
    fn numbers_read_as_the_standard_library_reads_them(
        value in "[+-]?([0-9.eE+-]{0,6}|[0-9]{0,22}(\\.[0-9]{0,22})?(e[+-]?[0-9]{1,3})?|(?i-u:inf|infinity|nan))",
        millis in "[+-]?[0-9]{1,20}",
    ) {
        let read = parse(&format!("a {value} {millis}")).map(|it| (it.2.value.to_string(), it.2.at));
        let time = |it| WallTime::from_millis(it).map_or(SampleTime::OutOfRange, SampleTime::At);
        let expected = value.parse::<f64>().ok().map(|it| it.to_string()).zip(millis.parse().ok().map(time));
        prop_assert!(value.is_empty() || read == expected, "{read:?}, {expected:?}");
    }

    #[test]
    fn a_carriage_return_never_changes_the_outcome(line in "a?[a1 é#,{}=\"\\\\.-]{0,14}") {
        prop_assert_eq!(parse(&line), parse(&format!("{line}\r")));
    }
}
