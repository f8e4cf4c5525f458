//! The load patterns that both autoscalers are tested against.

use std::iter;

/// One pod's target. Loads are in thousandths of it.
pub const POD_TARGET: u32 = 1000;

const USUAL_START_UP: u32 = 5;
const PLATEAU_SEED: u64 = 1;

pub struct Scenario {
    pub name: &'static str,
    /// The load in each second.
    pub load: Vec<u32>,
    /// The count at the start, which suits the load then.
    pub replicas: u32,
    /// Seconds from a pod's creation until it is Ready.
    pub start_up: u32,
}

impl Scenario {
    pub fn step() -> Self {
        Self::new("Step", 4, 720, |second| match second {
            60..300 => 16 * POD_TARGET,
            _ => 4 * POD_TARGET,
        })
    }

    pub fn ramp() -> Self {
        Self::new("Ramp", 4, 480, |second| {
            4 * POD_TARGET + 20 * POD_TARGET * (second.clamp(60, 360) - 60) / 300
        })
    }

    pub fn spike() -> Self {
        Self::new("Spike", 4, 480, |second| match second {
            60 => 20 * POD_TARGET,
            _ => 4 * POD_TARGET,
        })
    }

    /// Ten pods' worth for two hours, with a standard deviation of one.
    pub fn plateau() -> Self {
        let mut random = random_numbers(PLATEAU_SEED);
        // The sum of twelve uniform draws is nearly normal, and the same on every platform.
        Self::new("Noisy plateau", 10, 7200, |_| {
            4 * POD_TARGET
                + random
                    .by_ref()
                    .take(12)
                    .map(|it| it % POD_TARGET)
                    .sum::<u32>()
        })
    }

    pub fn slow_start() -> Self {
        Self {
            name: "Step, 60 s to start",
            start_up: 60,
            ..Self::step()
        }
    }

    fn new(name: &'static str, replicas: u32, seconds: u32, load: impl FnMut(u32) -> u32) -> Self {
        Self {
            name,
            load: (0..seconds).map(load).collect(),
            replicas,
            start_up: USUAL_START_UP,
        }
    }
}

/// The high halves of Knuth's linear congruential generator.
pub fn random_numbers(mut state: u64) -> impl Iterator<Item = u32> {
    iter::repeat_with(move || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 32) as u32
    })
}
