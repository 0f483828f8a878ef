//! What a broker does with the shards that `kohort_cluster` gives it: lead them, write to them, and keep them small.

pub mod housekeeping;
pub mod leadership;
pub mod writes;
