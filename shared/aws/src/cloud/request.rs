//! Sending a request to any service, and following its pages.
//!
//! A test finds the actions named in `send!` and `list!`, and compares them with what the stack's roles allow.

use drover_model::{AwsError, ErrorClass, calls::Reply};

/// Sends a request, and names its action in any error.
macro_rules! send {
    ($action:literal, $request:expr) => {
        $request.send().await.map_err($crate::error::aws_error($action))?
    };
}

/// Sends a request for each page, and gives the items of all pages.
macro_rules! list {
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

pub fn created(id: Option<String>) -> Result<Reply, AwsError> {
    Ok(Reply { id, revision: None })
}

/// Text or one of the SDK's enums as a `String`, which is empty if the answer left the field out.
pub fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|value| value.as_ref().into()).unwrap_or_default()
}
