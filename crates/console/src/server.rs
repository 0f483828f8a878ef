//! The listener, its connections, and which path leads where.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use kohort_broker::{Error, HttpDoor};
use kohort_settings::{Settings, keys};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::connections::{Busy, Connections, Impatient, mark_busy};
use crate::guard::{self, Hosts};
use crate::problem::Problem;
use crate::route::{PREFIX, Route, Visit};
use crate::{Nodes, api, login, metrics, openapi, page};

const MAX_HEAD_BYTES: usize = 256 << 10;
/// For a request's head to arrive, and so also how long a connection may be idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
const LAG_INTERVAL: Duration = Duration::from_secs(5);

/// A listener that is bound, and yet to serve.
pub struct Console {
    listener: TcpListener,
    address: SocketAddr,
    hosts: Hosts,
    /// `None` if no listener needs authentication.
    door: Option<Arc<HttpDoor>>,
}

/// `None` if HTTP is turned off, or if it is only the default address that is taken.
pub async fn bind(settings: &Settings) -> Result<Option<Console>, Error> {
    let key = keys::KOHORT_HTTP_LISTENER;
    let Some((host, port)) = settings.http_listener()? else { return Ok(None) };
    let bound = TcpListener::bind((host.as_str(), port)).await;
    match bound.and_then(|listener| Ok((listener.local_addr()?, listener))) {
        Ok((address, listener)) => {
            let advertised = settings.listeners().iter().map(|listener| listener.advertised_host.clone());
            let names = settings.get(keys::KOHORT_HTTP_ALLOWED_HOSTS).into_iter().chain(advertised).chain([host]);
            let hosts = Hosts { names: names.collect(), is_shared: !address.ip().is_loopback() };
            let door = HttpDoor::new(settings)?.map(Arc::new);
            if door.as_ref().is_some_and(|door| !door.has_tls()) {
                tracing::warn!("only /healthz and /readyz are served: {}", login::NO_CERTIFICATE);
            }
            Ok(Some(Console { listener, address, hosts, door }))
        }
        Err(cause) if *settings.origin(key) != kohort_settings::Origin::Default => {
            Err(settings.problem(key, format!("cannot listen there: {cause}")).into())
        }
        Err(cause) => {
            let (what, name) = ("the console, the HTTP API and metrics are off", key.name());
            tracing::warn!("{what}: cannot listen on {host}:{port}: {cause}. Set {name} to a free address");
            Ok(None)
        }
    }
}

impl Console {
    /// One that a browser on this machine can open.
    pub fn url(&self) -> String {
        let scheme = if self.door.as_ref().is_some_and(|door| door.has_tls()) { "https" } else { "http" };
        match self.address {
            any if any.ip().is_unspecified() => format!("{scheme}://localhost:{}", any.port()),
            address => format!("{scheme}://{address}"),
        }
    }

    /// Never ends. Dropping it closes the listener and its connections.
    pub async fn serve(self, nodes: Nodes, mut routes: Vec<Route>) {
        routes.splice(..0, api::routes());
        let mut tasks = JoinSet::new();
        tasks.spawn(sample_lag(nodes.clone()));
        // Not before the first caller, since most brokers in tests never have one.
        let router = std::sync::LazyLock::new(|| router(routes, self.hosts, self.door.clone(), nodes));
        let mut connections = Connections::default();
        loop {
            tokio::select! {
                _ = tasks.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, peer)) => {
                        let busy = Busy::default();
                        let task = tasks.spawn(converse(stream, peer, self.door.clone(), router.clone(), busy.clone()));
                        connections.add(task, busy);
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_BACKOFF).await,
                },
            }
        }
    }
}

async fn converse(stream: TcpStream, peer: SocketAddr, door: Option<Arc<HttpDoor>>, router: Router, busy: Busy) {
    // Without it replies are only slower.
    let _ = stream.set_nodelay(true);
    let Some((stream, peer)) = login::open(door.as_deref(), stream, peer).await else { return };
    let router = tower_layer::Layer::layer(&Extension(busy), router);
    let service = TowerToHyperService::new(tower_layer::Layer::layer(&Extension(peer), router));
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    // A caller that goes away or talks nonsense is nothing to report.
    let _ = http.serve_connection(TokioIo::new(Impatient::new(stream)), service).await;
}

fn router(routes: Vec<Route>, hosts: Hosts, door: Option<Arc<HttpDoor>>, nodes: Nodes) -> Router {
    let description = Json(openapi::describe(&routes));
    let has_control = routes.iter().any(|route| route.path.starts_with("/control/"));
    let add = |router: Router<Nodes>, route: Route| router.route(&format!("{PREFIX}{}", route.path), route.handler);
    routes
        .into_iter()
        .fold(Router::new(), add)
        .route(&format!("{PREFIX}/openapi.json"), get(|| async { description }))
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics::scrape))
        .merge(page::routes())
        .fallback(move |uri: Uri| async move { no_such_path(uri.path(), has_control) })
        .method_not_allowed_fallback(|| async { Problem::new(StatusCode::METHOD_NOT_ALLOWED, "no such method here") })
        .layer(middleware::from_fn(mark_busy))
        .layer(middleware::from_fn_with_state((door, nodes.clone()), login::identify))
        .layer(middleware::from_fn_with_state(Arc::new(hosts), guard::guard))
        .with_state(nodes)
}

fn no_such_path(path: &str, has_control: bool) -> Problem {
    if !has_control && path.starts_with(&format!("{PREFIX}/control/")) {
        return Problem::new(
            StatusCode::NOT_FOUND,
            "control is off: give --control to `kohort serve` or `kohort exec`",
        );
    }
    Problem::new(StatusCode::NOT_FOUND, format!("no such path: see {PREFIX}/openapi.json"))
}

async fn readiness(visit: Visit) -> Result<&'static str, Problem> {
    visit.node()?;
    for node in &visit.nodes {
        node.readiness().await?;
    }
    Ok("ok\n")
}

async fn sample_lag(nodes: Nodes) {
    loop {
        tokio::time::sleep(LAG_INTERVAL).await;
        for node in nodes() {
            // A node that is starting or stopping has no groups.
            let _ = node.sample_lag().await;
        }
    }
}
