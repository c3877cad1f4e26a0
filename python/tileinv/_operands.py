"""From arrays, files and whatever slices like an array to the library's matrices."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InputError, ShapeError
from ._gpu_array import GpuArray, has_unit_stride
from ._libraries import Library, Shape, library_of

Array = NDArray[Any]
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


def array_like(value: Any, library: Library | None = None) -> Any:
    """An array, a GpuArray, or an object that has a shape and a dtype and gives arrays for slices."""
    if type(value) is np.ndarray:
        return value
    if library:
        value = library.plain(value)
        stays = library.is_on_gpu and len(value.shape) in (1, 2) and 0 not in value.shape
        return GpuArray(value, library) if stays else library.to_numpy(value)
    if hasattr(value, "__cuda_array_interface__"):
        raise InputError("the array is on a GPU, and has no DLPack: give cupy.asarray of it")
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


def on_host(array: Any) -> Array:
    """All of what `array_like` gave."""
    return np.asarray(array.library.to_numpy(array.native) if isinstance(array, GpuArray) else array[...])


def is_writable(array: Any) -> bool:
    return bool(array.library.is_mutable if isinstance(array, GpuArray) else array.flags.writeable)


def may_share_memory(one: Any, other: Any) -> bool:
    if isinstance(one, GpuArray) and isinstance(other, GpuArray):
        return one.may_share_memory(other)
    return isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and np.may_share_memory(one, other)


def is_direct(array: Any) -> bool:
    """Whether the library can use a matrix, or a stack of them, where it lies."""
    if isinstance(array, GpuArray):
        return array.is_direct
    if not isinstance(array, np.ndarray) or array.dtype not in SCALARS or not array.flags.aligned:
        return False
    if array.flags.c_contiguous or array.ndim > 2:
        return bool(array.flags.c_contiguous)
    return has_unit_stride(array.shape, array.strides, array.itemsize)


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
    """For reading a matrix or a stack with three axes. A vector is a column."""
    if isinstance(array, GpuArray):
        array = array if array.is_direct else array.copy(floating(array.dtype))
        return _core.Matrix.of_gpu_array(array.exported, SCALARS[array.dtype], label)
    if len(array.shape) == 1:
        array = array[:, None]
    if is_direct(array):
        return _core.Matrix.of_array(array, SCALARS[array.dtype], label)
    dtype = floating(array.dtype)
    if isinstance(array, np.ndarray) and (array.ndim > 2 or array.nbytes <= LARGEST_COPY):
        return _core.Matrix.of_array(np.array(array, dtype, order="C"), SCALARS[dtype], label)
    return _sliced(array, dtype, label)


class Result:
    """Where a result of the shape stack + size goes: a new array of `library`, the caller's, or a file."""

    def __init__(
        self,
        out: Any,
        stack: Shape,
        size: Shape,
        dtype: np.dtype[Any],
        library: Library | None,
        order: Any = "C",
    ) -> None:
        self.shape, self.dtype, self._out = stack + size, dtype, out
        self._library = library if out is None else library_of(out)
        # The caller's array as `array_like` gives it, and the one that the jobs write.
        self.given: Any = None
        self._array: Any = None
        if out is None and library and library.is_on_gpu and not stack and 0 not in size:
            self._array = GpuArray(library.empty(size, dtype, order), library)
        elif out is None:
            self._array = np.empty(self.shape, dtype, order)
        elif not isinstance(out, str | os.PathLike):
            self._take(out, bool(stack))

    def _take(self, out: Any, is_stack: bool) -> None:
        library = self._library
        dtype = library.dtype_of(library.plain(out)) if library else getattr(out, "dtype", None)
        if not isinstance(dtype, np.dtype) or dtype.kind not in "fc":
            raise InputError("out is a file name, or an array or dataset of a floating-point type")
        if tuple(out.shape) != self.shape:
            raise ShapeError(f"out has the shape {tuple(out.shape)}, but the result has {self.shape}")
        if not library.is_mutable if library else isinstance(out, np.ndarray) and not out.flags.writeable:
            raise InputError("out is read-only")
        if out.dtype.itemsize < (8 if dtype.kind == "c" else 4):
            raise InputError("out has less than single precision, in which the check would not hold")
        self.dtype = floating(dtype)
        if library and (library.is_on_gpu and is_stack or not library.is_plain(out)):
            self._array = np.empty(self.shape, self.dtype)
            return
        self.given = out = array_like(out, library) if library else out
        if isinstance(out, GpuArray):
            self._array = out if out.is_direct else out.copy(self.dtype)
            return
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
        return (self._array.native if isinstance(self._array, GpuArray) else self._array)[index]

    def matrix(self, size: Shape, sources: list[bytes], options: _core.Options) -> _core.Matrix:
        """`size` is (rows, columns), or (members, rows, columns). No file of `sources` is overwritten."""
        scalar = SCALARS[self.dtype]
        if self.is_file:
            if len(size) == 3 and size != self.shape:
                raise InputError(f"a file takes a stack with three axes, not one of the shape {self.shape}")
            name, members = os.fsencode(self._out), math.prod(size[:-2])
            return _core.Matrix.of_output(name, size[-2:], len(self.shape), members, scalar, sources, options)
        if isinstance(self._array, GpuArray):
            return matrix_of(self._array, "the result")
        array = self._array if self.shape == size else self._array.reshape(size)
        if is_direct(array):
            return _core.Matrix.of_array(array, scalar, "the result")
        return _sliced(array, self.dtype, "the result")

    def finish(self) -> Any:
        if self.is_file:
            return self._out
        made = self._array
        if isinstance(made, GpuArray):
            made = made.native
        elif self._library:
            made = self._library.from_numpy(made)
        if self._out is None:
            return made
        if self._array is not self.given:
            self._out[...] = made
        elif self._library:
            self._library.note_written(self._out)
        return self._out
