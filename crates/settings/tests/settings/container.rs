//! The variables and mounts of compose files that were written for Kafka's images.

use std::fs;

use kohort_settings::{Problem, Settings, Sources, keys};
use tempfile::TempDir;

use crate::listeners::show;
use crate::{assert_mentions, overrides};

/// A container's files.
struct Root(TempDir);

impl Root {
    fn with(files: &[(&str, &str)]) -> Self {
        let root = TempDir::new().unwrap();
        for (path, text) in files {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        Self(root)
    }

    fn load<'a>(&self, variables: impl IntoIterator<Item = (&'a str, &'a str)> + Clone) -> Result<Settings, Problem> {
        let other =
            |name: &str| variables.clone().into_iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        Sources::new().variables(variables.clone()).in_container(self.0.path(), other)?.load()
    }
}

/// `NAME=value`, with white space between them.
fn pairs(text: &str) -> Vec<(&str, &str)> {
    text.split_whitespace().map(|pair| pair.split_once('=').unwrap()).collect()
}

#[track_caller]
pub fn start(variables: &str) -> Settings {
    let settings = Root::with(&[]).load(pairs(variables)).unwrap();
    assert_eq!(settings.warnings(), []);
    settings
}

#[track_caller]
fn listeners(variables: &str) -> Vec<String> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let shown = |listener| show(listener).replace(&format!("as {host}:"), "as HOST:");
    start(variables).listeners().iter().map(shown).collect()
}

#[test]
fn with_no_variables_it_is_apaches_single_node() {
    assert_eq!(start("").listeners().iter().map(show).collect::<Vec<_>>(), ["PLAINTEXT *:9092 as localhost:9092"]);
    assert_eq!(start("").get(keys::CLUSTER_ID).unwrap(), "5L6g3nShT-eMCtK--X86sw");
    assert_eq!(start("").get(keys::NODE_ID), 1);
    assert!(start("").data_dir().ends_with("var/lib/kafka/data"));
}

#[test]
fn listeners_follow_each_images_variables() {
    for (variables, expected) in [
        ("KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://broker:29092", "*:29092 as broker:29092"),
        ("KAFKA_LISTENERS=PLAINTEXT://:19092 KAFKA_ADVERTISED_LISTENERS=", "*:19092 as HOST:19092"),
        ("KAFKA_ADVERTISED_HOST_NAME=10.0.0.7", "*:9092 as 10.0.0.7:9092"),
        ("KAFKA_ADVERTISED_HOST_NAME=a KAFKA_PORT=9094", "*:9094 as a:9094"),
        ("KAFKA_ADVERTISED_HOST_NAME=a KAFKA_ADVERTISED_PORT=19092", "*:9092 as a:19092"),
        ("KAFKA_ADVERTISED_HOST_NAME=a KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://b:9092", "*:9092 as b:9092"),
        ("ALLOW_PLAINTEXT_LISTENER=yes", "*:9092 as HOST:9092"),
        ("KAFKA_CFG_ZOOKEEPER_CONNECT=zookeeper:2181 KAFKA_ENABLE_KRAFT=no", "*:9092 as HOST:9092"),
        ("KAFKA_CFG_ADVERTISED_LISTENERS=PLAINTEXT://a:1 KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://b:2", "*:1 as a:1"),
        ("KAFKA_CFG_LISTENERS=PLAINTEXT://:9092,CONTROLLER://:9093", "*:9092 as HOST:9092"),
        (
            "KAFKA_ADVERTISED_HOST_NAME=a KAFKA_PORT=tcp://10.0.0.1:9092 KAFKA_PORT_9092_TCP_PROTO=tcp KAFKA_SERVICE_HOST=b",
            "*:9092 as a:9092",
        ),
    ] {
        assert_eq!(listeners(variables), [format!("PLAINTEXT {expected}")], "{variables}");
    }
    assert_mentions(Root::with(&[]).load([("KAFKA_PORT", "92o2")]).unwrap_err(), &["92o2", "KAFKA_PORT"]);
}

