import json
import os
from pathlib import Path

import numpy as np
import pytest
from command import (
    FAULTS,
    MPIEXEC,
    assert_inverse,
    counts,
    definite,
    hollow,
    inverts,
    load,
    on,
    refuse,
    run,
    save,
    succeed,
    uniform,
)

pytestmark = pytest.mark.skipif(not MPIEXEC, reason="built without MPI")


@pytest.mark.parametrize(
    ("ranks", "n", "width"), [(1, 50, 16), (2, 211, 16), (3, 97, 7), (4, 211, 24), (4, 20, 16), (3, 1, 1)]
)
@pytest.mark.parametrize("make", [uniform, definite])
def test_ragged_sizes_and_more_ranks_than_tiles(ranks, n, width, make):
    a = make(n)
    report = inverts(save(a), a, "--tile-width", width, **on(ranks))
    assert report["ranks"] == ranks
    assert report["log_abs_determinant"] == pytest.approx(np.linalg.slogdet(a)[1])
    assert sorted(os.listdir()) == ["a.h5", "x.h5"]


@pytest.mark.parametrize("ranks", [2, 3])
def test_spilling(ranks):
    options = "--host-memory", f"{ranks * 420}K", "--tile-width", 8
    a = uniform(400)
    assert (
        inverts(save(a, chunks=(400, 5), compression="gzip"), a, *options, **on(ranks))["scratch_bytes_read"]
        > 0
    )
    a = definite(400)
    inverts(save(np.tril(a), "lower.h5"), a, "--triangle", "lower", *options, **on(ranks))
    assert np.array_equal(load("x.h5", "X"), load("x.h5", "X").T)


def test_cholesky_falls_back_on_all_ranks():
    a = definite(100) + 0j
    a[-1, -1] = 1e-3
    assert inverts(save(a), a, "--tile-width", 16, **on(3))["structure"] == "symmetric"


@pytest.mark.parametrize(("reach", "structure"), [(1, "symmetric"), (70, "general")])
@pytest.mark.parametrize("budget", ["1G", "450K"])
def test_a_symmetric_matrix_keeps_its_symmetry(reach, structure, budget):
    a = hollow(140, reach) * (1 + 2j)
    options = "--tile-width", 8, "--host-memory", budget
    assert inverts(save(a), a, *options, **on(2))["structure"] == structure
    assert np.array_equal(load("x.h5", "X"), load("x.h5", "X").T)
    succeed("factor", "a.h5", "f.h5", *options, **on(2))
    succeed("solve", "f.h5", "a.h5", "identity.h5")
    np.testing.assert_allclose(load("identity.h5"), np.eye(140), atol=1e-13)


def test_an_error_on_one_rank_is_one_message_for_all():
    a = uniform(100)
    a[20] = a[90]
    assert (
        refuse(3, "singular", "invert", save(a), "x.h5", "--tile-width", 16, **on(3)).count("tileinv:") == 1
    )
    a[41, 17] = np.nan
    assert (
        refuse(2, "row 41, column 17", "invert", save(a, "b.h5"), "x.h5", "--tile-width", 16, **on(3)).count(
            "tileinv:"
        )
        == 1
    )
    assert refuse(2, "absent", "invert", "absent.h5", "x.h5", **on(2)).count("tileinv:") == 1


@pytest.mark.parametrize(
    ("fault", "status"), [("TERM fdatasync 5", 75), ("full fdatasync 9", 4), ("kill fdatasync 12", 137)]
)
def test_a_fault_on_one_rank_stops_all_and_they_resume(fault, status):
    arguments = "invert", save(uniform(150)), "x.h5", "--checkpoint", "--tile-width", 10
    assert run(*arguments, **on(3, f"LD_PRELOAD='{FAULTS}' FAULT='{fault}'")).returncode == status
    assert succeed(*arguments, **on(3))["resumed_fraction"] > 0
    assert_inverse(uniform(150), load())
    assert sorted(os.listdir()) == ["a.h5", "x.h5"]


def test_ranks_agree_on_other_scales():
    a = np.kron(np.eye(20), [[3, 5, 8e20], [0, 3, 7], [0, 0, 7e20]])
    report = succeed("invert", save(a), "x.h5", "--tile-width", 8, **on(3))
    assert load()[0, 1] == pytest.approx(-5 / 9, rel=1e-14)
    assert report["error"] < 1e-9


def test_ranks_whose_jobs_differ_run_on_their_own():
    for job in (0, 1):
        save(uniform(40, seed=job), f"a{job}.h5")
    script = 'job=$((OMPI_COMM_WORLD_RANK / 2)); exec "$1" invert a$job.h5 x$job.h5 --report r$job.json'
    assert run(launcher=(*on(3)["launcher"], "sh", "-c", script, "sh")).returncode == 0
    for job in (0, 1):
        assert_inverse(uniform(40, seed=job), load(f"x{job}.h5"))
        assert json.loads(Path(f"r{job}.json").read_text())["ranks"] == 2 - job


def test_a_failed_look_at_a_file_on_one_rank_hangs_none():
    arguments = "invert", save(uniform(150)), "x.h5", "--tile-width", 10, "--checkpoint"
    strike = f"LD_PRELOAD='{FAULTS}' FAULT_FILE=x.h5 FAULT_COUNTS=counts"
    assert run(*arguments, **on(2, strike)).returncode == 0
    statuses = set()
    for call in range(counts()["stat"]):
        Path("x.h5").unlink(missing_ok=True)
        done = run(*arguments, **on(2, f"{strike} FAULT='fail stat {call}'"))
        assert done.stderr.count("tileinv: error:") == (done.returncode != 0), done.stderr
        statuses.add(done.returncode)
    assert 4 in statuses and statuses <= {0, 2, 4}


def test_a_frozen_rank_ends_the_job_and_it_resumes():
    arguments = "invert", save(uniform(150)), "x.h5", "--checkpoint", "--tile-width", 10
    frozen = on(2, f"LD_PRELOAD='{FAULTS}' FAULT='STOP fdatasync 9'")
    done = run(*arguments, env={"TILEINV_RANK_TIMEOUT": "5"}, **frozen)
    assert done.returncode != 0 and "silent for 5 s" in done.stderr
    assert succeed(*arguments, **on(2))["resumed_fraction"] > 0
    assert_inverse(uniform(150), load())


def test_a_launcher_that_gives_no_count_still_shares_the_job():
    # As Cray's PALS does, with one rank on each node.
    hide = "env", "-u", "OMPI_COMM_WORLD_SIZE", "PALS_RANKID=0", "PALS_LOCAL_SIZE=1"
    assert succeed("invert", save(uniform(40)), "x.h5", launcher=(*on(2)["launcher"], *hide))["ranks"] == 2
