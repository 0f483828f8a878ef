//! The routes that read views.

use kohort_views::{GroupQuery, RecordQuery, TopicQuery};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::route::{Route, Visit};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoQuery {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GroupId {
    /// Stands in for the id in the path, which cannot be empty, `.` or `..`.
    id: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/groups", "Groups, the least healthy first", |visit: Visit, query: GroupQuery| async move {
            visit.node()?.groups(visit.viewer, query).await
        }),
        Route::get("/groups/{id}", "A group's members, lag and findings", |visit: Visit, GroupId { id }| async move {
            visit.node()?.group(visit.viewer, id.unwrap_or(visit.name)).await
        }),
        Route::get("/groups/{id}/history", "What has happened to a group", |visit: Visit, GroupId { id }| async move {
            visit.node()?.history(visit.viewer, id.unwrap_or(visit.name)).await
        }),
        Route::get("/topics", "Topics, by name", |visit: Visit, query: TopicQuery| async move {
            visit.node()?.topics(visit.viewer, query).await
        }),
        Route::get("/topics/{name}", "A topic's partitions and configs", |visit: Visit, NoQuery {}| async move {
            visit.node()?.topic(visit.viewer, visit.name).await
        }),
        Route::get(
            "/topics/{name}/records",
            "A topic's latest records",
            |visit: Visit, query: RecordQuery| async move { visit.node()?.records(visit.viewer, visit.name, query).await },
        ),
        Route::get("/cluster", "The nodes", |visit: Visit, NoQuery {}| async move {
            visit.node()?.cluster(visit.viewer).await
        }),
    ]
}
