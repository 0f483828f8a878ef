//! HTTPS with the very trust and identity that Kafka's protocol gets, which ureq's own settings cannot express.

use std::io::{self, Read, Write};
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

/// Absent for plain HTTP.
#[derive(Debug)]
pub struct Tls(pub Option<Arc<ClientConfig>>);

pub struct Encrypted(LazyBuffers, StreamOwned<ClientConnection, TransportAdapter>);

impl<Plain: Transport> Connector<Plain> for Tls {
    type Out = Either<Plain, Encrypted>;

    fn connect(&self, details: &ConnectionDetails, plain: Option<Plain>) -> Result<Option<Self::Out>, Error> {
        let Some(config) = &self.0 else { return Ok(plain.map(Either::A)) };
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let host = ServerName::try_from(host).map_err(io::Error::other)?;
        let session = ClientConnection::new(config.clone(), host).map_err(io::Error::other)?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        let socket = plain.map(|plain| TransportAdapter::new(plain.boxed(), details.current_time.clone()));
        Ok(socket.map(|socket| Either::B(Encrypted(buffers, StreamOwned::new(session, socket)))))
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.0
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Self(buffers, stream) = self;
        stream.sock.set_timeout(timeout);
        Ok(stream.write_all(&buffers.output()[..amount]).and_then(|()| stream.flush())?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let Self(buffers, stream) = self;
        stream.sock.set_timeout(timeout);
        let read = stream.read(buffers.input_append_buf())?;
        buffers.input_appended(read);
        Ok(read > 0)
    }

    fn is_open(&mut self) -> bool {
        self.1.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Encrypted")
    }
}
