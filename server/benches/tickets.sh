#!/bin/bash
# Times the queue and the search among 100,000 tickets, through HTTP. Run it after
# `./dev build`, or name another binary.
set -euo pipefail

purser=${1:-target/release/purser}
data=$(mktemp -d)
DATABASE_URL='' "$purser" demo --paused --data "$data" --listen 127.0.0.1:0 >"$data/log" &
server=$!
trap 'kill $server; wait $server || true; rm -rf "$data"' EXIT
until url=$(grep -o -m1 'http://127.0.0.1:[0-9]*' "$data/log"); do
    kill -0 $server
    sleep 1
done
sql() { psql -qAt -v ON_ERROR_STOP=1 -h "$data/postgres" -U purser postgres "$@"; }
sql -o /dev/null -f "$(dirname "$0")/tickets.sql"

# Nanoseconds of CPU so far, for each of the server's threads and of its database connections.
cpu() {
    local pid task
    for pid in $server $(sql -c "select pid from pg_stat_activity
            where backend_type = 'client backend' and pid <> pg_backend_pid()"); do
        for task in /proc/"$pid"/task/*; do
            echo "$task $(cut -d ' ' -f 1 "$task/schedstat" 2>/dev/null)"
        done
    done
}

measure() {
    local user=$1 path=$2 times spent
    curl -fs -o /dev/null -c "$data/cookies" -H "origin: $url" -d "user=$user" "$url/demo/sign-in"
    cpu >"$data/before"
    mapfile -t times < <(for _ in {1..21}; do
        curl -fs -o "$data/page" -b "$data/cookies" -w '%{time_total}\n' "$url$path"
    done | sort -n | awk '{ printf "%.0f\n", $1 * 1000 }')
    spent=$(cpu | awk 'NR == FNR { was[$1] = $2; next } $2 { sum += $2 - was[$1] }
        END { printf "%.0f", sum / 21e6 }' "$data/before" -)
    ((${#times[@]} == 21))
    printf '%-6s %-36s %2d rows, median %3d ms, 90%% %3d ms, CPU %3d ms\n' "$user" "$path" \
        "$(grep -o 'class="subject"' "$data/page" | wc -l)" "${times[10]}" "${times[18]}" "$spent"
}

for view in open unassigned mine waiting overdue resolved all; do
    measure robin "/tickets?view=$view"
done
for words in w1 w300 w1500 w5000 w20000 nowhere w200+w300 w200+or+w9000 w300+-w2 54321; do
    measure robin "/tickets?q=$words"
done
for phrase in w3+w5 w12+w15 w40+w50 w2+w3+w4+w5; do
    measure robin "/tickets?q=%22$phrase%22"
done
measure robin "/search?q=w300"
measure otter /tickets
measure otter "/tickets?q=w300"
