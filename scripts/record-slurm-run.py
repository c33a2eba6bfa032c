#!/usr/bin/env python3
"""Submit a seeded mix of sleep jobs to an idle test cluster, and record when Slurm starts them.

The folder that this writes can be replayed by `purser simulate FOLDER/jobs.csv --policy slurm`.
Run it as root. The partition's nodes must be alike. It erases the accounts' fair-share usage.
"""

import argparse
import csv
import json
import math
import os
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import Any

Machine = dict[str, int]
Row = dict[str, Any]

RESERVATION = "recorded"
KEPT_SETTINGS = r"Epilog\b|Pr(iority|eempt)|Sched|Select|SLURM_V"


def output(*command: str, user: str | None = None, cwd: str | None = None) -> str:
    environment = dict(os.environ, SLURM_TIME_FORMAT="%s")
    return subprocess.check_output(command, text=True, env=environment, user=user, cwd=cwd)


def node_facts(partition: str, fields: str) -> list[str]:
    return output("sinfo", "-hN", "-p", partition, "-o", fields).splitlines()


def hardware(partition: str) -> Machine:
    nodes = node_facts(partition, "%c %m %G")
    cores, memory, gres = nodes[0].split()
    gpus = re.search(r"gpu:(?:\w+:)?(\d+)", gres)
    return {
        "nodes": len(nodes),
        "cpus_per_node": int(cores),
        "memory_mib_per_node": int(memory),
        "gpus_per_node": int(gpus[1]) if gpus else 0,
    }


