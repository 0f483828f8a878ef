//! The protocols that members offer, and which of them a whole group can use.

use bytes::Bytes;
use kafka_protocol::messages::JoinGroupRequest;
use kafka_protocol::protocol::StrBytes;

use crate::Map;
use crate::history::{clip, list};
use crate::turn::keep;

/// One member's offer: names with their metadata, best first. No name comes twice.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Protocols(Box<[(StrBytes, Bytes)]>);

impl Protocols {
    pub fn new<'a>(offered: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let mut protocols: Vec<(StrBytes, Bytes)> = Vec::new();
        for (name, metadata) in offered {
            if !protocols.iter().any(|(earlier, _)| earlier == name) {
                protocols.push((keep(name), Bytes::copy_from_slice(metadata)));
            }
        }
        Self(protocols.into())
    }

    pub fn of(request: &JoinGroupRequest) -> Self {
        Self::new(request.protocols.iter().map(|protocol| (protocol.name.as_str(), &protocol.metadata[..])))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(StrBytes, Bytes)> + Clone {
        self.0.iter()
    }

    pub fn names(&self) -> impl Iterator<Item = &StrBytes> {
        self.0.iter().map(|(name, _)| name)
    }

    /// The metadata for that protocol, or else for the member's first choice.
    pub fn metadata(&self, protocol: Option<&str>) -> &Bytes {
        static NONE: Bytes = Bytes::new();
        let offer = self.0.iter().find(|(name, _)| Some(name.as_str()) == protocol).or(self.0.first());
        offer.map_or(&NONE, |(_, metadata)| metadata)
    }

    pub fn size_bytes(&self) -> usize {
        self.0.iter().map(|(name, metadata)| name.len() + metadata.len()).sum()
    }
}

/// Running totals over members' offers, so that a join need not look at every member.
#[derive(Default)]
pub(crate) struct Support {
    members_by_protocol: Map<usize>,
    pub members: usize,
    pub size_bytes: usize,
}

impl Support {
    pub fn add(&mut self, protocols: &Protocols) {
        self.members += 1;
        self.size_bytes += protocols.size_bytes();
        protocols.names().for_each(|name| crate::count_up(&mut self.members_by_protocol, name));
    }

    pub fn remove(&mut self, protocols: &Protocols) {
        self.members -= 1;
        self.size_bytes -= protocols.size_bytes();
        protocols.names().for_each(|name| crate::count_down(&mut self.members_by_protocol, name));
    }

    /// The first of these protocols that every member supports.
    pub fn first_shared<'a>(&self, protocols: &'a Protocols) -> Option<&'a StrBytes> {
        protocols.names().find(|name| self.members_by_protocol.get(*name).copied().unwrap_or(0) == self.members)
    }

    /// Says why a group of this type, whose members support these protocols, may not take the request.
    pub fn misfit(&self, protocol_type: &str, request: &JoinGroupRequest) -> String {
        if request.protocol_type.as_str() != protocol_type {
            let [theirs, ours] = [request.protocol_type.as_str(), protocol_type].map(clip);
            return format!("Its protocol type is {theirs}, and the group's is {ours}.");
        }
        if self.first_shared(&Protocols::of(request)).is_some() {
            return "Its subscription cannot be read, or group.consumer.migration.policy keeps it out.".to_owned();
        }
        let shared = self.members_by_protocol.iter().filter(|(_, members)| **members == self.members);
        let offered = list(request.protocols.iter().map(|protocol| protocol.name.as_str()));
        format!(
            "It offers the assignors [{offered}], and the members share [{}].",
            list(shared.map(|(name, _)| name.as_str()))
        )
    }

    /// Each member votes for its first choice among the shared protocols. A tie goes to the one voted for first.
    pub fn elect<'a>(&self, offers: impl Iterator<Item = &'a Protocols>) -> Option<StrBytes> {
        let mut votes = Map::default();
        offers.filter_map(|offer| self.first_shared(offer)).for_each(|name| crate::count_up(&mut votes, name));
        votes.into_iter().rev().max_by_key(|(_, votes)| *votes).map(|(name, _)| name)
    }
}
