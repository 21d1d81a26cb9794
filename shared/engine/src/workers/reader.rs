//! Running pure planning to its end, by reading from the cloud whatever it turns out to need.

use std::collections::{BTreeSet, VecDeque};

use drover_model::{ErrorClass, Phase, Reason, ports::Result};
use drover_planner::{
    kinds::release_of,
    lifecycle::LifecycleAction,
    plan::{Answer, Need, Neighbour, Obstacle, Release, Request, Snapshot, exports},
};
use drover_spec::{Digest, Key, Kind};
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::{AT_ONCE, Engine, catalog::declared};
use crate::{
    FEWEST_FOR_A_THREAD,
    ledger::{Entries, Index},
};

pub(super) struct Reader<'a> {
    engine: &'a Engine,
    snapshot: Snapshot,
    deadline: Option<Timestamp>,
    /// A sweep lists a part whenever AWS can. Once it is throttled, it leaves the account's allowance to others.
    is_sweep: bool,
    /// Once this is set, no more requests are made, and every plan that needs one stops here.
    given_up: Option<Obstacle>,
}

impl<'a> Reader<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, snapshot: Snapshot::default(), deadline: None, is_sweep: false, given_up: None }
    }

    /// Near the deadline, a plan that needs another read waits for the next invocation instead.
    pub fn until(engine: &'a Engine, deadline: Timestamp) -> Self {
        Self { deadline: Some(deadline), ..Self::new(engine) }
    }

    pub fn for_sweep(engine: &'a Engine, deadline: Timestamp) -> Self {
        Self { is_sweep: true, ..Self::until(engine, deadline) }
    }

    /// Whether a plan stopped at this obstacle only because the deadline had come.
    pub fn ran_out_of_time(obstacle: &Obstacle) -> bool {
        *obstacle == out_of_time()
    }

    /// Runs `plan` on every input until none lacks a read. The needs of all inputs are fetched together.
    ///
    /// Planning is pure, so many inputs are spread over the cores.
    pub async fn answer<Input: Sync, T: Send>(
        &mut self,
        inputs: &[Input],
        plan: impl Fn(&Input, &Snapshot) -> Result<T, Vec<Need>> + Sync,
    ) -> Vec<T> {
        let mut results: Vec<Option<T>> = inputs.iter().map(|_| None).collect();
        loop {
            let try_input = |(input, result): (&Input, &mut Option<T>)| match plan(input, &self.snapshot) {
                Ok(planned) => {
                    *result = Some(planned);
                    Vec::new()
                }
                Err(needs) => needs,
            };
            let pairs = inputs.par_iter().zip(&mut results).with_min_len(FEWEST_FOR_A_THREAD);
            let needs: BTreeSet<Need> = pairs.filter(|(_, result)| result.is_none()).flat_map_iter(try_input).collect();
            if needs.is_empty() {
                return results.into_iter().flatten().collect();
            }
            let mut requests = VecDeque::from(Request::merge(needs, self.is_sweep));
            while !requests.is_empty() {
                let next: Vec<_> = requests.drain(..AT_ONCE.min(requests.len())).collect();
                requests.extend(self.fetch(&next).await);
            }
        }
    }

    /// Reads these needs for another reader to [take in](Self::take_in). What fails is left for that one to ask again.
    pub async fn read_ahead(self, needs: BTreeSet<Need>) -> Vec<(Request, Answer)> {
        let requests = Request::merge(needs, self.is_sweep);
        let mut answered = Vec::new();
        for requests in requests.chunks(AT_ONCE) {
            let answers = join_all(requests.iter().map(|request| self.send(request))).await;
            let Ok(answers) = answers.into_iter().collect::<Result<Vec<_>, _>>() else { break };
            answered.extend(requests.iter().cloned().zip(answers));
        }
        answered
    }

    pub fn take_in(&mut self, answered: Vec<(Request, Answer)>) {
        answered.into_iter().for_each(|(request, answer)| self.snapshot.insert(request, Ok(answer)));
    }

    /// Gives the requests to make in place of those that failed for one of their many names.
    async fn fetch(&mut self, requests: &[Request]) -> Vec<Request> {
        if self.deadline.is_some_and(|deadline| !self.engine.has_time(deadline)) {
            self.given_up.get_or_insert_with(out_of_time);
        }
        if let Some(obstacle) = &self.given_up {
            requests.iter().for_each(|request| self.snapshot.insert(request.clone(), Err(obstacle.clone())));
            return Vec::new();
        }
        let answers = join_all(requests.iter().map(|request| self.send(request))).await;
        let mut singly = Vec::new();
        for (request, answer) in requests.iter().zip(answers) {
            if let Err(Obstacle::Failed(error)) = &answer
                && let Some(parts) = request.split_after(error)
            {
                singly.extend(parts);
                continue;
            }
            if let Err(Obstacle::Failed(error)) = &answer
                && self.is_sweep
                && error.is(ErrorClass::Throttled)
            {
                self.given_up.get_or_insert(Obstacle::Failed(error.clone()));
            }
            self.snapshot.insert(request.clone(), answer);
        }
        singly
    }

    async fn neighbour(&self, key: &Key, users_kind: Kind) -> Result<Option<Neighbour>> {
        let ledger = &self.engine.ledger;
        let Some((declaration, record)) = ledger.resource(key).await? else { return Ok(None) };
        let mut users = Vec::new();
        for user in ledger.members(&Index::users(key)).await?.into_iter().filter(|user| user.kind == users_kind) {
            if let Some((declaration, Some(record))) = ledger.resource(&user).await?
                && declaration.is_wanted()
                && record.uses.contains_key(key)
            {
                users.push(user);
            }
        }
        let at_provider = record.map(|record| record.entry.status.at_provider).unwrap_or_default();
        Ok(Some(Neighbour { is_wanted: declaration.is_wanted(), at_provider, users }))
    }

    async fn release(&self, group: &Key) -> Result<Option<Result<Release, Obstacle>>> {
        let ledger = &self.engine.ledger;
        let Some((declaration, record)) = ledger.resource(group).await?.filter(|(it, _)| it.is_wanted()) else {
            return Ok(None);
        };
        let mut is_behind = false;
        let uses = record.iter().flat_map(|record| &record.uses);
        for (key, taken) in uses.filter(|(key, _)| self.engine.registry.relations(key.kind).has_aliases) {
            let Some((template, Some(last_pass))) = ledger.resource(key).await? else { continue };
            let offered = exports(&last_pass.status.at_provider).as_ref().map(Digest::of_json);
            is_behind |= last_pass.phase_of(&template) == Phase::Working || offered != *taken;
        }
        Ok(Some(release_of(declared(&declaration, record.as_deref()), is_behind)))
    }

    async fn send(&self, request: &Request) -> Result<Answer, Obstacle> {
        let cloud = &self.engine.ports.cloud;
        match request {
            Request::List(scope, query) => {
                cloud.list(scope, query).await.map(|rows| Answer::Rows(rows.into())).map_err(Obstacle::Failed)
            }
            Request::Describe(scope, query) => {
                cloud.describe(scope, query).await.map(|it| Answer::Detail(it.into())).map_err(Obstacle::Failed)
            }
            Request::Neighbour(_, key, kind) => match self.neighbour(key, *kind).await {
                Ok(neighbour) => Ok(Answer::Neighbour(neighbour.map(Into::into))),
                Err(error) => Err(Obstacle::wait(Reason::Propagating, error.to_string())),
            },
            Request::Release(_, group) => match self.release(group).await {
                Ok(release) => Ok(Answer::Release(release.transpose()?.map(Into::into))),
                Err(error) => Err(Obstacle::wait(Reason::Propagating, error.to_string())),
            },
            Request::StepFailures(_, group) => {
                match self.engine.ledger.list_under::<LifecycleAction>(group).await.and_then(Entries::all) {
                    Ok(actions) => {
                        Ok(Answer::StepFailures(actions.values().filter_map(|action| action.as_failure()).collect()))
                    }
                    Err(error) => Err(Obstacle::wait(Reason::Propagating, error.to_string())),
                }
            }
        }
    }
}

fn out_of_time() -> Obstacle {
    let message = "reading AWS took until the deadline; looking again";
    Obstacle::sleep(SignedDuration::from_secs(1), Reason::Propagating, message)
}
