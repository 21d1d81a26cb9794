//! What the resources of one invocation share: an inventory, and a deadline.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use async_trait::async_trait;
use drover_engine::Engine;
use drover_model::{
    AwsError, Hint, Phase, Scope,
    calls::{Call, Reply},
    ports::{Clock, Cloud, Ports},
    reads::{DetailAnswer, DetailQuery, Query, Rows},
};
use drover_sim::{key, seconds};
use futures::FutureExt;
use jiff::Timestamp;

use super::{rolling::rolled, *};

/// A cloud in which each read takes a minute.
struct SlowCloud {
    ports: Ports,
    reads: AtomicI64,
}

#[async_trait]
impl Cloud for SlowCloud {
    async fn list(&self, scope: &Scope, query: &Query) -> Result<Rows, AwsError> {
        self.reads.fetch_add(1, Relaxed);
        self.ports.cloud.list(scope, query).await
    }

    async fn describe(&self, scope: &Scope, query: &DetailQuery) -> Result<DetailAnswer, AwsError> {
        self.reads.fetch_add(1, Relaxed);
        self.ports.cloud.describe(scope, query).await
    }

    async fn write(&self, scope: &Scope, call: &Call, token: &str) -> Result<Reply, AwsError> {
        self.ports.cloud.write(scope, call, token).await
    }
}

impl Clock for SlowCloud {
    fn now(&self) -> Timestamp {
        self.ports.clock.now() + minutes(self.reads.load(Relaxed))
    }
}

/// Runs one pass over the group, and counts its reads.
fn slow_pass(sim: &Sim, minutes_left: i64) -> i64 {
    let cloud = Arc::new(SlowCloud { ports: sim.engine().ports, reads: 0.into() });
    let ports = Ports { cloud: cloud.clone(), clock: cloud.clone(), ..sim.engine().ports };
    let engine = Engine::new(sim.settings.clone(), ports, minutes_left as u64);
    let pass = engine.pass(vec![Hint::about(key(GROUP))], sim.now() + minutes(minutes_left));
    assert!(pass.now_or_never().unwrap().is_empty());
    cloud.reads.load(Relaxed)
}

#[test]
fn no_read_begins_near_the_deadline_and_a_later_pass_does_the_work() {
    let mut sim = Sim::steady(1);
    sim.upload("web.yaml", &rolled("ami-1", json!({})));
    much_later(&mut sim);
    sim.next_sweep = None;
    update_by_hand(&sim, json!({"MinSize": 0}));
    assert_eq!((slow_pass(&sim, 1), sim.take_actions()), (1, vec![]));
    assert!(!sim.record(GROUP).unwrap().lease.is_held(sim.now()));

    sim.run_for(minutes(2));
    assert_eq!((sim.take_actions(), sim.phase(GROUP)), (vec!["UpdateAutoScalingGroup".into()], Some(Phase::Ready)));
    update_by_hand(&sim, json!({"MinSize": 0}));
    assert!(slow_pass(&sim, 60) > 1);
}

#[test]
fn the_removals_of_one_batch_list_the_sources_once() {
    let templates: Vec<_> =
        (0..8).map(|number| resource("LaunchTemplate", &format!("web{number}"), json!({"imageId": "ami-1"}))).collect();
    let mut sim = Sim::steady(1);
    sim.next_sweep = None;
    sim.upload("network.yaml", &vpc("main").to_string());
    push(&mut sim, &file(&templates));
    sim.remove("web.yaml");
    sim.run_for(seconds(290));
    let before = sim.state().source_listings;
    sim.run_for(seconds(20));
    assert_eq!(sim.take_actions(), ["DeleteLaunchTemplate"; 8]);
    assert_eq!(sim.state().source_listings - before, 1);
}
