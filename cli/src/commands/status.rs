use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::Result;
use console::{Term, style};
use drover_engine::{
    ledger::{LastSweep, SourceStatus},
    operator::{self, ResourceStatus, StatusReport},
};
use drover_model::WaitingInstance;
use drover_spec::{Key, tree};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Exit;
use crate::{
    args::{Format, Global},
    follow,
    output::{self, plain},
};

const WATCH: Duration = Duration::from_secs(2);

pub async fn run(global: &Global, key: Option<Key>, watch: bool, state: Option<PathBuf>) -> Result<Exit> {
    let ledger = global.ledger(state.as_deref()).await?;
    let mut shown = None;
    loop {
        let report = operator::status(&ledger, key.as_ref(), Timestamp::now()).await?;
        let warnings = warnings(&report);
        let resources = report.resources.inspect_err(|_| warnings.iter().for_each(output::progress))?;
        let (results, notes) = match global.output {
            // The array holds only manifests, so the warnings go beside it.
            Format::Json => {
                (vec![serde_json::to_string_pretty(&resources.values().map(with_status).collect::<Value>())?], warnings)
            }
            Format::Text => ([text(&resources, report.last_sweep, key.is_some())?, warnings].concat(), Vec::new()),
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

fn with_status(ResourceStatus { declaration, summary, status, waiting }: &ResourceStatus) -> Value {
    let lifecycle = (!waiting.is_empty()).then_some(waiting);
    let more = json!({
        "metadata": {"generation": declaration.generation},
        "status": {"phase": summary.phase, "source": declaration.source, "lifecycle": lifecycle},
    });
    tree::of(&tree::merge(&tree::merge(&declaration.manifest.redacted(), &json!({"status": status})), &more))
}

fn text(
    resources: &BTreeMap<Key, ResourceStatus>,
    last_sweep: Option<LastSweep>,
    in_full: bool,
) -> Result<Vec<String>> {
    let width = follow::width(resources.keys());
    let mut lines = Vec::new();
    for (key, resource) in resources {
        lines.push(follow::line(key, &resource.summary, width, false));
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
        let last = last_sweep.map_or("none yet".into(), |sweep| format!("{:.0}", sweep.at));
        lines.push(style(format!("Last sweep: {last}")).dim().to_string());
    }
    Ok(lines)
}

fn warnings(report: &StatusReport) -> Vec<String> {
    let mut lines = Vec::new();
    for SourceStatus { source, problems, .. } in &report.rejected {
        lines.push(plain(format!("Rejected: {source}; what it last declared stays in force")));
        lines.extend(problems.iter().map(|problem| plain(format!("  {source}:{problem}"))));
    }
    lines.extend(report.undecodable.iter().map(|error| plain(format!("Unreadable: {error}"))));
    lines.extend(report.last_sweep.as_ref().and_then(overdue));
    lines
}

fn overdue(LastSweep { at, overdue_at }: &LastSweep) -> Option<String> {
    let warning = format!("The sweep is overdue: none since {at:.0}. Drift and lost events go unnoticed meanwhile.");
    overdue_at.filter(|time| *time < Timestamp::now()).map(|_| style(warning).yellow().to_string())
}
