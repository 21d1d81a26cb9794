//! Taking one interface, volume or address out of a pool.
//!
//! AWS lets only one instance have each, and frees it when that ends. A stored claim covers the time before AWS shows
//! the attachment, so that two instances don't choose the same.

use drover_model::{
    calls::Call,
    facts::{Claimable, ClaimableType, Existence, Facts, Transition},
    ports::Result,
    reads::{Claimables, Instances, Lookup, Row},
    tags::CLAIMABLE_TAG,
};
use drover_spec::lifecycle::{Pool, Step, Trigger};
use jiff::SignedDuration;

use super::{Context, Turn, wait};
use crate::{
    lifecycle::{Action, action::Claim},
    outcome::{Stop, some_of},
    plan::View,
};

fn sort_of(step: &Step) -> ClaimableType {
    match step {
        Step { attach_network_interface: Some(_), .. } => ClaimableType::Interface,
        Step { attach_volume: Some(_), .. } => ClaimableType::Volume,
        _ => ClaimableType::Address,
    }
}

fn members<'a>(rows: &'a [Row<Claimable>], pool: &Pool) -> Result<Vec<(&'a Row<Claimable>, Claimable)>, Stop> {
    let has = |row: &Row<Claimable>, key: &str, value: &str| row.tags.get(key).is_some_and(|tag| tag.text() == value);
    let is_claimable =
        |row: &Row<Claimable>| row.tags.get(CLAIMABLE_TAG).is_some_and(|tag| !tag.text().eq_ignore_ascii_case("false"));
    let fitting =
        rows.iter().filter(|row| is_claimable(row) && pool.match_tags.iter().all(|(key, value)| has(row, key, value)));
    let mut found = fitting.map(|row| Ok((row, row.facts.clone()))).collect::<Result<Vec<_>, Stop>>()?;
    found.sort_by_key(|(row, _)| &row.id);
    Ok(found)
}

/// How many more instances could claim all that they need, in whichever zone they come up. `None` if they claim nothing.
pub(crate) fn spare(view: &View, zones: &[String]) -> Result<Option<u32>, Stop> {
    let steps = view.manifest.spec.lifecycle.iter().flat_map(|it| it.on(Trigger::Launch)).flat_map(|it| &it.steps);
    let mut counts = Vec::new();
    for (sort, pool) in steps.filter_map(|step| Some((sort_of(step), step.pool()?))) {
        let all = members(view.reads.detail(Claimables { r#type: sort })?, pool)?;
        let free =
            |zone| all.iter().filter(|(_, it)| it.holder.is_none() && it.zone.iter().all(|own| own == zone)).count();
        counts.extend(zones.iter().map(|zone| free(zone) as u32));
    }
    Ok(counts.into_iter().min())
}

/// `slot` is where it goes on the instance, and `attach` makes the call for a resource's id.
pub(super) fn turn(
    sort: ClaimableType,
    pool: &Pool,
    slot: Option<String>,
    context: &Context,
    action: &mut Action,
    attach: impl FnOnce(String) -> Result<Call, Stop>,
) -> Result<Turn, Stop> {
    let (instance, noun, now) = (context.instance, sort.noun(), context.now);
    let steps = context.post.procedure(action).into_iter().flat_map(|it| &it.steps);
    let pair_keys: Vec<_> = steps.filter_map(|step| step.pool()?.pair_by.as_ref()).collect();
    let mut pool = pool.clone();
    if let Some(key) = &pool.pair_by {
        let Some(value) = action.pairs.get(key) else {
            return Ok(Turn::Failed(format!("what it claimed before has no tag {key} to pair by")));
        };
        pool.match_tags.insert(key.clone(), value.clone());
    }
    let mut all = members(context.look.detail(Claimables { r#type: sort })?, &pool)?;
    all.retain(|(_, it)| it.zone.iter().all(|zone| *zone == instance.zone));

    let is_own = |(row, it): &&(&Row<Claimable>, Claimable)| {
        it.holder.as_ref() == Some(&instance.id) && it.slot == slot && action.claimed.get(noun) != Some(&row.id)
    };
    match all.iter().find(is_own) {
        Some((row, it)) if it.is_settled => {
            action.claimed.insert(noun.into(), row.id.clone());
            for (key, tag) in row.tags.iter().filter(|(key, _)| pair_keys.contains(key)) {
                action.pairs.entry(key.clone()).or_insert(tag.text().into());
            }
            return Ok(Turn::Done);
        }
        Some((row, _)) => return Ok(wait(format!("waiting for {} to be attached", row.id))),
        None if action.is_in_doubt(now) => return Ok(wait(format!("waiting for AWS to show the {noun} attached"))),
        None => {}
    }
    let tags = some_of(pool.match_tags.iter().map(|(key, value)| format!("{key}={value}")));
    let place = if sort == ClaimableType::Address { String::new() } else { format!(" in {}", instance.zone) };
    if all.is_empty() {
        return Ok(Turn::Failed(format!("no {noun}{place} has the tags {CLAIMABLE_TAG}, {tags}")));
    }

    let Some(step) = action.step.as_ref().map(|it| it.digest.clone()) else { return Ok(Turn::Done) };
    let is_claimed_here = |row: &Row<Claimable>| {
        context.claims.get(&row.id).is_some_and(|it| it.instance == instance.id && it.step == step)
    };
    // Its own claim first, and then one that later steps can pair with.
    all.sort_by_key(|(row, _)| (!is_claimed_here(row), pair_keys.iter().any(|key| !row.tags.contains_key(*key))));
    let mut held = Vec::new();
    for (row, it) in &all {
        let claimant = context.claims.get(&row.id).filter(|_| it.holder.is_none() && !is_claimed_here(row));
        let claimant = claimant
            .map(|claim| Ok::<_, Stop>(stands(claim, context)?.then_some(&claim.instance)))
            .transpose()?
            .flatten();
        match it.holder.as_ref().or(claimant) {
            Some(holder) => held.push(format!("{} by {holder}", row.id)),
            None if !it.is_settled => held.push(format!("{} by AWS", row.id)),
            None => {
                let claim = Claim {
                    instance: instance.id.clone(),
                    step,
                    since: now,
                    until: action.deadline.unwrap_or(now) + SignedDuration::from_mins(5),
                };
                return Ok(Turn::Call(attach(row.id.clone())?.into(), Some((row.id.clone(), claim))));
            }
        }
    }
    Ok(wait(format!("waiting for a free {noun}{place} with the tags {tags}; held: {}", some_of(held))))
}

/// A claim ends with its instance, or with that instance's time for attaching it.
fn stands(claim: &Claim, context: &Context) -> Result<bool, Stop> {
    if context.now >= claim.until {
        return Ok(false);
    } else if let Some(member) = context.group.instances.iter().find(|it| it.id == claim.instance) {
        return Ok((member.state.transition() == Some(Transition::Launching))
            || context.now < claim.since + super::IN_DOUBT
                && !(member.state.transition() == Some(Transition::Terminating)));
    }
    Ok(match context.look.row::<Instances>(Lookup::Id(&claim.instance))?.map(|row| row.facts.existence()) {
        Some(existence) => existence == Existence::Present,
        None => context.now < claim.since + SignedDuration::from_mins(5),
    })
}
