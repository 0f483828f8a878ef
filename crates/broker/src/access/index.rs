//! All ACLs, kept so that a decision takes a few look-ups however many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;

use super::acl::WILDCARD;
use super::network::Network;
use super::{Acl, Filter, Operation, Operations, Pattern, Permission, Resource};

const EVERYONE: &str = "User:*";

#[derive(Default)]
pub struct Index {
    all: BTreeSet<Arc<Acl>>,
    /// By the resource type's code.
    types: [Names; 8],
    /// By principal, those that allow writing to topics.
    writers: HashMap<String, BTreeSet<Arc<Acl>>>,
    pub topic_acls_with_hosts: usize,
}

#[derive(Default)]
struct Names {
    wildcard: Grants,
    literal: HashMap<String, Grants>,
    prefixed: HashMap<String, Grants>,
    /// How many prefixed ACLs there are of each length, which are the only ones to try.
    prefix_lengths: BTreeMap<usize, usize>,
}

/// The ACLs of one pattern, each list in order.
#[derive(Default)]
struct Grants {
    everyone: Vec<Grant>,
    named: HashMap<String, Vec<Grant>>,
}

type Grant = (Network, Permission, Operations);

/// What the ACLs that apply to a resource say of one caller.
#[derive(Default)]
struct Verdict {
    has_acls: bool,
    allowed: Operations,
    denied: Operations,
}

impl Grants {
    fn is_empty(&self) -> bool {
        self.everyone.is_empty() && self.named.is_empty()
    }

    fn set(&mut self, acl: &Acl, is_present: bool) {
        let grants = if acl.principal == EVERYONE {
            &mut self.everyone
        } else {
            self.named.entry(acl.principal.clone()).or_default()
        };
        let grant = (Network::parse(&acl.host), acl.permission, acl.operation.covers(acl.permission));
        let at = grants.partition_point(|other| *other < grant);
        if is_present {
            grants.insert(at, grant)
        } else {
            _ = grants.remove(at)
        }
        if grants.is_empty() {
            self.named.remove(&acl.principal);
        }
    }

    fn judge(&self, principal: &str, address: IpAddr, verdict: &mut Verdict) {
        verdict.has_acls |= !self.is_empty();
        for mut rest in [&self.everyone[..], self.named.get(principal).map_or(&[], Vec::as_slice)] {
            while let [(Network { size, .. }, ..), ..] = *rest {
                let same_size;
                (same_size, rest) = rest.split_at(rest.partition_point(|grant| grant.0.size == size));
                let Some(prefix) = size.prefix_of(address) else { continue };
                let from = &same_size[same_size.partition_point(|grant| grant.0.prefix < prefix)..];
                for (_, permission, operations) in from.iter().take_while(|grant| grant.0.prefix == prefix) {
                    match permission {
                        Permission::Allow => verdict.allowed |= operations,
                        Permission::Deny => verdict.denied |= operations,
                    }
                }
            }
        }
    }
}

impl Names {
    fn set(&mut self, acl: &Acl, is_present: bool) {
        let by_name = match acl.pattern {
            Pattern::Literal if acl.name == WILDCARD => return self.wildcard.set(acl, is_present),
            Pattern::Literal => &mut self.literal,
            Pattern::Prefixed => {
                let count = self.prefix_lengths.entry(acl.name.len()).or_default();
                *count = if is_present { *count + 1 } else { *count - 1 };
                if *count == 0 {
                    self.prefix_lengths.remove(&acl.name.len());
                }
                &mut self.prefixed
            }
        };
        let grants = by_name.entry(acl.name.clone()).or_default();
        grants.set(acl, is_present);
        if grants.is_empty() {
            by_name.remove(&acl.name);
        }
    }

