//! Addresses to bind and to advertise.

use kohort_settings::{Listener, Settings, Sources, keys};

use crate::{assert_mentions, assert_refused, load, load_with};

const TWO: &str = "listeners=CONTROLLER://:9093,inside://:29092,HOST://0.0.0.0:9092
    controller.listener.names=controller
    listener.security.protocol.map=INSIDE:PLAINTEXT, host:plaintext\n";

pub fn show(Listener { name, bind_host, bind_port, advertised_host, advertised_port }: &Listener) -> String {
    let port = advertised_port.map_or("bound".to_owned(), |port| port.to_string());
    format!("{name} {}:{bind_port} as {advertised_host}:{port}", bind_host.as_deref().unwrap_or("*"))
}

pub fn shown(settings: &Settings) -> Vec<String> {
    settings.listeners().iter().map(show).collect()
}

#[test]
fn one_listener() {
    assert_eq!(shown(&load("")), ["PLAINTEXT 127.0.0.1:9092 as 127.0.0.1:9092"]);
    assert_eq!(shown(&load("listeners=PLAINTEXT://[::1]:1")), ["PLAINTEXT ::1:1 as ::1:1"]);
    assert_eq!(shown(&load("listeners=plaintext://localhost:0")), ["PLAINTEXT localhost:0 as localhost:bound"]);
}

#[test]
fn every_interface_is_advertised_as_the_host_name() {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    assert_eq!(
        shown(&load(TWO)),
        [format!("INSIDE *:29092 as {host}:29092"), format!("HOST 0.0.0.0:9092 as {host}:9092")]
    );
}

#[test]
fn the_port_flag_moves_the_first_client_listener_and_an_equal_advertised_port() {
    let moved = |advertised, port| {
        load_with(format!("{TWO}advertised.listeners=HOST://h:9092,{advertised}"), Sources::new().port(port)).unwrap()
    };
    assert_eq!(shown(&moved("INSIDE://k:29092", 7)), ["INSIDE *:7 as k:7", "HOST 0.0.0.0:9092 as h:9092"]);
    assert_eq!(shown(&moved("INSIDE://k:29092", 0))[0], "INSIDE *:0 as k:bound");
    assert_eq!(shown(&moved("INSIDE://k:5", 7))[0], "INSIDE *:7 as k:5");
    assert_eq!(moved("INSIDE://k:5", 7).get(keys::LISTENERS)[1], "INSIDE://:7");
    assert_mentions(
        load_with(TWO.replace("0.0.0.0", ""), Sources::new().port(9092)).unwrap_err(),
        &["port 9092", "--port"],
    );
}

#[test]
fn only_the_variable_opens_interfaces_by_advertising() {
    let settings = Sources::new().variables([("KAFKA_ADVERTISED_LISTENERS", "PLAINTEXT://k:1")]).load().unwrap();
    assert_eq!(shown(&settings), ["PLAINTEXT 0.0.0.0:1 as k:1"]);

    let settings = load("advertised.listeners=PLAINTEXT://k:1");
    assert_eq!(shown(&settings), ["PLAINTEXT 127.0.0.1:9092 as k:1"]);
    assert_mentions(&settings.warnings()[0], &["only this machine"]);
}

#[test]
fn mistakes_are_named() {
    for text in
        ["localhost:9092", "PLAINTEXT://h", "PLAINTEXT://h:65536", "PLAINTEXT://a b:1", "PLAINTEXT://h:1:2", "://h:1"]
    {
        assert_refused(format!("listeners={text}"), &[text, "NAME://host:port"]);
    }
    assert_refused("listeners=", &["clients need a listener"]);
    assert_refused("listeners=C://:1\ncontroller.listener.names=C", &["clients need a listener"]);
    assert_refused("listeners=PLAINTEXT://:1,plaintext://:2", &["two listeners are named PLAINTEXT"]);
    assert_refused("listeners=MINE://:1", &["add MINE:PLAINTEXT"]);
    assert_refused("listener.security.protocol.map=A:TLS", &["SASL_SSL"]);
    assert_refused("listener.security.protocol.map=A:SSL,A:PLAINTEXT", &["two protocols"]);
    assert_refused("advertised.listeners=PLAINTEXT://0.0.0.0:1", &["cannot connect to 0.0.0.0"]);
    assert_refused("advertised.listeners=PLAINTEXT://[::]:1", &["cannot connect to ::"]);
    assert_refused(format!("{TWO}advertised.listeners=PLAINTEXT://h:1"), &["none named PLAINTEXT"]);
    let many: Vec<_> = (1..=65).map(|port| format!("L{port}://:{port}")).collect();
    assert_refused(format!("listeners={}", many.join(",")), &["limit is 64"]);
}
