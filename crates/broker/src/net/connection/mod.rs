//! One connection: it reads ahead, starts requests in the order they came, and answers in that order.

mod stalls;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use kafka_protocol::protocol::StrBytes;
use kohort_security::Stream;
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::{Instant, Sleep};

use self::stalls::MAX_STALL;
use super::Client;
use super::client::NO_REQUEST;
use super::inbox::Inbox;
use super::limits::{LARGE_BYTES, Limits, Part, Share};
use super::outbox::Outbox;
use crate::broker::Broker;
use crate::dispatch::{self, Api, Pace, Started};
use crate::wire::{Frame, Hangup};

/// The most writes of one connection that wait for the disk together, and their size.
const MAX_IN_FLIGHT: usize = 256;
const MAX_IN_FLIGHT_BYTES: usize = 8 << 20;
/// After requests of this much, which take about a millisecond, other connections get their turn.
const TURN_BYTES: usize = 1 << 20;

pub async fn serve(
    broker: Arc<Broker>,
    stream: Stream,
    mut client: Client,
    limits: Arc<Limits>,
    stop: oneshot::Receiver<()>,
) {
    client.limits = Some(limits.clone());
    let mut connection = Connection {
        broker: &broker,
        client: &client,
        client_id: StrBytes::new(),
        stream,
        limits: &limits,
        timer: pin!(tokio::time::sleep(limits.idle.min(MAX_STALL))),
        last_active: Instant::now(),
        is_watched: false,
        inbox: Inbox::new(&limits),
        in_flight: VecDeque::new(),
        in_flight_bytes: 0,
        turn_bytes: 0,
        pipelined: limits.pipelined.part(),
        outbox: Outbox::new(&limits),
        stop: Some(stop),
        hangup: None,
    };
    let _presence = broker.coordinators.connection_opened(&client);
    poll_fn(|context| connection.poll(context)).await;
    // A connection that the broker itself closes says nothing of whether the client is alive.
    if connection.inbox.is_closed {
        broker.coordinators.connection_closed(&client);
    }
    if let Some(reason) = connection.hangup {
        // The reason may quote the client.
        tracing::warn!("closed the connection from {}: {}", client.address, reason.0.trim_end().escape_debug());
    }
}

enum Reply<'a> {
    Awaited(Started<'a>),
    Ready(Result<Frame, Hangup>),
}

struct InFlight<'a> {
    reply: Reply<'a>,
    api: &'static Api,
    started_at: std::time::Instant,
    bytes: usize,
    memory: Option<Share<'a>>,
}

struct Connection<'a> {
    broker: &'a Arc<Broker>,
    client: &'a Client,
    /// The last request's, kept since it is nearly always the next one's.
    client_id: StrBytes,
    stream: Stream,
    inbox: Inbox<'a>,
    in_flight: VecDeque<InFlight<'a>>,
    in_flight_bytes: usize,
    turn_bytes: usize,
    pipelined: Part<'a>,
    outbox: Outbox<'a>,
    limits: &'a Limits,
    timer: Pin<&'a mut Sleep>,
    last_active: Instant,
    /// The timer fires soon, since the connection holds memory that others could use.
    is_watched: bool,
    /// `None` once the broker is stopping.
    stop: Option<oneshot::Receiver<()>>,
    /// Once set, no more requests start, and the connection ends when the earlier ones are answered.
    hangup: Option<Hangup>,
}

