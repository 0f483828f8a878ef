//! The commands that are clients, with `--command-config`.

use std::process::Command;

use kohort_tests::process::BrokerProcess;
use serde_json::json;

use crate::fixture::*;
use crate::starts::serve;

#[test]
fn one_file_logs_in_over_kafkas_protocol_and_over_https() {
    let site = Site::new();
    let broker = BrokerProcess::start(&mut serve(&site, &format!("listeners=SASL_SSL://127.0.0.1:0\n{TLS}{SASL}")));
    let kafka = format!("--bootstrap-server {}", broker.bootstrap());
    let https = format!("--url https://{}", broker.url().split_once("://").unwrap().1);
    let run = |line: &str, settings: &str| {
        let file =
            site.file("client", &format!("security.protocol=SASL_SSL\nssl.truststore.location=@ca.crt\n{settings}"));
        let output = Command::new(BINARY).args(line.split(' ')).args(["--command-config", &file]).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!err.contains("hush"), "{err}");
        if output.status.success() { Ok(out) } else { Err(err) }
    };
    let (alice, carol) = (login("PLAIN", "alice", PASSWORD), login("SCRAM-SHA-512", "carol", "hush-c"));
    let user = |flags: &str| {
        run(&format!("kafka kafka-configs {kafka} --entity-type users --entity-name carol {flags}"), &alice)
    };
    let assert_refused = |settings: &str, why: &str| {
        for place in [&kafka, &https] {
            let error = run(&format!("groups {place}"), settings).unwrap_err();
            assert!(error.contains(why) && error.contains("--command-config"), "{error}");
        }
    };
    assert_refused(&carol, "");

    let added = user("--alter --add-config SCRAM-SHA-256=[password=x],SCRAM-SHA-512=[iterations=5000,password=hush-c]");
    assert_eq!(added.unwrap(), "Completed updating config for user carol.\n");
    user("--alter --delete-config SCRAM-SHA-256").unwrap();
    let described = "SCRAM credential configs for user-principal 'carol' are SCRAM-SHA-512=iterations=5000\n";
    assert_eq!(user("--describe").unwrap(), described);
    user("--alter --add-config SCRAM-SHA-512=password=hush-c,x").unwrap_err();
    for settings in [&alice, &carol, &site.bearer(&site.issuer.token(json!({})))] {
        for place in [&kafka, &https] {
            assert!(run(&format!("groups {place}"), settings).unwrap().starts_with("No groups."));
        }
    }

    let stranger = Pki::new();
    assert_refused(&format!("{alice}ssl.truststore.location={}", stranger.path("ca.crt")), "TLS");
}
