#!/usr/bin/env bash
# The CPU time of `purser simulate` on an unpacked SWF trace, against that of unpacking it, and on
# ten copies of the trace one after the other.
set -euo pipefail
(($# >= 2)) || { echo "Usage: $0 PURSER TRACE.swf.gz [POLICY...]" >&2; exit 2; }
purser=$1 packed=$2
shift 2
(($#)) || set -- easy slurm

readonly ROUNDS=${ROUNDS:-9}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
gzip -dc "$packed" >"$scratch/1.swf"

# Each copy begins when the last job of the one before has come.
awk 'BEGIN { CONVFMT = "%.0f" }
  /^;/ { print; next }
  NF { jobs[++count] = $0; if ($1 > ids) ids = $1; if ($2 > last) last = $2; if (count == 1) first = $2 }
  END {
    for (copy = 0; copy < 10; copy++) for (job = 1; job <= count; job++) {
      $0 = jobs[job]; $1 = ($1 + copy * ids) ""; $2 = ($2 + copy * (last - first + 1)) ""; print
    }
  }' "$scratch/1.swf" >"$scratch/10.swf"

# measure NAME COMMAND...: add the command's user and system time to NAME's list.
measure() {
  local TIMEFORMAT='%3U %3S'
  { time "${@:2}" >/dev/null 2>&1; } 2>>"$scratch/$1.times"
}

median() {
  awk '{ print $1 + $2 }' "$scratch/$1.times" | sort -n | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}

for policy in "$@"; do
  jobs=$("$purser" simulate "$scratch/1.swf" --policy "$policy" --json 2>/dev/null | sed -E 's/.*"jobs":([0-9]+).*/\1/')
  rm -f "$scratch"/*.times
  # In turns, so that other load on the machine weighs on all alike.
  for ((round = 0; round < ROUNDS; round++)); do
    measure gzip gzip -dc "$packed"
    measure once "$purser" simulate "$scratch/1.swf" --policy "$policy"
    measure csv "$purser" simulate "$scratch/1.swf" --policy "$policy" --out "$scratch/starts.csv"
    ((round % 3)) || measure ten "$purser" simulate "$scratch/10.swf" --policy "$policy"
  done
  awk -v policy="$policy" -v jobs="$jobs" -v gzip="$(median gzip)" -v once="$(median once)" \
    -v csv="$(median csv)" -v ten="$(median ten)" 'BEGIN {
      printf "%s: %d jobs in %.3f s, or %d a CPU second\n", policy, jobs, once, jobs / once
      printf "  %.2f times gzip -dc (%.3f s), and %.2f times with --out\n", once / gzip, gzip, csv / gzip
      printf "  ten times the jobs take %.1f times as long\n", ten / once
    }'
done
