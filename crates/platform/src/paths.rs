//! Paths of pages, for the links in notices and on other pages.

pub fn project(name: &str) -> String {
    format!("/projects/{}", encoded(name))
}

/// Slurm allows names that an address does not.
pub fn encoded(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let encoded = name
        .bytes()
        .map(|it| if is_plain(it) { char::from(it).to_string() } else { format!("%{it:02X}") });
    encoded.collect()
}
