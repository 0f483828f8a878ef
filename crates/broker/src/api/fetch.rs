use kafka_protocol::messages::FetchRequest;

use super::Call;
use super::layout::Redirects;
use crate::fetch::{FetchReply, Session, Unread, fetch};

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
