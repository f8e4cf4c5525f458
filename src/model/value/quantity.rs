//! Kubernetes quantities (`250m`, `1.5Gi`, `1e3`), held exactly.

use std::{
    fmt,
    ops::{Div, Rem},
    str::FromStr,
};

const NANOS_PER_UNIT: i128 = 1_000_000_000;
/// Each is a thousand times the one before.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Each is 1,024 times the one before.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A number of billionths. As in Kubernetes, anything finer is rounded away from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("expected a number, such as 250m, 2 or 1.5Gi")]
    NotANumber,
    #[error("unknown suffix: use n, u, m, k, M, G, T, P, E, or Ki, Mi, Gi, Ti, Pi, Ei")]
    UnknownSuffix,
    #[error("too large")]
    TooLarge,
}

impl Quantity {
    pub const MAX: Self = Self(i128::MAX);

    pub fn from_nanos(nanos: i128) -> Self {
        Self(nanos)
    }

    pub fn from_units(units: u64) -> Self {
        Self(i128::from(units) * NANOS_PER_UNIT)
    }

    pub fn nanos(self) -> i128 {
        self.0
    }

    /// Rounds to a thousandth, or to four digits if that is finer. `None` when it does not fit.
    pub fn from_float(value: f64) -> Option<Self> {
        let text = if value.abs() >= 1.0 {
            format!("{value:.3}")
        } else {
            format!("{value:.3e}")
        };
        text.parse().ok()
    }

    /// A finite number as a quantity. Sizes beyond the suffixes are written with an exponent.
    pub fn format_float(value: f64) -> String {
        let has_suffix = value == 0.0 || (1e-6..1e15).contains(&value.abs());
        Self::from_float(value)
            .filter(|_| has_suffix)
            .map_or_else(|| format!("{value:e}"), |it| it.to_string())
    }

    /// Prints with `Ki`, `Mi` and so on, where Kubernetes would.
    pub fn display_binary(self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let units = self.0 / NANOS_PER_UNIT;
            if units.abs() < 1024 || self.0 % NANOS_PER_UNIT != 0 {
                return write!(f, "{self}");
            }
            fmt::Display::fmt(&SuffixedNumber::new(units, 1024, &BINARY_SUFFIXES), f)
        })
    }
}

/// Prints an integer with the largest decimal suffix that keeps it exact.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        SuffixedNumber::new(self.0, 1000, &DECIMAL_SUFFIXES).fmt(f)
    }
}

/// A whole number with the largest suffix that keeps it exact. Usage is served this way without
/// becoming a [`Quantity`], whose width makes division slow.
pub struct SuffixedNumber<N = u64> {
    pub number: N,
    pub suffix: &'static str,
}

impl SuffixedNumber {
    pub fn from_nanos(nanos: u64) -> Self {
        Self::new(nanos, 1000, &DECIMAL_SUFFIXES)
    }

    /// Matches what [`Quantity::display_binary`] prints.
    pub fn from_bytes(bytes: u64) -> Self {
        if bytes < 1024 {
            Self::new(bytes, 1000, &["", "k"])
        } else {
            Self::new(bytes, 1024, &BINARY_SUFFIXES)
        }
    }
}

