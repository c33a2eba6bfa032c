//! `sproject estimate`: `sbatch`'s command line, answered with a plan in place of a job.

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
        let value = std::env::var(format!("SBATCH_{variable}")).ok().filter(|it| !it.is_empty())?;
        Some(format!("--{option}={value}"))
    });
    let quoted: Vec<String> = inherited
        .chain(words.iter().cloned())
        .map(|it| format!("'{}'", it.replace('\'', "'\\''")))
        .collect();
    let arguments = quoted.join(" ");
    let path = Script::parse_arguments(&arguments).1;
    let mut options = words.iter().take_while(|it| Some(*it) != path.as_ref());
    if let Some(flag) = options.find(|it| ["--json", "--csv", "--exact"].contains(&it.as_str())) {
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
    let cost = |amount| estimate.cost_unit(unit).short(amount);
    let moment = |time: DateTime<Utc>| time.format("%-d %b %H:%M UTC");
    let bound =
        timing.wait_seconds.map(|it| format!("; 9 in 10 within {}", roughly(it.p90.max(60))));
    let funding = match estimate.funding {
        Some(Funding::Covered { available_after }) => {
            format!(", which leaves {}", unit.short(available_after))
        }
        _ => estimate.shortfall(unit).map(|it| format!(". {it}")).unwrap_or_default(),
    };
    let mut lines = vec![
        format!("Job       {}", job.describe()),
        format!("Costs     at most {}{funding}", cost(estimate.most_cost())),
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
    lines.extend(estimate.range.map(|it| it.explain(estimate.cost_unit(unit))));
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
                cost(it.cost)
            ),
        ]);
        lines.extend(it.directives.iter().cloned());
    }
    lines
}
