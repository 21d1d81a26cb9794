//! Everything in every fixture decodes. Most stored fields have defaults, so the other tests prove that none is lost.

use std::collections::BTreeSet;

use drover_engine::{
    Engine,
    ledger::{LastSweep, RecentRemoval, Record, SourceStatus},
};
use drover_model::{Declaration, ports::Result};
use drover_sim::{Work, key};
use drover_spec::{Digest, tree};
use serde_json::{Value, json};

use crate::fixture::{Fixture, from_json};

/// Reads one item as the engine does. What people and programs can see of the item must be unchanged.
async fn read_item(engine: &Engine, item: &Value) -> Result<()> {
    let (pk, sk, body) = (item["pk"].as_str().unwrap(), item["sk"].as_str().unwrap(), &item["body"]);
    let ledger = &engine.ledger;
    match pk.split_once('#').unwrap_or((pk, "")) {
        ("declaration", _) => {
            let declaration = ledger.get::<Declaration>(sk).await?.unwrap();
            assert_eq!(declaration.manifest.digest(), Digest::of_json(&tree::of(&body["manifest"])), "{sk}");
        }
        ("record", _) => {
            let record = ledger.get::<Record>(sk).await?.unwrap();
            assert_eq!(json!([record.phase, record.status]), json!([body["phase"], body["status"]]), "{sk}");
        }
        ("source", _) => assert!(ledger.get::<SourceStatus>(sk).await?.is_some()),
        ("removal", _) => assert!(ledger.get::<RecentRemoval>(sk).await?.is_some()),
        ("sweep", _) => assert!(ledger.get::<LastSweep>(sk).await?.is_some()),
        ("topic", _) => assert!(ledger.members(&from_json(&item["pk"])).await?.contains(&key(sk))),
        ("history", resource) => assert!(ledger.history(&key(resource)).await?.iter().any(|note| json!(note) == *body)),
        ("action", group) => drop(engine.waiting_instances(&key(group)).await?),
        // These two types are private. A restart reads every hook lease, and a test in `hooks` needs its claim.
        ("attendance" | "claim", _) => {}
        _ => panic!("format 1 has no partition {pk}"),
    }
    Ok(())
}

#[test]
fn every_item_and_message_in_every_fixture_decodes() {
    let (mut partitions, mut message_types) = (BTreeSet::new(), BTreeSet::new());
    for name in Fixture::names() {
        println!("{name}");
        let fixture = Fixture::read(&name);
        let sim = fixture.restore();
        for item in &fixture.items {
            assert_eq!(item["format"], 1);
            sim.with(async |engine| read_item(engine, item).await).unwrap();
            partitions.extend(item["pk"].as_str().unwrap().split('#').next().map(String::from));
        }
        sim.with(async |engine| engine.ledger.restart().await).unwrap();

        for message in &fixture.messages {
            message_types.insert(message.r#type.clone());
            let encoded = match message.decode() {
                Work::Resource(hint) | Work::Poll(hint) | Work::Hooks(hint) => tree::of(&hint),
                Work::Source(hint) => tree::of(&hint),
                Work::Sweep(slice) => tree::of(&slice),
                // AWS writes the other messages.
                _ => continue,
            };
            assert_eq!(encoded, message.body);
        }
    }
    assert_eq!(
        Vec::from_iter(partitions),
        ["action", "attendance", "claim", "declaration", "history", "record", "removal", "source", "sweep", "topic"]
    );
    assert_eq!(
        Vec::from_iter(message_types),
        ["deleted item", "group event", "hook event", "ingest", "lifecycle", "poll", "sweep", "work"]
    );
}
