//! What to tell someone whose command has failed.

use kafka_protocol::ResponseError::*;
use kohort_client::{Denied, NoSuchTopic, Unreachable, refusal};

use crate::cli::output::escape;

/// The error on one line, with what to do next.
pub fn explain(error: &anyhow::Error) -> String {
    let advice = match (error.downcast_ref::<Unreachable>(), refusal(error)) {
        (Some(Unreachable { is_advertised: true, .. }), _) => {
            "The cluster gives that address for one of its brokers: see that it is running, and that its \
             advertised.listeners can be reached from here"
        }
        (Some(Unreachable { cause, .. }), _) if cause.contains("closed") || cause.contains("reset") => {
            "If that listener wants TLS or a login, give --command-config; see too that it is Kafka's port"
        }
        (Some(_), _) => "Start a broker with `kohort serve`, or name another with --bootstrap-server",
        (_, Some(TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed)) => {
            "Log in with --command-config as a user whose ACLs allow it"
        }
        (_, Some(NonEmptyGroup | GroupSubscribedToTopic)) => {
            "Stop its consumers first: `kohort group describe` shows where they run"
        }
        (_, Some(TopicAlreadyExists)) => "--if-not-exists takes that for success",
        (_, Some(MessageTooLarge)) => "Raise the topic's max.message.bytes, or compress the records",
        _ if error.is::<Denied>() => "--command-config names a file with the security.protocol, login and trust to use",
        _ if error.is::<NoSuchTopic>() => "`kohort topics` lists the topics, and `kohort topic create` makes one",
        _ => return escape(&format!("{error:#}")),
    };
    escape(&format!("{error:#}. {advice}"))
}
