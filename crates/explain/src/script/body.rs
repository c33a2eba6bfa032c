//! Parses just enough shell to tell a script's commands from its comments and here-documents.

use purser_slurm::script::{is_command, options};

/// The word that ends the here-document which this line opens.
pub fn here_document_end(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("<<").filter(|_| is_command(line))?;
    let rest = rest.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let end =
        rest.split(|letter: char| !letter.is_alphanumeric() && !"_!".contains(letter)).next()?;
    end.starts_with(|letter: char| !letter.is_numeric()).then_some(end)
}

/// The script's own lines, by number: not those of the scripts that it writes.
pub fn own_lines<'a>(lines: &[&'a str]) -> impl Iterator<Item = (usize, &'a str)> {
    let (mut end, mut quote) = (None, None);
    (1..).zip(lines.iter().copied()).filter(move |(_, line)| {
        if end.is_some() || quote.is_some() {
            end = end.filter(|end| line.trim() != *end);
            quote = quote.filter(|quote| line.matches(*quote).count() % 2 == 0);
            return false;
        }
        end = here_document_end(line);
        let opens_text = |quote: &char| line.matches(*quote).count() % 2 == 1;
        let writes = line.contains("#!") || line.contains("echo ") || line.contains("=\"");
        quote = ['"', '\'']
            .into_iter()
            .find(opens_text)
            .filter(|quote| is_command(line) && writes && (*quote == '"' || line.contains("'#")));
        true
    })
}

pub fn commands<'a>(lines: &[&'a str]) -> Vec<(usize, &'a str)> {
    let commands = own_lines(lines).filter(|(_, line)| is_command(line));
    commands.map(|(number, line)| (number, without_comment(line).trim())).collect()
}

pub fn without_comment(line: &str) -> &str {
    let is_comment = |(at, _): &(usize, &str)| line[..*at].ends_with([' ', '\t']);
    line.match_indices('#').find(is_comment).map_or(line, |(at, _)| &line[..at])
}

pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| letter.is_whitespace() || ";|&()`\"'".contains(letter))
        .filter(|word| !word.is_empty())
}

/// The long name of the option that a word sets.
pub fn option_of(word: &str) -> Option<&'static str> {
    let option = match word.strip_prefix("--") {
        Some(long) => options::long(long.split('=').next()?).first().copied(),
        None => options::short(word.strip_prefix('-')?.chars().next()?),
    };
    option.map(|option| option.name)
}
