//! Values. Their types are known before a run, so they carry only their shape.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use crate::{
    lang::types::Type,
    protocol::{Node, Topology},
};

/// The value of a variable or of a message's field. Equal values have equal encodings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Value {
    /// `none`. Any other value of a `T?` is just the T.
    None,
    /// A bool as 0 or 1, an int, a node's number or an enum value's position.
    Scalar(i64),
    /// A tuple, a record's fields, a list, a set in ascending order, or a map's values in the order
    /// of its keys.
    Items(Items),
}

/// The parts of a value, shared between its copies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Items {
    values: Arc<[Value]>,
    /// Kept, because sharing lets a value be far larger than the work of making it.
    size: usize,
}

impl Value {
    pub(super) fn node(node: Node) -> Self {
        Self::Scalar(node as i64)
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Scalar(count as i64)
    }

    /// How many parts it has, itself included.
    pub(super) fn size(&self) -> usize {
        if let Self::Items(items) = self { items.size } else { 1 }
    }

    /// The number in a value whose type says that it is one.
    pub(in crate::lang) fn scalar(&self) -> i64 {
        match self {
            Self::Scalar(number) => *number,
            _ => unreachable!("the type checker let {self:?} stand for a scalar"),
        }
    }

    /// The parts of a value whose type says that it has some.
    pub(in crate::lang) fn items(&self) -> &[Value] {
        match self {
            Self::Items(items) => &items.values,
            _ => unreachable!("the type checker let {self:?} stand for a collection"),
        }
    }

    pub(super) fn is_true(&self) -> bool {
        self.scalar() != 0
    }

    /// Whether it has `none` only where `ty` allows it, and each node is of the role that `ty` wants.
    pub(super) fn conforms_to(&self, ty: &Type, topology: &Topology) -> bool {
        match (self, ty.unwrapped()) {
            (Self::None, _) => matches!(ty, Type::Optional(_)),
            (_, Type::Role(role, _)) => topology.members(*role).contains(&(self.scalar() as Node)),
            (_, Type::Tuple(types)) => self
                .items()
                .iter()
                .zip(types.iter())
                .all(|(part, ty)| part.conforms_to(ty, topology)),
            (_, Type::Set(ty) | Type::List(ty) | Type::Map(_, ty)) => {
                self.items().iter().all(|item| item.conforms_to(ty, topology))
            }
            _ => true,
        }
    }

    pub(super) fn to_json(&self, ty: &Type, topology: &Topology) -> Json {
        match (self, ty.unwrapped()) {
            (Self::None, _) => Json::Null,
            (_, Type::Bool) => self.is_true().into(),
            (_, Type::Enum(declared)) => declared.values[self.scalar() as usize].as_str().into(),
            (_, Type::Tuple(types)) => self
                .items()
                .iter()
                .zip(types.iter())
                .map(|(part, ty)| part.to_json(ty, topology))
                .collect(),
            (_, Type::Set(ty) | Type::List(ty)) => {
                self.items().iter().map(|item| item.to_json(ty, topology)).collect()
            }
            (_, Type::Record(record)) => {
                let fields = record.fields.iter().zip(self.items());
                fields
                    .map(|(field, value)| (field.name.clone(), value.to_json(&field.ty, topology)))
                    .collect()
            }
            (_, Type::Map(key, ty)) => {
                let name = |place: usize| match &**key {
                    Type::Enum(declared) => declared.values[place].clone(),
                    Type::Role(role, _) => (topology.members(*role).start + place).to_string(),
                    _ => place.to_string(),
                };
                self.items()
                    .iter()
                    .enumerate()
                    .map(|(place, value)| (name(place), value.to_json(ty, topology)))
                    .collect()
            }
            _ => self.scalar().into(),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Scalar(truth.into())
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        Self::Items(Items::new(values.into_iter().collect()))
    }
}

impl Items {
    fn new(values: Arc<[Value]>) -> Self {
        Self { size: 1 + values.iter().map(Value::size).sum::<usize>(), values }
    }
}

impl Serialize for Items {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(|values| Self::new(values.into()))
    }
}
