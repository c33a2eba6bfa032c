//! From words to settings, by the rules of `getopt_long`.

use std::iter::Peekable;
use std::slice::Iter;

use super::options::{self, Spec, Takes};
use super::{Place, Problem, Setting, Word};

/// Of each group, `sbatch` takes one.
const EXCLUSIVE: [&[&str]; 6] = [
    &["core-spec", "thread-spec"],
    &["ntasks-per-gpu", "ntasks-per-node"],
    &["mem", "mem-per-cpu", "mem-per-gpu"],
    &["cpus-per-task", "cpus-per-gpu"],
    &["ntasks-per-gpu", "gpus-per-task"],
    &["ntasks-per-gpu", "gpus-per-socket"],
];

type Words<'a> = Peekable<Iter<'a, Word>>;

/// On a command line the options end at the first other word, which is returned.
pub fn read<'a>(
    words: &'a [Word],
    is_command_line: bool,
    problems: &mut Vec<Problem>,
) -> (Vec<Setting>, Option<&'a Word>) {
    let mut settings: Vec<Setting> = Vec::new();
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        let outcome = match word.text.strip_prefix('-') {
            Some("-") if is_command_line || words.peek().is_none() => {
                return (settings, words.next());
            }
            Some(name) if name.len() > 1 && name.starts_with('-') => {
                long(word, &name[1..], &mut words).map(|it| settings.push(it))
            }
            Some(letters) if !letters.is_empty() && letters != "-" => {
                short(word, letters, &mut words, &mut settings)
            }
            _ if is_command_line => return (settings, Some(word)),
            _ => {
                let before = settings.last().filter(|it| it.place.line == word.place.line);
                Err(Box::new(Problem::StrayWord(word.clone(), before.cloned())))
            }
        };
        if let Err(problem) = outcome {
            problems.push(*problem);
            // What is left of a directive would only repeat the complaint.
            let is_rest = |next: &&Word| match is_command_line {
                true => !next.text.starts_with('-') && !word.text.contains('='),
                false => next.place.line == word.place.line,
            };
            while words.next_if(is_rest).is_some() {}
        }
    }
    (settings, None)
}

fn long(word: &Word, text: &str, words: &mut Words) -> Result<Setting, Box<Problem>> {
    let (name, attached) = text.split_once('=').map_or((text, None), |it| (it.0, Some(it.1)));
    match options::long(name)[..] {
        [] => Err(Box::new(Problem::UnknownOption(word.clone()))),
        [option] => setting(option, word, attached, words),
        ref many => {
            let names = many.iter().map(|it| it.name).collect();
            Err(Box::new(Problem::AmbiguousOption(word.clone(), names)))
        }
    }
}

fn short(
    word: &Word,
    letters: &str,
    words: &mut Words,
    settings: &mut Vec<Setting>,
) -> Result<(), Box<Problem>> {
    for (at, letter) in letters.char_indices() {
        let option = options::short(letter).ok_or_else(|| Problem::UnknownOption(word.clone()))?;
        let is_flag = option.takes == Takes::Nothing;
        let attached = Some(&letters[at + 1..]).filter(|it| !it.is_empty() && !is_flag);
        settings.push(setting(option, word, attached, words)?);
        if !is_flag {
            break;
        }
    }
    Ok(())
}

fn setting(
    option: &'static Spec,
    word: &Word,
    attached: Option<&str>,
    words: &mut Words,
) -> Result<Setting, Box<Problem>> {
    let mut place = word.place.clone();
    let value = match (option.takes, attached) {
        (Takes::Value(_), None) => {
            // Even from the next directive: to sbatch they are all one command line.
            let next = words.next().ok_or_else(|| Problem::MissingValue(option, place.clone()))?;
            if next.place.line == place.line {
                place = Place { line: place.line, span: place.span.start..next.place.span.end };
            }
            Some(next.text.as_str())
        }
        _ => attached,
    };
    let setting = Setting { option, value: value.unwrap_or_default().to_owned(), place };
    match (option.takes, value) {
        (Takes::Nothing, Some(_)) => Err(Box::new(Problem::UnwantedValue(setting))),
        (Takes::Value(form) | Takes::OptionalValue(form), Some(value)) if !form.accepts(value) => {
            Err(Box::new(Problem::BadValue(setting)))
        }
        _ => Ok(setting),
    }
}

pub fn conflicts(settings: &[Setting]) -> impl Iterator<Item = Problem> {
    EXCLUSIVE.into_iter().filter_map(|group| {
        let mut given = settings.iter().filter(|it| group.contains(&it.option.name));
        let first = given.next()?;
        let second = given.find(|it| it.option != first.option)?;
        Some(Problem::Conflict(first.clone(), second.clone()))
    })
}
