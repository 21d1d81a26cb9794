//! Converges large estates with three in ten calls throttled, and measures the engine's part of a sweep at rest.
//! It also measures the removal of an estate.

use std::{fs, io};

use drover_sim::{Sim, Work, estate::region, minutes};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const REGIONS: usize = 20;

/// The time of all threads on a processor, as Linux counts it.
fn cpu_seconds() -> f64 {
    let nanoseconds = |thread: io::Result<fs::DirEntry>| {
        let counts = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        counts.split(' ').next()?.parse::<f64>().ok()
    };
    fs::read_dir("/proc/self/task").expect("Linux").map(nanoseconds).sum::<Option<f64>>().expect("a count") / 1e9
}

/// CPU seconds, and the most MiB allocated beyond what there was.
fn measure(work: impl FnOnce()) -> String {
    HEAP.reset_peak_usage();
    let (before, began) = (HEAP.current_usage_as_mb(), cpu_seconds());
    work();
    format!("{:.3} s, {:.0} MiB", cpu_seconds() - began, HEAP.peak_usage_as_mb() - before)
}

fn main() {
    for fleets in [100, 1_000] {
        measure_removal(fleets);
    }
    for fleets in [1_000, 10_000] {
        measure_sweep(fleets);
    }
}

/// The figure includes the model's own work.
fn measure_removal(fleets: usize) {
    let mut sim = Sim::steady(1);
    (sim.settings.brake, sim.next_sweep) = (usize::MAX, None);
    // The brake holds a removal that would leave nothing managed.
    let anchor =
        "{apiVersion: drover/v1, kind: LaunchTemplate, metadata: {name: a}, spec: {forProvider: {keyName: a}}}";
    sim.upload("anchor.yaml", anchor);
    sim.declare_estate(fleets, REGIONS);
    sim.await_ready(2 * fleets + 1).expect("the estate converges");
    let removal = measure(|| {
        (0..REGIONS).for_each(|index| sim.remove(&format!("{}.json", region(index))));
        // No time passes in those regions by itself, and deleting a group takes some.
        for _ in 0..30 {
            sim.run_for(minutes(1));
            let now = sim.now();
            sim.state().elsewhere.values_mut().for_each(|region| region.tick(now));
        }
    });
    assert_eq!(sim.keys().len(), 1);
    println!("{fleets} fleets: their removal {removal}");
}

fn measure_sweep(fleets: usize) {
    let mut sim = Sim::new(1);
    sim.state().faults.crowded = 0.3;
    sim.declare_estate(fleets, REGIONS);
    let took = sim.await_ready(2 * fleets).expect("the estate converges");
    sim.state().faults.crowded = 0.0;
    sim.next_sweep = None;
    sim.run_for(minutes(20));

    let start = measure(|| drop(sim.with(async |engine| engine.sweep(jiff::Timestamp::MAX).await)));
    let Some(Work::Sweep(slice)) = sim.state().messages.pop_first().map(|(_, message)| message.work) else {
        panic!("the sweep queued no slice");
    };
    let slice = measure(|| {
        assert_eq!(sim.with(async |it| it.sweep_slice(&slice, jiff::Timestamp::MAX).await).unwrap().queued, 0)
    });
    println!("{fleets} fleets: ready in {took} simulated minutes; a sweep's start {start}; one slice {slice}");
}
