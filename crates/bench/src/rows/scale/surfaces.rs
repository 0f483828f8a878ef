//! Kohort's commands, and the HTTP routes behind its pages. Kafka has none of them.

use std::io;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::world::World;
use crate::brokers::Kind;

impl World<'_, '_> {
    /// Each `{}` in `path` stands for `item`.
    pub async fn get(&mut self, path: &str, item: &str) -> Result<()> {
        self.request(path, item, true).await
    }

    /// For what a second request would find ready, or what takes too long to repeat.
    pub async fn get_once(&mut self, path: &str) -> Result<()> {
        self.request(path, "", false).await
    }

    async fn request(&mut self, path: &str, item: &str, is_repeated: bool) -> Result<()> {
        let url = format!("http://{}{}", self.http_address, path.replace("{}", item));
        let read = move || {
            let bytes = io::copy(&mut ureq::get(&url).call()?.into_body().into_reader(), &mut io::sink())?;
            ensure!(bytes > 0, "the reply is empty");
            Ok(())
        };
        self.repeat(&format!("`GET {path}`"), is_repeated, item, read).await
    }

    /// Runs a command that changes nothing. Each `{}` in `words` stands for `item`, and `{broker}` for the address.
    pub async fn look(&mut self, words: &str, item: &str) -> Result<()> {
        self.command(words, item, true).await
    }

    pub async fn change(&mut self, words: &str, item: &str) -> Result<()> {
        self.command(words, item, false).await
    }

    async fn command(&mut self, words: &str, item: &str, is_repeated: bool) -> Result<()> {
        let Kind::Kohort { binary } = &self.bench.peer.kind else { bail!("only Kohort has commands") };
        let (binary, address) = (binary.clone(), self.bench.address().to_owned());
        let (line, url) = (words.replace("{}", item).replace("{broker}", &address), self.http_address.clone());
        let run = move || {
            let mut command = Command::new(&binary);
            command.args(line.split(' ')).env("KOHORT_BOOTSTRAP", &address).env("KOHORT_URL", format!("http://{url}"));
            let output = command.stdin(Stdio::null()).stdout(Stdio::null()).output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            Ok(())
        };
        self.repeat(&format!("`kohort {words}`"), is_repeated, item, run).await
    }

    async fn repeat(
        &mut self,
        name: &str,
        is_repeated: bool,
        item: &str,
        work: impl Fn() -> Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        // An item's name ends in a number, which differs between the worlds.
        let stem = item.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '-');
        let stem = if stem.is_empty() { "N" } else { stem };
        let (name, started) = (name.replace("{}", stem).replace("{broker}", "BROKER"), Instant::now());
        for runs in 1.. {
            let start = self.begin();
            tokio::task::spawn_blocking(work.clone()).await?.with_context(|| name.clone())?;
            self.end(start, &name);
            if !is_repeated || !self.may_repeat(runs, started) {
                break;
            }
        }
        Ok(())
    }

    pub async fn look_at_group(&mut self, group: &str) -> Result<()> {
        self.get("/api/v1/groups/{}", group).await?;
        self.get("/api/v1/groups/{}/history", group).await?;
        for words in ["group describe {}", "group describe {} -b {broker}", "group why {}", "group history {}"] {
            self.look(words, group).await?;
        }
        self.look("kafka kafka-consumer-groups --bootstrap-server {broker} --describe --group {}", group).await
    }

    pub async fn look_at_topic(&mut self, topic: &str) -> Result<()> {
        self.get("/api/v1/topics/{}", topic).await?;
        self.get("/api/v1/topics/{}/records", topic).await?;
        self.look("topic describe {}", topic).await?;
        self.look("consume {} --until-end", topic).await?;
        self.look("produce {}", topic).await?;
        self.look("kafka kafka-topics --bootstrap-server {broker} --describe --topic {}", topic).await
    }
}
