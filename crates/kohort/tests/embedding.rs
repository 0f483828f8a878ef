//! What the library promises about ports, directories and the thread that starts it.

use std::net::TcpStream;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use kohort::{Broker, Until};
use tempfile::TempDir;

#[test]
fn brokers_run_side_by_side_on_free_ports() {
    let brokers = [(); 3].map(|()| Broker::start().unwrap());
    let [a, b, c] = brokers.each_ref().map(Broker::bootstrap_servers);
    assert!(a != b && b != c && a != c);
    assert!([a, b, c].iter().all(|address| address.starts_with("127.0.0.1:") && TcpStream::connect(address).is_ok()));
}

#[tokio::test]
async fn it_starts_and_stops_inside_a_runtime() {
    Broker::builder().topic("orders", 6).start().unwrap().stop().unwrap();
}

#[test]
fn a_data_directory_is_kept_and_is_free_again_after_a_drop() {
    let dir = TempDir::new().unwrap();
    let start = |topic| Broker::builder().data_dir(dir.path()).topic(topic, 1).start();
    let first = start("a.b").unwrap();
    assert!(start("a.b").err().unwrap().to_string().contains("another Kohort is using it"));
    drop(first);
    assert!(start("a_b").err().unwrap().to_string().contains("collides with 'a.b'"));
}

#[test]
fn a_bad_setting_or_topic_is_an_error_that_names_it() {
    let refusal = |builder: kohort::Builder| builder.start().err().unwrap().to_string();
    assert!(refusal(Broker::builder().set("num.partitions", 0)).contains("num.partitions"));
    assert!(refusal(Broker::builder().topic("orders", 0)).contains("orders"));
    assert!(refusal(Broker::builder().file("missing.properties")).contains("missing.properties"));
}

#[test]
fn threads_share_one_in_a_static() {
    static BROKER: LazyLock<Broker> = LazyLock::new(|| Broker::builder().topic("orders", 6).start().unwrap());
    let threads = [(); 4].map(|()| std::thread::spawn(|| BROKER.topic("orders").unwrap().partitions.len()));
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [6; 4]);
}

#[test]
fn its_waits_need_no_clock_of_the_callers() {
    let without_a_clock = tokio::runtime::Builder::new_current_thread().build().unwrap();
    without_a_clock.block_on(async {
        let (broker, timeout) = (Broker::start().unwrap(), Duration::from_millis(50));
        let (until, started) = (Until::stable("billing", 1).timeout(timeout), Instant::now());
        assert!(broker.wait_async(until.clone()).await.is_err() && broker.wait(until).is_err());
        assert!(started.elapsed() >= 2 * timeout);
        broker.restart().unwrap();
    });
}
