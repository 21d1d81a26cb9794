//! One look at a batch of groups: lease, load, plan, carry out, and again.

use std::collections::{BTreeMap, BTreeSet};

use drover_model::{Declaration, ErrorClass, Hint, ports::Result};
use drover_spec::Key;
use futures::{StreamExt, future::join_all, stream};
use jiff::{SignedDuration, Timestamp};

use super::{
    Action, Post,
    action::{Attendance, Claim},
    carry_out::Carried,
    plan::{Claims, Move, POLL},
};
use crate::{
    Engine, Failures,
    ledger::{Lease, Record, Stored},
    outcome::{Outcome, Stop},
    reader::Reader,
    snapshot::Snapshot,
};

/// How often a worker looks again after its own calls, before it leaves the rest to a wake-up.
const ROUNDS: usize = 8;
/// How many of a group's instances are worked at once.
const AT_ONCE: usize = 20;
const WATCH: SignedDuration = SignedDuration::from_secs(30);

/// A leased group.
struct Shift {
    post: Post,
    attendance: Stored<Attendance>,
    actions: BTreeMap<String, Stored<Action>>,
    /// Actions whose call failed. They wait for the next wake-up.
    resting: BTreeSet<String>,
    due: Option<Timestamp>,
}

impl Engine {
    /// Takes every instance that waits in one of these groups' hooks as far as it can go now.
    pub async fn attend(&self, hints: Vec<Hint<Key>>, deadline: Timestamp) -> Failures {
        let mut by_key: BTreeMap<Key, Vec<_>> = BTreeMap::new();
        hints.into_iter().for_each(|hint| by_key.entry(hint.about.clone()).or_default().push(hint));
        let mut failures = Failures::new();
        let begin = async |(key, hints): (Key, Vec<_>)| (self.begin_shift(&key, hints, deadline).await, key);
        let mut shifts = crate::pass::unfinished(join_all(by_key.into_iter().map(begin)).await, &mut failures);

        for round in 1..=ROUNDS {
            let may_claim = shifts
                .iter()
                .flat_map(|it| it.post.lifecycle.procedures())
                .flat_map(|(_, it)| &it.steps)
                .any(|it| it.pool().is_some());
            // Without them, each claim is refused by its conditional write.
            let stored = if may_claim { self.ledger.list::<Claim>().await.unwrap_or_default() } else { Vec::new() };
            let stored: BTreeMap<_, _> = stored.into_iter().map(|it| (it.sk().to_owned(), it)).collect();
            let claims: Claims = stored.iter().map(|(id, it)| (id.clone(), it.entry.clone())).collect();
            let think = |shift: &Shift, snapshot: &Snapshot| {
                let actions = shift.actions.iter().map(|(sk, it)| (sk.clone(), it.entry.clone())).collect();
                let group = shift.post.group(&self.settings, snapshot);
                Stop::split(
                    group.and_then(|group| shift.post.plan(&group, actions, claims.clone(), snapshot, self.now())),
                )
            };
            let plans = Reader::new(&*self.ports.cloud).answer(&shifts, think).await;
            let work = async |(shift, moves): (Shift, _)| {
                let key = shift.post.key.clone();
                (self.work_shift(shift, moves, &stored, round < ROUNDS, deadline).await, key)
            };
            shifts = crate::pass::unfinished(join_all(shifts.into_iter().zip(plans).map(work)).await, &mut failures);
        }
        failures
    }

    async fn begin_shift(&self, key: &Key, hints: Vec<Hint<Key>>, deadline: Timestamp) -> Result<Option<Shift>> {
        let (resource, attendance) = futures::try_join!(self.ledger.resource(key), self.ledger.get::<Attendance>(key))?;
        let Some(post) = resource.and_then(|(declaration, record)| Post::of(&self.settings, &declaration, &*record?))
        else {
            return Ok(None);
        };
        let mut attendance = attendance.unwrap_or_else(|| Stored::new(key, Attendance::default()));
        if hints.iter().any(|hint| hint.due.is_none()) {
            attendance.watched_until = Some(self.now() + WATCH);
        }
        let send = async |hints| self.ports.queue.hooks(hints).await;
        let Some(attendance) = self.lease(key, attendance, |it| (&mut it.lease, it.due), hints, send, deadline).await?
        else {
            return Ok(None);
        };
        let actions =
            self.ledger.list_under::<Action>(key).await?.into_iter().map(|it| (it.sk().to_owned(), it)).collect();
        Ok(Some(Shift { post, attendance, actions, resting: BTreeSet::new(), due: None }))
    }

