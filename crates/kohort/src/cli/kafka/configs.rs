//! `kafka-configs`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use kohort_client::{Client, NoSuchTopic, Resource, ResourceKind, topic_name};

use super::{Admin, PATIENCE};
use crate::cli::access::scram;
use crate::cli::output::say;

/// The sources of a config, in the order of their codes.
const SOURCES: [&str; 9] = [
    "UNKNOWN",
    "DYNAMIC_TOPIC_CONFIG",
    "DYNAMIC_BROKER_CONFIG",
    "DYNAMIC_DEFAULT_BROKER_CONFIG",
    "STATIC_BROKER_CONFIG",
    "DEFAULT_CONFIG",
    "DYNAMIC_BROKER_LOGGER_CONFIG",
    "DYNAMIC_CLIENT_METRICS_CONFIG",
    "DYNAMIC_GROUP_CONFIG",
];

/// Show or change the configs of topics, brokers and groups, and the SCRAM credentials of users.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true), group = clap::ArgGroup::new("entity").required(true))]
pub struct Arguments {
    #[command(flatten)]
    admin: Admin,
    /// Show configs
    #[arg(long, group = "action")]
    describe: bool,
    /// Change configs
    #[arg(long, group = "action")]
    alter: bool,
    /// Show every config, and not only those that were set on the entity
    #[arg(long, conflicts_with = "alter")]
    all: bool,
    /// The kind of entity
    #[arg(long, group = "entity", value_parser = ["topics", "brokers", "groups", "users"])]
    entity_type: Option<String>,
    /// Its name or id
    #[arg(long, requires = "entity_type")]
    entity_name: Option<String>,
    /// The default of all brokers
    #[arg(long, requires = "entity_type", conflicts_with = "entity_name")]
    entity_default: bool,
    /// Short for --entity-type topics --entity-name
    #[arg(long, group = "entity")]
    topic: Option<String>,
    /// Short for --entity-type brokers --entity-name
    #[arg(long, group = "entity")]
    broker: Option<String>,
    /// Short for --entity-type brokers --entity-default
    #[arg(long, group = "entity")]
    broker_defaults: bool,
    /// Short for --entity-type groups --entity-name
    #[arg(long, group = "entity")]
    group: Option<String>,
    /// Short for --entity-type users --entity-name
    #[arg(long, group = "entity")]
    user: Option<String>,
    /// Such as a=1,b=[2,3] or SCRAM-SHA-256=[password=secret]
    #[arg(long, value_name = "CONFIGS", conflicts_with = "describe")]
    add_config: Vec<String>,
    /// A properties file of configs to set
    #[arg(long, value_name = "FILE", conflicts_with = "describe")]
    add_config_file: Option<PathBuf>,
    /// Names, with commas between them
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "describe")]
    delete_config: Vec<String>,
}

impl Arguments {
    /// The kind, which is absent for users, and the name, which is empty for the default.
    fn entity(&self) -> (Option<ResourceKind>, Option<&str>) {
        let default = (self.entity_default || self.broker_defaults).then_some("");
        let names = [&self.entity_name, &self.topic, &self.broker, &self.group, &self.user];
        let kind = match self.entity_type.as_deref() {
            kind if kind == Some("topics") || self.topic.is_some() => Some(ResourceKind::Topic),
            kind if kind == Some("groups") || self.group.is_some() => Some(ResourceKind::Group),
            kind if kind == Some("users") || self.user.is_some() => None,
            _ => Some(ResourceKind::Broker),
        };
        (kind, names.into_iter().flatten().map(String::as_str).next().or(default))
    }

    fn changes(&self) -> Result<Vec<(String, Option<String>)>> {
        let file = self.add_config_file.as_deref().map(kohort_settings::read_properties).transpose()?;
        let mut added = file.unwrap_or_default();
        for text in &self.add_config {
            added.extend(pairs(text)?);
        }
        let deleted = self.delete_config.iter().map(|name| (name.trim().to_owned(), None));
        let changes: Vec<_> = added.into_iter().map(|(name, value)| (name, Some(value))).chain(deleted).collect();
        ensure!(!changes.is_empty(), "--alter needs --add-config, --add-config-file or --delete-config");
        Ok(changes)
    }
}

