#!/usr/bin/env bash
# Submits an inversion to PBS Professional or OpenPBS, for as many jobs as it takes. See docs/clusters.md.
# Run it directly, because qsub cannot pass arguments to a job script.
set -u

refuse() {
    echo "$1" >&2
    exit 2
}

# The job is these two functions and their settings, as bash itself quotes them.
submit() {
    {
        echo '#!/bin/bash'
        declare -p PATH folder program arguments qsub_options seconds restarts_left
        [[ -z ${LD_LIBRARY_PATH:-} ]] || declare -p LD_LIBRARY_PATH
        declare -f submit run
        echo run
    } | qsub -N tileinv -j oe -S /bin/bash "${qsub_options[@]}"
}

# shellcheck disable=SC2317 # the job calls it
run() {
    local launch=() cancelled='' ranks status
    cd -- "$folder" || exit 4
    ranks=$(wc -l <"$PBS_NODEFILE")
    # Cray's PALS has its own names for these options, and refuses the others.
    if ((ranks > 1)) && mpirun --help 2>&1 | grep -qE -- '--cpu-bind\b'; then
        launch=(mpirun -n "$ranks" --hostfile "$PBS_NODEFILE" --cpu-bind none)
    elif ((ranks > 1)); then
        launch=(mpirun -n "$ranks" -machinefile "$PBS_NODEFILE" --bind-to none)
    fi
    # qdel signals every process of the job, and also gives 75.
    trap 'cancelled=1' TERM INT
    # PBS gives no warning of its time limit.
    timeout --foreground --preserve-status --signal=USR1 "$seconds" "${launch[@]}" "$program" invert "${arguments[@]}"
    status=$?
    # 138 is that signal, if it came while the program was still loading.
    if ((status == 75 || status == 138)) && [[ -z $cancelled ]]; then
        if ((restarts_left-- > 0)); then
            submit || echo "could not resubmit: submit the job again to go on" >&2
        else
            echo "TILEINV_MAX_RESTARTS is reached: submit the job again to go on" >&2
        fi
    fi
    exit "$status"
}

if (($# < 2)) || [[ -z ${TILEINV_SELECT:-} || ! ${TILEINV_WALLTIME:-} =~ ^([0-9]+):([0-9]+):([0-9]+)$ ]]; then
    refuse "usage: TILEINV_SELECT=CHUNKS TILEINV_WALLTIME=HH:MM:SS pbs.sh A X [TILEINV OPTIONS]"
fi
seconds=$((10#${BASH_REMATCH[1]} * 3600 + 10#${BASH_REMATCH[2]} * 60 + 10#${BASH_REMATCH[3]} - ${TILEINV_MARGIN:-300}))
((seconds > 0)) || refuse "TILEINV_WALLTIME must be longer than TILEINV_MARGIN, ${TILEINV_MARGIN:-300} seconds"
program=$(command -v -- "${TILEINV:-tileinv}") || refuse "${TILEINV:-tileinv} is not found: set TILEINV or PATH"
folder=$PWD
restarts_left=${TILEINV_MAX_RESTARTS:-20}
read -ra qsub_options <<<"${TILEINV_QSUB_OPTIONS:-}"
qsub_options+=(-l "select=$TILEINV_SELECT" -l "walltime=$TILEINV_WALLTIME")

arguments=("$@" --checkpoint)
if [[ -n ${TILEINV_LOCAL_SCRATCH:-} ]]; then
    # Only host= brings each rank of the next job back to its store.
    if tr + '\n' <<<"$TILEINV_SELECT" | grep -qvE '(^|:)host='; then
        echo "TILEINV_LOCAL_SCRATCH is not used: a chunk of TILEINV_SELECT has no host=" >&2
    else
        arguments+=(--scratch "$TILEINV_LOCAL_SCRATCH")
    fi
fi
submit