def draw_shape(dice: random.Random, machine: Machine) -> Row:
    """Part of a node, whole nodes, or cores wherever they are free (no node count)."""
    cores, gpus = machine["cpus_per_node"], machine["gpus_per_node"]
    kind = dice.choices(["part", "whole", "anywhere"], [6, 2, 0 if gpus else 2])[0]
    if kind == "whole":
        nodes = dice.randint(1, max(1, machine["nodes"] // 2))
        shape = {"nodes": nodes, "cpus": nodes * cores, "gpus": nodes * gpus}
    elif kind == "anywhere":
        shape = {"nodes": 0, "cpus": dice.randint(2, 2 * cores), "gpus": 0}
    else:
        cpus = max(1, cores // dice.choice([2, 2, 4, 4, 8, 16]))
        shape = {"nodes": 1, "cpus": cpus, "gpus": dice.randint(1, gpus // 2) if gpus else 0}
    fair_memory = machine["memory_mib_per_node"] // cores
    is_hungry = kind == "part" and dice.random() < 0.2 and cores > 1
    memory_per_cpu = 2 * fair_memory if is_hungry else fair_memory // 2
    return shape | {"memory_mib": shape["cpus"] * memory_per_cpu}


def draw_jobs(
    dice: random.Random, machine: Machine, owners: list[list[str]], seconds: int
) -> list[Row]:
    """A third more work than the machine can do while the jobs arrive."""
    scarce = "gpus" if machine["gpus_per_node"] else "cpus"
    wanted = 4 / 3 * seconds * machine["nodes"] * machine[f"{scarce}_per_node"]
    jobs: list[Row] = []
    while sum(job[scarce] * job["runtime_s"] for job in jobs) < wanted:
        runtime = round(6 * 12 ** dice.random(), 2)
        user, account, *qos = dice.choice(owners)
        jobs.append(draw_shape(dice, machine) | {
            "submit_offset_s": round(seconds * dice.random(), 2),
            "runtime_s": runtime,
            "limit_s": 60 * math.ceil((runtime + 5) * dice.choice([1, 1, 2, 3, 8]) / 60),
            "user": user,
            "account": account,
            "qos": qos[0] if dice.random() < 0.7 else dice.choice(qos),
        })
    return sorted(jobs, key=lambda job: float(job["submit_offset_s"]))


def plan_reservation(machine: Machine, seconds: int) -> Row:
    """The first quarter of the nodes, for the second half of the time in which jobs arrive."""
    return {"nodes": max(1, machine["nodes"] // 4), "start_s": seconds // 2, "end_s": seconds}


def assign_to_reservation(jobs: list[Row], reservation: Row) -> None:
    """So few that all end in time even one by one: Slurm holds those that are left for ever."""
    left = reservation["end_s"] - reservation["start_s"] - 60
    for job in jobs:
        is_early = job["submit_offset_s"] < reservation["start_s"]
        job["reserved"] = int(is_early and job["nodes"] == 1 and job["runtime_s"] < left)
        left -= job["reserved"] * (job["runtime_s"] + 2)


def reserve(reservation: Row, partition: str, users: set[str], began: int) -> None:
    start, end = (time.strftime("%FT%T", time.localtime(began + reservation[key]))
                  for key in ("start_s", "end_s"))
    nodes = ",".join(node_facts(partition, "%N")[:reservation["nodes"]])
    output("scontrol", "create", "reservation", f"Reservation={RESERVATION}", f"Nodes={nodes}",
           f"StartTime={start}", f"EndTime={end}", f"Users={','.join(users)}")


def sbatch(job: Row, partition: str, folder: str) -> int:
    flags = [f"-p{partition}", f"-A{job['account']}", f"-q{job['qos']}", f"-n{job['cpus']}",
             f"-t{job['limit_s'] // 60}", f"--mem-per-cpu={job['memory_mib'] // job['cpus']}"]
    if job["nodes"]:
        flags.append(f"-N{job['nodes']}")
    if job["gpus"]:
        flags.append(f"--gres=gpu:{job['gpus'] // job['nodes']}")
    if job.get("reserved"):
        flags.append(f"--reservation={RESERVATION}")
    script = f"date +%s.%N; sleep {job['runtime_s']}; date +%s.%N"
    command = ["sbatch", "--parsable", "-o%j.out", *flags, "--wrap", script]
    return int(output(*command, user=job["user"], cwd=folder))


def decisions(job_ids: list[int], began: int) -> list[Row]:
    """When, where and by which pass Slurm started each job, to find where a replay parts."""
    table = output("sacct", "-nPX", "-j", ",".join(map(str, job_ids)),
                   "-o", "JobIDRaw,Start,NodeList,Flags")
    rows = {int(line.split("|")[0]): line.split("|")[1:] for line in table.splitlines()}
    return [{"start_s": int(start) - began, "nodes": nodes, "backfilled": int("Backfill" in flags)}
            for start, nodes, flags in (rows[job_id] for job_id in job_ids)]


def run(jobs: list[Row], partition: str, began: int) -> list[Row]:
    results: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o1777)
        for job in jobs:
            time.sleep(max(0, began + job["submit_offset_s"] - time.time()))
            job_id = sbatch(job, partition, scratch)
            results.append({"job_id": job_id, "submit_s": round(time.time() - began, 2)})
        while output("squeue", "-h", "-p", partition):
            time.sleep(3)
        for result in results:
            times = Path(scratch, f"{result['job_id']}.out").read_text().split()[-2:]
            result["script_start_s"], result["script_end_s"] = (
                round(float(it) - began, 2) for it in times)
    decided = decisions([result["job_id"] for result in results], began)
    return [result | decision for result, decision in zip(results, decided)]


def record(jobs: list[Row], partition: str, reservation: Row | None) -> list[Row]:
    accounts = ",".join({job["account"] for job in jobs})
    output("sacctmgr", "-i", "modify", "account", accounts, "set", "RawUsage=0")
    # Otherwise Slurm keeps the old fair-share factors for a while. It also restarts Slurm's
    # timers, and the pause lets each repeat meet them at another point.
    output("scontrol", "reconfigure")
    time.sleep(random.uniform(5, 65))
    began = math.ceil(time.time()) + 1
    if reservation:
        reserve(reservation, partition, {job["user"] for job in jobs}, began)
    try:
        return run(jobs, partition, began)
    finally:
        if f"={RESERVATION} " in output("scontrol", "show", "reservation"):
            output("scontrol", "delete", f"Reservation={RESERVATION}")


def outcome(results: list[Row]) -> Row:
    waits = (it["script_start_s"] - it["submit_s"] for it in results)
    return {
        "makespan_s": max(it["script_end_s"] for it in results),
        "mean_wait_s": round(mean(waits), 1),
    }


def write_table(path: Path, rows: list[Row]) -> None:
    with path.open("w") as file:
        table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


def settings() -> str:
    config = output("scontrol", "show", "config").splitlines()
    kept = [line for line in config if re.match(KEPT_SETTINGS, line)]
    qos = output("sacctmgr", "-P", "show", "qos", "format=Name,Priority")
    shares = output("sacctmgr", "-P", "show", "assoc", "format=Account,User,Share,GrpTRES")
    return "\n".join(kept) + f"\n\n{qos}\n{shares}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("owners", nargs="+", metavar="USER:ACCOUNT:QOS[:QOS...]")
    parser.add_argument("--partition", required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=300, help="for how long jobs arrive")
    parser.add_argument("--reservation", action="store_true", help="reserve some nodes midway")
    parser.add_argument("--repeat", type=int, default=1, help="how often to run the same jobs")
    arguments = parser.parse_args()

    machine = hardware(arguments.partition)
    owners = [owner.split(":") for owner in arguments.owners]
    jobs = draw_jobs(random.Random(arguments.seed), machine, owners, arguments.seconds)
    reservation = plan_reservation(machine, arguments.seconds) if arguments.reservation else None
    if reservation:
        assign_to_reservation(jobs, reservation)
    runs = [record(jobs, arguments.partition, reservation) for _ in range(arguments.repeat)]

    repeats = [outcome(results) for results in runs]
    summary: Row = machine | {"reservation": reservation, "seed": arguments.seed, "jobs": len(jobs)}
    summary |= {key: round(mean(it[key] for it in repeats), 1) for key in repeats[0]}
    summary["repeats"] = repeats
    jobs = [job | {"job_id": result["job_id"]} for job, result in zip(jobs, runs[0])]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write_table(arguments.folder / "jobs.csv", jobs)
    write_table(arguments.folder / "slurm-result.csv", [row for results in runs for row in results])
    (arguments.folder / "settings.txt").write_text(settings())
    (arguments.folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")


if __name__ == "__main__":
    main()
