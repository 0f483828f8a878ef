//! The requests of a connection that has yet to log in. They are read one at a time, and no other API is reached.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, RequestHeader, SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::{Decodable, Request, StrBytes};
use kohort_security::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Session;
use crate::broker::Broker;
use crate::dispatch::{self, Respond, Response};
use crate::net::Client;
use crate::wire::{Chunk, Frame, Hangup, Rationed};

/// Why a client is sent away, or `None` if there is nothing to say.
type Refusal = Option<String>;

/// Gives the principal.
pub(super) async fn log_in(
    stream: &mut Stream,
    session: &Session,
    client: &Client,
    broker: Option<&Arc<Broker>>,
) -> Result<String, Refusal> {
    let refusal = |Hangup(reason)| Some(reason);
    // After SaslHandshake v0, the mechanism's messages come with a length and nothing else.
    let mut is_bare = false;
    loop {
        let frame = read(stream, session.door.max_frame_bytes).await?;
        let reply = if is_bare {
            let response = session.authenticate(&frame).await;
            session.check(None).map_err(refusal)?;
            let mut reply = Frame::default();
            reply.buffer = [&[0; 4], &response.auth_bytes[..]].concat();
            Ok(reply)
        } else {
            let api = dispatch::find(&frame).map_err(refusal)?;
            match (api.key, session.is_under_way()) {
                (ApiKey::ApiVersions, false) => {
                    api.start(broker.ok_or(None)?, client, &mut StrBytes::new(), frame).map_err(refusal)?.await
                }
                (ApiKey::SaslHandshake, _) => {
                    let (id, version, request) = decode::<SaslHandshakeRequest>(frame)?;
                    is_bare = version == 0;
                    Response(session.handshake(version, &request.mechanism).await).respond(id, version)
                }
                (ApiKey::SaslAuthenticate, true) => {
                    let (id, version, request) = decode::<SaslAuthenticateRequest>(frame)?;
                    let response = session.authenticate(&request.auth_bytes).await;
                    // A client gives up on that answer, and the user may be in records that this node has yet to read.
                    if response.error_code != 0 && broker.is_none() && session.door.awaits_broker {
                        session.check(None).map_err(refusal)?;
                    }
                    Response(response).respond(id, version)
                }
                (key, _) => return Err(Some(format!("it sent {key:?} before logging in"))),
            }
        };
        for chunk in reply.map_err(refusal)?.finish() {
            let Chunk::Memory(bytes) = chunk else { return Err(None) };
            stream.write_all(&bytes).await.map_err(|_| None)?;
        }
        stream.flush().await.map_err(|_| None)?;
        session.check(None).map_err(refusal)?;
        if let Some(principal) = session.principal() {
            return Ok(principal);
        }
    }
}

/// Takes no byte past the frame, and holds only as much as has come.
async fn read(stream: &mut Stream, max_bytes: usize) -> Result<Bytes, Refusal> {
    let bytes = stream.read_u32().await.map_err(|_| None)?;
    if bytes as usize > max_bytes {
        return Err(Some(match bytes.to_be_bytes() {
            [0x16, 0x03, ..] => "it speaks TLS, and the listener does not".to_owned(),
            [kohort_cluster::MAGIC_BYTE, ..] => "it spoke to the cluster before logging in".to_owned(),
            _ => format!("it announced {bytes} bytes before logging in, more than sasl.server.max.receive.size"),
        }));
    }
    let mut frame = Vec::new();
    let read = stream.take(bytes.into()).read_to_end(&mut frame).await;
    read.ok().filter(|read| *read == bytes as usize).map(|_| frame.into()).ok_or(None)
}

/// Gives the correlation id and the version too. The decoder's own errors might quote a password.
fn decode<R: Request>(frame: Bytes) -> Result<(i32, i16, R), Refusal> {
    let read = || {
        let version = (&frame[2..]).try_get_i16().ok().filter(|version| (0..=R::VERSIONS.max).contains(version))?;
        let mut frame = Rationed::new(frame.clone());
        let header = RequestHeader::decode(&mut frame, R::header_version(version)).ok()?;
        Some((header.correlation_id, version, R::decode(&mut frame, version).ok()?))
    };
    read().ok_or_else(|| Some("its SASL request cannot be read".to_owned()))
}
