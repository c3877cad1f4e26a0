#!/usr/bin/env bash
# Runs both Slurm scripts under a real one-node Slurm, through time limits, requeues and a cancellation.
# Usage, as root: tests/cluster/real-slurm.sh TILEINV [one-node] [several-nodes]
# Needs two cores and Debian's slurm-wlm, munge, iproute2 and python3.
set -euo pipefail

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

if (($$ != 1)); then
    [[ -x ${1:-} && $EUID == 0 ]] || fail "usage, as root: $0 TILEINV [one-node] [several-nodes]"
    for tool in slurmctld slurmd sbatch munged mungekey ip python3; do
        command -v "$tool" >/dev/null || fail "$tool is missing: install slurm-wlm, munge, iproute2 and python3"
    done
    # In these namespaces there is only loopback, and every daemon ends with this script.
    exec unshare --net --uts --pid --mount-proc --kill-child bash "$0" "$@"
fi

TILEINV=$(realpath "$1")
shift
(($# > 0)) || set -- one-node several-nodes
scripts=$(realpath "$(dirname "$0")/../../scripts/cluster")
work=$(mktemp -d)
unset "${!SLURM_@}" "${!SBATCH_@}" "${!TILEINV_@}"
export TILEINV SLURM_CONF=$work/slurm.conf
size=4000

finish() {
    local status=$? daemons
    mapfile -t daemons < <(jobs -p)
    kill "${daemons[@]}" 2>/dev/null || true
    if ((status == 0)); then
        wait
        await rm -rf "$work" 2>/dev/null # the last step may still be writing there
    else
        tail -n 15 "$work"/*.log >&2
        echo "The logs are in $work" >&2
    fi
}
trap finish EXIT
trap 'exit 130' INT TERM

await() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || fail "timed out on: $*"
        sleep 0.1
    done
}
is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
has() { scontrol show job "$job" | grep -E "\b$1\b" >/dev/null; }
has_ended() { has 'JobState=(COMPLETED|FAILED|CANCELLED|TIMEOUT)'; }
expect() { for field; do has "$field" || fail "no $field in: $(scontrol show job "$job")"; done; }

start_slurm() {
    hostname localhost
    ip link set lo up
    # Slurm resolves names with AI_ADDRCONFIG, for which 127.0.0.1 does not count as an address.
    ip address add 127.0.0.2/8 dev lo
    chmod 755 "$work"
    mkdir "$work/state" "$work/spool"
    cat >"$SLURM_CONF" <<END
ClusterName=tileinv
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket,cred_expire=5
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
TmpFS=$work
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
$(slurmd -C | head -n 1) NodeAddr=127.0.0.1
PartitionName=all Nodes=localhost Default=YES
END
    mungekey --create --keyfile="$work/munge.key"
    munged --foreground --key-file="$work/munge.key" --socket="$work/munge.socket" \
        --pid-file="$work/munge.pid" --seed-file="$work/munge.seed" &>"$work/munged.log" &
    await test -S "$work/munge.socket"
    slurmctld -D &>"$work/slurmctld.log" &
    slurmd -D &>"$work/slurmd.log" &
    await is_idle
}

submit() {
    job=$(sbatch --parsable --time=60 --mem=3G --output="$work/job-%j.log" "${allocation[@]}" \
        "$scripts/slurm-$script.sh" "$@" --gpus 0 --tile-width 200)
}

is_under_way() {
    local pid written=0
    ranks=()
    ! has_ended || fail "job $job ended before it could be stopped"
    for pid in $(scontrol listpids "$job" 2>/dev/null | awk 'NR > 1 { print $1 }'); do
        if [[ /proc/$pid/exe -ef $TILEINV ]]; then
            ranks+=("$pid")
            written=$((written + $(awk '/^wchar/ { print $2 }' "/proc/$pid/io")))
        fi
    done
    ((written > size * size * 8 / 4))
}

# Slurm looks at time limits every 30 s, so the ranks are held until then. Its warning comes with a SIGCONT.
reach_time_limit() {
    await is_under_way
    kill -STOP "${ranks[@]}"
    scontrol update "JobId=$job" TimeLimit=5
    await has "Restarts=$1"
    await scontrol update "JobId=$job" TimeLimit=60
}

start_slurm
echo "$(slurmd -V) is up"
mkdir "$work/it's a \"\$folder\""
cd "$work/it's a \"\$folder\""
"$TILEINV" generate "a \$1.h5" --size "$size" --quiet

for script; do
    case $script in
    one-node) tasks=1 allocation=(--cpus-per-task=1) ;;
    several-nodes) tasks=2 allocation=(--nodes=1 --ntasks-per-node=2 --cpus-per-task=1) ;;
    *) fail "there is no script for $script" ;;
    esac

    submit missing.h5 x.h5
    await has_ended
    expect JobState=FAILED ExitCode=2:0 Restarts=0
    echo "$script: bad input ends the job with status 2"

    TILEINV_LOCAL_SCRATCH=$PWD/unpinned submit "a \$1.h5" "cancelled $script.h5"
    await is_under_way
    scancel "$job"
    await has_ended
    expect JobState=CANCELLED Restarts=0
    [[ -e "cancelled $script.h5.tileinv-scratch" && ! -e unpinned ]] || fail "the store is not beside the output"
    echo "$script: scancel keeps the store and does not requeue"

    allocation+=(--nodelist=localhost)
    TILEINV_LOCAL_SCRATCH="$PWD/local $script" submit "a \$1.h5" "x $script.h5" --report "$script.json"
    reach_time_limit 1
    reach_time_limit 2
    stores=("local $script"/*.tileinv-scratch*)
    [[ -e ${stores[0]} && ${#stores[@]} == "$tasks" ]] || fail "expected $tasks local stores: ${stores[*]}"
    await has_ended
    expect JobState=COMPLETED ExitCode=0:0 Restarts=2
    "$TILEINV" verify "a \$1.h5" "x $script.h5" --gpus 0 --quiet
    python3 - "$script" "$tasks" <<'END'
import json, sys
report = json.load(open(sys.argv[1] + ".json"))
assert report["resumed_fraction"] > 0 and report["ranks"] == int(sys.argv[2]), report
print(f"{sys.argv[1]}: warned and requeued twice, resumed at {report['resumed_fraction']:.0%} and verified")
END
done
echo "passed"
