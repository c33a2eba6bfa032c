//! Explains the waiting reasons of `squeue` and `scontrol`. Those of limits are in `limits`.

use purser_domain::why::Cause::*;

use super::limits::Limit;
use super::{Entry, entry};
use crate::clue::Clue;
use crate::clue::Weight::*;
use crate::phrases::{Phrases, Searchable};

/// Reasons that are everyday words too, and so count only where a reason is expected.
pub const PLAIN_WORDS: [&str; 10] = [
    "Priority",
    "Resources",
    "Dependency",
    "Licenses",
    "Reservation",
    "Prolog",
    "Cleaning",
    "Constraints",
    "InactiveLimit",
    "None",
];

/// The reasons that the queue shows for a job that has just ended, with the rules that explain them.
const ENDINGS: [(&str, &str); 7] = [
    ("DeadLine", "deadline"),
    ("JobLaunchFailure", "launch-failed"),
    ("NonZeroExitCode", "program-error"),
    ("OutOfMemory", "out-of-memory"),
    ("RaisedSignal", "raised-signal"),
    ("SystemFailure", "launch-failed"),
    ("TimeLimit", "timeout"),
];

/// Explains a bare reason, as the queue gives it.
pub fn clue(reason: &str) -> Option<Clue> {
    static PHRASES: std::sync::LazyLock<Phrases<&Entry>> = std::sync::LazyLock::new(|| {
        Phrases::new(
            REASONS
                .iter()
                .flat_map(|entry| entry.phrases.iter().map(move |phrase| (*phrase, entry))),
        )
    });
    if let Some((_, rule)) =
        ENDINGS.iter().find(|ending| reason.split(':').next() == Some(ending.0))
    {
        return Some(super::named(rule));
    }
    if reason.contains("not in group permitted") {
        return Some(super::named("partition-group").never_starts());
    }
    Limit::named(reason).map(|limit| limit.clue(false)).or_else(|| {
        let found = PHRASES.find(&Searchable::new(reason));
        found
            .into_iter()
            .map(|hit| hit.0)
            .rev()
            .max_by_key(|entry| entry.weight)
            .map(|entry| entry.clue())
    })
}

/// Explains a reason in one sentence, for a list of jobs.
pub fn in_brief(reason: &str) -> Option<String> {
    let message = clue(reason)?.finding.message;
    Some(message.split_inclusive(". ").next()?.trim_end().replace('`', ""))
}

