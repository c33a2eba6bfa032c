//! Feeds libFuzzer's inputs to the parser that `PARSER` names. Any panic or overflow is a find.

#![cfg_attr(feature = "libfuzzer", no_main)]

#[allow(dead_code)]
#[path = "../../crates/explain/tests/explain/lab.rs"]
mod lab;

use std::hint::black_box;
use std::sync::LazyLock;

use purser_domain::amount::{format_thousandths, parse_thousandths};
use purser_domain::{Denomination, duration};
use purser_explain::Knowledge;
use purser_explain::cluster::Cluster;
use purser_office::import::coldfront;
use purser_office::outputs::citations;
use purser_rules::Rules;
use purser_sheet::{Conventions, DateOrder, DecimalMark};
use purser_sim::site::Site;
use purser_sim::{Job, Names, Policy, Settings};
use purser_slurm::{hostlist, sacct, sacctmgr, scontrol, squeue, sshare, swf, tres};

/// The delimiter used in the recorded samples.
const DELIMITER: &str = "|5f3a|";

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("PARSER"));
static LAB: LazyLock<Cluster> = LazyLock::new(|| lab::lab("lab_ada"));

#[cfg(feature = "libfuzzer")]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| feed(bytes));

#[cfg(not(feature = "libfuzzer"))]
fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|bytes| feed(&bytes)))
}

fn feed(bytes: &[u8]) {
    let text = &String::from_utf8_lossy(bytes);
    let knowledge = || Knowledge { cluster: Some(&LAB), site_rules: &[] };
    match PARSER.as_str() {
        "sacct" | "sacct-json" => export(bytes),
        "sacctmgr" => associations(bytes, text),
        "scontrol" => configuration(text),
        "squeue" => polls(text),
        "script" => drop(black_box(purser_explain::check(text, knowledge()))),
        "paste" => drop(black_box(purser_explain::explain(text, knowledge()))),
        "trace" => trace(bytes),
        "sheet" | "workbook" => sheet(bytes, text),
        "policy" => policy(text),
        "rules" => rules(text),
        "coldfront" => coldfront_dump(bytes),
        "citations" => drop(black_box(citations::parse(text))),
        "value" => value(text),
        other => panic!("no parser is called {other}"),
    }
}

fn export(bytes: &[u8]) {
    let format = "JobID,JobName,User,Account,Partition,State,Start,Elapsed,AllocTRES".to_owned();
    let options = match bytes.len() % 2 {
        0 => sacct::Options::default(),
        _ => sacct::Options { format: Some(format), timezone: Some(chrono_tz::Europe::Berlin) },
    };
    if let Ok(reader) = sacct::Reader::new(bytes, &options) {
        black_box((reader.check_bookable().is_ok(), reader.count()));
    }
}

fn associations(bytes: &[u8], text: &str) {
    let format = bytes.len().is_multiple_of(2).then_some("account,user");
    black_box(sacctmgr::read(bytes, format).is_ok());
    black_box(sacctmgr::limits::associations(text, text).is_ok());
    black_box(sacctmgr::limits::qos(text).is_ok());
    black_box(sshare::parse(text).is_ok());
}

fn configuration(text: &str) {
    let settings = scontrol::settings(text).unwrap_or_default();
    black_box(scontrol::nodes(text).is_ok());
    black_box(scontrol::partitions(text, &settings).is_ok());
    black_box(scontrol::reservations(text).is_ok());
    black_box(Site::from_text(text).is_ok());
}

fn polls(text: &str) {
    black_box(squeue::parse(text, DELIMITER).is_ok());
    black_box(sacct::poll::runs(text, DELIMITER).is_ok());
    black_box(sacct::poll::names(text, DELIMITER).is_ok());
}

/// What a reader lets through, the simulator must be able to replay.
fn trace(bytes: &[u8]) {
    let mut jobs = Vec::new();
    if let Ok(trace) = swf::read(bytes, true) {
        jobs.extend(trace.jobs.iter().map(|record| {
            let &swf::Record { id, submit, processors, limit, runtime } = record;
            Job { id, submit, processors, limit, runtime }
        }));
    }
    if let Ok(requests) = purser_sim::recorded::read(bytes, &mut Names::default()) {
        jobs.extend(requests.iter().map(|request| request.job));
    }
    black_box(purser_sim::replay(&jobs, 128, Policy::ALL[bytes.len() % Policy::ALL.len()]).is_ok());
}

fn sheet(bytes: &[u8], text: &str) {
    let stated = Conventions {
        date_order: Some(DateOrder::Dmy),
        decimal: Some(DecimalMark::Comma),
        cutover: None,
    };
    let conventions = if bytes.len().is_multiple_of(4) { stated } else { Conventions::default() };
    black_box(purser_sheet::allocations::read(bytes, conventions, &Default::default()).is_ok());
    black_box(purser_sheet::storage::read(bytes, conventions).is_ok());
    black_box(purser_sheet::people::read(text).is_ok());
}

/// A policy that is accepted can be printed, read again and run.
fn policy(text: &str) {
    let changed = || Settings::from(Policy::Slurm).with(text);
    let Ok(settings) = Settings::from_toml(text).or_else(|_| changed()) else { return };
    assert!(Settings::from_toml(&settings.to_toml()).is_ok());
    let job = |id: u64| Job {
        id,
        submit: id as i64 * 40,
        processors: 1 + id as u32 * 5 % 8,
        limit: 600,
        runtime: 100 + id as i64 * 30,
    };
    black_box(purser_sim::replay(&Vec::from_iter((0..8).map(job)), 8, settings).is_ok());
}

/// Rules that are accepted can be put into words, and do not differ from themselves.
fn rules(text: &str) {
    let Ok(rules) = Rules::parse(text) else { return };
    black_box((rules.fair_share_in_words(), rules.charged_units(), rules.default_unit()));
    for row in &rules.rates {
        black_box((rules.conditions_in_words(row), rules.effect_in_words(row)));
    }
    rules.schedules.iter().for_each(|schedule| drop(black_box(schedule.in_words())));
    rules.ladders.iter().for_each(|ladder| drop(black_box(ladder.in_words())));
    assert_eq!(rules.first_difference(&rules), None);
}

fn coldfront_dump(bytes: &[u8]) {
    let cutover = chrono::NaiveDate::from_ymd_opt(2030, 4, 1).expect("a date");
    black_box(coldfront::read(bytes, cutover).map(|plan| coldfront::rehearse(&plan)).is_ok());
}

/// Checks that a value that is parsed, printed and parsed again stays the same.
fn value(text: &str) {
    if let Some(minutes) = duration::parse_limit(text) {
        assert_eq!(duration::parse_limit(&duration::slurm_limit(minutes)), Some(minutes));
    }
    if let Ok(number) = parse_thousandths(text) {
        assert_eq!(parse_thousandths(&format_thousandths(number)).ok(), Some(number));
    }
    black_box(
        Denomination::HOURS.parse(text).map(|amount| Denomination::HOURS.exact(amount)).is_ok(),
    );
    black_box((tres::Tres::parse(text), tres::gpus_in_gres(text), tres::generic_resources(text)));
    black_box((tres::count(text), tres::mebibytes(text), hostlist::expand(text)));
}
