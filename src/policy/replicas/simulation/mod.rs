//! Speed must not make scaling wilder: the policy on every sample, against the HPA's rules every
//! 15 s, in simulated time.

mod plot;
mod scenario;
mod world;

use std::{env, fs, path::Path, sync::LazyLock};

use self::{
    scenario::{POD, Scenario},
    world::State,
};
use super::Cadence;

const HPA_PERIOD: u32 = 15;

static TRIALS: LazyLock<[Trial; 5]> = LazyLock::new(|| {
    [
        Scenario::step(),
        Scenario::ramp(),
        Scenario::spike(),
        Scenario::plateau(),
        Scenario::slow_start(),
    ]
    .map(Trial::of)
});

struct Trial {
    scenario: Scenario,
    autoscaler: Runs,
    /// A run for each second at which the HPA's period can begin.
    hpa: Runs,
}

struct Runs {
    states: Vec<Vec<State>>,
    /// Seconds in which the Ready pods were further above their target than the tolerance.
    under_capacity: f64,
    replica_seconds: f64,
    changes_of_direction: f64,
}

impl Trial {
    fn of(scenario: Scenario) -> Self {
        let hpa = |phase| world::run(&scenario, Cadence::Hpa, |it| it % HPA_PERIOD == phase);
        let autoscaler = world::run(&scenario, Cadence::EverySample, |_| true);
        Self {
            autoscaler: Runs::of(&scenario, vec![autoscaler]),
            hpa: Runs::of(&scenario, (0..HPA_PERIOD).map(hpa).collect()),
            scenario,
        }
    }

    /// One figure, of the `Autoscaler` and of the HPA.
    fn both(&self, figure: impl Fn(&Runs) -> f64) -> (f64, f64) {
        (figure(&self.autoscaler), figure(&self.hpa))
    }

    /// Its row in the manual's table.
    fn row(&self) -> String {
        let Self {
            scenario,
            autoscaler: ours,
            hpa,
        } = self;
        format!(
            "| {} | {:.0} / {:.1} | {:.0} / {:.0} | {:.0} / {:.1} |",
            scenario.name,
            ours.under_capacity,
            hpa.under_capacity,
            ours.replica_seconds,
            hpa.replica_seconds,
            ours.changes_of_direction,
            hpa.changes_of_direction,
        )
    }
}

impl Runs {
    fn of(scenario: &Scenario, states: Vec<Vec<State>>) -> Self {
        let mean_of = |figure: &dyn Fn(&[State]) -> u32| mean(states.iter().map(|it| figure(it)));
        let is_short = |(state, load): (&State, &u32)| *load > state.ready * POD * 11 / 10;
        Self {
            under_capacity: mean_of(&|run| {
                run.iter()
                    .zip(&scenario.load)
                    .map(is_short)
                    .map(u32::from)
                    .sum()
            }),
            replica_seconds: mean_of(&|run| run.iter().map(|it| it.replicas).sum()),
            changes_of_direction: mean_of(&changes_of_direction),
            states,
        }
    }
}

fn changes_of_direction(run: &[State]) -> u32 {
    let moves = run.windows(2).map(|it| it[1].replicas.cmp(&it[0].replicas));
    let moves: Vec<_> = moves.filter(|it| it.is_ne()).collect();
    moves.windows(2).map(|it| u32::from(it[0] != it[1])).sum()
}

fn mean(values: impl Iterator<Item = u32>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), it| {
        (sum + f64::from(it), count + 1.0)
    });
    sum / count
}

#[test]
fn it_is_never_longer_under_capacity() {
    for trial in &*TRIALS {
        let (ours, hpa) = trial.both(|it| it.under_capacity);
        assert!(ours <= hpa, "{}", trial.row());
    }
}

#[test]
fn it_catches_up_sooner_on_the_step_and_the_ramp() {
    let [step, ramp, ..] = &*TRIALS;
    for trial in [step, ramp] {
        let (ours, hpa) = trial.both(|it| it.under_capacity);
        assert!(ours < hpa, "{}", trial.row());
    }
}

#[test]
fn the_warm_up_does_not_put_it_behind_whenever_pods_become_ready() {
    for start_up in [1, 10, 15, 20] {
        let trial = Trial::of(Scenario {
            start_up,
            ..Scenario::step()
        });
        let (ours, hpa) = trial.both(|it| it.under_capacity);
        assert!(ours <= hpa, "{start_up} s to start: {}", trial.row());
    }
}

#[test]
fn it_costs_at_most_a_tenth_more() {
    for trial in &*TRIALS {
        let (ours, hpa) = trial.both(|it| it.replica_seconds);
        assert!(ours <= hpa * 1.1, "{}", trial.row());
    }
}

#[test]
fn it_changes_direction_no_more_often_on_the_plateau() {
    let [.., plateau, _] = &*TRIALS;
    let (ours, hpa) = plateau.both(|it| it.changes_of_direction);
    assert!(ours <= hpa, "{}", plateau.row());
}

#[test]
fn the_manual_has_the_current_plot_and_figures() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let (file, plot) = (docs.join("scaling.svg"), plot::svg(&*TRIALS).to_string());
    if env::var_os("UPDATE_PLOT").is_some() {
        fs::write(&file, &plot).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == plot,
        "docs/scaling.svg is out of date: run this test with UPDATE_PLOT=1"
    );
    let table = TRIALS.each_ref().map(Trial::row).join("\n");
    let manual = fs::read_to_string(docs.join("autoscaler.md")).unwrap();
    assert!(
        manual.contains(&table),
        "docs/autoscaler.md should have:\n{table}"
    );
}
