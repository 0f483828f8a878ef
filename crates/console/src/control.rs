//! The routes of `--control`: one for each variant of [`Command`], made from its schema, so that none can be forgotten.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use kohort_broker::Viewer;
use kohort_views::control::{Command, Failure, Outcome};
use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::problem::Problem;
use crate::route::{Input, Route, Visit};

pub fn control_routes<Running>(
    carry_out: impl Fn(Viewer, Command) -> Running + Clone + Send + Sync + 'static,
) -> Vec<Route>
where
    Running: Future<Output = Result<Outcome, Failure>> + Send + 'static,
{
    let generator = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true).into_generator();
    let commands = generator.into_root_schema_for::<Command>();
    let route = |variant: &Value| {
        let (name, body) = variant["properties"].as_object()?.iter().next()?;
        let (carry_out, tag) = (carry_out.clone(), name.clone());
        let handler = axum::routing::post(|visit: Visit, request: Request| async move {
            let command =
                serde_json::from_value(json!({ tag: fields(request).await? })).map_err(Problem::bad_request)?;
            carry_out(visit.viewer, command).await.map(Json).map_err(problem)
        });
        Some(Route {
            // They are made once, and last as long as the process.
            path: format!("/control/{name}").leak(),
            summary: variant["description"].as_str()?.to_owned().leak(),
            input: Input::Body(Schema::try_from(body.clone()).ok()?),
            output: SchemaGenerator::subschema_for::<Outcome>,
            handler,
        })
    };
    let variants = commands.get("oneOf").and_then(Value::as_array).into_iter().flatten();
    variants.map(|variant| route(variant).expect("each command has a comment, and fields in braces")).collect()
}

/// A body must be declared as JSON, which a form on another site cannot do. No body stands for no fields.
async fn fields(request: Request) -> Result<Value, Problem> {
    if !request.headers().contains_key(header::CONTENT_TYPE) && axum::body::HttpBody::is_end_stream(request.body()) {
        return Ok(json!({}));
    }
    let Json(fields) =
        Json::from_request(request, &()).await.map_err(|why| Problem::new(why.status(), why.body_text()))?;
    Ok(fields)
}

fn problem(failure: Failure) -> Problem {
    let status = match failure {
        Failure::Invalid(_) => StatusCode::BAD_REQUEST,
        Failure::Denied(_) => StatusCode::FORBIDDEN,
        Failure::NotFound(_) => StatusCode::NOT_FOUND,
        Failure::Conflict(_) => StatusCode::CONFLICT,
        Failure::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        Failure::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
    };
    Problem::new(status, failure)
}
