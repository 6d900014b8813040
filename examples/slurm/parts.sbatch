#!/bin/bash
# Usage: sbatch --array=1-N [RESOURCES] parts.sbatch N FOLDER ARGUMENT...
# Each task runs one part of "dpstats ARGUMENT..." and saves it as FOLDER/I.state. For example:
#
#     job=$(sbatch --parsable --array=1-16 --exclusive parts.sbatch 16 parts packed.h5 model.pt)
#     sbatch --dependency=afterok:$job --wrap 'dpstats merge parts/*.state model.pt -o updated.pt'
#
# For a GPU a part, put "--gpus=1 --cpus-per-task=4" in place of --exclusive, and add
# "--device cuda". A task that is requeued, or submitted again, continues from its checkpoint.
#SBATCH --job-name=dpstats
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 3)) || [[ -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
    echo "Usage: sbatch --array=1-N [RESOURCES] parts.sbatch N FOLDER ARGUMENT..." >&2
    exit 2
fi
count=$1 folder=$2 part=$SLURM_ARRAY_TASK_ID
shift 2

# dpstats finds its limits by itself only where Slurm enforces them.
options=(--threads "$SLURM_CPUS_ON_NODE")
mib=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))}
((mib == 0)) || options+=(--memory "$((mib * 9 / 10))M")

# A task can be requeued just after it has saved its part.
((${SLURM_RESTART_COUNT:-0} == 0)) || options+=(--force)

mkdir -p "$folder"
exec dpstats "$@" "${options[@]}" --part "$part/$count" --save "$folder/$part.state" \
    --checkpoint "$folder/$part.checkpoint"
