"""From arrays, files and whatever slices like an array to the library's matrices."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InputError, ShapeError

Array = NDArray[Any]
Shape = tuple[int, ...]
SCALARS: dict[np.dtype[Any], _core.Scalar] = {
    np.dtype(name): scalar for name, scalar in _core.Scalar.__members__.items()
}
# A larger array that the library cannot read where it lies is converted piece by piece.
LARGEST_COPY = 1 << 24


def floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The library's type for these values. As in numpy.linalg, integers count as float64."""
    if dtype in SCALARS:
        return dtype
    if dtype.kind not in "biufc":
        raise InputError(f"a matrix holds real or complex numbers, not {dtype}")
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def array_like(value: Any) -> Any:
    """An array, or an object that has a shape and a dtype and gives arrays for slices."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "__cuda_array_interface__"):
        raise InputError("the array is on a GPU: copy it to the host")
    if hasattr(value, "toarray"):
        raise InputError("the matrix is sparse: give its toarray()")
    if isinstance(value, np.ma.MaskedArray):  # missing values are refused where they are used
        return np.ma.filled(value.astype(floating(value.dtype)), np.nan)
    is_sliced = not isinstance(value, np.ndarray | np.generic) and isinstance(
        getattr(value, "dtype", None), np.dtype
    )
    if is_sliced and len(value.shape) == 2:
        return value
    return np.asarray(value[...] if is_sliced else value)


def is_direct(array: Any) -> bool:
    """Whether the library can use a matrix, or a stack of them, where it lies."""
    if not isinstance(array, np.ndarray) or array.dtype not in SCALARS or not array.flags.aligned:
        return False
    if array.flags.c_contiguous or array.ndim > 2:
        return bool(array.flags.c_contiguous)
    size = array.itemsize
    return any(
        array.strides[inner] == size
        and array.strides[1 - inner] % size == 0
        and array.strides[1 - inner] >= size * array.shape[inner]
        for inner in (0, 1)
    )


def _sliced(source: Any, dtype: np.dtype[Any], label: str) -> _core.Matrix:
    def move(row: int, column: int, piece: Array, writes: bool) -> None:
        place = slice(row, row + piece.shape[0]), slice(column, column + piece.shape[1])
        if writes:
            source[place] = piece.astype(dtype)  # a copy, since it may be kept
        else:
            with np.errstate(over="ignore"):  # the scan names the entry
                piece[...] = array_like(source[place])

    chunks = getattr(source, "chunks", None)
    is_regular = chunks is not None and all(isinstance(length, int) for length in chunks)
    return _core.Matrix.of_slices(
        move, source.shape, chunks if chunks and is_regular else (1, 1), SCALARS[dtype], label
    )


def matrix_of(array: Any, label: str) -> _core.Matrix:
    """For reading a matrix or a stack with three axes."""
    if is_direct(array):
        return _core.Matrix.of_array(array, SCALARS[array.dtype], label)
    dtype = floating(array.dtype)
    if isinstance(array, np.ndarray) and (array.ndim > 2 or array.nbytes <= LARGEST_COPY):
        return _core.Matrix.of_array(np.array(array, dtype, order="C"), SCALARS[dtype], label)
    return _sliced(array, dtype, label)


class Result:
    """Where a result of `shape` goes: a new array, the caller's, or a file."""

    def __init__(self, out: Any, shape: Shape, dtype: np.dtype[Any], order: Any = "C") -> None:
        self.shape, self.dtype, self._out = shape, dtype, out
        self._array: Any = None
        if out is None:
            self._array = self._out = np.empty(shape, dtype, order)
        elif not isinstance(out, str | os.PathLike):
            self._take(out)

    def _take(self, out: Any) -> None:
        if not isinstance(getattr(out, "dtype", None), np.dtype) or out.dtype.kind not in "fc":
            raise InputError("out is a file name, or an array or dataset of a floating-point type")
        if tuple(out.shape) != self.shape:
            raise ShapeError(f"out has the shape {tuple(out.shape)}, but the result has {self.shape}")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise InputError("out is read-only")
        if out.dtype.itemsize < (8 if out.dtype.kind == "c" else 4):
            raise InputError("out has less than single precision, in which the check would not hold")
        self.dtype = floating(out.dtype)
        is_whole = len(self.shape) == 2 or (
            len(self.shape) == 1 and is_direct(out) and out.flags.c_contiguous
        )
        self._array = out if is_whole else np.empty(self.shape, self.dtype)

    @property
    def is_file(self) -> bool:
        return self._array is None

    def member(self, index: Shape) -> Any:
        if self.is_file:
            raise InputError("this result of a stack cannot be written to a file: give an array or a dataset")
        return self._array[index]

    def matrix(self, size: Shape, sources: list[bytes], options: _core.Options) -> _core.Matrix:
        """`size` is (rows, columns), or (members, rows, columns). No file of `sources` is overwritten."""
        scalar = SCALARS[self.dtype]
        if self.is_file:
            if len(size) == 3 and size != self.shape:
                raise InputError(f"a file takes a stack with three axes, not one of the shape {self.shape}")
            name, members = os.fsencode(self._out), math.prod(size[:-2])
            return _core.Matrix.of_output(name, size[-2:], len(self.shape), members, scalar, sources, options)
        array = self._array if self.shape == size else self._array.reshape(size)
        if is_direct(array):
            return _core.Matrix.of_array(array, scalar, "the result")
        return _sliced(array, self.dtype, "the result")

    def finish(self) -> Any:
        if not self.is_file and self._array is not self._out:
            self._out[...] = self._array
        return self._out
