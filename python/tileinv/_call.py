"""One call: its operands' shapes by numpy.linalg's rules, and the jobs that give its result."""

import json
import math
import os
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._errors import AccuracyWarning, InputError, ShapeError
from ._libraries import Library, Shape, library_of
from ._operands import SCALARS, Result, array_like, floating, is_direct, is_writable, matrix_of, on_host
from ._options import ProgressBar, add_sets, is_name, options_from
from ._runtime import RUNTIME

OPERATIONS = dict(_core.Operation.__members__)


class Report(SimpleNamespace):
    """The fields of the command's JSON report, as attributes."""


def report_from(text: str) -> Report:
    report: Report = json.loads(text, object_hook=lambda fields: Report(**fields))
    return report


class Kept(NamedTuple):
    factors: _core.Factors
    library: Library | None  # of the matrix that they came from


class Operand:
    """A matrix, vector or stack that has been opened, or kept factors."""

    def __init__(self, value: Any, label: str, call: "Call", is_square: bool, rows: int = 0) -> None:
        self.label = label
        self.array: Any = None
        self.opened: _core.Matrix | _core.Factors | None = None
        self.library = library_of(value)
        if isinstance(value, Kept):
            value, self.library = value
        elif is_name(value):
            name = os.fsencode(value)
            call.sources.append(name)
            must_be_written = not is_square or bool(call.options.shift)
            is_kept = _core.Factors.is_file(name)
            value = (
                _core.Factors.open(name)
                if is_kept
                else _core.Matrix.of_input(name, is_square, rows, must_be_written, call.options)
            )
        if isinstance(value, _core.Matrix | _core.Factors):
            self.opened, self.dtype = value, np.dtype(value.type)
            self.shape: Shape = (value.order,) * 2 if isinstance(value, _core.Factors) else tuple(value.shape)
        else:
            self.array = array_like(value, self.library)
            self.shape, self.dtype = tuple(self.array.shape), floating(self.array.dtype)
        if is_square and (len(self.shape) < 2 or self.shape[-1] != self.shape[-2]):
            raise ShapeError(f"{label} has the shape {self.shape}: its last two axes must be square")

    @property
    def is_kept(self) -> bool:
        return isinstance(self.opened, _core.Factors)

    def matrix(self) -> _core.Matrix:
        if isinstance(self.opened, _core.Factors):
            raise InputError("kept factors can stand only for A, in inv, solve, slogdet and cholesky")
        return self.opened or matrix_of(self.array, self.label)

    def as_first(self) -> _core.Matrix | _core.Factors:
        return self.opened or self.matrix()

    def members(self, stack: Shape, size: Shape) -> Any:
        """As an array of the shape stack + size."""
        if self.array is None:
            raise InputError(f"{self.label} must be an array or a dataset for this call on stacks")
        array = on_host(self.array)
        return np.broadcast_to(array.reshape(size) if array.ndim == 1 else array, stack + size)


