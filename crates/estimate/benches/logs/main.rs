//! Scores the estimator on machines that it has not met, and trains the prior that it ships with.
//!
//! `./dev cargo bench -p purser-estimate --bench logs -- [--quick] [--write-prior] LOG.swf.gz…`
//!
//! Each log is scored with a prior that was trained on the other machines, and with the settings
//! that did best on those. `--quick` tries only `Settings::CHOSEN`.

mod score;

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use purser_estimate::{Example, Learner, Log, Network, Range, Settings, Trial, train_prior};

use self::score::{Figures, Score, Scored, WEEK};

/// Of a longer log, only every tenth job is estimated.
const MOST_JOBS: usize = 100_000;

struct Trace {
    name: String,
    examples: Vec<Example>,
    scored: Vec<Scored>,
}

/// By the place of the example.
type Estimates = Vec<Range>;

impl Trace {
    fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (processors, rows) =
            purser_slurm::swf::read_fields(BufReader::new(GzDecoder::new(file)))?;
        let log = Log::of_swf(&rows, processors);
        let every = if log.jobs.len() > MOST_JOBS { 10 } else { 1 };
        let mut examples = Vec::new();
        let is_chosen = |index: usize| log.jobs[index].job.id.is_multiple_of(every);
        Example::each(&log, is_chosen, |example| examples.push(example));
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace(".swf.gz", "");
        Ok(Self { name, examples, scored: score::scored_jobs(&log, every) })
    }

    /// Files are named SITE-MACHINE-…, and two logs of one machine are left out together.
    fn machine(&self) -> Vec<&str> {
        self.name.split('-').take(2).collect()
    }

    fn by_job(&self, estimates: &Estimates) -> HashMap<u64, Range> {
        let new = self.examples.iter().zip(estimates).filter(|pair| pair.0.is_new);
        new.map(|(example, range)| (example.logged.job.id, *range)).collect()
    }

    fn score(&self, estimates: &Estimates) -> Score {
        Score::of(self.scored.iter().filter(|job| job.is_settled), &self.by_job(estimates))
    }

    /// The coverage and the mean error in hours, for jobs that were already waiting.
    fn of_waiting(&self, estimates: &Estimates) -> [f64; 2] {
        let all = self.examples.iter().zip(estimates);
        let waiting = all.filter(|(example, _)| !example.is_new && example.logged.given > 0);
        let tried =
            waiting.filter_map(|(one, range)| Some((*range, one.logged.left_queue? - one.at)));
        Trial::of(&tried.collect::<Vec<_>>()).map_or([f64::NAN; 2], |trial| {
            [trial.started_in_time as f64 / trial.jobs as f64, trial.mean_error as f64 / 3600.0]
        })
    }

    fn first_week(&self, estimates: &Estimates) -> Figures {
        let end = self.scored[0].job.submit + WEEK;
        let early = self.scored.iter().filter(|job| job.job.submit < end);
        Score::of(early, &self.by_job(estimates)).figures()
    }
}

fn prior<'a>(traces: impl Iterator<Item = &'a Trace>, settings: &Settings) -> Network {
    train_prior(&traces.map(|trace| &trace.examples[..]).collect::<Vec<_>>(), settings)
}

/// A starting point and five of its neighbours, of which `Settings::CHOSEN` did best.
fn candidates() -> Vec<Settings> {
    let start = Settings { lowest_level: 0.88, ..Settings::CHOSEN };
    vec![
        start,
        Settings { rate: start.rate * 2.0, ..start },
        Settings { settling: start.settling * 3.0, ..start },
        Settings { covered: start.covered - 0.01, ..start },
        Settings::CHOSEN,
        Settings { burst_discount: start.burst_discount * 2.0, ..start },
    ]
}

