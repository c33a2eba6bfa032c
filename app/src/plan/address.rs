//! Picks the parts of a script that are safe in a URL, which browsers and proxies record.

const MOST_BYTES: usize = 2000;
/// These options do not affect a plan, and can hold a secret.
const PRIVATE_OPTIONS: [&str; 4] = ["--export", "--wrap", "--comment", "--mail-user"];

/// The directives that `sbatch` would read. `None` if there are none, or too many for a URL.
pub fn directives(script: &str) -> Option<String> {
    let head =
        script.lines().take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'));
    let lines = head.filter(|line| line.starts_with("#SBATCH")).filter_map(|line| {
        let line = line.split(" #").next()?;
        let is_public = |option: &&str| {
            !PRIVATE_OPTIONS.iter().any(|private| option.starts_with(&private[1..]))
        };
        // Quoted text can hold anything, so the line ends at its first private option.
        let options: Vec<&str> = line.split(" -").take_while(is_public).collect();
        Some(options.join(" -").trim_end().to_owned()).filter(|line| line != "#SBATCH")
    });
    Some(lines.collect::<Vec<_>>().join("\n")).filter(|text| (1..MOST_BYTES).contains(&text.len()))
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
