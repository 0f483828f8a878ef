//! As much of a ZooKeeper as brokers use to find each other. Its nodes never lapse.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::spawn;

use bytes::{Buf, BufMut, Bytes};

pub struct ZooKeeper {
    pub address: String,
    nodes: Arc<Mutex<BTreeMap<String, String>>>,
}

impl ZooKeeper {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let zookeeper = Self { address: listener.local_addr().unwrap().to_string(), nodes: Arc::default() };
        let nodes = zookeeper.nodes.clone();
        spawn(move || {
            for (stream, nodes) in listener.incoming().flatten().zip(std::iter::repeat(nodes)) {
                spawn(move || converse(stream, &nodes));
            }
        });
        zookeeper
    }

    pub fn brokers(&self) -> usize {
        self.nodes.lock().unwrap().values().filter(|data| !data.is_empty()).count()
    }
}

fn converse(mut stream: TcpStream, nodes: &Mutex<BTreeMap<String, String>>) -> io::Result<()> {
    receive(&mut stream)?;
    // The protocol's version and the session's timeout.
    send(&mut stream, &[0, 4000].map(i32::to_be_bytes).concat())?;
    loop {
        let mut request = receive(&mut stream)?;
        let (id, operation, path) = (request.get_i32(), request.get_i32(), get_text(&mut request));
        let (mut nodes, mut reply) = (nodes.lock().unwrap(), [&id.to_be_bytes()[..], &[0; 12]].concat());
        match operation {
            1 => {
                let is_numbered = request.ends_with(&[3]);
                let path = if is_numbered { format!("{path}{:010}", nodes.len()) } else { path };
                put_text(&mut reply, &path);
                nodes.insert(path, get_text(&mut request));
            }
            4 => put_text(&mut reply, &nodes[&path]),
            8 => {
                let children: Vec<_> = nodes.keys().filter_map(|key| key.strip_prefix(&format!("{path}/"))).collect();
                reply.put_i32(children.len() as i32);
                children.iter().for_each(|child| put_text(&mut reply, child));
            }
            _ => panic!("operation {operation}"),
        }
        send(&mut stream, &reply)?;
    }
}

fn receive(stream: &mut TcpStream) -> io::Result<Bytes> {
    let mut size = [0; 4];
    stream.read_exact(&mut size)?;
    let mut frame = vec![0; u32::from_be_bytes(size) as usize];
    stream.read_exact(&mut frame).map(|()| frame.into())
}

fn send(stream: &mut TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}

fn get_text(bytes: &mut Bytes) -> String {
    let size = bytes.get_u32() as usize;
    String::from_utf8(bytes.split_to(size).to_vec()).unwrap()
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    out.put_u32(text.len() as u32);
    out.put_slice(text.as_bytes());
}
