//! The options of `sbatch`.

use Takes::*;

use super::values::Form::{self, *};

#[derive(Debug, PartialEq, Eq)]
pub struct Spec {
    pub name: &'static str,
    pub letter: Option<char>,
    pub takes: Takes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Value(Form),
    /// Only after `=`.
    OptionalValue(Form),
}

/// The option of this name, or else all that it abbreviates.
pub fn long(name: &str) -> Vec<&'static Spec> {
    matching(name, |_| true)
}

pub(super) fn matching(name: &str, exists: impl Fn(&Spec) -> bool) -> Vec<&'static Spec> {
    let mut found: Vec<_> =
        all().filter(|option| option.name.starts_with(name) && exists(option)).collect();
    if found.iter().any(|option| option.name == name) {
        found.retain(|option| option.name == name);
    }
    found
}

pub fn short(letter: char) -> Option<&'static Spec> {
    all().find(|option| option.letter == Some(letter))
}

pub fn all() -> impl Iterator<Item = &'static Spec> {
    OPTIONS.iter()
}

const fn long_only(name: &'static str, takes: Takes) -> Spec {
    Spec { name, letter: None, takes }
}

const fn with_letter(name: &'static str, letter: char, takes: Takes) -> Spec {
    Spec { name, letter: Some(letter), takes }
}

