#!/usr/bin/env python3
"""Submit a seeded mix of sleep jobs to an idle test cluster, and record when Slurm starts them.

The folder that this writes can be replayed by `purser simulate FOLDER/jobs.csv --policy slurm`.
Run it as root. The partition's nodes must be alike.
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
from typing import Any

Machine = dict[str, int]
Row = dict[str, Any]


def output(*command: str, user: str | None = None, cwd: str | None = None) -> str:
    environment = dict(os.environ, SLURM_TIME_FORMAT="%s")
    return subprocess.check_output(command, text=True, env=environment, user=user, cwd=cwd)


def hardware(partition: str) -> Machine:
    nodes = output("sinfo", "-hN", "-p", partition, "-o", "%c %m %G").splitlines()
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
    is_hungry = kind == "part" and dice.random() < 0.2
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


def sbatch(job: Row, partition: str, folder: str) -> int:
    flags = [f"-p{partition}", f"-A{job['account']}", f"-q{job['qos']}", f"-n{job['cpus']}",
             f"-t{job['limit_s'] // 60}", f"--mem-per-cpu={job['memory_mib'] // job['cpus']}"]
    if job["nodes"]:
        flags.append(f"-N{job['nodes']}")
    if job["gpus"]:
        flags.append(f"--gres=gpu:{job['gpus'] // job['nodes']}")
    script = f"date +%s.%N; sleep {job['runtime_s']}; date +%s.%N"
    command = ["sbatch", "--parsable", "-o%j.out", *flags, "--wrap", script]
    return int(output(*command, user=job["user"], cwd=folder))


def write_table(path: Path, rows: list[Row]) -> None:
    with path.open("w") as file:
        table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


def settings() -> str:
    config = output("scontrol", "show", "config").splitlines()
    kept = [line for line in config if re.match("Pr(iority|eempt)|Sched|Select|SLURM_V", line)]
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
    arguments = parser.parse_args()

    machine = hardware(arguments.partition)
    owners = [owner.split(":") for owner in arguments.owners]
    jobs = draw_jobs(random.Random(arguments.seed), machine, owners, arguments.seconds)
    results: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o1777)
        began = math.ceil(time.time())
        for job in jobs:
            time.sleep(max(0, began + job["submit_offset_s"] - time.time()))
            job["job_id"] = sbatch(job, arguments.partition, scratch)
            results.append({"job_id": job["job_id"], "submit_s": round(time.time() - began, 2)})
        while output("squeue", "-h", "-p", arguments.partition):
            time.sleep(3)
        for result in results:
            times = Path(scratch, f"{result['job_id']}.out").read_text().split()[-2:]
            result["script_start_s"], result["script_end_s"] = (
                round(float(it) - began, 2) for it in times)

    waits = [it["script_start_s"] - it["submit_s"] for it in results]
    summary = machine | {
        "seed": arguments.seed,
        "jobs": len(jobs),
        "makespan_s": max(it["script_end_s"] for it in results),
        "mean_wait_s": round(sum(waits) / len(waits), 1),
    }
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write_table(arguments.folder / "jobs.csv", jobs)
    write_table(arguments.folder / "slurm-result.csv", results)
    (arguments.folder / "settings.txt").write_text(settings())
    (arguments.folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")


if __name__ == "__main__":
    main()
