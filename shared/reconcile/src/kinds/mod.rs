//! What is particular to each kind: what to read, and which calls make which change. All of it is synchronous.

mod attachment;
pub mod autoscaling_group;

pub mod companion;
mod external;
mod group_tag;
pub mod instance;
pub mod internet_gateway;
pub mod launch_template;
mod lifecycle_hook;
pub mod network;
pub mod network_interface;
mod notification;
mod policy;
pub mod route_table;
mod schedule;
pub mod security_group;
pub mod subnet;
pub mod vpc;

use drover_model::{
    Settings,
    calls::Call,
    ports::Result,
    reads::{Address, By, Listing, Part, Row},
};
use drover_spec::{
    Fields, Kind, Manifest, Tags,
    kinds::{
        Attachment, AutoscalingGroup, External, GroupTag, Instance, InternetGateway, LaunchTemplate, LifecycleHook,
        NetworkInterface, Notification, Policy, ProviderConfig, RouteTable, Schedule, SecurityGroup, Subnet, Vpc,
    },
    reference,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    diff::{Diff, Overlay},
    outcome::Stop,
    plan::{Decision, DesiredOverrides, OperationStep, Plan, Subject, View, plan_as},
    snapshot::{Need, Snapshot},
};

/// What a kind makes of a row.
#[derive(Debug, Default)]
pub(crate) struct Observation {
    /// The kind's struct, without tags.
    pub fields: Value,
    /// More for `atProvider`.
    pub facts: Value,
    pub overlays: Vec<Overlay>,
    /// The newest version seen, for a kind that has versions.
    pub revision: Option<i64>,
    /// Fields that this look had no turn to read.
    pub unread: Vec<&'static str>,
}

impl Observation {
    pub fn of<F>(row: &Row<F>) -> Self {
        Self { fields: row.fields.clone(), ..Self::default() }
    }
}

pub(crate) type RowOf<K> = Row<<<K as Managed>::Listing as Listing>::Facts>;

/// A kind's part in a plan. `spec` is `forProvider` over `initProvider`, resolved.
pub(crate) trait Managed: Fields {
    type Listing: Listing;
    /// [`By::Name`] if AWS keeps names unique, [`By::Parent`] for a companion, and otherwise [`By::Owner`].
    const FOUND_BY: By = By::Owner;
    /// Whether a companion stays the same resource when its groups change.
    const SPANS_GROUPS: bool = false;
    /// Fields that are repaired however often they are changed.
    const NEVER_CEDED: &[&str] = &[];
    type Memory: Default + Serialize + DeserializeOwned;

    /// Whether an external name is an id.
    fn is_id(_external_name: &str) -> bool {
        Self::FOUND_BY == By::Owner
    }

    /// Where a companion with this name in AWS is.
    fn address(&self, _name: &str) -> Option<Address> {
        None
    }

    /// What it puts in groups, each by the kind of companion that could stand for it.
    fn parts(&self, name: &str) -> Vec<(&'static str, Address)> {
        Vec::from_iter(self.address(name).map(|address| (Self::KIND, address)))
    }

    fn find(view: &View, address: &Address) -> Result<Option<RowOf<Self>>, Stop> {
        companion::find::<Self::Listing>(view, address)
    }

    /// Fills in the fields of a section that follow something in AWS.
    fn follow(_: &View, _fields: &mut Value) -> Result<(), Stop> {
        Ok(())
    }

    /// May change the declared fields, for what takes many passes to bring about. A creation has no row.
    fn steer(
        _: &View,
        _declared: &mut Value,
        _: Option<&RowOf<Self>>,
        _: &mut Self::Memory,
    ) -> Result<DesiredOverrides, Stop> {
        Ok(DesiredOverrides::default())
    }

    fn observe(_: &View, _declared: &Self, row: &RowOf<Self>, _: &Self::Memory) -> Result<Observation, Stop> {
        Ok(Observation::of(row))
    }

    /// Updates the memory, and gives more for `atProvider`.
    fn remember(_: &View, _spec: &Self, _live: &Self, _: &RowOf<Self>, _: &mut Self::Memory) -> Result<Value, Stop> {
        Ok(Value::Null)
    }

    /// Fields to enforce beyond, or in place of, those that are declared.
    fn implied(_: &View, _spec: &Self, _at_provider: &Value, _: &Self::Memory) -> Value {
        Value::Null
    }

