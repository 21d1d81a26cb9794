//! Many fleets in many regions, for tests and measurements of scale.

use drover_engine::ledger::Record;
use drover_model::Phase;
use serde_json::json;

use crate::{Sim, minutes};

pub fn region(index: usize) -> String {
    format!("sim-region-{index}")
}

impl Sim {
    /// Uploads a file of empty fleets for each of so many regions.
    pub fn declare_estate(&self, fleets: usize, regions: usize) {
        for (index, region) in (0..regions).map(region).enumerate() {
            let fleet = |number| {
                let name = json!({"name": format!("fleet-{number}")});
                let template = json!({"region": region, "imageId": "ami-1", "instanceType": "m5.large"});
                let group = json!({
                    "region": region, "minSize": 0, "maxSize": 4, "availabilityZones": [format!("{region}a")],
                    "launchTemplate": {"idRef": name},
                });
                [("LaunchTemplate", template), ("AutoscalingGroup", group)].map(|(kind, fields)| {
                    json!({"apiVersion": "drover/v1", "kind": kind, "metadata": name, "spec": {"forProvider": fields}})
                })
            };
            let manifests: Vec<_> = (index..fleets).step_by(regions).flat_map(fleet).collect();
            self.open_region(&region);
            self.upload(&format!("{region}.json"), &json!(manifests).to_string());
        }
    }

    /// Runs until so many resources are ready, and gives the minutes that it took. `None` after three hours.
    pub fn await_ready(&mut self, resources: usize) -> Option<i64> {
        (1..=90).map(|round| round * 2).find(|_| {
            self.run_for(minutes(2));
            let records = self.with(async |engine| engine.ledger.list::<Record>().await).expect("an ideal port");
            records.readable.values().filter(|record| record.phase == Phase::Ready).count() == resources
        })
    }
}
