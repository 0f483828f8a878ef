//! From a request frame, through its handler, to a reply frame.

use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use super::refusals::Refusal;
use super::rule::Need;
use super::{Call, TABLE, api_versions};
use crate::broker::Broker;
use crate::net::Client;
use crate::wire::{self, ErrorCode, Frame, Hangup, ListReply, Rationed};

/// These look each partition up under its topic's name, and a fetch session keeps the name. So a long one would cost
/// its length many times over.
const LOOK_UP_EACH_PARTITION: [ApiKey; 5] = [
    ApiKey::Fetch,
    ApiKey::ListOffsets,
    ApiKey::DescribeLogDirs,
    ApiKey::ElectLeaders,
    ApiKey::ListPartitionReassignments,
];
const MAX_LOOKED_UP_BYTES: usize = 1 << 10;

/// How a request shares its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Starts once all earlier requests are answered.
    InTurn,
    /// Likewise, and may then wait a long time for others, which is pointless once the client has closed.
    Parks,
    /// A write. It may start while earlier writes wait for the disk.
    Pipelined,
}

pub type Started<'a> = Pin<Box<dyn Future<Output = Result<Frame, Hangup>> + Send + 'a>>;

pub struct Api {
    pub key: ApiKey,
    pub(super) name: &'static str,
    pub(super) versions: RangeInclusive<i16>,
    pub pace: Pace,
    pub(super) rule: &'static [Need],
    pub(super) serve: for<'a> fn(Call<'a>, Rationed) -> Result<Started<'a>, Hangup>,
}

/// The API that a frame is for.
pub fn find(mut frame: &[u8]) -> Result<&'static Api, Hangup> {
    let key = frame.try_get_i16().map_err(|_| Hangup::because("its request has no header"))?;
    TABLE.iter().find(|api| api.key as i16 == key).ok_or_else(|| match ApiKey::try_from(key) {
        Ok(known) => Hangup::because(format_args!("it sent {known:?}, which Kohort does not serve")),
        Err(()) => Hangup::because(format_args!("it sent the unknown API key {key}")),
    })
}

pub fn served() -> impl Iterator<Item = ApiKey> {
    TABLE.iter().map(|api| api.key)
}

impl Api {
    /// `client_id` is the connection's last, and is replaced if this request has another.
    pub fn start<'a>(
        &'static self,
        broker: &'a Arc<Broker>,
        client: &'a Client,
        client_id: &mut StrBytes,
        frame: Bytes,
    ) -> Result<Started<'a>, Hangup> {
        let (key, version) = (self.key, (&frame[2..]).try_get_i16().unwrap_or(-1));
        let unreadable = |error| Hangup::because(format_args!("its {key:?} v{version} cannot be read: {error}"));
        let is_served = self.versions.contains(&version);
        let mut frame = Rationed::new(frame);
        // Of a version from the future, only the start of the header is known.
        let header_version = if is_served { key.request_header_version(version) } else { 1 };
        let header =
            RequestHeader::decode(&mut frame, header_version).map_err(|error| unreadable(error.to_string()))?;
        if !is_served && key == ApiKey::ApiVersions {
            let reply = api_versions::unsupported(self).respond(header.correlation_id, 0);
            return Ok(Box::pin(std::future::ready(reply)));
        }
        if !is_served {
            let versions = &self.versions;
            return Err(Hangup::because(format_args!("it sent {key:?} v{version}, and Kohort serves {versions:?}")));
        }
        // Advertised all the same, since older librdkafka compresses only if v0 is.
        if key == ApiKey::Produce && version < 3 {
            return Err(Hangup::because(format_args!("it sent Produce v{version}: set it for Kafka 0.11 or later")));
        }
        if LOOK_UP_EACH_PARTITION.contains(&key) {
            frame.max_slice_bytes = MAX_LOOKED_UP_BYTES;
        }
        broker.strays.note_request(client, key);
        let sent_id = header.client_id.as_deref().unwrap_or_default();
        if client_id.as_str() != sent_id {
            *client_id = wire::text(sent_id);
        }
        let call = Call {
            api: self,
            broker,
            client,
            version,
            correlation_id: header.correlation_id,
            client_id: client_id.clone(),
            spoiled: None,
        };
        if let Some(injection) = broker.control.as_ref().and_then(|control| control.see(key, &call, frame.clone())) {
            return Ok(injection.apply(call, move |call| (self.serve)(call, frame)));
        }
        (self.serve)(call, frame).map_err(|Hangup(error)| unreadable(error))
    }
}

pub(super) fn serve<'a, Request: Decodable + Refusal, Handling>(
    call: Call<'a>,
    mut body: Rationed,
    handle: impl FnOnce(Call<'a>, Request) -> Handling,
    authorize: impl FnOnce(&Call, &Request) -> Result<(), ErrorCode>,
) -> Result<Started<'a>, Hangup>
where
    Handling: Future<Output: Respond> + Send + 'a,
{
    let Call { version, correlation_id, .. } = call;
    let request = Request::decode(&mut body, version).map_err(Hangup::because)?;
    if let Err(error) = call.injected_error().and_then(|()| authorize(&call, &request)) {
        return Ok(Box::pin(std::future::ready(request.refusal(version, error).respond(correlation_id, version))));
    }
    let handling = handle(call, request);
    Ok(Box::pin(async move { handling.await.respond(correlation_id, version) }))
}

/// What a handler may return.
pub trait Respond {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup>;
}

/// A response, as a handler returns it.
pub struct Response<T>(pub T);

impl<T: Encodable + HeaderVersion> Respond for Response<T> {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup> {
        let unwritable = |error| Hangup::because(format_args!("its reply cannot be written: {error}"));
        let bytes = self.0.compute_size(version).map_err(unwritable)?;
        let mut frame = Frame::new(correlation_id, T::header_version(version) >= 1, bytes);
        self.0.encode(&mut frame.buffer, version).map_err(unwritable)?;
        Ok(frame)
    }
}

impl<T: Respond> Respond for Result<T, Hangup> {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup> {
        self?.respond(correlation_id, version)
    }
}

impl Respond for ListReply {
    fn respond(self, _: i32, _: i16) -> Result<Frame, Hangup> {
        Ok(self.finish())
    }
}

/// `None` sends no reply.
impl<T: Respond> Respond for Option<T> {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup> {
        self.map_or(Ok(Frame::default()), |response| response.respond(correlation_id, version))
    }
}
