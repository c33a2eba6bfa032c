//! Splits a paste into scripts, a command line, and the rest.

use std::ops::Range;

use purser_slurm::script::{DIRECTIVE, Problem, Sbatch, Script, is_command};

use super::voice::{self, Unfinished, Voice};

const MOST_SCRIPTS: usize = 5;

#[derive(Default)]
pub struct Excerpt {
    /// How many lines of the paste are above it.
    pub offset: usize,
    pub text: String,
    /// Whether its first line is that of the file.
    pub has_its_start: bool,
    /// The lines of the paste, counted from 0 and in order, that stand in it but may be messages.
    unclear: Vec<usize>,
}

impl Excerpt {
    fn span(&self) -> Range<usize> {
        self.offset..self.offset + self.text.lines().count()
    }
}

pub fn without_colours(text: &str) -> String {
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.strip_prefix('[').map(|rest| {
            rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ';')
        });
        plain += code.and_then(|rest| rest.get(1..)).unwrap_or(piece);
    }
    plain
}

/// Removes a terminal's colours, and unfolds a script that was logged as one string.
pub fn tidy(text: &str) -> String {
    let mut plain = without_colours(text);
    // As `cat -A` and vi show carriage returns.
    if plain.lines().any(|line| line.starts_with("#!") && line.contains("^M")) {
        plain = (plain + "\n").replace("^M$\n", "\r\n").replace("^M\n", "\r\n");
    }
    let unfold = |line: &str| match line.contains("\\n#SBATCH")
        && !line.contains("printf")
        && !line.contains("echo")
    {
        true => {
            line.replace("\\n", "\n").replacen("#!", "\n#!", usize::from(!line.starts_with("#!")))
        }
        false => line.to_owned(),
    };
    plain.split_inclusive('\n').map(unfold).collect()
}

/// The indentation or a mail's quoting before a line, and the rest.
pub fn margin(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start_matches([' ', '\t', '>', '|']).len())
}

fn is_shebang(line: &str) -> bool {
    let line = margin(line).1.trim_start_matches('\u{feff}');
    let path = line.trim_start_matches(['#', '!', ' ']);
    let is_near_miss = (path.len() < line.len() || path.trim_end() == "/bin/bash")
        && ["/bin/", "/usr/bin/"].iter().any(|folder| path.starts_with(folder));
    (line.starts_with("#!") && !line.contains("SBATCH"))
        || (is_near_miss && path.split_whitespace().count() <= 2)
}

fn is_directive(line: &str) -> bool {
    margin(line).1.trim_start_matches(['\u{feff}', '\u{a0}']).starts_with(DIRECTIVE)
}

fn is_setup(line: &str) -> bool {
    ["module ", "export ", "source ", "set -"].iter().any(|opening| line.starts_with(opening))
}

pub fn scripts(text: &str) -> Vec<Excerpt> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut excerpts = Vec::new();
    let mut from = 0;
    while let Some(found) =
        lines[from..].iter().position(|line| is_shebang(line) || is_directive(line))
    {
        let mut start = from + found;
        let is_first_of_paste = lines[..start]
            .iter()
            .all(|line| !is_command(line) || line.trim() == "\u{feff}" || is_setup(line));
        let below = lines[start..].iter().find(|line| is_directive(line)).unwrap_or(&lines[start]);
        let (own, shared) = (margin(lines[start]).0, margin(below).0);
        let indent = if own.starts_with(shared) { shared } else { own };
        let (end, unclear) = end_of_script(&lines, start, indent);
        let has_shebang = is_shebang(lines[start]);
        let is_after_cat = start > 0 && lines[start - 1].contains("$ cat ");
        if is_first_of_paste && indent.is_empty() {
            start = 0;
        }
        let unindented = lines[start..end]
            .iter()
            .map(|line| line.strip_prefix(indent).unwrap_or(margin(line).1));
        let mut script: String = unindented.collect();

        // A mail or a Windows clipboard ends every line like that, whatever the script's file had.
        let rest_has_returns =
            lines[..start].iter().chain(&lines[end..]).any(|line| line.ends_with("\r\n"));
        if rest_has_returns {
            script = script.replace("\r\n", "\n");
        }
        let is_whole =
            start == 0 && script.lines().any(|line| is_command(line) && line.trim() != "...");
        let has_its_start =
            if has_shebang { start == 0 || own == indent } else { is_whole || is_after_cat };
        excerpts.push(Excerpt { offset: start, text: script, has_its_start, unclear });
        from = end;
        if excerpts.len() == MOST_SCRIPTS {
            break;
        }
    }
    excerpts
}

