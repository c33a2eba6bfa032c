//! A file that someone has sent, and how it is named and served.

const MAX_NAME_CHARS: usize = 120;

#[derive(Clone)]
pub struct Upload {
    pub name: String,
    /// Of a file that is too large, a little more than the limit is enough.
    pub content: Vec<u8>,
}

impl Upload {
    /// Without its folder, and without what could disguise its ending.
    pub fn safe_name(&self) -> String {
        let name = self.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let is_plain = |c: char| c.is_alphanumeric() || " ._-+()".contains(c);
        let name: Vec<char> =
            name.trim().chars().map(|c| if is_plain(c) { c } else { '_' }).collect();
        let name: String = name[name.len().saturating_sub(MAX_NAME_CHARS)..].iter().collect();
        if name.trim_matches('.').is_empty() { "file".to_owned() } else { name }
    }

    /// Those that make a browser save it, whatever it holds, and never show or run it.
    pub fn download_headers(&self) -> [(&'static str, String); 3] {
        let disposition =
            format!("attachment; filename*=UTF-8''{}", crate::paths::encoded(&self.name));
        [
            ("content-type", "application/octet-stream".to_owned()),
            ("content-disposition", disposition),
            ("content-security-policy", "default-src 'none'; sandbox".to_owned()),
        ]
    }
}

/// By its name. Never SVG, which can hold a script.
pub fn is_picture(name: &str) -> bool {
    let name = name.to_lowercase();
    [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|it| name.ends_with(it))
}
