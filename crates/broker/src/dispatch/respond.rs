//! From what a handler returns to a reply frame.

use kafka_protocol::protocol::{Encodable, HeaderVersion};

use crate::wire::{Frame, Hangup, ListReply};

/// What a handler may return.
pub trait Respond {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup>;
}

/// A response, as a handler returns it.
pub struct Response<T>(pub T);

impl<T: Encodable + HeaderVersion> Respond for Response<T> {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup> {
        let unwritable = |error| Hangup::because(format_args!("its reply cannot be written: {error}"));
        let bytes = self.0.compute_size(version).map_err(unwritable)?;
        let mut frame = Frame::new(correlation_id, T::header_version(version) >= 1, bytes);
        self.0.encode(&mut frame.buffer, version).map_err(unwritable)?;
        Ok(frame)
    }
}

impl<T: Respond> Respond for Result<T, Hangup> {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup> {
        self?.respond(correlation_id, version)
    }
}

impl Respond for ListReply {
    fn respond(self, _: i32, _: i16) -> Result<Frame, Hangup> {
        Ok(self.finish())
    }
}

/// `None` sends no reply.
impl<T: Respond> Respond for Option<T> {
    fn respond(self, correlation_id: i32, version: i16) -> Result<Frame, Hangup> {
        self.map_or(Ok(Frame::default()), |response| response.respond(correlation_id, version))
    }
}
