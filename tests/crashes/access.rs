//! ACLs across restarts and nodes, what HTTP shows under them, and what the log and the disk give away.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use kohort_tests::TestBroker;
use kohort_tests::http;
use kohort_tests::process::BrokerProcess;
use serde_json::{Value, json};

use crate::server::{BINARY, Server};
use crate::support::Op::*;
use crate::support::*;

fn secured() -> Server {
    let settings: Vec<_> = acl_settings().iter().map(|(key, value)| format!("{key}={value}")).collect();
    Server::start(&settings.iter().map(String::as_str).collect::<Vec<_>>())
}

fn log_in(bootstrap: &str, user: &str) -> Client {
    Client::secured(TestBroker::at(bootstrap), login(user))
}

/// It needs no login, so HTTP needs no certificate. Its callers may do anything until there are ACLs.
fn anonymous() -> Server {
    let authorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    Server::start(&[authorizer, "allow.everyone.if.no.acl.found=true"])
}

fn grant(client: &Client, acls: &[create_acls_request::AclCreation]) {
    let own = acls.iter().map(|acl| acl.clone().with_principal(text("User:ANONYMOUS")));
    assert_eq!(client.create_acls(own.collect()), vec![NONE; acls.len()]);
}

/// The status and the body.
fn get(server: &Server, path: &str) -> (u16, String) {
    http::get(&format!("{}{path}", server.process().url()), &[])
}

#[test]
fn acls_and_the_bounds_of_a_regex_outlive_a_crash() {
    let mut server = secured();
    let user = log_in(server.process().bootstrap(), "admin").user();
    let (group, shown, _hidden) =
        (user.admin.group(), user.admin.create("t1", 1, &[]), user.admin.create("t2", 1, &[]));
    user.set([allow(Describe, On::Topic("t2"))]);
    user.set([allow(Read, On::Group(&group.id)), allow(Describe, On::Topic("t1")), allow(Describe, On::Topic("t3"))]);
    let [member] = group.settled([user.consumer(&group, &[]).regex("t.")]);

    server.crash();
    let [admin, client] = ["admin", &user.name].map(|name| log_in(server.process().bootstrap(), name));
    assert_eq!(
        [client.metadata("t1").error_code, client.metadata("t2").error_code],
        [NONE, TOPIC_AUTHORIZATION_FAILED]
    );
    assert_eq!(admin.group_named(group.id.clone()).inspect().group_epoch, member.epoch);
    // The member has not been heard from since, and is still known by its principal.
    let (_, added) = (admin.create("t4", 1, &[]), admin.create("t3", 1, &[]));
    Consumer { client, ..member }.await_holding(&[(shown.id, 0), (added.id, 0)].into());
}

#[test]
fn a_change_is_in_force_on_every_node_when_it_is_answered() {
    let builder = kohort::Broker::builder().file(kohort_tests::BROKER_PROPERTIES).nodes(3).topic("t", 1);
    let cluster = acl_settings().into_iter().fold(builder, |it, (key, value)| it.set(key, value)).start().unwrap();
    let user = log_in(cluster.bootstrap_servers(), "admin").user();
    let errors = |nodes: &[Client]| nodes.iter().map(|node| node.metadata("t").error_code).collect::<Vec<_>>();
    let (admins, nodes) = (user.admin.on_each(), user.on_each());
    for admin in admins.iter().cycle().take(6) {
        let acl = allow(Read, On::Topic("t")).with_principal(text(user.principal()));
        admin.ask(&DeleteAclsRequest::default().with_filters(vec![any_acl()]));
        assert_eq!(errors(&nodes), [TOPIC_AUTHORIZATION_FAILED; 3]);
        assert_eq!(admin.create_acls(vec![acl]), [NONE]);
        assert_eq!(errors(&nodes), [NONE; 3]);
    }
    cluster.crash().unwrap();
    cluster.restart().unwrap();
    assert_eq!(errors(&log_in(cluster.bootstrap_servers(), &user.name).on_each()), [NONE; 3]);
}

