"""Reading each format, beside NumPy. The job is a product with a vector, which is mostly reading."""

import gzip
import shutil
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from measure import row, seconds, tileinv, uniform

N = 4000
REPEAT = 5


def formats(folder: Path, disk: Path) -> None:
    def job_seconds(name: str, *options: object) -> float:
        files = folder / name, folder / "v.npy", folder / "x.npy"
        common = "--overwrite", "--gpus", 0, "--scratch", disk, "--raw-type", "float64"
        return float(min(tileinv("multiply", *files, *common, *options)["total"] for _ in range(REPEAT)))

    a = uniform((N, N))
    np.save(folder / "v.npy", a[0])
    with h5py.File(folder / "a.h5", "w") as file:
        file["A"] = a
    np.save(folder / "a.npy", a)
    np.save(folder / "big-endian.npy", a.astype(">f8"))
    a.tofile(folder / "a.bin")
    row(f"n = {N}", "seconds")
    for name in ("a.h5", "a.npy", "a.bin", "big-endian.npy"):
        row(name, job_seconds(name))

    np.savetxt(folder / "19-digits.txt", a)
    np.savetxt(folder / "6-digits.csv", a, "%g", ",")
    with (
        (folder / "6-digits.csv").open("rb") as plain,
        gzip.open(folder / "6-digits.csv.gz", "wb", 1) as packed,
    ):
        shutil.copyfileobj(plain, packed)
    row("text", "one core, s", "all cores, s", "numpy.loadtxt, s", "ratio")
    for name in ("19-digits.txt", "6-digits.csv", "6-digits.csv.gz"):
        load = partial(np.loadtxt, folder / name, delimiter="," if "csv" in name else None)
        ours, peer = job_seconds(name), min(seconds(load) for _ in range(REPEAT))
        row(name, job_seconds(name, "--cpus", 1), ours, peer, peer / ours)
