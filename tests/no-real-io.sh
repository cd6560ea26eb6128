#!/usr/bin/env bash
# Shows with strace that the examples' claims make no real bind, connect or sync.
#
# As a control, the same trace of the tests that start the real programs must show such calls.
set -euo pipefail
cd "$(dirname "$0")/.."

calls=bind,connect,listen,fsync,fdatasync,sync_file_range,msync,sync,syncfs
trace=$(mktemp)
trap 'rm -f "$trace"' EXIT

# Runs `cargo test` with these arguments under strace, and prints the calls that reached Linux.
real_calls() {
    local runner="['strace', '-f', '-qq', '-A', '-o', '$trace', '--signal=none', '--trace=$calls']"
    : >"$trace"
    cargo test --quiet --config "target.'cfg(all())'.runner = $runner" "$@" >&2
    cat "$trace"
}

examples=(-p chat -p http-cluster -p redb-crash)
escaped=$(real_calls "${examples[@]}" --bins)
if [[ -n $escaped ]]; then
    printf 'These calls of a claim reached Linux:\n%s\n' "$escaped" >&2
    exit 1
fi

control=$(real_calls "${examples[@]}" --test real_program)
for call in bind connect fsync; do
    if ! grep -q " $call(" <<<"$control"; then
        echo "strace saw no $call from the real programs, so its silence shows nothing" >&2
        exit 1
    fi
done
echo "The claims made no real call; the real programs made $(grep -c '(' <<<"$control")."
