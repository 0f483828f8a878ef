//! How many connections each client address has, and may have.

use std::net::IpAddr;

use foldhash::HashMap;
use kohort_settings::{Settings, keys};

#[derive(Default)]
pub struct Addresses {
    counts: HashMap<IpAddr, usize>,
    /// The setting, and what it came to when its names were looked up.
    stated: Vec<(String, usize)>,
    overrides: HashMap<IpAddr, usize>,
}

impl Addresses {
    /// Counts a new connection, or gives the limit that it would pass.
    pub async fn admit(&mut self, address: IpAddr, settings: &Settings) -> Result<(), usize> {
        let stated = settings.connection_overrides();
        if stated != self.stated {
            self.overrides.clear();
            for (host, most) in &stated {
                match tokio::net::lookup_host((host.as_str(), 0)).await {
                    Ok(found) => self.overrides.extend(found.map(|found| (found.ip().to_canonical(), *most))),
                    Err(error) => tracing::warn!("cannot find {host:?} of max.connections.per.ip.overrides: {error}"),
                }
            }
            self.stated = stated;
        }
        let usual = settings.get(keys::MAX_CONNECTIONS_PER_IP) as usize;
        let most = self.overrides.get(&address).copied().unwrap_or(usual);
        if self.counts.get(&address).copied().unwrap_or(0) >= most {
            return Err(most);
        }
        *self.counts.entry(address).or_default() += 1;
        Ok(())
    }

    pub fn release(&mut self, address: IpAddr) {
        match self.counts.get_mut(&address) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.counts.remove(&address),
        }
    }
}
