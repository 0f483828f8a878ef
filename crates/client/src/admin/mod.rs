//! What an admin client does.

mod configs;
mod groups;
mod offsets;
mod topics;

pub use configs::{Resource, ResourceKind};
pub use groups::{Description, Listing};
pub use offsets::{Offsets, Position};
pub use topics::NewTopic;
