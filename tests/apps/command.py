"""Runs the command, and judges what it writes."""

import json
import os
import re
import subprocess

import h5py
import numpy as np

PROGRAM = os.environ["TILEINV"]
FAULTS = os.environ["TILEINV_FAULTS"]
MPIEXEC = os.environ.get("TILEINV_MPIEXEC", "")
# Importing hdf5plugin or netCDF4 may point this at plugins that are built for another HDF5.
ENVIRONMENT = dict(os.environ)


def run(*arguments, env=None, launcher=(), **options):
    return subprocess.run(
        [*launcher, PROGRAM, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        env=ENVIRONMENT | (env or {}),
        check=False,
        **options,
    )


def on(ranks, last_rank=""):
    """`last_rank` holds variables for that rank alone."""
    script = f'[ "$OMPI_COMM_WORLD_RANK" != {ranks - 1} ] || export _=_ {last_rank}; exec "$@"'
    options = "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)
    return {"launcher": (MPIEXEC, *options, "sh", "-c", script, "sh")}


def faulty(fault, **more):
    """The variables under which faults.cpp strikes."""
    return {"LD_PRELOAD": FAULTS, "FAULT": fault, "FAULT_COUNTS": "counts"} | more


def with_fault(fault, *arguments, **more):
    return run(*arguments, env=faulty(fault, **more))


def counts():
    """Of each call, in the last run with faults that ended by itself."""
    with open("counts") as lines:
        return {call: int(count) for call, count in map(str.split, lines)}


def flip(path, offset, bit=0):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))


def succeed(*arguments, **options):
    done = run(*arguments, "--report", "-", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "{}")


def refuse(status, cause, *arguments, **options):
    before = set(os.listdir())
    done = run(*arguments, **options)
    assert done.returncode == status, done.stderr
    assert re.search(cause, done.stderr, re.DOTALL), done.stderr
    assert "HDF5-DIAG" not in done.stderr
    assert set(os.listdir()) == before
    return done.stderr


def uniform(rows, columns=None, seed=0):
    return np.random.default_rng(seed).random((rows, columns or rows)) - 0.5


def definite(n):
    a = uniform(n)
    return a + a.T + 2 * np.sqrt(n) * np.eye(n)


def hollow(n, reach=1):
    """Symmetric, with a zero diagonal. Each row's large entry lies `reach` columns away."""
    a = uniform(n) / n
    partners = np.arange(n).reshape(-1, 2, reach)[:, ::-1].ravel()
    return (a + a.T + np.eye(n)[partners]) * (1 - np.eye(n))


def save(values, file="a.h5", name="A", attrs=None, **storage):
    with h5py.File(file, "a") as opened:
        opened.create_dataset(name, data=values, **storage).attrs.update(attrs or {})
    return file


def load(file="x.h5", name="A"):
    with h5py.File(file) as opened:
        values = opened[name][...]
    members = values.dtype.names
    return values[members[0]] + 1j * values[members[1]] if members else values


def assert_inverse(a, x):
    """LAPACK's ratio, on the side that is small for a row-major file."""
    assert x.shape == a.shape
    norms = [np.linalg.norm(m, np.inf) for m in (a @ x - np.eye(len(a)), a, x)]
    assert norms[0] / (len(a) * norms[1] * norms[2] * np.finfo(x.dtype).eps / 2) < 30


def inverts(source, a, *options, **how):
    report = succeed("invert", source, "x.h5:/X", "--overwrite", *options, **how)
    assert_inverse(a, load("x.h5", "X"))
    return report
