//! Where an instance is in its group's lifecycle.

super::aws_states! {
    LifecycleState {
        Pending = "Pending",
        PendingWait = "Pending:Wait",
        PendingProceed = "Pending:Proceed",
        InService = "InService",
        Quarantined = "Quarantined",
        EnteringStandby = "EnteringStandby",
        Standby = "Standby",
        ReplacingRootVolume = "ReplacingRootVolume",
        ReplacingRootVolumeWait = "ReplacingRootVolume:Wait",
        ReplacingRootVolumeProceed = "ReplacingRootVolume:Proceed",
        RootVolumeReplaced = "RootVolumeReplaced",
        Detaching = "Detaching",
        Detached = "Detached",
        Terminating = "Terminating",
        TerminatingWait = "Terminating:Wait",
        TerminatingProceed = "Terminating:Proceed",
        TerminatingRetained = "Terminating:Retained",
        Terminated = "Terminated",
        WarmedPending = "Warmed:Pending",
        WarmedPendingWait = "Warmed:Pending:Wait",
        WarmedPendingProceed = "Warmed:Pending:Proceed",
        WarmedPendingRetained = "Warmed:Pending:Retained",
        WarmedStopped = "Warmed:Stopped",
        WarmedRunning = "Warmed:Running",
        WarmedHibernated = "Warmed:Hibernated",
        WarmedTerminating = "Warmed:Terminating",
        WarmedTerminatingWait = "Warmed:Terminating:Wait",
        WarmedTerminatingProceed = "Warmed:Terminating:Proceed",
        WarmedTerminatingRetained = "Warmed:Terminating:Retained",
        WarmedTerminated = "Warmed:Terminated",
    }
}

/// What a state means for the group's capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    /// In the group, or on its way in.
    Active,
    /// In the group, but set aside by a person.
    Standby,
    /// On its way out of the group, or into or out of the warm pool.
    Leaving,
    /// At rest in the warm pool.
    Pooled,
    /// Terminated, detached or retained. The instance will never serve again.
    Ended,
}

/// The change that an instance is going through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Launching,
    Terminating,
    ReplacingRootVolume,
}

impl LifecycleState {
    pub fn membership(&self) -> Membership {
        self.meaning().0
    }

    pub fn transition(&self) -> Option<Transition> {
        self.meaning().1
    }

    pub fn is_waiting_in_hook(&self) -> bool {
        [
            Self::PendingWait,
            Self::TerminatingWait,
            Self::WarmedPendingWait,
            Self::WarmedTerminatingWait,
            Self::ReplacingRootVolumeWait,
        ]
        .contains(self)
    }

    fn meaning(&self) -> (Membership, Option<Transition>) {
        use Membership::{Active, Ended, Leaving, Pooled};
        match self {
            Self::Pending | Self::PendingWait | Self::PendingProceed => (Active, Some(Transition::Launching)),
            // An instance in an unknown state counts as a member that doesn't serve, so a roll waits for it.
            Self::InService | Self::Quarantined | Self::RootVolumeReplaced | Self::Other(_) => (Active, None),
            Self::ReplacingRootVolume | Self::ReplacingRootVolumeWait | Self::ReplacingRootVolumeProceed => {
                (Active, Some(Transition::ReplacingRootVolume))
            }
            Self::EnteringStandby | Self::Standby => (Membership::Standby, None),
            Self::Detaching => (Leaving, None),
            Self::WarmedPending | Self::WarmedPendingWait | Self::WarmedPendingProceed => {
                (Leaving, Some(Transition::Launching))
            }
            Self::Terminating
            | Self::TerminatingWait
            | Self::TerminatingProceed
            | Self::WarmedTerminating
            | Self::WarmedTerminatingWait
            | Self::WarmedTerminatingProceed => (Leaving, Some(Transition::Terminating)),
            Self::WarmedStopped | Self::WarmedRunning | Self::WarmedHibernated => (Pooled, None),
            Self::WarmedPendingRetained => (Ended, Some(Transition::Launching)),
            Self::TerminatingRetained | Self::WarmedTerminatingRetained => (Ended, Some(Transition::Terminating)),
            Self::Detached | Self::Terminated | Self::WarmedTerminated => (Ended, None),
        }
    }
}

#[test]
fn a_state_that_aws_adds_keeps_its_name_and_counts_as_a_member() {
    let state = LifecycleState::from("Rebooting:Wait".to_owned());
    assert_eq!(serde_json::to_value(&state).unwrap(), "Rebooting:Wait");
    assert_eq!(state.membership(), Membership::Active);
}
