//! `kafka-consumer-groups`

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use kafka_protocol::ResponseError;
use kohort_client::{Client, NoSuchTopic, Refused, check};
use kohort_views::{Group, Member};

use super::{Admin, exception, padded, reason};
use crate::cli::groups::{gather, reset};
use crate::cli::output::{commas, escape, note, print, say};

/// List, describe or delete consumer groups, or reset their offsets.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true), group = clap::ArgGroup::new("groups"))]
pub struct Arguments {
    #[command(flatten)]
    admin: Admin,
    /// List the groups
    #[arg(long, group = "action")]
    list: bool,
    /// Show groups' offsets, members or state
    #[arg(long, group = "action", requires = "groups")]
    describe: bool,
    /// Delete groups
    #[arg(long, group = "action", requires = "groups", conflicts_with = "topic")]
    delete: bool,
    /// Move groups' offsets
    #[arg(long, group = "action", requires_all = ["groups", "Target"])]
    reset_offsets: bool,
    /// Delete a group's offsets for some topics
    #[arg(long, group = "action", requires_all = ["group", "topic"])]
    delete_offsets: bool,
    /// A group's id; may be repeated
    #[arg(long, group = "groups")]
    group: Vec<String>,
    /// Every group
    #[arg(long, group = "groups")]
    all_groups: bool,
    /// May be repeated
    #[arg(long, value_name = "TOPIC[:PARTITION,...]")]
    topic: Vec<String>,
    /// Every topic for which the group has offsets
    #[arg(long, conflicts_with = "topic")]
    all_topics: bool,
    /// Describe the offsets, as by default
    #[arg(long, conflicts_with_all = ["members", "state"])]
    offsets: bool,
    /// Describe the members
    #[arg(long, conflicts_with = "state")]
    members: bool,
    /// With --members, show their partitions
    #[arg(long)]
    verbose: bool,
    /// Describe the state, or list groups with it, or only those in these states
    #[arg(long, value_name = "STATES", num_args = 0..=1, default_missing_value = "")]
    state: Option<String>,
    /// List groups with their type, or only those of these types
    #[arg(long = "type", value_name = "TYPES", num_args = 0..=1, default_missing_value = "")]
    kind: Option<String>,
    #[command(flatten)]
    target: reset::Target,
    /// Make the reset
    #[arg(long)]
    execute: bool,
    /// Only show the reset
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// Show the reset as CSV
    #[arg(long)]
    export: bool,
    /// How long to wait for a broker
    #[arg(long, value_name = "MS", default_value_t = 30_000)]
    timeout: u32,
}

/// Kafka's tool exits with 0 after it has reported a refusal, and scripts under `set -e` rely on it.
pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let client = arguments.admin.client(Duration::from_millis(arguments.timeout.into()))?;
    match act(&client, &arguments).await {
        Err(error) if error.is::<Refused>() || error.is::<NoSuchTopic>() => {
            complain(&format!("Executing consumer group command failed due to {}", cause(&error)))?
        }
        outcome => outcome?,
    }
    Ok(ExitCode::SUCCESS)
}

fn complain(sentence: &str) -> Result<()> {
    print(&format!("\nError: {}\n", escape(sentence)))
}

fn cause(error: &anyhow::Error) -> String {
    exception(error).unwrap_or_default() + &reason(error)
}

