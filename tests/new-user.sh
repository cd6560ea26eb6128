#!/usr/bin/env bash
# Follows docs/tutorial.md in a folder outside the checkout: once with Seedbed from a git URL, and
# once from the output of `cargo package`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=$root/target/new-user CARGO_PROFILE_DEV_DEBUG=0

# The tutorial's nth block of code.
block() {
    awk -v wanted="$1" '/^```/ { fences++; next } fences == 2 * wanted - 1' "$root/docs/tutorial.md"
}

says() {
    grep -q -- "$1" "$scratch/output" || { cat "$scratch/output"; echo "new-user: expected: $1"; exit 1; } >&2
}

# Runs a block, which must end with the given status.
step() {
    local status=0
    eval "$(block "$1")" >"$scratch/output" 2>&1 || status=$?
    [[ $status == "$2" ]] || { cat "$scratch/output"; echo "new-user: block $1 gave $status"; exit 1; } >&2
}

follow() {
    mkdir "$scratch/$1" && cd "$scratch/$1"
    export CARGO_INSTALL_ROOT=$PWD PATH=$PWD/bin:$PATH
    step 1 0
    block 2 >src/main.rs
    step 3 101
    says 'FAILED: lost-ack'
    says 'to 1 operation and 1 fault'
    step 4 101
    says 'replayed .* exactly'
    block 5 | cut -c2- | sed -i '/book.flush()/r /dev/stdin' src/main.rs
    step 3 0
    says 'lost-ack is gone'
    step 6 0
    grep -q '"verdict": *"passed"' sweep/summary.json
    echo "new-user: the tutorial works from $1"
}

mkdir "$scratch/seedbed" "$scratch/crates"
tar -C "$root" --exclude=target --exclude=.git -c . | tar -C "$scratch/seedbed" -x
cd "$scratch/seedbed"
git init -q && git add -A
git -c user.name=seedbed -c user.email=seedbed@example.invalid commit -qm Snapshot
export SEEDBED=file://$PWD

# Only the speed of the build differs from the tutorial.
cargo() {
    if [[ $1 == install ]]; then command cargo "$@" --debug; else command cargo "$@"; fi
}
(follow git)

for manifest in sim/*/Cargo.toml shims/*/Cargo.toml; do
    packages+=(-p "$(sed -n '0,/^name = "\(.*\)"/s//\1/p' "$manifest")")
done
rm -f "$CARGO_TARGET_DIR"/package/*.crate
command cargo package --quiet --no-verify "${packages[@]}"
mkdir "$scratch/.cargo"
echo '[patch.crates-io]' >"$scratch/.cargo/config.toml"
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    name=$(basename "${crate%-*}")
    mkdir "$scratch/crates/$name"
    tar -C "$scratch/crates/$name" --strip-components=1 --touch -xf "$crate"
    echo "$name.path = \"crates/$name\"" >>"$scratch/.cargo/config.toml"
done

# The unpacked crates take the place of the git URL.
cargo() {
    case "$*" in
        'add --dev --git '*) command cargo add --dev --path "$scratch/crates/seedbed" ;;
        'install '*) command cargo install --debug --path "$scratch/crates/cargo-seedbed" ;;
        *) command cargo "$@" ;;
    esac
}
(follow packages)