#[test]
fn voters_are_enough_to_make_a_cluster() {
    let voters = "KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=1@a:9093,10@b:9094,2@c:9095";
    let shape = |variables: &str| {
        let settings = start(&format!("{voters} {variables}"));
        let controller = settings.cluster().unwrap().controller_listener.as_ref().map(show);
        (settings.listeners().len(), controller)
    };
    assert_eq!(shape("KAFKA_CFG_NODE_ID=10"), (1, Some("CONTROLLER *:9094 as b:9094".to_owned())));
    assert_eq!(shape("KAFKA_BROKER_ID=7"), (1, None));
    assert_eq!(
        shape("KAFKA_NODE_ID=1 KAFKA_PROCESS_ROLES=controller"),
        (0, Some("CONTROLLER *:9093 as a:9093".into()))
    );

    let is_alone = |more| start(&format!("KAFKA_CONTROLLER_QUORUM_VOTERS=1@a:9093 {more}")).cluster().unwrap().is_alone;
    assert!(is_alone("KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1"));
    assert!(!is_alone("KAFKA_DEFAULT_REPLICATION_FACTOR=3"));
}

#[test]
fn a_mounted_file_lies_between_the_defaults_and_the_variables() {
    let file =
        "\u{feff}num.partitions=4\r\nbroker.rack=a\r\nadvertised.listeners=PLAINTEXT://broker:19092\r\nlog.dir=/x";
    for path in ["mnt/shared/config/server.properties", "bitnami/kafka/config/server.properties"] {
        let root = Root::with(&[("etc/kafka/kafka.properties", ""), (path, file)]);
        let settings = root.load([("KAFKA_BROKER_RACK", "b"), ("CLUSTER_ID", "mine")]).unwrap();
        assert_eq!((settings.get(keys::NUM_PARTITIONS), settings.get(keys::BROKER_RACK).unwrap()), (4, "b".into()));
        assert_eq!(show(&settings.listeners()[0]), "PLAINTEXT *:19092 as broker:19092");
        assert_eq!(settings.data_dir().to_str(), Some("/x"));
        assert_eq!(settings.get(keys::CLUSTER_ID).unwrap(), "mine");
    }
}

#[test]
fn data_goes_where_the_file_mounts_a_volume() {
    let own =
        format!("7 1 8:1 /var/lib/docker/volumes/{}/_data /var/lib/kafka/data rw - ext4 /dev/a rw", "0f".repeat(32));
    let data_dir = |mounts: &[(&str, &str)]| {
        let line = |(point, mode): &(_, _)| format!("\n8 1 8:1 /volumes/app_data/_data {point} {mode},relatime - ext4");
        let root =
            Root::with(&[("proc/self/mountinfo", &(own.clone() + &mounts.iter().map(line).collect::<String>()))]);
        root.load([]).unwrap().data_dir().strip_prefix(root.0.path()).unwrap().to_str().unwrap().to_owned()
    };
    assert_eq!(data_dir(&[("/bitnami", "rw")]), "bitnami/kafka/data");
    assert_eq!(data_dir(&[("/bitnami/kafka", "rw")]), "bitnami/kafka/data");
    assert_eq!(data_dir(&[("/kafka", "rw")]), "kafka/kohort");
    assert_eq!(data_dir(&[("/tmp/kraft-combined-logs", "rw")]), "tmp/kraft-combined-logs");
    assert_eq!(data_dir(&[("/kafka", "rw"), ("/var/lib/kafka/data", "rw")]), "var/lib/kafka/data");
    assert_eq!(data_dir(&[("/tmp", "rw"), ("/bitnami/kafka/config", "rw"), ("/kafka", "ro")]), "var/lib/kafka/data");
}

