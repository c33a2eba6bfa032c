//! Reading a file, and what follows from it without a ledger.

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::ladder::Admitted;
use purser_domain::{Fraction, Minutes, Resource};
use purser_rules::limits::Figures;
use purser_rules::schedule::{self, Day};
use purser_rules::{Award, Rules, page_factors};

fn rules(text: &str) -> Rules {
    Rules::parse(text).unwrap()
}

fn day(text: &str) -> NaiveDate {
    text.parse().unwrap()
}

fn at(text: &str) -> DateTime<Utc> {
    format!("{text}T00:00:00Z").parse().unwrap()
}

fn award(from: &str, until: &str) -> Award<'static> {
    Award {
        account: "astro",
        category: "research",
        unit: Resource::Cpu,
        period: at(from)..at(until),
    }
}

fn year() -> Award<'static> {
    award("2030-01-01", "2031-01-01")
}

#[test]
fn every_example_file_is_valid_and_reads_the_same_however_it_was_saved() {
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/examples")).unwrap();
    let texts =
        Vec::from_iter(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
    assert_eq!(texts.len(), 5);
    for text in texts {
        assert_ne!(rules(&text), Rules::default());
        for saved in
            [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', " \t\n")]
        {
            assert_eq!(rules(&saved), rules(&text));
        }
    }
}

#[test]
fn a_mistake_is_named_with_its_line_its_key_and_a_remedy() {
    for (text, line, key, remedy) in [
        ("timezone = 'America/Los_Angles'", 1, "timezone", "America/Los_Angeles"),
        ("timezone = 'PST'", 1, "timezone", "region and a city"),
        ("[[rate]]\nfactor = 1\ntimezone = 'UTC'", 3, "timezone", "Move it above"),
        ("[[rate]]\n\npartitions = ['a']", 3, "partitions", "Write partition"),
        ("[rate]\nfactor = 1", 1, "rate", "[[rate]]"),
        ("[[rate]]\nunit = 'su'", 2, "unit", "[units.su]"),
        ("[[rate]]\nper_hour = { cpu = -1 }", 2, "cpu", "zero or more"),
        ("[[rate]]\nper_hour = { cpu = 1e9 }", 2, "cpu", "at most 1,000,000"),
        ("[[rate]]\nper_hour = { cpu = nan }", 2, "cpu", "not a number"),
        ("[[rate]]\nper_hour = { gpu = 1 }", 2, "gpu", "gres/gpu"),
        ("[[rate]]\nper_hour = { mem = 1/4 }", 2, "per_hour", "in quotes"),
        ("[[rate]]\nfactor = '1/0'", 2, "factor", "divides by zero"),
        ("[[rate]]\ncombine = 'most'", 2, "combine", "\"max\""),
        ("[[rate]]\npartition = []", 2, "partition", "leave the key out"),
        ("[[rate]]\nsince = 'soon'", 2, "since", "2027-01-01"),
        ("[units.su]\nparts = 0", 2, "parts", "from 1"),
        ("[[price]]\nunit = 'cpu'\ncurrency = 'EUR'", 1, "per_unit", "missing"),
        ("[[schedule]]\nborrow = 1", 2, "borrow", "every"),
        ("[[ladder]]\n[[ladder.step]]\nat = 100\nqos = 'low'", 3, "at", "25%"),
        ("[[ladder]]\n[[ladder.step]]\nat = 1\nqos = 'a b'", 4, "qos", "letters"),
    ] {
        let problems = Rules::parse(text).unwrap_err();
        let [only] = &problems[..] else { panic!("{text}: {problems:?}") };
        assert_eq!((only.line, &*only.key), (line, key), "{text}");
        assert!(only.message.contains(remedy), "{text}: {only}");
    }
}

#[test]
fn a_decimal_is_exact_and_a_date_begins_at_the_centres_midnight() {
    let read = rules("timezone = 'Asia/Tokyo'\n[[rate]]\nfactor = 0.1\nsince = 2030-01-02");
    assert_eq!(read.rates[0].factor, Some(Fraction::new(1, 10)));
    assert_eq!(read.rates[0].since, "2030-01-01T15:00:00Z".parse().ok());
}

#[test]
fn factors_from_the_pages_can_be_added_to_a_file_and_taken_out_again() {
    let page = rules("[[rate]]\nfrom_page = true\ncluster = 'lab'\nqos = ['low']\nfactor = 0.5\nsince = 2030-01-01").rates;
    for text in ["", "# Ours\n[[rate]]\nfactor = 2\n\n[[ladder]]\n", "rate = [{ factor = 2 }]\n"] {
        let shown = page_factors::added_to(text, &page);
        assert_eq!(rules(&shown).rates, [rules(text).rates, page.clone()].concat(), "{shown}");
        assert_eq!(rules(&page_factors::removed_from(&shown)), rules(text));
    }
}

/// What lapses of 1,200 at each checkpoint, where these amounts are used in the four quarters.
fn lapses(schedule: &str, used: [i64; 4], waived: &[NaiveDate]) -> Vec<i64> {
    let read = rules(&format!("[[schedule]]\n{schedule}"));
    let days = ["2030-01-01", "2030-06-30", "2030-07-01", "2030-12-01"]
        .into_iter()
        .zip(used)
        .zip([1200, 0, 0, 0]);
    let history = Vec::from_iter(days.map(|((on, used), awarded)| Day {
        day: day(on),
        awarded: Minutes(awarded),
        used: Minutes(used),
    }));
    let checkpoints = read.schedules[0].checkpoints(&year().period, read.calendar);
    schedule::cuts(&checkpoints, &history, waived).iter().map(|cut| cut.lapsed().0).collect()
}

#[test]
fn what_a_window_leaves_lapses_at_once_or_after_the_next_or_never() {
    let of =
        |unused| lapses(&format!("every = 'quarter'\nunused = '{unused}'"), [100, 100, 0, 0], &[]);
    assert_eq!(
        [of("lapses"), of("carries_once"), of("stays")],
        [[200, 200, 300], [0, 100, 300], [0, 0, 0]]
    );
}

#[test]
fn what_is_borrowed_is_missing_from_the_next_window_and_does_not_lapse() {
    assert_eq!(lapses("every = 'quarter'\nborrow = 1", [500, 0, 0, 0], &[]), [0, 100, 300]);
}

#[test]
fn a_later_checkpoint_does_not_take_what_was_waived() {
    assert_eq!(lapses("every = 'quarter'", [100, 300, 300, 0], &[day("2030-03-31")]), [0, 0, 0]);
}

#[test]
fn of_tiers_the_harshest_counts_and_a_cut_of_the_award_is_a_running_total() {
    let tier = |by, floor, cut| {
        format!(
            "[[schedule.checkpoint]]\nby = '{by}'\nfloor = {floor}\ncut = {cut}\ncut_of = 'award'\n"
        )
    };
    let tiers =
        [tier("03-31", 0.05, 0.3), tier("03-31", 0.1, 0.15), tier("06-30", 0.2, 0.3)].concat();
    assert_eq!(lapses(&tiers, [0; 4], &[]), [360, 0]);
    assert_eq!(lapses(&tiers, [72, 72, 0, 0], &[]), [180, 180]);
}

#[test]
fn a_period_that_starts_within_a_quarter_gets_its_part_of_it() {
    let (read, award) =
        (rules("[[schedule]]\nevery = 'quarter'"), award("2030-02-01", "2031-02-01"));
    let figures = Figures { credit: Minutes(1200), ..Figures::default() };
    let released = ["2030-03-31", "2030-04-01", "2031-01-15"]
        .map(|on| read.limits(&award, figures, at(on)).released.0);
    assert_eq!(released, [200, 500, 1200]);
}

#[test]
fn a_ladder_stops_paid_jobs_at_the_award_unless_a_step_lets_them_run_on() {
    for (steps, available, jobs) in [
        ("{ at = 1, close = ['free'] }", 0, Admitted::OnlyFree),
        ("{ at = 0.8, qos = 'low' }", 0, Admitted::OnlyFree),
        ("{ at = 1, jobs = 'refuse' }", 0, Admitted::Nothing),
        ("{ at = 1, qos = 'low' }, { at = 1.25, jobs = 'refuse' }", 250, Admitted::All),
        ("{ at = 1, qos = 'low' }", Minutes::MAX.0, Admitted::All),
    ] {
        let figures = Figures { credit: Minutes(1000), debit: Minutes(1000), ..Figures::default() };
        let limits = rules(&format!("[[ladder]]\nstep = [{steps}]")).limits(
            &year(),
            figures,
            at("2030-05-01"),
        );
        assert_eq!((limits.available.0, limits.rung.jobs), (available, jobs), "{steps}");
    }
}

#[test]
fn shares_follow_the_award_for_a_year() {
    let read = rules("[fair_share]\none_share = { cpu = 100 }\nminimum = 2");
    let hours = Minutes::from_hours(5000);
    assert_eq!(read.shares([(year(), hours)]), Some(50));
    assert_eq!(read.shares([(award("2030-01-01", "2030-07-01"), hours)]), Some(100));
    assert_eq!(read.shares([]), Some(2));
}

#[test]
fn slurms_weights_are_said_in_words() {
    use purser_domain::weights::{BillingRule, Weights};
    let said = |rule| {
        purser_rules::wording::billing_in_words(
            &Weights::parse("CPU=1,Mem=0.25G,GRES/gpu=8", rule).unwrap(),
        )
    };
    assert_eq!(
        said(BillingRule::MaxTresGres),
        "That size is the largest of 1 for each core and 0.25 for each GiB of memory, plus 8 for each GPU, rounded down."
    );
    assert!(!said(BillingRule::Sum).contains("largest"));
}
