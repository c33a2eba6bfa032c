//! The centre's machine, people and projects. Everyone here is an animal, and nothing is real.

use purser_app::DemoPerson;
use purser_domain::plan::Hardware;
use purser_domain::weights::{BillingRule, Weights};
use purser_domain::{Factor, Resource};

pub const CLUSTER: &str = "demo";
pub const SCHEDULER: &str = "scheduler@demo";
pub const MEMBER: &str = "otter";
pub const LEAD: &str = "heron";
pub const MANAGER: &str = "badger";
pub const HELPDESK: &str = "robin";
pub const OFFICER: &str = "squirrel";

pub const NORMAL: (&str, Factor) = ("normal", Factor::ONE);
pub const SCAVENGER: (&str, Factor) = ("scavenger", Factor(500));

pub const PEOPLE: [DemoPerson; 8] = [
    DemoPerson { role: "member", user: MEMBER, about: "A researcher in two projects" },
    DemoPerson { role: "lead", user: LEAD, about: "Leads a project and a class of 200" },
    DemoPerson { role: "manager", user: MANAGER, about: "Allocates the machine" },
    DemoPerson { role: "helpdesk", user: HELPDESK, about: "Looks up any job, and refunds" },
    DemoPerson { role: "auditor", user: "owl", about: "Reads everything, changes nothing" },
    DemoPerson { role: "funder", user: OFFICER, about: "Audits one funder's projects" },
    DemoPerson { role: "admin", user: "beaver", about: "Runs the portal" },
    DemoPerson { role: "outsider", user: "fox", about: "Cannot see the member's projects" },
];

const RESEARCHERS: [&str; 60] = [
    "alpaca", "bison", "capybara", "dingo", "egret", "ferret", "gecko", "hare", "ibis", "jackal",
    "koala", "lemur", "marmot", "newt", "ocelot", "puffin", "quokka", "raven", "stoat", "tapir",
    "urchin", "vole", "walrus", "yak", "zebra", "avocet", "bobcat", "crane", "dormouse", "elk",
    "finch", "gannet", "hedgehog", "impala", "jay", "kestrel", "lynx", "magpie", "narwhal",
    "oriole", "pelican", "quail", "reindeer", "seal", "toucan", "vicuna", "wombat", "axolotl",
    "bittern", "caribou", "dunlin", "ermine", "falcon", "gibbon", "hoopoe", "iguana", "kiwi",
    "llama", "manatee", "nuthatch",
];

pub struct Partition {
    pub name: &'static str,
    pub resource: Resource,
    pub hardware: Hardware,
    /// Its `TRESBillingWeights`.
    pub weights: &'static str,
    pub factor: Factor,
    /// The share of it that its projects ask for, on average.
    pub load: f64,
}

impl Partition {
    /// What the simulator counts: GPUs where there are any, and else cores.
    pub fn units_per_node(&self) -> i64 {
        if self.resource == Resource::Gpu {
            self.hardware.gpus_per_node
        } else {
            self.hardware.cores_per_node
        }
    }

    pub fn units(&self) -> i64 {
        self.hardware.nodes * self.units_per_node()
    }
}

const fn nodes(nodes: i64, cores: i64, gpus: i64, memory_gib: i64) -> Hardware {
    Hardware {
        nodes,
        cores_per_node: cores,
        gpus_per_node: gpus,
        memory_gib_per_node: memory_gib,
        max_time_minutes: Some(48 * 60),
    }
}

impl Partition {
    pub fn billing_weights(&self) -> Weights {
        Weights::parse(self.weights, BillingRule::MaxTres).expect("the demo's weights are in order")
    }
}

pub const STANDARD: usize = 0;
pub const LARGE_MEMORY: usize = 1;
pub const GPU: usize = 2;
/// Just delivered: its resource is left for the manager to confirm.
pub const NEW: usize = 3;

pub const PARTITIONS: [Partition; 4] = [
    Partition {
        name: "standard",
        resource: Resource::Cpu,
        hardware: nodes(64, 64, 0, 256),
        weights: "CPU=1,Mem=0.25G",
        factor: Factor::ONE,
        load: 0.89,
    },
    Partition {
        name: "large-mem",
        resource: Resource::Cpu,
        hardware: nodes(4, 64, 0, 2048),
        weights: "CPU=1,Mem=0.031G",
        factor: Factor(2000),
        load: 0.6,
    },
    Partition {
        name: "gpu",
        resource: Resource::Gpu,
        hardware: nodes(12, 32, 4, 512),
        weights: "GRES/gpu=1",
        factor: Factor::ONE,
        load: 0.85,
    },
    Partition {
        name: "gpu-next",
        resource: Resource::Gpu,
        hardware: nodes(2, 64, 4, 1024),
        weights: "GRES/gpu=1",
        factor: Factor::ONE,
        load: 0.5,
    },
];

/// How a project's year has gone.
#[derive(Clone, Copy, PartialEq)]
pub enum Story {
    /// It spends this percentage of an even pace.
    Pace(i64),
    /// A few weeks' credit is left, and its largest jobs are refused.
    Tight,
    /// Nothing is left.
    Spent,
    /// It stopped computing months ago.
    Idle,
    /// Two hundred students, since the term began.
    Class,
    /// It began last week, and nobody has given it an allocation.
    Unfunded,
    /// The centre's own tests.
    Exempt,
}

