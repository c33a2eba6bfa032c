//! `sproject estimate` takes `sbatch`'s arguments, and predicts the job's cost and start.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, Utc};
use purser_cli::client::Client;
use purser_domain::Unit;
use purser_domain::estimate::{Estimate, Question, roughly};
use purser_domain::plan::Funding;
use purser_domain::why::MAX_TEXT_BYTES;
use purser_slurm::script::Script;

use crate::table::Format;
use crate::terminal;

/// `sbatch` takes these over a script's directives, and its command line over them.
const VARIABLES: [(&str, &str); 10] = [
    ("ACCOUNT", "account"),
    ("CLUSTERS", "clusters"),
    ("CONSTRAINT", "constraint"),
    ("GPUS", "gpus"),
    ("GPUS_PER_NODE", "gpus-per-node"),
    ("GRES", "gres"),
    ("PARTITION", "partition"),
    ("QOS", "qos"),
    ("RESERVATION", "reservation"),
    ("TIMELIMIT", "time"),
];

pub fn run(client: &Client, words: &[String], format: Format, unit: Unit) -> Result<()> {
    let inherited = VARIABLES.iter().filter_map(|(variable, option)| {
        let value =
            std::env::var(format!("SBATCH_{variable}")).ok().filter(|text| !text.is_empty())?;
        Some(format!("--{option}={value}"))
    });
    let quoted: Vec<String> = inherited
        .chain(words.iter().cloned())
        .map(|word| format!("'{}'", word.replace('\'', "'\\''")))
        .collect();
    let arguments = quoted.join(" ");
    let path = Script::parse_arguments(&arguments).1;
    let mut options = words.iter().take_while(|word| Some(*word) != path.as_ref());
    if let Some(flag) = options.find(|word| ["--json", "--csv", "--exact"].contains(&word.as_str()))
    {
        bail!("Put {flag} before the options of sbatch: sproject {flag} estimate …");
    }
    let script =
        path.map(|path| read(&path).with_context(|| format!("Cannot read the script {path}")));
    let question =
        Question { arguments: Some(arguments), script: script.transpose()?, ..Question::default() };
    let estimate: Estimate = client.call("POST", "/estimates", &question)?;
    terminal::print(&match format {
        Format::Json => terminal::document(&serde_json::to_string(&estimate)?),
        Format::Csv => {
            let waits = estimate
                .timing
                .wait_seconds
                .map_or(",,".to_owned(), |wait| format!("{},{},{}", wait.p10, wait.p50, wait.p90));
            format!("cost_minutes,p10,p50,p90\n{},{waits}\n", estimate.cost.0)
        }
        Format::Text => lines(&estimate, &crate::units::fetch(client)?, unit)
            .iter()
            .map(|line| terminal::one_line(&line.replace('\u{a0}', " ")) + "\n")
            .collect(),
    })
}

/// Reads only the start of a long script, since the directives come first.
fn read(path: &str) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TEXT_BYTES as u64 / 4).read_to_end(&mut bytes)?;
    Ok(purser_domain::text::decode(&bytes).0.into_owned())
}

fn lines(estimate: &Estimate, units: &purser_domain::Units, chosen: Unit) -> Vec<String> {
    let unit = units.of(estimate.resource).in_unit(chosen);
    let (job, timing) = (&estimate.job, &estimate.timing);
    let cost = |amount| estimate.cost_unit(unit).short(amount);
    let moment = |time: DateTime<Utc>| time.format("%-d %b %H:%M UTC");
    let bound =
        timing.wait_seconds.map(|wait| format!("; 9 in 10 within {}", roughly(wait.p90.max(60))));
    let funding = match estimate.funding {
        Some(Funding::Covered { available_after }) if available_after.0 < 0 => {
            ", which goes past the award, as the centre's rules allow".to_owned()
        }
        Some(Funding::Covered { available_after }) => {
            format!(", which leaves {}", unit.short(available_after))
        }
        _ => estimate.shortfall(unit).map(|text| format!(". {text}")).unwrap_or_default(),
    };
    let condition = if estimate.lacks_funding() { "only if it can be paid for: " } else { "" };
    let mut lines = vec![
        format!("Job       {}", job.describe()),
        format!(
            "Costs     at most {}{}{funding}",
            cost(estimate.most_cost()),
            estimate.money.as_ref().map(|money| format!(" ({money})")).unwrap_or_default()
        ),
        format!(
            "Starts    {condition}{}{}",
            timing.headline().to_lowercase(),
            bound.unwrap_or_default()
        ),
    ];
    lines.extend(
        timing.end.map(|end| {
            format!("Ends      about {}; 9 in 10 by {}", moment(end.p50), moment(end.p90))
        }),
    );
    lines.extend(estimate.deadline_chance_percent.map(|chance| format!("In time   {chance}%")));
    lines.extend(estimate.gaps.iter().map(|gap| format!("Open now  {}", gap.describe())));
    lines.push(String::new());
    lines.extend(
        estimate
            .range
            .map(|range| range.explain(estimate.cost_unit(unit), estimate.arithmetic.is_none())),
    );
    lines
        .extend(estimate.arithmetic.iter().map(|arithmetic| format!("The price is {arithmetic}.")));
    lines.extend(timing.reasons.iter().cloned().chain(estimate.basis.warnings()));
    for alternative in &estimate.alternatives {
        let sooner = if alternative.sooner_seconds > 0 {
            format!(", ends {} sooner", roughly(alternative.sooner_seconds))
        } else {
            String::new()
        };
        lines.extend([
            String::new(),
            format!(
                "{}. Waits {}{sooner}, costs at most {}.",
                alternative.change,
                roughly(alternative.wait_seconds.p50),
                estimate
                    .cost_unit(units.of(alternative.resource).in_unit(chosen))
                    .short(alternative.cost)
            ),
        ]);
        lines.extend(alternative.directives.iter().cloned());
    }
    lines
}
