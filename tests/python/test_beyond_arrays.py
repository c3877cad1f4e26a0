import multiprocessing
import os
import subprocess
import sys
import threading

import h5py
import numpy as np
import pytest
import tileinv
import zarr

N = 300
A = np.random.default_rng(1).standard_normal((N, N)) + 40 * np.eye(N)[::-1]
X = np.linalg.inv(A)


def close(found, expected):
    np.testing.assert_allclose(found[...], expected, atol=1e-13 * np.abs(expected).max())


@pytest.mark.parametrize("host_memory", [None, "500K"])
def test_datasets_and_memory_maps_are_streamed(host_memory):
    with h5py.File("a.h5", "w") as file:
        mapped = np.lib.format.open_memmap("a.npy", "w+", A.dtype, A.shape)
        mapped[...] = A
        in_zarr = zarr.create_array("a.zarr", data=A, chunks=(64, 50))
        sources = file.create_dataset("A", data=A, chunks=(32, 32), compression="gzip"), in_zarr, mapped
        targets = (
            file.create_dataset("X", A.shape, A.dtype),
            zarr.zeros_like(in_zarr),
            np.zeros((N, 2 * N))[:, ::2],
        )
        for source, target in zip(sources, targets, strict=True):
            found, report = tileinv.inv(source, out=target, host_memory=host_memory, return_report=True)
            assert found is target and (report.scratch_bytes > 0) == bool(host_memory)
            close(target, X)
            close(tileinv.solve(source, A[:, 0], host_memory=host_memory), np.eye(N)[0])
        tileinv.inv(file["A"], out=file["A"], host_memory=host_memory)
        close(file["A"], X)
    assert sorted(os.listdir()) == ["a.h5", "a.npy", "a.zarr"]


def test_a_dataset_is_untouched_unless_the_result_passes():
    with h5py.File("x.h5", "w") as file:
        out = file.create_dataset("X", data=A)
        with pytest.raises(tileinv.SingularError):
            tileinv.inv(A[:, :-1] @ A[:-1], out=out, tile_width=32)
        assert np.array_equal(out, A)


def test_a_sources_own_error_comes_through():
    class Failing:
        shape, dtype = A.shape, A.dtype

        def __getitem__(self, place):
            raise OSError("the share has gone")

    with pytest.raises(OSError, match="has gone"):
        tileinv.inv(Failing(), tile_width=32)


def test_files_mix_with_arrays(tmp_path):
    assert tileinv.inv(A, out=tmp_path / "x.h5") == tmp_path / "x.h5"
    close(tileinv.inv("x.h5"), A)
    tileinv.inv("x.h5", out="a.h5", rows=slice(-2, None))
    with h5py.File("a.h5") as file:
        close(file["A"], A[-2:])
    close(tileinv.matmul("a.h5", X), np.eye(N)[-2:])
    with pytest.raises(tileinv.InputError, match="is an input"):
        tileinv.solve("x.h5", A, out="x.h5", overwrite=True)
    with pytest.raises(tileinv.InputError, match="exists"):
        tileinv.inv(A, out="a.h5")


def test_progress_runs_in_python_and_can_cancel():
    phases = set()
    tileinv.inv(A, progress=lambda phase, fraction, seconds_left: phases.add(phase))
    assert "compute" in phases
    own = A.copy()
    with pytest.raises(tileinv.Cancelled):
        tileinv.inv(own, overwrite_a=True, progress=lambda phase, *_: phase != "compute")
    assert np.array_equal(own, A)


def in_child(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=100, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_ctrl_c_stops_a_job_while_another_thread_runs():
    script = """
import os, signal, threading, tileinv
computing = threading.Event()
threading.Thread(target=lambda: (computing.wait(), os.kill(os.getpid(), signal.SIGINT))).start()
a = tileinv.generate(5000)
try:
    tileinv.inv(a, progress=lambda phase, *_: computing.set() if phase == "compute" else None)
except KeyboardInterrupt:
    print("stopped", tileinv.inv([[2]], tile_width=1))
"""
    assert in_child(script) == "stopped [[0.5]]\n"


@pytest.mark.parametrize("modules", ["tileinv, h5py, scipy.linalg", "scipy.linalg, h5py, tileinv"])
def test_beside_other_copies_of_its_libraries(modules):
    script = f"""
import {modules}
tileinv.generate(200, out="a.h5")
with h5py.File("a.h5") as file:
    print(abs(tileinv.inv("a.h5", tile_width=32) - scipy.linalg.inv(file["A"])).max() < 1e-8)
"""
    assert in_child(script) == "True\n"


def error_on_workers(_):
    return np.abs(tileinv.inv(A, tile_width=32) - X).max()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_in_workers_after_the_parent_has_used_it(method):
    assert error_on_workers(0) < 1e-14
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert max(pool.map_async(error_on_workers, range(4)).get(100)) < 1e-14
    assert error_on_workers(0) < 1e-14


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_that_is_forked_during_a_call_says_so():
    inside, forked = threading.Event(), threading.Event()
    thread = threading.Thread(
        target=lambda: tileinv.inv(A, progress=lambda *_: (inside.set(), forked.wait()))
    )
    thread.start()
    inside.wait()
    try:
        with (
            multiprocessing.get_context("fork").Pool(1) as pool,
            pytest.raises(tileinv.Error, match="forked"),
        ):
            pool.apply_async(error_on_workers, [0]).get(100)
    finally:
        forked.set()
        thread.join()
