import fcntl
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    assert_inverse,
    counts,
    definite,
    faulty,
    flip,
    load,
    refuse,
    save,
    succeed,
    uniform,
    with_fault,
)

N = 120
STORE, PARTIAL = "x.h5.tileinv-scratch", "x.h5.tileinv-partial"
INVERT = "invert", "a.h5", "x.h5", "--gpus", 0
SPILL = *INVERT, "--host-memory", "130K", "--cpus", 2, "--tile-width", 10
CHECKPOINT = *INVERT, "--checkpoint", "--tile-width", 10


def finish(a, *arguments):
    report = succeed(*arguments)
    assert_inverse(a, load())
    assert not [name for name in os.listdir() if "tileinv" in name]
    return report


def offset_of(name):
    with h5py.File(STORE) as store:
        return store[name].id.get_offset()


def allows_direct_reads():
    try:
        os.close(os.open("a.h5", os.O_RDONLY | os.O_DIRECT))
    except OSError:
        return False
    return True


def late_failure():
    a = definite(N)
    a[-1, -1] = 1e-3
    return a


@pytest.mark.parametrize("signal", ["TERM", "INT", "USR1"])
def test_a_signal_saves_the_work(signal):
    save(uniform(N))
    assert with_fault(f"{signal} fdatasync 9", *CHECKPOINT).returncode == 75
    assert not os.path.exists("x.h5")
    assert 0.1 < finish(uniform(N), *CHECKPOINT)["resumed_fraction"] < 0.5


def test_a_signal_without_a_checkpoint_leaves_nothing():
    save(uniform(N))
    assert with_fault("TERM fallocate 0", *INVERT, "--tile-width", 10).returncode == 128 + 15
    assert sorted(os.listdir()) == ["a.h5", "counts"]


def test_the_store_is_as_documented():
    save(definite(N))
    with_fault("kill fdatasync 8", *CHECKPOINT)
    with h5py.File(STORE) as store:
        assert (store.attrs["format_version"], store.attrs["n"], store.attrs["tile_width"]) == (1, N, 10)
        assert store["records"].shape == (4, 12, 2)
        assert store["sweep0/tile1"].shape == (10, N - 10)
        np.testing.assert_array_equal(np.diag(store["sweep0/tile1"]), store["pivot_values"][10:20].real)


def test_other_input_is_noticed_despite_its_size_and_time():
    a = uniform(N)
    save(a)
    with_fault("kill fdatasync 9", *SPILL)
    before = os.stat("a.h5")
    a[100, 3] = np.nextafter(a[100, 3], 1)
    with h5py.File("a.h5", "a") as file:
        file["A"][...] = a
    os.utime("a.h5", ns=(before.st_atime_ns, before.st_mtime_ns))
    report = finish(a, *SPILL)
    assert report["resumed_fraction"] == 0
    assert "other input" in report["notices"][0]


@pytest.mark.parametrize("option", [("--shift", 1), ("--output-type", "float32"), ("--precision", "single")])
def test_other_options_start_afresh(option):
    save(definite(N))
    with_fault("kill fdatasync 9", *SPILL)
    assert finish(definite(N) + np.eye(N) * (option[1] == 1), *SPILL, *option)["resumed_fraction"] == 0


def test_a_damaged_panel_sends_the_run_back():
    save(uniform(N))
    with_fault("kill fdatasync 24", *SPILL)
    flip(STORE, offset_of("sweep0/tile9") + 80)
    report = finish(uniform(N), *SPILL)
    assert any("tile 9" in notice and "damaged" in notice for notice in report["notices"])
    assert 0 < report["resumed_fraction"] < 0.5


def test_other_budgets_resume_while_the_width_fits():
    save(uniform(400))
    with_fault("kill fdatasync 7", *INVERT, "--host-memory", "900K")
    refuse(4, "cannot be resumed.*--host-memory", *INVERT, "--host-memory", "250K")
    assert finish(uniform(400), *INVERT)["resumed_fraction"] > 0


def test_a_failed_cholesky_is_not_tried_again():
    save(late_failure())
    with_fault("kill fdatasync 25", *CHECKPOINT)
    assert finish(late_failure(), *CHECKPOINT)["resumed_fraction"] > 0


