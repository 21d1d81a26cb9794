use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use console::{Term, style};
use drover_model::{Declaration, WaitingInstance};
use drover_reconcile::{
    Ledger,
    ledger::{Heartbeat, Reading, Record, Stored},
};
use drover_spec::{Key, tree};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Exit;
use crate::{
    args::{Format, Global},
    follow::{self, Standing},
    output::{self, plain},
};

const WATCH: Duration = Duration::from_secs(2);

type Resources = BTreeMap<Key, Resource>;

struct Resource {
    declaration: Stored<Declaration>,
    record: Option<Stored<Record>>,
    waiting: Vec<WaitingInstance>,
}

pub async fn run(global: &Global, key: Option<Key>, watch: bool, state: Option<PathBuf>) -> Result<Exit> {
    let ledger = global.ledger(state.as_deref()).await?;
    let mut shown = None;
    loop {
        let heartbeat = ledger.get::<Heartbeat>("last").await?.map(|it| it.entry);
        let mut rejections = rejections(&ledger).await?;
        rejections.extend(heartbeat.as_ref().and_then(overdue));
        let resources = match resources(&ledger, key.as_ref()).await {
            Ok(resources) => resources,
            Err(error) => {
                rejections.iter().for_each(output::progress);
                return Err(error);
            }
        };
        let (results, notes) = match global.output {
            // The array holds only manifests, so rejections go beside it.
            Format::Json => (
                vec![serde_json::to_string_pretty(&resources.values().map(with_status).collect::<Value>())?],
                rejections,
            ),
            Format::Text => ([text(&resources, heartbeat, key.is_some())?, rejections].concat(), Vec::new()),
        };
        if shown.replace((results.clone(), notes.clone())) != shown {
            if watch && Term::stdout().is_term() {
                Term::stdout().clear_screen()?;
            }
            results.iter().for_each(output::result);
            notes.iter().for_each(output::progress);
        }
        if !watch {
            return Ok(Exit::Done);
        }
        tokio::time::sleep(WATCH).await;
    }
}

async fn resources(ledger: &Ledger, key: Option<&Key>) -> Result<Resources> {
    let found = match key {
        Some(key) => vec![ledger.resource(key).await?.with_context(|| format!("{key} is not declared"))?],
        None => {
            let (declarations, mut records) = futures::try_join!(ledger.by_key(), ledger.by_key())?;
            declarations.into_iter().map(|(key, declaration)| (declaration, records.remove(&key))).collect()
        }
    };
    let resource = async |(declaration, record): (Stored<Declaration>, _)| {
        let (key, may_wait) =
            (declaration.manifest.key(), declaration.manifest.spec.lifecycle.is_some() || !declaration.is_wanted());
        let waiting = if may_wait { ledger.waiting(&key, Timestamp::now()).await? } else { Vec::new() };
        Ok((key, Resource { declaration, record, waiting }))
    };
    stream::iter(found).map(resource).buffered(20).try_collect().await
}

fn with_status(Resource { declaration, record, waiting }: &Resource) -> Value {
    let status = record.as_ref().map(|record| record.status.clone()).unwrap_or_default();
    let phase = Standing::of(declaration, record.as_deref()).phase;
    let more = json!({
        "metadata": {"generation": declaration.generation}, "status": {"phase": phase, "source": declaration.source, "lifecycle": (!waiting.is_empty()).then_some(waiting)},
    });
    tree::of(&tree::merge(&tree::merge(&declaration.manifest.redacted(), &json!({"status": status})), &more))
}

fn overdue(Heartbeat { at, overdue_at }: &Heartbeat) -> Option<String> {
    let warning = format!("The sweep is overdue: none since {at:.0}. Drift and lost events go unnoticed meanwhile.");
    overdue_at.filter(|time| *time < Timestamp::now()).map(|_| style(warning).yellow().to_string())
}

fn text(resources: &Resources, heartbeat: Option<Heartbeat>, in_full: bool) -> Result<Vec<String>> {
    let standing = |it: &Resource| Standing::of(&it.declaration, it.record.as_deref());
    let width = follow::width(&resources.iter().map(|(key, it)| (key.clone(), standing(it))).collect());
    let mut lines = Vec::new();
    for (key, resource) in resources {
        lines.push(standing(resource).line(key, width, false));
        for WaitingInstance { instance_id, trigger, step, message, deadline } in &resource.waiting {
            let left = SignedDuration::from_secs(deadline.duration_since(Timestamp::now()).as_secs());
            lines.extend(output::lines(&format!("  {instance_id}  {trigger}  {step}  {left:#} left  {message}")));
        }
    }
    if lines.is_empty() {
        lines.push("Nothing is declared.".into());
    }
    if in_full {
        for resource in resources.values() {
            lines.push(String::new());
            lines.extend(serde_saphyr::to_string(&with_status(resource)["status"])?.lines().map(plain));
        }
    } else {
        let last = heartbeat.map_or("none yet".into(), |it| format!("{:.0}", it.at));
        lines.push(style(format!("Last sweep: {last}")).dim().to_string());
    }
    Ok(lines)
}

async fn rejections(ledger: &Ledger) -> Result<Vec<String>> {
    let mut readings = ledger.list::<Reading>().await?;
    readings.sort_by(|a, b| a.source.cmp(&b.source));
    let mut lines = Vec::new();
    for Reading { source, problems, .. } in readings.iter().map(|it| &it.entry).filter(|it| !it.problems.is_empty()) {
        lines.push(plain(format!("Rejected: {source}; what it last declared stays in force")));
        lines.extend(problems.iter().map(|problem| plain(format!("  {source}:{problem}"))));
    }
    Ok(lines)
}