/// Both gains, less ten times any coverage that is outside of what is promised.
fn merit([error_gain, pinball_gain, coverage, coverage_long]: Figures) -> f64 {
    let misses = [0.88 - coverage, coverage - 0.93, 0.88 - coverage_long];
    error_gain + pinball_gain / 4.0 - 10.0 * misses.iter().map(|miss| miss.max(0.0)).sum::<f64>()
}

fn mean(all: &[Figures]) -> Figures {
    [0, 1, 2, 3].map(|at| all.iter().map(|figures| figures[at]).sum::<f64>() / all.len() as f64)
}

/// Each log's estimates under each candidate, from a prior that has not met its machine.
fn left_out(traces: &[Trace], candidates: &[Settings]) -> Vec<Vec<Estimates>> {
    let mut priors = HashMap::new();
    let mut of_candidate = |settings: &Settings| {
        let Settings { burst_discount, waiting_weight, dropout, prior_decay, .. } = *settings;
        let of_prior = (
            [burst_discount, waiting_weight, dropout, prior_decay].map(f32::to_bits),
            settings.prior_steps,
        );
        let estimates = traces.iter().map(|trace| {
            let others = traces.iter().filter(|other| other.machine() != trace.machine());
            let known = priors.entry((trace.machine(), of_prior));
            let prior = known.or_insert_with(|| prior(others, settings));
            let mut learner = Learner::new(prior.clone(), *settings);
            let estimates = trace.examples.iter().map(|one| learner.meet(one.clone())).collect();
            eprintln!("  {}: {:.3?}", trace.name, trace.score(&estimates).figures());
            estimates
        });
        eprintln!("{settings:?}");
        estimates.collect()
    };
    candidates.iter().map(&mut of_candidate).collect()
}

fn report(traces: &[Trace], candidates: &[Settings]) {
    let estimates = left_out(traces, candidates);
    let best_on = |counts: &dyn Fn(&Trace) -> bool| {
        let total = |candidate: &usize| -> f64 {
            let counted = traces.iter().zip(&estimates[*candidate]).filter(|pair| counts(pair.0));
            counted.map(|(trace, estimates)| merit(trace.score(estimates).figures())).sum()
        };
        (0..candidates.len()).max_by(|one, other| total(one).total_cmp(&total(other))).unwrap_or(0)
    };
    let (mut all, mut samples) = (Vec::new(), Vec::new());
    for (index, trace) in traces.iter().enumerate() {
        let candidate = best_on(&|other| other.machine() != trace.machine());
        let estimates = &estimates[candidate][index];
        let score = trace.score(estimates);
        all.push(score.figures());
        samples.push(score.resampled(index));
        println!("| {} | {} |", trace.name, score::with_intervals(all[index], &samples[index]));
        let simulated = trace.examples.iter().map(|example| example.simulated).collect();
        eprintln!("  with settings {candidate}, and then by the simulations alone:");
        for said in [estimates, &simulated] {
            let (first_week, waiting) = (trace.first_week(said), trace.of_waiting(said));
            eprintln!("  first week {first_week:.2?}, waiting jobs {waiting:.2?}");
        }
    }
    let of_sample = |at: usize| mean(&samples.iter().map(|log| log[at]).collect::<Vec<_>>());
    let means: Vec<Figures> = (0..samples[0].len()).map(of_sample).collect();
    println!("| Mean | {} |", score::with_intervals(mean(&all), &means));
    println!("Best on all logs: {:?}", candidates[best_on(&|_| true)]);
}

fn main() -> Result<()> {
    let (flags, paths): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    ensure!(
        paths.len() > 1,
        "name the gzipped logs of at least two machines, by their whole paths"
    );
    let traces: Vec<Trace> =
        paths.iter().map(|path| Trace::read(path.as_ref())).collect::<Result<_>>()?;
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    if has("--write-prior") {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/src/network/prior.f32");
        std::fs::write(file, prior(traces.iter(), &Settings::CHOSEN).to_bytes())?;
    }
    report(&traces, &if has("--quick") { vec![Settings::CHOSEN] } else { candidates() });
    Ok(())
}
