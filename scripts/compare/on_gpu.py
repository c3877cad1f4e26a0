"""Comparisons that need a GPU."""

import ctypes
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measure import Matrix, installed, mapped, row, seconds, tileinv, uniform

TORCH_PROCESS = """import sys, h5py, torch
with h5py.File(sys.argv[1]) as a, h5py.File(sys.argv[2], "w") as x:
    x["A"] = torch.linalg.inv(torch.from_numpy(a["A"][...]).cuda()).cpu().numpy()"""

Rates = dict[str, dict[int, float]]
GENERAL_KINDS = "uniform", "economy"


def peers() -> dict[str, tuple[Callable[[Matrix], object], Callable[[], object]]]:
    """For each: a host-to-host inverse, and a call that gives its GPU memory back."""
    torch, cupy = installed("torch"), installed("cupy")
    found: dict[str, tuple[Callable[[Matrix], object], Callable[[], object]]] = {}
    if torch:
        found[f"PyTorch {torch.__version__.split('+')[0]}"] = (
            lambda a: torch.linalg.inv(torch.from_numpy(a).cuda()).cpu(),
            torch.cuda.empty_cache,
        )
    if cupy:
        found[f"CuPy {cupy.__version__}"] = (
            lambda a: cupy.linalg.inv(cupy.asarray(a)).get(),
            cupy.get_default_memory_pool().free_all_blocks,
        )
    return found


def details(report: dict[str, Any]) -> tuple[object, ...]:
    return (
        report["expected_seconds"],
        report["tile_width"],
        f"{report['int8_fraction']:.0%}",
        f"{report['moduli']:.1f}",
        f"{report['error']:.0e}",
    )


DETAILS = "planned", "width", "INT8 or skipped", "moduli", "error"


def large() -> Rates:
    """Returns the TFLOP/s of the slowest and fastest general kinds."""
    rates: Rates = {}
    row("bench", "seconds", "TFLOP/s", *DETAILS)
    for options in (
        "100000 --kind interpolation",
        "100000 --kind economy",
        "100000 --kind uniform",
        "100000 --kind covariance",
        "100000 --kind diffusion",
        "64000 --kind scattering --type complex128",
        "100000 --kind economy --gpu-memory 16G",
    ):
        report = tileinv("bench", "--size", *options.split())
        row(options, report["total"], report["tflops"], *details(report))
        if options.endswith(GENERAL_KINDS):
            rates[f"tileinv, {options.split()[-1]}"] = {report["n"]: report["tflops"]}
    return rates


def files(folder: Path, disk: Path) -> None:
    a, x = folder / "a.h5", folder / "x.h5"
    tileinv("generate", a, "--size", 40000, "--kind", "uniform", "--overwrite")
    row("n = 40,000", "process, s", *DETAILS, "NumPy's residual")
    for options in ((), ("--gpu-memory", "4G", "--host-memory", "6G", "--scratch", disk)):
        x.unlink(missing_ok=True)
        report = tileinv("invert", a, x, *options)
        probes = np.random.default_rng(0).standard_normal((40000, 8))
        product = mapped(a) @ (mapped(x) @ probes)
        row(
            " ".join(map(str, options)),
            report["wall"],
            *details(report),
            f"{np.linalg.norm(product - probes) / 8**0.5:.0e}",
            {
                name: report[name]
                for name in ("scratch_bytes_written", "scratch_bytes_read", "peak_resident_bytes")
            },
        )
    x.unlink()
    if installed("torch"):
        row(
            "h5py + PyTorch",
            seconds(lambda: subprocess.run([sys.executable, "-c", TORCH_PROCESS, a, x], check=True)),
        )


def cublas_xt(n: int) -> float:
    """Its best seconds on pinned matrices, over block sizes whose buffers fit in 4 GiB."""
    library, runtime = ctypes.CDLL("libcublas.so.13"), installed("cupy").cuda.runtime
    handle, matrices = ctypes.c_void_p(), [uniform((n, n)) for _ in range(3)]
    library.cublasXtCreate(ctypes.byref(handle))
    library.cublasXtDeviceSelect(handle, 1, ctypes.byref(ctypes.c_int(0)))
    size, one, zero = ctypes.c_size_t(n), ctypes.byref(ctypes.c_double(1)), ctypes.byref(ctypes.c_double(0))
    a, b, c = (ctypes.c_void_p(matrix.ctypes.data) for matrix in matrices)

    def multiply() -> None:
        for matrix in matrices:
            runtime.hostRegister(matrix.ctypes.data, matrix.nbytes, 0)
        if library.cublasXtDgemm(handle, 0, 0, size, size, size, one, a, size, b, size, zero, c, size) != 0:
            raise RuntimeError("cublasXtDgemm failed")
        for matrix in matrices:
            runtime.hostUnregister(matrix.ctypes.data)

    times = []
    for block in (4096, 8192):
        library.cublasXtSetBlockDim(handle, block)
        times.append(seconds(multiply))
    library.cublasXtDestroy(handle)
    return min(times)


def operations() -> None:
    report = tileinv("bench", "--operation", "solve", "--size", 100000, "--gpu-memory", "16G")
    row("solve, n = 100,000", report["total"], *details(report))
    report = tileinv("bench", "--operation", "multiply", "--size", 40000, "--gpu-memory", "4G")
    row("multiply, n = 40,000", report["total"], *details(report))
    if installed("cupy"):
        row("cublasXt, pinning included", cublas_xt(40000))


def stacks() -> None:
    row("stack", "tileinv, ms", "NumPy", *peers())
    for count, n in ((100000, 6), (20000, 32), (2000, 256)):
        ours = tileinv("bench", "--operation", "stack", "--size", n, "--count", count, "--repeat", 5)["total"]
        a = uniform((count, n, n))
        others = [seconds(partial(invert, a), 3) for invert, _ in peers().values()]
        row(
            f"{count} of {n} x {n}",
            *(1e3 * value for value in (ours, seconds(partial(np.linalg.inv, a)), *others)),
        )
