//! One of the programs that `install` builds, as a process that runs until it is killed.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

/// Dropping it sends SIGKILL.
pub struct Program {
    name: String,
    child: Child,
    lines: Receiver<String>,
}

impl Program {
    pub fn start(name: &str, arguments: &[&str]) -> Self {
        let launcher = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/clients/bin").join(name);
        let started = Command::new(launcher).args(arguments).stdout(Stdio::piped()).spawn();
        let mut child =
            started.unwrap_or_else(|error| panic!("cannot start {name}: run tests/clients/install: {error}"));
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { name: name.to_owned(), child, lines }
    }

    /// Whether it has printed this line since the last call. Lines of several words are its log, and are passed on.
    pub fn has_said(&mut self, word: &str) -> bool {
        let lines: Vec<_> = self.lines.try_iter().collect();
        lines.iter().filter(|line| line.contains(' ')).for_each(|line| eprintln!("{}: {line}", self.name));
        assert_eq!(self.child.try_wait().unwrap(), None, "{} ended by itself", self.name);
        lines.iter().any(|line| line == word)
    }

    pub fn assert_alive(&mut self) {
        self.has_said("");
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
