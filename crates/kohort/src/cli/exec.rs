//! `kohort exec`

use std::ffi::OsString;
use std::future::poll_fn;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode};
use std::task::Poll;

use kohort_settings::Sources;
use rustix::process::{Pid, Signal, getpgrp, kill_process};
use tokio::signal::unix::{self, SignalKind, signal};

use super::remote::{BOOTSTRAP_VARIABLE, URL_VARIABLE};
use super::serve::{self, Setup};
use crate::Error;
use crate::nodes::Launch;

const PASSED_ON: [Signal; 6] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];

#[derive(clap::Args)]
pub struct Arguments {
    /// A variable to set to the broker's address, as KOHORT_BOOTSTRAP always is; may be repeated
    #[arg(long = "env", value_name = "NAME", value_parser = parse_name)]
    variables: Vec<String>,
    /// The port for clients; 0 takes a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    #[command(flatten)]
    setup: Setup,
    /// The command and its arguments. KOHORT_URL gives it the broker's HTTP address
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && !text.contains('=');
    is_name.then(|| text.to_owned()).ok_or("give only the variable's name, such as KAFKA_HOST")
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Error> {
    serve::block_on(exec(arguments))
}

async fn exec(Arguments { variables, port, setup, command }: Arguments) -> Result<ExitCode, Error> {
    // Before anything is made, so that a signal during the start still cleans up.
    let mut signals = Signals::listen().map_err(Error::new)?;
    // KAFKA_* variables are the command's own, and are not read.
    let sources = Sources::new().fallback("kohort.log.level", "warn").fallback("kohort.http.listener", "127.0.0.1:0");
    let launch = Launch::for_tests(setup.add_to(sources), Some(port), setup.nodes)?;
    serve::start_logging(&launch.settings);
    let (broker, url) = setup.start(launch).await?;
    let nodes = broker.nodes.clone();
    let bootstrap = tokio::select! {
        ready = tokio::task::spawn_blocking(move || nodes.ready()) => ready.map_err(Error::new)?,
        signal = signals.next() => return Ok(killed_by(signal.as_raw())),
    };
    let Some(bootstrap) = bootstrap else { return broker.stop().map(|()| ExitCode::FAILURE) };

    let mut child = Command::new(&command[0]);
    child.args(&command[1..]).envs(url.iter().map(|url| (URL_VARIABLE, url)));
    child.envs(variables.iter().map(String::as_str).chain([BOOTSTRAP_VARIABLE]).map(|name| (name, &bootstrap)));
    let code = match child.spawn() {
        Ok(child) => signals.pass_on(child).await.map_err(Error::new)?,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: cannot run {:?}: {error}", command[0]);
            // As a shell does.
            ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
        }
    };
    broker.stop().map(|()| code)
}

fn killed_by(signal: i32) -> ExitCode {
    ExitCode::from(128 + signal as u8)
}

struct Signals {
    passed_on: Vec<unix::Signal>,
    child_ended: unix::Signal,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        let passed_on = PASSED_ON.iter().map(|own| signal(SignalKind::from_raw(own.as_raw())));
        Ok(Self { passed_on: passed_on.collect::<io::Result<_>>()?, child_ended: signal(SignalKind::child())? })
    }

    async fn next(&mut self) -> Signal {
        next_of(&mut self.passed_on).await
    }

    /// The broker outlives the command, whose clients may need it to close.
    async fn pass_on(mut self, mut child: Child) -> io::Result<ExitCode> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status.signal().map_or(ExitCode::from(status.code().unwrap_or(1) as u8), killed_by));
            }
            tokio::select! {
                _ = self.child_ended.recv() => {}
                signal = next_of(&mut self.passed_on) => if !is_from_keyboard(signal) {
                    // It may just have ended.
                    let _ = kill_process(Pid::from_child(&child), signal);
                },
            }
        }
    }
}

async fn next_of(listeners: &mut [unix::Signal]) -> Signal {
    poll_fn(|context| {
        let arrived = listeners.iter_mut().position(|listener| listener.poll_recv(context).is_ready());
        arrived.map_or(Poll::Pending, |at| Poll::Ready(PASSED_ON[at]))
    })
    .await
}

/// A terminal signals the command too, and many take a second Ctrl-C as an order to skip their cleaning up.
fn is_from_keyboard(signal: Signal) -> bool {
    let foreground = || rustix::termios::tcgetpgrp(io::stdin()).ok();
    [Signal::INT, Signal::QUIT].contains(&signal) && foreground() == Some(getpgrp())
}
