//! Opens a file or standard input, unpacking gzip on the way.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;

const BUFFER_BYTES: usize = 128 * 1024;
const MAX_TEXT_MIB: u64 = 64;

pub type Input = Box<dyn BufRead + Send>;

/// Opens `path`, or standard input for `-`. `progress` counts the bytes before unpacking.
pub fn open(path: &Path, progress: &ProgressBar) -> Result<Input> {
    let unreadable = || format!("cannot read {}", path.display());
    let source: Box<dyn Read + Send> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        let file = File::open(path).with_context(unreadable)?;
        progress.set_length(file.metadata()?.len());
        Box::new(file)
    };
    let mut source = progress.wrap_read(source);
    // Read in full, because a pipe may hand over one byte at a time.
    let mut magic = Vec::new();
    source.by_ref().take(4).read_to_end(&mut magic).with_context(unreadable)?;
    let packer = match magic[..] {
        [0x1f, 0x8b, ..] => Some("gzip"),
        [0xfd, b'7', b'z', b'X'] => Some("xz"),
        [0x28, 0xb5, 0x2f, 0xfd] => Some("zstd"),
        [b'B', b'Z', b'h', b'1'..=b'9'] => Some("bzip2"),
        _ => None,
    };
    let stored = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(magic).chain(source));
    match packer {
        None => Ok(Box::new(stored)),
        Some("gzip") => {
            Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, MultiGzDecoder::new(stored))))
        }
        Some(packer) => bail!(
            "{} is packed with {packer}. Pipe it in: {packer} -dc FILE | purser … -",
            path.display()
        ),
    }
}

/// Reads a small text file, such as one of settings, whole.
pub fn short_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = open(path, &ProgressBar::hidden())?.take(MAX_TEXT_MIB * 1024 * 1024);
    input.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
    if input.limit() == 0 {
        bail!(
            "{} is not under {MAX_TEXT_MIB} MiB. Check that it is the right file",
            path.display()
        );
    }
    Ok(purser_domain::text::decode(&bytes).0.into_owned())
}