async fn act(client: &Client, arguments: &Arguments) -> Result<()> {
    let mut ids = arguments.group.clone();
    if arguments.list || arguments.all_groups {
        let listing = client.groups().await?;
        listing.failure.map_or(Ok(()), Err)?;
        let is_among = |names: &Option<String>, name: &str| {
            let names = names.as_deref().filter(|names| arguments.list && !names.is_empty());
            names.is_none_or(|names| names.split(',').any(|one| one.trim().eq_ignore_ascii_case(name)))
        };
        let mut groups = listing.groups;
        groups.retain(|group| ["consumer", ""].contains(&group.protocol_type.as_str()));
        groups.retain(|it| is_among(&arguments.state, &it.group_state) && is_among(&arguments.kind, &it.group_type));
        ids = groups.iter().map(|group| group.group_id.to_string()).collect();
        if arguments.list && (arguments.state.is_some() || arguments.kind.is_some()) {
            let shown = [true, arguments.kind.is_some(), arguments.state.is_some()];
            let rows = groups.iter().map(|group| {
                let kind = group.group_type.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
                only(shown, [group.group_id.to_string(), kind.unwrap_or_default(), group.group_state.to_string()])
            });
            return print(&padded(&only(shown, [("GROUP", 25), ("TYPE", 20), ("STATE", 20)]), rows));
        }
    }
    if arguments.delete {
        return delete(client, &ids).await;
    }
    for id in &ids {
        match () {
            () if arguments.list => say(id)?,
            () if arguments.describe => describe(client, id, arguments).await?,
            () if arguments.reset_offsets => reset_offsets(client, id, arguments).await?,
            () => delete_offsets(client, id, &arguments.topic).await?,
        }
    }
    Ok(())
}

