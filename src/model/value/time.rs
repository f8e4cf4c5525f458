//! Wall-clock time and durations, as Kubernetes writes them.

use std::{
    fmt,
    num::NonZeroU64,
    ops::{Add, Sub},
    str::FromStr,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A reading of some machine's clock, to the millisecond, between 1970 and 9999.
///
/// Clocks drift: compare two only when they come from the same machine.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WallTime(
    /// One more than the milliseconds, so that the several optional times of each pod take no extra room.
    NonZeroU64,
);

impl Default for WallTime {
    fn default() -> Self {
        Self::from_unix_millis(0)
    }
}

impl fmt::Debug for WallTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WallTime({})", self.unix_millis())
    }
}

impl WallTime {
    fn from_unix_millis(millis: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add(millis))
    }

    pub fn unix_millis(self) -> u64 {
        self.0.get() - 1
    }

    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// `None` for what cannot be a real moment, such as the year 1 that Go sends for "unset".
    pub fn from_millis(millis: i64) -> Option<Self> {
        let real = 1..=Timestamp::MAX.as_millisecond();
        real.contains(&millis)
            .then_some(Self::from_unix_millis(millis.unsigned_abs()))
    }

    pub fn from_seconds(seconds: f64) -> Option<Self> {
        #[expect(
            clippy::cast_possible_truncation,
            reason = "saturates, then fails the range check"
        )]
        Self::from_millis((seconds * 1e3).round() as i64)
    }

    /// The API stores times this way.
    pub fn truncate_to_seconds(self) -> Self {
        Self::from_unix_millis(self.unix_millis() - self.unix_millis() % 1000)
    }

    /// The time until the clock next shows a multiple of `period`.
    pub fn until_multiple_of(self, period: Duration) -> Duration {
        let period = u64::try_from(period.as_millis()).unwrap_or(u64::MAX).max(1);
        Duration::from_millis(period - self.unix_millis() % period)
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.unix_millis().saturating_sub(earlier.unix_millis()))
    }
}

impl Add<Duration> for WallTime {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        let millis = i64::try_from(u128::from(self.unix_millis()) + time.as_millis()).ok();
        millis.and_then(Self::from_millis).unwrap_or(self)
    }
}

/// Saturates at 1970.
impl Sub<Duration> for WallTime {
    type Output = Self;

    fn sub(self, time: Duration) -> Self {
        Self::from_unix_millis(
            self.unix_millis()
                .saturating_sub(time.as_millis().try_into().unwrap_or(u64::MAX)),
        )
    }
}

impl From<Timestamp> for WallTime {
    fn from(time: Timestamp) -> Self {
        Self::from_unix_millis(time.as_millisecond().max(0).unsigned_abs())
    }
}

/// RFC 3339, in UTC and whole seconds.
impl fmt::Display for WallTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Timestamp::from_second((self.unix_millis() / 1000).cast_signed());
        time.map_err(|_| fmt::Error)?.fmt(f)
    }
}

impl Serialize for WallTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The API server accepts times that are out of range here, such as the end of 9999. They read as
/// 1970, since an error would cost the whole list that the object came in.
impl<'de> Deserialize<'de> for WallTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?
            .parse::<Timestamp>()
            .map_or(Self::default(), Self::from))
    }
}

/// Prints a duration as Go does, to the millisecond: `900ms`, `15.015s`, `1m0s`.
#[derive(Clone, Copy, Debug)]
pub struct GoDuration(pub Duration);

impl GoDuration {
    pub fn truncated_to_seconds(duration: Duration) -> Self {
        Self(Duration::from_secs(duration.as_secs()))
    }
}

impl FromStr for GoDuration {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        const LONGEST: SignedDuration = SignedDuration::from_hours(24);
        let text = text.trim().to_lowercase();
        let parsed = if text == "0" {
            Ok(SignedDuration::ZERO)
        } else {
            text.parse()
        };
        let parsed =
            parsed.map_err(|_| "expected a number and a unit, such as 500ms, 15s or 1m30s")?;
        let in_range = parsed.try_into().ok().filter(|_| parsed <= LONGEST);
        in_range.map(Self).ok_or("must be between 0s and 24h")
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, millis) = (self.0.as_secs(), self.0.subsec_millis());
        match seconds {
            0 if millis > 0 => return write!(f, "{millis}ms"),
            0..60 => {}
            60..3600 => write!(f, "{}m", seconds / 60)?,
            _ => write!(f, "{}h{}m", seconds / 3600, seconds / 60 % 60)?,
        }
        let seconds = seconds % 60;
        match millis {
            0 => write!(f, "{seconds}s"),
            _ if millis % 100 == 0 => write!(f, "{seconds}.{}s", millis / 100),
            _ if millis % 10 == 0 => write!(f, "{seconds}.{:02}s", millis / 10),
            _ => write!(f, "{seconds}.{millis:03}s"),
        }
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_print_as_in_go() {
        for (millis, text) in [
            (0, "0s"),
            (900, "900ms"),
            (15_015, "15.015s"),
            (10_050, "10.05s"),
            (1_500, "1.5s"),
            (60_000, "1m0s"),
            (3_723_000, "1h2m3s"),
        ] {
            assert_eq!(GoDuration(Duration::from_millis(millis)).to_string(), text);
        }
    }

    #[test]
    fn times_print_in_whole_seconds() {
        let time = WallTime::from_millis(1_798_196_533_697).unwrap();
        assert_eq!(time.to_string(), "2026-12-25T11:02:13Z");
    }

    #[test]
    fn any_time_in_an_object_decodes() {
        for text in [
            "9999-12-31T23:59:59Z",
            "0001-01-01T00:00:00Z",
            "10000-01-01T00:00:00Z",
        ] {
            assert_eq!(
                serde_json::from_value::<WallTime>(text.into()).unwrap(),
                WallTime::default()
            );
        }
    }

    #[test]
    fn impossible_times_are_unknown() {
        for seconds in [-6.213_559_68e10, 0.0, 1e300, f64::NAN, f64::INFINITY] {
            assert_eq!(WallTime::from_seconds(seconds), None, "{seconds}");
        }
    }
}
