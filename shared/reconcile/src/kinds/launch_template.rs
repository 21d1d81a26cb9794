//! Launch templates. The spec is compared with `$Latest`, and a difference adds a version that holds exactly the spec.

use std::cmp::Ordering;

use drover_model::{
    Reason,
    calls::{Call, TemplateCall},
    facts::{TemplateFacts, VersionFacts},
    ports::Result,
    reads::{By, Groups, LatestVersions, Lookup, Parameters, Row, TemplateVersion, Templates},
};
use drover_spec::{
    Digest, Fields, Tags,
    kinds::{LaunchTemplate, autoscaling_group::TemplateChoice, launch_template::TemplateData},
    tree,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Managed, Observation, network};
use crate::{
    diff::Diff,
    outcome::Stop,
    plan::View,
    resolve::is_unknown,
    rollout::{VersionContents, VersionId},
};

/// The version made by the last change of the spec, which is what a reference means. A repair doesn't move it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pin {
    version: i64,
    data: Digest,
}

fn digest(data: &TemplateData) -> Digest {
    Digest::of_json(&tree::of(data))
}

fn read_version<'a>(view: &View<'a>, id: &str, version: impl ToString) -> Result<Option<&'a Row<VersionFacts>>, Stop> {
    Ok(view.reads.detail(TemplateVersion { template_id: id.into(), version: version.to_string() })?.as_ref())
}

/// Whether two versions would launch the same. False if either is gone.
pub(super) fn are_alike(view: &View, id: &str, versions: [&str; 2]) -> Result<bool, Stop> {
    let mut contents = Vec::new();
    for version in versions {
        let Some(row) = read_version(view, id, version)? else { return Ok(false) };
        contents.push(TemplateData::deserialize(LaunchTemplate::canonical(&row.fields)?)?);
    }
    Ok(contents.first() == contents.last())
}

/// The template's id and the version's number, unless AWS doesn't show the template.
pub(crate) fn locate(view: &View, choice: &TemplateChoice) -> Result<Option<VersionId>, Stop> {
    let version = choice.version.as_deref().unwrap_or("$Default");
    let (id, default) = match (&choice.id, &choice.name) {
        (Some(id), _) if is_unknown(id) => return Ok(None),
        (Some(id), _) if version != "$Default" => (id.clone(), None),
        (id, name) => {
            let lookup = name.as_deref().map(Lookup::Name).or(id.as_deref().map(Lookup::Id));
            let row = lookup.map(|lookup| view.reads.row::<Templates>(lookup)).transpose()?.flatten();
            let Some(row) = row else { return Ok(None) };
            (row.id.clone(), Some(row.facts.default_version))
        }
    };
    let number = match version {
        "$Default" => default,
        "$Latest" => view.reads.row::<LatestVersions>(Lookup::Id(&id))?.map(|row| row.facts.number),
        number => number.parse().ok(),
    };
    Ok(number.map(|number| VersionId { template_id: id, number }))
}

/// The latest version is asked first, since a sweep has listed those anyway.
pub(crate) fn contents(view: &View, version: &VersionId) -> Result<Option<VersionContents>, Stop> {
    let (id, number) = (version.template_id.as_str(), version.number);
    let Some(latest) = view.reads.row::<LatestVersions>(Lookup::Id(id))? else { return Ok(None) };
    let row = match number.cmp(&latest.facts.number) {
        Ordering::Less => read_version(view, id, number)?,
        Ordering::Equal => Some(latest),
        Ordering::Greater => None,
    };
    let data = row.map(|row| LaunchTemplate::canonical(&row.fields).and_then(TemplateData::deserialize)).transpose()?;
    Ok(data.map(|data| VersionContents {
        data: digest(&data),
        has_parameter_image: data.image_id.is_some_and(|image| image.starts_with("resolve:")),
        instance_type: data.instance_type,
    }))
}

fn latest<'a>(view: &View<'a>, row: &Row<TemplateFacts>) -> Result<&'a Row<VersionFacts>, Stop> {
    let unseen = || Stop::wait(Reason::Propagating, "waiting for AWS to show the template's versions");
    view.reads.row::<LatestVersions>(Lookup::Id(&row.id))?.ok_or_else(unseen)
}

impl Managed for LaunchTemplate {
    type Listing = Templates;
    const FOUND_BY: By = By::Name;
    type Memory = Option<Pin>;

    fn is_id(name: &str) -> bool {
        name.strip_prefix("lt-").is_some_and(|hex| hex.len() == 17 && hex.chars().all(|c| c.is_ascii_hexdigit()))
    }

