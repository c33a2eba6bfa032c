//! Builds addresses, with every name encoded.

use purser_service::paths::encoded;
pub use purser_service::paths::project;
use serde::Serialize;

pub fn query(pairs: &[(impl Serialize, impl Serialize)]) -> String {
    serde_urlencoded::to_string(pairs).unwrap_or_default()
}

pub fn to(path: &str, pairs: &[(&str, &str)]) -> String {
    if pairs.is_empty() { path.to_owned() } else { format!("{path}?{}", query(pairs)) }
}

pub fn person(name: &str) -> String {
    format!("/people/{}", encoded(name))
}

/// Returns the address if it stays on this site, and `/` otherwise.
pub fn local(address: Option<&str>) -> &str {
    let is_local = |address: &&str| {
        address.starts_with('/')
            && !address.starts_with("//")
            && address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    address.filter(is_local).unwrap_or("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_on_this_site_are_followed() {
        assert_eq!(local(Some("/jobs?user=ada")), "/jobs?user=ada");
        for address in ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org"]
        {
            assert_eq!(local(Some(address)), "/");
        }
    }

    #[test]
    fn a_name_stays_one_segment() {
        assert_eq!(project("a/b?c"), "/projects/a%2Fb%3Fc");
    }
}
