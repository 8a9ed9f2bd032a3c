//! Writes a value as the language does, from the JSON that a trace has for it.

use itertools::Itertools;
use serde_json::Value as Json;

use super::types::Type;
use crate::protocol::Roles;

/// Who is to read a value.
#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// The parser, which has no way to write out a map's entries.
    Parser,
    /// A person, who knows nodes by their roles.
    Person(&'a Roles),
}

impl Type {
    /// What does not fit the type is written as plain data. So is all of a value of type `Never`.
    pub fn write(&self, value: &Json, reader: Reader) -> String {
        let all =
            |items: &[Json], ty: &Self| items.iter().map(|item| ty.write(item, reader)).join(", ");
        let parts = |values: &mut dyn Iterator<Item = &Json>| {
            let types = self.unwrapped().parts().into_iter().chain(std::iter::repeat(&Self::Never));
            values.zip(types).map(|(value, ty)| ty.write(value, reader)).join(", ")
        };
        match (value, self.unwrapped(), reader) {
            (Json::Null, ..) => "none".to_owned(),
            (Json::String(name), ..) => name.clone(),
            (_, ty, Reader::Person(roles))
                if ty.is_node()
                    && !roles.is_empty()
                    && let Some(node) = value.as_u64() =>
            {
                roles.name(node as usize)
            }
            (Json::Number(node), ty, _) if ty.is_node() => format!("node({node})"),
            (Json::Array(items), Self::Set(ty), _) => format!("{{{}}}", all(items, ty)),
            (Json::Array(items), Self::List(ty), _) => format!("[{}]", all(items, ty)),
            (Json::Array(items), Self::Tuple(_), _) => format!("({})", parts(&mut items.iter())),
            (Json::Array(items), ..) => format!("[{}]", all(items, &Self::Never)),
            (Json::Object(fields), Self::Record(record), _) => {
                format!("{}({})", record.name, parts(&mut fields.values()))
            }
            (Json::Object(entries), Self::Map(_, ty), Reader::Parser) => {
                format!(
                    "{{j: [{}][id(j)] for j in nodes}}",
                    all(&entries.values().cloned().collect_vec(), ty)
                )
            }
            (Json::Object(entries), ty, _) => {
                let (key_type, ty) =
                    if let Self::Map(key, ty) = ty { (&**key, &**ty) } else { (ty, ty) };
                let entry = |(key, value): (&String, &Json)| {
                    let key = key.parse::<u64>().map_or_else(|_| key.as_str().into(), Json::from);
                    format!("{}: {}", key_type.write(&key, reader), ty.write(value, reader))
                };
                format!("{{{}}}", entries.iter().map(entry).format(", "))
            }
            _ => value.to_string(),
        }
    }
}
