//! A node that is only a controller has no listener for clients, so its own settings may ask less of a caller than the
//! brokers' do. Its views come from those brokers, and must not be a way around them.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use kohort_security::ANONYMOUS;
use kohort_views::NoView;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::questions::{Question, answered, ask_each};
use super::{Viewer, unavailable};
use crate::broker::Broker;

/// What a broker asks of its callers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Demands {
    login: bool,
    acls: bool,
}

#[derive(Default)]
pub struct Guards {
    /// Whether one of this node's listeners for clients needs authentication. Unset if it is only a controller.
    pub needs_login: OnceLock<bool>,
    /// What each broker last said, so that a controller's metrics outlast the brokers.
    heard: Mutex<HashMap<i32, Demands>>,
}

/// `None` on a node that is only a controller.
pub fn own(broker: &Broker) -> Option<Demands> {
    Some(Demands { login: *broker.views.guards.needs_login.get()?, acls: broker.catalog.authorizer.is_on })
}

/// Fails if the brokers would ask more of the viewer than this node has.
pub async fn admit(broker: &Arc<Broker>, viewer: &Viewer) -> Result<(), NoView> {
    let Viewer::Caller { principal, .. } = viewer else { return Ok(()) };
    let (lacks_login, lacks_acls) = (principal == ANONYMOUS, !broker.catalog.authorizer.is_on);
    if own(broker).is_some() || !lacks_login && !lacks_acls {
        return Ok(());
    }
    let view = broker.shards.view();
    let running = view.brokers().filter(|node| node.is_serving);
    let answers = ask_each(broker, running.map(|node| (node.profile.id, Question::Demands)).collect::<Vec<_>>()).await;
    let heard = &mut *broker.views.guards.heard.lock();
    heard.retain(|id, _| view.node(*id).is_some());
    heard.extend(answers.into_iter().filter_map(|(id, answer)| Some((id, answered!(Demands, answer).ok()??))));
    let denied = |what: &str| Err(NoView::Denied(format!("the brokers {what}, so ask one of them")));
    if heard.is_empty() {
        Err(unavailable("no broker has yet told this controller whether its callers must log in"))
    } else if lacks_login && heard.values().any(|demands| demands.login) {
        denied("need a login, and this controller's listener takes none")
    } else if lacks_acls && heard.values().any(|demands| demands.acls) {
        denied("have an authorizer, and this controller has no authorizer.class.name")
    } else {
        Ok(())
    }
}
