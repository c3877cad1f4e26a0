"""From keywords to the library's options."""

import enum
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._errors import InputError

Choice = TypeVar("Choice", bound=enum.Enum)
SETS = "subset", "only_rows", "only_columns"


def is_name(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def choice(kind: type[Choice], word: object) -> Choice:
    try:
        return kind[str(word).replace("_", "-")]
    except KeyError:
        raise InputError(f"{word!r} is none of {', '.join(kind.__members__)}") from None


def scalar(dtype: Any) -> _core.Scalar:
    return choice(_core.Scalar, np.dtype(dtype).name)


class ProgressBar:
    """Redraws one line, which a terminal and a notebook both show in place."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._is_shown = False

    def __call__(self, phase: str, fraction: float, seconds_left: float) -> None:
        if time.monotonic() - self._start > 0.5:
            left = f", ETA {seconds_left:.0f} s" if seconds_left >= 0 else ""
            self._draw(f"{phase:8} [{'#' * int(30 * fraction):30}] {fraction:4.0%}{left}")
            self._is_shown = True

    def clear(self) -> None:
        if self._is_shown:
            self._draw("")

    @staticmethod
    def _draw(line: str) -> None:
        print(f"\r{line:64}", end="" if line else "\r", file=sys.stderr, flush=True)


def _size(value: Any) -> int:
    return _core.parse_bytes(str(value))


def _shift(value: Any) -> list[complex]:
    if is_name(value):
        return _core.read_vector(os.fsencode(value))
    if np.ndim(value) > 1:
        raise InputError("shift is a number, or a vector for the diagonal")
    return list(np.ravel(value).astype(complex).tolist())


CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "gpu_memory": _size,
    "host_memory": _size,
    "gemm": lambda word: choice(_core.Gemm, word),
    "structure": lambda word: choice(_core.Structure, word),
    "triangle": lambda word: choice(_core.Triangle, word),
    "precision": lambda word: choice(_core.Precision, word),
    "file_layout": lambda word: choice(_core.Layout, word),
    "output_type": scalar,
    "raw_type": scalar,
    "scratch": os.fsencode,
    "trace": os.fsencode,
    "shift": _shift,
}


def options_from(keywords: Mapping[str, Any]) -> _core.Options:
    """All but the sets, which `add_sets` takes once the matrix is open. None means the default."""
    options = _core.Options()
    for name, value in keywords.items():
        if not hasattr(options, name):
            raise TypeError(f"tileinv has no option {name!r}")
        if value is None or name in SETS:
            continue
        converted = CONVERSIONS[name](value) if name in CONVERSIONS else value
        try:
            setattr(options, name, converted.item() if isinstance(converted, np.generic) else converted)
        except TypeError:
            raise InputError(f"{name} cannot be {value!r}") from None
    return options


def _index_set(name: str, value: Any, rows: Callable[[], int]) -> _core.IndexSet:
    if is_name(value):
        return _core.IndexSet.read(os.fsencode(value))
    indices = np.arange(*value.indices(rows())) if isinstance(value, slice) else np.atleast_1d(value)
    if indices.ndim > 1 or (indices.dtype.kind not in "biu" and indices.size > 0):
        raise InputError(f"{name} is a slice, or a vector of integers or booleans")
    if indices.dtype.kind == "b":
        return _core.IndexSet.of_mask([bool(flag) for flag in indices])
    if indices.size > 0 and indices.min() < 0:
        n = rows()
        indices = np.where((indices < 0) & (indices >= -n), indices.astype(np.int64) + n, indices)
    return _core.IndexSet.of_indices(indices.tolist())


def add_sets(options: _core.Options, keywords: Mapping[str, Any], rows: Callable[[], int]) -> None:
    """`rows` gives A's, and is called only for a set that counts from its end."""
    for name in SETS:
        if keywords.get(name) is not None:
            size = rows if name == "subset" else lambda: _core.order(rows(), options)
            setattr(options, name, _index_set(name, keywords[name], size))