#[rustfmt::skip]
pub static REASONS: &[Entry] = &[
    // It starts by itself.
    entry("resources", WaitingTurn, Vague,
        &["Resources"],
        "The job is next in line, and waits for running jobs to make room.",
        "Wait. A shorter `--time` or fewer nodes would let it fit a gap sooner.",
    ),
    entry("priority", WaitingTurn, Vague,
        &["Priority"],
        "Jobs of higher priority are ahead of it.",
        "Wait. A shorter `--time` or fewer nodes would let it fit a gap sooner.",
    ),
    entry("dependency", WaitingTurn, Vague,
        &["Dependency"],
        "The job waits for another one, as its `--dependency` asks.",
        "Wait for that job, or drop the dependency with `scontrol update JobId=JOB \
        Dependency=`.",
    ),
    entry("begin-time", WaitingTurn, Likely,
        &["BeginTime"],
        "The job may not start yet. It was given `--begin`, or was requeued a moment ago.",
        "Wait, or let it start with `scontrol update JobId=JOB StartTime=now`.",
    ),
    entry("licenses", WaitingTurn, Likely,
        &["Licenses"],
        "The licences that it needs are in use.",
        "Wait for the jobs that hold them.",
    ),
    entry("reservation", WaitingTurn, Likely,
        &["Reservation"],
        "Its reservation has not begun, or is full.",
        "Wait, or submit it without `--reservation`.",
    ),
    entry("being-prepared", WaitingTurn, Vague,
        &["None", "Prolog", "Cleaning", "SchedDefer", "FedJobLock", "BurstBufferResources",
          "BurstBufferStageIn"],
        "The scheduler has not looked at the job yet, or is preparing what it needs.",
        "Look again in a few minutes.",
    ),
    entry("mpi-ports", WaitingTurn, Likely,
        &["MpiPortsBusy"],
        "The network ports that it reserves for MPI are taken by other jobs on its nodes.",
        "Wait for those jobs, or ask for fewer ports with `--resv-ports`.",
    ),
    entry("imex-channels", WaitingTurn, Likely,
        &["NvidiaImexChannels"],
        "Every IMEX channel is in use, and the job needs one for its GPUs to share memory across \
        nodes.",
        "Wait for a job that holds one. With `--network=unique-channel-per-segment` it needs one \
        for each segment.",
    ),
    entry("powered-up-nodes", WaitingTurn, Likely,
        &["MaxPoweredUpNodes"],
        "The job needs nodes that are switched off, and the centre allows no more to be on at once.",
        "Wait for nodes to come free, or ask for fewer.",
    ),
    entry("power-cap", WaitingTurn, Likely,
        &["PowerNotAvail", "PowerReserved"],
        "The job would draw more electric power than the centre's cap leaves at present.",
        "Wait for running jobs to end, or ask for fewer nodes.",
    ),
    entry("newer-reason", WaitingTurn, Vague,
        // 24.11 misspells it.
        &["InvalidReason", "InvaildReason"],
        "The controller gives a reason that this release of Slurm's commands has no name for.",
        "Ask the help desk if the job does not start.",
    ),
    entry("array-throttle", RunningLimit, Clear,
        &["JobArrayTaskLimit"],
        "Its array runs as many tasks at once as its own `%` limit allows.",
        "Wait, or raise the limit with `scontrol update JobId=JOB ArrayTaskThrottle=N`.",
    ),
    entry("unnamed-limit", RunningLimit, Likely,
        &["AssociationJobLimit", "AssociationResourceLimit", "QOSJobLimit", "QOSResourceLimit",
          "AccountingPolicy"],
        "A limit of its account or QOS on what may run at once is reached.",
        "Wait for running jobs to end. `sacctmgr show qos` and `sacctmgr show assoc` list the \
        limits.",
    ),
    entry("maintenance", Maintenance, Certain,
        &["Reserved for maintenance", "ReqNodeNotAvail, Reserved"],
        "With its time limit, the job would still be running when a maintenance begins.",
        "Shorten `--time` so that it ends before then (`scontrol show reservation` says when), \
        or leave it to start afterwards.",
    ).explaining(&[NodesUnavailable]),
    entry("nodes-unavailable", NodesUnavailable, Clear,
        &["ReqNodeNotAvail", "UnavailableNodes", 
          "FrontEndDown", "BlockMaxError", "BlockFreeAction",
          "NodeDown"],
        "Nodes that the job needs are down, drained or reserved.",
        "Wait for them (`sinfo -R` says why they are out), or use other nodes or another \
        partition.",
    ).only_waits(),
    entry("nodes-down-or-taken", NodesUnavailable, Clear,
        &["Nodes required for job are DOWN"],
        "Nodes that the job needs are out of service, or are kept for jobs of another partition. \
        The second is ordinary queueing.",
        "Wait. `sinfo -R` shows whether any are out of service, and why.",
    ).only_waits(),
    entry("partition-down", NodesUnavailable, Clear,
        &["PartitionDown", "PartitionInactive"],
        "Its partition is out of service, and starts no jobs.",
        "Wait, or move it with `scontrol update JobId=JOB Partition=NAME`.",
    ).only_waits(),
    // Somebody has to release it.
    entry("held-by-user", JobHeld, Clear,
        &["JobHeldUser"],
        "The job is held, by `--hold` or `scontrol hold`.",
        "Release it with `scontrol release JOB`.",
    ),
    entry("requeued-and-held", JobHeld, Clear,
        &["job requeued in held state"],
        "The job has run, and was put back in the queue and held. Slurm does that after a failure \
        under `--requeue=expedite`, for exit codes that the centre chooses, and on `scontrol \
        requeuehold`.",
        "See why it ended in its output, and release it with `scontrol release JOB`.",
    ),
    entry("held-by-admin", JobHeld, Clear,
        &["JobHeldAdmin"],
        "The centre has held the job.",
        "Ask the help desk why. Only they can release it.",
    ),
    entry("launch-failed-held", LaunchFailed, Certain,
        &["launch failed requeued held", "launch failed requeued", "user env retrieval failed",
          "JobHoldMaxRequeue", "launch failure limit exceeded", "BurstBufferOperation"],
        "Slurm could not start the job on a node, and has requeued and held it.",
        "Release it with `scontrol release JOB`. If it is held again, tell the help desk: a node \
        is probably faulty.",
    ).explaining(&[JobHeld]),
    // Waiting does not help.
    entry("dependency-failed", DependencyUnsatisfiable, Certain,
        &["DependencyNeverSatisfied", "DependencyNeverSatisfie", "DependencyNeverSatis",
          "DependencyNeverSat", "DependencyNever"],
        "The job that it depends on did not end as required.",
        "Cancel it, fix and rerun the other job, and submit it again with the new id.",
    ).never_starts(),
    entry("partition-time", TimeOverLimit, Certain,
        &["PartitionTimeLimit"],
        "Its time limit is above the partition's maximum. `--time=0` means unlimited.",
        "Lower it with `scontrol update JobId=JOB TimeLimit=…`, within what `sinfo -o \"%P %l\"` \
        shows, or use another partition.",
    ).never_starts(),
    entry("unnamed-time-limit", TimeOverLimit, Clear,
        &["QOSTimeLimit", "AssociationTimeLimit"],
        "Its time limit is above what its QOS or account allows.",
        "Ask for less time, or use another QOS.",
    ),
    entry("partition-nodes", JobSizeLimit, Certain,
        &["PartitionNodeLimit"],
        "It asks for more nodes than the partition has or allows one job, or for fewer than its \
        minimum.",
        "Compare `--nodes` with `scontrol show partition`, and submit it again.",
    ).never_starts(),
    entry("partition-memory", JobSizeLimit, Certain,
        &["MaxMemPerLimit"],
        "It asks for more memory for each CPU or node than the partition allows.",
        "Lower the memory, or use a partition with larger nodes.",
    ).never_starts(),
    entry("bad-constraints", UnsatisfiableRequest, Certain,
        &["BadConstraints", "PartitionConfig", "Constraints"],
        "No nodes of its partition match what it asks for.",
        "Compare the request with `sinfo -o \"%P %c %m %G %f\"`, and submit it again.",
    ).never_starts(),
    entry("account-not-allowed", InvalidAccount, Certain,
        &["InvalidAccount", "AccountNotAllowed", "account not permitted to use this partition"],
        "Its account no longer exists, or may not use this partition.",
        "Change it with `scontrol update JobId=JOB Account=NAME`, or use another partition.",
    ).never_starts(),
    entry("qos-not-allowed", InvalidQos, Certain,
        &["InvalidQOS", "QOSNotAllowed", "QOS not permitted to use this partition"],
        "Its QOS no longer exists, or is not allowed in this partition.",
        "Change it with `scontrol update JobId=JOB QOS=NAME`, or use another partition.",
    ).never_starts(),
    entry("reservation-gone", InvalidReservation, Certain,
        &["ReservationDeleted", "ReservationInvalid", "Reservation * was deleted",
          "Reservation * is invalid"],
        "Its reservation has been deleted, or cannot be used.",
        "Submit it again without `--reservation`.",
    ).never_starts(),
    entry("over-usage-threshold", AllocationExhausted, Certain,
        &["QOSUsageThreshold"],
        "Its account has used more than this QOS allows.",
        "Use another QOS, or wait for past usage to decay.",
    ),
    // It has ended.
    entry("inactive", Cancelled, Likely,
        &["InactiveLimit"],
        "Slurm ended the job because its `srun` or `salloc` stopped answering.",
        "Keep that terminal connected, for instance inside `tmux`, or submit with `sbatch`.",
    ),
    entry("raised-signal", ProgramCrash, Vague,
        &[],
        "A signal ended the job's script.",
        "Read the end of its output. `sacct -j JOB -o ExitCode` shows the signal after the colon.",
    ),
];