/// Reads `a=1,b=[2,3]`. Its errors quote nothing, since a value may be a password.
pub fn pairs(mut text: &str) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let malformed = "configs must be written as key=value, with brackets around a value that has commas";
        let (name, rest) = text.split_once('=').filter(|(name, _)| !name.contains(',')).context(malformed)?;
        let value;
        (value, text) = match rest.trim_start().strip_prefix('[') {
            // An IPv6 address has brackets of its own.
            Some(list) => list.split_once("],").or_else(|| Some((list.trim_end().strip_suffix(']')?, ""))),
            None => rest.split_once(',').or(Some((rest, ""))),
        }
        .context(malformed)?;
        pairs.push((name.trim().to_owned(), value.trim().to_owned()));
    }
    Ok(pairs)
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let (kind, name) = arguments.entity();
    ensure!(name != Some("") || kind == Some(ResourceKind::Broker), "only brokers have a default entity here");
    let client = arguments.admin.client(PATIENCE)?;
    match (kind, name) {
        (None, _) if arguments.describe => scram::describe(&client, name).await?,
        (Some(kind), _) if arguments.describe => describe_each(&client, kind, name, arguments.all).await?,
        (_, None) => bail!("--alter needs --entity-name, or for brokers --entity-default"),
        (_, Some(name)) => {
            match kind {
                Some(kind) => client.alter_configs(Resource(kind, name), &arguments.changes()?).await?,
                None => scram::alter(&client, name, &arguments.changes()?).await?,
            }
            say(&match name {
                "" => "Completed updating default config for brokers in the cluster.".to_owned(),
                _ => format!("Completed updating config for {} {name}.", kind.map_or("user", noun)),
            })?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn noun(kind: ResourceKind) -> &'static str {
    match kind {
        ResourceKind::Topic => "topic",
        ResourceKind::Broker => "broker",
        ResourceKind::Group => "group",
    }
}

async fn describe_each(client: &Client, kind: ResourceKind, name: Option<&str>, is_all: bool) -> Result<()> {
    let names = match (name, kind) {
        (Some(name), _) => vec![name.to_owned()],
        (None, ResourceKind::Topic) => {
            client.metadata(None).await?.topics.iter().map(|it| topic_name(it).into()).collect()
        }
        (None, ResourceKind::Group) => client.groups().await?.groups.iter().map(|it| it.group_id.to_string()).collect(),
        (None, ResourceKind::Broker) => {
            client.brokers().await?.iter().map(|broker| broker.id.to_string()).chain([String::new()]).collect()
        }
    };
    for name in &names {
        match describe(client, Resource(kind, name), is_all).await {
            Err(error) if error.is::<NoSuchTopic>() => {
                say(&format!("The topic '{name}' doesn't exist and doesn't have dynamic config."))?
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

async fn describe(client: &Client, resource @ Resource(kind, name): Resource<'_>, is_all: bool) -> Result<()> {
    let configs = client.configs(resource).await?;
    say(&match name {
        "" => "Default configs for brokers in the cluster are:".to_owned(),
        _ => format!("{} configs for {} {name} are:", if is_all { "All" } else { "Dynamic" }, noun(kind)),
    })?;
    let own = format!("DYNAMIC_{}{}_CONFIG", if name.is_empty() { "DEFAULT_" } else { "" }, noun(kind).to_uppercase());
    let source = |code: i8| *SOURCES.get(code as usize).unwrap_or(&SOURCES[0]);
    for config in configs.iter().filter(|config| is_all || source(config.config_source) == own) {
        let synonyms = config.synonyms.iter().map(|synonym| {
            format!("{}:{}={}", source(synonym.source), synonym.name, synonym.value.as_deref().unwrap_or("null"))
        });
        let (value, synonyms) = (config.value.as_deref().unwrap_or("null"), Vec::from_iter(synonyms).join(", "));
        say(&format!("  {}={value} sensitive={} synonyms={{{synonyms}}}", config.name, config.is_sensitive))?;
    }
    Ok(())
}

#[test]
fn brackets_hold_commas_and_addresses() {
    let read =
        |text| pairs(text).map(|pairs| pairs.iter().map(|(key, value)| format!("{key}:{value};")).collect::<String>());
    assert_eq!(read("a=1, b = [x,y],c=").unwrap(), "a:1;b:x,y;c:;");
    assert_eq!(read("l=[A://[::1]:1,B://h:2]").unwrap(), "l:A://[::1]:1,B://h:2;");
    assert_eq!(read("SCRAM-SHA-256=[iterations=1,password=a=b]").unwrap(), "SCRAM-SHA-256:iterations=1,password=a=b;");
    assert!(read("a=x,y").is_err() && read("a=x,y,b=1").is_err() && read("a=[x").is_err());
}
