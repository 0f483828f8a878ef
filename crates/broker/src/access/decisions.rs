//! A connection's last decisions. It nearly always names the same group or topic again.

use parking_lot::Mutex;

use super::{Operations, Resource};

/// Any topic's name fits.
const MAX_NAME_BYTES: usize = 256;

/// One for each kind of resource, of a caller whose principal and address never change.
#[derive(Default)]
pub struct LastDecisions(Mutex<Vec<Decision>>);

struct Decision {
    resource: Resource,
    name: String,
    /// Of the ACLs.
    generation: u64,
    operations: Operations,
}

impl LastDecisions {
    /// `generation` must be read before `decide` looks at the ACLs, or a change in between would go unnoticed.
    pub(super) fn get(
        &self,
        resource: Resource,
        name: &str,
        generation: u64,
        decide: impl FnOnce() -> Operations,
    ) -> Operations {
        if name.len() > MAX_NAME_BYTES {
            return decide();
        }
        let decisions = &mut *self.0.lock();
        let at = decisions.iter().position(|last| last.resource == resource).unwrap_or_else(|| {
            decisions.push(Decision { resource, name: String::new(), generation: 0, operations: 0 });
            decisions.len() - 1
        });
        let last = &mut decisions[at];
        if last.generation != generation || last.name != name {
            (last.operations, last.generation) = (decide(), generation);
            name.clone_into(&mut last.name);
        }
        last.operations
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_holds_for_its_resource_name_and_generation_alone() {
        use Resource::{Group, Topic};
        let last = LastDecisions::default();
        let asked =
            [(Group, "a", 1), (Topic, "a", 1), (Group, "a", 1), (Group, "b", 1), (Group, "b", 2), (Topic, "a", 1)];
        let decided =
            (0..).zip(asked).map(|(turn, (resource, name, generation))| last.get(resource, name, generation, || turn));
        assert_eq!(decided.collect::<Vec<_>>(), [0, 1, 0, 3, 4, 1]);
    }
}
