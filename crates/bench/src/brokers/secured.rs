//! A second listener with TLS, beside the plain one that the rows use for setting up.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use kohort_client::{Connection, Security};

use super::output_of;

/// Its key is RSA of 2048 bits, and each broker chooses the cipher.
pub struct Secured {
    pub address: String,
    certificate: String,
    security: Security,
}

impl Secured {
    /// Makes a certificate in `dir`. Also gives the broker's settings, whose `listeners` keep its other ports.
    pub fn prepare(dir: &Path, port: u16, plain: u16, controller: Option<u16>) -> Result<(Self, Vec<String>)> {
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out crt -subj /CN=bench -addext subjectAltName=IP:127.0.0.1";
        output_of(Command::new("openssl").args(request.split(' ')).current_dir(dir))?;
        let [key, certificate, store] = ["key", "crt", "pem"].map(|name| dir.join(name).display().to_string());
        fs::write(&store, [fs::read(key)?, fs::read(&certificate)?].concat())?;
        let controller = controller.map(|port| format!(",CONTROLLER://127.0.0.1:{port}")).unwrap_or_default();
        let settings = vec![
            format!("listeners=PLAINTEXT://127.0.0.1:{plain},SSL://127.0.0.1:{port}{controller}"),
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT".to_owned(),
            "ssl.keystore.type=PEM".to_owned(),
            format!("ssl.keystore.location={store}"),
        ];
        let bare = Self { address: format!("127.0.0.1:{port}"), certificate, security: Security::default() };
        Ok((bare.with(&[("security.protocol", "SSL")])?, settings))
    }

    /// The same listener, for a client with these properties.
    pub fn with(&self, properties: &[(&str, &str)]) -> Result<Self> {
        let properties = properties.iter().copied().chain([("ssl.ca.location", self.certificate.as_str())]);
        let (address, certificate) = (self.address.clone(), self.certificate.clone());
        Ok(Self { address, certificate, security: Security::from_properties(properties)? })
    }

    pub async fn connect(&self) -> Result<Connection> {
        Connection::open_with(&self.address, "bench", &self.security).await
    }
}
