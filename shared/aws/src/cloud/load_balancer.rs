//! Which instances a load balancer finds healthy.

use aws_config::SdkConfig;
use drover_model::AwsError;

use super::request::{send, text};

pub(super) async fn healthy_instances(config: &SdkConfig, balancer: &str) -> Result<Vec<String>, AwsError> {
    let healthy = if balancer.starts_with("arn:") {
        let request =
            aws_sdk_elasticloadbalancingv2::Client::new(config).describe_target_health().target_group_arn(balancer);
        let targets = send!("DescribeTargetHealth", request).target_health_descriptions.into_iter().flatten();
        targets
            .filter(|it| text(it.target_health().and_then(|it| it.state())) == "healthy")
            .filter_map(|it| it.target?.id)
            .collect()
    } else {
        let request =
            aws_sdk_elasticloadbalancing::Client::new(config).describe_instance_health().load_balancer_name(balancer);
        let states = send!("DescribeInstanceHealth", request).instance_states.into_iter().flatten();
        states.filter(|it| it.state() == Some("InService")).filter_map(|it| it.instance_id).collect()
    };
    Ok(healthy)
}
