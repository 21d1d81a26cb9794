//! Sending a request to any service, and following its pages.
//!
//! A test finds the actions named in `send!` and `list!`, and compares them with what the stack's roles allow.

use drover_model::{AwsError, ErrorClass, calls::Reply};

use super::decode::required_text;

/// Sends a request, and names its action in any error.
macro_rules! send {
    ($action:literal, $request:expr) => {
        $request.send().await.map_err($crate::error::aws_error($action))?
    };
}

/// Sends a request for each page, and gives the items of all pages. With `id_field => decode`, it decodes them
/// as `decode_each!` does.
macro_rules! list {
    ($action:literal, $request:expr, $id:ident => $decode:expr) => {{
        let items: Vec<_> = $crate::cloud::request::list!($action, $request);
        $crate::cloud::decode::decode_each!($action, items, $id => $decode)?
    }};
    ($action:literal, $request:expr) => {
        $request.into_paginator().items().send().try_collect().await.map_err($crate::error::aws_error($action))?
    };
}

pub(super) use {list, send};

/// Gives `None` or an empty list if AWS says that the resource doesn't exist. A read by id or by group needs this,
/// because it fails where a filter would match nothing.
pub fn or_absent<T: Default>(answer: Result<T, AwsError>) -> Result<T, AwsError> {
    match answer {
        Err(error) if error.is(ErrorClass::Absent) => Ok(T::default()),
        other => other,
    }
}

/// The reply to a create call. `id` is the field `id_field` of AWS's answer.
pub fn created(action: &str, id_field: &'static str, id: Option<String>) -> Result<Reply, AwsError> {
    let id = required_text(id, id_field).map_err(|error| error.into_error(action, "the new resource"))?;
    Ok(Reply { id: Some(id), revision: None })
}
