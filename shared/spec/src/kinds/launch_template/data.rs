//! What one version of a template holds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Tags, Time,
    checks::{check, names},
    kinds::requirements::Requirements,
};

// Most of the many fields are unset, and a plan serialises them several times.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateData {
    /// The image to boot.
    #[schemars(extend("x-checks" = [check::image()]))]
    pub image_id: Option<String>,
    /// The instance type, unless a group overrides it.
    #[schemars(extend("x-checks" = [check::instance_type()]))]
    pub instance_type: Option<String>,
    /// The SSH key pair.
    #[schemars(extend("x-checks" = [check::length(255)]))]
    pub key_name: Option<String>,
    /// User data, in base64.
    #[schemars(extend("x-checks" = [check::free_text()]))]
    pub user_data: Option<String>,
    /// User data, as plain text.
    #[schemars(extend("x-checks" = [check::free_text()]))]
    pub user_data_text: Option<String>,
    /// The security groups of the primary interface.
    #[schemars(extend("x-alias" = "securityGroupIds"))]
    #[schemars(extend("x-checks" = [check::id("sg"), check::excludes("networkInterfaces").warns()]))]
    pub vpc_security_group_ids: Option<Vec<String>>,
    /// The profile whose role instances assume.
    pub iam_instance_profile: Option<InstanceProfile>,
    /// Volumes beyond, or in place of, the image's.
    pub block_device_mappings: Option<Vec<BlockDevice>>,
    /// How instances reach their metadata.
    pub metadata_options: Option<MetadataOptions>,
    /// Tags for what a launch creates.
    pub tag_specifications: Option<Vec<TagSpecification>>,
    pub capacity_reservation_specification: Option<Reservation>,
    pub cpu_options: Option<CpuOptions>,
    pub credit_specification: Option<Credits>,
    pub disable_api_stop: Option<bool>,
    pub disable_api_termination: Option<bool>,
    pub ebs_optimized: Option<bool>,
    /// Nitro Enclaves.
    pub enclave_options: Option<Switch>,
    pub hibernation_options: Option<Hibernation>,
    #[schemars(extend("enum" = ["stop", "terminate"]))]
    pub instance_initiated_shutdown_behavior: Option<String>,
    /// Asks for Spot instances. A group with a mixed instances policy asks there instead.
    pub instance_market_options: Option<Market>,
    /// In place of `instanceType`.
    pub instance_requirements: Option<Requirements>,
    #[schemars(extend("x-checks" = [check::id("aki")]))]
    pub kernel_id: Option<String>,
    #[schemars(extend("x-alias" = "licenseSpecifications"))]
    pub license_specification: Option<Vec<License>>,
    pub maintenance_options: Option<Maintenance>,
    /// Metrics every minute.
    pub monitoring: Option<Monitoring>,
    pub network_interfaces: Option<Vec<Interface>>,
    pub network_performance_options: Option<NetworkPerformance>,
    /// The AWS service that manages the instances.
    pub operator: Option<Operator>,
    pub placement: Option<Placement>,
    pub private_dns_name_options: Option<PrivateDns>,
    #[schemars(extend("x-alias" = "ramdiskId"))]
    #[schemars(extend("x-checks" = [check::id("ari")]))]
    pub ram_disk_id: Option<String>,
    pub secondary_interfaces: Option<Vec<SecondaryInterface>>,
    /// For a default VPC only.
    #[schemars(extend("x-checks" = [
        check::name(1, 255, names::SECURITY_GROUP_SYMBOLS),
        check::excludes("vpcSecurityGroupIds").warns(),
        check::excludes("networkInterfaces").warns(),
    ]))]
    pub security_group_names: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InstanceProfile {
    #[schemars(extend("x-checks" = [check::arn("iam", "instance-profile/")]))]
    pub arn: Option<String>,
    #[schemars(extend("x-checks" = [check::name(1, 128, "+=,.@_-").warns()]))]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockDevice {
    /// Such as `/dev/xvda`.
    #[schemars(extend("x-checks" = [check::length(255)]))]
    pub device_name: Option<String>,
    pub ebs: Option<Ebs>,
    /// `""` leaves out a device that the image has.
    pub no_device: Option<String>,
    /// An instance store volume, such as `ephemeral0`.
    #[schemars(extend("x-checks" = [check::excludes("ebs").warns()]))]
    pub virtual_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ebs {
    pub delete_on_termination: Option<bool>,
    /// For an instance type with several EBS cards.
    pub ebs_card_index: Option<i32>,
    pub encrypted: Option<bool>,
    #[schemars(extend("x-checks" = [check::only_with("volumeType", "gp3 io1 io2").warns()]))]
    pub iops: Option<i32>,
    #[schemars(extend("x-checks" = [check::name(1, 256, "/_-:").or_arn("kms", "")]))]
    pub kms_key_id: Option<String>,
    pub multi_availability_zone_configuration: Option<MultiZoneVolume>,
    #[schemars(extend("x-checks" = [check::id("snap")]))]
    pub snapshot_id: Option<String>,
    /// MiB/s.
    #[schemars(extend("x-checks" = [
        check::at_least(125),
        check::within(0, 2000).warns(),
        check::only_with("volumeType", "gp3").warns(),
    ]))]
    pub throughput: Option<i32>,
    /// MiB/s at which the snapshot is fetched.
    #[schemars(extend("x-checks" = [check::within(100, 300)]))]
    pub volume_initialization_rate: Option<i32>,
    /// GiB.
    #[schemars(extend("x-checks" = [check::within(1, 65_536).warns()]))]
    pub volume_size: Option<i32>,
    #[schemars(extend("enum" = ["standard", "gp2", "gp3", "io1", "io2", "sc1", "st1"]))]
    pub volume_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetadataOptions {
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub http_endpoint: Option<String>,
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub http_protocol_ipv6: Option<String>,
    #[schemars(range(min = 1, max = 64))]
    pub http_put_response_hop_limit: Option<i32>,
    /// `required` allows IMDSv2 only.
    #[schemars(extend("enum" = ["optional", "required"]))]
    pub http_tokens: Option<String>,
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub instance_metadata_tags: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TagSpecification {
    /// Such as `instance` or `volume`.
    #[schemars(extend("x-checks" = [check::known(names::TAGGED_AT_LAUNCH)]))]
    pub resource_type: Option<String>,
    pub tags: Option<Tags>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Switch {
    pub enabled: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reservation {
    #[schemars(extend("enum" = ["open", "none", "capacity-reservations-only"]))]
    pub capacity_reservation_preference: Option<String>,
    #[schemars(extend("x-checks" = [
        check::only_with("capacityReservationPreference", "capacity-reservations-only").warns(),
    ]))]
    pub capacity_reservation_target: Option<ReservationTarget>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReservationTarget {
    #[schemars(extend("x-checks" = [check::id("cr"), check::excludes("capacityReservationResourceGroupArn")]))]
    pub capacity_reservation_id: Option<String>,
    #[schemars(extend("x-checks" = [check::arn("resource-groups", "group/")]))]
    pub capacity_reservation_resource_group_arn: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CpuOptions {
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub amd_sev_snp: Option<String>,
    #[schemars(extend("x-checks" = [check::at_least(1)]))]
    pub core_count: Option<i32>,
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub nested_virtualization: Option<String>,
    #[schemars(extend("x-checks" = [check::within(1, 2)]))]
    pub threads_per_core: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credits {
    #[schemars(extend("enum" = ["standard", "unlimited"]))]
    pub cpu_credits: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hibernation {
    pub configured: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Market {
    /// Such as `spot`.
    #[schemars(extend("x-checks" = [check::known(names::MARKETS)]))]
    pub market_type: Option<String>,
    #[schemars(extend("x-checks" = [check::only_with("marketType", "spot")]))]
    pub spot_options: Option<SpotOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpotOptions {
    #[schemars(extend("x-checks" = [check::retired("leave it out, since Spot blocks are no longer sold")]))]
    pub block_duration_minutes: Option<i32>,
    #[schemars(extend("enum" = ["hibernate", "stop", "terminate"]))]
    pub instance_interruption_behavior: Option<String>,
    /// Dollars an hour.
    #[schemars(extend("x-checks" = [check::price()]))]
    pub max_price: Option<String>,
    #[schemars(extend("enum" = ["one-time", "persistent"]))]
    pub spot_instance_type: Option<String>,
    #[schemars(extend("x-checks" = [check::only_with("spotInstanceType", "persistent").warns()]))]
    pub valid_until: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct License {
    #[schemars(extend("x-checks" = [check::arn("license-manager", "license-configuration")]))]
    pub license_configuration_arn: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    #[schemars(extend("enum" = ["default", "disabled"]))]
    pub auto_recovery: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    pub associate_carrier_ip_address: Option<bool>,
    pub associate_public_ip_address: Option<bool>,
    pub connection_tracking_specification: Option<ConnectionTracking>,
    pub delete_on_termination: Option<bool>,
    #[schemars(extend("x-checks" = [check::length(255), check::free_text()]))]
    pub description: Option<String>,
    pub device_index: Option<i32>,
    pub ena_queue_count: Option<i32>,
    /// ENA Express.
    pub ena_srd_specification: Option<EnaSrd>,
    #[schemars(extend("x-checks" = [check::known("interface efa efa-only")]))]
    pub interface_type: Option<String>,
    /// Secondary addresses.
    pub ipv4_address_count: Option<i32>,
    /// Secondary addresses.
    #[schemars(extend("x-checks" = [check::ipv4(), check::excludes("ipv4AddressCount")]))]
    pub ipv4_addresses: Option<Vec<String>>,
    pub ipv4_prefix_count: Option<i32>,
    #[schemars(extend("x-checks" = [check::ipv4_range(28, 28), check::excludes("ipv4PrefixCount")]))]
    pub ipv4_prefixes: Option<Vec<String>>,
    pub ipv6_address_count: Option<i32>,
    #[schemars(extend("x-checks" = [check::ipv6(), check::excludes("ipv6AddressCount")]))]
    pub ipv6_addresses: Option<Vec<String>>,
    pub ipv6_prefix_count: Option<i32>,
    #[schemars(extend("x-checks" = [check::ipv6_range(80, 80), check::excludes("ipv6PrefixCount")]))]
    pub ipv6_prefixes: Option<Vec<String>>,
    pub network_card_index: Option<i32>,
    #[schemars(extend("x-checks" = [
        check::id("eni"),
        check::excludes("subnetId").warns(),
        check::excludes("securityGroups").warns(),
        check::excludes("associatePublicIpAddress").warns(),
    ]))]
    pub network_interface_id: Option<String>,
    pub primary_ipv6: Option<bool>,
    #[schemars(extend("x-checks" = [check::ipv4()]))]
    pub private_ip_address: Option<String>,
    /// Ids.
    #[schemars(extend("x-alias" = "groups"))]
    #[schemars(extend("x-checks" = [check::id("sg")]))]
    pub security_groups: Option<Vec<String>>,
    #[schemars(extend("x-checks" = [check::id("subnet")]))]
    pub subnet_id: Option<String>,
}

/// Timeouts in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionTracking {
    #[schemars(extend("x-unit" = "seconds"))]
    #[schemars(extend("x-checks" = [check::within(60, 432_000)]))]
    pub tcp_established_timeout: Option<i32>,
    #[schemars(extend("x-unit" = "seconds"))]
    #[schemars(extend("x-checks" = [check::within(60, 180)]))]
    pub udp_stream_timeout: Option<i32>,
    #[schemars(extend("x-unit" = "seconds"))]
    #[schemars(extend("x-checks" = [check::within(30, 60)]))]
    pub udp_timeout: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnaSrd {
    pub ena_srd_enabled: Option<bool>,
    #[schemars(extend("x-checks" = [check::needs("enaSrdEnabled").warns()]))]
    pub ena_srd_udp_specification: Option<EnaSrdUdp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnaSrdUdp {
    pub ena_srd_udp_enabled: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkPerformance {
    #[schemars(extend("enum" = ["default", "vpc-1", "ebs-1"]))]
    pub bandwidth_weighting: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    #[schemars(extend("x-checks" = [check::known("default host")]))]
    pub affinity: Option<String>,
    #[schemars(extend("x-checks" = [check::zone().warns()]))]
    pub availability_zone: Option<String>,
    #[schemars(extend("x-checks" = [check::zone_id(), check::excludes("availabilityZone")]))]
    pub availability_zone_id: Option<String>,
    #[schemars(extend("x-checks" = [check::id("pg"), check::excludes("groupName").warns()]))]
    pub group_id: Option<String>,
    #[schemars(extend("x-checks" = [check::length(255)]))]
    pub group_name: Option<String>,
    #[schemars(extend("x-checks" = [
        check::id("h"),
        check::excludes("hostResourceGroupArn").warns(),
        check::only_with("tenancy", "host").warns(),
    ]))]
    pub host_id: Option<String>,
    #[schemars(extend("x-checks" = [
        check::arn("resource-groups", "group/"),
        check::only_with("tenancy", "host").warns(),
    ]))]
    pub host_resource_group_arn: Option<String>,
    #[schemars(extend("x-checks" = [check::within(1, 7).warns()]))]
    pub partition_number: Option<i32>,
    pub spread_domain: Option<String>,
    #[schemars(extend("enum" = ["default", "dedicated", "host"]))]
    pub tenancy: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrivateDns {
    pub enable_resource_name_dns_a_record: Option<bool>,
    pub enable_resource_name_dns_aaaa_record: Option<bool>,
    #[schemars(extend("enum" = ["ip-name", "resource-name"]))]
    pub hostname_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecondaryInterface {
    pub delete_on_termination: Option<bool>,
    pub device_index: Option<i32>,
    pub ena_queue_count: Option<i32>,
    #[schemars(extend("x-checks" = [check::known("secondary")]))]
    pub interface_type: Option<String>,
    pub ipv6_address_count: Option<i32>,
    #[schemars(extend("x-checks" = [check::ipv6(), check::excludes("ipv6AddressCount").warns()]))]
    pub ipv6_addresses: Option<Vec<String>>,
    pub network_card_index: Option<i32>,
    pub private_ip_address_count: Option<i32>,
    #[schemars(extend("x-checks" = [check::ipv4(), check::excludes("privateIpAddressCount").warns()]))]
    pub private_ip_addresses: Option<Vec<String>>,
    pub secondary_subnet_id: Option<String>,
    pub vlan_mode: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Monitoring {
    pub enabled: Option<bool>,
    pub metric_category_ids: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Operator {
    pub principal: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MultiZoneVolume {
    /// Such as `multi-az-1`.
    pub configuration_type: Option<String>,
    pub standby_availability_zones: Option<Vec<StandbyZone>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StandbyZone {
    #[schemars(extend("x-checks" = [check::zone().warns()]))]
    pub availability_zone: Option<String>,
    #[schemars(extend("x-checks" = [check::zone_id()]))]
    pub availability_zone_id: Option<String>,
}
