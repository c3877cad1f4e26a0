import itertools

import numpy as np
import pytest
import scipy.linalg
import tileinv

RANDOM = np.random.default_rng(2027)
TYPES = np.float32, np.float64, np.complex64, np.complex128


def general(*shape, dtype=np.float64):
    """Well conditioned where it is square, and in need of pivots."""
    a = RANDOM.standard_normal(shape) + 1j * RANDOM.standard_normal(shape)
    if len(shape) > 1 and shape[-1] == shape[-2]:
        a += 3 * np.sqrt(shape[-1]) * np.eye(shape[-1])[::-1]
    return (a if np.dtype(dtype).kind == "c" else a.real).astype(dtype)


def definite(*shape, dtype=np.float64):
    a = general(*shape, dtype=dtype)
    a = a @ a.conj().swapaxes(-1, -2)
    return (a + a.conj().swapaxes(-1, -2)) / 2


def same(found, expected):
    assert (np.shape(found), found.dtype) == (np.shape(expected), expected.dtype)
    size = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, atol=500 * np.finfo(expected.dtype).eps * size, rtol=0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "shape", [(1, 1), (37, 37), (4, 5, 5), (2, 1, 3, 4, 4), (0, 0), (0, 3, 3), (2, 0, 0)]
)
def test_results_have_numpys_values_shapes_and_types(dtype, shape):
    a, c = general(*shape, dtype=dtype), definite(*shape, dtype=dtype)
    before = a.copy()
    same(tileinv.inv(a), np.linalg.inv(a))
    same(tileinv.inv_diagonal(c), np.linalg.inv(c).diagonal(axis1=-2, axis2=-1))
    same(tileinv.cholesky(c), np.linalg.cholesky(c))
    same(tileinv.matmul(a, c), a @ c)
    for found, expected in zip(tileinv.slogdet(a), np.linalg.slogdet(a), strict=True):
        same(found, expected)
    assert np.array_equal(a, before)


@pytest.mark.parametrize("stack", [(), (3,), (2, 1), (0,)])
@pytest.mark.parametrize("b_shape", [(4,), (4, 1), (4, 6), (3, 4, 2), (1, 4, 4), (4, 0)])
def test_solve_and_matmul_broadcast(stack, b_shape):
    a, b = general(*stack, 4, 4), general(*b_shape, dtype=np.complex64)
    if stack == (0,) and b_shape[0] == 3:
        with pytest.raises(ValueError, match="broadcast"):
            tileinv.solve(a, b)
        return
    same(tileinv.solve(a, b), np.linalg.solve(a, b))
    same(tileinv.matmul(a, b), a @ b)


def views_of(a):
    padded = np.zeros((2 * len(a), 3 * a.shape[1]))
    padded[::2, ::3] = a
    unaligned = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    unaligned[...] = a
    read_only = a.copy()
    read_only.flags.writeable = False
    yield from (
        np.asfortranarray(a),
        padded[::2, ::3],
        a[::-1].copy()[::-1],
        a.astype(">f8"),
        unaligned,
        read_only,
    )
    yield from (np.pad(a, 2)[2:-2, 2:-2], np.asfortranarray(np.pad(a, 2))[2:-2, 2:-2], a.tolist())


@pytest.mark.parametrize("columns", [1, 3])
def test_any_order_and_strides(columns):
    a, b = general(6, 6), general(6, columns)
    for own_a, own_b in itertools.product(views_of(a), views_of(b)):
        same(tileinv.solve(own_a, own_b), np.linalg.solve(a, b))
    for own_a, own_b in zip(views_of(a), views_of(b.T), strict=True):
        same(tileinv.inv(own_a), np.linalg.inv(a))
        same(tileinv.matmul(own_b, own_a), b.T @ a)


@pytest.mark.parametrize(
    ("dtype", "result"),
    [(int, "f8"), (bool, "f8"), (np.uint8, "f8"), (np.float16, "f4"), (np.longdouble, "f8")],
)
def test_other_types(dtype, result):
    same(tileinv.inv(np.array([[1, 1], [0, 1]], dtype)), np.array([[1, -1], [0, 1]], result))


def test_parts_take_numpys_indices():
    a = general(20, 20)
    x = np.linalg.inv(a)
    mask = np.arange(20) % 3 == 0
    for rows, columns in [([0, 5], slice(10)), (mask, [-1]), (slice(None, None, -2), None)]:
        expected = x[rows][:, slice(None) if columns is None else columns]
        same(tileinv.inv(a, rows=rows, columns=columns), expected)
        same(tileinv.factor(a).inv(rows=rows, columns=columns), expected)
    same(
        tileinv.inv(a, subset=mask, rows=[-1], scale=2, shift=1j),
        np.linalg.inv(2 * a[mask][:, mask] + 1j * np.eye(7))[-1:],
    )


