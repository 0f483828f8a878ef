//! The group coordinator. It must not know of sockets, files, threads or the clock.

pub mod assignors;
