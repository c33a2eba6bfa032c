//! Which of the nodes with room a job gets. Like Slurm without a topology, this takes the smallest
//! run of neighbours that is enough, or else the largest runs first.

use std::cmp::Reverse;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Offer {
    pub node: u32,
    pub pieces: u32,
    pub free_cores: u32,
}

fn sum(run: &[Offer], part: fn(&Offer) -> u32) -> u64 {
    run.iter().map(|offer| u64::from(part(offer))).sum()
}

/// Picks nodes and their pieces from offers in node order. It takes all if they are too few.
pub(super) fn choose(offers: &[Offer], pieces: u32) -> Vec<(u32, u32)> {
    let runs = offers.chunk_by(|left, right| left.node + 1 == right.node);
    let mut runs: Vec<(u64, &[Offer])> =
        runs.map(|run| (sum(run, |offer| offer.pieces), run)).collect();
    if runs.iter().all(|run| run.0 < pieces.into()) {
        runs.sort_by_key(|run| Reverse(run.0));
    }
    let (mut chosen, mut wanted) = (Vec::new(), pieces);
    let mut rest = &runs[..];
    while let Some(((room, largest), smaller)) = rest.split_first() {
        if !chosen.is_empty() && *room < wanted.into() {
            take(largest, &mut wanted, &mut chosen);
        } else {
            let enough = rest.iter().filter(|run| run.0 >= wanted.into());
            let tightest = enough.min_by_key(|run| sum(run.1, |offer| offer.free_cores));
            take(tightest.map_or(largest, |run| run.1), &mut wanted, &mut chosen);
        }
        rest = if wanted > 0 { smaller } else { &[] };
    }
    chosen
}

fn take(run: &[Offer], wanted: &mut u32, chosen: &mut Vec<(u32, u32)>) {
    let single =
        run.iter().filter(|offer| offer.pieces >= *wanted).min_by_key(|offer| offer.free_cores);
    for offer in single.map_or(run, std::slice::from_ref) {
        let pieces = offer.pieces.min(*wanted);
        if pieces == 0 {
            return;
        }
        chosen.push((offer.node, pieces));
        *wanted -= pieces;
    }
}
