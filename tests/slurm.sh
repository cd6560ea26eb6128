#!/usr/bin/env bash
# Runs docs/templates/sweep.sbatch as a job array on a real Slurm, and checks that the merged shards
# equal one sweep. It needs root, and Debian's slurm-wlm, munge and iproute2.
#
# Slurm gets namespaces of its own: it sees no network but loopback, and ends with this script.
set -euo pipefail
script=$(realpath "$0")
root=$(dirname "$script")/..

if [[ ${1:-} != --inside ]]; then
    for tool in slurmctld slurmd sbatch munged ip; do
        command -v "$tool" >/dev/null || { echo "$tool is not installed" >&2; exit 2; }
    done
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    "$root/tests/specimens.sh" "$work/bundle"
    unshare --net --uts --pid --fork --mount-proc --kill-child "$script" --inside "$work"
    exit
fi

work=$2
cd "$work"
chmod 755 .
trap '[[ $? == 0 ]] || tail -n 20 ./*.log slurm-*.out' EXIT
ip link set lo up
# The resolver gives no IPv4 address at all unless there is one besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost

mkdir state spool
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --force --key-file="$work/munge.key" --socket="$work/munge.socket" \
    --pid-file="$work/munge.pid" --log-file="$work/munge.log" --seed-file="$work/munge.seed"

export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=seedbed
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
SlurmctldLogFile=$work/slurmctld.log
SlurmdLogFile=$work/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES State=UP
CONF
slurmctld
slurmd

# The canary fails, so both the array and the merge must end in status 1.
exits_violated() {
    local status=0
    "$@" >>commands.log 2>&1 || status=$?
    [[ $status == 1 ]]
}
sweep=(canary durable --seeds 0..600)
exits_violated timeout 600 sbatch --wait --array=0-2 "$root/docs/templates/sweep.sbatch" "${sweep[@]}"
exits_violated bundle/cargo-seedbed merge shards/0 shards/1 shards/2 --out merged
exits_violated bundle/cargo-seedbed sweep --binaries bundle "${sweep[@]}" --out whole
cmp merged/summary.json whole/summary.json
echo "Slurm ran 3 shards, and their merge equals the unsharded sweep."
