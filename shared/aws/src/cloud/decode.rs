//! From the SDK's types to drover's. A value that can't be read is an error and never a default, because the engine
//! would act on a default as if AWS had said it.
//!
//! Take a field with `required!` if AWS always sends it, and otherwise with `optional!` or [`text`].

use aws_sdk_ec2::primitives::DateTime;
use drover_model::AwsError;
use drover_spec::{Time, Units};
use jiff::Timestamp;

use crate::error::UNREADABLE_ANSWER;

/// What the SDK puts in place of a required enum that the answer lacks. It fills in missing text with `""`, a missing
/// time with 1970, and a missing number with 0. Only the number can't be told from a real value.
const MISSING_ENUM: &str = "no value was set";

pub type Decoded<T> = Result<T, Unreadable>;

/// A field of an answer that is missing, or whose value drover can't read.
#[derive(Debug, Default)]
pub struct Unreadable {
    /// What has the field, if that is only a part of the resource: an instance in a group, say.
    item: Option<String>,
    /// The SDK's names of the fields that lead to the value, outermost first.
    path: Vec<&'static str>,
    /// `None` if the field is missing.
    value: Option<String>,
}

impl Unreadable {
    pub fn missing(field: &'static str) -> Self {
        Self::default().in_field(field)
    }

    pub fn value(value: impl ToString) -> Self {
        Self { value: Some(value.to_string()), ..Self::default() }
    }

    pub fn in_field(mut self, field: &'static str) -> Self {
        self.path.insert(0, field);
        self
    }

    pub fn in_item(self, item: &str) -> Self {
        Self { item: Some(item.into()), ..self }
    }

    /// The error is no refusal: AWS accepted the request, so a write has taken effect.
    pub fn into_error(self, action: &str, resource: &str) -> AwsError {
        let subject = match self.item {
            Some(item) => format!("{item} in {resource}"),
            None => resource.into(),
        };
        let field = self.path.into_iter().map(pascal_case).collect::<Vec<_>>().join(".");
        let message = match self.value {
            Some(value) => format!("the answer about {subject} has {field} {value:?}, which drover can't read"),
            None => format!("the answer about {subject} has no {field}"),
        };
        AwsError { action: action.into(), code: UNREADABLE_ANSWER.into(), message, refused: false }
    }
}

/// Spells a field of the SDK's as AWS's documentation does.
fn pascal_case(field: &str) -> String {
    let capitalise = |word: &str| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect::<String>()
    };
    field.trim_start_matches("r#").split('_').map(capitalise).collect()
}

/// `TryInto`, for pairs of types that belong to other crates.
pub trait Decode<T> {
    fn decode(self) -> Decoded<T>;
}

impl<A: Decode<B>, B> Decode<Option<B>> for Option<A> {
    fn decode(self) -> Decoded<Option<B>> {
        self.map(A::decode).transpose()
    }
}

impl<A: Decode<B>, B> Decode<Vec<B>> for Vec<A> {
    fn decode(self) -> Decoded<Vec<B>> {
        self.into_iter().map(A::decode).collect()
    }
}

/// `A => B: |a| …` implements [`Decode`] for one pair of types. The body gives a [`Decoded`].
macro_rules! decoders {
    ($($from:ty => $to:ty: |$value:ident| $body:expr;)*) => {$(
        impl $crate::cloud::decode::Decode<$to> for $from {
            fn decode(self) -> $crate::cloud::decode::Decoded<$to> {
                let $value = self;
                $body
            }
        }
    )*};
}

/// Decodes `item.field`, which may be missing. Returns from the function if its value can't be read.
macro_rules! optional {
    ($item:ident . $field:ident) => {
        $crate::cloud::decode::Decode::decode($item.$field).map_err(|error| error.in_field(stringify!($field)))?
    };
}

/// The text or enum in `item.field`, as a `String`. Returns from the function if the field is missing.
macro_rules! required {
    ($item:ident . $field:ident) => {
        $crate::cloud::decode::required_text($item.$field.as_ref(), stringify!($field))?
    };
}

/// `decode_each!(action, items, id_field => decode)` calls `decode(id, item)` for each item of an answer. Every item
/// must have the id, and an error names the item by it.
macro_rules! decode_each {
    ($action:literal, $items:expr, $id:ident => $decode:expr) => {
        $crate::cloud::decode::decode_items($action, $items, stringify!($id), |item| item.$id.as_deref(), $decode)
    };
}

pub(super) use {decode_each, decoders, optional, required};

/// The body of `decode_each!`.
pub fn decode_items<Item, T>(
    action: &str,
    items: Vec<Item>,
    id_field: &'static str,
    id_of: impl Fn(&Item) -> Option<&str>,
    decode: impl Fn(String, Item) -> Decoded<T>,
) -> Result<Vec<T>, AwsError> {
    let decode_item = |(index, item): (usize, Item)| {
        let id = required_text(id_of(&item), id_field)
            .map_err(|error| error.into_error(action, &format!("item {} of the list", index + 1)))?;
        decode(id.clone(), item).map_err(|error| error.into_error(action, &id))
    };
    items.into_iter().enumerate().map(decode_item).collect()
}

/// An enum's value that the SDK doesn't know is text like any other.
pub fn required_text(value: Option<impl AsRef<str>>, field: &'static str) -> Decoded<String> {
    let text = text(value);
    if text.is_empty() || text == MISSING_ENUM { Err(Unreadable::missing(field)) } else { Ok(text) }
}

pub fn required_time(value: Option<DateTime>, field: &'static str) -> Decoded<Timestamp> {
    match value {
        Some(time) if time.secs() != 0 => timestamp(time).map_err(|error| error.in_field(field)),
        _ => Err(Unreadable::missing(field)),
    }
}

/// Optional text or an optional enum as a `String`, which is empty if the answer left the field out.
pub fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|value| value.as_ref().into()).unwrap_or_default()
}

fn timestamp(time: DateTime) -> Decoded<Timestamp> {
    Timestamp::new(time.secs(), time.subsec_nanos() as i32).map_err(|_| Unreadable::value(time))
}

decoders! {
    String => String: |text| Ok(text);
    bool => bool: |flag| Ok(flag);
    i32 => i32: |number| Ok(number);
    // JSON has no infinity and no NaN, so such a number would vanish from the row's fields.
    f64 => f64: |number| if number.is_finite() { Ok(number) } else { Err(Unreadable::value(number)) };
    // People write 9999-12-31 for "never", and the last `Timestamp` is a day before that.
    DateTime => Time: |time| timestamp(DateTime::from_secs(time.secs().min(Timestamp::MAX.as_second()))).map(Time);
    i32 => Units: |size| size.try_into().map(Units).map_err(|_| Unreadable::value(size));
    // Only a weight comes as text, and a weight is at least 1.
    String => Units: |weight| match weight.parse::<u32>() {
        Ok(units @ 1..) => Ok(Units(units)),
        _ => Err(Unreadable::value(weight)),
    };
}
