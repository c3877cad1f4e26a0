#!/usr/bin/env bash
# Inverts a matrix on one node, over as many time limits as it takes. See docs/clusters.md.
# Usage: sbatch [SBATCH OPTIONS] slurm-one-node.sh A X [TILEINV OPTIONS]
#SBATCH --job-name=tileinv
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

if (($# < 2)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
    echo "usage: sbatch [SBATCH OPTIONS] slurm-one-node.sh A X [TILEINV OPTIONS]" >&2
    exit 2
fi
job() { squeue --noheader --jobs="$SLURM_JOB_ID" --format="$1"; }

options=(--checkpoint)
if [[ -n ${TILEINV_LOCAL_SCRATCH:-} ]]; then
    # Only --nodelist brings a requeued job back to its store.
    if [[ $(job %n) == "$SLURM_JOB_NODELIST" ]]; then
        mkdir -p -- "$TILEINV_LOCAL_SCRATCH" || exit 4
        options+=(--scratch "$TILEINV_LOCAL_SCRATCH")
    else
        echo "TILEINV_LOCAL_SCRATCH is not used: --nodelist does not name this node" >&2
    fi
fi

# Slurm signals the step itself. The shell only has to outlast it.
cancelled=
trap 'cancelled=1' TERM INT
trap : USR1
# Some versions of srun do not inherit --cpus-per-task.
srun --ntasks=1 --cpus-per-task="${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}" \
    "${TILEINV:-tileinv}" invert "$@" "${options[@]}"
status=$?

# scancel also gives 75, and may reach the step before this shell.
# 138 is the warning of the time limit, if it came while the program was still loading.
if ((status == 75 || status == 138)) && [[ $(job %T) == RUNNING && -z $cancelled ]]; then
    if ((${SLURM_RESTART_COUNT:-0} < ${TILEINV_MAX_RESTARTS:-20})); then
        scontrol requeue "$SLURM_JOB_ID" || echo "could not requeue: submit the job again to go on" >&2
    else
        echo "TILEINV_MAX_RESTARTS is reached: submit the job again to go on" >&2
    fi
fi
exit "$status"
