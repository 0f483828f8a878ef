//! TLS and SASL. Certificates are made for each test by `openssl`; the tests that need `keytool` or the clients of
//! `tests/clients/install` are ignored by a plain `cargo test`.

mod clients;
mod cluster;
mod command_line;
mod fixture;
mod http;
#[cfg(target_os = "linux")]
mod memory;
mod pki;
mod sasl;
mod scram_users;
mod starts;
mod stores;
mod tls;
mod tokens;
