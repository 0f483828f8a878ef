//! Bare-protocol tests that pass on Kohort and on Apache Kafka alike.
