//! Who may log in, and what each may do. The stand-ins for Kafka's tools share `rules` and `scram`.

pub mod acls;
pub mod rules;
pub mod scram;
pub mod users;
