use kafka_protocol::messages::FetchRequest;

use super::Call;
use crate::fetch::{FetchReply, Session, fetch};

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
    let partitions = fetch(&call, &mut session, request, session_epoch != SESSIONLESS).await;
    let session_id = match session_epoch {
        SESSIONLESS => 0,
        OPEN => sessions.open(session, by_id),
        _ => sessions.put_back(session_id, session),
    };
    FetchReply { error_code: 0, session_id, is_read_committed: isolation_level == 1, partitions }
}
