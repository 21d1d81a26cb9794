//! `DROVER_SEEDS=5000..6000` chooses other seeds, and `DROVER_SEEDS=17` replays one.

use std::{
    io::{self, Write},
    iter,
    ops::Range,
    panic::catch_unwind,
    sync::Mutex,
    thread,
};

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("DROVER_SEEDS") else { return 0..1_000 };
    let number = |text: &str| text.parse::<u64>().expect("DROVER_SEEDS is N or N..M");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(start, end)| number(start)..number(end))
}

#[test]
fn the_cloud_ends_at_the_spec_whatever_goes_wrong() {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let play = |seed| match catch_unwind(|| drover_sim::chaos::play(seed)) {
        Ok(verdict) => verdict.err().map(|cause| (seed, cause)),
        Err(_) => Some((seed, "it panicked".into())),
    };
    // A long run tells of each failure at once, past the test runner's capture.
    let announce = |(seed, _): &(u64, String)| drop(writeln!(io::stderr(), "seed {seed} failed"));
    // Some sorts of story take far longer than others, so each thread takes the next seed when it is free.
    let unplayed = Mutex::new(seeds());
    let next_seed = || unplayed.lock().unwrap().next();
    let mut failures: Vec<_> = thread::scope(|scope| {
        let player =
            |_| scope.spawn(|| iter::from_fn(next_seed).filter_map(play).inspect(announce).collect::<Vec<_>>());
        (0..threads).map(player).collect::<Vec<_>>().into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    failures.sort();
    if let Some((seed, cause)) = failures.first() {
        let summary: Vec<_> = failures
            .iter()
            .take(20)
            .map(|(seed, cause)| format!("{seed}: {:.150}", cause.lines().next().unwrap_or("")))
            .collect();
        panic!(
            "{} seeds failed:\n{}\n\nReplay the first with `make sim SEEDS={seed}`.\n{cause}",
            failures.len(),
            summary.join("\n")
        );
    }
}
