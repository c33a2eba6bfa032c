//! The fixed shape of a cluster, and how a request is divided among its nodes.

use super::choice::Offer;
use super::node_set::NodeSet;
use super::{Claim, Packing, Shape};
use crate::machine::Cluster;
use crate::{Obstacle, Request};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Size {
    pub cores: u32,
    gpus: u32,
    memory_mib: u32,
}

impl Size {
    pub(super) fn holds(self, other: Self) -> bool {
        self.cores >= other.cores && self.gpus >= other.gpus && self.memory_mib >= other.memory_mib
    }

    pub(super) fn combine(self, other: Self, how: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            cores: how(self.cores, other.cores),
            gpus: how(self.gpus, other.gpus),
            memory_mib: how(self.memory_mib, other.memory_mib),
        }
    }

    fn times_it_holds(self, piece: Self) -> u32 {
        let times = self.combine(piece, |own, part| own.checked_div(part).unwrap_or(u32::MAX));
        times.cores.min(times.gpus).min(times.memory_mib)
    }
}

impl Shape {
    /// How many pieces go into what is free of a node.
    pub fn pieces_in(self, free: Size, node: Size) -> u32 {
        match self.packing {
            _ if !free.holds(self.piece) => 0,
            Packing::ManyToANode => free.times_it_holds(self.piece),
            Packing::OneToANode => 1,
            Packing::WholeNodes => (free == node).into(),
        }
    }

    /// The free cores that the job could use, given the memory that it wants with each. For a job
    /// with GPUs, Slurm counts no more than its tasks need, so the first node with room wins.
    fn cores_in(self, free: Size) -> u32 {
        let Size { cores, memory_mib, gpus } = self.piece;
        if gpus > 0 && self.packing == Packing::OneToANode {
            return cores;
        }
        let fed = (u64::from(free.memory_mib) * u64::from(cores)).checked_div(memory_mib.into());
        fed.map_or(free.cores, |fed| fed.min(free.cores.into()) as u32)
    }

    pub fn size_of(self, pieces: u32, node: Size) -> Size {
        match self.packing {
            Packing::WholeNodes => node,
            _ => self.piece.combine(self.piece, |part, _| part * pieces),
        }
    }
}

#[derive(Debug)]
pub(super) struct Layout {
    pub sizes: Vec<Size>,
    pub up: NodeSet,
    pub partitions: Vec<Area>,
    pub reservations: Vec<Reserved>,
}

#[derive(Debug)]
pub(super) struct Area {
    pub all: NodeSet,
    pub up: NodeSet,
    /// Each size of node that is up, and how many there are of it.
    kinds: Vec<(Size, u32)>,
    is_exclusive: bool,
}

#[derive(Debug)]
pub(super) struct Reserved {
    pub start: i64,
    pub end: i64,
    pub nodes: NodeSet,
}

fn kinds(sizes: &[Size], nodes: &NodeSet) -> Vec<(Size, u32)> {
    let mut sizes: Vec<Size> = nodes.iter().map(|node| sizes[node as usize]).collect();
    sizes.sort_unstable();
    sizes.chunk_by(Size::eq).map(|alike| (alike[0], alike.len() as u32)).collect()
}

impl Layout {
    pub fn new(cluster: &Cluster) -> Self {
        let set = |nodes: &[u32]| NodeSet::of(cluster.nodes.len(), nodes.iter().copied());
        let sizes = cluster.nodes.iter().map(|node| Size {
            cores: node.cores,
            gpus: node.gpus,
            memory_mib: if node.memory_mib == 0 { u32::MAX } else { node.memory_mib },
        });
        let sizes: Vec<Size> = sizes.collect();
        let mut all_up = set(&[]);
        let partitions = (0..).zip(&cluster.partitions).map(|(index, partition)| {
            let up = set(&cluster.up_in(index));
            all_up.add(&up);
            Area {
                all: set(&partition.nodes),
                kinds: kinds(&sizes, &up),
                up,
                is_exclusive: partition.is_exclusive,
            }
        });
        let partitions = partitions.collect();
        let reservations = cluster.reservations.iter();
        let reservations = reservations.map(|own| Reserved {
            start: own.start,
            end: own.end,
            nodes: set(&own.nodes),
        });
        Self { sizes, up: all_up, partitions, reservations: reservations.collect() }
    }

