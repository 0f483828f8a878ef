//! From the flags that `kohort serve` and `kohort exec` share, to nodes with their console.

use std::sync::Arc;

use kohort_broker::Viewer;
use kohort_console::Console;
use kohort_settings::Sources;
use kohort_views::control::Failure;

use crate::cli::flags::parse_topic;
use crate::nodes::{self, Launch};
use crate::{Broker, Error};

#[derive(clap::Args)]
pub struct Setup {
    /// A topic to create if it is missing, such as orders:6; may be repeated
    #[arg(long = "topic", value_name = "NAME:PARTITIONS", value_parser = parse_topic)]
    topics: Vec<(String, i32)>,
    /// A setting, such as num.partitions=3; may be repeated
    #[arg(long = "override", value_name = "KEY=VALUE", value_parser = parse_override)]
    overrides: Vec<(String, String)>,
    /// Run a cluster of this many nodes in this process, on the ports from --port up
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub nodes: usize,
    /// For tests: let any caller over HTTP inject faults, stop nodes and delete all data
    #[arg(long)]
    pub control: bool,
}

impl Setup {
    pub fn add_to(&self, sources: Sources) -> Sources {
        self.overrides.iter().fold(sources, |sources, (key, value)| sources.override_flag(key, value))
    }

    /// Sets off the nodes, and serves HTTP on the caller's runtime. Also gives the URL of that.
    pub async fn start(&self, mut launch: Launch) -> Result<(Broker, Option<String>), Error> {
        nodes::raise_limit();
        launch.has_control = self.control;
        let settings = Arc::new(launch.settings.clone());
        let console = kohort_console::bind(&launch.settings).await.map_err(Error::new)?;
        if self.control && console.is_none() {
            return Err(Error::new(
                "--control needs HTTP: set kohort.http.listener to a free address, or use --port 0",
            ));
        }
        let broker = launch.start(&self.topics, std::thread::available_parallelism().map_or(1, usize::from))?;
        let (nodes, url) = (broker.nodes.clone(), console.as_ref().map(Console::url));
        let carry_out = move |viewer: Viewer, command| {
            let (nodes, is_allowed) = (nodes.clone(), viewer.may_control(&settings));
            async move {
                match is_allowed {
                    true => nodes.carry_out(command).await,
                    false => Err(Failure::Denied("with an authorizer, control is only for super.users".to_owned())),
                }
            }
        };
        if let Some(console) = console {
            let routes = if self.control { kohort_console::control_routes(carry_out) } else { Vec::new() };
            tokio::spawn(console.serve(inspectors(&broker), routes));
        }
        Ok((broker, url))
    }
}

pub fn inspectors(broker: &Broker) -> kohort_console::Nodes {
    let nodes = broker.nodes.clone();
    Arc::new(move || nodes.running())
}

fn parse_override(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
