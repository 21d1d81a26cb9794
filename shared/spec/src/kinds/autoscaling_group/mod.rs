//! `AutoscalingGroup`: how many to launch, and where.

mod checks;
mod parts;
mod refresh;
mod sizes;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{parts::*, refresh::*};
use crate::{
    Duration, Fields, Findings, Rule, Rules, Tags, Units,
    checks::{check, names},
    reference::Reference,
    tags,
};

const ONE_CHOICE: &str =
    "give exactly one of `launchTemplate`, `mixedInstancesPolicy`, `launchConfiguration` and `instanceId`";

// Most of the many fields are unset, and a plan serialises them several times.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalingGroup {
    /// The name in AWS. Default: `metadata.name`.
    #[schemars(extend("x-checks" = [check::length(255)]))]
    pub name: Option<String>,
    /// The start of the name in AWS. The rest is derived from the deployment and the key.
    #[schemars(extend("x-checks" = [check::length(247)]))]
    pub name_prefix: Option<String>,
    /// The least capacity, in units.
    pub min_size: Option<Units>,
    /// The most capacity, in units.
    pub max_size: Option<Units>,
    /// The capacity to run, in units. It yields to scaling policies and schedules.
    pub desired_capacity: Option<Units>,
    /// Zones to launch in, using their default subnets.
    #[schemars(extend("x-checks" = [check::zone()]))]
    pub availability_zones: Option<Vec<String>>,
    /// Subnets to launch in.
    #[schemars(extend("x-alias" = "vpcZoneIdentifiers"))]
    #[schemars(extend("x-checks" = [check::id("subnet")]))]
    pub vpc_zone_identifier: Option<Vec<String>>,
    /// The template, for a group of one instance type.
    pub launch_template: Option<TemplateChoice>,
    /// The template with several instance types, weights or Spot capacity.
    pub mixed_instances_policy: Option<MixedInstancesPolicy>,
    /// `EC2`, or any of `ELB`, `EBS` and `VPC_LATTICE` joined by commas.
    pub health_check_type: Option<String>,
    /// Seconds after a launch before health checks count.
    #[schemars(extend("x-unit" = "seconds"))]
    pub health_check_grace_period: Option<i32>,
    /// Seconds between the actions of simple scaling policies.
    #[schemars(extend("x-unit" = "seconds"))]
    pub default_cooldown: Option<i32>,
    /// Which instances go first, in order.
    #[schemars(extend("x-checks" = [check::known(names::TERMINATION_POLICIES).or_arn("lambda", "function:")]))]
    pub termination_policies: Option<Vec<String>>,
    /// Tags that each say whether instances get them.
    #[schemars(extend("x-alias" = "tags"))]
    pub tag: Option<Vec<Tag>>,
    /// Tags that instances get too.
    pub tags: Option<Tags>,
    /// Deletes the group with its instances at once, without draining it or running termination hooks.
    pub force_delete: Option<bool>,
    /// How long `Ready` may wait for capacity. Default `10m`; `0` doesn't wait.
    pub wait_for_capacity_timeout: Option<Duration>,
    /// At creation, `Ready` also waits for this many units to be healthy in every load balancer.
    pub min_elb_capacity: Option<Units>,
    /// The same, at all times. It takes precedence.
    pub wait_for_elb_capacity: Option<Units>,
    /// Keeps waiting for capacity after a launch fails for a lasting reason.
    pub ignore_failed_scaling_activities: Option<bool>,
    /// Deletes the warm pool with its instances at once.
    pub force_delete_warm_pool: Option<bool>,
    /// The name of a launch configuration, in place of a template.
    #[schemars(extend("x-alias" = "launchConfigurationName"))]
    #[schemars(extend("x-checks" = [check::length(255)]))]
    pub launch_configuration: Option<String>,
    /// At creation only: an instance whose settings the group copies, in place of a template.
    #[schemars(extend("x-checks" = [check::id("i")]))]
    pub instance_id: Option<String>,
    pub availability_zone_distribution: Option<ZoneDistribution>,
    pub capacity_rebalance: Option<bool>,
    pub capacity_reservation_specification: Option<Reservation>,
    pub context: Option<String>,
    /// Seconds.
    #[schemars(range(min = -1))]
    #[schemars(extend("x-unit" = "seconds"))]
    pub default_instance_warmup: Option<i32>,
    #[schemars(extend("enum" = ["units", "vcpu", "memory-mib"]))]
    pub desired_capacity_type: Option<String>,
    pub instance_maintenance_policy: Option<MaintenancePolicy>,
    /// Has AWS replace the instances when the launch settings change. See also `spec.rollout`.
    pub instance_refresh: Option<InstanceRefresh>,
    /// Seconds: 0, or a day at least.
    #[schemars(extend("x-unit" = "seconds"))]
    pub max_instance_lifetime: Option<i32>,
    #[schemars(extend("x-checks" = [check::length(255)]))]
    pub placement_group: Option<String>,
    /// For new instances.
    #[schemars(extend("x-alias" = "newInstancesProtectedFromScaleIn"))]
    pub protect_from_scale_in: Option<bool>,
    #[schemars(extend("x-checks" = [check::arn("iam", "role/aws-service-role/")]))]
    pub service_linked_role_arn: Option<String>,
    #[schemars(extend("x-checks" = [check::known(names::GROUP_METRICS)]))]
    pub enabled_metrics: Option<Vec<String>>,
    #[schemars(extend("enum" = ["1Minute"]))]
    pub metrics_granularity: Option<String>,
    #[schemars(extend("x-checks" = [check::known(names::PROCESSES)]))]
    pub suspended_processes: Option<Vec<String>>,
    /// Classic load balancers, by name.
    #[schemars(extend("x-alias" = "loadBalancerNames"))]
    #[schemars(extend("x-checks" = [check::name(1, 32, "-")]))]
    pub load_balancers: Option<Vec<String>>,
    #[schemars(extend("x-checks" = [check::arn("elasticloadbalancing", "targetgroup/")]))]
    pub target_group_arns: Option<Vec<String>>,
    /// In place of `loadBalancers` and `targetGroupArns`.
    #[schemars(extend("x-alias" = "trafficSources"))]
    pub traffic_source: Option<Vec<TrafficSource>>,
    pub warm_pool: Option<WarmPool>,
    /// In place before the first launch, and kept up to date. Other hooks are left alone.
    #[schemars(extend("x-alias" = "initialLifecycleHooks"))]
    #[schemars(extend("x-checks" = [check::most_items(50).warns()]))]
    pub initial_lifecycle_hook: Option<Vec<InlineHook>>,
}

