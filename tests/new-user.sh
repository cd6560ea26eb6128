#!/usr/bin/env bash
# Follows docs/tutorial.md in a folder outside the checkout: once with Seedbed from a git URL, and
# once from the output of `cargo package`.
source "$(dirname "$0")/blocks.sh"

follow() {
    mkdir "$scratch/$1" && cd "$scratch/$1"
    export CARGO_INSTALL_ROOT=$PWD PATH=$PWD/bin:$PATH
    run tutorial#the-service-and-its-claim:1 0
    block tutorial#the-service-and-its-claim:2 >src/main.rs
    run tutorial#find-the-bug:1 101
    says 'FAILED: lost-ack'
    says 'to 1 operation and 1 fault'
    run tutorial#replay-it:1 101
    says 'replayed .* exactly'
    add_the_sync
    run tutorial#find-the-bug:1 0
    says 'lost-ack is gone'
    run tutorial#sweep:1 0
    grep -q '"verdict": *"passed"' sweep/summary.json
    echo "new-user: the tutorial works from $1"
}

(follow git)

cd seedbed
for manifest in sim/*/Cargo.toml shims/*/Cargo.toml; do
    packages+=(-p "$(sed -n '0,/^name = "\(.*\)"/s//\1/p' "$manifest")")
done
rm -f "$CARGO_TARGET_DIR"/package/*.crate
cargo package --quiet --no-verify "${packages[@]}"
mkdir "$scratch/.cargo" "$scratch/crates"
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
