"""Every operation, through every interface, in every type, beside the faster of NumPy and PyTorch."""

import ctypes
import statistics
import time
from collections.abc import Callable
from ctypes import c_int32, c_int64, c_void_p
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measure import LIBRARY, TYPES, Matrix, installed, precision_of, row, seconds, tileinv, uniform

ROW_MAJOR = 1


class COptions(ctypes.Structure):
    _fields_ = (
        ("sizes", c_int64 * 3),
        ("choices", c_int32 * 4),
        ("single_precision", c_int32),
        ("force", c_int32),
        ("rest", c_int64 * 58),
    )


class Case:
    """An operation's operands. `solve` has up to 100 columns, and a stack about three million entries."""

    def __init__(self, operation: str, n: int, dtype: str) -> None:
        self.operation, self.n, self.dtype = operation, n, dtype
        self.count = max(3_000_000 // n**2, 2)
        self.a = uniform((self.count, n, n) if operation == "stack" else (n, n), dtype)
        self.b = uniform((n, min(n, 100)), dtype) if operation == "solve" else self.a
        self.repeat = 21 if n <= 300 and operation != "stack" else 3 if n <= 3000 else 1

    def in_cpp(self) -> float:
        sizes = "--size", self.n, "--count", self.count, "--columns", self.b.shape[-1]
        options = "--operation", self.operation, "--type", self.dtype, *precision_of(self.dtype)
        # A first call would hardly change the longest times.
        repeat = ("--repeat", self.repeat) if self.repeat > 1 else ()
        return float(tileinv("bench", *sizes, *options, *repeat)["total"])

    def in_c(self, library: Any) -> float:
        """It overwrites an operand."""
        single = bool(precision_of(self.dtype))
        options = ctypes.byref(COptions(single_precision=single, force=single))
        n, columns = c_int64(self.n), c_int64(self.b.shape[-1])
        result = np.ones_like(self.a) if self.operation == "multiply" else self.b
        a, x = c_void_p(self.a.ctypes.data), c_void_p(result.ctypes.data)
        calls: dict[str, tuple[Any, ...]] = {
            "invert": (library.tileinv_invert, n, x, n),
            "stack": (library.tileinv_invert_batch, n, x, n, c_int64(self.count), c_int64(self.n**2)),
            "solve": (library.tileinv_solve, n, columns, a, n, x, columns),
            "multiply": (library.tileinv_multiply, n, n, n, a, n, a, n, x, n),
        }
        call, *arguments = calls[self.operation]
        original = result.copy() if self.repeat > 1 else result
        times = []
        for _ in range(self.repeat):
            if original is not result:
                result[...] = original
            start = time.perf_counter()
            status = call(TYPES.index(self.dtype), ROW_MAJOR, *arguments, options, None)
            times.append(time.perf_counter() - start)
            if status != 0:
                raise RuntimeError(library.tileinv_message())
        return statistics.median(times)

    def as_command(self, folder: Path) -> float:
        """The whole process."""
        a, b, x = (folder / f"{name}.h5" for name in "abx")
        if self.operation == "invert":  # the next two operations use it too
            tileinv("generate", a, "--size", self.n, "--type", self.dtype, "--overwrite")
        elif self.operation != "multiply":
            with h5py.File(b, "w") as file:
                file["A"] = self.b
        words = {"invert": ("invert", a), "stack": ("invert", b), "solve": ("solve", a, b)}
        command = words.get(self.operation, ("multiply", a, a))
        wall = float(tileinv(*command, x, *precision_of(self.dtype))["wall"])
        x.unlink()
        return wall

    def by_peer(self) -> float:
        def work(module: Any, move: Callable[[Matrix], Any]) -> Any:
            a = move(self.a)
            if self.operation == "solve":
                return module.linalg.solve(a, move(self.b))
            return a @ move(self.b) if self.operation == "multiply" else module.linalg.inv(a)

        torch = installed("torch")
        has_gpu = torch and torch.cuda.is_available()
        times = []
        if self.n <= 3000 or not has_gpu:
            times.append(seconds(lambda: work(np, lambda matrix: matrix), self.repeat))
        if has_gpu:
            times.append(
                seconds(lambda: work(torch, lambda host: torch.from_numpy(host).cuda()).cpu(), self.repeat)
            )
            torch.cuda.empty_cache()
        return min(times)


def interfaces(folder: Path, sizes: list[int]) -> None:
    library = ctypes.CDLL(LIBRARY)
    library.tileinv_message.restype = ctypes.c_char_p
    library.tileinv_start(None)
    row("operation", "n", "type", "C++, ms", "C", "command", "peer")
    for n in sizes:
        for dtype in TYPES:
            for operation in ("invert", "solve", "multiply", "stack")[: 4 if n <= 3000 else 3]:
                case = Case(operation, n, dtype)
                peer, cpp, command = case.by_peer(), case.in_cpp(), case.as_command(folder)
                row(operation, n, dtype, *(1e3 * value for value in (cpp, case.in_c(library), command, peer)))
    library.tileinv_stop()
