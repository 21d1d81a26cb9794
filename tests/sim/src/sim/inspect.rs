//! Looking at the cloud and the ledger.

use drover_engine::{ledger::Record, operator};
use drover_model::{
    Condition, ConditionType, Declaration, Phase,
    reads::{By, Part, Query},
};
use drover_spec::{Key, kinds::LaunchTemplate};
use serde_json::{Value, json};

use super::{Sim, key};
use crate::RawRow;

impl Sim {
    /// The group as Auto Scaling describes it, or null.
    pub fn group(&self, name: &str) -> Value {
        let answer = self
            .state()
            .region
            .scaling
            .describe("DescribeAutoScalingGroups", &json!({"AutoScalingGroupNames": [name]}));
        answer.expect("a valid request")["AutoScalingGroups"][0].clone()
    }

    pub fn rows(&self, part: Part) -> Vec<RawRow> {
        self.state().region.raw_rows(&Query { part, by: By::All, values: Vec::new() })
    }

    pub fn named(&self, part: Part, name: &str) -> Option<RawRow> {
        self.rows(part).into_iter().find(|row| row.name == name)
    }

    /// The id in a resource's status, or nothing.
    pub fn id(&self, of: &str) -> String {
        self.record(of).and_then(|record| record.status.at_provider["id"].as_str().map(Into::into)).unwrap_or_default()
    }

    /// A resource's fields in EC2, or null.
    pub fn live(&self, of: &str) -> Value {
        let id = self.id(of);
        self.state().region.ec2.fields(&id)
    }

    pub fn versions(&self, template: &str) -> Vec<std::sync::Arc<LaunchTemplate>> {
        self.state().region.ec2.versions(template)
    }

    /// The actions that the engine has made since this was last asked.
    pub fn take_actions(&self) -> Vec<String> {
        self.state().writes.drain(..).map(|write| write.call.action()).collect()
    }

    /// The keys that are declared.
    pub fn keys(&self) -> Vec<Key> {
        let declarations = self.with(async |engine| engine.ledger.by_key::<Declaration>().await);
        declarations.expect("an ideal port").readable.into_keys().collect()
    }

    pub fn record(&self, of: &str) -> Option<Record> {
        self.with(async |engine| engine.ledger.get(key(of)).await).expect("an ideal port").map(|stored| stored.entry)
    }

    /// `None` if it isn't declared.
    pub fn phase(&self, of: &str) -> Option<Phase> {
        let (declaration, record) =
            self.with(async |engine| engine.ledger.resource(&key(of)).await).expect("an ideal port")?;
        Some(record.map_or(Phase::Working, |record| record.phase_of(&declaration)))
    }

    pub fn condition(&self, of: &str, aspect: ConditionType) -> Condition {
        self.record(of)
            .and_then(|record| record.status.condition(aspect).cloned())
            .unwrap_or_else(|| panic!("{of} has no {aspect:?}"))
    }

    /// Every problem of every rejected source, as `drover status` shows it.
    pub fn problems(&self) -> Vec<String> {
        let status = self.with(async |engine| operator::status(&engine.ledger, None, engine.now()).await);
        let rejected = status.expect("an ideal port").rejected;
        rejected.iter().flat_map(|it| it.problems.iter().map(|problem| format!("{}:{problem}", it.source))).collect()
    }
}