    /// With [`Pattern::Prefixed`], by the ACLs that apply to every name that starts with `name`.
    fn judge(&self, name: &str, pattern: Pattern, principal: &str, address: IpAddr) -> Verdict {
        let mut verdict = Verdict::default();
        self.wildcard.judge(principal, address, &mut verdict);
        if let (Pattern::Literal, Some(grants)) = (pattern, self.literal.get(name)) {
            grants.judge(principal, address, &mut verdict);
        }
        for &length in self.prefix_lengths.keys().take_while(|&&length| length <= name.len()) {
            if let Some(grants) = name.get(..length).and_then(|prefix| self.prefixed.get(prefix)) {
                grants.judge(principal, address, &mut verdict);
            }
        }
        verdict
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        self.all.contains(acl)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Acl>> {
        self.all.iter()
    }

    /// In order, so each pattern's stand together.
    pub fn select(&self, filter: &Filter) -> Vec<Arc<Acl>> {
        let is_selected = |acl: &&Arc<Acl>| filter.selects(acl);
        let Some((resource, name)) = filter.only_resource() else {
            return self.all.iter().filter(is_selected).cloned().collect();
        };
        let from = self.all.range::<Acl, _>(Acl::first(resource, name)..);
        from.take_while(|acl| acl.resource == resource && acl.name == name).filter(is_selected).cloned().collect()
    }

    pub(super) fn set(&mut self, acl: Acl, is_present: bool) {
        let acl = Arc::new(acl);
        let set = |acls: &mut BTreeSet<Arc<Acl>>| if is_present { acls.insert(acl.clone()) } else { acls.remove(&acl) };
        if !set(&mut self.all) {
            return;
        }
        self.types[acl.resource as usize].set(&acl, is_present);
        if acl.resource == Resource::Topic && acl.host != WILDCARD {
            let count = &mut self.topic_acls_with_hosts;
            *count = if is_present { *count + 1 } else { *count - 1 };
        }
        if let (Resource::Topic, Operation::Write | Operation::All, Permission::Allow) =
            (acl.resource, acl.operation, acl.permission)
        {
            let acls = self.writers.entry(acl.principal.clone()).or_default();
            set(acls);
            if acls.is_empty() {
                self.writers.remove(&acl.principal);
            }
        }
    }

    /// `None` if no ACL applies to the resource, whoever it is for.
    pub(super) fn operations(
        &self,
        resource: Resource,
        name: &str,
        principal: &str,
        address: IpAddr,
    ) -> Option<Operations> {
        let verdict = self.types[resource as usize].judge(name, Pattern::Literal, principal, address);
        verdict.has_acls.then_some(verdict.allowed & !verdict.denied)
    }

    /// Whether ACLs allow writing to a topic of some name, which need not exist.
    pub(super) fn allows_some_write(&self, principal: &str, address: IpAddr) -> bool {
        [principal, EVERYONE].into_iter().filter_map(|principal| self.writers.get(principal)).flatten().any(|acl| {
            let (name, pattern) = match acl.pattern {
                Pattern::Literal if acl.name == WILDCARD => ("", Pattern::Prefixed),
                pattern => (acl.name.as_str(), pattern),
            };
            let verdict = self.types[Resource::Topic as usize].judge(name, pattern, principal, address);
            verdict.allowed & !verdict.denied & Operation::Write.bit() != 0
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 6] = ["*", "a", "ab", "abc", "é", "b"];
    const PRINCIPALS: [&str; 3] = ["User:*", "User:a", "User:b"];
    const HOSTS: [&str; 6] = ["*", "10.0.0.1", "10.0.0.2", "10.0.0.1/32", "10.0.0.0/31", "somewhere"];

    fn random_acl(random: &mut fastrand::Rng) -> Acl {
        Acl {
            resource: Resource::from_code(random.i8(2..=3)).unwrap(),
            name: random.choice(NAMES).unwrap().into(),
            pattern: Pattern::from_code(random.i8(3..=4)).unwrap(),
            principal: random.choice(PRINCIPALS).unwrap().into(),
            host: random.choice(HOSTS).unwrap().into(),
            operation: Operation::from_code(random.i8(2..=11)).unwrap(),
            permission: Permission::from_code(random.i8(2..=3)).unwrap(),
        }
    }

    /// For `User:a` at 10.0.0.1, from one ACL after another.
    fn plainly(acls: &BTreeSet<Acl>, name: &str) -> Option<Operations> {
        let applies = |acl: &&Acl| match acl.pattern {
            Pattern::Literal => acl.name == "*" || acl.name == name,
            Pattern::Prefixed => name.starts_with(&acl.name),
        };
        let acls: Vec<_> = acls.iter().filter(|acl| acl.resource == Resource::Topic).filter(applies).collect();
        let own =
            || acls.iter().filter(|acl| acl.principal != "User:b" && !["10.0.0.2", "somewhere"].contains(&&*acl.host));
        let with = |permission| {
            own().filter(|acl| acl.permission == permission).fold(0, |all, acl| all | acl.operation.covers(permission))
        };
        (!acls.is_empty()).then(|| with(Permission::Allow) & !with(Permission::Deny))
    }

    #[test]
    fn the_index_agrees_with_a_plain_search_as_acls_come_and_go() {
        let (random, address) = (&mut fastrand::Rng::with_seed(1), [10, 0, 0, 1].into());
        let (mut index, mut acls) = (Index::default(), BTreeSet::new());
        for step in 0..4_000 {
            let grows = random.usize(..60) >= acls.len() && step % 400 < 300 || acls.is_empty();
            let acl = if grows { random_acl(random) } else { Acl::clone(random.choice(&acls).unwrap()) };
            index.set(acl.clone(), grows);
            if grows {
                acls.insert(acl)
            } else {
                acls.remove(&acl)
            };
            let names = || NAMES.into_iter().flat_map(|name| [name.to_owned(), format!("{name}~")]);
            for name in names() {
                assert_eq!(
                    index.operations(Resource::Topic, &name, "User:a", address),
                    plainly(&acls, &name),
                    "{acls:?}"
                );
            }
            let writes = |name: String| plainly(&acls, &name).is_some_and(|all| all & Operation::Write.bit() != 0);
            assert_eq!(index.allows_some_write("User:a", address), names().chain(["~".into()]).any(writes), "{acls:?}");
        }
    }
}
