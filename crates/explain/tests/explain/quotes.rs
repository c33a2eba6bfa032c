//! Compares quotes with the billing that each Slurm release gave the same requests.

use std::fs;

use purser_domain::snapshot::Snapshot;
use purser_explain::cluster::Cluster;
use purser_slurm::scontrol;
use purser_slurm::script::Script;

#[test]
fn each_quote_is_the_recorded_billing_or_a_range_that_holds_it() {
    let (mut count, mut exact) = (0, 0);
    for folder in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/quotes")).unwrap()
    {
        let folder = folder.unwrap().path();
        let read = |name: &str| fs::read_to_string(folder.join(format!("{name}.txt"))).unwrap();
        let settings = scontrol::settings(&read("config")).unwrap();
        let snapshot = Snapshot {
            partitions: Some(scontrol::partitions(&read("partitions"), &settings).unwrap()),
            nodes: Some(scontrol::nodes(&read("nodes")).unwrap().into()),
            settings: Some(settings),
            ..Snapshot::default()
        };
        let cluster = Cluster { snapshot, ..Cluster::default() };
        let mut wrong = Vec::new();
        for line in read("billing").lines() {
            let (billing, arguments) = line.split_once(' ').unwrap();
            let request = Script::parse_arguments(arguments).0.request();
            let quote = cluster.billing(&cluster.place(&request).unwrap(), None);
            if !(quote.least..=quote.most).contains(&billing.parse().unwrap()) {
                wrong.push(format!("{line}: {quote:?}"));
            }
            (count, exact) = (count + 1, exact + usize::from(quote.least == quote.most));
        }
        assert!(wrong.is_empty(), "{}: {wrong:#?}", folder.display());
    }
    // A range that is wide enough would hold anything.
    assert!(exact > count / 2, "{exact} of {count}");
}