impl Connection<'_> {
    fn poll(&mut self, context: &mut Context) -> Poll<()> {
        if self.stop.as_mut().is_some_and(|stop| Pin::new(stop).poll(context).is_ready()) {
            self.stop = None;
            self.client.is_stopping.store(true, Relaxed);
        }
        self.turn_bytes = 0;
        self.outbox.begin_turn();
        let mut was_active = false;
        loop {
            let mut progressed = self.hangup.is_none() && self.inbox.poll_fill(context, &mut self.stream).is_ready();
            self.note_next();
            progressed |= self.collect_replies(context);
            while self.start_request(context) {
                progressed = true;
            }
            loop {
                match self.outbox.poll_send(context, &mut self.stream) {
                    Poll::Ready(Ok(())) => progressed = true,
                    Poll::Ready(Err(_)) => {
                        self.inbox.is_closed = true;
                        return Poll::Ready(());
                    }
                    Poll::Pending => break,
                }
            }
            was_active |= progressed;
            if !progressed || self.turn_bytes >= TURN_BYTES && pin!(yield_now()).poll(context).is_pending() {
                break;
            }
        }
        if was_active {
            self.last_active = Instant::now();
        }
        self.pipelined.set(self.in_flight_bytes - self.in_flight.front().map_or(0, |oldest| oldest.bytes));
        if !self.outbox.end_turn() {
            self.hangup = Some(Hangup::because("its unread reply does not fit in kohort.queued.max.response.bytes"));
            return Poll::Ready(());
        }
        if self.is_over() || self.is_overdue(context) { Poll::Ready(()) } else { Poll::Pending }
    }

    fn note_next(&mut self) {
        let key = match self.inbox.peek() {
            Ok(None) => NO_REQUEST,
            Ok(Some(&[high @ ..0x80, low, ..])) => i16::from_be_bytes([high, low]),
            // It is refused when its turn comes.
            _ => i16::MAX,
        };
        self.client.next_key.store(key, Relaxed);
    }

    /// Moves the replies that are next in order to the outbox.
    fn collect_replies(&mut self, context: &mut Context) -> bool {
        let before = self.in_flight.len();
        while let Some(oldest) = self.in_flight.front_mut() {
            let reply = match &mut oldest.reply {
                Reply::Awaited(started) => match started.as_mut().poll(context) {
                    Poll::Ready(reply) => reply,
                    Poll::Pending => break,
                },
                Reply::Ready(reply) => std::mem::replace(reply, Ok(Frame::default())),
            };
            self.in_flight_bytes -= oldest.bytes;
            self.broker.timings.record(oldest.api, oldest.started_at.elapsed());
            self.in_flight.pop_front();
            self.deliver(reply);
        }
        self.in_flight.len() < before
    }

    fn deliver(&mut self, reply: Result<Frame, Hangup>) {
        match reply {
            Ok(frame) => self.outbox.push(frame),
            Err(hangup) => {
                self.in_flight.clear();
                self.in_flight_bytes = 0;
                self.hangup = Some(hangup);
            }
        }
    }

    fn start_request(&mut self, context: &mut Context) -> bool {
        if self.hangup.is_some() || self.stop.is_none() || self.outbox.is_full() {
            return false;
        }
        let api = match self.next_api() {
            Ok(Some(api)) if self.may_start(api.pace) => api,
            Ok(_) => return false,
            Err(hangup) => {
                self.hangup = Some(hangup);
                return false;
            }
        };
        let (frame, memory) = self.inbox.take();
        self.note_next();
        let (bytes, started_at) = (frame.len(), std::time::Instant::now());
        self.turn_bytes += bytes;
        self.client.has_proposed.store(false, Relaxed);
        // The first poll is the one that proposes, so it cannot wait for its turn.
        let reply = match api.start(self.broker, self.client, &mut self.client_id, frame) {
            Ok(mut started) => match started.as_mut().poll(context) {
                Poll::Ready(reply) => Reply::Ready(reply),
                Poll::Pending => Reply::Awaited(started),
            },
            Err(hangup) => Reply::Ready(Err(hangup)),
        };
        match reply {
            Reply::Ready(reply) if self.in_flight.is_empty() => {
                self.broker.timings.record(api, started_at.elapsed());
                self.deliver(reply);
            }
            reply => {
                // A group's joins wait for each other, so they must not wait for each other's memory.
                let memory = memory.filter(|_| api.pace != Pace::Parks || bytes > LARGE_BYTES);
                self.in_flight_bytes += bytes;
                self.in_flight.push_back(InFlight { reply, api, started_at, bytes, memory });
            }
        }
        true
    }

    /// The API of the request that is waiting, if the client is still logged in.
    fn next_api(&self) -> Result<Option<&'static Api>, Hangup> {
        let api = self.inbox.peek()?.map(dispatch::find).transpose()?;
        if let Some(session) = &self.client.session {
            session.check(api.filter(|api| self.may_start(api.pace)).map(|api| api.key))?;
        }
        Ok(api)
    }

    /// Only a write may start behind other requests, so that every read sees all that its connection wrote.
    fn may_start(&self, pace: Pace) -> bool {
        self.in_flight.is_empty()
            || pace == Pace::Pipelined
                && self.client.has_proposed.load(Relaxed)
                && self.in_flight.len() < MAX_IN_FLIGHT
                && self.in_flight_bytes < MAX_IN_FLIGHT_BYTES
                && self.limits.may_pipeline()
    }

    fn is_over(&self) -> bool {
        // What a client sent before it closed is still done, as `acks=0` needs. But nobody is left to wait for news.
        let is_parked = self.in_flight.front().is_some_and(|oldest| oldest.api.pace == Pace::Parks);
        let is_ending = self.inbox.is_closed || self.hangup.is_some() || self.stop.is_none();
        self.inbox.is_closed && is_parked || is_ending && self.in_flight.is_empty() && self.outbox.is_empty()
    }
}
