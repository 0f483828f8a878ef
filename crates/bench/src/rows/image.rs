//! The Docker image, built around the binary under test: its size, and how soon a cluster of it is healthy.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use crate::bench::Bench;
use crate::brokers::{Kind, output_of, scratch_dir};
use crate::figure::{Figure, Target, Unit};
use crate::wire;

const BASE: &str = "debian:bookworm-slim";

pub fn has_engine() -> bool {
    output_of(Command::new("docker").arg("info")).is_ok()
}

pub fn run(bench: &Bench<'_>) -> Result<Vec<Figure>> {
    let Kind::Kohort { binary } = &bench.peer.kind else { bail!("only Kohort has this image") };
    let (context, name) = (scratch_dir(bench.options)?, wire::unique_name());
    let dir = context.path();
    output_of(Command::new("cp").args(["-r", "docker"]).arg(dir)).context("run this row at the repository's root")?;
    fs::copy(binary, dir.join("kohort"))?;
    // Its own image and no published ports, so that it meets nothing else on this machine.
    let service = |id| format!("  kohort-{id}: {{ image: {name}, pull_policy: never, ports: !reset [] }}\n");
    fs::write(dir.join("apart.yaml"), format!("services:\n{}", [1, 2, 3].map(service).concat()))?;

    // Compose comes as a plugin or as a program of its own.
    let compose = if docker(dir, "compose version").is_ok() { "docker compose" } else { "docker-compose" };
    let compose = format!("{compose} -p {name} -f docker/compose-cluster.yaml -f apart.yaml");
    docker(dir, &format!("build -f docker/Dockerfile -t {name} --build-arg BINARY=kohort ."))?;
    let figures = measure(dir, &name, &compose);
    let stopped = output_in(dir, &format!("{compose} down --volumes"));
    let removed = docker(dir, &format!("image rm {name}"));
    figures.and_then(|figures| stopped.and(removed).map(|_| figures))
}

fn measure(dir: &Path, image: &str, compose: &str) -> Result<Vec<Figure>> {
    let megabytes = |image| {
        anyhow::Ok(docker(dir, &format!("image inspect -f {{{{.Size}}}} {image}"))?.trim().parse::<f64>()? / 1e6)
    };
    // A builder may keep the base to itself.
    let base_mb = megabytes(BASE).or_else(|_| docker(dir, &format!("pull {BASE}")).and_then(|_| megabytes(BASE)))?;
    let added_mb = megabytes(image)? - base_mb;

    output_in(dir, &format!("{compose} up --wait --no-build"))?;
    let healthy = Timestamp::now();
    let containers = output_in(dir, &format!("{compose} ps --quiet"))?;
    let starts = docker(dir, &format!("inspect -f {{{{.State.StartedAt}}}} {containers}"))?;
    let starts = starts.lines().map(str::parse).collect::<Result<Vec<Timestamp>, _>>()?;
    let time_ms = healthy.duration_since(starts.into_iter().max().context("no container started")?).as_millis_f64();
    Ok(vec![
        Figure::new("The image adds to its base", added_mb, Unit::Megabytes).target(Target::AtMost(30.0)),
        Figure::new("Three containers, from their start until `up --wait` returns", time_ms, Unit::Milliseconds)
            .target(Target::AtMost(3000.0)),
    ])
}

fn docker(dir: &Path, words: &str) -> Result<String> {
    output_in(dir, &format!("docker {words}"))
}

fn output_in(dir: &Path, command: &str) -> Result<String> {
    let words = Vec::from_iter(command.split_whitespace());
    output_of(Command::new(words[0]).args(&words[1..]).current_dir(dir))
}
