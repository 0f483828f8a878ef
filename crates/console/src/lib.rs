//! Kohort over HTTP.
