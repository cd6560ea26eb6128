#!/usr/bin/env bash
# Bundles the command and the claims of sim/cli/tests/specimens into the new folder $1.
set -euo pipefail
bundle=$(realpath "$1")
cd "$(dirname "$0")/.."

# The flags of `cargo test --workspace`, so that its build serves.
specimens=(--workspace --test specimens)
cargo test --quiet --no-run "${specimens[@]}"
"${CARGO_TARGET_DIR:-target}/debug/cargo-seedbed" list "${specimens[@]}" --bundle "$bundle" >/dev/null
