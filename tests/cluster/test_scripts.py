"""Runs the job scripts against stand-ins for the schedulers. real-slurm.sh uses the real Slurm."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

PROGRAM = os.path.abspath(os.environ["TILEINV"])
SCRIPTS = Path(__file__).resolve().parents[2] / "scripts" / "cluster"
ONE, SEVERAL, PBS = "slurm-one-node.sh", "slurm-several-nodes.sh", "pbs.sh"
ODD = 'it\'s a "$HOME", `b` \\ * é'
A, X = f"a {ODD}.h5", f"x {ODD}.h5"

RECORD = """#!/bin/bash
printf '%s\\0' "$@" $'\\n' >>"$CALLS/${0##*/}"
"""
STAND_INS = {
    "srun": 'while [[ $1 == --* ]]; do shift; done; exec "$@"',
    "mpirun": 'if [[ $1 == --help ]]; then echo "${HELP:---bind-to --cpu-set}"; else shift 6; exec "$@"; fi',
    "squeue": 'case $3 in *%T) echo "${STATE:-RUNNING}" ;; *%n) echo "${NODELIST:-}" ;; esac',
    "scontrol": 'if [[ $1 == show ]]; then tr , "\\n" <<<"$3"; else exit "${REFUSE:-0}"; fi',
    "qsub": 'cat >"$CALLS/queued"; [[ -z ${PBS_JOBID:-} ]] || exit "${REFUSE:-0}"',
    "tileinv": """
        [[ $STATUS == wait ]] || exit "$STATUS"
        trap 'exit 75' USR1 TERM
        echo $$ >"$CALLS/pid.new" && mv "$CALLS/pid.new" "$CALLS/pid"
        while :; do sleep 0.02; done""",
}

every_script = pytest.mark.parametrize("cluster", [ONE, SEVERAL, PBS], indirect=True)
slurm_scripts = pytest.mark.parametrize("cluster", [ONE, SEVERAL], indirect=True)
pbs_script = pytest.mark.parametrize("cluster", [PBS], indirect=True)


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Cluster:
    def __init__(self, script, root):
        self.name, self.root, self.jobs = script, root, []
        self.folder, self.tools, self.records = (root / f"{name} {ODD}" for name in ("work", "bin", "calls"))
        for folder in (self.folder, self.tools, self.records):
            folder.mkdir()
        for name, body in STAND_INS.items():
            (self.tools / name).write_text(RECORD + body + "\n")
            (self.tools / name).chmod(0o755)
        # Schedulers run a copy, away from its neighbours.
        self.script = shutil.copy(SCRIPTS / script, root)
        self.node_file = root / "nodes"
        self.node_file.write_text("n1\nn2\n")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("TILEINV", "SLURM", "PBS"))}
        self.env |= {"PATH": f"{self.tools}:{os.environ['PATH']}", "CALLS": str(self.records), "STATUS": "0"}
        if script == PBS:
            self.env |= {"TILEINV_SELECT": "2:ncpus=3", "TILEINV_WALLTIME": "08:09:00"}
        else:
            nodes = "n1" if script == ONE else "n1,n2"
            self.env |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": nodes, "SLURM_CPUS_PER_TASK": "3"}

    def call(self, *arguments, **env):
        return subprocess.run([self.script, *arguments], cwd=self.folder, env=self.env | env, check=False)

    def submit(self, *options, **env):
        self.env |= env
        self.arguments = A, X, *options
        if self.name == PBS:
            assert self.call(*self.arguments).returncode == 0
        return self.start()

    def start(self):
        """Runs the queued job."""
        command, folder, env = [self.script, *self.arguments], self.folder, self.env
        if self.name == PBS:  # starts elsewhere, without the submitter's settings
            command, folder = ["bash", (self.records / "queued").rename(self.root / "running")], self.root
            env = {k: v for k, v in env.items() if not k.startswith("TILEINV")}
            env |= {"PATH": os.defpath, "PBS_JOBID": "7", "PBS_NODEFILE": str(self.node_file)}
        else:
            env = env | {"SLURM_RESTART_COUNT": str(self.requeues())}
        self.jobs.append(subprocess.Popen(command, cwd=folder, env=env, start_new_session=True))
        return self.jobs[-1]

    def run(self, *options, **env):
        return self.submit(*options, **env).wait(20)

    def calls(self, tool):
        file = self.records / tool
        text = file.read_text() if file.exists() else ""
        return [call.split("\0") for call in text.split("\0\n\0")[:-1]]

    def requeues(self):
        if self.name == PBS:
            return len(self.calls("qsub")) - 1
        return self.calls("scontrol").count(["requeue", "7"])

    def program_pid(self):
        wait_for((self.records / "pid").exists)
        return int((self.records / "pid").read_text())


@pytest.fixture
def cluster(request, tmp_path):
    cluster = Cluster(request.param, tmp_path)
    yield cluster
    for job in cluster.jobs:
        if job.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
            job.wait()


@every_script
def test_arguments_arrive_unchanged(cluster):
    assert cluster.run("--report", f"{ODD}\n.json", "") == 0
    command = ["invert", A, X, "--report", f"{ODD}\n.json", "", "--checkpoint"]
    assert cluster.calls("tileinv") == [command]
    launcher, *options = {
        ONE: ["srun", "--ntasks=1", "--cpus-per-task=3", "tileinv"],
        SEVERAL: ["srun", "--mpi=pmix", "--kill-on-bad-exit=0", "--wait=120", "--cpus-per-task=3", "tileinv"],
        PBS: ["mpirun", "-n", "2", "-machinefile", str(cluster.node_file), "--bind-to", "none"],
    }[cluster.name]
    if cluster.name == PBS:
        options.append(str(cluster.tools / "tileinv"))
    assert [call for call in cluster.calls(launcher) if call != ["--help"]] == [options + command]


@every_script
def test_usage(cluster, capfd):
    assert cluster.call(A).returncode == 2
    assert cluster.call(A, X, SLURM_JOB_ID="", TILEINV_WALLTIME="1h").returncode == 2
    assert capfd.readouterr().err.count("usage:") == 2
    assert not os.listdir(cluster.records)


@every_script
@pytest.mark.parametrize("status", [0, 1, 2, 3, 4, 75, 137, 138, 143])
def test_the_status_is_passed_on_and_only_a_stop_requeues(cluster, status):
    assert cluster.run(STATUS=str(status)) == status
    assert cluster.requeues() == (status in (75, 138))


@every_script
def test_restarts_repeat_the_command_up_to_a_limit(cluster, capfd):
    assert cluster.run(STATUS="75", TILEINV_MAX_RESTARTS="2") == 75
    assert [cluster.start().wait(20) for _ in range(2)] == [75, 75]
    assert cluster.requeues() == 2
    assert cluster.calls("tileinv") == [["invert", A, X, "--checkpoint"]] * 3
    assert "TILEINV_MAX_RESTARTS" in capfd.readouterr().err


@every_script
def test_a_refused_requeue_is_reported(cluster, capfd):
    assert cluster.run(STATUS="75", REFUSE="1") == 75
    assert "submit the job again" in capfd.readouterr().err


@every_script
def test_a_cancelled_job_is_not_requeued(cluster):
    job = cluster.submit(STATUS="wait")
    cluster.program_pid()
    os.killpg(job.pid, signal.SIGTERM)
    assert job.wait(20) == 75
    assert cluster.requeues() == 0


@slurm_scripts
def test_a_cancellation_that_has_not_reached_the_shell(cluster):
    assert cluster.run(STATUS="75", STATE="COMPLETING") == 75
    assert cluster.requeues() == 0


@slurm_scripts
@pytest.mark.parametrize("to_the_shell_too", [False, True])
def test_slurm_warns_of_the_time_limit(cluster, to_the_shell_too):
    directives = Path(cluster.script).read_text().partition("\nset ")[0].splitlines()
    assert {"#SBATCH --signal=USR1@300", "#SBATCH --requeue", "#SBATCH --open-mode=append"} <= set(directives)
    job = cluster.submit(STATUS="wait")
    pid = cluster.program_pid()
    if to_the_shell_too:
        job.send_signal(signal.SIGUSR1)
    os.kill(pid, signal.SIGUSR1)
    assert job.wait(20) == 75
    assert cluster.requeues() == 1


@pbs_script
def test_pbs_stops_itself_ahead_of_the_time_limit(cluster):
    start = time.monotonic()
    assert cluster.run(STATUS="wait", TILEINV_WALLTIME="00:05:01", TILEINV_QSUB_OPTIONS="-q gpu") == 75
    assert time.monotonic() - start >= 1
    options = "-N tileinv -j oe -S /bin/bash -q gpu -l select=2:ncpus=3 -l walltime=00:05:01"
    assert cluster.calls("qsub") == [options.split()] * 2


@pbs_script
@pytest.mark.parametrize("env", [{"TILEINV_WALLTIME": "0:05:00"}, {"TILEINV_SELECT": ""}, {"TILEINV": "no"}])
def test_pbs_refuses_a_job_that_cannot_work(cluster, env):
    assert cluster.call(A, X, **env).returncode == 2
    assert not cluster.calls("qsub")


@pbs_script
def test_pbs_speaks_to_pals_in_its_own_words(cluster):
    assert cluster.run(HELP="  --cpu-bind <type>  CPU binding") == 0
    assert cluster.calls("mpirun")[-1][:6] == [
        "-n",
        "2",
        "--hostfile",
        str(cluster.node_file),
        "--cpu-bind",
        "none",
    ]


@pbs_script
def test_pbs_runs_one_rank_without_mpi(cluster):
    cluster.node_file.write_text("n1\n")
    assert cluster.run() == 0
    assert cluster.calls("tileinv") and not cluster.calls("mpirun")


@pytest.mark.parametrize(
    ("cluster", "nodes", "safe"),
    [
        (ONE, "", False),
        (ONE, "n1", True),
        (SEVERAL, "", False),
        (SEVERAL, "n1", False),
        (SEVERAL, "n2,n1", True),
        (PBS, "2:ncpus=3", False),
        (PBS, "1:host=n1+1:ncpus=3", False),
        (PBS, "1:ncpus=3:host=n1+host=n2", True),
    ],
    indirect=["cluster"],
)
def test_local_scratch_needs_named_nodes(cluster, nodes, safe, capfd):
    local = str(cluster.root / ODD)
    assert cluster.run(TILEINV_LOCAL_SCRATCH=local, NODELIST=nodes, TILEINV_SELECT=nodes) == 0
    assert cluster.calls("tileinv") == [["invert", A, X, "--checkpoint"] + ["--scratch", local] * safe]
    assert ("is not used" in capfd.readouterr().err) != safe
    assert os.path.isdir(local) == (safe and cluster.name != PBS)


@every_script
def test_tileinv_stops_and_finishes_in_the_next_job(cluster):
    subprocess.run([PROGRAM, "generate", A, "--size", "1200"], cwd=cluster.folder, check=True)
    wrapper = cluster.tools / "wrapper"
    wrapper.write_text('#!/bin/bash\necho $$ >"$CALLS/pid"\nexec "$PROGRAM" "$@"\n')
    wrapper.chmod(0o755)
    # Narrow tiles leave time for the signal.
    options = "--gpus", "0", "--cpus", "1", "--tile-width", "8"
    job = cluster.submit(*options, TILEINV=str(wrapper), PROGRAM=PROGRAM)
    wait_for((cluster.folder / f"{X}.tileinv-scratch").exists)
    os.kill(cluster.program_pid(), signal.SIGUSR1)
    assert job.wait(20) == 75
    assert not (cluster.folder / X).exists()
    assert cluster.start().wait(20) == 0
    assert cluster.requeues() == 1
    assert sorted(os.listdir(cluster.folder)) == [A, X]
    subprocess.run([PROGRAM, "verify", A, X, "--gpus", "0"], cwd=cluster.folder, check=True)
