//! `kohort cluster`

mod status;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kohort_broker::Operator;
use kohort_client::Security;
use kohort_cluster::admin::{Order, Outcome};
use kohort_cluster::{NodeState, View};

use super::flags::parse_addresses;
use super::output::{commas, escape};
use super::remote::{Properties, default_bootstrap};
use crate::Error;

const POLL: Duration = Duration::from_millis(100);
/// How long an order may be put off, or the cluster not answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a change waits when all that is left of it needs nodes that are down. They may only be restarting.
const HELD_UP: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// Any listener of any node; several may be given with commas between them [default: KOHORT_BOOTSTRAP, or
    /// localhost:9092]
    #[arg(short, long, global = true, value_name = "HOST:PORT", value_parser = parse_addresses)]
    #[arg(visible_alias = "bootstrap-controller")]
    bootstrap_server: Option<String>,
    /// A Java or librdkafka client's properties, for TLS and SASL
    #[arg(long, global = true, value_name = "FILE")]
    command_config: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the nodes, and each shard's leader and replicas
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make a running node a member, and wait until it has its share of the shards
    AddNode { id: i32 },
    /// Move a node's shards to the others, and wait until it can be stopped for good
    RemoveNode { id: i32 },
    /// Copy the running cluster into a data directory that one node can serve
    Backup {
        /// A new directory
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
    /// Let shards that have lost most of their replicas go on from the best that is left. Acknowledged writes may be lost
    AcceptLoss,
}

pub fn run(Arguments { bootstrap_server, command_config, action }: Arguments) -> Result<(), Error> {
    let unreadable = |error: anyhow::Error| Error::new(format!("{error:#}"));
    let properties = Properties::read(command_config.as_deref(), &[]).map_err(unreadable)?;
    let security =
        command_config.as_deref().map(Security::from_file).transpose().map_err(unreadable)?.unwrap_or_default();
    let listed = properties.get("bootstrap.servers").map(str::to_owned);
    let bootstrap = bootstrap_server.or(listed).unwrap_or_else(default_bootstrap);
    let mut cluster = Cluster {
        addresses: bootstrap.split(',').map(|address| address.trim().to_owned()).collect(),
        has_answered: false,
        operator: Operator::new(security).map_err(Error::new)?,
    };
    let view = cluster.view()?;
    match action {
        Action::Status { json: true } => say(&status::as_json(&view.for_operators()).to_string()),
        Action::Status { json: false } => _ = status::write_tables(&mut io::stdout().lock(), &view.for_operators()),
        Action::AddNode { id } => {
            cluster.change(Order::AddNode(id), id, "is a member, and its replicas are in sync")?
        }
        Action::RemoveNode { id } => {
            cluster.change(Order::RemoveNode(id), id, "is no longer a member, and can be stopped")?
        }
        Action::Backup { to } => {
            let progress = |done, total| say(&format!("copied {done} of {total}"));
            kohort_broker::back_up(&cluster.operator, &cluster.addresses[0], &view, &to, progress)
                .map_err(Error::new)?;
            say(&format!("The backup is whole. To serve it: kohort serve --data-dir {}", to.display()));
        }
        Action::AcceptLoss => cluster.accept_loss()?,
    }
    Ok(())
}

fn say(line: &str) {
    // A change should be seen through even if nobody reads on.
    let _ = writeln!(io::stdout(), "{line}");
}

struct Cluster {
    /// The one that last answered is first.
    addresses: Vec<String>,
    has_answered: bool,
    operator: Operator,
}

