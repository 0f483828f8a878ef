//! One ACL, and the filters that select ACLs.

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use serde::{Deserialize, Serialize};

use super::network::Network;
use super::{CLUSTER, Operation, Pattern, Permission, Resource};
use crate::wire::{ErrorCode, ResponseError};

/// As a literal name, every resource of the type. As a host, every host.
pub(super) const WILDCARD: &str = "*";
/// An ACL's name, principal and host together.
const MAX_TEXT_BYTES: usize = 4096;

/// The code that stands for any value in a filter.
const ANY: i8 = 1;
/// In a filter, every pattern that applies to the name.
const MATCH: i8 = 2;

/// Stored data. The order of the fields puts each resource's ACLs side by side.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Acl {
    pub resource: Resource,
    pub name: String,
    pub pattern: Pattern,
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

fn invalid(message: impl ToString) -> ErrorCode {
    ErrorCode::new(ResponseError::InvalidRequest, message)
}

fn decode<T>(from_code: fn(i8) -> Option<T>, code: i8, what: &str) -> Result<T, ErrorCode> {
    from_code(code).ok_or_else(|| invalid(format_args!("An ACL cannot have the {what} {code}.")))
}

impl Acl {
    pub fn new(wanted: &AclCreation) -> Result<Self, ErrorCode> {
        let AclCreation { resource_name: name, principal, host, .. } = wanted;
        let resource = decode(Resource::from_code, wanted.resource_type, "resource type")?;
        let fault = if name.len() + principal.len() + host.len() > MAX_TEXT_BYTES {
            format!("An ACL's name, principal and host may have {MAX_TEXT_BYTES} bytes together.")
        } else if resource == Resource::Cluster && name != CLUSTER {
            format!("The cluster's name in an ACL must be {CLUSTER}.")
        } else if name.is_empty() || host.is_empty() {
            "An ACL's name and host cannot be empty; * stands for all.".to_owned()
        } else if !principal.contains(':') {
            format!("The principal {:?} has no type. Write it as User:name.", principal.as_str())
        } else if host.contains('/') && Network::parse(host) == Network::NOWHERE {
            format!("The host {:?} is not a range of addresses such as 10.0.0.0/8.", host.as_str())
        } else {
            return Ok(Self {
                resource,
                name: name.to_string(),
                pattern: decode(Pattern::from_code, wanted.resource_pattern_type, "pattern type")?,
                principal: principal.to_string(),
                host: host.to_string(),
                operation: decode(Operation::from_code, wanted.operation, "operation")?,
                permission: decode(Permission::from_code, wanted.permission_type, "permission type")?,
            });
        };
        Err(invalid(fault))
    }

    /// Sorts before every ACL on a resource of this name.
    pub(super) fn first(resource: Resource, name: &str) -> Self {
        let (principal, host) = Default::default();
        let (pattern, operation, permission) = (Pattern::Literal, Operation::All, Permission::Deny);
        Self { resource, name: name.to_owned(), pattern, principal, host, operation, permission }
    }

    pub fn applies_to(&self, name: &str) -> bool {
        match self.pattern {
            Pattern::Literal => self.name == name || self.name == WILDCARD,
            Pattern::Prefixed => name.starts_with(&self.name),
        }
    }
}

/// `None` selects any. Texts and operations are compared as they are written, with nothing implied.
pub struct Filter<'a> {
    resource: Option<Resource>,
    name: Option<&'a str>,
    pattern: Option<Pattern>,
    /// `name` is a resource's, and selects the ACLs that apply to it.
    is_match: bool,
    principal: Option<&'a str>,
    host: Option<&'a str>,
    operation: Option<Operation>,
    permission: Option<Permission>,
}

impl<'a> Filter<'a> {
    pub fn new(wanted: &'a DeleteAclsFilter) -> Result<Self, ErrorCode> {
        fn any_or<T>(from_code: fn(i8) -> Option<T>, code: i8, what: &str) -> Result<Option<T>, ErrorCode> {
            (code != ANY).then(|| decode(from_code, code, what)).transpose()
        }
        let is_match = wanted.pattern_type_filter == MATCH;
        Ok(Self {
            resource: any_or(Resource::from_code, wanted.resource_type_filter, "resource type")?,
            name: wanted.resource_name_filter.as_deref(),
            pattern: any_or(
                Pattern::from_code,
                if is_match { ANY } else { wanted.pattern_type_filter },
                "pattern type",
            )?,
            is_match,
            principal: wanted.principal_filter.as_deref(),
            host: wanted.host_filter.as_deref(),
            operation: any_or(Operation::from_code, wanted.operation, "operation")?,
            permission: any_or(Permission::from_code, wanted.permission_type, "permission type")?,
        })
    }

    /// The type and name that all it selects must have, if there are such.
    pub(super) fn only_resource(&self) -> Option<(Resource, &'a str)> {
        self.resource.zip(self.name).filter(|_| !self.is_match)
    }

    pub(super) fn selects(&self, acl: &Acl) -> bool {
        self.resource.is_none_or(|resource| resource == acl.resource)
            && self.name.is_none_or(|name| if self.is_match { acl.applies_to(name) } else { acl.name == name })
            && self.pattern.is_none_or(|pattern| pattern == acl.pattern)
            && self.principal.is_none_or(|principal| principal == acl.principal)
            && self.host.is_none_or(|host| host == acl.host)
            && self.operation.is_none_or(|operation| operation == acl.operation)
            && self.permission.is_none_or(|permission| permission == acl.permission)
    }
}
