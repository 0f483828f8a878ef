//! Keeps web pages on other origins out.
//!
//! A browser lets no such page read a reply unless the reply allows it, and none does. But a page can point its own
//! name at this address, and so become the same origin. That is refused by the name, which the page cannot hide.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::problem::Problem;

const REPLY_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// Names under these cannot be had in the public DNS, and nor can one without a dot.
const PRIVATE_SUFFIXES: [&str; 3] = [".internal", ".svc", ".cluster.local"];

pub struct Hosts {
    pub names: Vec<String>,
    /// Whether other machines can connect, who know this one by a private name.
    pub is_shared: bool,
}

impl Hosts {
    fn allow(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let is_private = !host.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| host.ends_with(suffix));
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host == "localhost"
            || host.ends_with(".localhost")
            || self.is_shared && is_private
            || self.names.iter().any(|name| name.trim_end_matches('.').eq_ignore_ascii_case(&host))
    }

    fn check(&self, method: &Method, headers: &HeaderMap) -> Result<(), String> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        // A browser always names a host. Health checks that speak HTTP/1.0 may not.
        let host = text(header::HOST.as_str());
        if let Some(host) = host.filter(|host| !host.parse::<Authority>().is_ok_and(|it| self.allow(it.host()))) {
            return Err(format!("{host:?} is not known as a name of this broker: add it to kohort.http.allowed.hosts"));
        }
        let is_link = method == Method::GET && text("sec-fetch-dest") == Some("document");
        let is_foreign = match (text("sec-fetch-site"), text(header::ORIGIN.as_str())) {
            // This holds behind a proxy that changes the host, too.
            (Some(site), _) => !matches!(site, "same-origin" | "none") && !is_link,
            (None, Some(origin)) => origin.split_once("://").map(|(_, authority)| authority) != host,
            (None, None) => false,
        };
        if is_foreign { Err("a page on another origin may not use this API".to_owned()) } else { Ok(()) }
    }
}

pub async fn guard(State(hosts): State<Arc<Hosts>>, request: Request, next: Next) -> Response {
    let mut response = match hosts.check(request.method(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(why) => Problem::new(StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in REPLY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
