//! Fields and parameters that a route does not know. One that erases or reconfigures refuses them, since they may
//! have been meant to hold it back. A query names them, and any other route passes over them.

use std::collections::BTreeMap;

use actix_web::HttpRequest;
use actix_web::web::Data;
use serde::Deserializer;
use serde_json::Value;

use crate::problem::{Outcome, Problem};

/// An answer names at most so many, and cuts each at so many bytes.
const MOST_NAMED: usize = 16;
const LONGEST_NAME: usize = 64;
/// Any route takes it.
const TOKEN: &str = "token";

/// The names of those that were ignored.
#[derive(Default)]
pub struct Ignored(Vec<String>);

impl Ignored {
    fn note(&mut self, name: &str) {
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        if name != TOKEN && self.0.len() < MOST_NAMED && !self.0.iter().any(|known| known == name) {
            self.0.push(name.into());
        }
    }

    /// Reads a value, and notes the fields at its top that it has no use for.
    pub fn read<'de, T: serde::Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<(T, Self), D::Error> {
        let mut ignored = Self::default();
        let value = serde_ignored::deserialize(input, |path| {
            if let serde_ignored::Path::Map { parent: serde_ignored::Path::Root, key } = path {
                ignored.note(&key);
            }
        })?;
        Ok((value, ignored))
    }

    pub fn from_json<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<(T, Self)> {
        let mut input = serde_json::Deserializer::from_slice(json);
        let read = Self::read(&mut input)?;
        input.end()?;
        Ok(read)
    }

    pub fn from_query<T: serde::de::DeserializeOwned>(request: &HttpRequest) -> Outcome<(T, Self)> {
        let pairs = form_urlencoded::parse(request.query_string().as_bytes());
        Self::read(serde_urlencoded::Deserializer::new(pairs)).map_err(Problem::malformed)
    }

    /// The parameters of a request's query that the OpenAPI document does not list for its route.
    pub fn parameters(request: &HttpRequest) -> Self {
        let mut ignored = Self::default();
        if request.query_string().is_empty() {
            return ignored;
        }
        let all = request.app_data::<Data<KnownParameters>>().expect("the server is given its parameters");
        let route = (request.method().as_str().to_owned(), request.match_pattern().unwrap_or_default());
        let Some(known) = all.0.get(&route) else { return ignored };
        for (name, _) in form_urlencoded::parse(request.query_string().as_bytes()) {
            if !known.iter().any(|known| *known == name) {
                ignored.note(&name);
            }
        }
        ignored
    }

    pub fn and(mut self, more: Self) -> Self {
        more.0.iter().for_each(|name| self.note(name));
        self
    }

    pub fn refuse(self) -> Outcome<()> {
        match self.0.first() {
            Some(name) => Err(Problem::invalid(format!("unknown parameter {name:?}; nothing was changed"))),
            None => Ok(()),
        }
    }

    /// Adds the field `ignored` to a JSON object that has other fields, if anything was.
    pub fn name_in(&self, mut object: Vec<u8>) -> Vec<u8> {
        if !self.0.is_empty() && object.pop_if(|last| *last == b'}').is_some() {
            object.extend(format!(",\"ignored\":{}}}", Value::from(self.0.clone())).bytes());
        }
        object
    }

    /// For a header, where the answer is a table or a stream.
    pub fn encoded(&self) -> Option<String> {
        let encode = |name: &String| form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
        (!self.0.is_empty()).then(|| self.0.iter().map(encode).collect::<Vec<_>>().join(", "))
    }
}

/// By method and route.
pub struct KnownParameters(BTreeMap<(String, String), Vec<String>>);

impl KnownParameters {
    pub fn new(document: &Value) -> Self {
        let mut known = BTreeMap::new();
        for (route, methods) in document["paths"].as_object().into_iter().flatten() {
            for (method, operation) in methods.as_object().into_iter().flatten() {
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                let in_query = parameters.filter(|parameter| parameter["in"] == "query");
                let names = in_query.filter_map(|parameter| Some(parameter["name"].as_str()?.to_owned()));
                known.insert((method.to_uppercase(), route.clone()), names.collect());
            }
        }
        Self(known)
    }
}
