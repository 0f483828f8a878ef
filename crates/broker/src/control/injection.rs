//! A request's way through control: it is noted, and a rule may act on it.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;

use super::Control;
use super::rules::Fault;
use super::seen::Arrival;
use crate::api;
use crate::clock::wall_ms;
use crate::dispatch::{Call, Started};
use crate::wire::{ErrorCode, Hangup, Rationed, ResponseError};

/// What a rule does to one request.
pub struct Injection {
    pub(super) api: ApiKey,
    pub(super) fault: Fault,
    pub(super) delay: Duration,
    pub(super) topic: Option<String>,
}

/// The error that a rule has for a request.
pub struct Spoiled {
    error: ResponseError,
    /// Whether the handler gives it to `topic`, or to each topic, while it serves the rest of the request.
    goes_by_topic: bool,
    topic: Option<String>,
}

impl Call<'_> {
    /// Fails if a rule refuses the whole request.
    pub fn injected_error(&self) -> Result<(), ErrorCode> {
        let whole = self.spoiled.as_ref().filter(|spoiled| !spoiled.goes_by_topic);
        whole.map_or(Ok(()), |spoiled| Err(ErrorCode::new(spoiled.error, "A test injected this error.")))
    }

    /// Fails if a rule has an error for this topic.
    pub fn unspoiled(&self, topic: &str) -> Result<(), ResponseError> {
        let applies = |spoiled: &&Spoiled| spoiled.topic.as_ref().is_none_or(|spoiled| spoiled == topic);
        self.spoiled.as_deref().filter(applies).map_or(Ok(()), |spoiled| Err(spoiled.error))
    }
}

impl Control {
    pub(crate) fn see(&self, call: &Call, body: Rationed) -> Option<Injection> {
        let mut arrival = Arrival {
            at_ms: wall_ms(),
            node: *call.broker.node_id,
            api: call.api.key,
            version: call.version,
            client_id: call.client_id.to_string(),
            names: call.names(body),
            fault: None,
        };
        let mut state = self.state.lock();
        let injection = state.rules.take(&arrival);
        arrival.fault = injection.as_ref().map(|injection| injection.fault);
        state.seen.push(arrival);
        injection
    }
}

impl Injection {
    pub fn apply<'a>(
        self,
        mut call: Call<'a>,
        serve: impl FnOnce(Call<'a>) -> Result<Started<'a>, Hangup> + Send + 'a,
    ) -> Started<'a> {
        let Self { api, fault, delay, topic } = self;
        if let Fault::Error(error) = fault {
            call.spoiled = Some(Box::new(Spoiled { error, goes_by_topic: goes_by_topic(api, error), topic }));
        }
        let client = call.client;
        let pause = async move {
            if !delay.is_zero() {
                let _ = tokio::time::timeout(delay, client.stopping()).await;
            }
        };
        Box::pin(async move {
            match fault {
                Fault::Delay | Fault::Error(_) => {
                    pause.await;
                    return serve(call)?.await;
                }
                Fault::LoseReply => drop(serve(call)?.await?),
                Fault::DropConnection => {}
            }
            pause.await;
            Err(Hangup::because(format_args!("a test injected {} for its {api:?}", fault.name())))
        })
    }
}

/// Clients put unrelated topics in one such request. Their handlers also keep a producer's order and a fetch's session.
fn goes_by_topic(api: ApiKey, error: ResponseError) -> bool {
    match api {
        ApiKey::Produce => true,
        ApiKey::Fetch => !api::is_of_session(error),
        ApiKey::Metadata => error != ResponseError::RebootstrapRequired,
        _ => false,
    }
}
