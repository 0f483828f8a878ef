//! From a request frame, through its handler in `api`, to a reply frame; and what all handlers share.

mod call;
pub mod layout;
pub mod lists;
#[cfg(test)]
mod manual;
mod names;
mod request;
mod respond;
mod rule;
mod strays;
mod timings;

use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::FutureExt;
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::{Decodable, StrBytes};

pub use self::call::Call;
pub use self::names::{NameReader, Namer, Names};
pub use self::request::Request;
pub use self::respond::{Respond, Response};
use self::rule::Need;
pub(crate) use self::rule::name_in;
pub use self::strays::{Destination, Strays};
pub use self::timings::Timings;
use crate::api::{self, TABLE};
use crate::broker::Broker;
use crate::net::Client;
use crate::wire::{self, ErrorCode, Frame, Hangup, Rationed};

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

/// A row of the table.
pub struct Api {
    pub key: ApiKey,
    pub name: &'static str,
    pub versions: RangeInclusive<i16>,
    pub pace: Pace,
    pub rule: &'static [Need],
    pub names: NameReader,
    pub serve: for<'a> fn(Call<'a>, Rationed) -> Result<Started<'a>, Hangup>,
}

/// The API that a frame is for.
pub fn find(mut frame: &[u8]) -> Result<&'static Api, Hangup> {
    let key = frame.try_get_i16().map_err(|_| Hangup::because("its request has no header"))?;
    TABLE.iter().find(|api| api.key as i16 == key).ok_or_else(|| match ApiKey::try_from(key) {
        Ok(known) => Hangup::because(format_args!("it sent {known:?}, which Kohort does not serve")),
        Err(()) => Hangup::because(format_args!("it sent the unknown API key {key}")),
    })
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
            let reply = api::unsupported_api_versions(self).respond(header.correlation_id, 0);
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
        if let Some(injection) = broker.control.as_ref().and_then(|control| control.see(&call, frame.clone())) {
            return Ok(injection.apply(call, move |call| (self.serve)(call, frame)));
        }
        (self.serve)(call, frame).map_err(|Hangup(error)| unreadable(error))
    }
}

pub fn serve<'a, R: Request, Handling>(
    call: Call<'a>,
    body: Rationed,
    handle: impl FnOnce(Call<'a>, R) -> Handling,
    authorize: impl FnOnce(&Call, &R) -> Result<(), ErrorCode>,
) -> Result<Started<'a>, Hangup>
where
    Handling: Future<Output: Respond> + Send + 'a,
{
    let Call { version, correlation_id, .. } = call;
    let request = R::read(body, version)?;
    if let Err(error) = call.injected_error().and_then(|()| authorize(&call, &request)) {
        return Ok(Box::pin(std::future::ready(request.refusal(version, error).respond(correlation_id, version))));
    }
    // An `async` block would hold the handler's future twice.
    Ok(Box::pin(handle(call, request).map(move |response| response.respond(correlation_id, version))))
}
