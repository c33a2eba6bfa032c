//! The options that SPANK plugins add to `sbatch`.

/// The options of Pyxis, Shifter, uenv and other widespread plugins that take a value.
const WITH_A_VALUE: [&str; 17] = [
    "auks",
    "container-env",
    "container-image",
    "container-mounts",
    "container-name",
    "container-save",
    "container-workdir",
    "environment",
    "gpu_cmode",
    "image",
    "module",
    "repo",
    "uenv",
    "uenv-file",
    "uenv-mount",
    "view",
    "volume",
];
/// The options of the same plugins that take no value, or one only after `=`.
const WITHOUT_A_VALUE: [&str; 12] = [
    "ccm",
    "container-entrypoint",
    "container-entrypoint-log",
    "container-mount-home",
    "container-readonly",
    "container-remap-root",
    "container-writable",
    "no-container-entrypoint",
    "no-container-mount-home",
    "no-container-remap-root",
    "no-default-view",
    "x11",
];

/// Whether a widespread plugin's option takes a value. `None` for any other name.
pub fn takes_value(name: &str) -> Option<bool> {
    let takes_one = WITH_A_VALUE.contains(&name);
    (takes_one || WITHOUT_A_VALUE.contains(&name)).then_some(takes_one)
}

pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// The long names, without dashes, that the output of `sbatch --help` lists as those of plugins.
pub fn plugin_options(help: &str) -> Vec<String> {
    // A description that runs over is indented further, and may begin with any option's name.
    const DESCRIPTION_INDENT: usize = 12;
    let section = help.lines().skip_while(|line| !line.starts_with("Options provided by plugins"));
    // A long name has a blank line above it, so only the next heading ends the section.
    let section = section.skip(1).take_while(|line| line.is_empty() || line.starts_with(' '));
    let names = section.filter_map(|line| {
        let (indent, option) = line.split_once("--")?;
        let is_entry = indent.len() < DESCRIPTION_INDENT && indent.trim().is_empty();
        option.split(['=', ' ', '[']).next().filter(|name| is_entry && is_name(name))
    });
    names.map(str::to_owned).collect()
}
