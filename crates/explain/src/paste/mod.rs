//! Whatever people paste.

mod all_clear;
mod context;
mod endings;
mod listings;
mod pending;
mod split;
mod tense;
mod voice;

use std::collections::HashSet;
use std::sync::LazyLock;

use all_clear::{MAYBE_UNRELATED, NOTHING_WRONG, ONLY_SUBMITTED, UNKNOWN};
use purser_domain::why::{Cause, Explanation, Severity};
use purser_slurm::script::{DIRECTIVE, Problem, Sbatch, Script};
use split::Excerpt;
pub use split::without_colours;

use crate::catalogue::{self, Entry};
use crate::clue::{Clue, Weight};
use crate::phrases::{Phrases, Searchable};
use crate::{Knowledge, script, site, verdict};

pub fn explain(text: &str, knowledge: Knowledge) -> Explanation {
    let text = split::tidy(text);
    let excerpts = split::scripts(&text);
    let sbatch = knowledge.sbatch();
    let command = split::command_line(&text, &excerpts, &sbatch);
    let printed = split::printed(&text, &excerpts);
    let printed = Searchable::new(&printed);

    // The command line submits the first script that has directives, or else the only one.
    let main = excerpts.iter().position(|it| it.text.contains(DIRECTIVE)).unwrap_or(0);
    let own_script = excerpts.get(main).map_or_else(
        || Script { sbatch: sbatch.clone(), ..Script::default() },
        |it| parse(it, &sbatch),
    );
    let (arguments, command) = command.unzip();
    let mut submitted = own_script.submitted_with(arguments.unwrap_or_default());
    let mut symptoms = symptoms(&printed, &submitted, knowledge, !excerpts.is_empty());
    refuse_named_options(&mut submitted, &symptoms);

    let none = Excerpt::default();
    let main_excerpt = excerpts.get(main).unwrap_or(&none);
    let mut mistakes = script::clues(&main_excerpt.text, &submitted);
    if let Some(cluster) =
        knowledge.cluster.filter(|_| command.is_some() || main_excerpt.text.contains(DIRECTIVE))
    {
        // A job that has run was acceptable, and a fragment does not show the whole request.
        let has_run = symptoms.iter().any(|it| it.finding.cause.arises_in_a_run());
        let is_whole = main_excerpt.has_its_start || command.is_some();
        let stands_alone = |it: &Clue| {
            !has_run && is_whole && (symptoms.is_empty() || it.finding.cause != Cause::SubmitLimit)
        };
        // The job depended on has left the queue, but Slurm remembers that it failed.
        let has_failed = symptoms.iter().any(|it| it.finding.rule == "dependency-failed");
        let clues = cluster
            .clues(&submitted)
            .into_iter()
            .filter(|it| !has_failed || it.finding.rule != "unknown-dependency");
        mistakes.extend(clues.filter(|it| {
            stands_alone(it) || symptoms.iter().any(|symptom| it.accounts_for(symptom))
        }));
    }
    // Of the cluster's findings, only those that were kept above.
    let corrected_script = script::corrected(&main_excerpt.text, &mistakes, &sbatch, None);
    mistakes.extend(site::in_script(&main_excerpt.text, knowledge.site_rules));
    let mut mistakes = placed(mistakes, main_excerpt, command.as_deref());
    for (_, other) in excerpts.iter().enumerate().filter(|it| it.0 != main) {
        mistakes.extend(placed(script::clues(&other.text, &parse(other, &sbatch)), other, None));
    }
    // Slurm has said something else of it, so it had its `#!` line.
    let was_read = !symptoms.is_empty() || printed.has_any(&["Submitted batch job"]);
    if was_read && symptoms.iter().all(|it| it.finding.cause != Cause::MissingShebang) {
        mistakes.retain(|it| it.finding.cause != Cause::MissingShebang);
    }
    symptoms.extend(context::no_output(&printed, &submitted.request()));
    // A short limit that ran out was only misread if hours were expected.
    if !printed.has_any(&["hour", "hours", "hrs"]) {
        let short_limits = mistakes
            .iter_mut()
            .filter(|it| it.is_suspicion && it.finding.cause == Cause::TimeFormat);
        short_limits.for_each(|it| it.explains.clear());
    }
    if let Some(cluster) = knowledge.cluster {
        symptoms = symptoms.into_iter().map(|it| cluster.sharpen(it)).collect();
    }

    let is_troubled = all_clear::speaks_of_trouble(&printed);
    let is_clear = !is_troubled && split::outside(&text, &excerpts).all(all_clear::is_understood);
    let nothing = match knowledge.cluster {
        _ if !is_clear => UNKNOWN,
        _ if printed.has_any(&["COMPLETED", "RUNNING", "JOBID"]) => NOTHING_WRONG,
        _ if printed.has_any(&["Submitted batch job"]) => ONLY_SUBMITTED,
        _ if excerpts.is_empty() && command.is_none() => UNKNOWN,
        Some(cluster) if !cluster.can_judge(&submitted) => crate::ONLY_THE_FORM,
        _ => NOTHING_WRONG,
    };
    let is_unexplained = !is_clear && symptoms.is_empty();
    let mut explanation = verdict::reach(mistakes, symptoms, nothing, knowledge.site_rules);
    if !is_troubled && explanation.advice.iter().any(|it| it.cause == Cause::Cancelled) {
        explanation.summary = explanation.summary.map(|_| crate::ended::ONLY_CANCELLED.to_owned());
    }
    if is_unexplained && explanation.findings.iter().all(|it| it.severity != Severity::Error) {
        explanation.summary.get_or_insert_with(|| MAYBE_UNRELATED.to_owned());
    }
    Explanation { corrected_script, ..explanation }
}

