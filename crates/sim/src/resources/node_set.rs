//! A bit for each of a cluster's nodes.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct NodeSet(Vec<u64>);

impl NodeSet {
    /// Leaves out nodes that the cluster does not have.
    pub fn of(cluster_size: usize, nodes: impl IntoIterator<Item = u32>) -> Self {
        let mut set = Self(vec![0; cluster_size.div_ceil(64)]);
        let known = nodes.into_iter().filter(|&node| (node as usize) < cluster_size);
        known.for_each(|node| set.set(node, true));
        set
    }

    pub fn set(&mut self, node: u32, is_in: bool) {
        let word = &mut self.0[node as usize / 64];
        *word = (*word & !(1 << (node % 64))) | (u64::from(is_in) << (node % 64));
    }

    pub fn contains(&self, node: u32) -> bool {
        self.0[node as usize / 64] & (1 << (node % 64)) != 0
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= !other);
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own & !other == 0)
    }

    /// Whether one of these nodes is in `first` and not in `second`.
    pub fn meets_only_first(&self, first: &Self, second: &Self) -> bool {
        let mut words = self.0.iter().zip(&first.0).zip(&second.0);
        words.any(|((own, first), second)| own & first & !second != 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        (0..).step_by(64).zip(&self.0).flat_map(|(first, &word): (u32, _)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| first + rest.trailing_zeros())
        })
    }
}
