"""A matrix or a vector that stays on its GPU."""

from typing import Any

import numpy as np

from . import _core
from ._libraries import Library, Shape


class GpuArray:
    def __init__(self, native: Any, library: Library) -> None:
        self.native, self.library = native, library
        self.shape: Shape = tuple(native.shape)
        self.dtype: np.dtype[Any] = library.dtype_of(native)
        self.exported = _core.GpuArray(library.export(native))

    @property
    def is_direct(self) -> bool:
        """Whether the library can use it where it lies."""
        return self.exported.type is not None and has_unit_stride(self.shape, self.exported.strides, 1)

    @property
    def is_fortran(self) -> bool:
        return self.exported.strides[0] == 1

    def copy(self, dtype: np.dtype[Any] | None = None) -> "GpuArray":
        return GpuArray(self.library.copy(self.native, dtype or self.dtype), self.library)

    def may_share_memory(self, other: "GpuArray") -> bool:
        (begin, end), (other_begin, other_end) = self._addresses(), other._addresses()
        return begin < other_end and other_begin < end

    def _addresses(self) -> tuple[int, int]:
        reaches = [
            (length - 1) * stride * self.dtype.itemsize
            for length, stride in zip(self.shape, self.exported.strides, strict=True)
        ]
        first = self.exported.address
        return (
            first + sum(min(reach, 0) for reach in reaches),
            first + sum(max(reach, 0) for reach in reaches) + self.dtype.itemsize,
        )


def has_unit_stride(shape: Shape, strides: Any, entry: int) -> bool:
    """Whether a vector is contiguous, or a matrix's rows or columns are. `entry` is one entry's stride."""
    if len(shape) == 1:
        return bool(shape[0] == 1 or strides[0] == entry)
    return any(
        (shape[inner] == 1 or strides[inner] == entry)
        and (
            shape[1 - inner] == 1
            or (strides[1 - inner] % entry == 0 and strides[1 - inner] >= entry * shape[inner])
        )
        for inner in (0, 1)
    )