    /// The fields whose change, as in `diff`, would terminate instances.
    fn terminating(_: &RowOf<Self>, _: &Diff) -> Result<Vec<&'static str>, Stop> {
        Ok(Vec::new())
    }

    fn create(view: &View, spec: Self, tags: Tags) -> Result<Call, Stop>;

    /// The calls for every change but tags. `target` is the live resource with the changes made.
    fn update(view: &View, spec: &Self, row: &RowOf<Self>, diff: &Diff, target: Self) -> Result<Vec<Call>, Stop>;

    /// What `call` will change in `atProvider`, as far as references need it.
    fn forecast(_: &Call, _at_provider: Option<&Value>) -> Value {
        Value::Null
    }

    /// What is left to do once its settings are right.
    fn advance(_: &View, _spec: &Self, _: &RowOf<Self>, _: &mut Self::Memory) -> Result<OperationStep, Stop> {
        Ok(OperationStep { decision: Decision::Idle, progress: None })
    }

    /// Waits until a resource whose settings are right is also fit for use.
    fn readiness(_: &View, _spec: &Self, _: &RowOf<Self>, _: &mut Self::Memory) -> Result<(), Stop> {
        Ok(())
    }

    /// The next calls towards deletion. None means that what is left of it isn't drover's.
    fn delete(view: &View, row: &RowOf<Self>, memory: &mut Self::Memory) -> Result<Vec<Call>, Stop>;

    /// The calls that undo what only drover would ever finish, for a resource that it lets go of.
    fn release(_: &View, _: &RowOf<Self>, _: &Self::Memory) -> Result<Vec<Call>, Stop> {
        Ok(Vec::new())
    }

    fn tag(row: &RowOf<Self>, tags: Tags) -> Vec<Call> {
        Vec::from_iter((!tags.is_empty()).then(|| Call::CreateTags { id: row.id.clone(), tags }))
    }

    fn untag(row: &RowOf<Self>, keys: Vec<String>) -> Vec<Call> {
        Vec::from_iter((!keys.is_empty()).then(|| Call::DeleteTags { id: row.id.clone(), keys }))
    }
}

/// A [`Managed`] with its type erased.
pub(crate) struct Erased {
    name: &'static str,
    pub found_by: By,
    pub part: Option<Part>,
    pub canonical: fn(&Value) -> Result<Value, serde_json::Error>,
    pub plan: fn(Subject<'_>, &Snapshot) -> Result<Plan, Vec<Need>>,
    /// A companion's address as far as its manifest tells, with `*` for what references will give.
    pub claim: fn(&Settings, &Manifest) -> Option<Address>,
    /// [`Managed::parts`] of resolved fields.
    pub parts: fn(&Value, &str) -> Vec<(&'static str, Address)>,
}

const fn erase<K: Managed>() -> Erased {
    let claim = |settings: &Settings, manifest: &Manifest| {
        let fields = (K::FOUND_BY == By::Parent).then_some(&manifest.spec.for_provider)?;
        let fields = reference::resolve(manifest.kind, fields, &mut |link| {
            vec![serde_json::json!({link.reference.attribute: "*"})]
        });
        K::deserialize(fields).ok()?.address(&settings.aws_name(manifest))
    };
    let parts = |fields: &Value, name: &str| {
        K::canonical(fields).and_then(K::deserialize).map(|it| it.parts(name)).unwrap_or_default()
    };
    Erased {
        name: K::KIND,
        found_by: K::FOUND_BY,
        part: Some(<K::Listing as Listing>::PART),
        canonical: K::canonical,
        plan: plan_as::<K>,
        claim,
        parts,
    }
}

const fn not_in_aws<K: Fields>() -> Erased {
    Erased {
        name: K::KIND,
        found_by: By::Owner,
        part: None,
        canonical: K::canonical,
        plan: external::plan,
        claim: |_, _| None,
        parts: |_, _| Vec::new(),
    }
}

static ALL: [Erased; Kind::COUNT] = [
    erase::<Attachment>(),
    erase::<AutoscalingGroup>(),
    erase::<GroupTag>(),
    erase::<Instance>(),
    erase::<InternetGateway>(),
    erase::<LaunchTemplate>(),
    erase::<LifecycleHook>(),
    erase::<NetworkInterface>(),
    erase::<Notification>(),
    erase::<Policy>(),
    erase::<RouteTable>(),
    erase::<Schedule>(),
    erase::<SecurityGroup>(),
    erase::<Subnet>(),
    erase::<Vpc>(),
    not_in_aws::<External>(),
    not_in_aws::<ProviderConfig>(),
];

pub(crate) fn of(kind: Kind) -> &'static Erased {
    ALL.iter().find(|erased| erased.name == kind.name()).expect("the array's length leaves no kind out")
}

#[test]
fn every_kind_has_a_planner() {
    assert!(Kind::all().all(|kind| of(kind).name == kind.name()));
}
