#!/usr/bin/env python3
"""Fuzzes the parsers with libFuzzer, starting from the tests' fixtures. Needs a C++ compiler.

An input that panics, overflows, hangs or eats memory is saved under target/fuzz/finds/. To see it
again: PARSER=NAME target/fuzz/*/debug/purser-fuzz FILE
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target/fuzz"
MAX_BYTES = 2048
# A file of these kinds cannot be read if it is cut short.
WHOLE = {"sacct-json", "rules", "coldfront", "workbook"}
# What cargo-fuzz passes without a sanitizer, which stable Rust lacks and safe Rust does not need.
INSTRUMENTS = (
    "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 "
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters "
    "-Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares"
)


def files(*patterns: str) -> list[bytes]:
    paths = [path for pattern in patterns for path in sorted((ROOT / "crates").glob(pattern))]
    return [path.read_bytes() for path in paths]


def recorded(name: str, field: str) -> list[bytes]:
    lines = files(f"explain/tests/fixtures/{name}")[0].splitlines()
    return [(json.loads(line)[field] or "").encode() for line in lines]


def with_one_job(export: bytes) -> bytes:
    jobs = json.loads(export)["jobs"]
    return json.dumps(json.loads(export) | {"jobs": jobs[:1]}, separators=(",", ":")).encode()


def seeds() -> dict[str, list[bytes]]:
    slurm = "slurm/tests/fixtures"
    variants = re.split(rb"=== .*\n", b"".join(files("explain/tests/fixtures/pastes/*")))
    return {
        "sacct": files(f"{slurm}/cases/sc-*", f"{slurm}/samples/sacct-*"),
        "sacct-json": [with_one_job(it) for it in files(f"{slurm}/2*/sacct*.json")],
        "sacctmgr": files(f"{slurm}/*/*sacctmgr*", f"{slurm}/live/sshare.txt"),
        "scontrol": files(f"{slurm}/live/scontrol-*", "sim/tests/runs/cores-1/settings.txt"),
        "squeue": files(f"{slurm}/live/squeue.txt", f"{slurm}/live/sacct-*"),
        "script": recorded("rejections.jsonl", "script") + [it for it in variants if b"#!" in it],
        "paste": recorded("cases.jsonl", "input") + recorded("rejections.jsonl", "command")
        + variants,
        "trace": [it[:400] for it in files("sim/tests/runs/gpus-1/jobs.csv")] + [
            b"; MaxProcs: 128\n1 0 5 90 100 -1 -1 100 600 -1 1 3 2 -1 1 1 -1 -1\n"
            b"2 10 0 30 64 -1 -1 64 60 -1 1 4 2 -1 1 1 -1 -1\n"
        ],
        "sheet": files("sheet/tests/fixtures/*.csv") + [
            b"Account;File system;Date;Used (TiB);Quota\r\nAstro;work;31.01.2030;1,5;2T\r\n",
            b"Project\tCPU hours\tGPU hours\tFrom\tTo\nbio\t1.2M\t5k\t3 Jan 2030\t47848\n",
            b'ada\n"Ben Ng" <ben@example.org>; cho@example.org\n',
        ],
        "policy": files("sim/presets/*.toml") + [b"bf_interval=300", b"priority.age=10"],
        "rules": files("../docs/examples/*.toml"),
        "coldfront": files("../fuzz/seeds/coldfront.json"),
        "citations": files("../fuzz/seeds/papers.*") + [b"https://doi.org/10.5555/a, 10.5555/b"],
        "workbook": files("sheet/tests/fixtures/*.ods", "sheet/tests/fixtures/*.xlsx"),
        "value": [
            b"1-02:30:00", b"1,234.5", b"cpu[01-04,7],gpu1", b"gpu:a100:2(S:0-1)", b"1.5G",
            b"billing=8,cpu=8,gres/gpu:a100=1,mem=16G,node=1",
        ],
    }


def build() -> Path:
    about = subprocess.run(["rustc", "-vV"], check=True, capture_output=True, text=True).stdout
    host = about.split("host: ")[1].split()[0]
    command = ["cargo", "build", "--quiet", "--features", "libfuzzer"]
    command += ["--target", host, "--target-dir", str(WORK)]
    environment = os.environ | {"RUSTFLAGS": INSTRUMENTS, "CARGO_PROFILE_DEV_OPT_LEVEL": "1"}
    subprocess.run(command, cwd=ROOT / "fuzz", env=environment, check=True)
    return WORK / host / "debug/purser-fuzz"


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(program: Path, parser: str, samples: list[bytes], seconds: int) -> bool:
    corpus, finds = WORK / "corpus" / parser, WORK / "finds"
    for folder in corpus, finds:
        folder.mkdir(parents=True, exist_ok=True)
    most = MAX_BYTES + (max(map(len, samples)) if parser in WHOLE else 0)
    for number, sample in enumerate(samples):
        (corpus / f"seed-{number}").write_bytes(sample[:most])
    command = [
        str(program), str(corpus), f"-max_total_time={seconds}", f"-max_len={most}",
        "-timeout=20", "-rss_limit_mb=1024", f"-dict={ROOT}/fuzz/words.dict",
        f"-artifact_prefix={finds}/{parser}-", "-print_final_stats=1", "-verbosity=0",
    ]
    before = cpu_seconds()
    run = subprocess.run(command, env=os.environ | {"PARSER": parser}, capture_output=True)
    log = run.stderr.decode(errors="replace")
    inputs = "".join(re.findall(r"number_of_executed_units: *(\d+)", log))
    print(f"{parser}: {inputs} inputs in {cpu_seconds() - before:.0f} s of CPU", flush=True)
    if run.returncode:
        finds_told = re.findall(r"panicked at .*\n.*|ERROR: .*|Test unit written .*", log)
        print(*finds_told or [log], sep="\n", flush=True)
    return run.returncode == 0


def main() -> int:
    samples = seeds()
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seconds", type=int, default=60, help="for each parser")
    arguments.add_argument("--only", nargs="+", choices=list(samples), default=list(samples))
    given = arguments.parse_args()
    program = build()
    return not all([fuzz(program, name, samples[name], given.seconds) for name in given.only])


if __name__ == "__main__":
    sys.exit(main())
