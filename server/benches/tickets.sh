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
psql -q -o /dev/null -v ON_ERROR_STOP=1 -h "$data/postgres" -U purser postgres -f "$(dirname "$0")/tickets.sql"

measure() {
    local user=$1 path=$2 times
    curl -fs -o /dev/null -c "$data/cookies" -H "origin: $url" -d "user=$user" "$url/demo/sign-in"
    mapfile -t times < <(for _ in {1..21}; do
        curl -fs -o "$data/page" -b "$data/cookies" -w '%{time_total}\n' "$url$path"
    done | sort -n | awk '{ printf "%.0f\n", $1 * 1000 }')
    grep -q '<h1' "$data/page"
    printf '%-6s %-36s %2d rows, median %3d ms, 90%% %3d ms\n' "$user" "$path" \
        "$(grep -o 'class="subject"' "$data/page" | wc -l)" "${times[10]}" "${times[18]}"
}

for view in open unassigned mine waiting overdue resolved all; do
    measure robin "/tickets?view=$view"
done
for words in w1 w300 w1500 w5000 w20000 nowhere w200+w300 %22w3+w5%22 %22w40+w50%22 54321; do
    measure robin "/tickets?q=$words"
done
measure otter /tickets
measure otter "/tickets?q=w300"
