"""Comparisons on the CPU."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from measure import Matrix, installed, row, seconds, tileinv, uniform

NUMPY_PROCESS = """import sys, h5py, numpy
with h5py.File(sys.argv[1]) as a, h5py.File(sys.argv[2], "w") as x:
    x["A"] = numpy.linalg.inv(a["A"][...])"""


def getri(a: Matrix) -> object:
    lapack = installed("scipy.linalg").lapack
    factors, pivots, _ = lapack.dgetrf(a)
    return lapack.dgetri(factors, pivots, lwork=64 * len(a), overwrite_lu=True)


def cpu(folder: Path, n: int) -> None:
    a = uniform((n, n))
    row(f"n = {n}", "seconds")
    row("dgemm, the same flops", seconds(lambda: a @ a))
    row("numpy.linalg.inv", seconds(lambda: np.linalg.inv(a)))
    for kind in ("uniform", "positive-definite"):
        row(f"tileinv, {kind}", tileinv("bench", "--size", n, "--kind", kind, "--gpus", 0)["total"])

    row("n", "API call, µs", "getrf + getri, µs", "command, s", "Python process, s")
    source, target = folder / "a.h5", folder / "x.h5"
    for size in (8, 32, 100, 500, 2000):
        repeat = 51 if size <= 500 else 3
        call = tileinv("bench", "--size", size, "--repeat", repeat, "--gpus", 0)["total"]
        peer = seconds(partial(getri, np.asfortranarray(uniform((size, size)))), repeat)
        tileinv("generate", source, "--size", size, "--overwrite")
        command = seconds(lambda: tileinv("invert", source, target, "--overwrite"), 3)
        process = seconds(
            lambda: subprocess.run([sys.executable, "-c", NUMPY_PROCESS, source, target], check=True), 3
        )
        row(size, round(1e6 * call), round(1e6 * peer), command, process)


def reading(folder: Path) -> None:
    """`verify` reads its first matrix once in its scan."""
    n = 6000
    a = np.round(uniform((n, n)), 3) + n * np.eye(n)
    with h5py.File(folder / "a.h5", "w") as file:
        file["contiguous"] = a
        file.create_dataset("chunked", data=a, chunks=True)
        file.create_dataset("gzip", data=a, compression="gzip", compression_opts=1)
    tileinv("invert", f"{folder}/a.h5:/contiguous", f"{folder}/x.h5:/A", "--overwrite")
    row("layout", "read and scan, s", "h5py's read, s")
    with h5py.File(folder / "a.h5") as file:
        for name in file:
            ours = tileinv("verify", f"{folder}/a.h5:/{name}", folder / "x.h5")["seconds"]["scan"]
            row(name, ours, seconds(partial(file[name].__getitem__, ...)))


def ranks(folder: Path, n: int) -> None:
    tileinv("generate", folder / "a.h5", "--size", n, "--overwrite")
    mpirun = "mpirun", "--allow-run-as-root", "--bind-to", "core", "-n"
    for count in ("1", "2"):
        report = tileinv(
            "invert", folder / "a.h5", folder / "x.h5", "--overwrite", "--gpus", 0, launcher=(*mpirun, count)
        )
        row(f"{count} single-core ranks", report["total"])
    peer = folder / "scalapack"
    build: list[str | Path] = [
        "mpicxx",
        "-O2",
        Path(__file__).with_name("scalapack.cpp"),
        "-o",
        peer,
        "-lscalapack-openmpi",
    ]
    if shutil.which("mpicxx") and subprocess.run(build, capture_output=True, check=False).returncode == 0:
        for block in ("64", "192"):
            done = subprocess.run(
                [*mpirun, "2", peer, str(n), block], capture_output=True, text=True, check=True
            )
            row(f"ScaLAPACK on 2 ranks, blocks of {block}", float(done.stdout))