impl AutoscalingGroup {
    /// Every template that the group names, each with the path of its field.
    pub fn templates(&self) -> Vec<(String, TemplateChoice)> {
        let mut found = Vec::from_iter(self.launch_template.clone().map(|choice| ("launchTemplate".into(), choice)));
        if let Some(mixed) = self.mixed_template() {
            let overrides = mixed.overrides.iter().flatten().enumerate();
            let others = overrides.map(|(i, each)| (format!(".override[{i}]"), &each.launch_template_specification));
            for (place, specification) in
                [(String::new(), &mixed.launch_template_specification)].into_iter().chain(others)
            {
                let path = format!("mixedInstancesPolicy.launchTemplate{place}.launchTemplateSpecification");
                found.extend(specification.clone().map(|specification| (path, specification.into())));
            }
        }
        found
    }

    pub fn mixed_template(&self) -> Option<&MixedTemplate> {
        self.mixed_instances_policy.as_ref()?.launch_template.as_ref()
    }

    pub fn overrides(&self) -> &[Override] {
        self.mixed_template().and_then(|mixed| mixed.overrides.as_deref()).unwrap_or_default()
    }

    fn launch_choices(&self) -> usize {
        let by_text = [&self.launch_configuration, &self.instance_id].into_iter().flatten().count();
        by_text + usize::from(self.launch_template.is_some()) + usize::from(self.mixed_instances_policy.is_some())
    }
}