fn only<T, const N: usize>(shown: [bool; N], items: [T; N]) -> Vec<T> {
    shown.into_iter().zip(items).filter_map(|(is_shown, item)| is_shown.then_some(item)).collect()
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

async fn describe(client: &Client, id: &str, arguments: &Arguments) -> Result<()> {
    let Some(group) = gather::groups(client, &[id]).await?.pop() else {
        let message = Some(format!("Group {id} not found."));
        return Err(Refused { error: ResponseError::GroupIdNotFound, message }.into());
    };
    if group.members.is_empty() {
        note(&format!("\nConsumer group '{}' has no active members.", escape(id)));
    } else if group.state != "Stable" {
        note(&format!("\nWarning: Consumer group '{}' is rebalancing.", escape(id)));
    }
    let table = if arguments.members {
        members(&group, arguments.verbose)
    } else if arguments.state.is_some() {
        let coordinator = client.coordinator(id).await?;
        let columns =
            [("GROUP", 15), ("COORDINATOR (ID)", 25), ("ASSIGNMENT-STRATEGY", 20), ("STATE", 20), ("#MEMBERS", 0)];
        let coordinator = format!("{}  ({})", coordinator.address, coordinator.id);
        padded(
            &columns,
            [vec![group.id, coordinator, or_dash(group.assignor), group.state, group.members.len().to_string()]],
        )
    } else {
        offsets(&group)
    };
    print(&format!("\n{table}"))
}

/// Its id, host and client id.
fn owner(member: Option<&Member>) -> [String; 3] {
    let fields =
        member.map(|Member { identity: it, .. }| [it.member_id.clone(), format!("/{}", it.host), it.client_id.clone()]);
    fields.unwrap_or_else(|| ["-"; 3].map(String::from))
}

fn offsets(group: &Group) -> String {
    let members: HashMap<_, _> = group.members.iter().map(|member| (&member.identity.member_id, member)).collect();
    let rows =
        group.partitions.iter().filter(|row| row.committed_offset.is_some() || !row.owners.is_empty()).map(|row| {
            let place = [group.id.clone(), row.topic.clone(), row.partition.to_string()];
            // Kafka's lag counts the markers of transactions.
            let lag = row.end_offset.zip(row.committed_offset).map(|(end, committed)| end - committed);
            let offsets = [row.committed_offset, row.end_offset, lag].map(or_dash);
            [place, offsets, owner(row.owners.first().map(|id| members[id]))].concat()
        });
    let place = [("GROUP", 15), ("TOPIC", 15), ("PARTITION", 10)];
    let offsets = [("CURRENT-OFFSET", 15), ("LOG-END-OFFSET", 15), ("LAG", 15)];
    padded(&[place, offsets, [("CONSUMER-ID", 15), ("HOST", 15), ("CLIENT-ID", 0)]].concat(), rows)
}

fn members(group: &Group, is_verbose: bool) -> String {
    let has_static = group.members.iter().any(|member| member.identity.instance_id.is_some());
    let shown = [true, true, has_static, true, true, true, is_verbose];
    let rows = group.members.iter().map(|member| {
        let ([id, host, client_id], shares) = (owner(Some(member)), member.assignment.as_deref().unwrap_or_default());
        let count = shares.iter().map(|share| share.partitions.len()).sum::<usize>().to_string();
        let each: Vec<_> =
            shares.iter().map(|share| format!("{}:{}", share.topic, commas(&share.partitions))).collect();
        let (instance_id, each) =
            (or_dash(member.identity.instance_id.as_ref()), (!each.is_empty()).then(|| each.join(";")));
        only(shown, [group.id.clone(), id, instance_id, host, client_id, count, or_dash(each)])
    });
    let names = ["GROUP", "CONSUMER-ID", "GROUP-INSTANCE-ID", "HOST", "CLIENT-ID", "#PARTITIONS", "CURRENT-ASSIGNMENT"];
    padded(&only(shown, names.map(|name| (name, 15))), rows)
}

async fn delete(client: &Client, ids: &[String]) -> Result<()> {
    let (mut deleted, mut failures) = (Vec::new(), Vec::new());
    for id in ids {
        match client.delete_group(id).await {
            Ok(()) => deleted.push(format!("'{id}'")),
            Err(error) if error.is::<Refused>() => {
                failures.push(format!("* Group '{id}' could not be deleted due to: {}", cause(&error)))
            }
            Err(error) => return Err(error),
        }
    }
    if failures.is_empty() {
        return say(&format!("Deletion of requested consumer groups ({}) was successful.", deleted.join(", ")));
    }
    complain("Deletion of some consumer groups failed:")?;
    failures.extend(
        (!deleted.is_empty())
            .then(|| format!("These consumer groups were deleted successfully: {}", deleted.join(", "))),
    );
    failures.iter().try_for_each(|line| say(line))
}

async fn reset_offsets(client: &Client, id: &str, arguments: &Arguments) -> Result<()> {
    ensure!(arguments.all_topics || !arguments.topic.is_empty(), "--reset-offsets needs --topic or --all-topics");
    if !arguments.execute && !arguments.dry_run {
        note("WARN: No action will be performed as the --execute option is missing.");
    }
    if let Some(Group { state, .. }) = gather::membership(client, id).await?.filter(|group| !group.members.is_empty()) {
        let why =
            format!("Assignments can only be reset if the group '{id}' is inactive, but the current state is {state}.");
        return complain(&why);
    }
    let changes = reset::plan(client, id, &arguments.topic, &arguments.target).await?;
    if arguments.execute {
        reset::execute(client, id, &changes).await?;
    }
    let rows = changes.into_iter().map(|it| vec![id.to_owned(), it.topic, it.partition.to_string(), it.to.to_string()]);
    if arguments.export {
        let first = usize::from(arguments.group.len() == 1);
        return rows.map(|row| row[first..].join(",")).chain([String::new()]).try_for_each(|line| say(&line));
    }
    print(&format!("\n{}", padded(&[("GROUP", 15), ("TOPIC", 15), ("PARTITION", 10), ("NEW-OFFSET", 0)], rows)))
}

async fn delete_offsets(client: &Client, id: &str, topics: &[String]) -> Result<()> {
    let codes = client.delete_offsets(id, &reset::partitions(client, topics).await?).await?;
    match codes.values().all(|code| *code == 0) {
        true => say(&format!("Request succeeded for deleting offsets from group {id}."))?,
        false => complain("Encountered some partition-level error, see the follow-up details.")?,
    }
    let rows = codes.into_iter().map(|((topic, number), code)| {
        let status = check(code).map_or_else(|error| format!("Error: {}", cause(&error)), |()| "Successful".into());
        vec![topic, number.to_string(), status]
    });
    print(&format!("\n{}", padded(&[("TOPIC", 15), ("PARTITION", 10), ("STATUS", 15)], rows)))
}
