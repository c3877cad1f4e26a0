"""Timing tileinv and its peers."""

import importlib
import importlib.util
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]
PROGRAM = os.environ.get("TILEINV", "build/bin/tileinv")
LIBRARY = os.environ.get("TILEINV_LIBRARY", "build/lib/libtileinv.so")
TYPES = "float32", "float64", "complex64", "complex128"


def installed(name: str) -> Any:
    """A module, or None."""
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def tileinv(*arguments: object, launcher: Sequence[str] = ()) -> dict[str, Any]:
    """The command's report, with the whole process's seconds as `wall` and the job's as `total`."""
    start = time.perf_counter()
    command = [*launcher, PROGRAM, *map(str, arguments), "--quiet", "--report", "-"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    wall = time.perf_counter() - start
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    report: dict[str, Any] = json.loads(done.stdout or "{}")
    return report | {"wall": wall, "total": report.get("seconds", {}).get("total")}


def precision_of(dtype: str) -> tuple[str, ...]:
    """In single precision a large random matrix fails its check, which is still computed."""
    return ("--precision", "single", "--force") if dtype in ("float32", "complex64") else ()


def seconds(call: Callable[[], object], repeat: int = 1) -> float:
    """The median of `repeat` calls."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times)


def uniform(shape: tuple[int, ...], dtype: str = "float64") -> Matrix:
    """Made on the GPU if there is one, which is much faster."""
    torch = installed("torch")
    if torch and torch.cuda.is_available():
        centre = 0.5 + 0.5j if "complex" in dtype else 0.5
        values = np.empty(shape, dtype)
        torch.from_numpy(values).copy_(
            torch.rand(shape, dtype=getattr(torch, dtype), device="cuda").sub_(centre)
        )
        torch.cuda.empty_cache()
        return values
    random = np.random.default_rng(0)
    parts = random.random(shape) - 0.5
    return (parts + 1j * (random.random(shape) - 0.5) if "complex" in dtype else parts).astype(dtype)


def mapped(path: Path) -> Matrix:
    with h5py.File(path) as file:
        return np.memmap(path, file["A"].dtype, "c", file["A"].id.get_offset(), file["A"].shape)


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
