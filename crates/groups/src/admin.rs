//! DescribeGroups, ListGroups and DeleteGroups.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::describe_groups_response::DescribedGroup;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{GroupId, ListGroupsRequest};
use kafka_protocol::protocol::StrBytes;

use crate::coordinator::Wait;
use crate::group::Membership;
use crate::refusals::code;
use crate::{Caller, Coordinator, Map, Reply, Step};

impl<W> Coordinator<W> {
    /// One group of a DescribeGroups request. Authorized operations are the host's to add.
    pub fn describe_group(&self, version: i16, group_id: &GroupId) -> Reply<DescribedGroup> {
        self.read(group_id, |group| {
            let described = match group.map(|group| &group.membership) {
                Some(Membership::Classic(group)) => group.describe(),
                Some(Membership::Consumer(_)) => dead(version, about_group(group_id, "is not a classic group")),
                None => dead(version, about_group(group_id, "not found")),
            };
            described.with_group_id(group_id.clone())
        })
    }

    /// This coordinator's share of a ListGroups response.
    pub fn list_groups(&self, request: &ListGroupsRequest) -> Reply<Vec<ListedGroup>> {
        let (mut states, mut types) = (Filter::new(&request.states_filter), Filter::new(&request.types_filter));
        let listed = self.groups.iter().filter_map(|(id, group)| {
            let (kind, state, protocol_type) = match &group.membership {
                Membership::Classic(group) => ("classic", group.state_name(), group.protocol_type.clone()),
                Membership::Consumer(group) => ("consumer", group.state_name(), "consumer".into()),
            };
            (states.admits(state) && types.admits(kind)).then(|| {
                ListedGroup::default()
                    .with_group_id(GroupId(id.clone()))
                    .with_protocol_type(protocol_type)
                    .with_group_state(state.into())
                    .with_group_type(kind.into())
            })
        });
        Reply { after_write: self.last_write, response: listed.collect() }
    }

    /// One group of a DeleteGroups request.
    pub fn delete_group(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        group_id: &GroupId,
    ) -> Reply<DeletableGroupResult> {
        let outcome = match self.find(group_id) {
            None => self.absent(Err(ResponseError::GroupIdNotFound)),
            Some(index) => self.visit(step, index, Wait::Everything, |group, turn| {
                if group.member_count() > 0 {
                    return Err(ResponseError::NonEmptyGroup);
                }
                group.delete(turn, Some(caller));
                Ok(())
            }),
        };
        outcome.map(|outcome| {
            DeletableGroupResult::default().with_group_id(group_id.clone()).with_error_code(code(outcome))
        })
    }
}

/// An error message in the form that Kafka's tools look for. A long id is cut, so that clients can decode it.
pub(crate) fn about_group(group_id: &GroupId, fault: &str) -> StrBytes {
    format!("Group {:.1000} {fault}.", group_id.as_str()).into()
}

fn dead(version: i16, message: StrBytes) -> DescribedGroup {
    let dead = DescribedGroup::default().with_group_state("Dead".into());
    if version < 6 {
        return dead;
    }
    dead.with_error_code(ResponseError::GroupIdNotFound.code()).with_error_message(Some(message))
}

/// A list of names that ignores case. It remembers its verdicts, so a long list is not read again for each group.
struct Filter<'a> {
    names: &'a [StrBytes],
    verdicts: Map<bool>,
}

impl<'a> Filter<'a> {
    fn new(names: &'a [StrBytes]) -> Self {
        Self { names, verdicts: Map::default() }
    }

    fn admits(&mut self, name: &'static str) -> bool {
        let listed = || self.names.iter().any(|listed| listed.trim().eq_ignore_ascii_case(name));
        self.names.is_empty() || *self.verdicts.entry(name.into()).or_insert_with(listed)
    }
}
