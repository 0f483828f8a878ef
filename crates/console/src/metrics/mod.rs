//! `/metrics`, in Prometheus's text format.
//!
//! A million offsets make a quarter of a gigabyte of text. So it is written straight from the measures and sent as it
//! comes, where a metrics library would keep a registry of every series and then a whole copy of the text.

mod groups;
mod nodes;
mod text;
mod topics;

use std::io;

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Deserialize;
use tokio::sync::{Semaphore, mpsc};

use self::text::Text;
use crate::problem::Problem;
use crate::route::Visit;

/// Each holds its measures in memory until its caller has read them. Others wait their turn.
static SCRAPES: Semaphore = Semaphore::const_new(4);

#[derive(Deserialize)]
// Unlike the API, it lets other parameters pass: scrapers and proxies add their own.
pub struct Options {
    scope: Option<Scope>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Node,
    Cluster,
}

pub async fn scrape(
    visit: Visit,
    options: Result<Query<Options>, QueryRejection>,
) -> Result<impl IntoResponse, Problem> {
    let scope = options.map_err(|why| Problem::bad_request(why.body_text()))?.0.scope;
    let (node, turn) = (visit.node()?, SCRAPES.acquire().await);
    let mut shares = Vec::new();
    if let Some(Scope::Cluster) = scope {
        shares = node.all_measures(visit.viewer).await?;
    } else {
        for node in &visit.nodes {
            shares.push(node.measures(visit.viewer.clone()).await?);
        }
    }
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let (_turn, mut text) = (turn, Text::new(sender));
        nodes::write(&mut text, &shares);
        topics::write(&mut text, &shares);
        groups::write(&mut text, &shares);
        text.finish();
    });
    let chunks = futures_util::stream::poll_fn(move |context| {
        chunks.poll_recv(context).map(|chunk| match chunk {
            Some(chunk) => chunk.map(Ok),
            // The connection is cut, so that part of the text cannot pass for the whole.
            None => Some(Err(io::Error::from(io::ErrorKind::TimedOut))),
        })
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], Body::from_stream(chunks)))
}
