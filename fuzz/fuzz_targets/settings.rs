//! Properties files, variables, topic and broker configs, JAAS, and the rules that map certificates to users.
#![no_main]

#[allow(dead_code)]
#[path = "../../crates/security/src/tls/names.rs"]
mod names;

use std::sync::LazyLock;

use kohort_fuzz::sow;
use kohort_security::{Config, sasl};
use kohort_settings::{Overrides, Resource, Settings, Sources};
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
static DEFAULTS: LazyLock<Settings> = LazyLock::new(|| Sources::new().load().unwrap());

const SEEDS: [&str; 10] = [
    "0\u{feff}# note\r\nnode.id = 1\r\nlog.retention.hours:1\\\n  2\nkohort.topics=a:3,b\nsuper.users=User:\\u0061;User:b",
    "0node.id=1\nprocess.roles=broker,controller\ncontroller.quorum.voters=1@a:1,2@[::1]:2\ncontroller.listener.names=C\n\
     listeners=A://:3,C://a:1\nadvertised.listeners=A://a:3\nlistener.security.protocol.map=A:SSL,C:PLAINTEXT",
    "0broker.id=1\nzookeeper.connect=a:1\nmax.connections.per.ip.overrides=127.0.0.1:5,[::1]:6\nlog.dirs=a",
    "1KAFKA_NUM_PARTITIONS=6\nKAFKA_LISTENERS=PLAINTEXT://:1\nKAFKA_CFG_LOG_RETENTION_MS=-1\nKOHORT_FSYNC=false",
    "2retention.ms=1\ncleanup.policy=compact,delete\nmin.cleanable.dirty.ratio=0.5\ncompression.type=zstd",
    "3max.connections=5\nlog.retention.ms=7\nmax.connections.per.ip.overrides=a:1",
    "4a.PlainLoginModule required username=\"a\" /* note */ password='b\\n' user_a=\"b\"; // note",
    "5KafkaServer { a.PlainLoginModule required user_a=\"b\"; ScramLoginModule optional; };\nClient { b required; };",
    "6RULE:^CN=(.*?),OU=a\\/b.*$/$1@${1}\\$/L, RULE:^(?<n>.*)$/${n}/U,DEFAULT\nCN=Alice,OU=a/b",
    "6DEFAULT\nCN=a",
];

libfuzzer_sys::fuzz_target!(init: sow("settings", SEEDS.map(Vec::from)), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let Some((mode, bytes)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(bytes);
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let file = || std::fs::write(FILE.path(), bytes).map(|()| FILE.path().to_str().unwrap()).unwrap();
    match mode % 8 {
        0 => load(Sources::new().file(file())),
        1 => load(Sources::new().variables(pairs)),
        2 => {
            if let Ok(overrides) = DEFAULTS.replace(Resource::Topic, pairs.map(|(name, value)| (name, Some(value)))) {
                DEFAULTS.topic_config(&overrides);
            }
        }
        3 => {
            if let Ok(overrides) = DEFAULTS.replace(Resource::Broker, pairs.map(|(name, value)| (name, Some(value)))) {
                DEFAULTS.with_broker_overrides(&overrides, &Overrides::default());
            }
        }
        4 => jaas("sasl.jaas.config", &text),
        5 => jaas("java.security.auth.login.config", file()),
        _ => {
            let (rules, name) = text.split_once('\n').unwrap_or((&text, "CN=a"));
            names::Rules::parse(Some(rules)).map(|rules| rules.apply(name)).ok();
        }
    }
}

fn load(sources: Sources) {
    match sources.load() {
        Ok(settings) => _ = (settings.topic_config(&Overrides::default()), settings.super_users()),
        Err(problem) => assert!(!problem.to_string().is_empty()),
    }
}

fn jaas(name: &str, value: &str) {
    sasl::Server::new(&Config::default().with([("sasl.enabled.mechanisms", "PLAIN"), (name, value)]), "A").ok();
}
