"""Kept factors and parts of an inverse, beside LAPACK on the CPU and PyTorch on a GPU."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measure import Matrix, installed, mapped, row, seconds, tileinv, uniform


def generated(folder: Path, kind: str, n: int) -> Matrix:
    tileinv("generate", folder / "a.h5", "--size", n, "--kind", kind, "--overwrite")
    return np.asfortranarray(mapped(folder / "a.h5"))


def bench(n: int, kind: str, *options: object) -> float:
    return float(tileinv("bench", "--size", n, "--kind", kind, *options)["total"])


def kept_on_cpu(folder: Path) -> None:
    lapack = installed("scipy.linalg").lapack
    row("n", "1 column, ms", "getrs", "100 columns", "getrs")
    for n in (500, 1000, 2000, 4000, 8000):
        factors, pivots, _ = lapack.dgetrf(generated(folder, "economy", n))
        repeat, cells = (201 if n <= 1000 else 11), []
        for columns in (1, 100):
            options = "--operation", "solve", "--kept", "--columns", columns, "--repeat", repeat, "--gpus", 0
            b = np.asfortranarray(uniform((n, columns)))
            cells += [
                bench(n, "economy", *options),
                seconds(partial(lapack.dgetrs, factors, pivots, b), repeat),
            ]
        row(f"{n:,}", *(1e3 * cell for cell in cells))


def parts_on_cpu(folder: Path, n: int) -> None:
    """Each peer is the cheapest way that SciPy has."""
    linalg = installed("scipy.linalg")
    lapack = linalg.lapack
    covariance, economy = generated(folder, "covariance", n), generated(folder, "economy", n)

    def lower() -> Matrix:
        factor: Matrix = lapack.dpotrf(covariance, lower=True)[0]
        return factor

    def diagonal() -> object:
        inverse = lapack.dtrtri(lower(), lower=True, overwrite_c=True)[0]
        return np.einsum("ij,ij->j", inverse, inverse)

    b = np.asfortranarray(uniform((n, 100)))
    subset = np.arange(0, 3 * n // 4)
    jobs: list[tuple[str, str, Callable[[], object]]] = [
        ("covariance", "--operation logdet", lambda: np.log(np.diag(lower())).sum()),
        ("covariance", "--operation cholesky", lower),
        ("covariance", "--diagonal", diagonal),
        (
            "covariance",
            f"--operation logdet --subset 0:{len(subset)}",
            lambda: lapack.dpotrf(covariance[np.ix_(subset, subset)].T, overwrite_a=True),
        ),
        ("economy", "--operation solve", lambda: lapack.dgesv(economy, b)),
        (
            "economy",
            "--only-rows 0:100",
            lambda: lapack.dgetrs(*lapack.dgetrf(economy)[:2], np.eye(n, 100), trans=1),
        ),
    ]
    row(f"n = {n:,}", "tileinv, s", "SciPy")
    for kind, options, peer in jobs:
        row(
            f"{kind} {options}",
            bench(n, kind, *options.split(), "--repeat", 3, "--gpus", 0),
            seconds(peer, 3),
        )

    row("solving a stack, 1 column", "tileinv, ms", "NumPy")
    for count, size in ((100_000, 6), (20_000, 32), (200, 256)):
        options = f"--operation solve-stack --count {count} --columns 1 --repeat 5 --gpus 0"
        peer = partial(np.linalg.solve, uniform((count, size, size)), uniform((count, size, 1)))
        row(
            f"{count:,} of {size} x {size}",
            1e3 * bench(size, "uniform", *options.split()),
            1e3 * seconds(peer, 5),
        )


def through_python() -> None:
    """The package must be importable, as with PYTHONPATH=build/python."""
    package = installed("tileinv")
    row("n", "inv, ms", "NumPy", "inv of a covariance", "NumPy", "solve", "NumPy")
    for n in (2, 10, 100, 300, 1000, 2000):
        a, c = (package.generate(n, kind) for kind in ("economy", "covariance"))
        jobs = ("inv", a), ("inv", c), ("solve", a, np.ones(n))
        calls = [
            partial(getattr(module, name), *operands)
            for name, *operands in jobs
            for module in (package, np.linalg)
        ]
        row(f"{n:,}", *(1e3 * seconds(call, 201 if n <= 300 else 7) for call in calls))


def on_cpu(folder: Path, n: int) -> None:
    kept_on_cpu(folder)
    parts_on_cpu(folder, n)


def on_gpu() -> None:
    row("bench", "seconds")
    for n, kind, options in (
        (100_000, "covariance", "--operation logdet"),
        (100_000, "covariance", "--diagonal"),
        (100_000, "uniform", "--operation solve --gpu-memory 16G"),
        (100_000, "uniform", "--operation solve --kept --repeat 1"),
        (48_000, "uniform", "--operation solve --kept --repeat 5 --columns 1"),
        (48_000, "uniform", "--operation solve --kept --repeat 5"),
    ):
        row(f"{n} --kind {kind} {options}", bench(n, kind, *options.split()))
    if torch := installed("torch"):
        factors = torch.linalg.lu_factor(torch.rand(48_000, 48_000, dtype=torch.float64, device="cuda"))

        def solve(b: Any) -> object:
            return torch.linalg.lu_solve(*factors, b.cuda()).cpu()

        for columns in (1, 100):
            b = torch.rand(48_000, columns, dtype=torch.float64)
            row(f"PyTorch's lu_solve, {columns} columns", seconds(partial(solve, b), 5))
