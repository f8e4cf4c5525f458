//! Checks in simulated time that evaluating every sample scales no more erratically than the HPA's
//! rules do every 15 s.

mod accelerated;
mod plot;
mod scenario;
mod workload;

use std::{env, fs, path::Path, sync::LazyLock};

use self::{
    scenario::{POD_TARGET, Scenario},
    workload::WorkloadState,
};
use super::EvaluationMode;

const HPA_PERIOD: u32 = 15;

static COMPARISONS: LazyLock<[HpaComparison; 5]> = LazyLock::new(|| {
    [
        Scenario::step(),
        Scenario::ramp(),
        Scenario::spike(),
        Scenario::plateau(),
        Scenario::slow_start(),
    ]
    .map(HpaComparison::run)
});

struct HpaComparison {
    scenario: Scenario,
    autoscaler: RunStatistics,
    /// A run for each second at which the HPA's period can begin.
    hpa: RunStatistics,
}

struct RunStatistics {
    states: Vec<Vec<WorkloadState>>,
    /// Seconds in which the Ready pods were further above their target than the tolerance.
    under_capacity: f64,
    replica_seconds: f64,
    changes_of_direction: f64,
}

impl HpaComparison {
    fn run(scenario: Scenario) -> Self {
        let hpa = |phase| {
            workload::simulate(&scenario, EvaluationMode::Hpa, |it| {
                it % HPA_PERIOD == phase
            })
        };
        let autoscaler = workload::simulate(&scenario, EvaluationMode::EverySample, |_| true);
        Self {
            autoscaler: RunStatistics::from_runs(&scenario, vec![autoscaler]),
            hpa: RunStatistics::from_runs(&scenario, (0..HPA_PERIOD).map(hpa).collect()),
            scenario,
        }
    }

    /// Returns one figure for the `Autoscaler` and for the HPA.
    fn ours_and_hpa(&self, figure: impl Fn(&RunStatistics) -> f64) -> (f64, f64) {
        (figure(&self.autoscaler), figure(&self.hpa))
    }

    /// The row for the table in `docs/reference/autoscaler.md`.
    fn table_row(&self) -> String {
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

impl RunStatistics {
    fn from_runs(scenario: &Scenario, states: Vec<Vec<WorkloadState>>) -> Self {
        let mean_of =
            |figure: &dyn Fn(&[WorkloadState]) -> u32| mean(states.iter().map(|it| figure(it)));
        let is_short =
            |(state, load): (&WorkloadState, &u32)| *load > state.ready * POD_TARGET * 11 / 10;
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

fn changes_of_direction(run: &[WorkloadState]) -> u32 {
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
    for comparison in &*COMPARISONS {
        let (ours, hpa) = comparison.ours_and_hpa(|it| it.under_capacity);
        assert!(ours <= hpa, "{}", comparison.table_row());
    }
}

#[test]
fn it_catches_up_sooner_on_the_step_and_the_ramp() {
    let [step, ramp, ..] = &*COMPARISONS;
    for comparison in [step, ramp] {
        let (ours, hpa) = comparison.ours_and_hpa(|it| it.under_capacity);
        assert!(ours < hpa, "{}", comparison.table_row());
    }
}

#[test]
fn the_warm_up_does_not_put_it_behind_whenever_pods_become_ready() {
    for start_up in [1, 10, 15, 20] {
        let comparison = HpaComparison::run(Scenario {
            start_up,
            ..Scenario::step()
        });
        let (ours, hpa) = comparison.ours_and_hpa(|it| it.under_capacity);
        assert!(
            ours <= hpa,
            "{start_up} s to start: {}",
            comparison.table_row()
        );
    }
}

#[test]
fn it_costs_at_most_a_tenth_more() {
    for comparison in &*COMPARISONS {
        let (ours, hpa) = comparison.ours_and_hpa(|it| it.replica_seconds);
        assert!(ours <= hpa * 1.1, "{}", comparison.table_row());
    }
}

#[test]
fn it_changes_direction_no_more_often_on_the_plateau() {
    let [.., plateau, _] = &*COMPARISONS;
    let (ours, hpa) = plateau.ours_and_hpa(|it| it.changes_of_direction);
    assert!(ours <= hpa, "{}", plateau.table_row());
}

#[test]
fn the_manual_has_the_current_plot_and_figures() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference");
    let (file, plot) = (
        docs.join("scaling.svg"),
        plot::render_svg(&*COMPARISONS).to_string(),
    );
    if env::var_os("UPDATE_PLOT").is_some() {
        fs::write(&file, &plot).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == plot,
        "docs/reference/scaling.svg is out of date: run this test with UPDATE_PLOT=1"
    );
    let table = COMPARISONS
        .each_ref()
        .map(HpaComparison::table_row)
        .join("\n");
    let manual = fs::read_to_string(docs.join("autoscaler.md")).unwrap();
    assert!(
        manual.contains(&table),
        "docs/reference/autoscaler.md should have:\n{table}"
    );
}
