"""The Python package beside PyTorch and CuPy. It must be importable, as with PYTHONPATH=build/python."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from measure import TYPES, installed, row, seconds
from on_gpu import peers


def host_to_host(sizes: list[int]) -> None:
    package = installed("tileinv")
    row("type", "n", "tileinv, s", *peers(), "speed-up")
    for n in sizes:
        for dtype in TYPES:
            if 3.1 * n * n * np.dtype(dtype).itemsize > installed("torch").cuda.mem_get_info()[0]:
                continue  # the peers would run out of memory
            a = package.generate(n, "scattering" if "complex" in dtype else "interpolation", dtype=dtype)
            repeat, others = (3 if n <= 8192 else 1), []
            package.inv(a[:4096, :4096], gpus=1)
            ours = seconds(partial(package.inv, a), repeat)
            for invert, release in peers().values():
                invert(a[:2048, :2048].copy())
                others.append(seconds(partial(invert, a), repeat))
                release()
            row(dtype, f"{n:,}", ours, *others, min(others) / ours)


def on_the_card(sizes: list[int]) -> None:
    package, torch = installed("tileinv"), installed("torch")

    def timed(invert: Callable[[Any], object], a: Any) -> float:
        invert(a[:4096, :4096])
        found = seconds(lambda: (invert(a), torch.cuda.synchronize()), 5 if len(a) <= 16384 else 1)
        torch.cuda.empty_cache()
        return found

    kinds = "interpolation", "economy", "covariance"
    row("n", *kinds, "torch.linalg.inv", "least speed-up")
    for n in sizes:
        ours = []
        for kind in kinds:
            a = torch.from_numpy(package.generate(n, kind)).cuda()
            ours.append(timed(package.inv, a))
        theirs = timed(torch.linalg.inv, a)
        row(f"{n:,}", *ours, theirs, theirs / max(ours))
