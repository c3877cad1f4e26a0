"""The public functions. docs/python.md is their manual."""

import os
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._call import OPERATIONS, Call, Kept, Operand, Report, report_from
from ._errors import InputError, ShapeError
from ._gpu_array import GpuArray
from ._libraries import Library, Shape
from ._operands import SCALARS, Result, is_direct, matrix_of, may_share_memory
from ._options import choice, is_name, scalar


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def _stack_of(a: Operand, b: Operand) -> Shape:
    try:
        return np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ShapeError(f"stacks of the shapes {a.shape} and {b.shape} do not broadcast") from None


def _library_for(a: Operand, b: Operand) -> Library | None:
    """A result lies on a GPU if either operand does."""
    return b.library if b.library and not (a.library and a.library.is_on_gpu) else a.library


def _keep_apart(call: Call, a: Operand, *others: Any) -> None:
    """A's array may be worked in only if nothing else lies there."""
    if call.options.overwrite_a and any(may_share_memory(a.array, other) for other in others):
        call.options.overwrite_a = False


def _invert(call: Call, value: Any, out: Any) -> Any:
    if call.on_files(value, out):
        return out
    a = call.first(value)
    stack, n, dtype = a.shape[:-2], call.order(a), call.dtype(a)
    size = tuple(_core.inverse_size(n, call.options))
    options = call.options
    is_whole = not (options.diagonal or options.subset or options.only_rows or options.only_columns)
    if out is None and call.options.overwrite_a and is_whole and not stack and dtype == a.dtype:
        out = value if a.library else a.array
    is_fortran = not stack and (
        a.array.is_fortran
        if isinstance(a.array, GpuArray)
        else isinstance(a.array, np.ndarray) and a.array.flags.f_contiguous
    )
    result = Result(
        out, stack, size[:1] if call.options.diagonal else size, dtype, a.library, "F" if is_fortran else "C"
    )
    given = result.given
    if 0 in a.shape:
        pass
    elif stack:
        (call.run_stack if is_whole else call.run_each)(stack, a, None, size, result)
    elif out is (value if a.library else a.array) and is_direct(given) and is_whole:
        matrix = a.matrix()
        call.run(matrix, None, matrix)
    else:
        _keep_apart(call, a, given)
        # An array of its own is worked in place. Any other target waits for the verdict.
        waits = out is not None and (may_share_memory(a.array, given) or not is_direct(given))
        call.run(a.as_first(), None, result.matrix(size, call.sources, call.options), waits)
    return result.finish()


def inv(a: Any, *, out: Any = None, rows: Any = None, columns: Any = None, **options: Any) -> Any:
    """The inverse of a matrix or of each in a stack, or only some of its `rows` and `columns`."""
    if rows is not None:
        options["only_rows"] = rows
    if columns is not None:
        options["only_columns"] = columns
    with Call("invert", options) as call:
        return call.finish(_invert(call, a, out))


def inv_diagonal(a: Any, *, out: Any = None, **options: Any) -> Any:
    """The diagonal of the inverse, without the rest."""
    return inv(a, out=out, diagonal=True, **options)


def _with_right_side(call: Call, a: Operand, rows: Shape, value: Any, out: Any) -> Any:
    """For solve and matmul. `rows` are those of the result and of B."""
    b = Operand(value, "B", call, False, rows[1])
    is_vector = len(b.shape) == 1
    if not b.shape or b.shape[0 if is_vector else -2] != rows[1]:
        raise ShapeError(f"A has the shape {a.shape}, so B needs {rows[1]} rows, but its shape is {b.shape}")
    stack, size = _stack_of(a, b), (rows[0], 1 if is_vector else b.shape[-1])
    result = Result(out, stack, size[:1] if is_vector else size, call.dtype(a, b), _library_for(a, b))
    given = result.given
    solves = call.operation is OPERATIONS["solve"]
    _keep_apart(call, a, given, b.array)
    if 0 in result.shape:
        pass
    elif rows[1] == 0:
        result.member(())[...] = 0
    elif not stack:
        waits = solves or (out is not None and not is_direct(given))
        if not solves:  # its result is written while its operands are read
            for operand in (a, b):
                operand.array = (
                    operand.array.copy() if may_share_memory(operand.array, given) else operand.array
                )
        call.run(a.as_first(), b.matrix(), result.matrix(size, call.sources, call.options), waits)
    elif solves and len(a.shape) == 2:  # one factorisation serves all members
        columns = np.moveaxis(b.members(stack, size), -2, 0)
        solved = np.empty(columns.shape, result.dtype)
        call.run(
            a.as_first(),
            matrix_of(columns.reshape(rows[1], -1), "B"),
            matrix_of(solved.reshape(rows[0], -1), "X"),
        )
        result.member(())[...] = np.moveaxis(solved, 0, -2)
    else:
        (call.run_stack if solves else call.run_each)(stack, a, b, size, result)
    return result.finish()


def solve(a: Any, b: Any, *, out: Any = None, **options: Any) -> Any:
    """The solution of A X = B. As in NumPy 2, `b` is a vector only if it has one axis."""
    with Call("solve", options) as call:
        if call.on_files(a, b, out):
            return call.finish(out)
        first = call.first(a)
        return call.finish(_with_right_side(call, first, (call.order(first),) * 2, b, out))


def matmul(a: Any, b: Any, *, out: Any = None, **options: Any) -> Any:
    """The product A B, where A has at least two axes."""
    with Call("multiply", options) as call:
        if call.on_files(a, b, out):
            return call.finish(out)
        first = call.first(a, is_square=False)
        if len(first.shape) < 2:
            raise ShapeError(f"A has the shape {first.shape}: give it at least two axes, as in a[None]")
        first.opened = first.matrix() if first.opened else None
        size = first.shape[-2:] if call.options.subset is None else (call.order(first),) * 2
        return call.finish(_with_right_side(call, first, size, b, out))


