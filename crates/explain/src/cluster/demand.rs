//! Computes what a request needs on a given number of nodes, with the cluster's defaults.

use purser_domain::snapshot::{Node, PartitionState};
use purser_slurm::script::{Memory, Request, values};

use super::{Cluster, number};

/// More of anything than a cluster has. Keeps the arithmetic from overflowing.
pub const PLENTY: i64 = 1 << 30;

pub fn times(one: i64, other: i64) -> i64 {
    one.saturating_mul(other).min(PLENTY)
}

pub fn share(whole: i64, parts: i64) -> i64 {
    (whole.min(PLENTY) + parts.clamp(1, PLENTY) - 1) / parts.clamp(1, PLENTY)
}

/// The smallest part of a node that Slurm allocates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    Thread,
    Core,
    Socket,
    Node,
}

pub struct Demand<'a> {
    pub request: &'a Request,
    pub memory: Memory,
    pub cpus_per_task: i64,
    pub grain: Grain,
    /// The job leaves the other threads of its cores idle, and is billed for them.
    pub uses_one_thread: bool,
    /// No two of its tasks share a core.
    pub has_core_per_task: bool,
    pub gpus_per_node: i64,
    pub gpus_per_task: i64,
    pub gpus_in_all: i64,
    pub cpus_per_gpu: i64,
    least_cpus_per_node: i64,
    least_nodes: i64,
}

impl<'a> Demand<'a> {
    pub fn of(cluster: &Cluster, request: &'a Request, partition: &PartitionState) -> Self {
        let property = |name: &str| partition.properties.get(name).map_or("", String::as_str);
        let setting = |name: &str| number(&partition.properties, name);
        let general = |name: &str| {
            cluster.snapshot.settings.as_ref().and_then(|settings| number(settings, name))
        };
        let for_each_gpu = |name: &str| {
            let lists = [property("JobDefaults"), cluster.setting("JobDefaults").unwrap_or("")];
            let mut defaults = lists.into_iter().flat_map(|list| list.split(','));
            let found = defaults
                .find_map(|entry| values::number(entry.strip_prefix(name)?.strip_prefix('=')?));
            found.filter(|_| request.asks_for_gpus())
        };
        let default = |of: &dyn Fn(&str) -> Option<i64>| {
            of("DefMemPerCPU").map(Memory::PerCpu).or(of("DefMemPerNode").map(Memory::PerNode))
        };
        let mut memory = (request.memory.or(for_each_gpu("DefMemPerGPU").map(Memory::PerGpu)))
            .or(default(&setting))
            .or(default(&general))
            .unwrap_or(Memory::PerCpu(0));

        // Memory above the most for a CPU is paid for with more CPUs.
        let most_per_cpu =
            setting("MaxMemPerCPU").or(general("MaxMemPerCPU")).filter(|most| *most > 0);
        let mut cpus_per_task = request.cpus_per_task.unwrap_or(1).max(1);
        let mut least_cpus_per_node = request.text("mincpus").and_then(values::number).unwrap_or(1);
        match (memory, most_per_cpu) {
            (Memory::PerCpu(each), Some(most)) => {
                let factor = share(each, most).max(1);
                (cpus_per_task, memory) =
                    (times(cpus_per_task, factor), Memory::PerCpu(share(each, factor)));
            }
            (Memory::PerNode(each), Some(most)) => {
                least_cpus_per_node = least_cpus_per_node.max(share(each, most));
            }
            _ => {}
        }

        let selects = |flag: &str| match property("SelectTypeParameters") {
            "" | "NONE" => {
                cluster.setting("SelectTypeParameters").is_some_and(|flags| flags.contains(flag))
            }
            own => own.contains(flag),
        };
        // `--exclusive=topo` and `ExclusiveTopo=YES` keep others off the nodes, and bill no more.
        let has_whole_nodes = request.is_exclusive
            || property("OverSubscribe") == "EXCLUSIVE"
            || ["NODE", "TOPO"].contains(&property("Exclusive"))
            || cluster.setting("SelectType") == Some("select/linear");
        let grain = match (has_whole_nodes, selects("CR_SOCKET"), selects("CR_CORE")) {
            (true, ..) => Grain::Node,
            (_, true, _) => Grain::Socket,
            (_, _, true) => Grain::Core,
            _ => Grain::Thread,
        };
        let cpus_per_gpu = for_each_gpu("DefCpuPerGPU").filter(|_| request.cpus_per_task.is_none());
        let gpus_per_node = request.gres.iter().filter(|gres| gres.name == "gpu");
        Self {
            request,
            memory,
            cpus_per_task,
            grain,
            uses_one_thread: matches!(
                request.text("hint"),
                Some("nomultithread" | "compute_bound" | "memory_bound")
            ) || request.text("threads-per-core") == Some("1"),
            has_core_per_task: request.text("ntasks-per-core") == Some("1")
                || selects("CR_ONE_TASK_PER_CORE"),
            gpus_per_node: gpus_per_node.map(|gres| gres.count.min(PLENTY)).sum(),
            gpus_per_task: request.gpus_per_task.as_ref().map_or(0, |gres| gres.count.min(PLENTY)),
            gpus_in_all: request.gpus.as_ref().map_or(0, |gres| gres.count.min(PLENTY)),
            cpus_per_gpu: request.cpus_per_gpu.or(cpus_per_gpu).unwrap_or(0),
            least_cpus_per_node,
            least_nodes: setting("MinNodes").unwrap_or(1),
        }
    }

