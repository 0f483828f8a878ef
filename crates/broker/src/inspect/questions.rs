//! What a node asks another for its part of a view.

use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::NodeState;
use kohort_views::{Group, GroupSummary, History, Measures, NoView, Record};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::logs::{self, Log, LogQuery};
use super::{Viewer, elsewhere, groups, guards, measures, nodes, records, surveys, unavailable};
use crate::broker::Broker;
use crate::calls::Call;

/// A node that has died is not waited for this long, but only until the others notice.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Group(Viewer, String),
    History(Viewer, String),
    Summaries(Viewer),
    Logs(Vec<LogQuery>),
    Records { topic: String, partition: Option<i32>, limit: usize },
    Load,
    Measures(Viewer),
    Demands,
}

/// Of the same name as its question.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Group(#[serde(with = "json")] Box<Group>),
    History(#[serde(with = "json")] History),
    Summaries(#[serde(with = "json")] Arc<[GroupSummary]>),
    Logs(Vec<Option<Log>>),
    Records(#[serde(with = "json")] Vec<Record>),
    Load(nodes::Load),
    Measures(Box<Measures>),
    Demands(Option<guards::Demands>),
}

/// Views gain fields from release to release, which only a format with names allows.
mod json {
    use serde::de::{DeserializeOwned, Error as _};
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(value).map_err(S::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
        serde_json::from_str(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// Takes what `$kind` holds out of the outcome of a question.
macro_rules! answered {
    ($kind:ident, $outcome:expr) => {
        $outcome.and_then(|answer| match answer {
            $crate::inspect::questions::Answer::$kind(part) => Ok(part),
            _ => Err($crate::inspect::unavailable("a node answered another question")),
        })
    };
}
pub(super) use answered;

type Answering = std::pin::Pin<Box<dyn Future<Output = Result<Answer, NoView>> + Send>>;

/// Boxed, since an answer may itself ask questions.
fn answer(broker: Arc<Broker>, question: Question) -> Answering {
    Box::pin(async move {
        Ok(match question {
            Question::Group(viewer, id) => Answer::Group(Box::new(groups::group(&broker, &viewer, &id).await?)),
            Question::History(viewer, id) => Answer::History(groups::history(&broker, &viewer, id).await?),
            Question::Summaries(viewer) => Answer::Summaries(surveys::summaries(&broker, viewer).await?),
            Question::Logs(queries) => Answer::Logs(logs::read(&broker, queries).await?),
            Question::Records { topic, partition, limit } => {
                Answer::Records(records::read(&broker, &topic, partition, limit).await?)
            }
            Question::Demands => Answer::Demands(guards::own(&broker)),
            Question::Load => Answer::Load(nodes::load(&broker).await),
            Question::Measures(viewer) => Answer::Measures(Box::new(measures::own(broker, viewer).await?)),
        })
    })
}

impl Broker {
    pub async fn answer_inspection(self: Arc<Self>, question: Question) -> Vec<u8> {
        let outcome = answer(self, question).await;
        elsewhere(move || kohort_log::encode(&outcome)).await.unwrap_or_default()
    }
}

pub async fn ask(broker: Arc<Broker>, node: i32, question: Question) -> Result<Answer, NoView> {
    if node == broker.shards.node_id {
        return answer(broker, question).await;
    }
    let (call, mut views) = (Call::Inspect(question), broker.shards.views());
    let is_down = views.wait_for(|view| view.node(node).is_none_or(|node| node.state == NodeState::Down));
    let outcome = tokio::select! {
        outcome = tokio::time::timeout(PATIENCE, broker.call(node, &call)) => outcome.ok().and_then(Result::ok),
        _ = async { is_down.await.is_ok() } => None,
    };
    outcome.unwrap_or_else(|| Err(unavailable(format_args!("node {node} did not answer"))))
}

/// Asks all at once. The outcomes are in order of node id.
pub async fn ask_each(
    broker: &Arc<Broker>,
    questions: impl IntoIterator<Item = (i32, Question)>,
) -> Vec<(i32, Result<Answer, NoView>)> {
    let ask = |(node, question)| {
        let asking = ask(broker.clone(), node, question);
        async move { (node, asking.await) }
    };
    let mut outcomes = questions.into_iter().map(ask).collect::<JoinSet<_>>().join_all().await;
    outcomes.sort_by_key(|(node, _)| *node);
    outcomes
}

/// Asks every node that is running.
pub async fn ask_all(broker: &Arc<Broker>, question: Question) -> Vec<(i32, Result<Answer, NoView>)> {
    let view = broker.shards.view();
    let running = view.nodes.iter().filter(|node| matches!(node.state, NodeState::Up | NodeState::Leaving));
    ask_each(broker, running.map(|node| (node.profile.id, question.clone())).collect::<Vec<_>>()).await
}