/// Finds where a script ends, and which of its lines may be messages instead.
fn end_of_script(lines: &[&str], start: usize, indent: &str) -> (usize, Vec<usize>) {
    let is_shell = !["python", "Rscript", "perl", "julia", "ruby"]
        .iter()
        .any(|language| is_shebang(lines[start]) && lines[start].contains(language));
    let mut has_directives = is_directive(lines[start]);
    let (mut unfinished, mut unclear) = (Unfinished::default(), Vec::new());
    // Where the script ends if what is open now is never closed.
    let (mut end, mut first_doubt) = (lines.len(), None);
    for index in start + 1..lines.len() {
        let (own_indent, line) = margin(lines[index]);
        // A remark among the directives that has lost its `#`.
        let is_among_directives = [index - 1, index + 1]
            .iter()
            .all(|beside| lines.get(*beside).is_some_and(|line| is_directive(line)));
        let is_open = unfinished.is_open();
        if is_among_directives && !line.trim_end().ends_with(':') && !is_open {
            continue;
        }
        has_directives |= is_directive(line) && !is_open;
        let has_left_margin = !line.trim().is_empty()
            && own_indent.len() < indent.trim_end().len().max(indent.len().min(1));
        let is_next_script = is_shebang(line) && has_directives && line.starts_with("#!");
        let unindented = lines[index].strip_prefix(indent).unwrap_or(line);
        match voice::of(unindented, is_shell) {
            speaker if speaker == Voice::Other || has_left_margin || is_next_script => {
                if !is_open || unfinished.is_cut_off_by(line) {
                    end = index;
                    break;
                }
                first_doubt.get_or_insert(index);
            }
            Voice::Unclear if is_open => _ = first_doubt.get_or_insert(index),
            Voice::Unclear => unclear.push(index),
            _ => {}
        }
        if unclear.last() != Some(&index) {
            unfinished.read(unindented, is_shell);
        }
        first_doubt = first_doubt.filter(|_| unfinished.is_open());
    }
    end = first_doubt.unwrap_or(end);
    // Output follows its script, so plain words after the last evident command are output.
    let tail = (start + 1..end).rev().filter(|index| !margin(lines[*index]).1.trim().is_empty());
    let end = tail.take_while(|index| unclear.binary_search(index).is_ok()).last().unwrap_or(end);
    (end, unclear)
}

/// The paste with its scripts' own lines left blank: their words are not output.
pub fn printed(text: &str, scripts: &[Excerpt]) -> String {
    let spans: Vec<_> = scripts.iter().map(|script| (script.span(), &script.unclear)).collect();
    let is_own = |index: usize| {
        spans
            .iter()
            .any(|(span, unclear)| span.contains(&index) && unclear.binary_search(&index).is_err())
    };
    let lines = text.lines().enumerate().map(|(index, line)| if is_own(index) { "" } else { line });
    lines.collect::<Vec<_>>().join("\n")
}

/// The lines that belong to no script.
pub fn outside<'a>(text: &'a str, scripts: &[Excerpt]) -> impl Iterator<Item = &'a str> + use<'a> {
    let spans: Vec<_> = scripts.iter().map(Excerpt::span).collect();
    let lines = text.lines().enumerate();
    lines
        .filter(move |(index, _)| !spans.iter().any(|span| span.contains(index)))
        .map(|line| line.1)
}

/// The options of the last submission that the paste shows, and that line. Inside a script with
/// directives, an `sbatch` submits some other job.
pub fn command_line(text: &str, scripts: &[Excerpt], sbatch: &Sbatch) -> Option<(Script, String)> {
    let inside = |index: usize| {
        scripts
            .iter()
            .any(|script| script.text.contains(DIRECTIVE) && script.span().contains(&index))
    };
    let lines: Vec<&str> = text.lines().collect();
    let calls =
        lines.iter().enumerate().rev().filter_map(|(index, line)| Some((index, call(line)?)));
    let (index, (program, first)) = calls.take(20).find(|found| !inside(found.0))?;
    let mut arguments = first.trim_end().to_owned();
    for next in &lines[index + 1..] {
        if !arguments.ends_with('\\') {
            break;
        }
        arguments.pop();
        arguments += next.trim_end();
    }
    let mut script = Script::parse_arguments_for(sbatch, &arguments).0;
    script.plugin_options.retain(|_| program == "sbatch");
    script.problems.retain(|problem| match problem {
        Problem::BadValue(setting) if setting.option.name == "gres-flags" => program == "sbatch",
        Problem::BadValue(setting) => {
            !setting.value.contains(['$', '`', '{', '<', '…']) && !setting.value.contains("...")
        }
        // srun and salloc have options of their own.
        Problem::UnknownOption(word) => program == "sbatch" && !word.text.contains('$'),
        Problem::Conflict(..) => true,
        _ => program == "sbatch",
    });
    Some((script, format!("{program} {arguments}")))
}

/// The program that a line calls with options, and its arguments.
pub fn call(line: &str) -> Option<(&'static str, &str)> {
    ["sbatch", "salloc", "srun"].into_iter().find_map(|program| {
        let (before, arguments) = line.split_once(&format!("{program} "))?;
        let arguments = match before.chars().last() {
            Some(quote @ ('"' | '\'' | '`')) => arguments.split(quote).next()?,
            Some('(') => arguments.rsplit_once(')').map_or(arguments, |halves| halves.0),
            _ => arguments,
        };
        let first = arguments.split_whitespace().next()?;
        let is_in_prose = before.trim_end().ends_with(char::is_alphabetic);
        let is_call = match is_in_prose {
            true => first.starts_with("--") && first.contains('='),
            false => {
                first.starts_with(['-', '\u{2013}', '\u{2014}'])
                    || (program == "sbatch" && first.contains('.'))
            }
        };
        let arguments = if is_in_prose {
            arguments.split(", ").next()?.trim_end_matches(['.', '?', '!'])
        } else {
            arguments
        };
        (is_call && first != "--help" && !margin(before).1.starts_with("# "))
            .then_some((program, arguments))
    })
}
