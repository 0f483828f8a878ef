//! What people mistype or paste into a name or a value.

use super::Assignment;
use crate::problem::{Origin, Problem, assigns_secret, may_hold_secret, quoted};
use crate::{Resource, keys, table};

/// White space, and the invisible characters that come along with pasted or concatenated text.
pub(super) fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
}

/// The warning for an unknown name, or an error if it is a known one in disguise, whose loss would go unseen.
pub(super) fn unknown(name: &str, assignment: &Assignment, suggest: bool) -> Result<Problem, Problem> {
    let in_file = matches!(assignment.origin, Origin::File { .. });
    let bare = name.trim_matches(|character: char| !character.is_ascii_alphanumeric());
    let bare = bare.split(|character: char| !character.is_ascii_alphanumeric() && character != '.').next();
    if let Some(row) = bare.and_then(|bare| table::find(Resource::Broker, bare))
        && in_file
        && !name.starts_with([';', '/'])
    {
        let message =
            format!("Stray characters around {0}: write {0}=value, with plain spaces and no quotes", row.name);
        return Err(Problem::new(&assignment.origin, message));
    }
    let hint = match name {
        "port" | "host.name" => "; use listeners".to_owned(),
        "advertised.port" | "advertised.host.name" => "; use advertised.listeners".to_owned(),
        "create.topics" => "; use kohort.topics".to_owned(),
        _ if suggest => table::suggestion(Resource::Broker, name),
        _ => String::new(),
    };
    // A line that looks like no setting may be part of a password or a key that lost its backslash.
    let message = if in_file && hint.is_empty() && (!name.contains('.') || assignment.value.is_empty()) {
        "A line that is no known setting is ignored".to_owned()
    } else {
        format!("Unknown setting {} is ignored{hint}", quoted(name))
    };
    Ok(Problem::new(&assignment.origin, message))
}

/// Refuses what would otherwise end up, unnoticed, in a path or a host name.
pub(super) fn well_formed(name: &str, value: &str, origin: &Origin) -> Result<(), String> {
    const QUOTES: [char; 4] = ['"', '\'', '\u{201c}', '\u{201d}'];
    let in_file = matches!(origin, Origin::File { .. });
    let is_for_principals = name.eq_ignore_ascii_case(keys::SUPER_USERS.name());
    let runs_on = if is_for_principals { assigns_secret(value) } else { may_hold_secret(value) };
    let fault = if runs_on {
        "seems to run on into another setting: look for a stray backslash"
    } else if value.contains(char::REPLACEMENT_CHARACTER) {
        "is not UTF-8"
    } else if in_file && value.split_whitespace().skip(1).any(|word| word.starts_with('#')) {
        "is followed by a comment, which needs a line of its own"
    } else if value.starts_with(QUOTES) && value.ends_with(QUOTES) {
        "is in quotes, which would be part of it: leave them out"
    } else {
        return Ok(());
    };
    Err(format!("The value of {name} {fault}"))
}
