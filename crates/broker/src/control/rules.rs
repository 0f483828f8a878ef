//! Checking rules as tests write them, and finding the one for a request.

use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kohort_views::control::{Failure, Filter, Rule};

use super::Injection;
use super::seen::Arrival;
use crate::api::TABLE;
use crate::dispatch::Api;
use crate::wire::ResponseError;

const MAX_RULES: usize = 1_000;
const MAX_DELAY: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Delay,
    Error(ResponseError),
    DropConnection,
    LoseReply,
}

impl Fault {
    pub fn name(self) -> String {
        match self {
            Self::Delay => "delay".to_owned(),
            Self::Error(error) => error_name(error),
            Self::DropConnection => "drop_connection".to_owned(),
            Self::LoseReply => "lose_reply".to_owned(),
        }
    }
}

pub struct Matcher {
    api: Option<ApiKey>,
    filter: Filter,
}

impl Matcher {
    /// Refuses a filter that nothing could match, since its test would only wait in vain.
    pub fn new(filter: Filter) -> Result<Self, Failure> {
        let known = || TABLE.iter().map(|api| (api.name.to_owned(), api));
        let api = filter.api.as_ref().map(|name| find("API", name, known())).transpose()?;
        let check = |part: &str, given: &Option<String>, can: fn(&Api) -> bool| {
            let Some(Api { name, .. }) = api.filter(|api| given.is_some() && !can(api)) else { return Ok(()) };
            let able: Vec<_> = TABLE.iter().filter(|api| can(api)).map(|api| api.key).collect();
            Err(Failure::Invalid(format!("{name} cannot be matched by {part}; these can: {able:?}")))
        };
        check("group", &filter.group, |api| api.names.has_groups)?;
        check("topic", &filter.topic, |api| api.names.has_topics)?;
        Ok(Self { api: api.map(|api| api.key), filter })
    }

    pub fn matches(&self, arrival: &Arrival) -> bool {
        let Filter { group, topic, client_id, injected, .. } = &self.filter;
        self.api.is_none_or(|api| api == arrival.api)
            && client_id.as_ref().is_none_or(|id| *id == arrival.client_id)
            && group.as_ref().is_none_or(|group| arrival.names.groups.contains(group))
            && topic.as_ref().is_none_or(|topic| arrival.names.topics.contains(topic))
            && (!injected || arrival.fault.is_some())
    }
}

struct Armed {
    matcher: Matcher,
    fault: Fault,
    delay: Duration,
    times_left: u32,
}

/// In the order in which they were added.
#[derive(Default)]
pub struct Rules(Vec<Armed>);

impl Rules {
    pub fn add(&mut self, rule: Rule) -> Result<(), Failure> {
        let invalid = |why: &str| Err(Failure::Invalid(why.to_owned()));
        let Rule { api, group, topic, client_id, times, error, drop_connection, lose_reply, delay_ms, .. } = rule;
        let mut filter = Filter::all();
        (filter.api, filter.group, filter.topic, filter.client_id) = (api, group, topic, client_id);
        let matcher = Matcher::new(filter)?;
        let fault = match (error, drop_connection, lose_reply) {
            (Some(name), false, false) => Fault::Error(find_error(&name)?),
            (None, true, false) => Fault::DropConnection,
            (None, false, true) => Fault::LoseReply,
            (None, false, false) if delay_ms.is_some() => Fault::Delay,
            (None, false, false) => return invalid("a rule needs error, delay_ms, drop_connection or lose_reply"),
            _ => return invalid("a rule takes only one of error, drop_connection and lose_reply"),
        };
        let (delay, times_left) = (Duration::from_millis(delay_ms.unwrap_or(0)), times.unwrap_or(1));
        if times_left == 0 {
            return invalid("times must be at least 1");
        }
        if delay > MAX_DELAY {
            return invalid(&format!("delay_ms may be at most {}", MAX_DELAY.as_millis()));
        }
        if self.0.len() == MAX_RULES {
            return Err(Failure::Conflict(format!("{MAX_RULES} rules are waiting already; clear them first")));
        }
        self.0.push(Armed { matcher, fault, delay, times_left });
        Ok(())
    }

    /// Uses the first rule that matches, once.
    pub fn take(&mut self, arrival: &Arrival) -> Option<Injection> {
        let at = self.0.iter().position(|rule| rule.matcher.matches(arrival))?;
        let rule = &mut self.0[at];
        let topic = rule.matcher.filter.topic.clone();
        let injection = Injection { api: arrival.api, fault: rule.fault, delay: rule.delay, topic };
        rule.times_left -= 1;
        if rule.times_left == 0 {
            self.0.remove(at);
        }
        Some(injection)
    }
}

/// As in Kafka's `Errors`.
fn error_name(error: ResponseError) -> String {
    let words = error.to_string().chars().fold(String::new(), |mut name, letter| {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name + &letter.to_string()
    });
    words.to_ascii_uppercase()
}

/// By its name or its code.
fn find_error(wanted: &str) -> Result<ResponseError, Failure> {
    let known = (-1..).filter_map(ResponseError::try_from_code);
    let known = known.take_while(|error| !matches!(error, ResponseError::Unknown(_)));
    match known.clone().find(|error| wanted.trim().parse() == Ok(error.code())) {
        Some(error) => Ok(error),
        None => find("error", wanted, known.map(|error| (error_name(error), error))),
    }
}

/// Clients spell these names in different ways, so case and punctuation do not count.
fn find<T: Copy>(what: &str, wanted: &str, known: impl Iterator<Item = (String, T)>) -> Result<T, Failure> {
    let plain = |name: &str| name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    let mut known: Vec<_> = known.collect();
    if let Some((_, found)) = known.iter().find(|(name, _)| plain(name) == plain(wanted)) {
        return Ok(*found);
    }
    known.sort_by(|one, other| one.0.cmp(&other.0));
    let names: Vec<_> = known.into_iter().map(|(name, _)| name).collect();
    Err(Failure::Invalid(format!("{wanted:.100?} is no {what} that Kohort knows; these are: {}", names.join(", "))))
}
