#!/usr/bin/env bash
# Runs the manual's commands and failing claims outside the checkout, on the tutorial's service. It
# needs gdb, and micromamba for the servers.
source "$(dirname "$0")/blocks.sh"
export CARGO_INSTALL_ROOT=$PWD PATH=$PWD/bin:$PATH

# The README, on a service that knows nothing of Seedbed.
cargo new --quiet guestbook && cd guestbook
cargo add --quiet tokio --features full
block tutorial#the-service-and-its-claim:2 | sed '/^#\[cfg(test)\]/,$d' >src/main.rs
run README#from-your-service-to-a-verdict:1 0
shows README#from-your-service-to-a-verdict:2
profile_lines=$(block speed#debug-builds:1)
! grep -vxFf Cargo.toml <<<"$profile_lines" || fail 'init did not add those profile lines'

# Runs `cargo test` on standard input, as the source of a package with that name.
test_as() {
    mkdir -p "../$1/src"
    cat >"../$1/src/main.rs"
    sed "s/guestbook/$1/" Cargo.toml >"../$1/Cargo.toml"
    cp Cargo.lock "../$1"
    (cd "../$1" && "${@:2}" cargo test) >"$scratch/output" 2>&1 || true
}
block README#from-your-service-to-a-verdict:3 | test_as log
shows README#from-your-service-to-a-verdict:4
block races#races-between-threads:1 | test_as counter
shows races#races-between-threads:2
says 'hold thread'
{ block programs#any-executable-as-a-node:1 && block programs#preparing-a-disk-once:1; } | test_as servers "$root/examples/servers.sh"
says 'test result: ok. 2 passed'

# A failure. gdb needs the lines that the other builds do without.
rm -r tests
printf '[profile.dev.package.guestbook]\ndebug = "line-tables-only"\n' >>Cargo.toml
block tutorial#the-service-and-its-claim:2 >src/main.rs
run tutorial#find-the-bug:1 101
REPRO=$(ls seedbed-regressions/*.json)
TEST=$(cargo test --no-run 2>&1 | sed -n 's/.*Executable.*(\(.*\))/\1/p')
run failures#more-logging:1 101 1
says 'replayed .* exactly'
run failures#under-gdb:1 0
says 'hit Breakpoint 1'
run sweeps#findings:1 1 '[01]' '[01]' 1
says 'Without step 2'

# A pass, and sweeps. The merge has one shard of sixteen, and so is undecided.
cp "$root/sim/cli/tests/samples/v1/history.edn" .
cargo seedbed sweep --seeds 0..4 --out sweep >"$scratch/output" 2>&1 || [[ $? == 1 ]]
run report#the-report:1 '[013]' 1 1
ls so-far.html failure.html witness.html >/dev/null
rm -r seedbed-regressions sweep
add_the_sync
run tutorial#find-the-bug:1 0
shows verdicts#the-evidence-of-a-pass:1
run sweeps#sweeps:1 0
rm -r sweep
run sweeps#many-machines:1 0 '[03]' 3
says 'missing'

cat >transactions.json <<'JSON'
[{"process": 0, "type": "ok", "value": [["append", "x", 1]]}, {"process": 0, "type": "ok", "value": [["r", "x", [1]]]}]
JSON
printf 'INFO jepsen.util - 0 %s\n' ':invoke :add 1' ':ok :add 1' ':invoke :read nil' ':ok :read 1' | gzip >jepsen.log.gz
run history-files#history-files:1 1 0 0
echo "manual: every block works"