def test_solve_and_multiply_resume():
    save(uniform(N)), save(uniform(N, 50, seed=1), "b.h5")
    for name, operation, syncs in (("solve", np.linalg.solve, 24), ("multiply", np.matmul, 8)):
        arguments = name, "a.h5", "b.h5", "x.h5", "--checkpoint", "--tile-width", 10, "--overwrite"
        assert with_fault(f"kill fdatasync {syncs}", *arguments).returncode == -9
        assert succeed(*arguments)["resumed_fraction"] > 0
        np.testing.assert_allclose(load(), operation(uniform(N), uniform(N, 50, seed=1)), atol=1e-10)


@pytest.mark.parametrize("held", [STORE, PARTIAL])
def test_two_runs_cannot_share(held):
    save(uniform(N))
    with_fault("kill fdatasync 9", *SPILL)
    with open(held) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        refuse(4, "in use by another run", *SPILL)
    assert finish(uniform(N), *SPILL)["resumed_fraction"] > 0


def test_a_stored_checkpoint_of_format_1_resumes():
    for name in ("a.h5", STORE, PARTIAL):
        shutil.copy(Path(__file__).parent / "format1" / name, name)
    report = finish(load("a.h5"), *INVERT)
    assert report["resumed_fraction"] > 0.5
    assert len(report["notices"]) == 1


@pytest.mark.parametrize("locking", ["TRUE", "BEST_EFFORT", "FALSE"])
def test_hdf5s_own_locks_do_not_collide_with_ours(locking):
    save(uniform(N))
    assert with_fault("kill fdatasync 9", *CHECKPOINT, HDF5_USE_FILE_LOCKING=locking).returncode == -9
    assert succeed(*CHECKPOINT, env={"HDF5_USE_FILE_LOCKING": locking})["resumed_fraction"] > 0.1
    assert_inverse(uniform(N), load())


def test_a_store_that_cannot_be_read_is_not_taken_for_damaged():
    save(uniform(N))
    with_fault("kill fdatasync 9", *CHECKPOINT)
    before = Path(STORE).read_bytes()
    for read in range(24):  # through HDF5's reads, and into the records
        done = with_fault(f"fail pread {read}", *CHECKPOINT, FAULT_FILE=STORE)
        if done.returncode == 0:  # HDF5 tries some reads again
            assert "resuming" in done.stderr and "afresh" not in done.stderr
            os.remove("x.h5")
            with_fault("kill fdatasync 9", *CHECKPOINT)
            before = Path(STORE).read_bytes()
        else:
            assert done.returncode == 4 and "Input/output error" in done.stderr, done.stderr
            assert Path(STORE).read_bytes() == before
    assert finish(uniform(N), *CHECKPOINT)["resumed_fraction"] > 0.1


def test_a_full_quota_is_not_swallowed():
    save(uniform(N))
    done = with_fault("quota sync_file_range 9", *CHECKPOINT)
    assert done.returncode == 4 and "quota" in done.stderr
    finish(uniform(N), *CHECKPOINT)


def test_a_signal_while_the_input_is_restaged_asks_for_a_rerun():
    save(uniform(400), chunks=(50, 400), compression="gzip")
    spill = *INVERT, "--host-memory", "900K", "--tile-width", 10
    assert with_fault("USR1 fallocate 0", *spill, FAULT_FILE=".tmp").returncode == 75
    finish(uniform(400), *spill)


def test_a_signal_while_the_input_is_decoded_asks_for_a_rerun():
    np.savetxt("a.csv", uniform(400), delimiter=",")
    arguments = "invert", "a.csv", "x.h5", "--host-memory", "1M", "--overwrite"
    with_fault("", *arguments, FAULT_FILE="a.csv")
    midway = f"USR1 pread {counts()['pread'] * 3 // 4}"
    assert with_fault(midway, *arguments, "--checkpoint", FAULT_FILE="a.csv").returncode == 75


@pytest.mark.parametrize(("page", "direct"), [(64 << 10, True), (3 << 20, False)])
def test_direct_reads_suit_large_pages_or_give_way(page, direct):
    a = uniform(1100)
    save(a)
    if not allows_direct_reads():
        pytest.skip("this file system has no direct I/O")
    arguments = *INVERT, "--host-memory", "6M", "--tile-width", 130, "--cpus", 1
    assert succeed(*arguments, env=faulty("", FAULT_PAGE=str(page)))["scratch_bytes_read"] > 0
    assert (counts()["direct_read"] > 0) == direct
    assert_inverse(a, load())
