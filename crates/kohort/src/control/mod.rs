//! Carrying out a test's commands, whether they came from Rust or over HTTP.

pub(crate) mod wait;

use kohort_broker::{Control, Inspector, Viewer};
use kohort_views::control::{Command, Failure, Filter, Outcome};
use kohort_views::{Group, History, NoView, Topic};

use crate::nodes::{Ending, Nodes};

impl Nodes {
    /// It may run on any runtime but a node's own.
    pub(crate) async fn carry_out(self, command: Command) -> Result<Outcome, Failure> {
        match command {
            Command::Wait(until) => {
                let group = wait::until(&self, &until).await?;
                return Ok(group.map_or(Outcome::Done {}, |group| Outcome::Group(Box::new(group))));
            }
            Command::Requests(filter) => return self.control()?.requests(filter).map(Outcome::Requests),
            Command::Inject(rule) => self.control()?.inject(rule)?,
            Command::ClearRules {} => self.control()?.clear_rules(),
            Command::StopNode { node } => self.switch(move |nodes| nodes.stop(&[node], Ending::Clean)).await?,
            Command::CrashNode { node } => self.switch(move |nodes| nodes.stop(&[node], Ending::Crash)).await?,
            Command::StartNode { node } => self.switch(move |nodes| nodes.start(&[node])).await?,
            Command::Reset {} => {
                self.control()?.clear_rules();
                self.switch(|nodes| nodes.start_stopped()).await?;
                self.cause(command).await?;
                self.control()?.forget_requests();
            }
            cause => return self.cause(cause).await,
        }
        Ok(Outcome::Done {})
    }

    pub(crate) fn control(&self) -> Result<&Control, Failure> {
        self.plan().control.as_deref().ok_or_else(|| Failure::Conflict("this needs --control".to_owned()))
    }

    async fn switch(
        &self,
        act: impl FnOnce(Nodes) -> Result<(), crate::Error> + Send + 'static,
    ) -> Result<(), Failure> {
        let nodes = self.clone();
        let switched = tokio::task::spawn_blocking(move || act(nodes)).await.map_err(crate::Error::new);
        switched.and_then(|outcome| outcome).map_err(|error| Failure::Conflict(error.to_string()))
    }

    async fn cause(&self, command: Command) -> Result<Outcome, Failure> {
        self.any()?.cause(command, self.plan().topics.clone()).await
    }

    /// Any node answers for the whole cluster.
    pub(crate) fn any(&self) -> Result<Inspector, NoView> {
        self.running().into_iter().next().ok_or_else(|| NoView::Unavailable("no node is running".to_owned()))
    }
}

impl wait::Source for Nodes {
    async fn group(&self, id: &str) -> Result<Group, NoView> {
        self.any()?.group(Viewer::Owner, id.to_owned()).await
    }

    async fn history(&self, id: &str) -> Result<History, NoView> {
        self.any()?.history(Viewer::Owner, id.to_owned()).await
    }

    async fn topic(&self, name: &str) -> Result<Topic, NoView> {
        self.any()?.topic(Viewer::Owner, name.to_owned()).await
    }

    fn count_requests(&self, filter: &Filter) -> Result<usize, Failure> {
        self.control()?.count_requests(filter.clone())
    }
}
