//! One socket, and the frames that go over it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use kohort_security::Stream;
use kohort_security::sasl::Credentials;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::security::{self, Denied, Security};
use crate::text;

const READ_BYTES: usize = 16 * 1024;

/// Encodes a whole request frame, size prefix included.
pub fn encode_frame<R: Request>(version: i16, correlation_id: i32, client_id: Option<&str>, body: &R) -> Result<Bytes> {
    let mut frame = begin_frame((R::KEY, version, R::header_version(version)), correlation_id, client_id)?;
    body.encode(&mut frame, version)?;
    let size = i32::try_from(frame.len() - 4)?;
    frame[..4].copy_from_slice(&size.to_be_bytes());
    Ok(frame.freeze())
}

/// Apart, so that it is not compiled again for each kind of request.
fn begin_frame(
    (key, version, header_version): (i16, i16, i16),
    correlation_id: i32,
    client_id: Option<&str>,
) -> Result<BytesMut> {
    let header = RequestHeader::default()
        .with_request_api_key(key)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(client_id.map(text));
    let mut frame = BytesMut::new();
    frame.put_i32(0);
    header.encode(&mut frame, header_version)?;
    Ok(frame)
}

/// Decodes the reply to an `R`, from a frame without its size prefix, into its correlation id and body.
pub fn decode_frame<R: Request>(version: i16, mut frame: Bytes) -> Result<(i32, R::Response)> {
    let header = ResponseHeader::decode(&mut frame, R::Response::header_version(version))?;
    let body = R::Response::decode(&mut frame, version)?;
    ensure!(frame.is_empty(), "{} bytes follow the reply", frame.len());
    Ok((header.correlation_id, body))
}

fn decode_reply<R: Request>(expected: i32, version: i16, frame: Bytes) -> Result<R::Response> {
    let (correlation_id, reply) = decode_frame::<R>(version, frame)?;
    ensure!(correlation_id == expected, "reply {correlation_id} came in place of {expected}");
    Ok(reply)
}

/// One socket. Requests may be pipelined: `send` several, then `receive` their replies in order.
pub struct Connection {
    stream: Stream,
    /// When to log in again, and as whom.
    pub(crate) renewal: Option<(Instant, Arc<Credentials>)>,
    input: BytesMut,
    client_id: String,
    last_correlation_id: i32,
    /// Correlation id and version of each request still owed a reply.
    awaited: VecDeque<(i32, i16)>,
}

impl Connection {
    pub async fn open(address: &str, client_id: &str) -> Result<Self> {
        Self::open_with(address, client_id, &Security::default()).await
    }

    /// Fails with [`Denied`] if either end refuses the other. The login is renewed before it expires, when a request
    /// finds no other unanswered.
    pub async fn open_with(address: &str, client_id: &str, security: &Security) -> Result<Self> {
        let socket = TcpStream::connect(address).await.with_context(|| format!("cannot connect to {address}"))?;
        socket.set_nodelay(true)?;
        security.secure(socket, address, client_id).await
    }

    pub(crate) fn on(stream: Stream, client_id: &str) -> Self {
        let (renewal, input, last_correlation_id, awaited) = Default::default();
        Self { stream, renewal, input, client_id: client_id.to_owned(), last_correlation_id, awaited }
    }

    /// For another protocol to go on with, once every request is answered.
    pub fn into_stream(self) -> Stream {
        self.stream
    }

    pub async fn call<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response> {
        self.send(version, request).await?;
        self.receive::<R>().await
    }

    pub async fn send<R: Request>(&mut self, version: i16, request: &R) -> Result<()> {
        self.send_unanswered(version, request).await?;
        self.awaited.push_back((self.last_correlation_id, version));
        Ok(())
    }

    /// Sends a request that gets no reply: a Produce with `acks=0`.
    pub async fn send_unanswered<R: Request>(&mut self, version: i16, request: &R) -> Result<()> {
        self.renew_login().await?;
        let frame = self.encode(version, request)?;
        self.send_bytes(&frame).await
    }

    pub(crate) async fn renew_login(&mut self) -> Result<()> {
        match self.renewal.take_if(|(due, _)| self.awaited.is_empty() && *due <= Instant::now()) {
            Some((_, credentials)) => Box::pin(self.log_in(credentials)).await,
            None => Ok(()),
        }
    }

    /// The frame of the next request.
    pub(crate) fn encode<R: Request>(&mut self, version: i16, request: &R) -> Result<Bytes> {
        self.last_correlation_id = self.last_correlation_id.wrapping_add(1);
        encode_frame(version, self.last_correlation_id, Some(&self.client_id), request)
    }

    /// The reply to the request that was encoded last.
    pub(crate) fn decode<R: Request>(&self, version: i16, frame: Bytes) -> Result<R::Response> {
        decode_reply::<R>(self.last_correlation_id, version, frame)
    }

    /// Waits for the reply to the oldest unanswered request, which must be an `R`. Safe to cancel.
    pub async fn receive<R: Request>(&mut self) -> Result<R::Response> {
        let frame = self.receive_frame().await?;
        let (expected, version) = self.awaited.pop_front().context("a reply came that nothing asked for")?;
        decode_reply::<R>(expected, version, frame)
    }

    /// Writes bytes as they are: frames encoded ahead of time, or malformed ones.
    pub async fn send_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write_all(bytes).await?;
        Ok(self.stream.flush().await?)
    }

    /// Reads the next frame, without its size prefix. Safe to cancel.
    pub async fn receive_frame(&mut self) -> Result<Bytes> {
        loop {
            let frame_bytes = self.input.first_chunk().map_or(4, |size| 4 + u32::from_be_bytes(*size) as usize);
            if self.input.len() >= frame_bytes {
                self.input.advance(4);
                return Ok(self.input.split_to(frame_bytes - 4).freeze());
            }
            self.input.reserve((frame_bytes - self.input.len()).max(READ_BYTES));
            let read = self.stream.read_buf(&mut self.input).await;
            let is_tls_alert = matches!(self.input[..], [0x15, 0x03, _, 0, 2, _, _]);
            ensure!(!is_tls_alert, Denied("the listener speaks TLS: set security.protocol".to_owned()));
            ensure!(read.map_err(security::tls_failure)? > 0, "the broker closed the connection");
        }
    }
}
