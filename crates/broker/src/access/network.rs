//! An ACL's host: every address, one address, or a range in CIDR notation.

use std::net::IpAddr;

use super::acl::WILDCARD;

/// Ordered so that networks of one size stand together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Network {
    pub size: Size,
    /// The bits that its addresses share.
    pub prefix: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Size {
    Everywhere,
    /// With the number of bits that are left to each host.
    V4(u32),
    V6(u32),
    Nowhere,
}

impl Size {
    /// The prefix of the network of this size that holds `address`.
    pub fn prefix_of(self, address: IpAddr) -> Option<u128> {
        match (self, address) {
            (Self::Everywhere, _) => Some(0),
            (Self::V4(free), IpAddr::V4(address)) => Some(u128::from(address.to_bits()) >> free),
            (Self::V6(free), IpAddr::V6(address)) => Some(address.to_bits().checked_shr(free).unwrap_or(0)),
            _ => None,
        }
    }
}

impl Network {
    /// As on Kafka, a host name is stored, but is never looked up and so matches no client.
    pub const NOWHERE: Self = Self { size: Size::Nowhere, prefix: 0 };

    pub fn parse(host: &str) -> Self {
        if host == WILDCARD {
            Self { size: Size::Everywhere, prefix: 0 }
        } else {
            Self::range(host).unwrap_or(Self::NOWHERE)
        }
    }

    fn range(host: &str) -> Option<Self> {
        let (address, bits) = host.split_once('/').map_or((host, None), |(address, bits)| (address, Some(bits)));
        let address: IpAddr = address.parse().ok()?;
        let free = |width: u32| bits.map_or(Some(0), |bits| width.checked_sub(bits.parse().ok()?));
        let size = if address.is_ipv4() { Size::V4(free(32)?) } else { Size::V6(free(128)?) };
        Some(Self { size, prefix: size.prefix_of(address)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(host: &str, address: &str) -> bool {
        let network = Network::parse(host);
        network.size.prefix_of(address.parse().unwrap()) == Some(network.prefix)
    }

    #[test]
    fn a_host_holds_its_addresses_and_no_others() {
        for (host, inside, outside) in [
            ("10.1.2.3", "10.1.2.3", "10.1.2.4"),
            ("10.1.2.77/24", "10.1.2.255", "10.1.3.0"),
            ("0.0.0.0/0", "255.255.255.255", "::1"),
            ("0:0:0:0:0:0:0:1", "::1", "0.0.0.1"),
            ("2001:db8::/32", "2001:db8:ffff::1", "2001:db9::"),
            ("::/0", "ffff::1", "10.0.0.1"),
        ] {
            assert!(holds(host, inside) && !holds(host, outside), "{host}");
        }
        assert!(holds("*", "::1") && holds("*", "10.0.0.1"));
        for host in ["localhost", "10.0.0.0/33", "10.0.0.0/", "::/129", "10.0.0/8"] {
            assert_eq!(Network::parse(host), Network::NOWHERE, "{host}");
        }
    }
}
