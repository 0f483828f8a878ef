//! The OpenAPI description, made from the routes and their types.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::problem::Problem;
use crate::route::{Input, PREFIX, Route};

pub fn describe(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = Map::new();
    for route in routes {
        let (method, operation) = operation(route, &mut generator);
        paths.entry(format!("{PREFIX}{}", route.path)).or_insert_with(|| json!({}))[method] = operation;
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Kohort", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": { "schemas": generator.take_definitions(true) },
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> (&'static str, Value) {
    let content = |schema: Schema| json!({ "application/json": { "schema": schema } });
    let in_path = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
        .collect();
    let mut operation = json!({
        "summary": route.summary,
        "responses": {
            "200": { "description": route.summary, "content": content((route.output)(generator)) },
            "default": { "description": "Why there is no answer", "content": content(generator.subschema_for::<Problem>()) },
        },
    });
    let method = match &route.input {
        Input::Query(describe) => {
            let query = describe(generator);
            let fields = query.get("properties").and_then(Value::as_object).into_iter().flatten();
            parameters.extend(
                fields.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": not_null(schema) })),
            );
            "get"
        }
        Input::Body(schema) => {
            operation["requestBody"] = json!({ "required": true, "content": content(schema.clone()) });
            "post"
        }
    };
    operation["parameters"] = parameters.into();
    (method, operation)
}

/// An optional parameter is left out of a query, which has no way to say null.
fn not_null(schema: &Value) -> Value {
    let mut schema = schema.clone();
    for choice in ["type", "anyOf"] {
        if let Some(choices) = schema.get_mut(choice).and_then(Value::as_array_mut) {
            choices.retain(|choice| choice != "null" && choice["type"] != "null");
        }
    }
    schema
}