class Call:
    """A context for the jobs of one call."""

    def __init__(self, operation: str, keywords: dict[str, Any]) -> None:
        self.operation = OPERATIONS[operation]
        self._returns_report = keywords.pop("return_report", False)
        progress = keywords.get("progress")
        self._bar = ProgressBar() if progress is True else None
        if isinstance(progress, bool):
            keywords["progress"] = self._bar
        self._keywords = keywords
        self.options = options_from(keywords)
        self.sources: list[bytes] = [
            os.fsencode(value)
            for name, value in keywords.items()
            if name in ("shift", "subset", "only_rows", "only_columns") and is_name(value)
        ]
        self.report: _core.Report | None = None

    def __enter__(self) -> "Call":
        RUNTIME.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        RUNTIME.__exit__(*failure)
        if self._bar:
            self._bar.clear()

    def add_sets(self, rows: Callable[[], int]) -> None:
        if self._keywords:
            add_sets(self.options, self._keywords, rows)

    def first(self, value: Any, is_square: bool = True) -> Operand:
        a = Operand(value, "A", self, is_square)
        self.add_sets(lambda: a.shape[-1])
        if self.options.overwrite_a and not (is_direct(a.array) and is_writable(a.array)):
            self.options.overwrite_a = False
        if self.options.overwrite_a and a.library:
            a.library.note_written(value)
        return a

    def order(self, a: Operand) -> int:
        """Of the matrix that the options make of A."""
        return (
            a.shape[-1]
            if a.is_kept or self.options.subset is None
            else _core.order(a.shape[-1], self.options)
        )

    def dtype(self, *operands: Operand) -> np.dtype[Any]:
        """NumPy's for the result, unless an option says otherwise."""
        if self.options.output_type is not None:
            return np.dtype(self.options.output_type.name)
        dtype = (
            operands[0].dtype
            if len(operands) == 1
            else np.result_type(*(operand.dtype for operand in operands))
        )
        is_shifted_off_axis = "shift" in self._keywords and any(value.imag for value in self.options.shift)
        return np.result_type(dtype, np.complex64) if is_shifted_off_axis else dtype

    def on_files(self, *values: Any) -> bool:
        """If all are file names, runs as the command does, which keeps the inputs' form and labels."""
        if not all(is_name(value) for value in values):
            return False
        if len(values) > 1 and any(
            _core.is_same_file(source, os.fsencode(values[-1])) for source in self.sources
        ):
            raise InputError(f"{os.fsdecode(values[-1])} is an input, and is never overwritten")
        self.add_sets(lambda: Operand(values[0], "A", self, True).shape[-1])
        self.note(_core.run_on_files(self.operation, [os.fsencode(value) for value in values], self.options))
        return True

    def run(
        self,
        a: _core.Matrix | _core.Factors,
        b: _core.Matrix | None = None,
        result: _core.Matrix | None = None,
        waits: bool = True,
    ) -> _core.Report:
        return self.note(_core.run(self.operation, a, b, result, waits, self.options))

    def run_stack(self, stack: Shape, a: Operand, b: Operand | None, size: Shape, result: Result) -> None:
        """As one job, for inv and solve. `size` is that of a member of the result."""
        count = math.prod(stack)

        def flat(operand: Operand, own: Shape) -> _core.Matrix:
            if operand.array is None and operand.shape == stack + own:
                return operand.matrix()
            return matrix_of(operand.members(stack, own).reshape(count, *own), operand.label)

        target = result.matrix((count, *size), self.sources, self.options)
        self.run(flat(a, a.shape[-2:]), flat(b, size) if b else None, target)

    def run_each(self, stack: Shape, a: Operand, b: Operand | None, size: Shape, result: Result) -> None:
        """As a job for each member."""
        firsts = a.members(stack, a.shape[-2:])
        seconds = b.members(stack, (b.shape[0], 1) if len(b.shape) == 1 else b.shape[-2:]) if b else None
        for index in np.ndindex(stack):
            target = _core.Matrix.of_array(
                result.member(index).reshape(size), SCALARS[result.dtype], "the result"
            )
            self.run(
                matrix_of(firsts[index], f"member {index} of A"),
                None if seconds is None else matrix_of(seconds[index], f"member {index} of B"),
                target,
            )

    def note(self, report: _core.Report) -> _core.Report:
        self.report = report
        for text in report.warnings:
            warnings.warn(text, AccuracyWarning, stacklevel=_depth_of_caller())
        for text in report.gpu_troubles:
            warnings.warn(text, RuntimeWarning, stacklevel=_depth_of_caller())
        return report

    def finish(self, value: Any) -> Any:
        """A stack that took several jobs gives its last one's report, and an empty one gives None."""
        if not self._returns_report:
            return value
        return value, None if self.report is None else report_from(self.report.json())


def _depth_of_caller() -> int:
    """The stack level of the first frame outside this package."""
    import inspect

    frame, depth = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth
