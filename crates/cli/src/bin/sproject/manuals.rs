//! Shell completions and man pages, made from the command line's definition.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::arguments::Arguments;

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sproject", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn write_man_pages(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .with_context(|| format!("Cannot write the man pages into {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn completions_and_man_pages_reach_the_sub_commands() {
        assert!(completions(Shell::Bash).contains("--by-user"));

        let folder = tempfile::tempdir().unwrap();
        write_man_pages(&folder.path().join("man1")).unwrap();
        let page = fs::read_to_string(folder.path().join("man1/sproject-allocations.1")).unwrap();
        assert!(page.contains(r"by\-user"));
    }
}
