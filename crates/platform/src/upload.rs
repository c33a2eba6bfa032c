//! A file that someone has sent, and how it is named and served.

const MAX_NAME_CHARS: usize = 120;

#[derive(Clone)]
pub struct Upload {
    pub name: String,
    /// For an oversized file, only a little more than the limit needs to be read.
    pub content: Vec<u8>,
}

impl Upload {
    /// Returns the name without its folder or any character that could disguise its extension.
    pub fn safe_name(&self) -> String {
        let name = self.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let is_plain = |c: char| c.is_alphanumeric() || " ._-+()".contains(c);
        let name: Vec<char> =
            name.trim().chars().map(|c| if is_plain(c) { c } else { '_' }).collect();
        let name: String = name[name.len().saturating_sub(MAX_NAME_CHARS)..].iter().collect();
        if name.trim_matches('.').is_empty() { "file".to_owned() } else { name }
    }

    /// Returns the headers that make a browser save the file, and never show or run it.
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

/// Whether the name is that of a picture. SVG does not count, since it can hold a script.
pub fn is_picture(name: &str) -> bool {
    let name = name.to_lowercase();
    [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|ending| name.ends_with(ending))
}
