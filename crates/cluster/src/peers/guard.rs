//! How connections between nodes are secured. The broker decides that, since it knows the listeners and the users.

use std::io;
use std::net::SocketAddr;

use futures_util::future::BoxFuture;
use kohort_security::Stream;
use tokio::net::TcpStream;

pub type Opening<'a, T> = BoxFuture<'a, io::Result<T>>;

pub trait Guard: Send + Sync {
    /// Secures a socket that leads to the node at `address`.
    fn dial<'a>(&'a self, socket: TcpStream, address: &'a str) -> Opening<'a, Stream>;

    /// Secures a socket that came from `address` to the port for nodes, within a deadline of its own.
    fn admit(&self, socket: TcpStream, address: SocketAddr) -> Opening<'_, (Stream, Rights)>;
}

/// What the other end of a connection may do. The default is nothing.
#[derive(Clone, Copy, Default)]
pub struct Rights {
    pub may_describe: bool,
    pub may_alter: bool,
    pub may_back_up: bool,
    pub is_node: bool,
}

impl Rights {
    pub const NODE: Self = Self { may_describe: true, may_alter: true, may_back_up: true, is_node: true };
}