def slogdet(a: Any, **options: Any) -> Any:
    """The determinant's sign and the logarithm of its magnitude. A singular matrix raises SingularError."""
    with Call("logdet", options) as call:
        first = call.first(a)
        stack = first.shape[:-2]
        signs = np.ones(stack, call.dtype(first))
        logarithms = np.zeros(stack, signs.real.dtype)
        members = first.members(stack, first.shape[-2:]) if stack else None
        for index in np.ndindex(stack) if first.shape[-1] > 0 else ():
            report = call.run(
                first.as_first() if members is None else matrix_of(members[index], f"member {index} of A")
            )
            signs[index] = (
                report.determinant_sign if signs.dtype.kind == "c" else report.determinant_sign.real
            )
            logarithms[index] = report.log_abs_determinant
        library = first.library
        return call.finish(
            SlogdetResult(
                *(library.from_numpy(part) if library else part[()] for part in (signs, logarithms))
            )
        )


def cholesky(a: Any, *, out: Any = None, **options: Any) -> Any:
    """The lower triangular L with L Lᴴ = A. Unless `triangle` is given, A must be symmetric (Hermitian)."""
    with Call("cholesky", options) as call:
        if call.on_files(a, out):
            return call.finish(out)
        first = call.first(a)
        stack, size = first.shape[:-2], (call.order(first),) * 2
        result = Result(out, stack, size, call.dtype(first), first.library, "C" if stack else "F")
        _keep_apart(call, first, result.given)
        if 0 in first.shape:
            pass
        elif stack:
            call.run_each(stack, first, None, size, result)
        else:
            call.run(first.as_first(), None, result.matrix(size, call.sources, call.options))
        return call.finish(result.finish())


def _single(operand: Operand) -> _core.Matrix:
    if len(operand.shape) > 2 or 0 in operand.shape:
        raise ShapeError(
            f"{operand.label} has the shape {operand.shape}, but this takes one matrix that is not empty"
        )
    return operand.matrix()


def verify(a: Any, x: Any, **options: Any) -> Report:
    """Raises SingularError unless `x` is the inverse of `a`."""
    with Call("verify", options) as call:
        return report_from(call.run(_single(call.first(a)), _single(Operand(x, "X", call, True))).json())


class Factorization:
    """A factored matrix, which answers without A and checks each answer. Threads may use it at once."""

    def __init__(self, factors: _core.Factors, library: Library | None = None, array: Any = None) -> None:
        self._factors = factors
        self._kept = Kept(factors, library)
        self._array = array  # in which they may lie

    @property
    def report(self) -> Report:
        return report_from(self._factors.report.json())

    def solve(self, b: Any, **options: Any) -> Any:
        return solve(self._kept, b, **options)

    def inv(self, **options: Any) -> Any:
        return inv(self._kept, **options)

    def inv_diagonal(self, **options: Any) -> Any:
        return inv_diagonal(self._kept, **options)

    def slogdet(self, **options: Any) -> Any:
        return slogdet(self._kept, **options)

    def cholesky(self, **options: Any) -> Any:
        return cholesky(self._kept, **options)

    def save(self, file: str | os.PathLike[str], **options: Any) -> None:
        with Call("factor", options) as call:
            self._factors.save(os.fsencode(file), call.options)


def factor(a: Any, **options: Any) -> Any:
    """A Factorization. With `overwrite_a` it may lie in `a`, which must then be left alone."""
    with Call("factor", options) as call:
        first = call.first(a)
        factors = _core.Factors.of(_single(first), call.options)
        call.note(factors.report)
        return call.finish(
            Factorization(factors, first.library, first.array if call.options.overwrite_a else None)
        )


def load(file: str | os.PathLike[str], **options: Any) -> Factorization:
    """Factors that were saved. Those beyond `host_memory` stay in their file."""
    with Call("factor", options) as call:
        if not _core.Factors.is_file(os.fsencode(file)):
            raise InputError(f"{os.fsdecode(file)} is not a file of kept factors, or cannot be read")
        factors = _core.Factors.open(os.fsencode(file))
        factors.load(call.options)
        return Factorization(factors)


def generate(
    n: int,
    kind: str = "uniform",
    *,
    dtype: Any = np.float64,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Any:
    """A test matrix, as a new array or in the file `out`."""
    with Call("invert", options | {"output_type": dtype}) as call:
        if out is not None:
            _core.generate_file(os.fsencode(out), n, choice(_core.Kind, kind), seed, call.options)
            return out
        array = np.empty((n, n), dtype)
        _core.generate(
            _core.Matrix.of_array(array, SCALARS[array.dtype], "A"),
            choice(_core.Kind, kind),
            seed,
            call.options,
        )
        return array


def plan(
    a: int | str | os.PathLike[str],
    operation: str = "invert",
    *,
    dtype: Any = np.float64,
    columns: int = 100,
    ranks: int = 1,
    in_memory: bool = False,
    **options: Any,
) -> Report:
    """The memory, scratch and time of a job on a file, or on a matrix of `a` rows. It computes nothing."""
    with Call("invert", options) as call:
        file, n = (os.fsencode(a), 0) if isinstance(a, str | os.PathLike) else (None, int(a))
        call.add_sets(lambda: Operand(a, "A", call, True).shape[-1] if is_name(a) else n)
        return report_from(
            _core.plan(
                file,
                n,
                scalar(dtype),
                choice(_core.Operation, operation),
                columns,
                ranks,
                in_memory,
                call.options,
            )
        )
