//! The image's HEALTHCHECK. It runs with the container's variables, which a start script may have overridden, so the
//! broker leaves it a note.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Error;

const STARTING: &str = "starting";
const READY: &str = "ready";
const PATIENCE: Duration = Duration::from_secs(5);

/// Parts of the commands that start a broker, for the moment before it has left its note.
const BROKER_COMMANDS: [&str; 4] = ["/docker/run", "/docker/launch", "kafka-server-start", "kohort serve"];

fn note(root: &Path) -> PathBuf {
    super::note(root, "health")
}

pub fn note_starting(root: &Path) {
    // The failure shows again, and is reported, once there is a log.
    let _ = fs::write(note(root), STARTING);
}

pub fn note_ready(root: &Path, console: Option<&str>) {
    if let Err(error) = fs::write(note(root), format!("{READY} {}", console.unwrap_or_default())) {
        tracing::warn!("the image's health check will fail: cannot write {:?}: {error}", note(root));
    }
}

/// The HTTP address of this container's broker, once it is ready.
pub fn own_url() -> Option<String> {
    let note = fs::read_to_string(note(&super::root()?)).ok()?;
    Some(note.strip_prefix(READY)?.trim().to_owned()).filter(|url| !url.is_empty())
}

pub fn check(root: &Path) -> Result<(), Error> {
    let starting = || Error::new("the broker is starting; its log says what it is waiting for");
    let Ok(note) = fs::read_to_string(note(root)) else {
        // The image also serves as a container of tools, which `docker compose up --wait` must not wait for.
        let first = fs::read(root.join("proc/1/cmdline")).unwrap_or_default();
        let first = String::from_utf8_lossy(&first).replace('\0', " ");
        return if BROKER_COMMANDS.iter().any(|command| first.contains(command)) { Err(starting()) } else { Ok(()) };
    };
    let console = note.strip_prefix(READY).ok_or_else(starting)?.trim();
    // The health checks answer without TLS too, and the certificate need not name this address.
    let console = console.replace("https://", "http://");
    if console.is_empty() {
        return Ok(());
    }
    let request = ureq::get(format!("{console}/readyz")).config().proxy(None).timeout_global(Some(PATIENCE)).build();
    request.call().map(drop).map_err(|error| Error::new(format!("the broker is not ready: {console}/readyz: {error}")))
}
