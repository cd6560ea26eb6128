#!/bin/bash
# One shard of a sweep for each task of the array. From a folder that all nodes share:
#
#   cargo seedbed list --workspace --release --bundle bundle
#   sbatch --wait sweep.sbatch --seeds 0..1000000
#   bundle/cargo-seedbed merge shards/* --out sweep
#
# A task that is requeued resumes. To run shard 5 of 16 again by itself:
#
#   SHARDS=16 sbatch --array=5 sweep.sbatch --seeds 0..1000000
#
#SBATCH --job-name=seedbed
#SBATCH --array=0-15
#SBATCH --cpus-per-task=4
#SBATCH --time=08:00:00
#SBATCH --requeue
set -euo pipefail

exec bundle/cargo-seedbed sweep --binaries bundle \
    --shard "auto/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" \
    --jobs "$SLURM_CPUS_PER_TASK" \
    --out "shards/$SLURM_ARRAY_TASK_ID" "$@"