/// Where `sbatch` says that it does not know an option, no plugin adds it.
fn refuse_named_options(script: &mut Script, symptoms: &[Clue]) {
    let refusals = symptoms.iter().filter(|it| it.finding.rule == "unknown-option");
    let said = refusals.filter_map(|it| it.finding.evidence.as_deref());
    let named: HashSet<&str> = said
        .flat_map(|it| it.split(|it: char| !it.is_alphanumeric() && !"-_.".contains(it)))
        .collect();
    let refused = script.plugin_options.extract_if(.., |it| named.contains(it.name()));
    script.problems.extend(refused.map(Problem::UnknownOption));
}

fn parse(excerpt: &Excerpt, sbatch: &Sbatch) -> Script {
    let mut script = Script::parse_for(sbatch, &excerpt.text);
    script.problems.retain(|it| *it != Problem::NoShebang || excerpt.has_its_start);
    script
}

/// Counts lines from the top of the paste.
fn placed(clues: Vec<Clue>, excerpt: &Excerpt, command: Option<&str>) -> Vec<Clue> {
    let lines: Vec<&str> = excerpt.text.lines().collect();
    // Without its `#!` a script may only have been pasted in part, so other mistakes come first.
    let is_unsure = |it: &Clue| {
        it.finding.cause == Cause::MissingShebang && excerpt.text.starts_with(DIRECTIVE)
    };
    let has_others =
        clues.iter().any(|it| !is_unsure(it) && it.finding.severity != Severity::Advice);
    let place = |clue: Clue| {
        let clue = if is_unsure(&clue) && has_others { clue.suspicion() } else { clue };
        match (clue.finding.line, command) {
            (Some(line), _) => {
                clue.shown_by(lines.get(line - 1).unwrap_or(&"")).on_line(line + excerpt.offset)
            }
            (None, Some(command)) if clue.finding.cause != Cause::DosLineEndings => {
                clue.shown_by(command)
            }
            (None, _) => clue,
        }
    };
    clues.into_iter().map(place).collect()
}

fn symptoms(
    text: &Searchable,
    submitted: &Script,
    knowledge: Knowledge,
    has_script: bool,
) -> Vec<Clue> {
    static MESSAGES: LazyLock<Phrases<&Entry>> = LazyLock::new(|| {
        Phrases::new(
            catalogue::messages()
                .flat_map(|entry| entry.phrases.iter().map(move |it| (*it, entry))),
        )
    });
    let messages = MESSAGES.find_where(text, |_, span| tense::is_reported(text.text, span));
    let messages = messages.into_iter().map(|(entry, at)| text.point(entry.clue(), at));
    let mut seen = HashSet::new();
    let distinct = messages
        .chain(listings::clues(text, has_script))
        .filter(|it| seen.insert((it.finding.message.clone(), it.weight)));
    let request = submitted.request();
    let mut symptoms = site::in_text(text, knowledge.site_rules);
    symptoms.extend(distinct.filter_map(|it| context::refine(it, text, &request)));
    tense::leave_the_past(text, &mut symptoms);
    symptoms.extend(context::centre_says(text, &symptoms));
    // A workflow tool reports sbatch's own exit code as if it were the job's.
    if symptoms
        .iter()
        .any(|it| !it.finding.cause.arises_in_a_run() && it.finding.severity == Severity::Error)
    {
        symptoms.retain(|it| it.weight != Weight::Vague || !it.finding.cause.arises_in_a_run());
    }
    symptoms
}
