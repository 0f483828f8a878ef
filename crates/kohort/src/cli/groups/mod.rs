//! `kohort groups` and `kohort group`

mod events;
pub mod gather;
mod lag;
pub mod reset;
mod source;
mod text;

use anyhow::{Context, Result, bail, ensure};
use events::Latest;
use kafka_protocol::ResponseError;
use kohort_client::{Client, check, refusal};
use kohort_groups::diagnosis::words::{list as list_of, who};
use kohort_views::{GroupQuery, Health, Identity};
use serde_json::json;
use source::{Remote, Source, no_such_group};

use super::output::{Show, print_json, say};

#[derive(clap::Args)]
pub struct ListArguments {
    /// Only those whose id or one of whose topics holds this text
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those of this health
    #[arg(long, ignore_case = true, value_parser = ["healthy", "warning", "critical"])]
    health: Option<String>,
    /// At most this many
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    #[command(flatten)]
    show: Show,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    source: Source,
}

#[derive(clap::Args)]
struct Look {
    /// The group's id
    group: String,
    #[command(flatten)]
    show: Show,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show its members, partitions and lag
    Describe(Look),
    /// Say what is wrong with it and what to change, and why it last rebalanced
    Why(Look),
    /// List its rebalances, evictions, refused commits and changes to its offsets
    History {
        #[command(flatten)]
        look: Look,
        /// Only the latest, at most this many
        #[arg(long, value_name = "COUNT")]
        limit: Option<usize>,
    },
    /// Move its offsets. It only shows what it would do, unless --execute is given
    Reset(reset::Arguments),
    /// Remove members, so that their partitions move at once. One that is still running joins again
    Evict {
        /// The group's id
        group: String,
        /// A member id, an instance id, or a client id that only one member has
        #[arg(value_name = "MEMBER", conflicts_with = "all")]
        members: Vec<String>,
        /// Every member
        #[arg(long)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a group that has no members, with its offsets
    Delete {
        /// The group's id
        group: String,
        /// Delete only its offsets for this topic; may be repeated
        #[arg(long = "topic", value_name = "TOPIC[:PARTITION,...]")]
        topics: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn list(ListArguments { search, health, limit, show, source }: ListArguments) -> Result<()> {
    let (remote, health) = (source.fullest().await?, health.map(|name| name.to_lowercase()));
    let look = async || match &remote {
        Remote::Kafka(client) => {
            let health = health.as_deref().map(|name| serde_json::from_value::<Health>(name.into())).transpose()?;
            gather::list(client, &GroupQuery { search: search.clone(), health, offset: None, limit }).await
        }
        Remote::Http(http) => {
            let limit = limit.map(|limit| limit.to_string());
            let query = [("search", &search), ("health", &health), ("limit", &limit)].into_iter();
            http.get("groups", &Vec::from_iter(query.filter_map(|(name, value)| Some((name, value.as_deref()?))))).await
        }
    };
    show.run(look, |list| text::list(list) + remote.caveat()).await
}

pub async fn run(Arguments { action, source }: Arguments) -> Result<()> {
    match action {
        Action::Describe(Look { group, show }) => {
            let remote = source.fullest().await?;
            show.run(async || remote.group(&group).await, |view| text::group(view) + remote.caveat()).await
        }
        Action::Why(Look { group, show }) => {
            let remote = source.http_by_default().await?;
            let look =
                async || Ok(text::Why { group: remote.group(&group).await?, history: remote.history(&group).await? });
            show.run(look, |why| text::why(why) + remote.caveat()).await
        }
        Action::History { look: Look { group, show }, limit } => {
            let remote = source.http_by_default().await?;
            ensure!(
                matches!(remote, Remote::Http(_)),
                "Kafka's protocol does not carry history: give --url in place of --bootstrap-server"
            );
            let missing = || format!("there is no group {group:?}, nor a history of one. `kohort groups` lists them");
            let look = async || Ok(Latest::of(remote.history(&group).await?.with_context(missing)?, limit));
            show.run(look, Latest::text).await
        }
        Action::Reset(arguments) => reset::run(&source.client()?, arguments).await,
        Action::Evict { group, members, all, json } => {
            let client = source.client()?;
            let view = gather::membership(&client, &group).await?.ok_or_else(|| no_such_group(&group))?;
            let everyone: Vec<_> = view.members.iter().map(|member| &member.identity).collect();
            let chosen = if all { everyone } else { choose(&everyone, &members)? };
            let ids: Vec<_> = chosen.iter().map(|one| (one.member_id.as_str(), one.instance_id.as_deref())).collect();
            if !ids.is_empty() {
                client.remove_members(&group, &ids, "member was removed by an admin").await?;
            }
            match chosen.len() {
                _ if json => print_json(&json!({"group": group, "evicted": chosen})),
                0 => say("The group has no members."),
                _ => chosen.iter().try_for_each(|one| say(&format!("Evicted {} ({}).", one.member_id, who(one)))),
            }
        }
        Action::Delete { group, topics, json } => {
            delete(&source.client()?, &group, &topics).await.map_err(|error| match refusal(&error) {
                Some(ResponseError::GroupIdNotFound) => no_such_group(&group),
                Some(ResponseError::NonEmptyGroup) => error.context(format!("group {group:?} has members")),
                _ => error,
            })?;
            match topics.is_empty() {
                _ if json => print_json(&json!({"group": group, "is_deleted": topics.is_empty(), "topics": topics})),
                true => say(&format!("Deleted group {group}.")),
                false => say(&format!("Deleted the offsets of group {group} for {}.", topics.join(" and "))),
            }
        }
    }
}

async fn delete(client: &Client, group: &str, topics: &[String]) -> Result<()> {
    if topics.is_empty() {
        return client.delete_group(group).await;
    }
    let codes = client.delete_offsets(group, &reset::partitions(client, topics).await?).await?;
    codes.iter().try_for_each(|((topic, number), code)| check(*code).with_context(|| format!("{topic}-{number}")))
}

/// Nobody is evicted unless every name fits exactly one member.
fn choose<'a>(everyone: &[&'a Identity], names: &[String]) -> Result<Vec<&'a Identity>> {
    let ids = |members: &[&Identity]| list_of(members.iter(), |member| member.member_id.clone());
    ensure!(!everyone.is_empty(), "the group has no members");
    ensure!(!names.is_empty(), "name a member, or give --all. The members are {}", ids(everyone));
    let mut chosen = Vec::new();
    for name in names {
        let mut found = everyone.to_vec();
        found.retain(|member| member.member_id == *name || member.instance_id.as_ref() == Some(name));
        if found.is_empty() {
            found.extend(everyone.iter().filter(|member| member.client_id == *name));
        }
        match found[..] {
            [] => bail!("the group has no member {name:?}. Its members are {}", ids(everyone)),
            [member] => chosen.extend((!chosen.contains(&member)).then_some(member)),
            _ => bail!("several members have the client id {name:?}. Name one of {}", ids(&found)),
        }
    }
    Ok(chosen)
}
