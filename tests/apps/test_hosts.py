"""The limits, libraries and launchers that hosts have."""

import ctypes.util
import fcntl
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    ENVIRONMENT,
    FAULTS,
    PROGRAM,
    assert_inverse,
    faulty,
    inverts,
    load,
    refuse,
    run,
    save,
    succeed,
    uniform,
)

INVERT = "invert", "a.h5", "x.h5", "--gpus", 0, "--overwrite"
PLANS = [(), ("--tile-width", 50, "--checkpoint")]
unsanitized = pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="it changes memory, threads and speed")


def limited(which, value):
    return {"preexec_fn": lambda: resource.setrlimit(which, (value, value))}


def assert_works_then_is_refused(a, runs, advice):
    """`runs` are under ever tighter limits."""
    statuses = []
    for done in runs:
        if done.returncode == 127:  # the libraries no longer load
            break
        statuses.append(done.returncode)
        if done.returncode == 0:
            assert_inverse(a, load())
        else:
            assert done.returncode == 4 and any(words in done.stderr for words in advice), done.stderr
    assert statuses[0] == 0 and statuses[-1] == 4


@unsanitized
@pytest.mark.parametrize("options", PLANS)
@pytest.mark.parametrize("which", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_little_address_space(which, options):
    a = uniform(600)
    save(a)
    limits = [4096, *range(2400, 99, -100)]
    runs = (run(*INVERT, *options, **limited(which, mib << 20)) for mib in limits)
    assert_works_then_is_refused(a, runs, ("ulimit -v", "--host-memory"))


@unsanitized
@pytest.mark.skipif(
    os.getuid() != 0 or not shutil.which("setpriv"), reason="it takes a user without processes"
)
@pytest.mark.parametrize("options", PLANS)
def test_few_threads(options):
    a = uniform(600)
    save(a)
    os.chmod(".", 0o777)
    user = 40000 + os.getpid() % 20000
    rights = "--inh-caps=+dac_override", "--ambient-caps=+dac_override"
    launcher = "setpriv", f"--reuid={user}", *rights
    if run("--version", launcher=launcher).returncode != 0:
        pytest.skip("root cannot change its user here")
    runs = (
        run(*INVERT, *options, "--cpus", 2, launcher=launcher, **limited(resource.RLIMIT_NPROC, count))
        for count in (64, *range(18, 0, -1))
    )
    assert_works_then_is_refused(a, runs, ("ulimit -u",))


def threads_at(fault, *arguments, **env):
    """How many the command has when it reaches a call."""
    with subprocess.Popen(
        [PROGRAM, *map(str, arguments)], env=ENVIRONMENT | faulty(f"STOP {fault}", **env)
    ) as job:
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        count = len(os.listdir(f"/proc/{job.pid}/task"))
        job.kill()
    for name in Path().glob("x.h5*"):
        name.unlink()
    return count


@unsanitized
def test_an_openmp_openblas_starts_no_team_in_each_worker():
    builds = list(Path("/usr/lib").glob("*/openblas-openmp/libopenblas.so.0"))
    if not builds:
        pytest.skip("Debian's libopenblas0-openmp is not installed")
    a = uniform(600)
    save(a)
    arguments = *INVERT, "--tile-width", 100, "--cpus", 2, "--checkpoint"
    openmp = {"LD_PRELOAD": f"{FAULTS} {builds[0]}", "OMP_NUM_THREADS": "16"}
    assert threads_at("fdatasync 8", *arguments, **openmp) < 30
    succeed(*arguments, env=openmp)
    assert_inverse(a, load())


@unsanitized
def test_an_openblas_with_long_integers_that_came_first_takes_no_calls():
    library = Path(FAULTS).with_name("libtileinv.so")
    if not ctypes.util.find_library("openblas64") or not library.exists():
        pytest.skip("it needs Debian's libopenblas64-0-pthread, and the shared library")
    a = uniform(600)
    save(a)
    program = (
        "import ctypes, sys; ctypes.CDLL('libopenblas64.so.0', ctypes.RTLD_GLOBAL);"
        "sys.exit(ctypes.CDLL(sys.argv[1]).tileinv_invert_file(b'a.h5', b'x.h5', None, None))"
    )
    subprocess.run([sys.executable, "-c", program, library], env=ENVIRONMENT, check=True)
    assert_inverse(a, load())


def test_a_task_farm_needs_no_mpi():
    task = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "2", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"}
    a = uniform(50)
    assert inverts(save(a), a, env=task)["ranks"] == 1
    with open("x.h5.tileinv-partial", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        refuse(
            4,
            "in use by another run.*MPI does not connect.*--mpi=pmix",
            *INVERT[:2],
            "x.h5:/X",
            "--overwrite",
            env=task,
        )


@pytest.mark.parametrize(
    ("env", "how"),
    [
        ({"SLURM_MEM_PER_GPU": "1000", "SLURM_GPUS_ON_NODE": "2", "SLURM_CPUS_PER_TASK": "1"}, {}),
        ({"PBS_JOBID": "7.server", "NCPUS": "1"}, limited(resource.RLIMIT_RSS, 2000 << 20)),
    ],
    ids=["slurm", "pbs"],
)
def test_the_schedulers_grant_is_the_budget(env, how):
    plan = succeed("plan", "--size", 30000, "--gpus", 0, env=env, **how)
    assert plan["cpus"] == 1
    assert 200 << 20 < plan["peak_host_bytes"] < 1250 << 20


def test_links_that_lead_back_to_their_file_add_no_matrix():
    a = uniform(30)
    os.mkdir("folder")
    with h5py.File(save(a), "a") as file, h5py.File("folder/b.h5", "w") as other:
        for index, name in enumerate(("a.h5", "./a.h5", "folder/../a.h5", "folder/b.h5")):
            file[f"link{index}"] = h5py.ExternalLink(name, "/")
        other["back"] = h5py.ExternalLink("../a.h5", "/")
        other["again"] = h5py.ExternalLink("./b.h5", "/")
    inverts("a.h5", a)


def test_a_matrix_is_found_deep_in_groups():
    a = uniform(30)
    with h5py.File("a.h5", "w") as group:
        for _ in range(3000):
            group = group.create_group("g")  # noqa: PLW2901
        group["A"] = a
    inverts("a.h5", a)


def test_plans_for_absurd_machines_end():
    narrow = succeed("plan", "--size", 16384, "--tile-width", 1, "--gpus", 0, "--host-memory", "4G")
    assert (narrow["tiles"], narrow["tile_width"], narrow["scratch_bytes"]) == (16384, 1, 0)
    refuse(2, "at most 60.*--ranks", "plan", "--size", 100000, "--gpus", 1000)


@unsanitized
@pytest.mark.parametrize("options", [("--gpus", 0), ("--gpus", 1), ("--gpus", 2, "--ranks", 2)])
@pytest.mark.parametrize("operation", ["invert", "solve", "multiply", "cholesky"])
def test_very_many_tiles_are_planned_like_fewer(operation, options):
    plan = "plan", "--size", 16000, "--operation", operation, "--host-memory", "16G", *options, "--tile-width"
    many, fewer = succeed(*plan, 4), succeed(*plan, 16)
    assert many["expected_seconds"] > fewer["expected_seconds"]
    for key in ("bytes_to_gpu", "network_bytes"):
        assert many[key] == pytest.approx(fewer[key], rel=0.1)


@unsanitized
@pytest.mark.parametrize("singular", [False, True])
def test_large_members_stay_within_the_budget(singular):
    n, budget = 2000, 40 << 20
    save(np.stack([uniform(n) * np.r_[np.ones(n - 1), not singular]] * 2))
    save(np.stack([uniform(1025)]), "small.h5")
    limit = "--gpus", 0, "--cpus", 2, "--force", "--overwrite", "--host-memory"
    overhead = succeed("invert", "small.h5", "x.h5", *limit, "13M")["peak_resident_bytes"]
    report = succeed("invert", "a.h5", "x.h5", *limit, budget)
    assert report["check_passed"] != singular
    assert report["peak_host_bytes"] <= budget
    assert report["peak_resident_bytes"] < overhead + budget
    refuse(4, "held whole.*--host-memory 39M", "invert", "a.h5", "x.h5", *limit, "20M")


def test_sizes_may_have_an_exponent():
    assert succeed("plan", "--size", "1e3", "--tile-width", "2.5E2")["tiles"] == 4
    refuse(2, "--size", "plan", "--size", "1.5e0")


@pytest.mark.parametrize(("typed", "meant"), [("invret", "invert"), ("inv", "invert"), ("Solve", "solve")])
def test_a_mistyped_command_is_named_with_the_nearest(typed, meant):
    refuse(2, f"{typed} is not a command.*nearest is {meant}", typed, "a.h5", "x.h5")


def test_a_killed_runs_temporary_folder_is_removed_later():
    os.mkdir("tmp")
    abandoned, starting, foreign = "tileinv-starpu-bus-aaaaaa", "tileinv-starpu-bus-bbbbbb", "tileinv-result"
    for name in (abandoned, starting, foreign):
        os.makedirs(f"tmp/{name}/bus")
    for name in (abandoned, foreign):
        os.utime(f"tmp/{name}", (0, 0))
    a = uniform(50)
    inverts(save(a), a, "--tile-width", 10, env={"TMPDIR": os.path.abspath("tmp")})
    assert set(os.listdir("tmp")) == {starting, foreign}


def test_doctor_names_what_it_finds_and_tries_it():
    done = run("doctor", "--gpus", 0, env={"SLURM_MEM_PER_NODE": "1000", "SLURM_CPUS_PER_TASK": "1"})
    assert done.returncode == 0, done.stderr
    for line in (
        r"StarPU +1\.4",
        r"BLAS +OpenBLAS",
        r"MPI .*one process",
        r"filters +gzip",
        r"cores +1\n(.*\n)* +SLURM_CPUS_PER_TASK: 1",
        r"host memory +[12]\d\d MiB.*\n +SLURM_MEM_PER_NODE",
        r"GPUs +\S",
        r"inversion +passed on the CPU",
    ):
        assert re.search(f"^{line}", done.stdout, re.MULTILINE), done.stdout


def test_doctor_fails_with_a_device_that_fails():
    done = run("doctor", "--gpus", 0, env={"TMPDIR": "absent"})
    assert done.returncode == 4
    assert re.search("FAILED on the CPU.*TMPDIR", done.stdout)