impl<N: Copy + Default + PartialEq + Div<Output = N> + Rem<Output = N>> SuffixedNumber<N> {
    #[inline]
    fn new(mut number: N, base: N, suffixes: &[&'static str]) -> Self {
        if number == N::default() {
            return Self { number, suffix: "" };
        }
        let mut step = 0;
        while step + 1 < suffixes.len() && number % base == N::default() {
            number = number / base;
            step += 1;
        }
        let suffix = suffixes[step];
        Self { number, suffix }
    }
}

impl<N: itoa::Integer> fmt::Display for SuffixedNumber<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(itoa::Buffer::new().format(self.number))?;
        f.write_str(self.suffix)
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(QuantityError::NotANumber);
        }
        let scale = SuffixMultiplier::parse(suffix).ok_or(QuantityError::UnknownSuffix)?;
        let nanos = scale
            .to_nanos(whole, fraction.trim_end_matches('0'))
            .ok_or(QuantityError::TooLarge)?;
        Ok(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

struct SuffixMultiplier {
    factor: u128,
    power_of_ten: i64,
}

impl SuffixMultiplier {
    fn parse(suffix: &str) -> Option<Self> {
        let step_in = |suffixes: &[&str]| {
            (0u32..)
                .zip(suffixes)
                .find_map(|(step, known)| (*known == suffix).then_some(step))
        };
        let (factor, power_of_ten) = if let Some(step) = step_in(&DECIMAL_SUFFIXES) {
            (1, i64::from(step) * 3 - 9)
        } else if let Some(step) = step_in(&BINARY_SUFFIXES) {
            (1024u128.pow(step), 0)
        } else {
            (
                1,
                suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
            )
        };
        Some(Self {
            factor,
            power_of_ten,
        })
    }

    fn to_nanos(&self, whole: &str, fraction: &str) -> Option<i128> {
        let digits = || (whole.bytes().chain(fraction.bytes())).map(|it| u128::from(it - b'0'));
        let count = whole.len() + fraction.len();
        let power = self.power_of_ten + 9 - i64::try_from(fraction.len()).ok()?;
        let ten_to = |power: usize| 10u128.checked_pow(power.try_into().ok()?);

        // Long multiplication of the digits below a billionth, of which there may be any number.
        let below = usize::try_from(-power).unwrap_or(0);
        let (mut carry, mut is_inexact) = (0, false);
        for digit in digits().rev().take(below) {
            let product = digit * self.factor + carry;
            (carry, is_inexact) = (product / 10, is_inexact || !product.is_multiple_of(10));
        }
        let carry = carry + u128::from(is_inexact);
        let leading_zeros = ten_to(below.saturating_sub(count)).unwrap_or(u128::MAX);

        let above = (digits().take(count.saturating_sub(below)))
            .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
        let mantissa =
            (above.checked_mul(self.factor)?).checked_add(carry.div_ceil(leading_zeros))?;
        if mantissa == 0 {
            return Some(0);
        }
        let shift = ten_to(usize::try_from(power).unwrap_or(0))?;
        mantissa.checked_mul(shift)?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn decimal_form_takes_the_largest_exact_suffix() {
        for (given, printed) in [
            ("0.001234567", "1234567n"),
            ("0.0015", "1500u"),
            (" .25 ", "250m"),
            ("2000m", "2"),
            ("-0", "0"),
            ("1e3", "1k"),
            ("+12E-1", "1200m"),
            ("1E", "1E"),
            ("1e-999", "1n"),
            ("-1.5n", "-2n"),
            ("666666666666666666666666666666666666665e-235", "1n"),
            ("0.3333333333333333333333333333333333333333", "333333334n"),
            (
                "0.33333333333333333333333333333333Gi",
                "357913941333333334n",
            ),
        ] {
            assert_eq!(parse(given).to_string(), printed, "{given}");
        }
    }

    #[test]
    fn binary_form_falls_back_to_decimal_below_1024() {
        for (given, printed) in [
            ("278528", "272Ki"),
            ("1.5Gi", "1536Mi"),
            ("1025", "1025"),
            ("1000", "1k"),
            ("2000", "2000"),
            ("0", "0"),
        ] {
            assert_eq!(
                parse(given).display_binary().to_string(),
                printed,
                "{given}"
            );
        }
    }

    #[test]
    fn floats_keep_their_size() {
        for (value, printed) in [
            (0.0, "0"),
            (0.539, "539m"),
            (100.0 / 3.0, "33333m"),
            (-2500.0, "-2500"),
            (0.000_012_345_6, "12350n"),
            (1.5e-12, "1.5e-12"),
            (3e12, "3T"),
            (1e300, "1e300"),
        ] {
            assert_eq!(Quantity::format_float(value), printed);
        }
    }

    #[test]
    fn nonsense_is_refused_by_name() {
        use QuantityError::*;
        for (given, error) in [
            ("", NotANumber),
            (".", NotANumber),
            ("1.2.3", NotANumber),
            ("--1", NotANumber),
            ("1GB", UnknownSuffix),
            ("1e", UnknownSuffix),
            ("1e99", TooLarge),
        ] {
            assert_eq!(given.parse::<Quantity>(), Err(error), "{given}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn both_forms_read_back_exactly(mantissa: i32, tens in 0..19u32, twos in 0..30u32) {
            let quantity = Quantity(i128::from(mantissa) * 10i128.pow(tens) * (1 << twos));
            prop_assert_eq!(parse(&quantity.to_string()), quantity);
            prop_assert_eq!(parse(&quantity.display_binary().to_string()), quantity);
        }

        #[test]
        fn usage_prints_as_its_quantity_does(mantissa in 0..2100u64, tens in 0..8u32, twos in 0..25u32) {
            for amount in [mantissa, mantissa * 10u64.pow(tens) * (1 << twos)] {
                let (cpu, memory) = (Quantity(amount.into()), Quantity::from_units(amount));
                prop_assert_eq!(SuffixedNumber::from_nanos(amount).to_string(), cpu.to_string());
                prop_assert_eq!(SuffixedNumber::from_bytes(amount).to_string(), memory.display_binary().to_string());
            }
        }

        #[test]
        fn a_fraction_is_scaled_before_it_is_rounded(whole: u16, thousandths in 0..1000i128) {
            let expected = (i128::from(whole) * 1000 + thousandths) * (1 << 30) * 1_000_000;
            prop_assert_eq!(parse(&format!("{whole}.{thousandths:03}Gi")).nanos(), expected);
        }

        #[test]
        fn any_text_means_the_same_with_space_around_it(text in crate::testing::noise("[0-9.eEinKm+-]")) {
            prop_assert_eq!(text.parse::<Quantity>(), format!(" {text}\r\n").parse());
        }

        #[test]
        fn whatever_parses_prints_as_itself(text in "[-+]?[0-9.]{0,45}([eE][-+]?[0-9]{1,11}|[a-zA-Zé]{0,2})") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert_eq!(parse(&quantity.to_string()), quantity);
            }
        }
    }
}
