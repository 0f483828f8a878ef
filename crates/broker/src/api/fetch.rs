use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::{FetchRequest, FetchResponse};

use crate::dispatch::layout::Redirects;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::fetch::{FetchReply, Session, TopicKey, Unread, fetch};
use crate::wire::{ErrorCode, ResponseError};

/// Epochs that stand for a full fetch: one that opens a session, and one that wants none.
const OPEN: i32 = 0;
const SESSIONLESS: i32 = -1;

pub async fn handle(call: Call<'_>, request: FetchRequest) -> FetchReply {
    let (sessions, by_id) = (&call.broker.fetch_sessions, call.version >= 13);
    let FetchRequest { session_id, session_epoch, isolation_level, .. } = request;
    let mut session = match session_epoch {
        OPEN | SESSIONLESS => {
            if session_id != 0 {
                sessions.close(session_id);
            }
            Session::default()
        }
        _ => match sessions.take(session_id, session_epoch, by_id) {
            Ok(session) => session,
            Err(error) => return FetchReply { error_code: error.code(), ..FetchReply::default() },
        },
    };
    session.readable.is_for_replica = *request.replica_id >= 0 || *request.replica_state.replica_id >= 0;
    let mut partitions = fetch(&call, &mut session, request, session_epoch != SESSIONLESS).await;
    let mut redirects = Redirects::default();
    for fetched in partitions.iter_mut().filter(|_| call.version >= 16) {
        let shard = || session.shard(&fetched.key);
        if let Err(Unread::Error(code)) = fetched.read
            && let Some((leader, epoch)) = redirects.add(&call, code, shard)
        {
            fetched.read = Err(Unread::Moved { code, leader: leader.0, epoch });
        }
    }
    let session_id = match session_epoch {
        SESSIONLESS => 0,
        OPEN => sessions.open(session, by_id),
        _ => sessions.put_back(session_id, session),
    };
    FetchReply {
        error_code: 0,
        session_id,
        is_read_committed: isolation_level == 1,
        partitions,
        leaders: redirects.addresses,
    }
}

/// Whether the error is about a fetch as a whole, and not about its partitions.
pub fn is_of_session(error: ResponseError) -> bool {
    use ResponseError::*;
    matches!(error, FetchSessionIdNotFound | InvalidFetchSessionEpoch | FetchSessionTopicIdError)
}

impl Request for FetchRequest {
    const LOOKS_UP_EACH_PARTITION: bool = true;
    const TOPICS: Namer<Self> = Some(|request, names| {
        request.topics.iter().for_each(|topic| names.topic_or_id(&topic.topic, topic.topic_id));
        // A fetch in a session also reads the topics that the earlier ones named.
        if request.session_epoch > OPEN {
            for key in names.broker.fetch_sessions.topics(request.session_id) {
                match key {
                    TopicKey::Name(name) => names.topic(&name),
                    TopicKey::Id(id) => names.topic_or_id("", id),
                }
            }
        }
    });

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        // Clients look for the errors of partitions only if the reply has none of its own.
        if version >= 7 && is_of_session(error.kind()) {
            return Response(FetchResponse::default().with_error_code(error.code));
        }
        let row = PartitionData::default().with_high_watermark(-1).with_error_code(error.code);
        let topics = self.topics.into_iter().map(|topic| {
            let rows = topic.partitions.iter().map(|partition| row.clone().with_partition_index(partition.partition));
            FetchableTopicResponse::default()
                .with_partitions(rows.collect())
                .with_topic(topic.topic)
                .with_topic_id(topic.topic_id)
        });
        Response(FetchResponse::default().with_responses(topics.collect()))
    }
}
