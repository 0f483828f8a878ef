//! The ACLs that flags stand for, and the requests that list, add and remove them.

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest};
use kohort_broker::acl::{Acl, CLUSTER, Operation, Pattern, Permission, Resource};
use kohort_client::{Client, check_with, text};

/// The code that stands for any value in a filter.
const ANY: i8 = 1;
const ACLS_PER_REQUEST: usize = 1_000;

/// What is done, and to what.
#[derive(clap::Args)]
pub struct Uses {
    /// A topic, or * for all; may be repeated
    #[arg(long, value_name = "NAME")]
    topic: Vec<String>,
    /// A group, or * for all; may be repeated
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    /// A transactional id, or * for all; may be repeated
    #[arg(long, value_name = "NAME")]
    transactional_id: Vec<String>,
    /// The cluster itself
    #[arg(long)]
    cluster: bool,
    /// Such as Read, Write, Describe or All; may be repeated
    #[arg(long, value_name = "NAME", value_parser = parse_operation, conflicts_with_all = ["producer", "consumer"])]
    pub operation: Vec<Operation>,
    /// Write, Describe and Create on the topics, and Write and Describe on the transactional ids
    #[arg(long, requires = "topic")]
    pub producer: bool,
    /// Read and Describe on the topics, and Read on the groups
    #[arg(long, requires = "topic", requires = "group")]
    pub consumer: bool,
    /// Also IdempotentWrite on the cluster, which only Kafka before 2.8 asks for
    #[arg(long, requires = "producer")]
    idempotent: bool,
}

/// To whom an ACL applies, and whether it allows or denies.
pub struct Subject {
    pub principal: String,
    pub host: String,
    pub permission: Permission,
}

fn operations() -> impl Iterator<Item = Operation> {
    (0..=i8::MAX).filter_map(Operation::from_code)
}

fn names(operations: impl Iterator<Item = Operation>) -> String {
    operations.map(|operation| format!("{operation:?}")).collect::<Vec<_>>().join(", ")
}

fn parse_operation(name: &str) -> Result<Operation, String> {
    let name = name.trim().replace(['_', '-'], "");
    let known = operations().find(|operation| format!("{operation:?}").eq_ignore_ascii_case(&name));
    known.ok_or_else(|| format!("the operations are {}", names(operations())))
}

impl Uses {
    pub fn resources(&self) -> Vec<(Resource, &str)> {
        let lists = [
            (Resource::Topic, &self.topic),
            (Resource::Group, &self.group),
            (Resource::TransactionalId, &self.transactional_id),
        ];
        let named = lists.into_iter().flat_map(|(kind, names)| names.iter().map(move |name| (kind, name.trim())));
        named.chain((self.cluster || self.idempotent).then_some((Resource::Cluster, CLUSTER))).collect()
    }

    /// The same, for a change, which must name one.
    pub fn some_resources(&self) -> Result<Vec<(Resource, &str)>> {
        let resources = self.resources();
        ensure!(!resources.is_empty(), "name a resource: --topic, --group, --transactional-id or --cluster");
        Ok(resources)
    }

    fn operations_on(&self, resource: Resource) -> Result<Vec<Operation>> {
        use Operation::*;
        let is_valid = |operation: &Operation| *operation == All || resource.operations() & operation.bit() != 0;
        ensure!(
            self.operation.iter().all(is_valid),
            "the operations on a {resource:?} are {}",
            names(operations().filter(is_valid))
        );
        let roles: [(bool, Resource, &[Operation]); 5] = [
            (self.producer, Resource::Topic, &[Write, Describe, Create]),
            (self.producer, Resource::TransactionalId, &[Write, Describe]),
            (self.idempotent, Resource::Cluster, &[IdempotentWrite]),
            (self.consumer, Resource::Topic, &[Read, Describe]),
            (self.consumer, Resource::Group, &[Read]),
        ];
        let implied = roles.into_iter().filter(|(has, kind, _)| *has && *kind == resource).flat_map(|role| role.2);
        Ok(implied.chain(&self.operation).copied().collect())
    }

    /// Those on one of the resources, in order and each once.
    pub fn acls(&self, (resource, name): (Resource, &str), pattern: Pattern, subjects: &[Subject]) -> Result<Vec<Acl>> {
        let pattern = if resource == Resource::Cluster { Pattern::Literal } else { pattern };
        let mut acls = Vec::new();
        for operation in self.operations_on(resource)? {
            acls.extend(subjects.iter().map(|subject| Acl {
                resource,
                name: name.to_owned(),
                pattern,
                principal: subject.principal.trim().to_owned(),
                host: subject.host.trim().to_owned(),
                operation,
                permission: subject.permission,
            }));
        }
        acls.sort();
        acls.dedup();
        Ok(acls)
    }
}

/// Every ACL, in order.
pub async fn list(client: &Client) -> Result<Vec<Acl>> {
    let request = DescribeAclsRequest::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(None)
        .with_pattern_type_filter(ANY)
        .with_principal_filter(None)
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY);
    let reply = client
        .call(&request, |reply| check_with(reply.error_code, reply.error_message.as_deref()).map(|()| reply))
        .await?;
    let acls = reply.resources.iter().flat_map(|on| {
        on.acls.iter().map(move |entry| {
            Some(Acl {
                resource: Resource::from_code(on.resource_type)?,
                name: on.resource_name.to_string(),
                pattern: Pattern::from_code(on.pattern_type)?,
                principal: entry.principal.to_string(),
                host: entry.host.to_string(),
                operation: Operation::from_code(entry.operation)?,
                permission: Permission::from_code(entry.permission_type)?,
            })
        })
    });
    let mut acls = acls.collect::<Option<Vec<_>>>().context("the broker has a kind of ACL that is unknown here")?;
    acls.sort();
    Ok(acls)
}

pub async fn add(client: &Client, acls: &[Acl]) -> Result<()> {
    let creation = |acl: &Acl| {
        AclCreation::default()
            .with_resource_type(acl.resource as i8)
            .with_resource_name(text(&acl.name))
            .with_resource_pattern_type(acl.pattern as i8)
            .with_principal(text(&acl.principal))
            .with_host(text(&acl.host))
            .with_operation(acl.operation as i8)
            .with_permission_type(acl.permission as i8)
    };
    for acls in acls.chunks(ACLS_PER_REQUEST) {
        let request = CreateAclsRequest::default().with_creations(acls.iter().map(creation).collect());
        client
            .call(&request, |reply| {
                reply.results.iter().try_for_each(|it| check_with(it.error_code, it.error_message.as_deref()))
            })
            .await?;
    }
    Ok(())
}

/// Removes exactly these.
pub async fn remove(client: &Client, acls: &[Acl]) -> Result<()> {
    let filter = |acl: &Acl| {
        DeleteAclsFilter::default()
            .with_resource_type_filter(acl.resource as i8)
            .with_resource_name_filter(Some(text(&acl.name)))
            .with_pattern_type_filter(acl.pattern as i8)
            .with_principal_filter(Some(text(&acl.principal)))
            .with_host_filter(Some(text(&acl.host)))
            .with_operation(acl.operation as i8)
            .with_permission_type(acl.permission as i8)
    };
    for acls in acls.chunks(ACLS_PER_REQUEST) {
        let request = DeleteAclsRequest::default().with_filters(acls.iter().map(filter).collect());
        client
            .call(&request, |reply| {
                reply.filter_results.iter().try_for_each(|it| check_with(it.error_code, it.error_message.as_deref()))
            })
            .await?;
    }
    Ok(())
}
