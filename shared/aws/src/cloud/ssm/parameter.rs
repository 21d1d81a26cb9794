//! SSM parameters. A secure parameter is never decrypted.

use aws_sdk_ssm::{Client, types::ParameterType};
use drover_model::{
    AwsError,
    calls::Reply,
    facts::ParameterFacts,
    reads::{Query, Row},
};

use crate::cloud::request::{send, text};

/// A row's id is what the query asked for: a name or an ARN, perhaps with a version. AWS answers with those apart.
pub async fn list(ssm: &Client, query: &Query) -> Result<Vec<Row<ParameterFacts>>, AwsError> {
    let found = send!("GetParameters", ssm.get_parameters().set_names(Some(query.values.clone())))
        .parameters
        .unwrap_or_default();
    let row = |id: &String| {
        let is_it = |it: &&aws_sdk_ssm::types::Parameter| {
            [it.name(), it.arn()].into_iter().any(|name| text(name) + &text(it.selector()) == *id)
        };
        let value = text(found.iter().find(is_it)?.value());
        Some(Row { id: id.clone(), ..<Row>::default() }.with_facts(ParameterFacts { value }))
    };
    Ok(query.values.iter().filter_map(row).collect())
}

pub async fn put(ssm: &Client, name: String, value: String) -> Result<Reply, AwsError> {
    send!("PutParameter", ssm.put_parameter().name(name).value(value).r#type(ParameterType::String).overwrite(true));
    Ok(Reply::default())
}

pub async fn delete(ssm: &Client, name: String) -> Result<Reply, AwsError> {
    send!("DeleteParameter", ssm.delete_parameter().name(name));
    Ok(Reply::default())
}
