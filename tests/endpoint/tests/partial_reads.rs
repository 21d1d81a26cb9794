//! The SDK adapter, against a server whose listings break off after their first page.

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_ec2::config::{Credentials, SharedCredentialsProvider};
use axum::{Router, http::StatusCode};
use drover_aws::SdkCloud;
use drover_model::{
    Scope,
    ports::Cloud,
    reads::{By, Part, Query},
};

async fn answer(request: String) -> (StatusCode, String) {
    let action = request.split('&').find_map(|pair| pair.strip_prefix("Action=")).unwrap();
    let error = "<Error><Code>InvalidLaunchTemplateId.NotFound</Code></Error>";
    let is_scaling = request.contains("Version=2011-01-01");
    let body = match (request.contains("NextToken="), is_scaling) {
        (true, true) => "<ErrorResponse><Error><Code>InvalidNextToken</Code></Error></ErrorResponse>".into(),
        (true, false) => format!("<Response><Errors>{error}</Errors></Response>"),
        (false, true) => {
            format!("<{action}Response><{action}Result><NextToken>2</NextToken></{action}Result></{action}Response>")
        }
        (false, false) => format!("<{action}Response><nextToken>2</nextToken></{action}Response>"),
    };
    (if body.contains("Error") { StatusCode::BAD_REQUEST } else { StatusCode::OK }, body)
}

#[tokio::test]
async fn a_listing_that_breaks_off_is_an_error_and_not_a_short_list() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = SdkConfig::builder()
        .endpoint_url(format!("http://{}", listener.local_addr().unwrap()))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "test")))
        .region(Region::new("us-east-1"))
        .behavior_version(BehaviorVersion::latest())
        .build();
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());

    let (cloud, scope) = (SdkCloud::new(&config), Scope::new("123456789012", "us-east-1"));
    use Part::*;
    let of_ec2 =
        [Templates, LatestVersions, Vpcs, Subnets, Gateways, RouteTables, SecurityGroups, Interfaces, Instances];
    for part in of_ec2.into_iter().chain([Groups, Policies, Schedules, Notifications]) {
        let error = cloud.list(&scope, &Query { part, by: By::All, values: Vec::new() }).await.unwrap_err();
        assert!(error.code.starts_with("Invalid"), "{part:?}: {error}");
    }
}
