//! The engine in the foreground. This loop stands in for the queues, the bucket's events and the schedule.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use drover_model::{Declaration, Hint, Home, Phase, Settings};
use drover_reconcile::{
    Engine,
    ledger::{Reading, Record, Stored},
};
use drover_spec::Key;
use jiff::SignedDuration;

use super::Exit;
use crate::{
    EmbeddedStore,
    args::Global,
    files,
    follow::{self, Board, Standing, Standings},
    local::Local,
    output,
};

const BATCH: usize = 50;
const PASS: SignedDuration = SignedDuration::from_mins(15);
const TICK: Duration = Duration::from_millis(100);
const RESCAN: Duration = Duration::from_secs(2);
const HOOKS: Duration = Duration::from_secs(2);
const SWEEP: Duration = Duration::from_secs(30);

/// How long AWS may go on showing, say, the interface of an instance that has just been deleted.
const LINGERING: Duration = Duration::from_secs(30);

struct Runner {
    engine: Engine,
    local: Arc<Local>,
    board: Board,
    standings: Standings,
    /// The groups that have drover's hooks, and when they were last polled.
    hooked: Vec<Key>,
    polled: Instant,
    was_awaited: bool,
}

pub async fn run(global: &Global, paths: &[PathBuf], once: bool, prune: bool, state: Option<PathBuf>) -> Result<Exit> {
    let files = files::collect(paths)?;
    let files = if prune { files } else { files::at_least_one(files)? };
    let account = global.account(&files::parse(&files)?).await?;
    let store = Arc::new(EmbeddedStore::open(&state.unwrap_or(global.default_state()))?);
    // Files that are read once can't be in the middle of a move.
    let grace = prune.then_some(if once { SignedDuration::ZERO } else { Settings::GRACE });
    let (engine, local) = global.local_engine(&account, store, Home::Run, grace);
    engine.ledger.restart().await?;
    local.set_files(files);

    let mut runner = Runner {
        engine,
        local,
        board: Board::default(),
        standings: Standings::new(),
        hooked: Vec::new(),
        polled: Instant::now(),
        was_awaited: false,
    };
    let work = async {
        runner.start().await?;
        if once { runner.until_settled().await } else { runner.forever(paths).await }
    };
    let exit = tokio::select! {
        exit = work => exit?,
        // Any await may be the last, so there is nothing to wind down.
        () = interrupted() => if once { Exit::Failed } else { Exit::Done },
    };
    drop(runner.board);
    for key in &runner.hooked {
        output::warning(format!(
            "nothing works the hooks of {key} from now on, so its instances will wait there and get the default result; \
             deploy drover, or keep `drover run` running"
        ));
    }
    follow::summarise(&runner.standings, global.output);
    Ok(exit)
}

async fn interrupted() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => (), _ = tokio::signal::ctrl_c() => () };
    }
    let _ = tokio::signal::ctrl_c().await;
}

impl Runner {
    async fn start(&mut self) -> Result<()> {
        self.engine.sweep_sources().await?;
        self.ingest().await?;
        let (at_rest, ledger) = (self.engine.at_rest().await?, &self.engine.ledger);
        let (declarations, records) = futures::try_join!(ledger.by_key::<Declaration>(), ledger.by_key::<Record>())?;
        for (key, declaration) in &declarations {
            let record = records.get(key).filter(|_| at_rest.contains(key));
            self.note(key.clone(), Some((declaration, record.map(|it| &it.entry))));
            if !self.is_followed(declaration) {
                output::warning(format!("{key} is no longer in these files, and is left as it is; --prune removes it"));
            }
        }
        // These take the place of ingest's hints. With targets first, few resources need a second pass.
        self.local.due_resources(usize::MAX);
        let mut keys: Vec<_> = declarations.keys().filter(|key| !at_rest.contains(key)).collect();
        keys.sort_by_cached_key(|key| key.kind.rank());
        self.hint(keys).await
    }

    async fn until_settled(&mut self) -> Result<Exit> {
        let mut asked_again = None;
        self.drain().await?;
        loop {
            let is_working = self.standings.values().any(|it| it.phase == Phase::Working) || self.is_awaited().await?;
            let in_phase = |phase| self.standings.iter().filter(move |(_, it)| it.phase == phase).map(|(key, _)| key);
            if is_working {
                tokio::time::sleep(TICK).await;
            } else {
                // Nothing else will happen, so one more look tells whether those that wait ever could go on.
                let waiting: BTreeSet<_> = in_phase(Phase::Waiting).cloned().collect();
                let is_in_vain = asked_again.as_ref().is_some_and(|(asked, since): &(_, Instant)| {
                    *asked == waiting && (in_phase(Phase::Absent).next().is_none() || since.elapsed() > LINGERING)
                });
                if waiting.is_empty() || is_in_vain {
                    let is_fine = |it: &Standing| {
                        matches!(it.phase, Phase::Ready | Phase::Drifted | Phase::Absent | Phase::Paused)
                    };
                    return Ok(if self.standings.values().all(is_fine) { Exit::Done } else { Exit::Failed });
                }
                if asked_again.as_ref().is_some_and(|(asked, _)| *asked == waiting) {
                    tokio::time::sleep(RESCAN).await;
                } else {
                    asked_again = Some((waiting.clone(), Instant::now()));
                }
                self.hint(&waiting).await?;
            }
            self.drain().await?;
        }
    }