impl Cluster {
    fn order(&mut self, order: Order) -> Result<Outcome, Error> {
        let deadline = Instant::now() + PATIENCE;
        for attempt in 1.. {
            let address = &self.addresses[0];
            let fault = match self.operator.order(address, order) {
                Ok(Outcome::Refused(reason)) => return Err(Error::new(escape(&reason))),
                Ok(Outcome::Later(reason)) => escape(&reason),
                Ok(outcome) => {
                    self.has_answered = true;
                    return Ok(outcome);
                }
                Err(error) if [ErrorKind::UnexpectedEof, ErrorKind::ConnectionReset].contains(&error.kind()) => {
                    format!(
                        "{address} closed the connection. If it wants TLS or a login, give --command-config. Otherwise it is not a node of a Kohort cluster, but a single node or another program"
                    )
                }
                Err(error) => escape(&format!("cannot reach {address}: {error}")),
            };
            if Instant::now() >= deadline || !self.has_answered && attempt == self.addresses.len() {
                return Err(Error::new(fault));
            }
            self.addresses.rotate_left(1);
            sleep(POLL);
        }
        unreachable!("the attempts are endless")
    }

    fn view(&mut self) -> Result<View, Error> {
        match self.order(Order::Status)? {
            Outcome::View(view) => Ok(view),
            _ => Err(Error::new("the node did not answer with its status")),
        }
    }

    /// The cluster goes on with the change if this is interrupted.
    fn change(&mut self, order: Order, id: i32, done: &str) -> Result<(), Error> {
        self.order(order)?;
        let goal = if matches!(order, Order::AddNode(_)) { NodeState::Up } else { NodeState::Waiting };
        let (mut shown, mut held_up_since) = (String::new(), None::<Instant>);
        loop {
            let view = self.view()?;
            let state = view.node(id).map_or(NodeState::Waiting, |node| node.state);
            let moving = (0..view.shards.len()).filter(|&at| !view.is_placed(at)).count();
            if moving == 0 && state == goal {
                say(&format!("Node {id} {done}."));
                return Ok(());
            }
            let down: Vec<_> =
                view.nodes.iter().filter(|node| node.state == NodeState::Down).map(|node| node.profile.id).collect();
            let is_held_up = (moving > 0 || state == NodeState::Down)
                && (0..view.shards.len()).all(|at| view.is_placed(at) || view.is_held_up(at));
            held_up_since = is_held_up.then(|| held_up_since.unwrap_or_else(Instant::now));
            if held_up_since.is_some_and(|since| since.elapsed() >= HELD_UP) {
                let rest = format!("shards wait for nodes that are down; start or remove those: {}", commas(&down));
                if state != goal {
                    return Err(Error::new(rest));
                }
                say(&rest);
                say(&format!("Node {id} {done}."));
                return Ok(());
            }
            let obstacle =
                if down.is_empty() { String::new() } else { format!("; nodes that are down: {}", commas(&down)) };
            let progress =
                format!("{} of {} shards are in place{obstacle}", view.shards.len() - moving, view.shards.len());
            if std::mem::replace(&mut shown, progress) != shown {
                say(&shown);
            }
            sleep(POLL);
        }
    }

    /// The data shards can be dealt with only once the metadata shard has let the empty nodes in.
    fn accept_loss(&mut self) -> Result<(), Error> {
        let (mut deadline, mut has_refounded) = (Instant::now() + PATIENCE / 3, false);
        loop {
            let leaderless: Vec<_> =
                (0..).zip(self.view()?.shards).filter(|(_, shard)| shard.leader.is_none()).map(|(id, _)| id).collect();
            if leaderless.is_empty() {
                say(if has_refounded {
                    "Every shard has a leader again."
                } else {
                    "Every shard has a leader, and nothing was changed."
                });
                return Ok(());
            }
            if Instant::now() >= deadline {
                return Err(Error::new(format!(
                    "shards {} have no leader. A node that is only down could come back with newer data, so first start \
                     every node: one whose disk is lost on an empty directory",
                    commas(&leaderless)
                )));
            }
            if let Outcome::Refounded(shards) = self.order(Order::AcceptLoss)?
                && !shards.is_empty()
            {
                say(&format!("shards {} go on from the best replica that is left", commas(&shards)));
                (deadline, has_refounded) = (Instant::now() + PATIENCE, true);
            }
            sleep(10 * POLL);
        }
    }
}
