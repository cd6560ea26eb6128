#!/usr/bin/env bash
# From `cargo new` to a service under kills, with no edit to src/: axum and SQLite, on each
# allocator that is named, or else on all. It needs make and a C++ compiler.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cargo build --quiet --manifest-path "$root/Cargo.toml" -p cargo-seedbed
PATH=${CARGO_TARGET_DIR:-$root/target}/debug:$PATH
export CARGO_TARGET_DIR=$root/target/new-service

# The claim must end with that status, and say those words.
expect() {
    local status=0
    cargo test --quiet --test seedbed_claims >"$scratch/output" 2>&1 || status=$?
    if [[ $status != "$1" ]] || ! grep -- "$2" "$scratch/output" || grep 'not controlled' "$scratch/output"; then
        cat "$scratch/output"
        echo "new-service: expected status $1 and: $2"
        exit 1
    fi >&2
}

write_main() {
    cat >src/main.rs <<RUST
//! Counts visits.

#[global_allocator]
static ALLOCATOR: $1 = $1;

fn open() -> rusqlite::Connection {
    rusqlite::Connection::open("visits.db").unwrap()
}

async fn visit() -> String {
    let store = open();
    store.execute("INSERT INTO visits DEFAULT VALUES", []).unwrap();
    store.last_insert_rowid().to_string()
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    open().execute("CREATE TABLE $2 visits (id INTEGER PRIMARY KEY)", []).unwrap();
    let routes = axum::Router::new().route("/", axum::routing::post(visit));
    axum::serve(tokio::net::TcpListener::bind("0.0.0.0:3000").await?, routes).await
}
RUST
}

for allocator in ${*:-mimalloc mimalloc-override jemalloc jemalloc-unprefixed snmalloc}; do
    case $allocator in
        mimalloc) crate=mimalloc type=mimalloc::MiMalloc ;;
        mimalloc-override) crate='mimalloc -F override' type=mimalloc::MiMalloc ;;
        jemalloc) crate=tikv-jemallocator type=tikv_jemallocator::Jemalloc ;;
        jemalloc-unprefixed)
            crate='tikv-jemallocator -F unprefixed_malloc_on_supported_platforms'
            type=tikv_jemallocator::Jemalloc ;;
        snmalloc) crate='snmalloc-rs --no-default-features -F build_cc' type=snmalloc_rs::SnMalloc ;;
        *) echo "new-service: unknown allocator $allocator" >&2; exit 2 ;;
    esac
    cargo new --quiet --vcs none --name visits "$scratch/$allocator" && cd "$scratch/$allocator"
    cargo add --quiet axum rusqlite tokio -F rusqlite/bundled,tokio/full
    cargo add --quiet $crate
    write_main $type 'IF NOT EXISTS'
    before=$(cat src/*)
    cargo seedbed init
    [[ $(cat src/*) == "$before" ]]
    if [[ $allocator == mimalloc-override ]]; then
        expect 101 'CANNOT RUN.*this build of the global allocator'
        continue
    fi
    expect 0 'passed: 100 runs; faults landed: 300 kill'
    write_main $type ''
    expect 101 'table visits already exists'
    echo "new-service: $allocator works"
done
