use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use drover_model::{Declaration, Phase, Source};
use drover_reconcile::{
    Engine,
    ledger::{Reading, Topic},
};
use drover_spec::{Digest, Key, Manifest};
use futures::future::try_join_all;

use super::Exit;
use crate::{
    args::Global,
    files,
    follow::{Board, Standing, Standings, summarise},
    output,
};

const FIRST_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Goal {
    /// Texts that the deployment must have accepted first, each with its source if that is known.
    pub contents: Vec<(Digest, Option<Source>)>,
    /// Sources that had changes unread when the wait began. They may be about these keys.
    pub unread: Vec<Source>,
    /// Each with the manifest that it must come to have, if that is known.
    pub keys: BTreeMap<Key, Option<Manifest>>,
    /// Whether to wait for whatever refers to them, too.
    pub with_users: bool,
}

pub async fn run(
    global: &Global,
    keys: Vec<Key>,
    file: Option<PathBuf>,
    timeout: drover_spec::Duration,
) -> Result<Exit> {
    let mut goal = Goal::default();
    if let Some(path) = &file {
        let bytes = files::read(path)?;
        (goal.contents, goal.with_users) = (vec![(Digest::of(&bytes), None)], true);
        let manifests = files::parse(&[(path.display().to_string(), bytes)].into())?;
        goal.keys.extend(manifests.into_iter().map(|it| (it.manifest.key(), Some(it.manifest))));
    }
    let engine = global.stack().await?.engine;
    if file.is_none() {
        goal.unread = engine.unread_sources().await?;
        goal.keys.extend(keys.into_iter().map(|key| (key, None)));
    }
    follow(global, &engine, goal, timeout).await
}

pub(super) async fn follow(
    global: &Global,
    engine: &Engine,
    mut goal: Goal,
    timeout: drover_spec::Duration,
) -> Result<Exit> {
    let (deadline, mut poll, mut board) = (engine.now() + timeout.get(), FIRST_POLL, Board::default());
    let (exit, standings) = loop {
        let standings = if goal.has_been_read(engine).await? {
            goal.standings(engine).await?
        } else {
            let unread = Standing::new(Phase::Working, "waiting for the deployment to read the manifest");
            goal.keys.keys().map(|key| (key.clone(), unread.clone())).collect()
        };
        board.show(&standings);
        if let Some(exit) = verdict(&standings).or((engine.now() >= deadline).then_some(Exit::TimedOut)) {
            break (exit, standings);
        }
        tokio::time::sleep(poll).await;
        poll = poll.mul_f32(1.15).min(LONGEST_POLL);
    };
    drop(board);
    summarise(&standings, global.output);
    if exit == Exit::TimedOut {
        output::error(format!("timed out after {timeout}"));
    }
    Ok(exit)
}

/// Those that only wait for others don't delay bad news: what they wait for may be the one that failed.
fn verdict(standings: &Standings) -> Option<Exit> {
    let any = |phases: &[Phase]| standings.values().any(|standing| phases.contains(&standing.phase));
    if any(&[Phase::Stalled, Phase::Blocked]) {
        Some(Exit::Failed)
    } else if any(&[Phase::Working]) {
        None
    } else if any(&[Phase::Held, Phase::Paused]) {
        Some(Exit::NeedsPerson)
    } else {
        (!any(&[Phase::Waiting])).then_some(Exit::Done)
    }
}

fn rejected(reading: &Reading) -> Result<()> {
    if reading.problems.is_empty() {
        return Ok(());
    }
    reading
        .problems
        .iter()
        .for_each(|problem| output::progress(output::plain(format!("{}:{problem}", reading.source))));
    bail!("the deployment rejected {}", reading.source)
}

impl Goal {
    async fn has_been_read(&mut self, engine: &Engine) -> Result<bool> {
        if !self.unread.is_empty() {
            let still = engine.unread_sources().await?;
            self.unread.retain(|source| still.contains(source));
        }
        if !self.contents.is_empty() {
            let readings = engine.ledger.list::<Reading>().await?;
            let mut missing = Vec::new();
            for (content, source) in self.contents.drain(..) {
                // A copy of an accepted file stands rejected beside it.
                let of_content = readings.iter().filter(|it| !it.unfinished && it.digest.as_ref() == Some(&content));
                match of_content.min_by_key(|reading| reading.problems.len()) {
                    Some(reading) => rejected(reading)?,
                    None => missing.push((content, source)),
                }
            }
            if let Some((content, Some(source))) = missing.first() {
                let now = engine.ports.sources.read(source).await?.map(|it| Digest::of(it.bytes));
                ensure!(now.as_ref() == Some(content), "{source} has been changed again by someone else");
            }
            self.contents = missing;
        }
        Ok(self.unread.is_empty() && self.contents.is_empty())
    }

    async fn standings(&self, engine: &Engine) -> Result<Standings> {
        let mut standings = Standings::new();
        for keys in Vec::from_iter(&self.keys).chunks(20) {
            let found =
                try_join_all(keys.iter().map(|(key, manifest)| self.look(engine, key, manifest.as_ref()))).await?;
            // A user that lags behind any one of its targets is still working.
            for (key, standing) in found.into_iter().flatten() {
                if standings.get(&key).is_none_or(|earlier| earlier.phase != Phase::Working) {
                    standings.insert(key, standing);
                }
            }
        }
        Ok(standings)
    }

    /// The standing of one key, and those of its users.
    async fn look(&self, engine: &Engine, key: &Key, manifest: Option<&Manifest>) -> Result<Vec<(Key, Standing)>> {
        let ledger = &engine.ledger;
        let resource = ledger.resource(key).await?;
        if let Some(manifest) = manifest {
            let is_it = |declaration: &Declaration| declaration.manifest == *manifest;
            ensure!(resource.as_ref().is_some_and(|(it, _)| is_it(it)), "{key} has been changed again by someone else");
        } else {
            let source = resource.as_ref().map_or(Source::Item(key.to_string()), |(it, _)| it.source.clone());
            if let Some(reading) = ledger.get::<Reading>(Reading::sk(&source)).await?.filter(|it| !it.unfinished) {
                let is_leaving = resource.as_ref().is_some_and(|(it, _)| it.removal.is_some());
                if is_leaving { Ok(()) } else { rejected(&reading) }?;
            }
        }
        let Some((declaration, record)) = resource else {
            ledger
                .list::<Reading>()
                .await?
                .iter()
                .filter(|it| it.mentions.contains(key))
                .try_for_each(|it| rejected(it))?;
            let last = ledger.history(key).await?.pop().with_context(|| format!("{key} is not declared"))?;
            return Ok(vec![(key.clone(), Standing::new(Phase::Absent, &last.what))]);
        };

        let mut found = vec![(key.clone(), Standing::of(&declaration, record.as_deref()))];
        let (true, Some(target)) = (self.with_users, &record) else { return Ok(found) };
        for user in ledger.members(&Topic::users(key)).await? {
            if let Some((declaration, Some(record))) = ledger.resource(&user).await?.filter(|(it, record)| {
                it.is_wanted() && user != *key && record.as_ref().is_some_and(|it| it.uses.contains_key(key))
            }) {
                let behind = || Standing::new(Phase::Working, &format!("following {key}"));
                found.push((
                    user,
                    if found[0].1.phase != Phase::Working && record.has_followed(key, target) {
                        Standing::of(&declaration, Some(&record))
                    } else {
                        behind()
                    },
                ));
            }
        }
        Ok(found)
    }
}