    fn follow(view: &View, fields: &mut Value) -> Result<(), Stop> {
        let Some(name) = fields["imageIdFromParameter"].as_str() else { return Ok(()) };
        let missing = || {
            Stop::wait(Reason::ReferenceNotFound, format!("waiting for the parameter {name}, which AWS doesn't have"))
        };
        let image = &view.reads.row::<Parameters>(Lookup::Id(name))?.ok_or_else(missing)?.facts.value;
        // It may hold a secret, so no message quotes it.
        if !image.starts_with("ami-") {
            return Err(Stop::blocked(
                Reason::ReconcileError,
                format!("the parameter {name} doesn't hold an image's id"),
            ));
        }
        tree::Path::from("imageId").set(fields, image.as_str().into());
        Ok(())
    }

    fn observe(view: &View, _: &Self, row: &Row<TemplateFacts>, _: &Option<Pin>) -> Result<Observation, Stop> {
        let latest = latest(view, row)?;
        let number = latest.facts.number;
        Ok(Observation {
            fields: tree::merge(&latest.fields, &json!({"defaultVersion": row.facts.default_version})),
            facts: json!({"latestVersion": number}),
            revision: Some(number),
            ..Observation::default()
        })
    }

    fn remember(
        view: &View,
        spec: &Self,
        live: &Self,
        row: &Row<TemplateFacts>,
        pin: &mut Option<Pin>,
    ) -> Result<Value, Stop> {
        let number = latest(view, row)?.facts.number;
        if spec.data == live.data {
            let data = digest(&spec.data);
            let stands = match pin.as_ref().filter(|pin| pin.data == data) {
                Some(pin) if pin.version == number => true,
                Some(pin) => !view.thorough || read_version(view, &row.id, pin.version)?.is_some(),
                None => false,
            };
            if !stands {
                *pin = Some(Pin { version: number, data });
            }
        }
        Ok(json!({"specVersion": pin.as_ref().map(|pin| pin.version), "specDigest": pin.as_ref().map(|pin| &pin.data)}))
    }

    fn implied(_: &View, spec: &Self, at_provider: &Value, _: &Option<Pin>) -> Value {
        if spec.update_default_version != Some(true) {
            return Value::Null;
        }
        let next = at_provider["latestVersion"].as_i64().unwrap_or_default() + 1;
        json!({
            "defaultVersion": if is_pinned(&spec.data, at_provider) { at_provider["specVersion"].clone() } else { next.into() },
        })
    }

    fn create(view: &View, spec: Self, tags: Tags) -> Result<Call, Stop> {
        let (name, description, data) = (view.name.clone(), spec.description, Box::new(spec.data));
        Ok(TemplateCall::CreateLaunchTemplate { name, description, data, tags }.into())
    }

    fn update(_: &View, spec: &Self, row: &Row<TemplateFacts>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop> {
        let id = row.id.clone();
        // One at a time: the default can only move to a version that is known to be there.
        let call = if diff.paths.iter().any(|path| !path.is_within("tags") && !path.is_within("defaultVersion")) {
            TemplateCall::CreateLaunchTemplateVersion {
                id,
                description: spec.description.clone(),
                data: Box::new(spec.data.clone()),
            }
        } else {
            TemplateCall::ModifyLaunchTemplate { id, default_version: target.default_version.unwrap_or(1) }
        };
        Ok(vec![call.into()])
    }

    fn forecast(call: &Call, at_provider: Option<&Value>) -> Value {
        match (call, at_provider) {
            (Call::Template(TemplateCall::CreateLaunchTemplateVersion { data, .. }), Some(now))
                if !is_pinned(data, now) =>
            {
                json!({"specVersion": now["latestVersion"].as_i64().map(|latest| latest + 1)})
            }
            (_, None) => json!({"specVersion": 1}),
            _ => Value::Null,
        }
    }

    /// AWS would delete a template that groups still launch from, and leave them unable to.
    fn delete(view: &View, row: &Row<TemplateFacts>, _: &mut Option<Pin>) -> Result<Vec<Call>, Stop> {
        network::await_unused::<Groups>(view, &row.id, &row.parent, "Auto Scaling group")?;
        Ok(vec![TemplateCall::DeleteLaunchTemplate { id: row.id.clone() }.into()])
    }
}

/// Whether `specVersion` holds this data.
fn is_pinned(data: &TemplateData, at_provider: &Value) -> bool {
    at_provider["specDigest"] == digest(data).to_string()
}
