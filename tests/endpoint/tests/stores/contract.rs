//! One contract, three stores.

use std::sync::Arc;

use drover::EmbeddedStore;
use drover_engine::ledger::{Entry, LastSweep, Ledger};
use drover_model::ports::{Error, Item, MemoryStore, Store, Version};
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::json;

use crate::dynamodb::DynamoDb;

fn item(pk: &str, sk: &str, version: u64) -> Item {
    Item {
        pk: pk.into(),
        sk: sk.into(),
        version: Version(version),
        format: 1,
        body: format!("\"é{version}\""),
        expires: None,
    }
}

async fn contract(store: Arc<dyn Store>) {
    writes_are_conditional(&*store).await;
    one_of_many_rivals_wins(&*store).await;
    a_partition_is_listed_whole_and_in_order(&*store).await;

    store.put_if(Item { format: LastSweep::NEWEST_FORMAT + 1, ..item("sweep", "last", 1) }, None).await.unwrap();
    let error = Ledger::new(store, None, 0).get::<LastSweep>("last").await.unwrap_err();
    assert!(error.to_string().contains("a later drover wrote it"), "{error}");
}

async fn writes_are_conditional(store: &dyn Store) {
    let is_conflict = |result| matches!(result, Err(Error::Conflict));
    let first = Item { expires: Some(Timestamp::from_second(4_000_000_000).unwrap()), ..item("a", "k", u64::MAX) };
    assert!(is_conflict(store.put_if(first.clone(), Some(Version(7))).await));
    assert_eq!(store.get("a", "k").await.unwrap(), None);
    store.put_if(first.clone(), None).await.unwrap();
    assert!(is_conflict(store.put_if(item("a", "k", 2), None).await));
    assert!(is_conflict(store.put_if(item("a", "k", 2), Some(Version(u64::MAX - 1))).await));
    assert!(is_conflict(store.delete_if("a", "k", Version(7)).await));
    assert_eq!(store.get("a", "k").await.unwrap(), Some(first.clone()));

    store.put_if(item("a", "k", 2), Some(first.version)).await.unwrap();
    assert_eq!(store.get("a", "k").await.unwrap(), Some(item("a", "k", 2)));
    for _twice in 0..2 {
        store.delete_if("a", "k", Version(2)).await.unwrap();
    }
    assert_eq!(store.get("a", "k").await.unwrap(), None);
}

async fn one_of_many_rivals_wins(store: &dyn Store) {
    let results = join_all((0..8).map(|version| store.put_if(item("b", "k", version), None))).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
}

/// The items fill more than one of DynamoDB's pages.
async fn a_partition_is_listed_whole_and_in_order(store: &dyn Store) {
    let large = |sk: &str| Item { body: "x".repeat(300_000), ..item("c", sk, 1) };
    for each in ["e", "B", "a/b", "é", "a"].map(large).into_iter().chain([item("c#d", "a", 1), item("cc", "a", 1)]) {
        store.put_if(each, None).await.unwrap();
    }
    assert!(store.list("c").await.unwrap() == ["B", "a", "a/b", "e", "é"].map(large));
    assert_eq!(store.list("nothing").await.unwrap(), []);
}

#[tokio::test]
async fn the_memory_store_keeps_the_contract() {
    contract(Arc::new(MemoryStore::default())).await;
}

#[tokio::test]
async fn the_embedded_store_keeps_the_contract_and_its_items() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/store.redb");
    contract(Arc::new(EmbeddedStore::open(&path).unwrap())).await;
    assert_eq!(EmbeddedStore::read(&path).unwrap().list("c").await.unwrap().len(), 5);
}

#[tokio::test]
async fn dynamodb_keeps_the_contract() {
    let dynamodb = DynamoDb::start().await;
    contract(Arc::new(dynamodb.table.clone())).await;
}

#[tokio::test]
async fn an_item_that_someone_else_put_in_the_table_hides_no_other() {
    let dynamodb = DynamoDb::start().await;
    dynamodb.table.put_if(item("record", "ours", 1), None).await.unwrap();
    dynamodb.call("PutItem", json!({"Item": {"pk": {"S": "record"}, "sk": {"S": "theirs"}}})).await;
    let formats: Vec<_> = dynamodb.table.list("record").await.unwrap().iter().map(|item| item.format).collect();
    assert_eq!(formats, [1, Item::FOREIGN_FORMAT]);
}

#[tokio::test]
async fn what_the_embedded_store_has_accepted_is_in_its_file_though_it_is_never_closed() {
    let folder = tempfile::tempdir().unwrap();
    let [path, copy] = ["store", "copy"].map(|name| folder.path().join(name));
    let store = EmbeddedStore::open(&path).unwrap();
    let put = async |sk: u8| store.put_if(item("a", &sk.to_string(), 1), None).await.unwrap();
    join_all((0..50).map(put)).await;
    std::fs::copy(&path, &copy).unwrap();
    assert_eq!(EmbeddedStore::read(&copy).unwrap().list("a").await.unwrap().len(), 50);
}
