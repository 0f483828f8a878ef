//! Views of the whole cluster, from any node: it asks each group's coordinator and each partition's leader.
//!
//! Work is done in short steps or on threads that may block, so that no view holds up a heartbeat.

mod groups;
mod guards;
mod hiding;
mod lags;
mod logs;
mod measures;
mod nodes;
mod questions;
mod records;
mod surveys;
mod topics;
mod trends;
mod viewer;

use std::sync::{Arc, OnceLock, Weak};

use kohort_views::{
    Cluster, Group, GroupList, GroupQuery, History, Measures, NoView, RecordList, RecordQuery, Topic, TopicList,
    TopicQuery,
};
use tokio::runtime::Handle;

pub use self::questions::Question;
pub use self::viewer::Viewer;
use crate::broker::Broker;

/// What a broker keeps for its views.
#[derive(Default)]
pub struct Memory {
    guards: guards::Guards,
    surveys: surveys::Surveys,
    trends: trends::Trends,
}

/// A way into one node. Its futures may be awaited on any runtime.
#[derive(Clone)]
pub struct Inspector {
    runtime: Handle,
    /// Set once the node has joined its cluster.
    broker: Arc<OnceLock<Weak<Broker>>>,
}

impl Inspector {
    pub(crate) fn new() -> Self {
        Self { runtime: Handle::current(), broker: Arc::default() }
    }

    /// `needs_login` is of the listeners for clients, and `None` on a node that has none.
    pub(crate) fn attach(&self, broker: &Arc<Broker>, needs_login: Option<bool>) {
        needs_login.inspect(|&needs_login| _ = broker.views.guards.needs_login.set(needs_login));
        self.broker.get_or_init(|| Arc::downgrade(broker));
    }

    pub(crate) fn broker(&self) -> Option<Arc<Broker>> {
        self.broker.get().and_then(Weak::upgrade)
    }

    pub(crate) async fn run<T: Send + 'static, Work>(&self, work: impl FnOnce(Arc<Broker>) -> Work) -> Result<T, NoView>
    where
        Work: Future<Output = Result<T, NoView>> + Send + 'static,
    {
        let broker = self.broker().ok_or_else(|| unavailable("the node is waiting for its cluster, or has stopped"))?;
        // The set aborts the work if the caller loses interest.
        let mut task = tokio::task::JoinSet::new();
        task.spawn_on(work(broker), &self.runtime);
        task.join_next().await.and_then(Result::ok).unwrap_or_else(|| Err(unavailable("the node has stopped")))
    }

    async fn show<T: Send + 'static, Work>(
        &self,
        viewer: Viewer,
        work: impl FnOnce(Arc<Broker>, Viewer) -> Work + Send + 'static,
    ) -> Result<T, NoView>
    where
        Work: Future<Output = Result<T, NoView>> + Send + 'static,
    {
        self.run(|broker| async move {
            guards::admit(&broker, &viewer).await?;
            work(broker, viewer).await
        })
        .await
    }

    pub async fn group(&self, viewer: Viewer, id: String) -> Result<Group, NoView> {
        self.show(viewer, move |broker, viewer| groups::ask_group(broker, viewer, id)).await
    }

    pub async fn history(&self, viewer: Viewer, id: String) -> Result<History, NoView> {
        self.show(viewer, move |broker, viewer| groups::ask_history(broker, viewer, id)).await
    }

    pub async fn groups(&self, viewer: Viewer, query: GroupQuery) -> Result<GroupList, NoView> {
        self.show(viewer, move |broker, viewer| surveys::list(broker, viewer, query)).await
    }

    pub async fn topics(&self, viewer: Viewer, query: TopicQuery) -> Result<TopicList, NoView> {
        self.show(viewer, move |broker, viewer| topics::list(broker, viewer, query)).await
    }

    pub async fn topic(&self, viewer: Viewer, name: String) -> Result<Topic, NoView> {
        self.show(viewer, move |broker, viewer| topics::describe(broker, viewer, name)).await
    }

    pub async fn records(&self, viewer: Viewer, topic: String, query: RecordQuery) -> Result<RecordList, NoView> {
        self.show(viewer, move |broker, viewer| records::latest(broker, viewer, topic, query)).await
    }

    pub async fn cluster(&self, viewer: Viewer) -> Result<Cluster, NoView> {
        self.show(viewer, nodes::cluster).await
    }

    /// This node's share of the metrics.
    pub async fn measures(&self, viewer: Viewer) -> Result<Measures, NoView> {
        self.show(viewer, measures::own).await
    }

    /// The share of every node that answers.
    pub async fn all_measures(&self, viewer: Viewer) -> Result<Vec<Measures>, NoView> {
        self.show(viewer, measures::all).await
    }

    /// Fails unless the node is in quorum and has caught up.
    pub async fn readiness(&self) -> Result<(), NoView> {
        self.run(nodes::readiness).await
    }

    /// Adds a point to the lag charts of this node's groups.
    pub async fn sample_lag(&self) -> Result<(), NoView> {
        self.run(trends::sample_lag).await
    }
}

fn unavailable(why: impl ToString) -> NoView {
    NoView::Unavailable(why.to_string())
}

/// For work that would hold up the connections of this thread.
async fn elsewhere<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, NoView> {
    tokio::task::spawn_blocking(work).await.map_err(unavailable)
}
