"""Reruns the comparisons in docs/performance.md and docs/accuracy.md, with the peers that are installed.

Run it from the project's root: python3 scripts/compare SECTION... TILEINV and TILEINV_LIBRARY name another
build.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import on_cpu
import on_gpu
import python_on_gpu
import questions
from accuracy import accuracy
from formats import formats
from interfaces import interfaces
from measure import installed, row, tileinv


def scaling() -> None:
    """Predicted, for nodes of up to eight H100s with 112 cores and 2 TiB of memory."""
    counts = 1, 2, 4, 8, 16, 32, 64
    row("n", *counts)
    for n in (100_000, 200_000, 500_000, 1_000_000):
        options = "--size", n, "--host-memory", "2T", "--cpus", 112
        plans = [
            tileinv("plan", "--in-memory", *options, "--gpus", min(gpus, 8), "--ranks", -(-gpus // 8))
            for gpus in counts
        ]
        times = [plan["expected_seconds"] for plan in plans]
        row(
            f"{n:,}",
            *(
                f"{time:,.0f} s ({times[0] / time / gpus:.0%})"
                for time, gpus in zip(times, counts, strict=True)
            ),
        )


def plot(rates: on_gpu.Rates, path: Path) -> None:
    figure, axes = installed("matplotlib.pyplot").subplots(figsize=(7, 3.6), layout="constrained")
    for name, by_size in rates.items():
        axes.plot(*zip(*sorted(by_size.items()), strict=True), "o-", label=name)
    ticks = sorted(rates["tileinv, economy"])
    axes.set(
        xscale="log",
        xlabel="n",
        ylabel="TFLOP/s (2n³ flops)",
        ylim=0,
        title="Inverting a general float64 matrix, host to host",
    )
    axes.set_xticks(ticks, [f"{n:,}" for n in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    rates: on_gpu.Rates = {}
    sections: dict[str, Callable[[Path], on_gpu.Rates | None]] = {
        "large": lambda _: on_gpu.large(),
        "files": lambda folder: on_gpu.files(folder, arguments.disk),
        "operations": lambda _: on_gpu.operations(),
        "stacks": lambda _: on_gpu.stacks(),
        "accuracy": lambda folder: accuracy(folder, arguments.size, arguments.matrices),
        "interfaces": lambda folder: interfaces(folder, arguments.sizes),
        "cpu": lambda folder: on_cpu.cpu(folder, arguments.size),
        "questions": lambda folder: questions.on_cpu(folder, arguments.size),
        "questions-on-gpu": lambda _: questions.on_gpu(),
        "python": lambda _: questions.through_python(),
        "python-from-host": lambda _: python_on_gpu.host_to_host(arguments.sizes),
        "python-on-gpu": lambda _: python_on_gpu.on_the_card(arguments.sizes),
        "reading": on_cpu.reading,
        "formats": lambda folder: formats(folder, arguments.disk),
        "ranks": lambda folder: on_cpu.ranks(folder, arguments.size),
        "scaling": lambda _: scaling(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=sections)
    parser.add_argument("--folder", type=Path, default=Path("/dev/shm"), help="for matrix files")
    parser.add_argument("--disk", type=Path, default=Path(), help="for scratch")
    parser.add_argument("--size", type=int, default=8000, help="for accuracy, cpu, questions and ranks")
    parser.add_argument(
        "--sizes",
        type=int,
        nargs="+",
        default=[10, 300, 3000, 30000],
        help="for interfaces, python-from-host and python-on-gpu",
    )
    parser.add_argument(
        "--matrices", type=Path, nargs="*", default=[], help="Matrix Market files for accuracy"
    )
    parser.add_argument("--plot", type=Path, help="draws the rates of python-from-host and large")
    arguments = parser.parse_args()
    for section in arguments.sections:
        print(f"\n{section}")
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            for name, by_size in (sections[section](Path(folder)) or {}).items():
                rates.setdefault(name, {}).update(by_size)
    if arguments.plot:
        plot(rates, arguments.plot)


if __name__ == "__main__":
    main()
