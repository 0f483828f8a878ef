//! Handshakes, principals, reloading, and records through TLS.

use kohort_tests::records::Batch;
use kohort_tests::requests::{Topic, batches, fetch, produce};
use kohort_tests::{eventually, unique};

use crate::fixture::*;
use crate::pki::NEW_KEY;

const ALICE: &str = "ssl.keystore.location=@alice.pem\n";

#[tokio::test]
async fn a_certificate_is_required_requested_or_ignored() {
    let site = Site::new();
    for version in ["TLSv1.3", "TLSv1.2"] {
        for (client_auth, admits_anyone, knows_alice) in
            [("required", false, true), ("Requested", true, true), ("none", true, false)]
        {
            let lines = format!("ssl.enabled.protocols={version}\nlistener.name.ssl.ssl.client.auth={client_auth}");
            let broker = site.broker("SSL", &format!("{AUTHORIZER}super.users=User:CN=alice,O=Shop\n{lines}"));
            let address = broker.bootstrap_servers();
            assert_eq!(is_super_user(&mut site.connect(address, "SSL", ALICE).await.unwrap()).await, knows_alice);
            assert_eq!(site.connect(address, "SSL", "").await.is_ok(), admits_anyone);
        }
    }
}

#[tokio::test]
async fn a_certificate_that_is_foreign_expired_or_for_another_use_is_refused() {
    let (site, foreign) = (Site::new(), Pki::new());
    site.pki.issue("expired", "/CN=alice", "-days 0");
    site.pki.write("server-only", "extendedKeyUsage=serverAuth");
    site.pki.issue("server", "/CN=alice", "-extfile server-only");
    // With no extensions, OpenSSL before 3.2 makes version 1.
    let first_version = "openssl x509 -req -in alice.csr -CA ca.crt -CAkey ca.key";
    foreign.run(&format!("{first_version} | cat - alice.key >v1.pem"));
    site.pki.run(&format!(
        "{first_version} | cat - alice.key >v1.pem; {first_version} -days 0 | cat - alice.key >old-v1.pem"
    ));
    site.pki.run(&format!("openssl req -x509 {NEW_KEY} -subj /CN=alice -keyout self.key | cat - self.key >self.pem"));
    // Waiting for the alert makes sure that it is what the client reads.
    let broker = site.broker("SSL", "ssl.client.auth=required\nconnection.failed.authentication.delay.ms=100");
    let connect = async |path: &str| {
        site.connect(broker.bootstrap_servers(), "SSL", &format!("ssl.keystore.location={path}")).await
    };
    connect("@v1.pem").await.unwrap();
    for path in [&foreign.path("alice.pem"), &foreign.path("v1.pem"), "@server.pem", "@self.pem"] {
        assert!(connect(path).await.is_err(), "{path}");
    }
    for path in ["@expired.pem", "@old-v1.pem"] {
        eventually("it to expire", async || {
            connect(path).await.err().filter(|error| error.to_string().contains("Expired"))
        })
        .await;
    }
}

#[tokio::test]
async fn a_trusted_certificate_that_is_no_authority_cannot_vouch_for_another() {
    let site = Site::new();
    let sign = "openssl x509 -req -in broker.csr -CA alice.crt -CAkey alice.key";
    site.pki.run(&format!("{sign} | cat - broker.key >v1.pem; {sign} -extfile hosts | cat - broker.key >v3.pem"));
    let broker = site.broker("SSL", "ssl.client.auth=required\nssl.truststore.location=@alice.crt");
    for name in ["alice", "v1", "v3", "broker"] {
        let lines = format!("ssl.keystore.location=@{name}.pem");
        assert_eq!(site.connect(broker.bootstrap_servers(), "SSL", &lines).await.is_ok(), name == "alice", "{name}");
    }
}

#[tokio::test]
async fn the_principal_is_the_subject_as_java_writes_it_or_what_a_rule_makes_of_it() {
    let site = Site::new();
    site.pki.issue("odd", "/C=DE/DC=shop/O=Müller, Söhne/OU=#1/CN=a=b /emailAddress=a@b", "");
    let odd = r"1.2.840.113549.1.9.1=#1603614062,CN=a\=b\ ,OU=\#1,O=Müller\, Söhne,DC=shop,C=DE";
    let rules = "ssl.principal.mapping.rules=RULE:^CN=(.*?),O=Shop$/$1/U";
    for (client, principal, rules) in [("odd", odd, ""), ("alice", "ALICE", rules)] {
        let broker =
            site.broker("SSL", &format!("{AUTHORIZER}super.users=User:{principal}\nssl.client.auth=required\n{rules}"));
        let connect = async |name| {
            site.connect(broker.bootstrap_servers(), "SSL", &format!("ssl.keystore.location=@{name}.pem")).await
        };
        assert!(is_super_user(&mut connect(client).await.unwrap()).await);
        assert_eq!(connect("broker").await.is_ok(), rules.is_empty());
    }
}

