//! Secured brokers, and the settings of their clients. Settings are lines of text, in which `@name` is a file of the
//! test's own.

use anyhow::Result;
use kafka_protocol::messages::{DescribeAclsRequest, ListGroupsRequest};
use kohort_client::{Connection, Denied, Security};

pub use crate::pki::{Issuer, Pki};

pub const BINARY: &str = env!("CARGO_BIN_EXE_kohort-under-test");
pub const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

/// alice has one password under every mechanism, and tokens are checked against `@jwks.json`.
pub const SASL: &str = r#"
    sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
    sasl.jaas.config=PlainLoginModule required user_alice="hush-ü" user_bob="hush-b";
    kohort.add.scram=SCRAM-SHA-256=[name=alice,password=hush-ü],SCRAM-SHA-512=[name=alice,password=hush-ü]
    sasl.oauthbearer.jwks.endpoint.url=file://@jwks.json
    sasl.oauthbearer.expected.issuer=provider
    sasl.oauthbearer.expected.audience=kafka
    connection.failed.authentication.delay.ms=1
"#;
pub const PASSWORD: &str = "hush-ü";
pub const TLS: &str = "
    ssl.keystore.location=@broker.pem
    ssl.truststore.location=@ca.crt
";
pub const AUTHORIZER: &str = "\nauthorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\n";

pub struct Site {
    pub pki: Pki,
    pub issuer: Issuer,
}

impl Site {
    pub fn new() -> Self {
        let site = Self { pki: Pki::new(), issuer: Issuer::new("first") };
        site.pki.write("jwks.json", site.issuer.key_set());
        site
    }

    pub fn settings(&self, lines: &str) -> Vec<(String, String)> {
        let pairs = lines.lines().filter_map(|line| line.trim().split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.replace('@', &self.pki.path("")))).collect()
    }

    /// Gives the path of a properties file.
    pub fn file(&self, name: &str, lines: &str) -> String {
        let line = |(name, value): (String, String)| format!("{name}={value}\n");
        self.pki.write(name, self.settings(lines).into_iter().map(line).collect::<String>())
    }

    /// With one listener, which is named after its `protocol`.
    pub fn try_broker(&self, protocol: &str, lines: &str) -> Result<kohort::Broker, String> {
        let builder = kohort::Broker::builder().set("listeners", format!("{protocol}://127.0.0.1:0"));
        let builder = self.settings(lines).into_iter().fold(builder, |builder, (name, value)| builder.set(name, value));
        builder.start().map_err(|error| error.to_string())
    }

    /// With [`TLS`] and [`SASL`] under `lines`.
    #[track_caller]
    pub fn broker(&self, protocol: &str, lines: &str) -> kohort::Broker {
        self.try_broker(protocol, &format!("{TLS}{SASL}{lines}")).unwrap()
    }

    /// A client that trusts the authority, unless `lines` say otherwise.
    pub fn security(&self, protocol: &str, lines: &str) -> Result<Security> {
        Security::from_properties(
            self.settings(&format!("security.protocol={protocol}\nssl.truststore.location=@ca.crt\n{lines}")),
        )
    }

    /// Fails unless a request is answered.
    pub async fn connect(&self, address: &str, protocol: &str, lines: &str) -> Result<Connection> {
        let mut connection = Connection::open_with(address, "test", &self.security(protocol, lines)?).await?;
        connection.call(0, &ListGroupsRequest::default()).await?;
        Ok(connection)
    }

    /// Why a client is turned away for good.
    pub async fn denial(&self, address: &str, protocol: &str, lines: &str) -> String {
        let error =
            self.connect(address, protocol, lines).await.err().unwrap_or_else(|| panic!("it got in with {lines}"));
        assert!(error.is::<Denied>(), "{error:#} with {lines}");
        error.to_string()
    }

    /// A client's lines for this token.
    pub fn bearer(&self, token: &str) -> String {
        let path = self.pki.write(&kohort_tests::unique("token"), token);
        format!("sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file://{path}\n")
    }
}

pub fn login(mechanism: &str, user: &str, password: &str) -> String {
    format!("sasl.mechanism={mechanism}\nsasl.username={user}\nsasl.password={password}\n")
}

pub async fn is_open(connection: &mut Connection) -> bool {
    connection.call(0, &ListGroupsRequest::default()).await.is_ok()
}

/// On a broker with [`AUTHORIZER`] and no ACLs, which is how a test learns a connection's principal.
pub async fn is_super_user(connection: &mut Connection) -> bool {
    let request = DescribeAclsRequest::default().with_resource_type_filter(1).with_pattern_type_filter(1);
    connection.call(1, &request.with_operation(1).with_permission_type(1)).await.unwrap().error_code == 0
}