#[test]
fn topics_come_from_both_variables() {
    let topics = |variables: &[(&str, &str)]| {
        let settings = Root::with(&[]).load(variables.iter().copied())?;
        let topics = settings.declared_topics().iter();
        Ok::<Vec<_>, Problem>(
            topics.map(|topic| (topic.name.clone(), topic.partitions, topic.overrides.clone())).collect(),
        )
    };
    let topic = |name: &str, count, policy: Option<&str>| {
        (name.to_owned(), count, policy.map_or(overrides([]), |policy| overrides([("cleanup.policy", policy)])))
    };
    assert_eq!(
        topics(&[("KAFKA_CREATE_TOPICS", "a:2:1, b:1:1:compact,"), ("KOHORT_TOPICS", "c : 6\r\nd\n")]).unwrap(),
        [topic("a", 2, None), topic("b", 1, Some("compact")), topic("c", 6, None), topic("d", 1, None)]
    );
    assert_eq!(
        topics(&[("KAFKA_CREATE_TOPICS", "a:2:1:compact,delete b:1:1"), ("KAFKA_CREATE_TOPICS_SEPARATOR", " ")])
            .unwrap(),
        [topic("a", 2, Some("compact,delete")), topic("b", 1, None)]
    );
    assert_eq!(topics(&[("KOHORT_TOPICS", ""), ("KOHORT_BINARY", "x")]).unwrap(), []);
    for wrong in ["a:0", "a:six", ":1", "a:1:1:tidy", "a:1 b:2"] {
        assert_mentions(topics(&[("KOHORT_TOPICS", wrong)]).unwrap_err(), &[wrong, "orders:6", "KOHORT_TOPICS"]);
    }
}

#[test]
fn stores_and_their_passwords_come_from_the_images_directories() {
    let security = |root: &Root, variables: &str| {
        let variables = format!("KAFKA_ADVERTISED_LISTENERS=SSL://localhost:9093 {variables}");
        let settings = root.load(pairs(&variables)).unwrap();
        let shown = settings.security().map(|(name, value)| format!("{name}={value}\n"));
        shown.collect::<String>().replace(root.0.path().to_str().unwrap(), "")
    };
    let root = Root::with(&[("etc/kafka/secrets/store", "\u{feff}a b\r\n"), ("etc/kafka/secrets/key", "c")]);
    assert_eq!(
        security(
            &root,
            "KAFKA_SSL_KEYSTORE_FILENAME=a.jks KAFKA_SSL_KEYSTORE_CREDENTIALS=store KAFKA_SSL_KEY_CREDENTIALS=key"
        ),
        "ssl.key.password=c\nssl.keystore.location=/etc/kafka/secrets/a.jks\nssl.keystore.password=a b\n"
    );
    assert_eq!(security(&root, "KAFKA_TLS_CLIENT_AUTH=required"), "ssl.client.auth=required\n");
    let root = Root::with(&[("opt/bitnami/kafka/config/certs/kafka.keystore.jks", "")]);
    assert_mentions(
        security(&root, "KAFKA_CERTIFICATE_PASSWORD=p KAFKA_TLS_SSL_CLIENT_AUTH=none"),
        &[
            "listener.name.ssl.ssl.client.auth=none\nssl.client.auth=required\n",
            "ssl.keystore.password=p\n",
            "ssl.truststore.location=/opt/bitnami/kafka/config/certs/kafka.truststore.jks\n",
        ],
    );
}

#[test]
fn the_variable_of_a_missing_secret_is_named_unless_no_listener_needs_it() {
    let credentials = "KAFKA_SSL_KEYSTORE_CREDENTIALS=hunter2";
    start(credentials);
    let secured = format!("{credentials} KAFKA_ADVERTISED_LISTENERS=SSL://localhost:9093");
    let problem = Root::with(&[]).load(pairs(&secured)).unwrap_err();
    assert!(!problem.to_string().contains("hunter2"), "{problem}");
    assert_mentions(problem, &["etc/kafka/secrets", "KAFKA_SSL_KEYSTORE_CREDENTIALS"]);
    let problem = Root::with(&[]).load(pairs("KAFKA_CLIENT_USERS=a,b KAFKA_CLIENT_PASSWORDS=hunter2")).unwrap_err();
    assert_eq!(problem.to_string(), "There are 2 users and 1 passwords (variable KAFKA_CLIENT_PASSWORDS)");
}

#[test]
fn a_bracket_in_a_password_does_not_end_its_scram_user() {
    let settings = start("KAFKA_CFG_LISTENERS=SASL_PLAINTEXT://:9092 KAFKA_CLIENT_USERS=a KAFKA_CLIENT_PASSWORDS=x]y");
    let (_, users) = settings.security().find(|(name, _)| *name == "kohort.add.scram").unwrap();
    assert_eq!(users, r#"SCRAM-SHA-256=[name=a,password="x]y"],SCRAM-SHA-512=[name=a,password="x]y"]"#);
}
