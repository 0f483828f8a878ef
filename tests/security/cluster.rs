//! Security between nodes, and for an operator's orders.

use kohort_client::Connection;
use kohort_tests::cluster::Roles::{Both, Broker};
use kohort_tests::cluster::{Cluster, Roles};
use kohort_tests::eventually;
use kohort_tests::records::Batch;
use kohort_tests::requests::{Topic, batches, create_topics, fetch, new_topic, produce};

use crate::fixture::*;
use crate::scram_users::{alter, upsertion};

/// A node's greeting and a request of its, which any node answers if it takes the sender for one.
const AS_A_NODE: &[u8] = b"\xffK\x01\x00\0\0\0\x06\x07\x02\0\0\0\0";

/// Its listener for clients has SASL_SSL.
fn cluster(site: &Site, roles: &[Roles], controller: &str, lines: &str) -> Cluster {
    let mut cluster = Cluster::new(BINARY, roles);
    let protocols = format!("listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:{controller}");
    let lines = format!(
        "{TLS}{SASL}{AUTHORIZER}super.users=User:alice\nkohort.shards=2\nkohort.cluster=true\n{protocols}\n{lines}"
    );
    site.settings(&lines).iter().for_each(|(name, value)| _ = cluster.set(name, value));
    cluster
}

async fn is_taken_for_a_node(site: &Site, address: &str, protocol: &str, lines: &str) -> bool {
    let opened = Connection::open_with(address, "test", &site.security(protocol, lines).unwrap()).await;
    let Ok(mut connection) = opened else { return false };
    connection.send_bytes(AS_A_NODE).await.is_ok() && connection.receive_frame().await.is_ok()
}

/// Asks each running node until the leader answers.
async fn at_leader<T>(site: &Site, cluster: &Cluster, ask: impl AsyncFn(Connection) -> Option<T>) -> T {
    let (lines, mut nodes) = (login("SCRAM-SHA-256", "alice", PASSWORD), cluster.running().into_iter().cycle());
    eventually("a leader", async || {
        ask(site.connect(&cluster.address(nodes.next()?), "SASL_SSL", &lines).await.ok()?).await
    })
    .await
}

#[tokio::test]
async fn a_cluster_with_mutual_tls_outlives_a_node_and_rebuilds_it() {
    let site = Site::new();
    let mut cluster = cluster(&site, &[Both; 3], "SSL", "listener.name.controller.ssl.client.auth=required");
    cluster.start_all();
    let (topic, value) = (Topic::named("orders"), vec![7; 700_000]);
    let mut admin = site.connect(&cluster.address(1), "SASL_SSL", &login("PLAIN", "alice", PASSWORD)).await.unwrap();
    assert_eq!(admin.call(7, &create_topics([new_topic("orders", 1, &[])])).await.unwrap().topics[0].error_code, 0);
    assert_eq!(alter(&mut admin, vec![upsertion("carol", "new")], &[]).await, [0]);
    let write = async |mut connection: Connection| {
        let reply = connection.call(9, &produce(&topic, [(0, Batch::of([&value]).encode())])).await.ok()?;
        Some(reply.responses[0].partition_responses[0].clone()).filter(|it| it.error_code == 0).map(|it| it.base_offset)
    };
    let mut offsets = vec![at_leader(&site, &cluster, &write).await];
    cluster.kill(1);
    offsets.push(at_leader(&site, &cluster, &write).await);
    cluster.wipe(1);
    cluster.start(&[1]);
    eventually("the stored user", async || {
        site.connect(&cluster.address(1), "SASL_SSL", &login("SCRAM-SHA-256", "carol", "new")).await.ok()
    })
    .await;
    for offset in offsets {
        let read = async |mut connection: Connection| {
            batches(&connection.call(12, &fetch(&topic, &[(0, offset)])).await.ok()?.responses[0].partitions[0])
                .into_iter()
                .next()
        };
        assert!(at_leader(&site, &cluster, read).await.records[0].value.as_deref() == Some(&value[..]));
    }

    let peer = cluster.peer_address(3);
    assert!(is_taken_for_a_node(&site, &peer, "SSL", "ssl.keystore.location=@broker.pem").await);
    for (protocol, lines) in [("PLAINTEXT", ""), ("SSL", ""), ("SSL", "ssl.keystore.location=@alice.pem")] {
        assert!(!is_taken_for_a_node(&site, &peer, protocol, lines).await, "{protocol} {lines}");
    }
    cluster.await_log(3, "refused \"User:CN=alice,O=Shop\"");
    assert!(!is_taken_for_a_node(&site, &cluster.address(3), "SASL_SSL", &login("PLAIN", "alice", PASSWORD)).await);
}

#[tokio::test]
async fn nobody_is_a_node_by_leaving_out_a_requested_certificate() {
    let site = Site::new();
    let mut cluster = cluster(&site, &[Both; 3], "SSL", "listener.name.controller.ssl.client.auth=requested");
    cluster.start_all();
    let peer = cluster.peer_address(1);
    assert!(is_taken_for_a_node(&site, &peer, "SSL", "ssl.keystore.location=@broker.pem").await);
    for lines in ["", "ssl.keystore.location=@alice.pem"] {
        assert!(!is_taken_for_a_node(&site, &peer, "SSL", lines).await, "{lines}");
    }

    for _ in 0..3 {
        assert!(site.connect(&peer, "PLAINTEXT", "").await.is_err());
    }
    cluster.await_log(1, "does not speak TLS");
    assert_eq!(cluster.log(1).matches("does not speak TLS").count(), 1);
}

