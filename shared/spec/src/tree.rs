//! Fields as JSON. `null` and a missing field mean the same: not declared.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The way to a field, through objects. Lists are values: a path never enters one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path(Vec<String>);

impl Path {
    pub fn child(&self, name: &str) -> Self {
        Self(self.0.iter().map(String::as_str).chain([name]).map(Into::into).collect())
    }

    /// The first `length` segments.
    pub fn prefix(&self, length: usize) -> Self {
        Self(self.0.iter().take(length).cloned().collect())
    }

    pub fn segments(&self) -> &[String] {
        &self.0
    }

    /// Whether this is the field written `dotted`, or lies inside it. A segment may hold dots: tag keys do.
    pub fn is_within(&self, dotted: &str) -> bool {
        let mut rest = dotted;
        for segment in &self.0 {
            match rest.strip_prefix(segment.as_str()) {
                Some("") => return true,
                Some(tail) if tail.starts_with('.') => rest = &tail[1..],
                _ => break,
            }
        }
        dotted.is_empty()
    }

    pub fn get<'a>(&self, tree: &'a Value) -> &'a Value {
        self.0.iter().fold(tree, |value, segment| &value[segment])
    }

    /// Sets the field, making the objects on the way. `null` removes it.
    pub fn set(&self, tree: &mut Value, value: Value) {
        *self.0.iter().fold(&mut *tree, |parent, segment| {
            if !parent.is_object() {
                *parent = Value::Object(Map::new());
            }
            &mut parent[segment]
        }) = value;
        prune(tree);
    }
}

impl From<&str> for Path {
    fn from(dotted: &str) -> Self {
        Self(dotted.split_terminator('.').map(Into::into).collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// The JSON of one of drover's own types, without its `null`s. A payload keeps them: it is the user's own JSON.
pub fn of(value: &impl Serialize) -> Value {
    // Only a map with keys that aren't text fails to serialise, and drover has none.
    let mut tree = serde_json::to_value(value).unwrap_or_default();
    prune(&mut tree);
    tree
}

/// [`of`] without even a payload's `null`s, as the stored digests of manifests and steps have it.
pub fn for_digest(value: &impl Serialize) -> Value {
    let mut tree = of(value);
    prune_except(&mut tree, None);
    tree
}

fn prune(tree: &mut Value) {
    prune_except(tree, Some("payload"));
}

fn prune_except(tree: &mut Value, kept: Option<&str>) {
    match tree {
        Value::Object(fields) => fields.retain(|name, value| {
            if kept != Some(name) {
                prune_except(value, kept);
            }
            !value.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| prune_except(item, kept)),
        _ => {}
    }
}

/// `over` laid on `under`: objects merge by field, and anything else is replaced whole.
pub fn merge(under: &Value, over: &Value) -> Value {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            let kept = under.iter().filter(|(name, _)| !over.contains_key(*name));
            let kept = kept.map(|(name, value)| (name.clone(), value.clone()));
            let laid =
                over.iter().map(|(name, value)| (name.clone(), merge(under.get(name).unwrap_or(&Value::Null), value)));
            Value::Object(kept.chain(laid).collect())
        }
        (_, Value::Null) => under.clone(),
        _ => over.clone(),
    }
}

/// The path of every value that is not an object.
pub fn leaves(tree: &Value) -> Vec<Path> {
    fn collect(tree: &Value, at: Path, found: &mut Vec<Path>) {
        match tree {
            Value::Object(fields) => fields.iter().for_each(|(name, value)| collect(value, at.child(name), found)),
            Value::Null => {}
            _ => found.push(at),
        }
    }
    let mut found = Vec::new();
    collect(tree, Path::default(), &mut found);
    found
}

/// Calls `visit` on each value at `pattern`, with its JSON pointer. In a pattern, `name[]` is every item of a list.
pub fn each(tree: &mut Value, pattern: &str, visit: &mut dyn FnMut(&mut Value, &str)) {
    fn walk(tree: &mut Value, pattern: &str, pointer: &str, visit: &mut dyn FnMut(&mut Value, &str)) {
        if pattern.is_empty() {
            return visit(tree, pointer);
        }
        let (step, rest) = pattern.split_once('.').unwrap_or((pattern, ""));
        let name = step.trim_end_matches("[]");
        match tree.get_mut(name) {
            Some(Value::Array(items)) if name != step => {
                for (index, item) in items.iter_mut().enumerate() {
                    walk(item, rest, &format!("{pointer}/{name}/{index}"), visit);
                }
            }
            Some(value) => walk(value, rest, &[pointer, "/", name].concat(), visit),
            None => {}
        }
    }
    walk(tree, pattern, "", visit);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_merge_by_field_and_lists_are_replaced_whole() {
        let merged = merge(&json!({"a": {"x": 1, "y": 2}, "l": [1, 2]}), &json!({"a": {"y": 3}, "l": [9]}));
        assert_eq!(merged, json!({"a": {"x": 1, "y": 3}, "l": [9]}));
    }

    #[test]
    fn a_tag_key_with_a_dot_is_one_segment() {
        let path = Path::from("tags").child("k8s.io/role");
        assert!(path.is_within("tags") && path.is_within("tags.k8s.io/role"));
        assert!(!path.is_within("tags.k8s") && !path.is_within("tag"));
    }
}
