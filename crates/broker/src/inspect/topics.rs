//! Views of topics.

use std::sync::Arc;

use kohort_cluster::View;
use kohort_log::ShardId;
use kohort_views::{self as views, NoView, TopicList, TopicQuery, TopicSummary};

use super::logs::{self, Log, LogQuery};
use super::viewer::Sight;
use super::{Viewer, elsewhere};
use crate::broker::Broker;
use crate::metadata::Topic;

pub async fn list(broker: Arc<Broker>, viewer: Viewer, query: TopicQuery) -> Result<TopicList, NoView> {
    let (shared, shows_sizes) = (broker.clone(), viewer.may(&broker, Sight::Cluster));
    let (total, page, queries) = elsewhere(move || {
        let (matches, first) = (kohort_views::matcher(query.search.as_deref()), query.offset.unwrap_or(0));
        let (total, page) =
            shared.catalog.page(first..first.saturating_add(query.limit.unwrap_or(usize::MAX)), |name| {
                matches(name) && viewer.may(&shared, Sight::Topic(name))
            });
        let queries: Vec<_> = page.iter().flat_map(|topic| topic.places()).map(LogQuery::of).collect();
        (total, page, queries)
    })
    .await?;
    let mut logs = logs::ask(&broker, &queries).await.into_iter();
    let summarize = |topic: &Arc<Topic>| {
        let (name, is_internal, partitions) = (topic.name.to_string(), topic.is_internal(), topic.shards.len());
        let mut summary = TopicSummary { name, is_internal, partitions, ..TopicSummary::default() };
        for log in logs.by_ref().take(partitions).flatten() {
            summary.records += log.bounds.end - log.bounds.start;
            summary.size_bytes += if shows_sizes { log.size_bytes } else { 0 };
        }
        summary
    };
    Ok(TopicList { topics: page.iter().map(summarize).collect(), total })
}

pub fn find(broker: &Broker, viewer: &Viewer, name: &str) -> Result<Arc<Topic>, NoView> {
    viewer.require(broker, Sight::Topic(name))?;
    broker.catalog.topic(name).ok_or_else(|| NoView::NotFound(format!("there is no topic {name:?}")))
}

pub async fn describe(broker: Arc<Broker>, viewer: Viewer, name: String) -> Result<views::Topic, NoView> {
    let topic = find(&broker, &viewer, &name)?;
    let logs = logs::ask(&broker, &topic.places().map(LogQuery::of).collect::<Vec<_>>()).await;
    let view = broker.shards.view();
    let shows_size = viewer.may(&broker, Sight::Cluster);
    let partitions =
        topic.places().zip(&logs).map(|((shard, id), log)| partition(&view, shard, id.index, log.as_ref(), shows_size));
    let configs = topic.overrides.iter().filter(|_| viewer.may(&broker, Sight::TopicConfigs(&name)));
    let configs = configs.map(|(name, value)| (name.clone(), value.clone())).collect();
    Ok(views::Topic { name, is_internal: topic.is_internal(), configs, partitions: partitions.collect() })
}

pub fn partition(view: &View, shard: ShardId, index: i32, log: Option<&Log>, shows_size: bool) -> views::Partition {
    let shard = view.shard(shard);
    views::Partition {
        partition: index,
        leader: shard.leader,
        replicas: shard.replicas.clone(),
        in_sync: shard.in_sync.clone(),
        start_offset: log.map(|log| log.bounds.start),
        end_offset: log.map(|log| log.bounds.end),
        size_bytes: log.filter(|_| shows_size).map(|log| log.size_bytes),
    }
}
