//! The type of a value in ITF. Apalache reads a trace only if each variable keeps one type, and it
//! reads neither variants nor empty records.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::{lang::Type, protocol::Fields};

#[derive(Clone, Default)]
pub enum Shape {
    /// No value has been seen, as for the elements of a list that stays empty.
    #[default]
    Unknown,
    Bool,
    Int,
    Str,
    /// Values that have no type in common are written as the text of their JSON.
    Mixed,
    /// It is written as a list of no or one element.
    Optional(Box<Self>),
    List(Box<Self>),
    Tuple(Vec<Self>),
    Map {
        has_int_keys: bool,
        values: Box<Self>,
    },
    Record(Record),
}

/// A field that some value lacks is written with a zero value.
#[derive(Clone, Default)]
pub struct Record(pub IndexMap<String, Shape>);

impl Shape {
    pub fn declared(ty: &Type) -> Self {
        let boxed = |inner: &Type| Box::new(Self::declared(inner));
        match ty {
            Type::Never => Self::Unknown,
            Type::Bool => Self::Bool,
            Type::Int | Type::Node | Type::Role(..) => Self::Int,
            Type::Timer => Self::Optional(Self::Int.into()),
            Type::Enum(_) => Self::Str,
            Type::Tuple(parts) => Self::Tuple(parts.iter().map(Self::declared).collect()),
            Type::Set(element) | Type::List(element) => Self::List(boxed(element)),
            Type::Record(record) => {
                let fields = record
                    .fields
                    .iter()
                    .map(|field| (field.name.clone(), Self::declared(&field.ty)));
                Self::Record(Record(fields.collect()))
            }
            Type::Map(key, values) => {
                Self::Map { has_int_keys: !matches!(**key, Type::Enum(_)), values: boxed(values) }
            }
            Type::Optional(inner) => Self::Optional(boxed(inner)),
        }
    }

    /// A first guess from one value, without its parts.
    fn guess(value: &Value) -> Self {
        match value {
            Value::Null => Self::Unknown,
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Int,
            Value::String(_) => Self::Str,
            Value::Array(items)
                if items
                    .iter()
                    .filter(|it| !it.is_null())
                    .map(std::mem::discriminant)
                    .all_equal() =>
            {
                Self::List(Box::default())
            }
            Value::Array(items) => Self::Tuple(vec![Self::Unknown; items.len()]),
            Value::Object(entries)
                if !entries.is_empty() && entries.keys().all(|key| identifier(key) == *key) =>
            {
                Self::Record(Record(
                    entries.keys().map(|key| (key.clone(), Self::Unknown)).collect(),
                ))
            }
            Value::Object(_) => Self::Map { has_int_keys: true, values: Box::default() },
        }
    }

    /// Widens the shape as far as is needed for it to fit a value.
    pub fn admit(&mut self, value: &Value) {
        if let Self::Unknown = self {
            *self = Self::guess(value);
        }
        match (&mut *self, value) {
            (Self::Optional(_), Value::Null) | (Self::Mixed, _) => {}
            (Self::Optional(inner), _) => inner.admit(value),
            (_, Value::Null) => *self = Self::Optional(Box::new(std::mem::take(self))),
            (Self::Bool, Value::Bool(_)) | (Self::Str, Value::String(_)) => {}
            (Self::Int, Value::Number(number)) if !number.is_f64() => {}
            (Self::List(element), Value::Array(items)) => {
                items.iter().for_each(|item| element.admit(item))
            }
            (Self::Tuple(parts), Value::Array(items)) if parts.len() == items.len() => {
                for (part, item) in parts.iter_mut().zip(items) {
                    part.admit(item);
                }
            }
            (Self::Map { has_int_keys, values }, Value::Object(entries)) => {
                for (key, item) in entries {
                    *has_int_keys &= key.parse::<i128>().is_ok();
                    values.admit(item);
                }
            }
            (Self::Record(record), Value::Object(entries))
                if record.0.keys().eq(entries.keys()) =>
            {
                record.admit(entries)
            }
            _ => *self = Self::Mixed,
        }
    }

    /// In the syntax of Apalache's type annotations.
    pub fn annotation(&self) -> String {
        match self {
            Self::Bool => "Bool".to_owned(),
            Self::Unknown | Self::Int => "Int".to_owned(),
            Self::Str | Self::Mixed => "Str".to_owned(),
            Self::Optional(element) | Self::List(element) => {
                format!("Seq({})", element.annotation())
            }
            Self::Tuple(parts) if is_uniform(parts) => format!("Seq({})", parts[0].annotation()),
            Self::Tuple(parts) => format!("<<{}>>", parts.iter().map(Self::annotation).join(", ")),
            Self::Map { has_int_keys, values } => format!(
                "({} -> {})",
                if *has_int_keys { "Int" } else { "Str" },
                values.annotation()
            ),
            Self::Record(record) => record.annotation(),
        }
    }

    /// A value that the shape has admitted, or without one the zero value.
    fn encode(&self, value: Option<&Value>) -> Value {
        let items = || value.and_then(Value::as_array).into_iter().flatten();
        match self {
            Self::Bool => value.cloned().unwrap_or(false.into()),
            Self::Unknown | Self::Int => integer(value.unwrap_or(&0.into())),
            Self::Str => value.cloned().unwrap_or("".into()),
            Self::Mixed => value.map(Value::to_string).unwrap_or_default().into(),
            Self::Optional(inner) => value
                .filter(|value| !value.is_null())
                .into_iter()
                .map(|it| inner.encode(Some(it)))
                .collect(),
            Self::List(element) => items().map(|item| element.encode(Some(item))).collect(),
            Self::Tuple(parts) => {
                let mut items = items();
                let encoded: Value = parts.iter().map(|part| part.encode(items.next())).collect();
                if is_uniform(parts) { encoded } else { json!({ "#tup": encoded }) }
            }
            Self::Map { has_int_keys, values } => {
                let key = |key: &str| if *has_int_keys { integer(key) } else { key.into() };
                let entries = value.and_then(Value::as_object).into_iter().flatten();
                json!({ "#map": entries.map(|(name, item)| [key(name), values.encode(Some(item))]).collect_vec() })
            }
            Self::Record(record) => {
                record.encode(value.and_then(Value::as_object).unwrap_or(&Fields::new()))
            }
        }
    }
}

/// A tuple whose parts have one type is written as a list.
fn is_uniform(parts: &[Shape]) -> bool {
    parts.iter().map(Shape::annotation).all_equal()
}

/// Without fields, it is written as an empty map.
impl Record {
    pub fn admit(&mut self, fields: &Fields) {
        for (name, value) in fields {
            self.0.entry(name.clone()).or_default().admit(value);
        }
    }

    pub fn annotation(&self) -> String {
        if self.0.is_empty() {
            return "(Str -> Int)".to_owned();
        }
        format!(
            "[{}]",
            self.0
                .iter()
                .map(|(name, shape)| format!("{}: {}", identifier(name), shape.annotation()))
                .join(", ")
        )
    }

    pub fn encode(&self, fields: &Fields) -> Value {
        if self.0.is_empty() {
            return json!({ "#map": [] });
        }
        self.0
            .iter()
            .map(|(name, shape)| (identifier(name), shape.encode(fields.get(name))))
            .collect()
    }
}

pub fn integer(number: impl ToString) -> Value {
    json!({ "#bigint": number.to_string() })
}

/// The nearest name that a record's field can have.
fn identifier(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if plain.starts_with(|c: char| !c.is_ascii_digit()) { plain } else { format!("_{plain}") }
}
