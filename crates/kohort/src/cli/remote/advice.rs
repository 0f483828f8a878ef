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
        _ if is_unauthorized(error) => {
            "The broker's log names what is missing. Allow it with `kohort acl add`, or log in as another user with \
             --command-config"
        }
        (_, Some(NonEmptyGroup | GroupSubscribedToTopic)) => {
            "Stop its consumers first: `kohort group describe` shows where they run"
        }
        (_, Some(TopicAlreadyExists)) => "--if-not-exists takes that for success",
        (_, Some(MessageTooLarge)) => "Raise the topic's max.message.bytes, or compress the records",
        _ if error.is::<Denied>() => after_denial(&format!("{error:#}")),
        _ if error.is::<NoSuchTopic>() => "`kohort topics` lists the topics, and `kohort topic create` makes one",
        _ => return escape(&format!("{error:#}")),
    };
    escape(&format!("{error:#}. {advice}"))
}

fn after_denial(cause: &str) -> &'static str {
    if cause.contains("SASL_AUTHENTICATION_FAILED") {
        "Check the login in --command-config. The broker's log says what was wrong with it"
    } else if cause.contains("UnknownIssuer") {
        "Name the authority that signed it in --command-config, as ssl.truststore.location"
    } else if cause.contains("not valid for name") {
        "Connect by a name that the certificate has, or add this one to its subjectAltName"
    } else {
        "--command-config names a file with the security.protocol, login and trust to use"
    }
}

fn is_unauthorized(error: &anyhow::Error) -> bool {
    matches!(refusal(error), Some(TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed))
}

/// Puts the ACLs that a command `needs` in place of a denial, whose code can mislead: a producer that may write
/// nowhere is told that it lacks a right on the cluster.
pub fn or_needs(error: anyhow::Error, needs: &str) -> anyhow::Error {
    if !is_unauthorized(&error) {
        return error;
    }
    let context: String = error.chain().take(error.chain().count() - 1).map(|step| format!("{step}: ")).collect();
    anyhow::anyhow!("{context}not authorized: this needs {needs}. An administrator allows that with `kohort acl add`")
}
