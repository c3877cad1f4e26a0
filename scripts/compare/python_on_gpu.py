"""The Python package beside PyTorch and CuPy. It must be importable, as with PYTHONPATH=build/python."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from measure import TYPES, installed, row, seconds
from on_gpu import GENERAL_KINDS, Rates, peers


def host_to_host(sizes: list[int]) -> Rates:
    """Returns each contender's float64 TFLOP/s. A peer takes as long on any kind."""
    package = installed("tileinv")
    rates: Rates = {}
    row("type", "n", *GENERAL_KINDS, *peers(), "least speed-up")
    for dtype, n in product(TYPES, sizes):
        if 3.1 * n * n * np.dtype(dtype).itemsize > installed("torch").cuda.mem_get_info()[0]:
            continue  # the peers would run out of memory
        repeat, ours, others = (5 if n <= 8192 else 1), {}, {}
        for kind in GENERAL_KINDS:
            a = package.generate(n, kind, dtype=dtype)
            package.inv(a[:4096, :4096], gpus=1)
            ours[f"tileinv, {kind}"] = seconds(partial(package.inv, a), repeat)
        for name, (invert, release) in peers().items():
            invert(a[:2048, :2048].copy())
            others[name] = seconds(partial(invert, a), min(repeat, 3))
            release()
        row(dtype, f"{n:,}", *ours.values(), *others.values(), min(others.values()) / max(ours.values()))
        for name, value in (ours | others).items() if dtype == "float64" else ():
            rates.setdefault(name, {})[n] = 2 * n**3 / value / 1e12
    return rates


def on_the_card(sizes: list[int]) -> None:
    package, torch = installed("tileinv"), installed("torch")

    def timed(invert: Callable[[Any], object], a: Any) -> float:
        invert(a[:4096, :4096])
        found = seconds(lambda: (invert(a), torch.cuda.synchronize()), 5 if len(a) <= 16384 else 1)
        torch.cuda.empty_cache()
        return found

    kinds = *GENERAL_KINDS, "interpolation", "covariance"
    row("n", *kinds, "torch.linalg.inv", "least speed-up")
    for n in sizes:
        ours = []
        for kind in kinds:
            a = torch.from_numpy(package.generate(n, kind)).cuda()
            ours.append(timed(package.inv, a))
        theirs = timed(torch.linalg.inv, a)
        row(f"{n:,}", *ours, theirs, theirs / max(ours))
