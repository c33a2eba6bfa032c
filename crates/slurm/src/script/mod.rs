//! Reads a batch script, and the options of a command line, as `sbatch` does. Where `sbatch` stops
//! at the first problem, this goes on and reports them all.

mod conflicts;
mod getopt;
mod moment;
pub mod options;
pub mod plugins;
pub mod releases;
mod request;
mod sbatch;
pub mod spelling;
pub mod values;
mod words;

use std::ops::Range;

use options::Spec;
pub use plugins::plugin_options;
pub use request::{Gres, Memory, Request};
pub use sbatch::{PLUGIN_OPTIONS_SETTING, Sbatch};
pub use words::Word;

pub const DIRECTIVE: &str = "#SBATCH";

/// One option with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub option: &'static Spec,
    /// Empty for an option that takes none.
    pub value: String,
    pub place: Place,
}

/// Where something was written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Counted from 1. `None` on a command line, and for the script as a whole.
    pub line: Option<usize>,
    /// The bytes within that line.
    pub span: Range<usize>,
}

/// Why `sbatch` would refuse before it asks the controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    Empty,
    NoShebang,
    DosLineEnds,
    NulCharacter,
    UnmatchedQuote(Place),
    UnknownOption(Word),
    AmbiguousOption(Word, Vec<&'static str>),
    MissingValue(&'static Spec, Place),
    UnwantedValue(Setting),
    BadValue(Setting),
    /// A word that is neither option nor value, with the setting before it on its line.
    StrayWord(Word, Option<Setting>),
    Conflict(Setting, Setting),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// One list for each component of a heterogeneous job, and so nearly always one.
    pub components: Vec<Vec<Setting>>,
    pub problems: Vec<Problem>,
    /// The options that are not Slurm's own, and that a plugin adds or may add.
    pub plugin_options: Vec<Word>,
    /// The program by whose rules it was read.
    pub sbatch: Sbatch,
    /// The line at which `sbatch` stops reading directives.
    pub first_command: Option<usize>,
}

impl Script {
    /// Parses a script for an unknown cluster.
    pub fn parse(text: &str) -> Self {
        Self::parse_for(&Sbatch::default(), text)
    }

    pub fn parse_for(sbatch: &Sbatch, text: &str) -> Self {
        let mut script = Self { sbatch: sbatch.clone(), ..Self::default() };
        let escapes_spaces =
            sbatch.release.is_none_or(|release| release >= releases::ESCAPED_SPACES);
        script.problems.extend(file_problems(text));
        let mut components = vec![Vec::new()];
        for (number, line) in (1..).zip(text.lines()) {
            let Some(opening) =
                [DIRECTIVE, "#SLURM"].into_iter().find(|opening| line.starts_with(opening))
            else {
                if is_command(line) && number > 1 {
                    script.first_command = Some(number);
                    break;
                }
                continue;
            };
            let (words, unmatched) =
                words::of_directive(line, opening.len(), number, escapes_spaces);
            script.problems.extend(unmatched.map(Problem::UnmatchedQuote));
            for word in words {
                match ["hetjob", "packjob"]
                    .iter()
                    .any(|keyword| word.text.eq_ignore_ascii_case(keyword))
                {
                    true => components.push(Vec::new()),
                    false => components.last_mut().expect("there is a first").push(word),
                }
            }
        }
        for words in components {
            getopt::read(&words, false, &mut script);
        }
        script
    }

    /// The options that follow `sbatch` or `srun` on a command line, and the word after them.
    pub fn parse_arguments(arguments: &str) -> (Self, Option<String>) {
        Self::parse_arguments_for(&Sbatch::default(), arguments)
    }

    pub fn parse_arguments_for(sbatch: &Sbatch, arguments: &str) -> (Self, Option<String>) {
        let mut script = Self { sbatch: sbatch.clone(), ..Self::default() };
        let words = words::of_command(arguments);
        let operand = getopt::read(&words, true, &mut script);
        (script, operand.map(|word| word.text.clone()))
    }

    /// Options on the command line override those in the script.
    pub fn submitted_with(mut self, arguments: Self) -> Self {
        self.components.resize(self.components.len().max(1), Vec::new());
        self.components[0].extend(arguments.components.into_iter().flatten());
        self.problems.extend(arguments.problems);
        self.plugin_options.extend(arguments.plugin_options);
        if !self.problems.iter().any(|problem| matches!(problem, Problem::Conflict(..))) {
            self.problems.extend(conflicts::conflicts(&self.components[0], &self.sbatch));
        }
        self
    }

    pub fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.components.iter().flatten()
    }

    /// What the first component asks for.
    pub fn request(&self) -> Request {
        self.requests().next().unwrap_or_default()
    }

    pub fn requests(&self) -> impl Iterator<Item = Request> {
        self.components.iter().map(|settings| Request::from_settings(settings))
    }
}

/// Whether a line is neither blank nor a comment, by C's idea of a space.
pub fn is_command(line: &str) -> bool {
    line.trim_start_matches(words::is_space).starts_with(|letter| letter != '#')
}

fn file_problems(text: &str) -> Vec<Problem> {
    if text.chars().all(words::is_space) {
        return vec![Problem::Empty];
    }
    let problems = [
        (!text.starts_with("#!"), Problem::NoShebang),
        (text.contains('\0'), Problem::NulCharacter),
        (text.contains("\r\n"), Problem::DosLineEnds),
    ];
    problems.into_iter().filter_map(|(applies, problem)| applies.then_some(problem)).collect()
}