    pub fn claim(&self, request: &Request) -> (Claim, Option<Obstacle>) {
        let Request { job, partition, reservation, gpus, .. } = *request;
        let area = self.partitions.get(partition as usize);
        let largest =
            area.and_then(|area| area.kinds.last()).map_or(Size::default(), |kind| kind.0);
        let fewest = |asked: u64, each: u32| asked.div_ceil(each.max(1).into());
        let fewest_nodes = fewest(job.processors.into(), largest.cores)
            .max(fewest(gpus.into(), largest.gpus))
            .max(fewest(request.memory_mib, largest.memory_mib))
            .clamp(1, u32::MAX.into());
        let nodes = if request.nodes > 0 { request.nodes } else { fewest_nodes as u32 };
        let (pieces, packing) = match () {
            _ if request.is_exclusive || area.is_some_and(|area| area.is_exclusive) => {
                (nodes, Packing::WholeNodes)
            }
            _ if request.nodes > 0 => (nodes, Packing::OneToANode),
            _ if gpus > 0 => (gpus, Packing::ManyToANode),
            _ => (job.processors.max(1), Packing::ManyToANode),
        };
        let piece = Size {
            cores: job.processors.div_ceil(pieces).max(1),
            gpus: gpus.div_ceil(pieces),
            memory_mib: request.memory_mib.div_ceil(pieces.into()).try_into().unwrap_or(u32::MAX),
        };
        let (processors, limit, shape) = (job.processors, job.limit, Shape { piece, packing });
        let sizes = area.into_iter().flat_map(|area| &area.kinds).map(|kind| kind.0);
        let most_to_a_node = sizes.map(|size| shape.pieces_in(size, size)).max().unwrap_or(0);
        let claim = Claim {
            processors,
            nodes,
            partition,
            reservation,
            limit,
            pieces,
            most_to_a_node,
            shape,
        };
        (claim, self.obstacle(&claim))
    }

    fn obstacle(&self, claim: &Claim) -> Option<Obstacle> {
        let room = |kinds: &[(Size, u32)]| -> u64 {
            let each = |size| u64::from(claim.shape.pieces_in(size, size));
            kinds.iter().map(|&(size, count)| each(size) * u64::from(count)).sum()
        };
        let reserved = claim.reservation.map(|index| self.reservations.get(index as usize));
        let room = match (self.partitions.get(claim.partition as usize), reserved) {
            (None, _) | (_, Some(None)) => return Some(Obstacle::Nowhere),
            (Some(area), None) => room(&area.kinds),
            (Some(area), Some(Some(reserved))) => {
                let mut nodes = area.up.clone();
                nodes.keep(&reserved.nodes);
                room(&kinds(&self.sizes, &nodes))
            }
        };
        (room < claim.pieces.into()).then_some(Obstacle::Nodes)
    }

    /// Leaves in `nodes` those that the job may use from `start` to its limit. Unlike the plan,
    /// reservations are exact to the second.
    pub fn narrow(&self, nodes: &mut NodeSet, claim: &Claim, start: i64) {
        let mut end = start.saturating_add(claim.limit.max(1));
        nodes.keep(&self.partitions[claim.partition as usize].up);
        if let Some(own) = claim.reservation.map(|index| &self.reservations[index as usize]) {
            end = end.min(own.end);
            if start < own.end { nodes.keep(&own.nodes) } else { nodes.clear() }
        }
        for (index, other) in (0..).zip(&self.reservations) {
            if other.start < end && start < other.end && claim.reservation != Some(index) {
                nodes.remove(&other.nodes);
            }
        }
    }

    /// The room of these nodes in node order, if `free` is what is free of each node.
    pub fn offers<'a>(
        &'a self,
        free: &'a [Size],
        nodes: &'a NodeSet,
        shape: Shape,
    ) -> impl Iterator<Item = Offer> + 'a {
        nodes.iter().filter_map(move |node| {
            let free = free[node as usize];
            let pieces = shape.pieces_in(free, self.sizes[node as usize]);
            (pieces > 0).then(|| Offer { node, pieces, free_cores: shape.cores_in(free) })
        })
    }

    pub fn lanes(&self) -> usize {
        self.partitions.len() * (1 + self.reservations.len())
    }

    pub fn next_reservation_end(&self, now: i64) -> Option<i64> {
        self.reservations.iter().map(|reserved| reserved.end).filter(|&end| end > now).min()
    }
}
