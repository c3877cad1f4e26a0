"""The INT8 gemm's accuracy beside dgemm's, on whole inversions. It needs PyTorch and a GPU."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measure import installed, mapped, row, tileinv


def families(torch: Any, n: int, folder: Path, files: list[Path]) -> Iterator[tuple[str, Any]]:
    torch.manual_seed(0)
    steps = torch.arange(n, dtype=torch.float64, device="cuda")
    identity = torch.diag(torch.ones_like(steps))
    uniform = torch.rand_like(identity) - 0.5
    points = torch.rand_like(steps).sort().values
    kernel = torch.exp(-100 * (points[:, None] - points) ** 2) + 1e-6 * identity
    orthogonal = torch.linalg.qr(uniform).Q
    yield "uniform", uniform
    yield "positive definite", uniform + uniform.T + 2 * n**0.5 * identity
    yield "graded singular values, 1 to 1e-8", (orthogonal * 10 ** (-8 * steps / n)) @ orthogonal.flip(0, 1)
    yield "graded entries, over 6 decades", uniform * 10 ** (-6 * torch.rand_like(uniform))
    yield (
        "badly scaled, over 40 decades",
        uniform * 10 ** (40 * torch.rand_like(steps))[:, None] * 10 ** (-40 * points),
    )
    yield "Gaussian kernel + 1e-6 I", kernel
    yield "the same, columns weighted", kernel * (1 + steps / n)
    yield "quickly decaying inverse", 0.9 ** (steps[:, None] - steps).abs() * (1 + 0.01 * uniform) + identity
    for kind in ("covariance", "economy", "interpolation", "scattering", "diffusion"):
        dtype = "complex128" if kind == "scattering" else "float64"
        tileinv("generate", folder / "a.h5", "--size", n, "--kind", kind, "--type", dtype, "--overwrite")
        yield kind, torch.from_numpy(mapped(folder / "a.h5")).cuda()
    for path in files:
        matrix = installed("scipy.io").mmread(path).toarray()
        yield path.stem, torch.from_numpy(matrix.astype(np.result_type(matrix, float))).cuda()


def errors(torch: Any, a: Any, x: Any) -> tuple[float, float, float]:
    """The equilibrated |A X - I|, free of its own rounding, and X's error in norm and on its diagonal."""

    def power_of_two(matrix: Any, axis: int) -> Any:
        return 2 ** matrix.abs().amax(axis, keepdim=True).log2().ceil()

    def leading_bits(matrix: Any, axis: int) -> Any:
        shift = power_of_two(matrix, axis) * 2.0**34 * (1 + 1j if matrix.is_complex() else 1)
        return matrix + shift - shift

    rows = power_of_two(a, 1)
    columns = power_of_two(a / rows, 0)
    a, x = a / rows / columns, x * rows.T * columns.T
    a_high, x_high = leading_bits(a, 1), leading_bits(x, 0)
    residual = torch.eye(len(a), device="cuda") - a_high @ x_high - a_high @ (x - x_high) - (a - a_high) @ x
    error, x = (matrix / rows.T / columns.T for matrix in (x @ residual, x))
    worst = error.diagonal().abs().max() / x.diagonal().abs().max()
    return float(residual.norm()), float(error.norm() / x.norm()), float(worst)


def accuracy(folder: Path, n: int, files: list[Path]) -> None:
    torch = installed("torch")
    row("matrix", "INT8 or skipped", "moduli", "residual", "error in norm", "diagonal's worst entry")
    for name, a in families(torch, n, folder, files):
        with h5py.File(folder / "a.h5", "w") as file:
            file["A"] = a.cpu().numpy()
        torch.cuda.empty_cache()
        found = []
        for gemm in ("native", "int8"):
            options = "--gpus", 1, "--gemm", gemm, "--tile-width", -(-len(a) // 3), "--overwrite"
            report = tileinv("invert", folder / "a.h5", folder / "x.h5", *options, "--force")
            found.append(errors(torch, a, torch.from_numpy(mapped(folder / "x.h5")).cuda()))
            torch.cuda.empty_cache()
        row(
            name,
            f"{report['int8_fraction']:.0%}",
            f"{report['moduli']:.1f}",
            *(f"{int8:.1e} ({int8 / native:.1f} ×)" for native, int8 in zip(*found, strict=True)),
        )