#[test]
fn http_shows_no_more_than_the_protocol() {
    let server = anonymous();
    let admin = &server.client();
    let [open, hidden, gone] =
        ["open", "hidden-live", "hidden-gone"].map(|name| admin.create(name, 1, &[("retention.ms", "777777")]));
    let (mixed, private) = (admin.group_named("mixed".into()), admin.group_named("hidden-group".into()));
    for (topic, count) in [(&open, 2), (&hidden, 500)] {
        admin.write(topic, 0, &Batch::of(vec!["payload"; count]));
        assert_eq!([mixed.commit(topic, 0), private.commit(topic, 0)], [NONE; 2]);
    }
    let [mut one, mut other] = mixed.settled([mixed.consumer(&[&open]), mixed.consumer(&[&hidden, &gone])]);
    admin.delete(&gone);
    admin.grow(&hidden, 2);
    mixed.settle([&mut one, &mut other]);

    let paths = [
        "groups/mixed",
        "groups/mixed/history",
        "groups/none",
        "topics/open",
        "topics/open/records",
        "topics/none",
        "cluster",
    ];
    let statuses = || paths.map(|path| get(&server, &format!("/api/v1/{path}")).0);
    let pages =
        ["/api/v1/groups", "/api/v1/groups/mixed", "/api/v1/groups/mixed/history", "/api/v1/topics", "/metrics"];
    for path in pages {
        let all = get(&server, path).1;
        assert!(all.contains("hidden-"), "{path}: {all}");
    }
    // Any ACL closes its resources. Alter is for making more.
    let closing = [allow(Create, On::Topic("*")), allow(AlterConfigs, On::Group("*")), allow(Alter, On::Cluster)];
    grant(admin, &[&closing[..], &[deny(Describe, On::Cluster)]].concat());
    assert_eq!(statuses(), [403; 7]);
    grant(admin, &[allow(Describe, On::Group("mixed")), allow(Describe, On::Topic("open"))]);
    assert_eq!(statuses(), [200, 200, 403, 200, 403, 403, 403]);
    for path in pages {
        let some = get(&server, path).1;
        assert!(!some.contains("hidden-") && !some.contains(r#":"rebalance""#), "{path}: {some}");
        assert!(some.contains("open") || path.ends_with("history"), "{path}: {some}");
    }
    let json = |path: &str| serde_json::from_str::<Value>(&get(&server, &format!("/api/v1/{path}")).1).unwrap();
    let group = json("groups/mixed");
    assert_eq!(
        (&group["lag"], &group["findings"], &group["lag_samples"]),
        (&2.into(), &Value::Array(vec![]), &Value::Array(vec![]))
    );
    assert_eq!((&group["members"], &group["partitions"][0]["owners"]), (&json!([]), &json!([])));
    assert_eq!(json("groups?search=hidden")["total"], 0);
    let facts = || {
        let topic = json("topics/open");
        let has_disk = get(&server, "/metrics").1.contains("\nkohort_disk_size_bytes");
        [topic["configs"]["retention.ms"] == "777777", !topic["partitions"][0]["size_bytes"].is_null(), has_disk]
    };
    assert_eq!(facts(), [false; 3]);

    grant(admin, &[allow(Read, On::Topic("open")), allow(DescribeConfigs, On::Topic("open"))]);
    admin.ask(&DeleteAclsRequest::default().with_filters(vec![any_acl().with_permission_type(2)]));
    assert_eq!((statuses(), facts()), ([200, 200, 403, 200, 200, 403, 200], [true; 3]));
}

#[test]
fn a_classic_groups_history_keeps_its_rebalances_and_names_no_hidden_topic() {
    let server = anonymous();
    let admin = &server.client();
    let [open, live, gone] = ["open", "hidden-live", "hidden-gone"].map(|name| admin.create(name, 1, &[]));
    let group = admin.group_named("classic".into());
    let mut member = group.member().version(8);
    for (topics, reason) in [
        (&[&open][..], "it starts"),
        (&[&open, &live, &gone], "it wants hidden-gone too"),
        (&[&open, &live, &gone], "it is stuck on hidden-live-0"),
        (&[&open, &live, &gone], "it is stuck on open-0"),
    ] {
        member = member.metadata(subscription(&topics.iter().map(|topic| topic.name.as_str()).collect::<Vec<_>>()));
        member.request.reason = Some(text(reason));
        assert_eq!(member.join().error_code, NONE);
        let held = topics.iter().map(|topic| {
            consumer_protocol_assignment::TopicPartition::default()
                .with_topic(text(&topic.name))
                .with_partitions(vec![0])
        });
        let assignment = embedded(&ConsumerProtocolAssignment::default().with_assigned_partitions(held.collect()));
        assert_eq!(member.sync_with(&[(member.id(), assignment)]).error_code, NONE);
    }
    assert_eq!([member.commit(&gone, 0), member.commit(&live, 0)], [NONE; 2]);
    admin.delete(&gone);

    let history = || get(&server, "/api/v1/groups/classic/history").1;
    // Each rebalance's reason, and how many partitions it moved.
    let rebalances = || {
        let events = serde_json::from_str::<Value>(&history()).unwrap()["events"].as_array().unwrap().clone();
        let rebalances = events.iter().filter(|event| event["kind"] == "rebalance");
        sorted(rebalances.map(|event| format!("{} {}", event["reason"], event["moved"])))
    };
    until(true, || history().contains("offsets-deleted"));
    let [first, second, third, fourth] = [
        r#""it starts" 1"#,
        r#""it wants hidden-gone too" 2"#,
        r#""it is stuck on hidden-live-0" 0"#,
        r#""it is stuck on open-0" 0"#,
    ];
    assert_eq!(rebalances(), [third, fourth, first, second]);

    grant(admin, &[allow(Create, On::Topic("*")), allow(Describe, On::Topic("open"))]);
    assert_eq!(rebalances(), [fourth, first, "null 0", "null 0"]);
    for page in [history(), get(&server, "/api/v1/groups/classic").1] {
        assert!(
            page.contains(&member.id()) && !page.contains("hidden-") && !page.contains("offsets-deleted"),
            "{page}"
        );
    }
}

#[test]
fn a_topic_that_the_command_line_may_not_describe_is_not_called_missing() {
    let server = anonymous();
    let admin = &server.client();
    admin.create("hidden", 1, &[]);
    let group = admin.group_named("classic".into());
    let mut member = group.member().metadata(subscription(&["absent", "hidden"]));
    assert_eq!(member.join().error_code, NONE);
    let nothing = embedded(&ConsumerProtocolAssignment::default());
    assert_eq!(member.sync_with(&[(member.id(), nothing)]).error_code, NONE);
    let why = ["group", "why", "classic", "-b", server.process().bootstrap()];
    let ask = || String::from_utf8(Command::new(BINARY).args(why).output().unwrap().stdout).unwrap();
    let said = ask();
    assert!(said.contains("No such topic exists: absent."), "{said}");

    grant(admin, &[allow(Create, On::Topic("*"))]);
    let said = ask();
    assert!(said.contains("classic") && !said.contains("No such topic"), "{said}");
}

#[test]
fn denials_are_logged_once_and_escaped_and_secrets_never() {
    let mut server = secured();
    server
        .settings
        .extend(["kohort.log.level=trace", "ssl.key.password=hunter2", "ssl.key.pasword=hunter2"].map(String::from));
    let admin = log_in(server.restart().process().bootstrap(), "admin");
    let user = admin.user();
    for _ in 0..3 {
        assert_eq!(user.metadata("a\n\x1b[2Jb").error_code, TOPIC_AUTHORIZATION_FAILED);
    }
    let names: Vec<_> = (0..1_000).map(|number| number.to_string().repeat(100)).collect();
    user.ask(&metadata(&names.iter().map(String::as_str).collect::<Vec<_>>()));

    let mut shown = String::new();
    for key in ["listener.name.other.ssl.key.password", "ssl.key.password", "my.token", "sasl.jaas.config"] {
        shown += &format!("{:?}", admin.ask(&change_configs(BROKER, "1", &[(SET, key, "hunter2")])));
    }
    let mut everything = describe_configs(BROKER, "1", &[]).with_include_synonyms(true);
    everything.resources[0].configuration_keys = None;
    shown += &format!("{:?}", admin.ask(&everything));
    server.stop();
    let log = server.log();
    let line = format!(
        r#"denied Metadata to "User:{}" from 127.0.0.1: it needs Describe on Topic "a\n\u{{1b}}[2Jb""#,
        user.name
    );
    assert_eq!((log.matches(&line).count(), log.matches("denied Metadata").count()), (1, 100), "{log}");
    for text in [log, shown] {
        assert!(!text.contains("hunter2") && !text.contains(&format!("\"{PASSWORD}")), "{text}");
    }
}

#[test]
fn a_mistyped_secret_is_not_repeated() {
    for arguments in [["--override", "ssl.key.password:hunter2"], ["file", "ssl.key.password=hunter2"]] {
        let message = crate::server::refusal(Command::new(BINARY).arg("serve").args(arguments));
        assert!(message.contains("ssl.key.password") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn control_is_for_super_users() {
    let mut server = anonymous();
    grant(&server.client(), &[allow(All, On::Cluster)]);
    server.kill();
    for (super_user, status) in [("User:other", 403), ("User:ANONYMOUS", 200)] {
        let setting = format!("super.users={super_user}");
        let process = BrokerProcess::start(server.command().args(["--control", "--override", &setting]));
        for (name, body) in [("requests", json!({})), ("reset", json!({})), ("stop-node", json!({ "node": 1 }))] {
            let request = http::agent().post(format!("{}/api/v1/control/{name}", process.url()));
            let reply = request.send_json(body).unwrap();
            assert_eq!(reply.status().as_u16(), status, "{name}");
        }
    }
}

fn assert_private(path: &Path) {
    let mode = path.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0, "{} has mode {mode:o}", path.display());
    path.read_dir().into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
}

#[test]
fn data_and_backups_are_private_whatever_the_umask() {
    let root = tempfile::TempDir::new().unwrap();
    let [data, backup, temporary] = ["data", "backup", "tmp"].map(|name| root.path().join(name));
    let kohort = |arguments: &[&str]| {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"umask 0; mkdir -p tmp; exec "$0" "$@""#, BINARY]).args(arguments);
        shell.env_clear().env("TMPDIR", &temporary).current_dir(root.path()).stderr(std::process::Stdio::null());
        shell
    };
    let cluster = BrokerProcess::start(&mut kohort(&["serve", "--port", "0", "--nodes", "3", "--data-dir", "data"]));
    let _ephemeral = BrokerProcess::start(&mut kohort(&["serve", "--port", "0", "--ephemeral"]));
    let client = crate::server::client_of(&cluster);
    client.write(&client.topic(1), 0, &Batch::of(["a"]));
    assert!(
        kohort(&["cluster", "backup", "--to", "backup", "--bootstrap-server", client.address()])
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(cluster.terminate().success());
    assert_private(&backup);
    assert_private(&only(temporary.read_dir().unwrap().collect()).unwrap().path());
    assert_private(&data);

    // An empty directory that was made for it.
    let made = root.path().join("made");
    std::fs::create_dir(&made).unwrap();
    std::fs::set_permissions(&made, PermissionsExt::from_mode(0o755)).unwrap();
    assert!(BrokerProcess::start(&mut kohort(&["serve", "--port", "0", "--data-dir", "made"])).terminate().success());
    assert_private(&made);
}
