//! What of a script may stand in an address, and so in browsers' histories and proxies' logs.

const MOST_BYTES: usize = 2000;
/// These bear on no plan, and can hold a secret.
const PRIVATE_OPTIONS: [&str; 4] = ["--export", "--wrap", "--comment", "--mail-user"];

/// The directives that `sbatch` would read. `None` if there are none, or too many for an address.
pub fn directives(script: &str) -> Option<String> {
    let head = script.lines().take_while(|it| it.trim().is_empty() || it.trim().starts_with('#'));
    let lines = head.filter(|it| it.starts_with("#SBATCH")).filter_map(|line| {
        let line = line.split(" #").next()?;
        let is_public =
            |option: &&str| !PRIVATE_OPTIONS.iter().any(|it| option.starts_with(&it[1..]));
        // Quoted text can hold anything, so the line ends at its first private option.
        let options: Vec<&str> = line.split(" -").take_while(is_public).collect();
        Some(options.join(" -").trim_end().to_owned()).filter(|it| it != "#SBATCH")
    });
    Some(lines.collect::<Vec<_>>().join("\n")).filter(|it| (1..MOST_BYTES).contains(&it.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_bears_on_the_plan_is_kept() {
        let script = "#!/bin/sh\r\n# key 1\r\n#SBATCH -n 4 # key 2\r\n#SBATCH --export=KEY=3\r\n\
                      #SBATCH -t 5 --comment=\"key -4\"\r\nKEY=5 ./run\r\n#SBATCH -J key6";
        assert_eq!(directives(script).as_deref(), Some("#SBATCH -n 4\n#SBATCH -t 5"));
        assert_eq!([directives("./run"), directives(&"#SBATCH -n 4\n".repeat(999))], [None, None]);
    }
}
