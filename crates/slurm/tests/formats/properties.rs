//! Seeded random files.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use purser_slurm::sacctmgr;

use crate::support::*;

const FRAGMENTS: &[&str] =
    &["|", "|", "\n", "\"", ",", " ", "é", "run", "7", "FAILED", "billing=0", "bio", "+", "\t"];
const FIXTURES: &[&str] = &[
    "samples/sacct-default.txt",
    "samples/sacct-requeues.txt",
    "samples/sacctmgr-associations.txt",
    "26.05/sacct.json",
    "cases/sc-04-array-range-with-throttle.txt",
    "cases/sc-14-sacctmgr-dump-nested.txt",
];

fn hostile_name() -> impl Strategy<Value = String> {
    vec(select(FRAGMENTS), 0..6).prop_map(|fragments| format!("n{}n", fragments.concat()))
}

fn shuffled(header: String) -> impl Strategy<Value = String> {
    let columns: Vec<_> = header.split('|').map(str::to_owned).collect();
    Just(columns).prop_shuffle().prop_map(|columns| columns.join("|"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_name_on_one_line_reads_back_in_any_column_order(
        header in shuffled(NAME_LAST.to_owned()),
        name in hostile_name(),
    ) {
        let given = ["a", &name.replace('\n', ""), "c"];
        let jobs = read(export(&header, &given)).clean();
        prop_assert_eq!(names(&jobs), given);
        prop_assert!(jobs.iter().all(is_intact));
    }

    #[test]
    fn hostile_text_gives_the_right_charge_or_a_report(
        header in shuffled(format!("{NAME_LAST}|Comment|WorkDir")),
        name in hostile_name(),
    ) {
        let outcome = read(export(&header, &["a", &name, "c"]));
        let ids = outcome.ids();
        prop_assert!(ids.contains(&"1") && ids.contains(&"3"), "{outcome:?}");
        let is_right = ids == ["1", "2", "3"] && outcome.jobs.iter().all(is_intact);
        prop_assert!(is_right || !outcome.bad.is_empty(), "{outcome:?}");
    }

    #[test]
    fn damaged_files_never_panic(
        path in select(FIXTURES),
        damage in vec((any::<Index>(), vec(any::<u8>(), 0..4), select(FRAGMENTS)), 1..12),
    ) {
        let mut bytes = fixture(path);
        bytes.truncate(900);
        for (place, noise, fragment) in damage {
            let at = place.index(bytes.len());
            bytes.splice(at..=at, noise.into_iter().chain(fragment.bytes()));
        }
        read_with(&bytes, &with_format(NAME_SECOND));
        let _ = sacctmgr::read(&bytes[..], Some("account,user"));
    }
}
