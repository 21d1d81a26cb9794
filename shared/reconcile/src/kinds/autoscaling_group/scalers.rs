//! Sizes yield to scaling policies and scheduled actions, whoever made them.

use drover_model::{
    facts::GroupFacts,
    ports::Result,
    reads::{Lookup, Policies, Row, Schedules},
};
use drover_spec::kinds::{AutoscalingGroup, Policy, Schedule};
use serde::Deserialize;

use crate::{diff::Overlay, outcome::Stop, plan::View};

/// They are looked for only when a size differs.
pub(super) fn overlays(
    view: &View,
    declared: &AutoscalingGroup,
    live: &AutoscalingGroup,
    row: &Row<GroupFacts>,
) -> Result<Vec<Overlay>, Stop> {
    let sizes = [
        ("minSize", declared.min_size, live.min_size),
        ("maxSize", declared.max_size, live.max_size),
        ("desiredCapacity", declared.desired_capacity, live.desired_capacity),
    ];
    let mut overlays = Vec::new();
    for (field, ..) in sizes.into_iter().filter(|(field, wanted, live)| wanted != live && view.enforces(field)) {
        let policies = view.reads.rows::<Policies>(Lookup::Parent(&row.name))?;
        let schedules = view.reads.rows::<Schedules>(Lookup::Parent(&row.name))?;
        if let Some(scaler) = scaler_of(&policies, &schedules, field)? {
            // With nothing on record, as at an adoption, nothing says that the spec's value has changed.
            let over_edits = view.memory.applied.is_null() && !view.memory.is_unfinished;
            overlays.push(Overlay { over_edits, ..Overlay::on_drift(field, format!("{scaler} sets it")) });
        }
    }
    Ok(overlays)
}

pub(crate) fn scaler_of(policies: &[&Row], schedules: &[&Row], field: &str) -> Result<Option<String>, Stop> {
    for it in policies {
        let policy = Policy::deserialize(&it.fields)?;
        let prediction = policy.predictive_scaling_configuration.as_ref();
        let scales =
            policy.enabled != Some(false) && prediction.is_none_or(|it| it.mode.as_deref() == Some("ForecastAndScale"));
        let raises_max =
            prediction.is_some_and(|it| it.max_capacity_breach_behavior.as_deref() == Some("IncreaseMaxCapacity"));
        if scales && (field == "desiredCapacity" || field == "maxSize" && raises_max) {
            return Ok(Some(format!("the scaling policy {}", it.name)));
        }
    }
    for it in schedules {
        let Schedule { min_size, max_size, .. } = Schedule::deserialize(&it.fields)?;
        // A bound that moves drags the desired capacity along.
        if field == "desiredCapacity" || if field == "minSize" { min_size } else { max_size }.is_some() {
            return Ok(Some(format!("the scheduled action {}", it.name)));
        }
    }
    Ok(None)
}
