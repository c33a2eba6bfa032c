//! Training rows with each feature cut into a few bins, so that a split is found by counting.

pub(super) const BINS: usize = 64;
/// Enough to place the bins' edges.
const SAMPLE: usize = 4000;

pub(crate) struct Table<'a> {
    pub(super) rows: &'a [&'a [f32]],
    /// By feature, the most that each bin but the last holds.
    pub(super) edges: Vec<Vec<f32>>,
    /// By feature, the bin of each row.
    pub(super) bins: Vec<Vec<u8>>,
}

impl<'a> Table<'a> {
    pub fn new(rows: &'a [&'a [f32]]) -> Self {
        let column = |feature: usize| {
            let mut values: Vec<f32> =
                rows.iter().step_by(rows.len().div_ceil(SAMPLE)).map(|row| row[feature]).collect();
            values.sort_unstable_by(f32::total_cmp);
            // The bins narrow towards the top, where the long waits are.
            let edge = |bin: usize| {
                values[((values.len() - 1) as f32
                    * (1.0 - (1.0 - bin as f32 / BINS as f32).powf(1.5)))
                    as usize]
            };
            let mut edges: Vec<f32> = (1..BINS).map(edge).collect();
            edges.dedup();
            let bins = rows
                .iter()
                .map(|row| edges.partition_point(|edge| *edge < row[feature]) as u8)
                .collect();
            (edges, bins)
        };
        let (edges, bins) = (0..rows.first().map_or(0, |row| row.len())).map(column).unzip();
        Self { rows, edges, bins }
    }

    pub(super) fn features(&self) -> usize {
        self.edges.len()
    }
}
