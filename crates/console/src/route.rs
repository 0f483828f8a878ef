//! A row of the JSON API. It feeds both the router and the OpenAPI description, so that the two cannot differ.

use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Query, RawPathParams};
use axum::http::request::Parts;
use axum::routing::MethodRouter;
use axum::{Extension, Json};
use kohort_broker::{Inspector, Viewer};
use kohort_views::NoView;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Nodes;
use crate::problem::Problem;

pub const PREFIX: &str = "/api/v1";

pub type Describe = fn(&mut SchemaGenerator) -> Schema;

pub struct Route {
    /// After [`PREFIX`], with at most one `{name}`.
    pub path: &'static str,
    pub summary: &'static str,
    pub input: Input,
    pub output: Describe,
    pub handler: MethodRouter<Nodes>,
}

pub enum Input {
    /// Of a GET.
    Query(Describe),
    /// Of a POST.
    Body(Schema),
}

/// All that a handler knows besides its input.
pub struct Visit {
    pub viewer: Viewer,
    /// The path's `{name}`, or empty.
    pub name: String,
    pub nodes: Vec<Inspector>,
}

impl Visit {
    /// Any node answers for the whole cluster.
    pub fn node(&self) -> Result<Inspector, NoView> {
        self.nodes.first().cloned().ok_or_else(|| NoView::Unavailable("no node is running".to_owned()))
    }
}

impl FromRequestParts<Nodes> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, nodes: &Nodes) -> Result<Self, Problem> {
        let Extension(viewer) = Extension::from_request_parts(parts, nodes).await.map_err(Problem::bad_request)?;
        let names = RawPathParams::from_request_parts(parts, nodes).await.map_err(Problem::bad_request)?;
        Ok(Self { viewer, name: names.iter().map(|(_, name)| name).collect(), nodes: nodes() })
    }
}

impl Route {
    pub fn get<In, Out, Handling>(
        path: &'static str,
        summary: &'static str,
        handle: impl Fn(Visit, In) -> Handling + Clone + Send + Sync + 'static,
    ) -> Self
    where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: Serialize + JsonSchema + 'static,
        Handling: Future<Output = Result<Out, NoView>> + Send + 'static,
    {
        let handler = axum::routing::get(|visit: Visit, query: Result<Query<In>, QueryRejection>| async move {
            let Query(query) = query.map_err(|why| Problem::bad_request(why.body_text()))?;
            Ok::<_, Problem>(Json(handle(visit, query).await?))
        });
        let (input, output) = (Input::Query(In::json_schema), SchemaGenerator::subschema_for::<Out>);
        Self { path, summary, input, output, handler }
    }
}
