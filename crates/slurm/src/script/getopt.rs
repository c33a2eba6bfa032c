//! Turns words into settings, by the rules of `getopt_long`.

use std::iter::Peekable;
use std::slice::Iter;

use super::conflicts::conflicts;
use super::options::{self, Spec, Takes};
use super::{Place, Problem, Sbatch, Script, Setting, Word, plugins, releases, spelling};

type Words<'a> = Peekable<Iter<'a, Word>>;

/// Adds one component to the script. On a command line the options end at the first other word,
/// which is returned.
pub fn read<'a>(words: &'a [Word], is_command_line: bool, script: &mut Script) -> Option<&'a Word> {
    let (sbatch, mut settings) = (&script.sbatch, Vec::<Setting>::new());
    let mut words = words.iter().peekable();
    // The correction of a stray word rewrites the line from the setting before it.
    let mut follows_plugin_option = false;
    let operand = loop {
        let Some(word) = words.next() else { break None };
        let follows_setting = !std::mem::take(&mut follows_plugin_option);
        let outcome = match word.text.strip_prefix('-') {
            Some("-") if is_command_line || words.peek().is_none() => break words.next(),
            Some(name) if name.len() > 1 && name.starts_with('-') => {
                long(word, &name[1..], &mut words, sbatch).map(|setting| {
                    follows_plugin_option = setting.is_none();
                    script.plugin_options.extend(setting.is_none().then(|| word.clone()));
                    settings.extend(setting);
                })
            }
            Some(letters) if !letters.is_empty() && letters != "-" => {
                short(word, letters, &mut words, &mut settings, sbatch)
            }
            _ if is_command_line => break Some(word),
            _ => {
                let before = settings
                    .last()
                    .filter(|setting| follows_setting && setting.place.line == word.place.line);
                Err(Box::new(Problem::StrayWord(word.clone(), before.cloned())))
            }
        };
        if let Err(problem) = outcome {
            script.problems.push(*problem);
            // What is left of a directive would only repeat the complaint.
            let is_rest = |next: &&Word| match is_command_line {
                true => !next.text.starts_with('-') && !word.text.contains('='),
                false => next.place.line == word.place.line,
            };
            while words.next_if(is_rest).is_some() {}
        }
    };
    script.problems.extend(conflicts(&settings, sbatch));
    script.components.push(settings);
    operand
}

/// Reads a long option. `None` if it is a plugin's.
fn long(
    word: &Word,
    text: &str,
    words: &mut Words,
    sbatch: &Sbatch,
) -> Result<Option<Setting>, Box<Problem>> {
    let (name, attached) =
        text.split_once('=').map_or((text, None), |halves| (halves.0, Some(halves.1)));
    let own = sbatch.long(name);
    let next = words
        .peek()
        .filter(|next| next.place.line == word.place.line && !next.text.starts_with('-'));
    let next = next.map(|next| next.text.as_str());
    let is_of_plugin = match &sbatch.plugin_options {
        _ if own.iter().any(|option| option.name == name) => false,
        Some(listed) => {
            listed.iter().any(|known| known == name || (own.is_empty() && known.starts_with(name)))
        }
        // An option of another release is no plugin's.
        None => options::long(name).is_empty() && !spelling::is_mistake(name, attached.or(next)),
    };
    match own[..] {
        _ if is_of_plugin => {
            // On a command line, the word after an unknown option can be the script.
            let is_value = |text: &str| word.place.line.is_some() || !is_script_name(text);
            if attached.is_none()
                && next.is_some_and(|text| plugins::takes_value(name).unwrap_or(is_value(text)))
            {
                words.next();
            }
            Ok(None)
        }
        [] => Err(Box::new(Problem::UnknownOption(word.clone()))),
        [option] => setting(option, word, attached, words, sbatch).map(Some),
        ref many => {
            let names = many.iter().map(|option| option.name).collect();
            Err(Box::new(Problem::AmbiguousOption(word.clone(), names)))
        }
    }
}

fn is_script_name(word: &str) -> bool {
    [".sh", ".bash", ".sbatch", ".slurm", ".sl", ".job", ".py"]
        .iter()
        .any(|ending| word.ends_with(ending))
}

fn short(
    word: &Word,
    letters: &str,
    words: &mut Words,
    settings: &mut Vec<Setting>,
    sbatch: &Sbatch,
) -> Result<(), Box<Problem>> {
    for (at, letter) in letters.char_indices() {
        let option = options::short(letter).ok_or_else(|| Problem::UnknownOption(word.clone()))?;
        let is_flag = option.takes == Takes::Nothing;
        let attached = Some(&letters[at + 1..]).filter(|rest| !rest.is_empty() && !is_flag);
        settings.push(setting(option, word, attached, words, sbatch)?);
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
    sbatch: &Sbatch,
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
        (Takes::Value(form) | Takes::OptionalValue(form), Some(value))
            if !form.accepts(value)
                || !sbatch.is_among(releases::with_value(option.name, value)) =>
        {
            Err(Box::new(Problem::BadValue(setting)))
        }
        _ => Ok(setting),
    }
}
