//! An operator's commands. Each changes the declaration's orders, and leaves the work to a pass.

use drover_model::{
    Declaration, Hint, IssuedOrder, Order, Pause, Reason,
    ports::{Error, Result},
};
use drover_spec::{Fields, Key, ManagementPolicy, kinds::AutoscalingGroup};
use jiff::SignedDuration;

use crate::{
    Engine,
    ledger::{Note, Record, Stored},
    outcome::hands_off,
};

type Resource = (Stored<Declaration>, Option<Stored<Record>>);

impl Record {
    /// What its roll would go on with if it were approved.
    pub fn awaited_approval(&self) -> Option<&str> {
        let is_held = |reason| matches!(reason, Reason::Checkpoint | Reason::RollPaused | Reason::Outdated);
        self.status.conditions.iter().find(|it| is_held(it.reason)).map(|it| &*it.message)
    }
}

impl Engine {
    pub async fn pause(&self, key: &Key, length: Option<SignedDuration>, by: &str) -> Result<()> {
        let (mut declaration, since) = (self.declared(key).await?.0, self.now());
        let until = length.map(|length| since + length);
        declaration.orders.set_pause(Some(Pause { by: by.into(), since, until }), since);
        self.submit(declaration, by, &until.map_or("paused it".into(), |until| format!("paused it until {until:.0}")))
            .await
    }

    /// Ends a pause, or else lets a roll go on that a failure paused.
    pub async fn resume(&self, key: &Key, by: &str) -> Result<()> {
        let ((mut declaration, record), now) = (self.declared(key).await?, self.now());
        if hands_off(&declaration.orders, now).is_some() {
            declaration.orders.set_pause(None, now);
            self.submit(declaration, by, "resumed it").await
        } else if record.is_some_and(|it| it.status.conditions.iter().any(|it| it.reason == Reason::RollPaused)) {
            self.order_roll(declaration, Order::Approve, by).await
        } else if declaration.manifest.spec.is_paused() {
            Err(Error::Refused(format!("{key} is paused by its empty managementPolicies; change its manifest")))
        } else {
            Ok(())
        }
    }

    /// Reconciles now, and ends any wait of a repair.
    pub async fn sync(&self, key: &Key, by: &str) -> Result<()> {
        let mut declaration = self.declared(key).await?.0;
        declaration.orders.synced = Some(self.now());
        self.submit(declaration, by, "asked for a sync").await
    }

    /// For `drover roll` and `drover rollback`.
    pub async fn command(&self, key: &Key, order: Order, by: &str) -> Result<()> {
        let (declaration, record) = self.declared(key).await?;
        let record = record.map(|it| it.entry).unwrap_or_default();
        let memory = crate::kinds::autoscaling_group::Memory::of(key.kind, &record.memory.kind).unwrap_or_default();
        let outdated = record.status.at_provider["outdatedInstances"].as_u64().unwrap_or_default();
        let objection = if key.kind.name() != AutoscalingGroup::KIND {
            "is not an AutoscalingGroup"
        } else if !declaration.is_wanted() || record.memory.applied.is_null() {
            "has no group that drover keeps at its spec; see `drover status`"
        } else if !declaration.manifest.spec.allows(ManagementPolicy::Update) {
            "lacks the management policy Update"
        } else if hands_off(&declaration.orders, self.now()).is_some() {
            "is paused; `drover resume` ends that"
        } else if order == Order::Rollback && !memory.rollout.can_roll_back(outdated > 0) {
            "has no earlier launch settings on record"
        } else {
            return self.order_roll(declaration, order, by).await;
        };
        Err(Error::Refused(format!("{key} {objection}")))
    }

    /// Fails with a conflict unless the declaration is still as it was shown.
    pub async fn order_roll(&self, mut shown: Stored<Declaration>, order: Order, by: &str) -> Result<()> {
        shown.orders.last = Some(IssuedOrder { id: self.dice.roll(), order });
        let what = match order {
            Order::Roll => "asked for a roll",
            Order::Rollback => "asked for a rollback",
            Order::Approve => "approved the roll",
        };
        self.submit(shown, by, what).await
    }

    async fn declared(&self, key: &Key) -> Result<Resource> {
        self.ledger.resource(key).await?.ok_or_else(|| Error::Refused(format!("{key} is not declared")))
    }

    async fn submit(&self, mut declaration: Stored<Declaration>, by: &str, what: &str) -> Result<()> {
        let key = declaration.manifest.key();
        self.ledger.save(&mut declaration).await?;
        self.ledger.note(&key, Note::new(self.now(), by, what)).await;
        self.ports.queue.resources(vec![Hint::at_once(key)]).await
    }
}