const TEMPLATE: Rule = Rule::Reference(Reference::to("LaunchTemplate", "launchTemplateId").with_version("version"));
const DEFAULT_VERSION: Rule = Rule::Default(r#""$Default""#);

impl Fields for AutoscalingGroup {
    const KIND: &str = "AutoscalingGroup";
    const RULES: Rules = Rules(&[
        ("name", Rule::Directive),
        ("namePrefix", Rule::Directive),
        ("forceDelete", Rule::Directive),
        ("waitForCapacityTimeout", Rule::Directive),
        ("minElbCapacity", Rule::Directive),
        ("waitForElbCapacity", Rule::Directive),
        ("ignoreFailedScalingActivities", Rule::Directive),
        ("forceDeleteWarmPool", Rule::Directive),
        ("instanceId", Rule::Directive),
        ("instanceRefresh", Rule::Directive),
        ("metricsGranularity", Rule::Directive),
        ("launchConfiguration", Rule::Default("null")),
        (
            "launchConfiguration",
            Rule::Reference(Reference::to("LaunchConfiguration", "launchConfiguration").taking("name")),
        ),
        ("availabilityZoneDistribution.capacityDistributionStrategy", Rule::Default(r#""balanced-best-effort""#)),
        ("capacityRebalance", Rule::Default("false")),
        ("capacityReservationSpecification.capacityReservationPreference", Rule::Default(r#""default""#)),
        ("capacityReservationSpecification.capacityReservationTarget.capacityReservationIds", Rule::Set),
        ("capacityReservationSpecification.capacityReservationTarget.capacityReservationIds", Rule::Default("[]")),
        ("capacityReservationSpecification.capacityReservationTarget.capacityReservationResourceGroupArns", Rule::Set),
        (
            "capacityReservationSpecification.capacityReservationTarget.capacityReservationResourceGroupArns",
            Rule::Default("[]"),
        ),
        ("defaultInstanceWarmup", Rule::Default("-1")),
        ("desiredCapacityType", Rule::Default(r#""units""#)),
        ("instanceMaintenancePolicy.minHealthyPercentage", Rule::Default("-1")),
        ("instanceMaintenancePolicy.maxHealthyPercentage", Rule::Default("-1")),
        ("maxInstanceLifetime", Rule::Default("0")),
        ("placementGroup", Rule::Default(r#""""#)),
        ("placementGroup", Rule::Reference(Reference::to("PlacementGroup", "placementGroup").taking("name"))),
        ("protectFromScaleIn", Rule::Default("false")),
        ("serviceLinkedRoleArn", Rule::Reference(Reference::to("Role", "serviceLinkedRoleArn").taking("arn"))),
        ("enabledMetrics", Rule::Set),
        ("enabledMetrics", Rule::Default("[]")),
        ("suspendedProcesses", Rule::Set),
        ("suspendedProcesses", Rule::Default("[]")),
        ("loadBalancers", Rule::Set),
        ("loadBalancers", Rule::Default("[]")),
        ("targetGroupArns", Rule::Set),
        ("targetGroupArns", Rule::Default("[]")),
        ("trafficSource", Rule::Set),
        ("trafficSource", Rule::Default("[]")),
        ("initialLifecycleHook", Rule::Set),
        ("initialLifecycleHook", Rule::Default("[]")),
        ("targetGroupArns", Rule::Reference(Reference::to_many("LBTargetGroup", "targetGroupArn").taking("arn"))),
        ("warmPool", Rule::Default("null")),
        ("initialLifecycleHook[].defaultResult", Rule::Default(r#""ABANDON""#)),
        ("initialLifecycleHook[].heartbeatTimeout", Rule::Default("3600")),
        ("availabilityZones", Rule::Set),
        ("vpcZoneIdentifier", Rule::Set),
        ("vpcZoneIdentifier", Rule::Reference(Reference::to_many("Subnet", "vpcZoneIdentifier"))),
        ("healthCheckType", Rule::Default(r#""EC2""#)),
        ("healthCheckGracePeriod", Rule::Default("0")),
        ("defaultCooldown", Rule::Default("300")),
        ("terminationPolicies", Rule::Default(r#"["Default"]"#)),
        ("tag", Rule::Spells("tags")),
        ("launchTemplate", Rule::Default("null")),
        ("launchTemplate.id", Rule::Reference(Reference::to("LaunchTemplate", "id").with_version("version"))),
        ("launchTemplate.version", DEFAULT_VERSION),
        ("mixedInstancesPolicy", Rule::Default("null")),
        ("mixedInstancesPolicy.instancesDistribution.onDemandAllocationStrategy", Rule::Default(r#""prioritized""#)),
        ("mixedInstancesPolicy.instancesDistribution.onDemandBaseCapacity", Rule::Default("0")),
        ("mixedInstancesPolicy.instancesDistribution.onDemandPercentageAboveBaseCapacity", Rule::Default("100")),
        ("mixedInstancesPolicy.instancesDistribution.spotAllocationStrategy", Rule::Default(r#""lowest-price""#)),
        ("mixedInstancesPolicy.instancesDistribution.spotInstancePools", Rule::Default("2")),
        ("mixedInstancesPolicy.instancesDistribution.spotMaxPrice", Rule::Default(r#""""#)),
        ("mixedInstancesPolicy.launchTemplate.launchTemplateSpecification.launchTemplateId", TEMPLATE),
        ("mixedInstancesPolicy.launchTemplate.launchTemplateSpecification.version", DEFAULT_VERSION),
        ("mixedInstancesPolicy.launchTemplate.override", Rule::Default("[]")),
        ("mixedInstancesPolicy.launchTemplate.override[].launchTemplateSpecification.launchTemplateId", TEMPLATE),
        ("mixedInstancesPolicy.launchTemplate.override[].launchTemplateSpecification.version", DEFAULT_VERSION),
    ]);

    fn canonicalise(&mut self) {
        self.tags = Some(self.all_tags(&mut Findings::default())).filter(|tags| !tags.is_empty());
        self.tag = None;
        self.warm_pool.iter_mut().for_each(WarmPool::canonicalise);
        self.initial_lifecycle_hook.iter_mut().flatten().for_each(|hook| hook.settings.canonicalise());
        for source in self.traffic_source.iter_mut().flatten().filter(|source| source.r#type.is_none()) {
            *source = TrafficSource::of(source.identifier.as_deref().unwrap_or_default());
        }
        if let Some(policy) = &mut self.mixed_instances_policy {
            let price = policy.instances_distribution.as_mut().and_then(|it| it.spot_max_price.as_mut());
            price.into_iter().for_each(super::canonicalise_price);
            let overrides = policy.launch_template.iter_mut().flat_map(|it| &mut it.overrides).flatten();
            overrides.flat_map(|it| &mut it.instance_requirements).for_each(|it| it.canonicalise());
        }
        self.availability_zones.take_if(|zones| zones.is_empty());
        self.vpc_zone_identifier.take_if(|subnets| subnets.is_empty());
        if let Some(policies) = self.termination_policies.as_mut().filter(|policies| policies.is_empty()) {
            policies.push("Default".into());
        }
        if let Some(types) = &mut self.health_check_type {
            let mut each: Vec<_> = types.split(',').map(|name| name.trim().to_uppercase()).collect();
            each.sort();
            each.dedup();
            // EC2's checks are always on, and AWS names them only when there are no others.
            if each.len() > 1 {
                each.retain(|name| name != "EC2");
            }
            *types = each.join(",");
        }
    }

    fn fit_initial(initial: &mut Value, declared: &Value) {
        sizes::fit_initial(initial, declared);
    }

    fn check(&self, findings: &mut Findings) {
        findings.exclusive(("name", &self.name), ("namePrefix", &self.name_prefix));
        for (path, name, longest) in [("name", &self.name, 255), ("namePrefix", &self.name_prefix, 247)] {
            let valid = |c: char| c != ':' && !c.is_control();
            if name.as_ref().is_some_and(|name| !(1..=longest).contains(&name.len()) || !name.chars().all(valid)) {
                findings.add(path, format!("use 1 to {longest} characters, and no colon"));
            }
        }
        if self.launch_choices() > 1 {
            findings.add("", ONE_CHOICE);
        }
        self.check_attached(findings);
        self.instance_refresh.iter().for_each(|refresh| refresh.check(self, findings));
        self.templates().iter().for_each(|(path, choice)| choice.check(path, findings));
        let is_known = |name: &str| ["EC2", "ELB", "EBS", "VPC_LATTICE"].contains(&&*name.trim().to_uppercase());
        if self.health_check_type.as_ref().is_some_and(|types| !types.split(',').all(is_known)) {
            findings.add("healthCheckType", "expected EC2, or any of ELB, EBS and VPC_LATTICE joined by commas");
        }
        if let Some(it) = self.mixed_instances_policy.as_ref().and_then(|policy| policy.instances_distribution.as_ref())
            && it.spot_instance_pools.is_some()
            && it.spot_allocation_strategy.as_deref().is_some_and(|strategy| strategy != "lowest-price")
        {
            findings.add(
                "mixedInstancesPolicy.instancesDistribution.spotInstancePools",
                "only the lowest-price strategy has pools",
            );
        }
        self.check_sizes(findings);
        self.check_overrides(findings);
        self.check_capacity_settings(findings);
        self.check_options(findings);
        // The map is checked as every kind's is. Here it is only the list's turn, and that of the two together.
        let mut listed = self.all_tags(findings);
        if listed.len() <= tags::MOST_TAGS || self.tag.is_none() {
            listed.retain(|key, _| self.tags.as_ref().is_none_or(|map| !map.contains_key(key)));
        }
        tags::check(&listed, "tag", findings);
    }

    fn require(&self, findings: &mut Findings) {
        findings.require("minSize", &self.min_size);
        findings.require("maxSize", &self.max_size);
        if self.mixed_instances_policy.is_some() {
            let specification = self.mixed_template().and_then(|mixed| mixed.launch_template_specification.as_ref());
            findings.require("mixedInstancesPolicy.launchTemplate.launchTemplateSpecification", &specification);
        } else if self.launch_choices() == 0 {
            findings.add("launchTemplate", ONE_CHOICE);
        }
        if self.instance_id.is_none()
            && self.availability_zones.iter().chain(&self.vpc_zone_identifier).all(Vec::is_empty)
        {
            findings.add("vpcZoneIdentifier", "either this or `availabilityZones` is required");
        }
    }
}
