//! Running pure planning to its end, by reading from the cloud whatever it turns out to need.

use std::collections::BTreeSet;

use drover_model::{
    AwsError, ErrorClass,
    ports::{Cloud, Result},
};
use futures::future::join_all;

use crate::{
    engine::AT_ONCE,
    outcome::Outcome,
    snapshot::{Answer, Need, Request, Snapshot},
};

pub(crate) struct Reader<'a> {
    cloud: &'a dyn Cloud,
    snapshot: Snapshot,
    /// A sweep lists a part whenever AWS can. Once it is throttled, it leaves the account's allowance to others.
    is_sweep: bool,
    /// What every further read ends at.
    given_up: Option<Outcome>,
}

impl<'a> Reader<'a> {
    pub fn new(cloud: &'a dyn Cloud) -> Self {
        Self { cloud, snapshot: Snapshot::default(), is_sweep: false, given_up: None }
    }

    pub fn for_sweep(cloud: &'a dyn Cloud) -> Self {
        Self { is_sweep: true, ..Self::new(cloud) }
    }

    /// Runs `plan` on every input until none lacks a read. The needs of all inputs are fetched together.
    pub async fn answer<Input, T>(
        &mut self,
        inputs: &[Input],
        plan: impl Fn(&Input, &Snapshot) -> Result<T, Vec<Need>>,
    ) -> Vec<T> {
        let mut results: Vec<Option<T>> = inputs.iter().map(|_| None).collect();
        loop {
            let mut needs = BTreeSet::new();
            for (input, result) in inputs.iter().zip(&mut results).filter(|(_, result)| result.is_none()) {
                match plan(input, &self.snapshot) {
                    Ok(planned) => *result = Some(planned),
                    Err(more) => needs.extend(more),
                }
            }
            if needs.is_empty() {
                return results.into_iter().flatten().collect();
            }
            for requests in Request::merge(needs, self.is_sweep).chunks(AT_ONCE) {
                self.fetch(requests).await;
            }
        }
    }

    async fn fetch(&mut self, requests: &[Request]) {
        if let Some(obstacle) = &self.given_up {
            requests.iter().for_each(|request| self.snapshot.insert(request.clone(), Err(obstacle.clone())));
            return;
        }
        let answers = join_all(requests.iter().map(|request| self.send(request))).await;
        for (request, answer) in requests.iter().zip(answers) {
            if let Err(error) = &answer
                && self.is_sweep
                && error.is(ErrorClass::Throttled)
            {
                self.given_up.get_or_insert(Outcome::Failed(error.clone()));
            }
            self.snapshot.insert(request.clone(), answer.map_err(Outcome::Failed));
        }
    }

    async fn send(&self, request: &Request) -> Result<Answer, AwsError> {
        Ok(match request {
            Request::List(scope, query) => Answer::Rows(self.cloud.list(scope, query).await?.into()),
            Request::Describe(scope, query) => Answer::Detail(self.cloud.describe(scope, query).await?.into()),
        })
    }
}
