//! Keeps a mistyped secret out of the message that refuses it.

use clap::error::{ContextKind, ContextValue, Error};

pub fn hide(mut error: Error) -> Error {
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg] {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && let Some((name, _)) = text.split_once(['=', ':', ' ']).filter(|_| !text.starts_with("--"))
            && kohort_settings::may_hold_secret(&format!("{text}="))
        {
            error.insert(kind, ContextValue::String(format!("{name} [hidden]")));
        }
    }
    error
}
