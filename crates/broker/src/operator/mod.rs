//! An operator's connections to a cluster, under the security of the listener that each goes to.

mod backup;

use std::io::{self, ErrorKind};
use std::time::Duration;

use kohort_client::{Connection, Denied, Security};
use kohort_cluster::admin::{self, Order, Outcome};
use kohort_security::Blocking;
use tokio::runtime::{Builder, Runtime};

pub use self::backup::{back_up, check_finished};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// Every call blocks. An error of the kind `PermissionDenied` is final.
pub struct Operator {
    security: Security,
    runtime: Runtime,
}

impl Operator {
    pub fn new(security: Security) -> io::Result<Self> {
        Ok(Self { security, runtime: Builder::new_multi_thread().worker_threads(1).enable_all().build()? })
    }

    pub fn order(&self, address: &str, order: Order) -> io::Result<Outcome> {
        self.converse(address, |stream| admin::order(stream, order))
    }

    fn converse<T>(&self, address: &str, work: impl FnOnce(Blocking) -> io::Result<T>) -> io::Result<T> {
        let (stream, _hang_up) = self.runtime.block_on(async {
            let opened =
                tokio::time::timeout(CONNECT_TIMEOUT, Connection::open_with(address, "kohort", &self.security));
            let connection = opened.await?.map_err(|error| {
                let kind = if error.is::<Denied>() { ErrorKind::PermissionDenied } else { ErrorKind::Other };
                io::Error::new(kind, error.root_cause().to_string())
            });
            io::Result::Ok(Blocking::new(connection?.into_stream(), REPLY_TIMEOUT))
        })?;
        work(stream)
    }
}