/// The options of Slurm 22.05 to 26.05. `releases` tells which release has which.
static OPTIONS: &[Spec] = &[
    with_letter("account", 'A', Value(Text)),
    long_only("acctg-freq", Value(Text)),
    with_letter("array", 'a', Value(Text)),
    long_only("autocomplete", Value(Text)),
    long_only("batch", Value(Text)),
    long_only("bb", Value(Text)),
    long_only("bbf", Value(Text)),
    with_letter("begin", 'b', Value(Moment)),
    with_letter("chdir", 'D', Value(Text)),
    long_only("cluster", Value(Text)),
    long_only("cluster-constraint", Value(Text)),
    with_letter("clusters", 'M', Value(Text)),
    long_only("comment", Value(Text)),
    long_only("consolidate-segments", Nothing),
    with_letter("constraint", 'C', Value(Text)),
    long_only("container", Value(Text)),
    long_only("container-id", Value(Text)),
    long_only("container-type", Value(Text)),
    long_only("context", Value(Text)),
    long_only("contiguous", Nothing),
    with_letter("core-spec", 'S', Value(Number)),
    long_only("cores-per-socket", Value(Count)),
    long_only("cpu-freq", Value(Text)),
    long_only("cpus-per-gpu", Value(Count)),
    with_letter("cpus-per-task", 'c', Value(Count)),
    long_only("deadline", Value(Moment)),
    long_only("delay-boot", Value(Time)),
    with_letter("dependency", 'd', Value(Text)),
    with_letter("distribution", 'm', Value(Distribution)),
    with_letter("error", 'e', Value(Text)),
    with_letter("exclude", 'x', Value(Text)),
    long_only(
        "exclusive",
        OptionalValue(Word(&[
            "",
            "user",
            "mcs",
            "topo",
            "allocation",
            "exclusive",
            "oversubscribe",
        ])),
    ),
    long_only("export", Value(Text)),
    long_only("export-file", Value(Text)),
    long_only("external", Nothing),
    long_only("extra", Value(Text)),
    with_letter("extra-node-info", 'B', Value(NodeLayout)),
    long_only("get-user-env", OptionalValue(UserEnvironment)),
    long_only("gid", Value(Text)),
    long_only("gpu-bind", Value(Text)),
    long_only("gpu-freq", Value(Text)),
    with_letter("gpus", 'G', Value(Text)),
    long_only("gpus-per-node", Value(Text)),
    long_only("gpus-per-socket", Value(Text)),
    long_only("gpus-per-task", Value(Text)),
    long_only("gres", Value(Text)),
    long_only("gres-flags", Value(GresFlags)),
    with_letter("help", 'h', Nothing),
    long_only(
        "hint",
        Value(Words(&["compute_bound", "memory_bound", "multithread", "nomultithread"])),
    ),
    with_letter("hold", 'H', Nothing),
    long_only("ignore-pbs", Nothing),
    with_letter("input", 'i', Value(Text)),
    with_letter("job-name", 'J', Value(Text)),
    long_only("kill-on-invalid-dep", Value(Word(&["yes", "no"]))),
    with_letter("licenses", 'L', Value(Text)),
    long_only("mail-type", Value(MailTypes)),
    long_only("mail-user", Value(Text)),
    long_only("mcs-label", Value(Text)),
    long_only("mem", Value(Memory)),
    long_only("mem-bind", Value(Text)),
    long_only("mem-per-cpu", Value(Memory)),
    long_only("mem-per-gpu", Value(Memory)),
    long_only("mem-update", Value(MemoryUpdate)),
    long_only("mincpus", Value(Count)),
    long_only("network", Value(Text)),
    long_only("nice", OptionalValue(Text)),
    with_letter("no-kill", 'k', OptionalValue(Word(&["", "off", "no", "set"]))),
    long_only("no-requeue", Nothing),
    with_letter("nodefile", 'F', Value(Text)),
    with_letter("nodelist", 'w', Value(Text)),
    with_letter("nodes", 'N', Value(Nodes)),
    with_letter("ntasks", 'n', Value(Count)),
    long_only("ntasks-per-core", Value(Count)),
    long_only("ntasks-per-gpu", Value(Count)),
    long_only("ntasks-per-node", Value(Count)),
    long_only("ntasks-per-socket", Value(Count)),
    long_only("ntasks-per-tres", Value(Count)),
    long_only("oom-kill-step", OptionalValue(UpTo(1))),
    long_only("open-mode", Value(OpenMode)),
    with_letter("output", 'o', Value(Text)),
    with_letter("overcommit", 'O', Nothing),
    with_letter("oversubscribe", 's', Nothing),
    long_only("parsable", Nothing),
    with_letter("partition", 'p', Value(Text)),
    long_only("power", Value(Text)),
    long_only("prefer", Value(Text)),
    long_only("priority", Value(Text)),
    long_only("profile", Value(Profile)),
    long_only("propagate", OptionalValue(Text)),
    with_letter("qos", 'q', Value(Text)),
    with_letter("quiet", 'Q', Nothing),
    long_only("reboot", Nothing),
    long_only("requeue", OptionalValue(Word(&["", "expedite"]))),
    long_only("reservation", Value(Text)),
    long_only("resources", Value(Text)),
    long_only("resv-ports", OptionalValue(Number)),
    long_only("segment", Value(UpTo(65_533))),
    long_only("signal", Value(Signal)),
    long_only("sockets-per-node", Value(Count)),
    long_only("spread-job", Nothing),
    long_only("spread-segments", Nothing),
    long_only("stepmgr", Nothing),
    long_only("switches", Value(Switches)),
    long_only("tasks-per-node", Value(Count)),
    long_only("test-only", Nothing),
    long_only("thread-spec", Value(Count)),
    long_only("threads-per-core", Value(Count)),
    with_letter("time", 't', Value(Time)),
    long_only("time-min", Value(Time)),
    long_only("tmp", Value(Memory)),
    long_only("tres-bind", Value(Text)),
    long_only("tres-per-task", Value(TresPerTask)),
    long_only("uid", Value(Text)),
    long_only("usage", Nothing),
    long_only("use-min-nodes", Nothing),
    with_letter("verbose", 'v', Nothing),
    with_letter("version", 'V', Nothing),
    with_letter("wait", 'W', Nothing),
    long_only("wait-all-nodes", Value(UpTo(1))),
    long_only("wckey", Value(Text)),
    long_only("wrap", Value(Text)),
];