#[tokio::test]
async fn nodes_log_in_with_sasl_and_so_do_operators() {
    let site = Site::new();
    let own = "sasl.mechanism.controller.protocol=SCRAM-SHA-512\n\
               listener.name.controller.scram-sha-512.sasl.jaas.config=M required username=node password=hush-n;";
    let mut cluster = cluster(&site, &[Both, Broker], "SASL_SSL", own);
    cluster.start_all();
    let is_node = async |lines: String| is_taken_for_a_node(&site, &cluster.peer_address(1), "SASL_SSL", &lines).await;
    assert!(is_node(login("SCRAM-SHA-512", "node", "hush-n")).await);
    assert!(!is_node(login("SCRAM-SHA-512", "node", "wrong")).await && !is_node(login("PLAIN", "bob", "hush-b")).await);
    assert!(!is_taken_for_a_node(&site, &cluster.peer_address(2), "PLAINTEXT", "").await);

    let file = |name, password| {
        let jaas = format!("sasl.jaas.config=a.PlainLoginModule required username=\"{name}\" password=\"{password}\";");
        site.file(
            name,
            &format!("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.truststore.location=@ca.crt\n{jaas}"),
        )
    };
    let (alice, bob, nobody) = (file("alice", PASSWORD), file("bob", "hush-b"), file("nobody", "x"));
    let backup = site.pki.path("backup");
    for (arguments, words) in [
        (&["status"][..], "--command-config"),
        (&["status", "--command-config", &nobody], "Invalid username or password"),
        (&["status", "--command-config", &bob], "ACL for Describe"),
        (&["remove-node", "2", "--command-config", &bob], "ACL for Describe"),
    ] {
        let output = cluster.try_command(2, arguments);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(words), "{arguments:?}: {said}");
    }
    let mut admin = site.connect(&cluster.address(2), "SASL_SSL", &login("PLAIN", "alice", PASSWORD)).await.unwrap();
    assert_eq!(admin.call(1, &describe_cluster_for("User:bob")).await.unwrap().results[0].error_code, 0);
    assert!(cluster.command(2, &["status", "--command-config", &bob]).contains("controller"));
    for (arguments, words) in [
        (&["remove-node", "2"][..], "ACL for Alter"),
        (&["backup", "--to", &(backup.clone() + "-bob")], "ACL for ClusterAction"),
    ] {
        let said = cluster.try_command(2, &[arguments, &["--command-config", &bob]].concat()).stderr;
        assert!(String::from_utf8_lossy(&said).contains(words), "{arguments:?}");
    }
    assert!(
        cluster.command(2, &["backup", "--to", &backup, "--command-config", &alice]).contains("The backup is whole")
    );

    // An operator needs the status most when there is no quorum.
    cluster.kill(1);
    cluster.kill(2);
    cluster.spawn(2);
    kohort_tests::wait_for("an answer", || {
        let output = cluster.try_command(2, &["status", "--command-config", &alice]);
        (output.status.success() || String::from_utf8_lossy(&output.stderr).contains("not joined")).then_some(())
    });
}

fn describe_cluster_for(principal: &str) -> kafka_protocol::messages::CreateAclsRequest {
    use kafka_protocol::messages::{CreateAclsRequest, create_acls_request::AclCreation};
    use kohort_client::text;
    let resource = AclCreation::default().with_resource_type(4).with_resource_name(text("kafka-cluster"));
    let acl = resource.with_resource_pattern_type(3).with_principal(text(principal)).with_host(text("*"));
    CreateAclsRequest::default().with_creations(vec![acl.with_operation(8).with_permission_type(3)])
}

#[test]
fn a_port_that_is_open_to_any_node_must_be_on_loopback() {
    let site = Site::new();
    for (roles, controller, listeners) in [
        (Both, "PLAINTEXT", "PLAINTEXT://127.0.0.1:0,CONTROLLER://:0"),
        (Both, "SSL", "PLAINTEXT://127.0.0.1:0,CONTROLLER://0.0.0.0:0"),
        (Broker, "PLAINTEXT", "PLAINTEXT://:0"),
    ] {
        let mut cluster = cluster(&site, &[roles, Both], controller, &format!("listeners={listeners}"));
        cluster.spawn(1);
        assert!(!cluster.await_exit(1).success());
        assert!(cluster.log(1).contains("could act as a node"), "{}", cluster.log(1));
        assert!(!cluster.data_dir(1).exists());
    }
    let broker = site.settings(&format!("{SASL}listeners=SASL_PLAINTEXT://127.0.0.1:0")).into_iter();
    broker.fold(kohort::Broker::builder(), |builder, (name, value)| builder.set(name, value)).nodes(2).start().unwrap();
}

/// What a node logs as it refuses to start with its port for nodes on every interface, and in plain text.
fn refusal_beyond_loopback(clients: &str, lines: &str) -> String {
    let site = Site::new();
    let lines = format!(
        "listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://:0\n\
         listener.security.protocol.map=PLAINTEXT:{clients},CONTROLLER:PLAINTEXT\n{lines}"
    );
    let mut cluster = cluster(&site, &[Both; 2], "PLAINTEXT", &lines);
    cluster.spawn(1);
    assert!(!cluster.await_exit(1).success());
    cluster.log(1)
}

#[test]
fn acls_need_a_guarded_port_for_nodes() {
    let log = refusal_beyond_loopback("PLAINTEXT", "");
    assert!(log.contains("User:ANONYMOUS is not in super.users"), "{log}");
}

#[test]
fn records_are_not_replicated_in_the_clear_where_tls_was_asked_for() {
    for (setting, value) in [("inter.broker.listener.name", "PLAINTEXT"), ("security.inter.broker.protocol", "SSL")] {
        let log = refusal_beyond_loopback("SSL", &format!("super.users=User:ANONYMOUS\n{setting}={value}"));
        assert!(log.contains(&format!("{setting} asks for TLS")), "{log}");
    }
}
