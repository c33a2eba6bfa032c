//! The machine that jobs run on: a plain pool of processors, or a cluster of nodes.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Machine {
    /// Processors of which any will do for any job. This is all that a trace tells, and much the
    /// faster to simulate. A job's partition, nodes, memory and GPUs do not count here.
    Pool(u32),
    Nodes(Cluster),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub partitions: Vec<Partition>,
    pub reservations: Vec<Reservation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub cores: u32,
    pub gpus: u32,
    /// 0 where memory is not counted.
    pub memory_mib: u32,
    /// No job starts on it.
    pub is_down: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    pub name: String,
    /// Indices of the cluster's nodes, which other partitions may have too.
    pub nodes: Vec<u32>,
    /// The longest time limit, in seconds.
    pub max_time: Option<i64>,
    /// Every job gets whole nodes.
    pub is_exclusive: bool,
    /// The jobs of a higher tier come first, whatever their priority.
    pub tier: u16,
    /// Its part in a job's priority, against that of the other partitions.
    pub priority: u32,
}

/// Nodes that only jobs naming this reservation may use. No job names a maintenance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reservation {
    pub name: String,
    pub start: i64,
    pub end: i64,
    pub nodes: Vec<u32>,
}

impl Machine {
    /// The cores that are up.
    pub fn processors(&self) -> u64 {
        match self {
            Self::Pool(processors) => (*processors).into(),
            Self::Nodes(cluster) => cluster.up().map(|node| u64::from(node.cores)).sum(),
        }
    }
}

impl Cluster {
    /// One partition of nodes that are all alike.
    pub fn of(count: u32, node: Node) -> Self {
        let mut cluster = Self::default();
        cluster.add_partition("all", count, node);
        cluster
    }

    /// Adds a partition with `count` new nodes, and returns its index.
    pub fn add_partition(&mut self, name: &str, count: u32, node: Node) -> u32 {
        let nodes = (self.nodes.len() as u32..).take(count as usize).collect();
        self.nodes.extend(std::iter::repeat_n(node, count as usize));
        self.partitions.push(Partition { name: name.to_owned(), nodes, ..Partition::default() });
        self.partitions.len() as u32 - 1
    }

    pub fn partition(&self, name: &str) -> Option<u32> {
        self.partitions
            .iter()
            .position(|partition| partition.name == name)
            .map(|index| index as u32)
    }

    pub fn up(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| !node.is_down)
    }

    /// The nodes of a partition that are up.
    pub fn up_in(&self, partition: u32) -> Vec<u32> {
        let nodes = self
            .partitions
            .get(partition as usize)
            .into_iter()
            .flat_map(|partition| &partition.nodes);
        let is_up = |node: &u32| self.nodes.get(*node as usize).is_some_and(|node| !node.is_down);
        nodes.copied().filter(is_up).collect()
    }

    /// Adds nodes like the partition's last, to it and to all others that have that node.
    pub fn grow(&mut self, partition: u32, count: u32) {
        let model =
            self.partitions.get(partition as usize).and_then(|partition| partition.nodes.last());
        let Some(&model) = model else { return };
        let added = self.nodes.len() as u32..self.nodes.len() as u32 + count;
        let node = Node { is_down: false, ..self.nodes[model as usize] };
        self.nodes.extend(added.clone().map(|_| node));
        for partition in
            self.partitions.iter_mut().filter(|partition| partition.nodes.contains(&model))
        {
            partition.nodes.extend(added.clone());
        }
    }

    /// Takes the partition's last nodes down.
    pub fn shrink(&mut self, partition: u32, count: u32) {
        for node in self.up_in(partition).into_iter().rev().take(count as usize) {
            self.nodes[node as usize].is_down = true;
        }
    }
}
