#!/usr/bin/env bash
# Shares one inversion among a job's tasks, over as many time limits as it takes. See docs/clusters.md.
# Usage: sbatch --nodes=P [SBATCH OPTIONS] slurm-several-nodes.sh A X [TILEINV OPTIONS]
#SBATCH --job-name=tileinv
#SBATCH --ntasks-per-node=1
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

if (($# < 2)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
    echo "usage: sbatch --nodes=P [SBATCH OPTIONS] slurm-several-nodes.sh A X [TILEINV OPTIONS]" >&2
    exit 2
fi
job() { squeue --noheader --jobs="$SLURM_JOB_ID" --format="$1"; }
hosts() { [[ -n $1 ]] && scontrol show hostnames "$1" | sort -u; }

options=(--checkpoint)
if [[ -n ${TILEINV_LOCAL_SCRATCH:-} ]]; then
    # Only --nodelist brings each rank of a requeued job back to its store.
    if [[ $(hosts "$(job %n)") == "$(hosts "$SLURM_JOB_NODELIST")" ]]; then
        srun --mpi=none mkdir -p -- "$TILEINV_LOCAL_SCRATCH" || exit 4
        options+=(--scratch "$TILEINV_LOCAL_SCRATCH")
    else
        echo "TILEINV_LOCAL_SCRATCH is not used: --nodelist does not name all of the job's nodes" >&2
    fi
fi

# Killing the other ranks as soon as one exits would turn 75 into 137; --wait ends them after a crash.
launch=(srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit=0 --wait=120)
# Some versions of srun do not inherit this.
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then
    launch+=(--cpus-per-task="$SLURM_CPUS_PER_TASK")
fi

# Slurm signals the step itself. The shell only has to outlast it.
cancelled=
trap 'cancelled=1' TERM INT
trap : USR1
"${launch[@]}" "${TILEINV:-tileinv}" invert "$@" "${options[@]}"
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
