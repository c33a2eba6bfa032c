//! Finds the client behind the proxies that the site trusts.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use axum::http::HeaderMap;

/// Networks as IPv6, each with the number of its leading bits.
#[derive(Clone, Debug, Default)]
pub struct TrustedProxies(Vec<(u128, u32)>);

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

impl FromStr for TrustedProxies {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let network = |text: &str| {
            let (address, length) =
                text.split_once('/').map_or((text, None), |parts| (parts.0, Some(parts.1)));
            let address: IpAddr = address.parse().ok()?;
            let whole = if address.is_ipv4() { 32 } else { 128 };
            let length: u32 = length.map_or(Some(whole), |digits| digits.parse().ok())?;
            (1..=whole).contains(&length).then(|| (bits(address), 128 - whole + length))
        };
        let each = list.split(',').map(str::trim).map(|text| {
            network(text)
                .ok_or(format!("Give an address, or a network such as 10.0.0.0/24, for {text:?}"))
        });
        each.collect::<Result<_, _>>().map(Self)
    }
}

impl TrustedProxies {
    pub fn contain(&self, address: IpAddr) -> bool {
        self.0.iter().any(|(network, length)| (network ^ bits(address)).leading_zeros() >= *length)
    }

    /// Finds the client in `X-Forwarded-For`. Entries before the last untrusted one may be forged.
    pub fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all("x-forwarded-for").iter();
        let mut hops =
            lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b',')).rev().map(|hop| {
                let hop = std::str::from_utf8(hop).ok()?.trim();
                hop.parse().or(hop.parse::<SocketAddr>().map(|socket| socket.ip())).ok()
            });
        let mut client = peer;
        while self.contain(client)
            && let Some(Some(earlier)) = hops.next()
        {
            client = earlier;
        }
        client.to_canonical()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_trusted_proxy_wrote_is_believed() {
        let proxies: TrustedProxies = "10.0.0.0/24, ::1".parse().unwrap();
        for (peer, lines, client) in [
            ("192.0.2.1", &["198.51.100.1"][..], "192.0.2.1"),
            ("10.0.1.1", &["198.51.100.1"], "10.0.1.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &["10.0.0.9, 192.0.2.1"], "192.0.2.1"),
            ("::ffff:10.0.0.1", &["é, 192.0.2.1:443", "10.0.0.2"], "192.0.2.1"),
            ("::1", &["2001:db8::1"], "2001:db8::1"),
            ("::1", &["192.0.2.1, unknown"], "::1"),
        ] {
            let mut headers = HeaderMap::new();
            for line in lines {
                headers.append("x-forwarded-for", line.as_bytes().try_into().unwrap());
            }
            assert_eq!(proxies.client(peer.parse().unwrap(), &headers).to_string(), client);
        }
        for wrong in ["proxy.example.org", "10.0.0.0/33", "0.0.0.0/0", "10.0.0.1,"] {
            assert!(wrong.parse::<TrustedProxies>().is_err(), "{wrong}");
        }
    }
}