#[tokio::test]
async fn the_client_checks_the_brokers_issuer_and_name() {
    let (site, foreign) = (Site::new(), Pki::new());
    site.pki.write("elsewhere", "subjectAltName=DNS:elsewhere");
    site.pki.issue("misnamed", "/CN=localhost", "-extfile elsewhere");
    site.pki.write("nameless", "basicConstraints=CA:FALSE");
    site.pki.issue("bare", "/CN=localhost", "-extfile nameless");
    let distrust = format!("ssl.truststore.location={}\n", foreign.path("ca.crt"));
    for (certificate, lines, refusal) in [
        ("broker", distrust.as_str(), Some("invalid peer certificate")),
        ("broker", &format!("{distrust}enable.ssl.certificate.verification=false"), None),
        ("misnamed", "", Some("not valid for name")),
        ("misnamed", "ssl.endpoint.identification.algorithm=", None),
        ("bare", "", None),
    ] {
        let broker = site.broker("SSL", &format!("ssl.keystore.location=@{certificate}.pem"));
        let address = broker.bootstrap_servers().replace("127.0.0.1", "localhost");
        match refusal {
            Some(refusal) => assert!(site.denial(&address, "SSL", lines).await.contains(refusal), "{certificate}"),
            None => drop(site.connect(&address, "SSL", lines).await.unwrap()),
        }
    }
    let broker = site.broker("SSL", "connection.failed.authentication.delay.ms=0");
    assert!(site.connect(broker.bootstrap_servers(), "PLAINTEXT", "").await.is_err());
}

#[tokio::test]
async fn stores_are_read_again_when_they_change_and_a_broken_one_changes_nothing() {
    let (site, next) = (Site::new(), Pki::new());
    site.pki.run("cp ca.crt trusted.crt");
    let broker = site.broker("SSL", "ssl.client.auth=required\nssl.truststore.location=@trusted.crt");
    let address = broker.bootstrap_servers();
    let newer =
        format!("ssl.keystore.location={}\nssl.truststore.location={}", next.path("alice.pem"), next.path("ca.crt"));
    let mut established = site.connect(address, "SSL", ALICE).await.unwrap();

    site.pki.write("broker.pem", next.read("broker.key"));
    site.connect(address, "SSL", ALICE).await.unwrap();

    site.pki.write("broker.pem", next.read("broker.pem"));
    assert!(site.connect(address, "SSL", &newer).await.is_err());
    site.pki.write("trusted.crt", next.read("ca.crt"));
    site.connect(address, "SSL", &newer).await.unwrap();
    site.denial(address, "SSL", ALICE).await;
    assert!(is_open(&mut established).await);
}

#[tokio::test]
async fn records_of_every_size_come_back_whole_to_a_reader_that_falls_behind() {
    let site = Site::new();
    let broker = site.broker("SSL", "num.partitions=3");
    let mut connection = site.connect(broker.bootstrap_servers(), "SSL", "").await.unwrap();
    let topic = Topic::named(unique("topic"));
    let creation = kohort_tests::requests::metadata(&[&topic.name]).with_allow_auto_topic_creation(true);
    connection.call(12, &creation).await.unwrap();
    let (mut random, mut sent) = (fastrand::Rng::with_seed(1), [Vec::new(), Vec::new(), Vec::new()]);
    for (turn, bytes) in [0, 1, 16_384, 131_072, 900_000, 70, 300_000, 1_000_000, 999_999, 5].into_iter().enumerate() {
        let mut value = vec![0; bytes];
        random.fill(&mut value);
        let request = produce(&topic, [(turn as i32 % 3, Batch::of([&value]).encode())]);
        assert_eq!(connection.call(9, &request).await.unwrap().responses[0].partition_responses[0].error_code, 0);
        sent[turn % 3].push(value);
    }
    let mut request = fetch(&topic, &[(0, 0), (1, 0), (2, 0)]).with_max_bytes(i32::MAX);
    request.topics[0].partitions.iter_mut().for_each(|partition| partition.partition_max_bytes = i32::MAX);
    // More than the sockets can hold.
    for _ in 0..6 {
        connection.send(12, &request).await.unwrap();
    }
    for _ in 0..6 {
        let reply = connection.receive::<kafka_protocol::messages::FetchRequest>().await.unwrap();
        let values =
            |partition| batches(partition).into_iter().map(|batch| batch.records[0].value.clone().unwrap().to_vec());
        assert!(
            reply.responses[0]
                .partitions
                .iter()
                .map(|partition| values(partition).collect::<Vec<_>>())
                .eq(sent.clone())
        );
    }
}
