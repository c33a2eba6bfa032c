//! Shell completions and man pages, made from a command line's definition.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

pub fn completions<Arguments: CommandFactory>(shell: Shell) -> String {
    let (mut command, mut script) = (Arguments::command(), Vec::new());
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn write_man_pages<Arguments: CommandFactory>(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .with_context(|| format!("Cannot write the man pages into {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(clap::Parser)]
    #[command(name = "tool")]
    enum Tool {
        List {
            #[arg(long)]
            by_user: bool,
        },
    }

    #[test]
    fn completions_and_man_pages_reach_the_sub_commands() {
        assert!(completions::<Tool>(Shell::Bash).contains("--by-user"));

        let folder = tempfile::tempdir().unwrap();
        write_man_pages::<Tool>(&folder.path().join("man1")).unwrap();
        let page = fs::read_to_string(folder.path().join("man1/tool-list.1")).unwrap();
        assert!(page.contains(r"by\-user"));
    }
}
