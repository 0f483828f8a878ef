//! A blocking connection that panics at any failure, so that a test reads as a transcript.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use kafka_protocol::protocol::Request;
use kohort_client::{Connection, Security};
use kohort_tests::{PATIENCE, TestBroker};
use tokio::runtime::{Builder, Runtime};

use super::*;

pub struct Client {
    connection: RefCell<Connection>,
    address: String,
    runtime: Rc<Runtime>,
    broker: Rc<TestBroker>,
    security: Security,
}

impl Client {
    pub fn start() -> Self {
        Self::of(TestBroker::start())
    }

    pub fn of(broker: TestBroker) -> Self {
        Self::secured(broker, Security::default())
    }

    pub fn secured(broker: TestBroker, security: Security) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let address = routes::any_of(broker.bootstrap()).to_owned();
        Self::connect(address, Rc::new(runtime), Rc::new(broker), security)
    }

    /// Another socket to the same broker.
    pub fn another(&self) -> Self {
        self.at(&self.address)
    }

    /// A socket to any node of the same cluster.
    pub fn at(&self, address: &str) -> Self {
        Self::connect(address.to_owned(), self.runtime.clone(), self.broker.clone(), self.security.clone())
    }

    /// Another socket to the same broker, with another login.
    pub fn with_security(&self, security: Security) -> Self {
        Self::connect(self.address.clone(), self.runtime.clone(), self.broker.clone(), security)
    }

    fn connect(address: String, runtime: Rc<Runtime>, broker: Rc<TestBroker>, security: Security) -> Self {
        let connection = runtime.block_on(Connection::open_with(&address, "test", &security)).unwrap();
        Self { connection: RefCell::new(connection), address, runtime, broker, security }
    }

    pub fn kohort(&self) -> &kohort::Broker {
        self.broker.kohort()
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// The address of every broker, sorted.
    pub fn bootstrap(&self) -> Vec<String> {
        sorted(self.broker.bootstrap().split(',').map(|address| address.trim().to_owned()))
    }

    /// Calls at the newest version.
    #[track_caller]
    pub fn ask<R: Request>(&self, request: &R) -> R::Response {
        self.call(R::VERSIONS.max, request)
    }

    #[track_caller]
    pub fn call<R: Request>(&self, version: i16, request: &R) -> R::Response {
        self.send(version, request);
        self.receive::<R>()
    }

    #[track_caller]
    pub fn send<R: Request>(&self, version: i16, request: &R) {
        self.finish(self.connection.borrow_mut().send(version, request)).unwrap();
    }

    #[track_caller]
    pub fn send_unanswered<R: Request>(&self, version: i16, request: &R) {
        self.finish(self.connection.borrow_mut().send_unanswered(version, request)).unwrap();
    }

    #[track_caller]
    pub fn receive<R: Request>(&self) -> R::Response {
        self.finish(self.connection.borrow_mut().receive::<R>()).unwrap()
    }

    #[track_caller]
    pub fn send_bytes(&self, bytes: &[u8]) {
        self.finish(self.connection.borrow_mut().send_bytes(bytes)).unwrap();
    }

    /// The next frame, or `None` if the broker hangs up instead.
    #[track_caller]
    pub fn receive_frame(&self) -> Option<Bytes> {
        self.finish(self.connection.borrow_mut().receive_frame()).ok()
    }

    /// Load can hide an early reply from this check, but cannot make it fail.
    #[track_caller]
    pub fn assert_waiting(&self) {
        let early = self.within(Duration::from_millis(100), self.connection.borrow_mut().receive_frame());
        assert!(early.is_none(), "the request did not wait: {early:?}");
    }

    #[track_caller]
    fn finish<T>(&self, work: impl Future<Output = T>) -> T {
        self.within(PATIENCE, work).expect("the broker neither answered nor hung up")
    }

    fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(limit, work).await.ok() })
    }
}
