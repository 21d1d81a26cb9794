//! What must hold of each fleet at the end of its story.

use drover_model::{
    Phase,
    calls::{Call, GroupCall},
    reads::Part,
    tags::OWNER_TAG,
};
use drover_spec::{TagValue, Units};

use super::{
    Verdict, ensure,
    fleet::{Fate, Fleet},
    fleets::BY_HAND,
};
use crate::{
    Sim,
    scaling::{list, number},
};

pub fn all(sim: &Sim, fleets: &[Fleet]) -> Verdict {
    for fleet in fleets {
        let verdict = calls(sim, fleet).and_then(|()| versions(sim, fleet)).and_then(|()| match fleet.fate {
            Fate::Wanted => present(sim, fleet),
            Fate::Absent | Fate::Removed => gone(sim, fleet),
        });
        let statuses = || {
            fleet.keys().iter().map(|key| sim.record(key).map(|it| it.status.headline().cloned())).collect::<Vec<_>>()
        };
        verdict.map_err(|cause| format!("{}: {cause}\n{fleet:?}\n{:#?}", fleet.name, statuses()))?;
    }
    Ok(())
}

/// The calls about the fleet's group, in order.
fn calls(sim: &Sim, fleet: &Fleet) -> Verdict {
    let (mut newest, mut creations) = (Units(0), 0);
    for write in &sim.state().writes {
        let Call::Group(call) = &write.call else { continue };
        if crate::scaling_client::request(call)["AutoScalingGroupName"] != fleet.name {
            continue;
        }
        ensure!(!fleet.has_foreign_group, "a foreign group was touched: {call:?}");
        creations += usize::from(matches!(call, GroupCall::CreateAutoScalingGroup { .. }));
        let max_size = match call {
            GroupCall::CreateAutoScalingGroup { fields, .. } | GroupCall::UpdateAutoScalingGroup { fields, .. } => {
                fields.max_size
            }
            GroupCall::DeleteAutoScalingGroup { .. } => Some(Units(0)),
            _ => None,
        };
        match max_size {
            Some(Units(0)) => {
                ensure!(fleet.fate != Fate::Wanted && !fleet.is_kept, "a wanted group was drained or deleted")
            }
            Some(size) => {
                ensure!(size >= newest, "an older spec was written after a newer one: maxSize {size} after {newest}");
                newest = size;
            }
            None => {}
        }
    }
    ensure!(creations <= 1, "the group was created {creations} times");
    Ok(())
}

fn versions(sim: &Sim, fleet: &Fleet) -> Verdict {
    let images: Vec<_> =
        sim.versions(&fleet.name).into_iter().filter_map(|version| version.data.image_id.clone()).collect();
    ensure!(
        images.windows(2).all(|pair| pair[0] != pair[1] || pair[0] == BY_HAND),
        "a version was made twice: {images:?}"
    );
    ensure!(
        images.iter().filter(|image| *image != BY_HAND).is_sorted(),
        "an older spec was written after a newer one: {images:?}"
    );
    Ok(())
}

fn present(sim: &Sim, fleet: &Fleet) -> Verdict {
    let (image, versions) = (format!("ami-{}", fleet.image), sim.versions(&fleet.name));
    let holds_spec = |number: Option<i64>| {
        number
            .and_then(|number| versions.get(number as usize - 1))
            .is_some_and(|it| it.data.image_id.as_ref() == Some(&image))
    };
    let template = sim.named(Part::Templates, &fleet.name).ok_or("there is no template")?;
    ensure!(holds_spec(Some(versions.len() as i64)), "the latest version isn't the spec");
    ensure!(holds_spec(template.facts["default_version"].as_i64()), "the default version isn't the spec");
    ensure!(template.tags.get("team").map(TagValue::text) == fleet.team, "the template's tags are {:?}", template.tags);

    let phases: Vec<_> = fleet.keys().iter().map(|key| sim.phase(key)).collect();
    let expected = [Some(Phase::Ready), Some(if fleet.has_foreign_group { Phase::Blocked } else { Phase::Ready })];
    ensure!(phases == expected, "the phases are {phases:?}");
    if fleet.has_foreign_group {
        return Ok(());
    }

    let group = sim.group(&fleet.name);
    let mixed = &group["MixedInstancesPolicy"]["LaunchTemplate"];
    let choice = if fleet.weight.is_some() { &mixed["LaunchTemplateSpecification"] } else { &group["LaunchTemplate"] };
    ensure!(
        choice["LaunchTemplateId"] == template.id && holds_spec(number(&choice["Version"])),
        "the group launches {choice}"
    );
    ensure!(
        number(&mixed["Overrides"][0]["WeightedCapacity"]) == fleet.weight.map(i64::from),
        "the overrides are {mixed}"
    );
    let sizes = ["MinSize", "DesiredCapacity", "MaxSize"].map(|size| number(&group[size]));
    ensure!(
        sizes == [fleet.min_size, fleet.min_size, fleet.max_size].map(|size| Some(size.into())),
        "the sizes are {sizes:?}"
    );
    // An undeclared cooldown is AWS's default, or the 7 that was set by hand.
    let cooldown = number(&group["DefaultCooldown"]).unwrap_or_default() as u32;
    ensure!(fleet.cooldown.map_or([300, 7].contains(&cooldown), |it| it == cooldown), "the cooldown is {cooldown}");
    let team = list(&group["Tags"]).iter().find(|tag| tag["Key"] == "team").and_then(|tag| tag["Value"].as_str());
    ensure!(team == fleet.team, "the group's team tag is {team:?}");
    Ok(())
}

fn gone(sim: &Sim, fleet: &Fleet) -> Verdict {
    for (part, stays) in [(Part::Templates, fleet.is_kept), (Part::Groups, fleet.is_kept || fleet.has_foreign_group)] {
        let row = sim.named(part, &fleet.name);
        ensure!(row.is_some() == stays, "{part:?} has {row:?}");
        ensure!(row.is_none_or(|row| !row.tags.contains_key(OWNER_TAG)), "an orphan in {part:?} kept its owner tag");
    }
    let is_forgotten = |key: &String| sim.phase(key).is_none() && sim.record(key).is_none();
    ensure!(fleet.fate == Fate::Absent || fleet.keys().iter().all(is_forgotten), "the store still has it");
    Ok(())
}