    async fn forever(&mut self, paths: &[PathBuf]) -> Result<Exit> {
        let (mut scanned, mut swept, mut trouble) = (Instant::now(), Instant::now(), None);
        loop {
            self.drain().await?;
            tokio::time::sleep(TICK).await;
            if scanned.elapsed() > RESCAN {
                scanned = Instant::now();
                // A folder that can't be read removes nothing: the last good reading of it stays.
                let scan = files::collect(paths)
                    .map(|files| self.local.set_files(files))
                    .map_err(|error| format!("{error:#}"));
                match &scan {
                    Ok(true) => drop(self.engine.sweep_sources().await?),
                    Err(error) if trouble.as_ref() != Some(error) => follow::interject(output::plain(error)),
                    _ => {}
                }
                trouble = scan.err();
            }
            if swept.elapsed() > SWEEP {
                swept = Instant::now();
                self.sweep().await?;
            }
        }
    }

    async fn sweep(&self) -> Result<()> {
        let (first, slices) = (self.engine.sweep().await?, self.local.take_slices());
        let others = futures::future::try_join_all(slices.iter().map(|slice| self.engine.sweep_slice(slice))).await?;
        others
            .into_iter()
            .chain([first])
            .flat_map(|it| it.failures)
            .for_each(|error| follow::interject(output::plain(error)));
        Ok(())
    }

    /// Works until nothing is due.
    async fn drain(&mut self) -> Result<()> {
        loop {
            self.ingest().await?;
            self.attend(self.polled.elapsed() > HOOKS).await?;
            let hints = self.local.due_resources(BATCH);
            if hints.is_empty() {
                return Ok(());
            }
            let keys: BTreeSet<_> = hints.iter().map(|hint| hint.about.clone()).collect();
            // Only the store can fail a pass here, and there is no going on without it.
            if let Some((_, error)) = self.engine.pass(hints, self.engine.now() + PASS).await.pop_first() {
                return Err(error.into());
            }
            for key in keys {
                let resource = self.engine.ledger.resource(&key).await?;
                self.note(key, resource.as_ref().map(|(declaration, record)| (declaration, record.as_deref())));
            }
            self.board.show(&self.standings);
        }
    }

    /// No events come here, so the groups are polled.
    async fn attend(&mut self, polls: bool) -> Result<()> {
        if polls {
            (self.hooked, self.polled) = (self.engine.poll_hooks().await?, Instant::now());
        }
        let failure = self.engine.attend(self.local.due_hooks(), self.engine.now() + PASS).await.pop_first();
        failure.map_or(Ok(()), |(_, error)| Err(error.into()))
    }

    /// Whether any instance is in the middle of its steps.
    async fn is_awaited(&mut self) -> Result<bool> {
        self.attend(!self.was_awaited).await?;
        self.was_awaited = false;
        for key in &self.hooked {
            self.was_awaited |= !self.engine.ledger.waiting(key, self.engine.now()).await?.is_empty();
        }
        Ok(self.was_awaited)
    }

    async fn ingest(&self) -> Result<()> {
        for hint in self.local.due_sources() {
            let sk = Reading::sk(&hint.about);
            self.engine.ingest(hint, self.engine.now() + PASS).await?;
            if let Some(reading) = self.engine.ledger.get::<Reading>(sk).await? {
                reading
                    .problems
                    .iter()
                    .for_each(|problem| follow::interject(output::plain(format!("{}:{problem}", reading.source))));
            }
        }
        Ok(())
    }

    fn note(&mut self, key: Key, resource: Option<(&Stored<Declaration>, Option<&Record>)>) {
        match resource {
            Some((declaration, record)) if self.is_followed(declaration) => {
                self.standings.insert(key, Standing::of(declaration, record));
            }
            Some(_) => drop(self.standings.remove(&key)),
            None if self.standings.contains_key(&key) => {
                drop(self.standings.insert(key, Standing::new(Phase::Absent, "")))
            }
            None => {}
        }
    }

    fn is_followed(&self, declaration: &Declaration) -> bool {
        declaration.removal.is_none() || self.engine.settings.grace.is_some()
    }

    async fn hint(&self, keys: impl IntoIterator<Item = &Key>) -> Result<()> {
        Ok(self.engine.ports.queue.resources(keys.into_iter().cloned().map(Hint::at_once).collect()).await?)
    }
}
