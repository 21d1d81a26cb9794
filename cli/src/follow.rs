//! Live progress: spinners on a terminal, and elsewhere a line for each change.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use console::style;
use drover_model::{Declaration, Generation, Phase, RollProgress};
use drover_reconcile::ledger::{Record, Stored};
use drover_spec::Key;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::{args::Format, output};

/// More than this would scroll off the screen.
const MOST_SPINNERS: usize = 15;

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line without breaking the spinners.
pub fn interject(line: String) {
    SCREEN.suspend(|| output::progress(line));
}

/// Where a resource stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub phase: Phase,
    pub message: String,
    /// Of a roll that is under way.
    rollout: Option<RollProgress>,
    /// So that an edit which is applied at once still shows.
    generation: Generation,
}

pub type Standings = BTreeMap<Key, Standing>;

impl Standing {
    pub fn new(phase: Phase, message: &str) -> Self {
        Self { phase, message: message.into(), rollout: None, generation: Generation::default() }
    }

    pub fn of(declaration: &Stored<Declaration>, record: Option<&Record>) -> Self {
        match record.filter(|record| record.about == declaration.version) {
            Some(record) => {
                let condition = record.status.headline().filter(|condition| !condition.message.is_empty());
                let message = condition.map(|it| format!("{}: {}", it.reason, it.message)).unwrap_or_default();
                Self {
                    phase: record.phase,
                    message: message.trim_start_matches("Stalled: ").into(),
                    rollout: record.status.rollout.filter(|it| !it.stage.has_ended()),
                    generation: declaration.generation,
                }
            }
            None => Self::new(Phase::Working, "queued"),
        }
    }

    pub fn is_moving(&self) -> bool {
        matches!(self.phase, Phase::Working | Phase::Waiting)
    }

    pub fn line(&self, key: &Key, width: usize, for_stderr: bool) -> String {
        let phase = if for_stderr { output::phase(self.phase).for_stderr() } else { output::phase(self.phase) };
        let bar = self.rollout.map(|it| bar(it, for_stderr) + "  ").unwrap_or_default();
        format!("{:<width$}  {phase}  {bar}{}", key.to_string(), output::plain(&self.message)).trim_end().into()
    }
}

/// New and ready, pending, and outdated capacity. Each has a shape of its own, for where there is no colour.
fn bar(RollProgress { ready, updated, pending, outdated, desired, .. }: RollProgress, for_stderr: bool) -> String {
    const LENGTH: u64 = 16;
    let total = u64::from((updated + pending + outdated).0.max(1));
    let [first, second] = [updated, updated + pending].map(|units| (u64::from(units.0) * LENGTH).div_ceil(total));
    let part = |shape: &str, length: u64| {
        let part = style(shape.repeat(length as usize));
        if for_stderr { part.for_stderr() } else { part }
    };
    format!(
        "{}{}{} {ready}/{desired} ready: {updated} new, {pending} pending, {outdated} outdated",
        part("█", first).green(),
        part("▒", second - first).cyan(),
        part("░", LENGTH - second).dim()
    )
}

pub fn width(standings: &Standings) -> usize {
    standings.keys().map(|key| key.to_string().len()).max().unwrap_or(0)
}

/// The final word of a command that followed resources.
pub fn summarise(standings: &Standings, format: Format) {
    if format == Format::Json {
        let row =
            |(key, it): (&Key, &Standing)| serde_json::json!({"key": key, "phase": it.phase, "message": it.message});
        return output::json(&serde_json::json!({"resources": standings.iter().map(row).collect::<Vec<_>>()}));
    }
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    standings.values().for_each(|it| *counts.entry(format!("{:?}", it.phase).to_lowercase()).or_default() += 1);
    let counts: Vec<_> = counts.iter().map(|(phase, count)| format!("{count} {phase}")).collect();
    output::result(if counts.is_empty() { "Nothing is managed.".into() } else { format!("{}.", counts.join(", ")) });
}

#[derive(Default)]
pub struct Board {
    shown: Standings,
    spinners: BTreeMap<Key, ProgressBar>,
}

impl Board {
    pub fn show(&mut self, standings: &Standings) {
        let width = width(standings);
        for (key, standing) in standings.iter().filter(|(key, standing)| self.shown.get(key) != Some(standing)) {
            let line = standing.line(key, width, true);
            if !standing.is_moving() || SCREEN.is_hidden() {
                self.spinners.remove(key).inspect(|spinner| spinner.finish_and_clear());
                interject(line);
            } else if self.spinners.len() < MOST_SPINNERS || self.spinners.contains_key(key) {
                self.spinners.entry(key.clone()).or_insert_with(spinner).set_message(line);
            }
        }
        self.shown = standings.clone();
    }
}

fn spinner() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").unwrap_or(ProgressStyle::default_spinner());
    let spinner =
        SCREEN.add(ProgressBar::new_spinner().with_style(style).with_finish(indicatif::ProgressFinish::AndLeave));
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}
