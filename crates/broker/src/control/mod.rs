//! What tests can do to a broker: make requests go wrong, see those that came, and cause what would take time or luck.

mod causes;
mod commands;
mod injection;
mod reset;
mod rules;
mod seen;

pub use causes::Cause;
pub use injection::{Injection, Spoiled};
use kohort_views::control::{Failure, Filter, RequestList, Rule};
use parking_lot::Mutex;

use self::rules::{Matcher, Rules};
use self::seen::Seen;

/// The rules and the requests seen. The nodes of a process share one, and it outlives their restarts.
#[derive(Default)]
pub struct Control {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rules: Rules,
    seen: Seen,
}

impl Control {
    pub fn inject(&self, rule: Rule) -> Result<(), Failure> {
        self.state.lock().rules.add(rule)
    }

    pub fn clear_rules(&self) {
        self.state.lock().rules = Rules::default();
    }

    pub fn requests(&self, filter: Filter) -> Result<RequestList, Failure> {
        let matcher = Matcher::new(filter)?;
        Ok(self.state.lock().seen.list(&matcher))
    }

    pub fn count_requests(&self, filter: Filter) -> Result<usize, Failure> {
        let matcher = Matcher::new(filter)?;
        Ok(self.state.lock().seen.matching(&matcher).count())
    }

    pub fn forget_requests(&self) {
        self.state.lock().seen = Seen::default();
    }
}