def test_factors_answer_like_scipys():
    a, b = general(50, 50), general(50, 3)
    tileinv.factor(a).save("f.h5")
    for factors in (tileinv.factor(a), tileinv.load("f.h5"), tileinv.load("f.h5", host_memory="10K")):
        same(factors.solve(b[:, 0]), scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b[:, 0]))
        same(factors.solve(np.stack([b, 2j * b])), np.linalg.solve(a, np.stack([b, 2j * b])))
        same(factors.inv(), scipy.linalg.inv(a))
        same(factors.inv_diagonal(), np.diag(scipy.linalg.inv(a)))
        assert factors.slogdet() == pytest.approx(tuple(np.linalg.slogdet(a)))
        assert (factors.report.n, factors.report.structure) == (50, "general")
    same(tileinv.solve("f.h5", b), np.linalg.solve(a, b))
    c = definite(9, 9, dtype=np.complex64)
    same(tileinv.factor(c).cholesky(), scipy.linalg.cholesky(c, lower=True))


@pytest.mark.parametrize("order", "CF")
def test_a_is_overwritten_only_on_request(order):
    a = general(300, 300)
    own = a.copy(order)
    assert tileinv.inv(own, overwrite_a=True) is own
    same(own, np.linalg.inv(a))
    own.flags.writeable = False
    same(tileinv.inv(own, overwrite_a=True, host_memory="4M"), a)
    same(own, np.linalg.inv(a))

    factors = tileinv.factor(a.copy(order), overwrite_a=True, host_memory="1M", tile_width=16)
    assert factors.report.scratch_bytes == 0
    same(factors.solve(a[:, 0]), np.eye(300)[0])


def test_out_may_overlap_the_operands():
    a = general(40, 40)
    for call, expected in ((tileinv.solve, np.eye(40)), (tileinv.matmul, a @ a)):
        own = a.copy()
        assert call(own, own, out=own) is own
        same(own, expected)
    own = a.copy()
    tileinv.inv(own, out=own.T)
    same(own.T, np.linalg.inv(a))


def test_errors_are_numpys_too():
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        tileinv.inv(np.ones((3, 3)))
    with pytest.raises(tileinv.SingularError, match="1 of the 2 members"):
        tileinv.solve(np.stack([np.eye(2), np.ones((2, 2))]), np.ones(2))
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        tileinv.inv(np.ones((2, 3)))
    for bad, cause in [
        (lambda: tileinv.inv([[1, np.nan], [0, 1]]), "NaN at row 0, column 1"),
        (lambda: tileinv.inv(np.ma.masked_equal([[1, 2], [0, 1]], 2)), "NaN at row 0, column 1"),
        (lambda: tileinv.inv([["a"]]), "numbers"),
        (lambda: tileinv.solve(np.eye(3), np.ones(2)), "needs 3 rows"),
        (lambda: tileinv.inv(np.eye(2), structure="banded"), "none of"),
        (lambda: tileinv.inv(np.eye(2), host_memory="lots"), "not a size"),
        (lambda: tileinv.inv(np.eye(2), cpus="two"), "cpus cannot be"),
        (lambda: tileinv.inv(np.eye(2), rows=[0.5]), "integers"),
        (lambda: tileinv.inv(np.eye(2), rows=[-3]), "names -3"),
        (lambda: tileinv.inv(np.eye(2), out=np.zeros((2, 2), int)), "floating"),
        (lambda: tileinv.inv(1j * np.eye(2), out=np.zeros((2, 2))), "complex"),
    ]:
        with pytest.raises(tileinv.InputError, match=cause):
            bad()
    with pytest.raises(TypeError, match="no option 'overwite_a'"):
        tileinv.inv(np.eye(2), overwite_a=True)


def test_a_doubtful_result_warns_at_the_callers_line():
    with pytest.warns(tileinv.AccuracyWarning, match="digits") as caught:
        _, report = tileinv.inv(scipy.linalg.hilbert(10), return_report=True)
    assert caught[0].filename == __file__
    assert report.error > 1e-6 and report.seconds.total > 0


def test_the_commands_other_jobs():
    a = tileinv.generate(30, "covariance", dtype=np.complex128, seed=3)
    assert tileinv.verify(a, np.linalg.inv(a)).error < 1e-10
    with pytest.raises(tileinv.SingularError, match="not the inverse"):
        tileinv.verify(a, a)
    assert tileinv.plan(1000, "solve", columns=3).output_bytes == 24_000
    assert tileinv.plan(tileinv.generate(30, out="a.h5"), only_rows=slice(2)).output_bytes == 480