pub struct Project {
    pub name: &'static str,
    pub title: &'static str,
    pub story: Story,
    /// How many months before this one its current allocation began.
    pub months_in: u32,
    /// Its relative share of the load on each partition.
    pub appetite: [u32; 4],
    /// The cores of its typical job on `standard`.
    pub cores: u32,
}

const fn project(
    name: &'static str,
    title: &'static str,
    story: Story,
    months_in: u32,
    appetite: [u32; 4],
    cores: u32,
) -> Project {
    Project { name, title, story, months_in, appetite, cores }
}

#[rustfmt::skip]
pub const PROJECTS: [Project; 30] = {
    use Story::*;
    [
        project("climate", "Regional climate projections", Pace(80), 6, [130, 0, 14, 0], 96),
        project("glacier", "Ice-sheet flow and melt", Tight, 8, [45, 0, 0, 0], 48),
        project("hpc101", "Parallel programming course", Class, 2, [1, 0, 0, 0], 8),
        project("proteins", "Protein folding pathways", Pace(125), 4, [30, 0, 25, 3], 64),
        project("galaxies", "Galaxy formation", Pace(95), 9, [110, 10, 0, 0], 512),
        project("turbulence", "Wall-bounded turbulence", Pace(102), 11, [90, 0, 0, 0], 384),
        project("catalysis", "Catalysts for green ammonia", Spent, 10, [50, 0, 0, 0], 96),
        project("genomes", "Wheat pangenome assembly", Pace(70), 3, [15, 40, 0, 0], 32),
        project("language", "Speech models for small languages", Pace(115), 7, [0, 0, 30, 5], 32),
        project("quarks", "Lattice QCD at finite density", Pace(98), 5, [100, 0, 0, 0], 512),
        project("batteries", "Solid-state electrolytes", Pace(85), 11, [45, 0, 0, 0], 128),
        project("seismic", "Full-waveform inversion", Pace(60), 2, [40, 0, 6, 0], 192),
        project("oceans", "Eddies in the Southern Ocean", Pace(90), 7, [55, 0, 0, 0], 256),
        project("plasma", "Edge plasma in stellarators", Pace(135), 5, [50, 0, 0, 0], 256),
        project("brains", "Connectome reconstruction", Pace(75), 9, [8, 20, 14, 0], 32),
        project("wind", "Wakes in offshore wind farms", Pace(50), 10, [30, 0, 0, 0], 128),
        project("epidemics", "Agent-based epidemic models", Idle, 8, [18, 0, 0, 0], 64),
        project("alloys", "High-entropy alloys", Pace(88), 1, [32, 0, 0, 0], 96),
        project("pulsars", "Pulsar timing searches", Pace(93), 6, [22, 0, 7, 0], 48),
        project("markets", "Housing market simulation", Idle, 11, [5, 0, 0, 0], 32),
        project("rivers", "Flood forecasting ensembles", Pace(65), 4, [20, 0, 0, 0], 64),
        project("photonics", "Metasurface design", Pace(108), 3, [14, 12, 0, 0], 64),
        project("microbes", "Soil metagenomics", Pace(82), 7, [6, 25, 0, 0], 32),
        project("combustion", "Hydrogen flames", Pace(97), 10, [42, 0, 0, 0], 256),
        project("manuscripts", "Reading medieval handwriting", Pace(40), 5, [0, 0, 4, 0], 16),
        project("qubits", "Tensor-network circuit simulation", Pace(78), 2, [12, 14, 0, 0], 64),
        project("volcanoes", "Ash plume dispersal", Pace(55), 9, [9, 0, 0, 0], 64),
        project("traffic", "City traffic microsimulation", Pace(72), 1, [3, 0, 0, 0], 32),
        project("comets", "Dust in comet tails", Unfunded, 0, [8, 0, 0, 0], 32),
        project("operations", "The centre's own health checks", Exempt, 0, [1, 0, 0, 0], 16),
    ]
};

impl Project {
    pub fn category(&self) -> &'static str {
        match self.story {
            Story::Class => "education",
            _ if self.appetite.iter().sum::<u32>() <= 5 => "startup",
            _ => "research",
        }
    }
}

/// The lead comes first, and the others in order of how much they compute.
pub fn members(index: usize) -> Vec<String> {
    let colleagues =
        |count| (0..count).map(|step| RESEARCHERS[(index * 7 + step * 11) % RESEARCHERS.len()]);
    let names: Vec<&str> = match PROJECTS[index].name {
        "climate" => [LEAD, "alpaca", MEMBER].into_iter().chain(colleagues(8).skip(1)).collect(),
        "glacier" => ["walrus", "puffin", MEMBER, "narwhal", "seal"].into(),
        "hpc101" => {
            let students = (1..=200).map(|number| format!("duckling{number:03}"));
            return std::iter::once(LEAD.to_owned()).chain(students).collect();
        }
        "proteins" => colleagues(4).chain(["fox"]).collect(),
        "operations" => vec!["mole"],
        _ => colleagues(2 + index % 5).collect(),
    };
    names.into_iter().map(str::to_owned).collect()
}
