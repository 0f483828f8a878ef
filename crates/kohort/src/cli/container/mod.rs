//! What `kohort serve` does besides in the image, and `kohort container`, which the image's scripts call.

mod addresses;
mod certificates;
mod growth;
mod health;
mod storage;
mod variables;
mod zookeeper;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kohort_broker::ADVERTISED_LOG_TARGET;
use kohort_settings::{Settings, Sources, keys};
use tokio::sync::mpsc;
use tracing_subscriber::layer::{Context, Layer};

pub use self::addresses::own_bootstrap;
pub use self::health::own_url;
use crate::Error;

/// The image sets it to `/`. The image's paths are under it.
const ROOT_VARIABLE: &str = "KOHORT_CONTAINER_ROOT";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Fail if this container's broker is not ready
    Health,
    /// Stand in for kafka-storage
    #[command(subcommand)]
    Storage(storage::Action),
    /// Write ca.pem and node.pem, for a node with these names and addresses, unless they are there
    Certificates {
        dir: PathBuf,
        #[arg(required = true)]
        names: Vec<String>,
    },
}

pub fn run(arguments: Arguments) -> Result<(), Error> {
    let root = root().unwrap_or_else(|| "/".into());
    match arguments.action {
        Action::Health => health::check(&root),
        Action::Storage(action) => storage::run(&root, action),
        Action::Certificates { dir, names } => certificates::make(&dir, names)
            .map_err(|error| Error::new(format!("cannot make certificates in {dir:?}: {error}"))),
    }
}

/// `None` outside the image.
pub fn root() -> Option<PathBuf> {
    std::env::var_os(ROOT_VARIABLE).filter(|root| !root.is_empty()).map(PathBuf::from)
}

/// A file for other processes of this container. Any user can write there, under a read-only root too, and it is in
/// memory and empty at each start.
fn note(root: &Path, name: &str) -> PathBuf {
    root.join(format!("dev/shm/kohort-{}-{name}", rustix::system::uname().nodename().to_string_lossy()))
}

/// Only its user can read the file, and it is whole once it has its name.
fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}

/// Why a running broker has to stop.
pub enum Interruption {
    /// It is one of several that do not know of each other. The text says what to do.
    HasPeers(String),
    /// Another node wants to join it.
    IsJoined,
}

impl Interruption {
    /// Comes after the stop.
    pub fn follow_up(self) -> Result<(), Error> {
        match self {
            Self::HasPeers(advice) => Err(Error::new(advice)),
            Self::IsJoined => Err(growth::restart_as_cluster()),
        }
    }
}

/// Does nothing outside the image.
pub struct Container {
    root: Option<PathBuf>,
}

impl Container {
    pub fn enter() -> Self {
        let root = root();
        root.iter().for_each(|root| health::note_starting(root));
        Self { root }
    }

    /// Adds the environment to `sources`, and in the image its files and defaults.
    pub fn complete(&self, sources: Sources) -> Result<Sources, Error> {
        let Some(root) = &self.root else { return Ok(sources.variables(std::env::vars_os())) };
        let noted = storage::noted(root).map(|(name, value)| (name.into(), value.into()));
        let variables = variables::expand(noted.chain(std::env::vars_os()).collect())?;
        let variable = |name: &str| Some(variables.get(OsStr::new(name))?.to_string_lossy().into_owned());
        sources.variables(&variables).in_container(root, variable).map_err(Error::new)
    }

    /// Refuses what cannot start, and watches for other nodes that a single one would otherwise never hear of.
    pub fn watch(&self, sources: &Sources, settings: &Settings) -> Result<mpsc::Receiver<Interruption>, Error> {
        if let Some(sign) = settings.sign_of_peers() {
            return Err(Error::new(settings.ask_for_voters(&sign, &[])));
        }
        let (interrupt, interruptions) = mpsc::channel(1);
        if let Some(root) = &self.root {
            check_writable(settings.data_dir())?;
            addresses::note(root, settings);
            zookeeper::watch(settings, interrupt.clone());
            growth::watch(sources, settings, interrupt);
        }
        Ok(interruptions)
    }

    /// `console` is the URL of the HTTP listener.
    pub fn announce_ready(&self, settings: &Settings, console: Option<&str>) {
        let Some(root) = &self.root else { return };
        health::note_ready(root, console);
        addresses::log(settings);
        say(&format!(
            "Creating new log file; Transitioning from RECOVERY to RUNNING; Kafka Server started; \
             [KafkaServer id={}] started (kafka.server.KafkaServer)",
            settings.get(keys::NODE_ID)
        ));
    }
}

/// Testcontainers for Rust alters `advertised.listeners` without waiting for the answer, and then waits for a line that
/// Kafka logs some seconds after its start. Here that line follows the change.
pub struct KafkasWords;

impl<S: tracing::Subscriber> Layer<S> for KafkasWords {
    fn on_event(&self, event: &tracing::Event, _: Context<S>) {
        if event.metadata().target() == ADVERTISED_LOG_TARGET && root().is_some() {
            say("Checking need to trigger auto leader balancing");
        }
    }
}

fn say(kafkas_words: &str) {
    // A broker whose output is closed is still of use.
    let _ = writeln!(io::stdout(), "For tools that wait on Kafka's log: {kafkas_words}");
}

/// The images run as different users, so a directory that suited one of them may not suit this one.
fn check_writable(dir: &Path) -> Result<(), Error> {
    // Data is private to the user who wrote it, even in a directory that others can write to.
    let journal = dir.join("journal");
    let nearest = journal.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    if rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK) != Err(rustix::io::Errno::ACCESS) {
        return Ok(());
    }
    let (uid, owner) = (rustix::process::getuid().as_raw(), rustix::fs::stat(nearest).map_err(Error::new)?.st_uid);
    Err(Error::new(format!(
        "cannot keep data in {dir:?}: this container runs as uid {uid}, and {nearest:?} belongs to uid {owner}. Give \
         it to {uid} with chown -R, use a named volume, or run the container with `user: \"{owner}\"`"
    )))
}
