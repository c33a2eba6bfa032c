//! `sproject estimate`: `sbatch`'s command line, answered with a plan in place of a job.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use purser_cli::client::Client;
use purser_domain::Unit;
use purser_domain::amount::counted;
use purser_domain::duration::slurm_limit;
use purser_domain::estimate::{Estimate, Question, roughly};
use purser_domain::plan::Funding;
use purser_domain::why::MAX_TEXT_BYTES;
use purser_slurm::script::Script;

use crate::table::Format;
use crate::terminal;

pub fn run(client: &Client, words: &[String], format: Format, unit: Unit) -> Result<()> {
    let quoted: Vec<String> =
        words.iter().map(|it| format!("'{}'", it.replace('\'', "'\\''"))).collect();
    let arguments = quoted.join(" ");
    let script = Script::parse_arguments(&arguments)
        .1
        .map(|path| read(&path).with_context(|| format!("Cannot read the script {path}")));
    let question =
        Question { arguments: Some(arguments), script: script.transpose()?, ..Question::default() };
    let estimate: Estimate = client.call("POST", "/estimates", &question)?;
    terminal::print(&match format {
        Format::Json => terminal::document(&serde_json::to_string(&estimate)?),
        Format::Csv => {
            let waits = estimate
                .timing
                .wait_seconds
                .map_or(",,".to_owned(), |it| format!("{},{},{}", it.p10, it.p50, it.p90));
            format!("cost_minutes,p10,p50,p90\n{},{waits}\n", estimate.cost.0)
        }
        Format::Text => lines(&estimate, unit)
            .iter()
            .map(|it| terminal::one_line(&it.replace('\u{a0}', " ")) + "\n")
            .collect(),
    })
}

/// Its directives come first, so the start of a long script is enough.
fn read(path: &str) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TEXT_BYTES as u64 / 4).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn lines(estimate: &Estimate, unit: Unit) -> Vec<String> {
    let (job, timing) = (&estimate.job, &estimate.timing);
    let moment = |time: DateTime<Utc>| time.format("%-d %b %H:%M UTC");
    let gpus =
        if job.gpus > 0 { format!(" and {}", counted(job.gpus, "GPU")) } else { String::new() };
    let bound =
        timing.wait_seconds.map(|it| format!("; 9 in 10 within {}", roughly(it.p90.max(60))));
    let funding = match estimate.funding {
        Some(Funding::Covered { available_after }) => {
            format!(", which leaves {}", unit.short(available_after))
        }
        Some(Funding::Short { available, .. }) => {
            format!(". It would be refused: {} is available", unit.short(available))
        }
        Some(Funding::NoAllocation) => {
            ". It would be refused: the project has no allocation here".to_owned()
        }
        _ => String::new(),
    };
    let mut lines = vec![
        format!(
            "Job       {}{gpus} on {} for {}",
            counted(job.cpus, "core"),
            job.partition,
            slurm_limit(job.time_limit_minutes)
        ),
        format!("Costs     at most {}{funding}", unit.short(estimate.cost)),
        format!("Starts    {}{}", timing.headline().to_lowercase(), bound.unwrap_or_default()),
    ];
    lines.extend(
        timing
            .end
            .map(|it| format!("Ends      about {}; 9 in 10 by {}", moment(it.p50), moment(it.p90))),
    );
    lines.extend(estimate.deadline_chance_percent.map(|it| format!("In time   {it}%")));
    lines.extend(estimate.gaps.iter().map(|it| format!("Open now  {}", it.describe())));
    lines.push(String::new());
    lines.extend(timing.reasons.iter().cloned().chain(estimate.basis.warnings()));
    for it in &estimate.alternatives {
        let sooner = if it.sooner_seconds > 0 {
            format!(", ends {} sooner", roughly(it.sooner_seconds))
        } else {
            String::new()
        };
        lines.extend([
            String::new(),
            format!(
                "{}. Waits {}{sooner}, costs at most {}.",
                it.change,
                roughly(it.wait_seconds.p50),
                unit.short(it.cost)
            ),
        ]);
        lines.extend(it.directives.iter().cloned());
    }
    lines
}
