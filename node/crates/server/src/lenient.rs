//! JSON values that take memory in proportion to what is used of them, however large they are.

use std::fmt;
use std::marker::PhantomData;

use protocol::VehicleId;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::problem::{Outcome, Problem};

/// A value that should be a number, text, true, false or null. Any list or object is kept as an empty list.
#[derive(Default)]
pub struct Scalar(pub Value);

impl Scalar {
    /// None for null, a list or an object.
    pub fn text(self) -> Option<String> {
        match self.0 {
            Value::String(text) => Some(text),
            value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number or text")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Value::Array(Vec::new()))
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_map(object).map(|_| Value::Array(Vec::new()))
    }
}

/// An id, which a client may send as a number.
pub struct Id(pub String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Scalar::deserialize(deserializer)?.0 {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(D::Error::custom("an id must be text or a number")),
        }
    }
}

impl<const LIMIT: usize> Capped<Id, LIMIT> {
    pub fn vehicles(self) -> Outcome<Vec<VehicleId>> {
        Ok(self.within_limit("vehicles")?.into_iter().map(|Id(id)| id.into()).collect())
    }
}

/// A list of which at most `LIMIT` items are kept. The others are only counted.
pub struct Capped<T, const LIMIT: usize> {
    items: Vec<T>,
    length: usize,
}

impl<T, const LIMIT: usize> Default for Capped<T, LIMIT> {
    fn default() -> Self {
        Self { items: Vec::new(), length: 0 }
    }
}

impl<T, const LIMIT: usize> Capped<T, LIMIT> {
    /// `what` names the items, for the error.
    pub fn within_limit(self, what: &str) -> Outcome<Vec<T>> {
        Problem::check_limit(&format!("the number of {what}"), self.length, LIMIT)?;
        Ok(self.items)
    }

    /// For a caller that has a lower limit of its own.
    pub fn first_items(self) -> Vec<T> {
        self.items
    }

    pub fn of<S: Into<T>>(mut items: impl Iterator<Item = S>) -> Self {
        let kept: Vec<T> = items.by_ref().take(LIMIT).map(Into::into).collect();
        Self { length: kept.len() + items.count(), items: kept }
    }
}

impl<'de, T: Deserialize<'de>, const LIMIT: usize> Deserialize<'de> for Capped<T, LIMIT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(CappedVisitor(PhantomData))
    }
}

struct CappedVisitor<T, const LIMIT: usize>(PhantomData<T>);

impl<'de, T: Deserialize<'de>, const LIMIT: usize> Visitor<'de> for CappedVisitor<T, LIMIT> {
    type Value = Capped<T, LIMIT>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while items.len() < LIMIT {
            let Some(item) = list.next_element()? else { return Ok(Capped { length: items.len(), items }) };
            items.push(item);
        }
        let mut length = items.len();
        while list.next_element::<IgnoredAny>()?.is_some() {
            length += 1;
        }
        Ok(Capped { items, length })
    }
}
