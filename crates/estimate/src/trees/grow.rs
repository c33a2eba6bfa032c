//! Grows one tree, always splitting the leaf that gains most.

use super::Node;
use super::table::{BINS, Table};

const MOST_LEAVES: usize = 16;
const LEAST_ROWS: f32 = 30.0;

/// For each bin of one feature, the sum of its rows' slopes and their number.
type Histogram = [[f32; 2]; BINS];

struct Leaf {
    node: usize,
    rows: Vec<u32>,
    histograms: Vec<Histogram>,
    best: Option<Cut>,
}

#[derive(Clone, Copy)]
struct Cut {
    gain: f32,
    feature: usize,
    last_bin: usize,
}

fn count(table: &Table, rows: &[u32], features: &[usize], slopes: &[f32]) -> Vec<Histogram> {
    let slopes: Vec<f32> = rows.iter().map(|row| slopes[*row as usize]).collect();
    let histogram = |feature: &usize| {
        let (mut histogram, bins) = ([[0.0; 2]; BINS], &table.bins[*feature]);
        for (row, slope) in rows.iter().zip(&slopes) {
            let cell = &mut histogram[usize::from(bins[*row as usize]) % BINS];
            *cell = [cell[0] + slope, cell[1] + 1.0];
        }
        histogram
    };
    features.iter().map(histogram).collect()
}

fn best_cut(histograms: &[Histogram], features: &[usize]) -> Option<Cut> {
    let [sum, rows] =
        histograms.first()?.iter().fold([0.0; 2], |all, cell| [all[0] + cell[0], all[1] + cell[1]]);
    let (mut best, mut to_beat) = (None, 1e-3);
    for (histogram, &feature) in histograms.iter().zip(features) {
        let (mut low_sum, mut low_rows) = (0.0, 0.0);
        for (last_bin, cell) in histogram.iter().enumerate().filter(|bin| bin.1[1] > 0.0) {
            (low_sum, low_rows) = (low_sum + cell[0], low_rows + cell[1]);
            if rows - low_rows < LEAST_ROWS {
                break;
            }
            let gain =
                (low_sum * rows - sum * low_rows).powi(2) / (low_rows * (rows - low_rows) * rows);
            if low_rows >= LEAST_ROWS && gain > to_beat {
                (best, to_beat) = (Some(Cut { gain, feature, last_bin }), gain);
            }
        }
    }
    best
}

pub(super) fn grow(
    table: &Table,
    rows: Vec<u32>,
    features: &[usize],
    slopes: &[f32],
    value: impl Fn(&[u32]) -> f32,
) -> Vec<Node> {
    let leaf = |node, rows, histograms: Vec<Histogram>| Leaf {
        node,
        rows,
        best: best_cut(&histograms, features),
        histograms,
    };
    let histograms = count(table, &rows, features, slopes);
    let (mut nodes, mut leaves) = (vec![Node::Leaf(0.0)], vec![leaf(0, rows, histograms)]);
    while leaves.len() < MOST_LEAVES {
        let cuts = leaves.iter().enumerate().filter_map(|(index, leaf)| Some((index, leaf.best?)));
        let Some((index, cut)) = cuts.max_by(|one, other| one.1.gain.total_cmp(&other.1.gain))
        else {
            break;
        };
        let Leaf { node, rows, histograms: mut rest, .. } = leaves.swap_remove(index);
        let is_low =
            |row: &u32| usize::from(table.bins[cut.feature][*row as usize]) <= cut.last_bin;
        let (low, high): (Vec<u32>, Vec<u32>) = rows.into_iter().partition(is_low);
        let first = nodes.len();
        nodes[node] =
            Node::Split(cut.feature as u16, table.edges[cut.feature][cut.last_bin], first as u16);
        nodes.extend([Node::Leaf(0.0); 2]);

        // Only the smaller side is counted. The other is what remains.
        let mut sides = [(first, low), (first + 1, high)];
        sides.sort_by_key(|side| side.1.len());
        let [smaller, larger] = sides;
        let counted = count(table, &smaller.1, features, slopes);
        let cells = rest.as_flattened_mut().as_flattened_mut().iter_mut();
        cells.zip(counted.as_flattened().as_flattened()).for_each(|(all, part)| *all -= part);
        leaves.extend([leaf(smaller.0, smaller.1, counted), leaf(larger.0, larger.1, rest)]);
    }
    for leaf in leaves {
        nodes[leaf.node] = Node::Leaf(value(&leaf.rows));
    }
    nodes
}
