//! A broker with an authorizer, its super user, and users with ACLs of their own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use create_acls_request::AclCreation;
use delete_acls_request::DeleteAclsFilter;
use kohort_client::Security;
use kohort_tests::TestBroker;

use super::*;

pub const PASSWORD: &str = "secret";
pub const ANY: i8 = 1;
pub const MATCH: i8 = 2;
pub const LITERAL: i8 = 3;
pub const PREFIXED: i8 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    All = 2,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    ClusterAction,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
}

#[derive(Clone, Copy, Debug)]
pub enum On<'a> {
    Topic(&'a str),
    Group(&'a str),
    Cluster,
    Transaction(&'a str),
}

impl On<'_> {
    pub fn denial(self) -> i16 {
        match self {
            Self::Topic(_) => TOPIC_AUTHORIZATION_FAILED,
            Self::Group(_) => GROUP_AUTHORIZATION_FAILED,
            Self::Cluster => CLUSTER_AUTHORIZATION_FAILED,
            Self::Transaction(_) => TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        }
    }
}

/// From any host. [`User::set`] fills in the principal.
pub fn allow(operation: Op, on: On) -> AclCreation {
    let (resource_type, name) = match on {
        On::Topic(name) => (2, name),
        On::Group(id) => (3, id),
        On::Cluster => (4, "kafka-cluster"),
        On::Transaction(id) => (5, id),
    };
    AclCreation::default()
        .with_resource_type(resource_type)
        .with_resource_name(text(name))
        .with_resource_pattern_type(LITERAL)
        .with_host(text("*"))
        .with_operation(operation as i8)
        .with_permission_type(3)
}

pub fn deny(operation: Op, on: On) -> AclCreation {
    allow(operation, on).with_permission_type(2)
}

pub fn prefixed(acl: AclCreation) -> AclCreation {
    acl.with_resource_pattern_type(PREFIXED)
}

pub fn any_acl() -> DeleteAclsFilter {
    DeleteAclsFilter::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(None)
        .with_pattern_type_filter(ANY)
        .with_principal_filter(None)
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY)
}

pub fn describe_acls(filter: &DeleteAclsFilter) -> DescribeAclsRequest {
    DescribeAclsRequest::default()
        .with_resource_type_filter(filter.resource_type_filter)
        .with_resource_name_filter(filter.resource_name_filter.clone())
        .with_pattern_type_filter(filter.pattern_type_filter)
        .with_principal_filter(filter.principal_filter.clone())
        .with_host_filter(filter.host_filter.clone())
        .with_operation(filter.operation)
        .with_permission_type(filter.permission_type)
}

/// Every error code in a reply, at any depth, in order.
pub fn error_codes(reply: &impl std::fmt::Debug) -> Vec<i16> {
    let shown = format!("{reply:?}");
    let code = |rest: &str| rest.split([',', ' ']).next().unwrap().parse().unwrap();
    shown.split("error_code: ").skip(1).map(code).collect()
}

/// Those of `tests/acls.properties`.
pub fn acl_settings() -> Vec<(String, String)> {
    let file = include_str!("../../acls.properties").replace("\\\n", "");
    let settings = file.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once('=').unwrap());
    settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

pub fn login(user: &str) -> Security {
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
    let jaas = format!(r#"{module} required username="{user}" password="{PASSWORD}";"#);
    let properties =
        [("security.protocol", "SASL_PLAINTEXT"), ("sasl.mechanism", "PLAIN"), ("sasl.jaas.config", &jaas)];
    Security::from_properties(properties).unwrap()
}

/// Whether the tests of ACLs run on a broker that they did not start.
pub fn is_foreign() -> bool {
    std::env::var_os("KOHORT_TEST_ACL_BOOTSTRAP").is_some()
}

impl Client {
    /// The super user of a Kohort of the test's own, or of the broker at `KOHORT_TEST_ACL_BOOTSTRAP`.
    pub fn admin() -> Self {
        match std::env::var("KOHORT_TEST_ACL_BOOTSTRAP") {
            Ok(bootstrap) => Self::secured(TestBroker::at(&bootstrap), login("admin")),
            Err(_) => Self::own_admin(&[]),
        }
    }

    /// Always of a Kohort of the test's own.
    pub fn own_admin(settings: &[(&str, &str)]) -> Self {
        let usual = acl_settings();
        let usual = usual.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        Self::secured(TestBroker::with(&usual.chain(settings.iter().copied()).collect::<Vec<_>>()), login("admin"))
    }

    /// A user that no other test has, without ACLs, on the same node.
    pub fn user(&self) -> User {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        let name = format!("u{}", TAKEN.fetch_add(1, Relaxed));
        let user = User { client: self.with_security(login(&name)), admin: self.another(), name };
        user.set([]);
        user
    }

    pub fn create_acls(&self, acls: Vec<AclCreation>) -> Vec<i16> {
        error_codes(&self.ask(&CreateAclsRequest::default().with_creations(acls)))
    }

    pub fn count_acls(&self, filter: &DeleteAclsFilter) -> usize {
        let reply = self.ask(&describe_acls(filter));
        assert_eq!(reply.error_code, NONE);
        reply.resources.iter().map(|resource| resource.acls.len()).sum()
    }
}

pub struct User {
    pub client: Client,
    pub admin: Client,
    pub name: String,
}

impl std::ops::Deref for User {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl User {
    pub fn principal(&self) -> String {
        format!("User:{}", self.name)
    }

    pub fn own_acls(&self) -> DeleteAclsFilter {
        any_acl().with_principal_filter(Some(text(self.principal())))
    }

    /// Replaces its ACLs.
    pub fn set(&self, acls: impl IntoIterator<Item = AclCreation>) {
        self.admin.ask(&DeleteAclsRequest::default().with_filters(vec![self.own_acls()]));
        self.await_acls(0);
        self.add(acls);
    }

    pub fn add(&self, acls: impl IntoIterator<Item = AclCreation>) {
        let acls: Vec<_> = acls.into_iter().map(|acl| acl.with_principal(text(self.principal()))).collect();
        let count = self.admin.count_acls(&self.own_acls()) + acls.len();
        assert!(self.admin.create_acls(acls).iter().all(|&code| code == NONE));
        self.await_acls(count);
    }

    fn await_acls(&self, count: usize) {
        until(count, || self.admin.count_acls(&self.own_acls()));
    }

    /// A member of `group` that connects as this user.
    pub fn consumer(&self, group: &Group, topics: &[&Topic]) -> Consumer {
        Consumer { client: self.at(group.client.address()), ..group.consumer(topics) }
    }
}
