"""The extension module. File names are bytes, as os.fsencode gives them."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

version: str

class Scalar(enum.Enum): ...  # type: ignore[misc]
class Layout(enum.Enum): ...  # type: ignore[misc]
class Structure(enum.Enum): ...  # type: ignore[misc]
class Triangle(enum.Enum): ...  # type: ignore[misc]
class Gemm(enum.Enum): ...  # type: ignore[misc]
class Operation(enum.Enum): ...  # type: ignore[misc]
class Precision(enum.Enum): ...  # type: ignore[misc]
class Kind(enum.Enum): ...  # type: ignore[misc]
class Engine: ...

class IndexSet:
    @staticmethod
    def of_indices(indices: Sequence[int], /) -> IndexSet: ...
    @staticmethod
    def of_mask(mask: Sequence[bool], /) -> IndexSet: ...
    @staticmethod
    def read(text: bytes, /) -> IndexSet: ...

class Options:
    """These are the fields that the package itself looks at. The others are named as in C++."""

    shift: list[complex]
    subset: IndexSet | None
    only_rows: IndexSet | None
    only_columns: IndexSet | None
    diagonal: bool
    overwrite_a: bool
    output_type: Scalar | None

class Report:
    log_abs_determinant: float
    determinant_sign: complex
    warnings: list[str]
    gpu_troubles: list[str]
    def json(self) -> str: ...

class GpuArray:
    def __init__(self, capsule: object) -> None: ...
    @property
    def type(self) -> Scalar | None: ...
    @property
    def address(self) -> int: ...
    @property
    def strides(self) -> list[int]: ...

class Matrix:
    @staticmethod
    def of_gpu_array(array: GpuArray, type: Scalar, label: str, /) -> Matrix: ...
    type: str
    shape: list[int]
    @staticmethod
    def of_array(array: NDArray[Any], type: Scalar, label: str, /) -> Matrix: ...
    @staticmethod
    def of_slices(
        move: Callable[[int, int, NDArray[Any], bool], None],
        size: Sequence[int],
        chunk: Sequence[int],
        type: Scalar,
        label: str,
        /,
    ) -> Matrix: ...
    @staticmethod
    def of_input(
        name: bytes, is_square: bool, rows: int, must_be_written: bool, options: Options, /
    ) -> Matrix: ...
    @staticmethod
    def of_output(
        name: bytes,
        size: Sequence[int],
        axes: int,
        members: int,
        type: Scalar,
        sources: list[bytes],
        options: Options,
        /,
    ) -> Matrix: ...

class Factors:
    report: Report
    order: int
    type: str
    @staticmethod
    def of(a: Matrix, options: Options, /) -> Factors: ...
    @staticmethod
    def is_file(name: bytes, /) -> bool: ...
    @staticmethod
    def open(name: bytes, /) -> Factors: ...
    def load(self, options: Options, /) -> None: ...
    def save(self, name: bytes, options: Options, /) -> None: ...

def run(
    operation: Operation,
    a: Matrix | Factors,
    b: Matrix | None,
    result: Matrix | None,
    waits: bool,
    options: Options,
    /,
) -> Report: ...
def run_on_files(operation: Operation, names: list[bytes], options: Options, /) -> Report: ...
def order(rows: int, options: Options, /) -> int: ...
def inverse_size(n: int, options: Options, /) -> list[int]: ...
def generate(target: Matrix, kind: Kind, seed: int, options: Options, /) -> None: ...
def generate_file(name: bytes, n: int, kind: Kind, seed: int, options: Options, /) -> None: ...
def plan(
    file: bytes | None,
    n: int,
    type: Scalar,
    operation: Operation,
    columns: int,
    ranks: int,
    in_memory: bool,
    options: Options,
    /,
) -> str: ...
def is_same_file(a: bytes, b: bytes, /) -> bool: ...
def read_vector(name: bytes, /) -> list[complex]: ...
def parse_bytes(text: str, /) -> int: ...
