//! Kohort over HTTP: health checks, the JSON API with its OpenAPI description, metrics, and the web console.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! It sees only plain views, from a node's [`Inspector`], and must not know how they are made. It runs on the caller's
//! runtime, so a slow page or scrape never takes a node's threads.

mod api;
mod connections;
mod control;
mod guard;
mod login;
mod metrics;
mod openapi;
mod page;
mod problem;
mod route;
mod server;

use std::sync::Arc;

pub use control::control_routes;
pub use kohort_broker::Inspector;
pub use route::Route;
pub use server::{Console, bind};

/// The nodes of this process that are running, the ready ones first.
pub type Nodes = Arc<dyn Fn() -> Vec<Inspector> + Send + Sync>;
