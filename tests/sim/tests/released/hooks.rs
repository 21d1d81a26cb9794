//! Upgrades while an instance waits in one of drover's hooks.

use serde_json::{Value, json};

use crate::upgrade::{Turnover, Upgrade, with_and_without_messages};

/// The fields of the first call of that action.
fn first_call(upgrade: &Upgrade, action: &str) -> Value {
    let state = upgrade.sim.state();
    let write = state.writes.iter().find(|write| write.call.action() == action).expect(action);
    json!(write.call)[action].take()
}

/// The steps are a function, which is done, a command that has 100 seconds left, and a snapshot.
#[test]
fn a_drain_waits_for_its_running_command_and_runs_only_the_last_step() {
    with_and_without_messages("drain", |mut upgrade| {
        upgrade.run_minutes(1);
        assert_eq!(upgrade.calls(), json!({}));

        upgrade.run_minutes(15);
        assert_eq!(upgrade.calls(), json!({"CreateSnapshots": 1, "CompleteLifecycleAction": 1}));
        assert_eq!(upgrade.turnover(), Turnover { launched: 0, terminated: 1 });
        upgrade.assert_all_ready();
    });
}

/// AWS throttled the attachment. The retry rewrites the claim, which it can do only after reading the claim.
#[test]
fn a_launching_instance_attaches_the_volume_that_it_has_claimed() {
    with_and_without_messages("claim", |mut upgrade| {
        let claim = upgrade.sim.store().items().into_iter().find(|item| item.pk == "claim").unwrap();
        upgrade.run_minutes(15);
        assert_eq!(upgrade.calls(), json!({"AttachVolume": 1, "CompleteLifecycleAction": 1}));
        assert_eq!(first_call(&upgrade, "AttachVolume")["id"], claim.sk);
        assert_eq!(first_call(&upgrade, "CompleteLifecycleAction")["result"], "CONTINUE");
        assert_eq!(upgrade.turnover(), Turnover { launched: 0, terminated: 0 });
        upgrade.assert_all_ready();
    });
}
