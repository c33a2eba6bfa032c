//! Gradient-boosted trees that predict a quantile.

mod grow;
mod table;

use serde::{Deserialize, Serialize};

use self::grow::grow;
pub(crate) use self::table::Table;
use crate::chance::uniform;
use crate::range::quantile;

/// The learning rate times the number of trees.
const TOTAL_RATE: f32 = 6.0;
const ROWS_SHARE: f32 = 0.5;
const FEATURES_SHARE: f32 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Node {
    Leaf(f32),
    /// A feature, the most that goes to the first child, and that child. The second follows it.
    Split(u16, f32, u16),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Forest {
    base: f32,
    trees: Vec<Vec<Node>>,
}

fn descend(tree: &[Node], row: &[f32]) -> f32 {
    let mut at = 0;
    loop {
        match tree[at] {
            Node::Leaf(value) => return value,
            Node::Split(feature, most, first) => {
                at = usize::from(first) + usize::from(row[usize::from(feature)] > most)
            }
        }
    }
}

impl Forest {
    /// Each tree is grown on the slope of the pinball loss, over a random part of the rows and
    /// features. A leaf then moves its rows towards the quantile of what they have left over.
    pub fn fit(table: &Table, targets: &[f32], weights: &[f32], level: f32, trees: usize) -> Self {
        let base = quantile(&mut targets.to_vec(), level).unwrap_or(0.0);
        let mut left_over: Vec<f32> = targets.iter().map(|target| target - base).collect();
        let rate = TOTAL_RATE / trees as f32;
        let tree = |number: u64| {
            // A row is drawn in proportion to its weight, so the drawn ones count alike.
            let is_drawn = |row: &u32| {
                (uniform(number, (*row).into()) as f32) < ROWS_SHARE * weights[*row as usize]
            };
            let rows: Vec<u32> = (0..targets.len() as u32).filter(is_drawn).collect();
            let features = (0..table.features())
                .filter(|feature| (uniform(!number, *feature as u64) as f32) < FEATURES_SHARE);
            let slopes: Vec<f32> = left_over
                .iter()
                .map(|rest| if *rest > 0.0 { level } else { level - 1.0 })
                .collect();
            let tree = grow(table, rows, &features.collect::<Vec<_>>(), &slopes, |rows| {
                let mut own: Vec<f32> = rows.iter().map(|row| left_over[*row as usize]).collect();
                rate * quantile(&mut own, level).unwrap_or(0.0)
            });
            left_over
                .iter_mut()
                .zip(table.rows)
                .for_each(|(rest, row)| *rest -= descend(&tree, row));
            tree
        };
        Self { base, trees: (0..trees as u64).map(tree).collect() }
    }

    pub fn predict(&self, row: &[f32]) -> f32 {
        self.base + self.trees.iter().map(|tree| descend(tree, row)).sum::<f32>()
    }
}
