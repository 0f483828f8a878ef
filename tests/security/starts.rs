//! Where users come from, what stops the start, and what the log never shows.

use std::fs::File;
use std::process::Command;

use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kohort_client::text;
use kohort_tests::process::BrokerProcess;
use serde_json::json;

use crate::fixture::*;

/// `kohort serve` with these settings and HTTP on any port. Its log is the site's file `log`.
pub fn serve(site: &Site, lines: &str) -> Command {
    let mut command = Command::new(BINARY);
    let file = site.file("server.properties", &format!("kohort.http.listener=127.0.0.1:0\n{lines}"));
    command.args(["serve", "--ephemeral", &file]).stderr(File::create(site.pki.path("log")).unwrap());
    command
}

#[test]
fn what_cannot_be_honoured_stops_the_start() {
    let site = Site::new();
    for (lines, words) in [
        ("sasl.enabled.mechanisms=PLAIN,GSSAPI", "Kerberos"),
        ("sasl.enabled.mechanisms=", "Kerberos"),
        ("sasl.enabled.mechanisms=SCRAM-SHA-1", "may name only"),
        ("sasl.jaas.config=M required user_a=\"hush\"", "sasl.jaas.config"),
        ("sasl.jaas.config=M required user_a=\"${env:hush}\";", "placeholder"),
        ("sasl.jaas.config=\njava.security.auth.login.config=@ca.crt", "JAAS file"),
        ("listener.name.sasl_plaintext.plain.sasl.server.callback.handler.class=a.Ldap", "Java class"),
        ("sasl.server.callback.handler.class=com.shop.OAuthBearerValidatorCallbackHandler", "Java class"),
        ("sasl.oauthbearer.jwt.validator.class=com.shop.ScopeValidator", "Java class"),
        ("principal.builder.class=a.Builder", "principal.builder.class"),
        ("sasl.oauthbearer.jwks.endpoint.url=file://@ca.crt", "not a JSON Web Key Set"),
        ("sasl.oauthbearer.jwks.endpoint.url=hush", "https://"),
        ("kohort.add.scram=SCRAM-SHA-256=[name=alice,password=${env:hush}]", "placeholder"),
        ("kohort.add.scram=alice:hush", "SCRAM-SHA-256=[name=alice"),
    ] {
        let error = site.try_broker("SASL_PLAINTEXT", &format!("{SASL}{lines}")).err().unwrap();
        assert!(error.contains(words) && !error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn users_come_from_a_jaas_file_and_variables_as_in_kafkas_containers() {
    let site = Site::new();
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule required";
    let general = format!("KafkaServer {{\r\n  {module}\r\n  user_general=\"1\";\r\n}};\r\n");
    let both = format!("{general}client_side.KafkaServer {{ {module} user_own=\"1\"; }};");
    let inline = format!("{module} user_inline=\"1\";");
    for (file, variable, user) in [(&general, "", "general"), (&both, "", "own"), (&both, &inline, "inline")] {
        let options = format!("-Xmx1G -Djava.security.auth.login.config={}", site.pki.write("jaas.conf", file));
        let broker = BrokerProcess::start(serve(&site, "").envs([
            ("KAFKA_LISTENERS", "CLIENT_SIDE://127.0.0.1:0"),
            ("KAFKA_LISTENER_SECURITY_PROTOCOL_MAP", "CLIENT_SIDE:SASL_PLAINTEXT"),
            ("KAFKA_SASL_ENABLED_MECHANISMS", "PLAIN,SCRAM-SHA-512"),
            ("KAFKA_LISTENER_NAME_CLIENT__SIDE_PLAIN_SASL_JAAS_CONFIG", variable),
            ("KAFKA_OPTS", &options),
            ("KOHORT_ADD_SCRAM", "SCRAM-SHA-512=[name=first,password=1]"),
        ]));
        for tried in ["general", "own", "inline"] {
            let connected = site.connect(broker.bootstrap(), "SASL_PLAINTEXT", &login("PLAIN", tried, "1")).await;
            assert_eq!(connected.is_ok(), tried == user, "{tried} where {user} should be");
        }
        site.connect(broker.bootstrap(), "SASL_PLAINTEXT", &login("SCRAM-SHA-512", "first", "1")).await.unwrap();
    }
}

#[tokio::test]
async fn no_secret_is_logged_or_described() {
    let site = Site::new();
    let lines = format!("{TLS}{SASL}listeners=SASL_SSL://127.0.0.1:0\nssl.key.password=hush\nkohort.log.level=debug");
    let broker = BrokerProcess::start(&mut serve(&site, &lines));
    let token = site.issuer.token(json!({"iss": "hush"}));
    let wrong = MECHANISMS.map(|mechanism| [login(mechanism, "alice", "hush-not"), login(mechanism, "hush", "x")]);
    for lines in wrong.iter().flatten().chain([&site.bearer(&token)]) {
        site.denial(broker.bootstrap(), "SASL_SSL", lines).await;
    }
    let mut connection =
        site.connect(broker.bootstrap(), "SASL_SSL", &login("PLAIN", "alice", PASSWORD)).await.unwrap();
    let resource = DescribeConfigsResource::default().with_resource_type(4).with_resource_name(text("1"));
    let request = DescribeConfigsRequest::default().with_resources(vec![resource.with_configuration_keys(None)]);
    let described = format!("{:?}", connection.call(4, &request.with_include_synonyms(true)).await.unwrap());
    assert!(described.contains("SASL_SSL://") && !described.contains("hush"));
    let log = kohort_tests::wait_for("each refusal", || {
        Some(site.pki.read("log")).filter(|log| log.matches("login failed").count() == 7)
    });
    assert!(log.contains("expected.issuer") && !log.contains("hush") && !log.contains(&token[..20]), "{log}");
}
