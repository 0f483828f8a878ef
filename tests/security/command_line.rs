//! The commands that are clients, with `--command-config`.

use std::fs::File;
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

#[test]
fn users_and_acls_are_managed_and_a_denial_names_what_is_missing() {
    let site = Site::new();
    let settings = format!("listeners=SASL_PLAINTEXT://127.0.0.1:0\n{SASL}{AUTHORIZER}super.users=User:alice");
    let broker = BrokerProcess::start(&mut serve(&site, &settings));
    let run = |login: &str, line: &str, input: &str| {
        let file = site.file("client", &format!("security.protocol=SASL_PLAINTEXT\n{login}"));
        let mut command = Command::new(BINARY);
        command.args(line.split(' ')).args(["--command-config", &file]).arg(format!("-b={}", broker.bootstrap()));
        let output = command.stdin(File::open(site.pki.write("input", input)).unwrap()).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.status.success() { Ok(out) } else { Err(err) }
    };
    let alice = login("PLAIN", "alice", PASSWORD);
    let admin = |line: &str| run(&alice, line, "").unwrap();
    let assert_fails = |login: &str, line: &str, words: &str| {
        let error = run(login, line, "one\n").unwrap_err();
        assert!(error.contains(words), "{line}: {error}");
    };
    admin("topic create orders");
    let carol = login("SCRAM-SHA-512", "carol", admin("user set carol").trim());
    assert!(admin("user list").contains("carol"));
    assert_fails(&carol, "consume orders -e", "needs Read on topic \"orders\"");

    admin("acl add carol --consumer --topic orders --group billing");
    assert_fails(&carol, "produce orders", "needs Write on topic \"orders\"");
    assert_fails(&alice, "acl add carol --topic orders", "--operation");
    assert_fails(&alice, "acl add carol --group billing --operation write", "operations on a Group");
    let add =
        "kafka acls --add --allow-principal User:carol --operation WRITE --topic ord --resource-pattern-type PREFIXED";
    let (resource, entry) = (
        "ResourcePattern(resourceType=TOPIC, name=ord, patternType=PREFIXED)",
        "(principal=User:carol, host=*, operation=WRITE, permissionType=ALLOW)",
    );
    assert_eq!(admin(add), format!("Adding ACLs for resource `{resource}`: \n \t{entry}\n\n"));
    assert_eq!(admin(add), format!("Acl (pattern={resource}, entry={entry}) already exists.\n"));
    assert_eq!(
        admin("kafka acls --list --topic ordeal --resource-pattern-type match"),
        format!("Current ACLs for resource `{resource}`:\n\t{entry}\n\n")
    );
    run(&carol, "produce orders", "one\n").unwrap();
    assert_eq!(run(&carol, "consume orders -e --group billing", "").unwrap(), "one\n");
    assert_fails(&carol, "consume orders -e --group other", "on group \"other\"");

    let remove = add.replace("--add", "--remove");
    run(&alice, &remove, "n\n").unwrap();
    assert!(admin("acl list carol").contains("Write"));
    admin(&format!("{remove} --force"));
    assert_fails(&alice, "acl remove carol --operation Write --topic ord --prefixed", "no such ACL");
    admin("kafka acls --add --allow-principal User:bob --cluster kafka-cluster");
    assert!(admin("acl remove carol").starts_with("Removed 3 ACLs"));
    let left: serde_json::Value = serde_json::from_str(&admin("acl list --json")).unwrap();
    assert_eq!(
        (&left[0]["principal"], &left[0]["operation"], &left[1]),
        (&json!("User:bob"), &json!("All"), &json!(null))
    );

    run(&alice, "user set carol --password-stdin", "hush-c\r\n").unwrap();
    assert_fails(&carol, "topics", "Check the login");
    let carol = login("SCRAM-SHA-256", "carol", "hush-c");
    run(&carol, "topics", "").unwrap();
    admin("user delete carol");
    assert_fails(&carol, "topics", "Check the login");
    assert_fails(&alice, "user delete carol", "no user");
}