    /// How many nodes the job needs if each has these CPUs, memory and GPUs, all of them free.
    pub fn packed_nodes(&self, [cpus, memory_mib, gpus]: [i64; 3]) -> i64 {
        let request = self.request;
        let by_memory =
            if let Memory::PerCpu(each @ 1..) = self.memory { memory_mib / each } else { PLENTY };
        let by_gpus = gpus.checked_div(self.gpus_per_task).unwrap_or(PLENTY);
        let tasks_that_fit = request
            .tasks_per_node
            .unwrap_or((cpus.min(by_memory) / self.cpus_per_task).min(by_gpus));
        let needed =
            share(request.tasks.unwrap_or(1), tasks_that_fit).max(share(self.gpus_in_all, gpus));
        let named = request.text("nodelist").and_then(purser_slurm::hostlist::expand);
        let named = named.map_or(1, |hosts| hosts.len() as i64);
        match request.text("nodes").and_then(values::nodes) {
            // sbatch gives no job more nodes than it has tasks.
            Some((least, most)) => needed.clamp(least, most).min(request.tasks.unwrap_or(PLENTY)),
            None => request.nodes.unwrap_or(needed.max(named).max(self.least_nodes)),
        }
        .max(1)
    }

    pub fn tasks(&self, nodes: i64) -> i64 {
        self.request.tasks.unwrap_or(times(nodes, self.request.tasks_per_node.unwrap_or(1)))
    }

    pub fn gpus(&self, nodes: i64) -> i64 {
        let of_tasks = times(self.gpus_per_task, self.tasks(nodes));
        times(self.gpus_per_node, nodes).max(self.gpus_in_all).max(of_tasks)
    }

    /// The job's CPUs, before they are rounded up to the grain.
    pub fn cpus(&self, nodes: i64) -> i64 {
        times(self.tasks(nodes), self.cpus_per_task)
            .max(times(self.gpus(nodes), self.cpus_per_gpu))
            .max(times(self.least_cpus_per_node, nodes))
    }

    /// The job's total memory. `whole` is all the memory of its nodes, which `--mem=0` asks for.
    pub fn memory_mib(&self, [nodes, cpus, gpus]: [i64; 3], whole: i64) -> i64 {
        match self.memory {
            Memory::PerNode(0) => whole,
            Memory::PerNode(each) => times(each, nodes),
            Memory::PerCpu(each) => times(each, cpus),
            Memory::PerGpu(each) => times(each, gpus),
        }
    }

    /// The CPUs, memory and GPUs that the fullest of its nodes must have.
    pub fn node_needs(&self, nodes: i64) -> [i64; 3] {
        let fixed = self.request.tasks_per_node.filter(|_| self.request.tasks.is_none());
        let tasks = fixed.unwrap_or(share(self.tasks(nodes), nodes));
        let cpus = times(tasks, self.cpus_per_task).max(share(self.cpus(nodes), nodes));
        let gpus = share(self.gpus(nodes), nodes);
        [cpus, self.memory_mib([1, cpus, gpus], 0), gpus]
    }

    /// How many of this node's threads make up one grain.
    pub fn threads_in_grain(&self, node: &Node) -> i64 {
        match self.grain {
            Grain::Thread => 1,
            Grain::Core => node.threads_per_core.unwrap_or(1),
            Grain::Socket => node.cpus / node.sockets.unwrap_or(1).max(1),
            Grain::Node => node.cpus,
        }
        .max(1)
    }

    /// The threads that the job occupies, including those that it leaves idle.
    pub fn threads_taken(&self, nodes: i64, node: &Node) -> i64 {
        let threads = node.threads_per_core.filter(|_| self.grain != Grain::Thread).unwrap_or(1);
        let whole_cores = times(share(self.cpus_per_task, threads), threads);
        match (self.uses_one_thread, self.has_core_per_task) {
            (true, _) => times(self.cpus(nodes), threads.max(1)),
            (_, true) => self.cpus(nodes).max(times(self.tasks(nodes), whole_cores)),
            _ => self.cpus(nodes),
        }
    }
}

pub fn has_room(node: &Node, [cpus, memory_mib, gpus]: [i64; 3]) -> bool {
    node.cpus >= cpus && node.memory_mib >= memory_mib && node.gpus >= gpus
}