    /// Gives the shift back if it is worth another look at once, and otherwise ends it.
    async fn work_shift(
        &self,
        mut shift: Shift,
        moves: Result<Vec<Move>, Outcome>,
        claims: &BTreeMap<String, Stored<Claim>>,
        may_go_on: bool,
        deadline: Timestamp,
    ) -> Result<Option<Shift>> {
        let mut dues = Vec::from_iter(shift.due);
        let mut moves = moves.unwrap_or_else(|outcome| {
            tracing::warn!(key = %shift.post.key, ?outcome, "the group could not be read");
            // What is denied stays so, and the sweep comes again.
            let is_lasting = matches!(&outcome, Outcome::Failed(error) if error.is(ErrorClass::Permanent));
            dues.extend((!is_lasting).then(|| self.now() + POLL.mul_f64(self.dice.fraction())));
            Vec::new()
        });
        moves.retain(|it| !shift.resting.contains(&Action::sk(&it.action.instance, &it.action.state)));
        moves.sort_by_key(|it| it.action.beat);

        let jobs = moves.into_iter().map(|Move { action, next }| {
            let sk = Action::sk(&action.instance, &action.state);
            let stored =
                shift.actions.remove(&sk).unwrap_or_else(|| Stored::under(&shift.post.key, &sk, action.clone()));
            (stored, Move { action, next })
        });
        let (jobs, post) = (jobs.collect::<Vec<_>>(), &shift.post);
        let carry_out =
            async |(mut stored, next)| (self.carry_out(post, &mut stored, next, claims, deadline).await, stored);
        let mut has_moved = false;
        for (carried, stored) in stream::iter(jobs).map(carry_out).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
            let carried = carried.unwrap_or_else(|error| {
                tracing::warn!(key = %post.key, instance = stored.instance, %error, "an action was set back");
                Carried::SetBack(self.now() + SignedDuration::from_secs(1))
            });
            match carried {
                Carried::Moved => has_moved = true,
                Carried::Rests(due) => dues.extend(due),
                Carried::SetBack(due) => {
                    shift.resting.insert(stored.sk().into());
                    shift.due = shift.due.into_iter().chain([due]).min();
                    dues.push(due);
                }
                Carried::Forgotten => continue,
            }
            shift.actions.insert(stored.sk().into(), stored);
        }
        if has_moved && may_go_on && self.check_time(deadline).is_ok() {
            return Ok(Some(shift));
        }

        let (now, Shift { post, mut attendance, .. }) = (self.now(), shift);
        dues.extend(has_moved.then_some(now));
        dues.extend(attendance.watched_until.filter(|until| now < *until).map(|_| now + POLL));
        let pending = attendance.due.filter(|due| *due > now);
        attendance.due = dues.into_iter().min().map(|due| pending.map_or(due, |pending| pending.min(due)));
        if let Some(due) = attendance.due.filter(|due| Some(*due) != pending) {
            self.ports.queue.hooks(vec![Hint::wake_up(post.key, due, now)]).await?;
        }
        attendance.lease = Lease::default();
        self.ledger.save(&mut attendance).await.map(|()| None)
    }

    /// Hints at each of these groups in which an instance waits. A group that can't be read gives no hint.
    pub(crate) async fn find_waiting(&self, posts: &[Post], reader: &mut Reader<'_>) -> Result<usize> {
        let think = |post: &Post, snapshot: &Snapshot| Stop::split(post.is_awaited(&self.settings, snapshot));
        let answers = reader.answer(posts, think).await;
        let awaited = posts.iter().zip(answers).filter(|(_, answer)| *answer == Ok(true));
        let hints: Vec<_> = awaited.map(|(post, _)| Hint::at_once(post.key.clone())).collect();
        let count = hints.len();
        self.ports.queue.hooks(hints).await.map(|()| count)
    }

    /// For where no events come. Gives the groups that have drover's hooks.
    pub async fn poll_hooks(&self) -> Result<Vec<Key>> {
        let (declarations, records) =
            futures::try_join!(self.ledger.by_key::<Declaration>(), self.ledger.by_key::<Record>())?;
        let posts: Vec<_> =
            declarations.iter().filter_map(|(key, it)| Post::of(&self.settings, it, records.get(key)?)).collect();
        self.find_waiting(&posts, &mut Reader::new(&*self.ports.cloud)).await?;
        Ok(posts.into_iter().map(|post| post.key).collect())
    }
}
