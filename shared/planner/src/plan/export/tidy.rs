//! What every kind's export does: drop the defaults, make user data readable, and add the tags.

use drover_spec::{
    Rule, TagValue, Tags, is_users_tag,
    tree::{self, Path},
};
use serde_json::{Value, json};

use crate::plan::Draft;

/// A field that holds user data in base64, with a spelling of it that takes plain text.
const USER_DATA_SPELLINGS: [(&str, &str); 2] = [("userData", "userDataText"), ("userDataBase64", "userData")];

pub(super) fn spec(draft: &Draft, region: &str) -> Result<Value, serde_json::Error> {
    let mut fields = draft.fields.clone();
    drop_defaults(draft, &mut fields)?;
    for (encoded, plain) in USER_DATA_SPELLINGS {
        if draft.kind.rules().spellings(encoded).any(|spelling| spelling == plain)
            && let Some(text) = fields[encoded].as_str().and_then(drover_spec::readable_user_data)
        {
            fields[encoded] = Value::Null;
            fields[plain] = text.into();
        }
    }
    if draft.kind.takes_tags() {
        add_tags(&draft.tags, &mut fields);
    }
    fields["region"] = region.into();
    let initial: Value = draft.initial_fields.iter().map(|field| (*field, fields[field].take())).collect();
    Ok(json!({"forProvider": fields, "initProvider": (!draft.initial_fields.is_empty()).then_some(initial)}))
}

/// Drops each value that is the field's default, or that the kind would fill in again. A version stays: beside a
/// reference, its absence means something else.
fn drop_defaults(draft: &Draft, fields: &mut Value) -> Result<(), serde_json::Error> {
    let whole = (draft.canonical)(fields)?;
    for path in tree::leaves(fields).iter().filter(|path| path.segments().last().is_none_or(|last| last != "version")) {
        let mut without = fields.clone();
        path.set(&mut without, Value::Null);
        if (draft.canonical)(&without).is_ok_and(|refilled| refilled == whole) {
            *fields = without;
        }
    }
    for (pattern, rule) in draft.kind.rules().0.iter().filter(|(pattern, _)| !pattern.ends_with(".version")) {
        let Rule::Default(json) = rule else { continue };
        let default: Value = serde_json::from_str(json)?;
        tree::each(fields, pattern, &mut |value, _| {
            if *value == default {
                *value = Value::Null;
            }
        });
    }
    *fields = tree::of(fields);
    for path in draft.omit_if_empty.iter().copied().map(Path::from) {
        if *path.get(fields) == json!({}) {
            path.set(fields, Value::Null);
        }
    }
    Ok(())
}

/// A tag that a group keeps from its instances needs the longer form, `tag`.
fn add_tags(tags: &Tags, fields: &mut Value) {
    let (plain, withheld): (Vec<_>, Vec<_>) =
        tags.iter().filter(|(key, _)| is_users_tag(key)).partition(|(_, tag)| tag.propagates());
    if !withheld.is_empty() {
        let long =
            |(key, tag): (&String, &TagValue)| json!({"key": key, "value": tag.text(), "propagateAtLaunch": false});
        fields["tag"] = withheld.into_iter().map(long).collect();
    }
    if !plain.is_empty() {
        fields["tags"] = plain.into_iter().map(|(key, tag)| (key, tag.text())).collect();
    }
}
