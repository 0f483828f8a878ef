//! Who is calling. Once a listener needs authentication, so does every path but the health checks.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use kohort_broker::{HttpDoor, Viewer};
use kohort_security::{ANONYMOUS, Stream};
use tokio::net::TcpStream;

use crate::Nodes;
use crate::problem::Problem;

const OPEN_PATHS: [&str; 2] = ["/healthz", "/readyz"];
const TLS_HANDSHAKE: u8 = 0x16;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub const NO_CERTIFICATE: &str = "a listener needs authentication, so HTTP needs TLS: set ssl.keystore.location";

/// What is known of a caller from its connection.
#[derive(Clone)]
pub struct Peer {
    address: SocketAddr,
    is_encrypted: bool,
    /// Of its certificate.
    principal: Option<String>,
}

/// One port takes both TLS and plain text, so that a health check needs no certificate.
pub async fn open(door: Option<&HttpDoor>, socket: TcpStream, address: SocketAddr) -> Option<(Stream, Peer)> {
    let open = async {
        let mut first = [0];
        match door {
            Some(door) if socket.peek(&mut first).await.is_ok() && first == [TLS_HANDSHAKE] => {
                door.shake_hands(socket).await
            }
            _ => Some((Stream::Plain(socket), None)),
        }
    };
    let (stream, principal) = tokio::time::timeout(HANDSHAKE_TIMEOUT, open).await.ok()??;
    let is_encrypted = matches!(stream, Stream::Tls(_));
    Some((stream, Peer { address, is_encrypted, principal }))
}

/// Gives each request its [`Viewer`].
pub async fn identify(
    State((door, nodes)): State<(Option<Arc<HttpDoor>>, Nodes)>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    let principal = match door.filter(|_| !OPEN_PATHS.contains(&request.uri().path())) {
        None => ANONYMOUS.to_owned(),
        // No challenge here, or a browser would send a password in the clear.
        Some(door) if !peer.is_encrypted => {
            let why = if door.has_tls() { "a listener needs authentication, so use https://" } else { NO_CERTIFICATE };
            return Problem::new(StatusCode::FORBIDDEN, why).into_response();
        }
        Some(door) => {
            let authorization = request.headers_mut().remove(header::AUTHORIZATION);
            let principal = match authorization.filter(|_| door.schemes().next().is_some()) {
                Some(header) => {
                    door.log_in(header.to_str().unwrap_or_default(), peer.principal.is_some(), nodes().first()).await
                }
                None => peer.principal.filter(|_| door.takes_certificates),
            };
            let Some(principal) = principal else { return challenge(&door) };
            principal
        }
    };
    request.extensions_mut().insert(Viewer::Caller { principal, address: peer.address.ip().to_canonical() });
    next.run(request).await
}

fn challenge(door: &HttpDoor) -> Response {
    let why = "this needs the password, token or certificate of one of the broker's users";
    let mut response = Problem::new(StatusCode::UNAUTHORIZED, why).into_response();
    for scheme in door.schemes() {
        let challenge = match scheme {
            "Basic" => r#"Basic realm="Kohort", charset="UTF-8""#,
            _ => r#"Bearer realm="Kohort""#,
        };
        response.headers_mut().append(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
    }
    response
}
