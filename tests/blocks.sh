# Sourced by the scripts that follow the manual. It leaves them in an empty folder outside the
# checkout, with SEEDBED set to a git URL of the checkout as it now is.
#
# A block of code is named PAGE#SECTION:N, for the nth block under that heading.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=$root/target/new-user CARGO_PROFILE_DEV_DEBUG=0

fail() {
    cat "$scratch/output" >&2
    echo "$0: $1" >&2
    exit 1
}

block() {
    local page=$root/docs/${1%#*}.md
    [[ $1 != README#* ]] || page=$root/README.md
    awk -v wanted="${1#*#}" '
        /^```/ { inside = !inside; nth += inside; next }
        inside { if (section ":" nth == wanted) { print; found = 1 }; next }
        /^#/ { section = tolower($0); sub(/^#+ /, "", section); gsub(/[^a-z0-9 _-]/, "", section); gsub(/ /, "-", section); nth = 0 }
        END { exit !found }' "$page" || fail "there is no block $1"
}

# All that differs from the manual: less is built and swept, and gdb asks nothing.
quickened() {
    sed -E 's/^cargo install /&--debug /; s/--seeds 0\.\.[0-9]{4,}/--seeds 0..64/; s/--for 8h/--for 2s/; s/ gdb / gdb -batch /'
}

# Runs a block's commands. Each must end with a status that fits the next pattern, or else the last.
run() {
    local name=$1 commands command status
    commands=$(block "$name" | quickened)
    shift
    : >"$scratch/output"
    # Without -r, a backslash joins lines.
    while read -u 3 command; do
        status=0
        eval "$command" >>"$scratch/output" 2>&1 || status=$?
        [[ $status == $1 ]] || fail "in $name, status $status from: $command"
        [[ $# == 1 ]] || shift
    done 3<<<"$commands"
}

says() {
    grep -q -- "$1" "$scratch/output" || fail "expected: $1"
}

# The last output must have each word of a sample. Its numbers, plurals and steps depend on the seed.
shows() {
    local words word
    words=$(block "$1" | grep -vE '^ *([0-9]+\.|->) ' | grep -oE '\b[A-Za-z_]{3,}\b')
    for word in $words; do says "${word%s}"; done
}

# The tutorial's fix.
add_the_sync() {
    block tutorial#fix-it:1 | cut -c2- | sed -i '/book.flush()/r /dev/stdin' src/main.rs
}

# The same code gives the same commit at the same URL, so cargo builds it once for both scripts.
snapshot=$CARGO_TARGET_DIR/seedbed.git
rm -rf "$snapshot"
mkdir -p "$snapshot" "$scratch/seedbed"
tar -C "$root" --exclude={target,.git,seedbed-regressions,'*.md','*.sh'} -c . | tar -C "$scratch/seedbed" -x
(
    cd "$scratch/seedbed"
    export GIT_DIR=$snapshot GIT_WORK_TREE=$PWD GIT_{AUTHOR,COMMITTER}_DATE=2030-01-01T00:00:00Z
    git init -q && git add -A
    git -c user.name=seedbed -c user.email=seedbed@example.invalid commit -qm Snapshot
    git config --unset core.worktree
)
export SEEDBED=file://$snapshot
cd "$scratch"
: >output
