//! Assigns a row's pieces to its columns when some values contain the delimiter.

use purser_domain::tres;

use super::column::{Column, Field};
use super::kind::Kind;
use crate::table::Span;

/// How many delimiters a list may hold, where lists hold the delimiter.
const MAX_LIST_SURPLUS: usize = 64;
/// Bounds the work on one row.
pub const MAX_SURPLUS: usize = 4096;

pub enum Alignment {
    One(Vec<Span>),
    Impossible,
    /// The named column has different values in two alignments.
    Ambiguous(&'static str),
}

/// A column is placed by two shifts: the surplus pieces used up before it, and after it.
struct Aligner<'a> {
    text: &'a str,
    pieces: &'a [Span],
    columns: &'a [Column],
    delimiter: &'a str,
    surplus: usize,
}

pub fn align(text: &str, pieces: &[Span], columns: &[Column], delimiter: &str) -> Alignment {
    let surplus = pieces.len() - columns.len();
    let aligner = Aligner { text, pieces, columns, delimiter, surplus };
    let shifts = aligner.feasible_shifts();
    if shifts[0].is_empty() {
        return Alignment::Impossible;
    }
    let mut cells = Vec::with_capacity(columns.len());
    let mut shift = 0;
    for (index, column) in columns.iter().enumerate() {
        let (befores, afters) = (&shifts[index], &shifts[index + 1]);
        let mut choices = aligner.placements(index, shift, afters);
        let greedy = column.field == Some(Field::Name) || column.kind == Kind::List;
        let Some(after) = (if greedy { choices.last() } else { choices.next() }) else {
            return Alignment::Impossible;
        };
        let mut cell = aligner.span(index, shift, after);
        if column.is_fact() {
            let differs = |&before: &usize| {
                let mut others = aligner.placements(index, before, afters);
                others.any(|after| text[aligner.span(index, before, after)] != text[cell.clone()])
            };
            if befores.iter().any(differs) {
                return Alignment::Ambiguous(column.name);
            }
        } else if column.field == Some(Field::AdminComment) && befores.len() > 1 {
            // It can cancel a charge, so keep only what cannot be a user's text.
            cell = if afters.len() == 1 { aligner.span(index, after, after) } else { 0..0 };
        }
        cells.push(cell);
        shift = after;
    }
    Alignment::One(cells)
}

impl Aligner<'_> {
    fn span(&self, index: usize, before: usize, after: usize) -> Span {
        self.pieces[index + before].start..self.pieces[index + after].end
    }

    /// Those of the sorted `afters` at which the column can end if it starts at `before`.
    fn placements(
        &self,
        index: usize,
        before: usize,
        afters: &[usize],
    ) -> impl Iterator<Item = usize> {
        let kind = self.columns[index].kind;
        let reach = if kind.is_free_text() {
            self.surplus
        } else if kind.holds(self.delimiter) {
            MAX_LIST_SURPLUS
        } else {
            0
        };
        afters[afters.partition_point(|after| *after < before)..]
            .iter()
            .copied()
            .take_while(move |after| *after <= before + reach)
            .filter(move |after| kind.accepts(&self.text[self.span(index, before, *after)]))
            .filter(move |after| {
                kind != Kind::Tres || reach == 0 || self.is_whole_tres(index, before, *after)
            })
    }

    /// Where commas delimit, part of a TRES list is a valid list too. So the list must take in the
    /// entries next to it, unless it already has the ends that `sacct` gives it.
    fn is_whole_tres(&self, index: usize, before: usize, after: usize) -> bool {
        let (first, last) = (index + before, index + after);
        let piece = |at: usize| &self.text[self.pieces[at].clone()];
        let is_list = |from: usize, to: usize| {
            (from..=to).all(|at| tres::is_standard_entry(piece(at)))
                && Kind::Tres.accepts(&self.text[self.pieces[from].start..self.pieces[to].end])
        };
        let could_start_earlier =
            before > 0 && !piece(first).starts_with("billing=") && is_list(first - 1, last);
        let could_end_later = after < self.surplus
            && (!piece(last).starts_with("node=") || piece(last + 1).starts_with("billing="))
            && is_list(first, last + 1);
        (first == last || is_list(first, last)) && !could_start_earlier && !could_end_later
    }

    /// For each boundary between columns, its shifts in all complete alignments.
    fn feasible_shifts(&self) -> Vec<Vec<usize>> {
        let every: Vec<_> = (0..=self.surplus).collect();
        let mut shifts = vec![vec![0]];
        for (index, column) in self.columns.iter().enumerate() {
            // Free text reaches from its earliest start all that it reaches from later ones.
            let starts = if column.kind.is_free_text() { 1 } else { usize::MAX };
            let befores = shifts[index].iter().take(starts);
            let mut reached: Vec<_> =
                befores.flat_map(|before| self.placements(index, *before, &every)).collect();
            reached.sort_unstable();
            reached.dedup();
            shifts.push(reached);
        }
        shifts[self.columns.len()].retain(|shift| *shift == self.surplus);
        for index in (0..self.columns.len()).rev() {
            let (earlier, later) = shifts.split_at_mut(index + 1);
            earlier[index]
                .retain(|shift| self.placements(index, *shift, &later[0]).next().is_some());
        }
        shifts
    }
}
