"""Answers in the user's own units, beside exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from command import FAULTS, definite, load, refuse, run, save, succeed, uniform

MIXED = np.array([[3, 5, 8e20], [0, 3, 7], [0, 0, 7e20]])


def exact_solution(a, b):
    """None if `a` is singular."""
    n = len(a)
    rows = np.array([[Fraction(value) for value in row] for row in np.hstack([a, b])])
    for j in range(n):
        pivot = j + int(np.argmax(rows[j:, j] != 0))
        if rows[pivot, j] == 0:
            return None
        rows[[j, pivot]] = rows[[pivot, j]]
        own = rows[j] / rows[j, j]
        rows -= np.outer(rows[:, j], own)
        rows[j] = own
    return rows[:, n:].astype(float)


def error(x, exact):
    return abs(x - exact).max() / abs(exact).max()


def determined_matrices(n, count):
    """Each pattern in each kind of units, where the entries determine the inverse well."""
    random = np.random.default_rng(n)
    i, j = np.indices((n, n))
    while count:
        patterns = i <= j, i >= j, abs(i - j) < 2, (i == j) | (i * j == 0), random.random((n, n)) < 0.6
        rows, columns = 10.0 ** random.choice([0, 0, 7, 15, 22], (2, n))
        units = rows[:, None], columns, columns / rows[:, None], 1e18 ** (random.random((n, n)) < 0.25)
        a = random.integers(-9, 10, (n, n)) * patterns[count % 5] * units[count // 5 % 4]
        x = exact_solution(a, np.eye(n))
        if x is None:
            continue
        spread = abs(x) @ abs(a)
        if max(abs(np.linalg.eigvals(spread))) < 1e4 and (spread @ abs(x)).max() < 1e4 * abs(x).max():
            count -= 1
            yield a, x


@pytest.mark.parametrize("n", [2, 4, 7])
@pytest.mark.parametrize("order", ["row-major", "column-major"])
def test_a_determined_inverse_is_right_and_quiet(n, order):
    matrices, exact = map(np.array, zip(*determined_matrices(n, 120), strict=True))
    report = succeed("invert", save(matrices), "x.h5", "--axis-order", order)
    assert not report["warnings"]
    assert max(map(error, load(), exact)) < min(1e-9, 10 * report["error"])
    assert report["log_abs_determinant"] is None


def test_solutions_are_right_or_come_with_a_word():
    quiet = 0
    for index, (a, _) in enumerate(determined_matrices(5, 20)):
        b = np.arange(5.0)[:, None] * 1e15 ** (np.arange(5)[:, None] == index % 5)
        done = run("solve", save(a, f"a{index}.h5"), save(b, f"b{index}.h5"), "x.h5", "--overwrite")
        if done.returncode == 0 and "warning" not in done.stderr:
            assert error(load(), exact_solution(a, b)) < 1e-7
            quiet += 1
    assert quiet >= 18


@pytest.mark.parametrize("options", [(), ("--checkpoint",), ("--host-memory", "130K", "--tile-width", 10)])
def test_other_scales_are_tried_wherever_the_tiles_lie(options):
    a = np.kron(np.eye(40), MIXED)
    report = succeed("invert", save(a), "x.h5", *options)
    assert error(load(), np.kron(np.eye(40), exact_solution(MIXED, np.eye(3)))) < 1e-14
    assert report["error"] < 1e-9
    assert report["log_abs_determinant"] == pytest.approx(40 * np.log(63e20))


def test_verify_judges_in_the_users_units():
    x = exact_solution(MIXED, np.eye(3))
    assert succeed("verify", save(MIXED), save(x, "good.h5"))["error"] < 1e-9
    x[0, 1] = -8192
    refuse(3, "not the inverse", "verify", "a.h5", save(x, "bad.h5"))
    refuse(3, "not the inverse", "verify", save(np.diag([1, 1e8]), "d.h5"), save(np.diag([1, 0]), "zero.h5"))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([[9e27, -8e7], [-3e19, -0.5]], [[9e27, 6], [-3e19, 3e-6]]),
        ([[3e19, 0], [2e20, -8e-7]], [[3e19, 8e29], [2e20, 5e6]]),
        ([[1, 0], [0, 1e-30]], [[1], [0]]),
        ([[1, 1e-30], [0, 1e-30]], [[1], [0]]),
    ],
)
def test_the_reported_error_covers_every_column(a, b):
    a, b = np.array(a, float), np.array(b, float)
    report = succeed("solve", save(a), save(b, "b.h5"), "x.h5", "--force")
    right = max(map(error, load().T, exact_solution(a, b).T)) < 1e-9
    assert right or not report["check_passed"]
    assert not report["warnings"] or b.shape[1] == 2


def test_a_line_that_underflows_in_scaling_is_not_zero():
    a = np.array([[1e-200, 1e200], [0, 1e200]])
    succeed("invert", save(a), "x.h5")
    assert error(load(), exact_solution(a, np.eye(2))) < 1e-15


def test_a_narrow_result_is_judged_before_it_is_narrowed():
    left, right = (np.linalg.qr(uniform(120, seed=seed))[0] for seed in (1, 2))
    invert = "invert", save(left * np.logspace(0, -7.5, 120) @ right), "x.h5", "--output-type", "float32"
    resumable = *invert, "--checkpoint", "--tile-width", 10
    assert run(*resumable, env={"LD_PRELOAD": FAULTS, "FAULT": "kill fdatasync 26"}).returncode == -9
    report = succeed(*resumable)
    assert report["resumed_fraction"] > 0.4
    assert not report["warnings"]
    assert not succeed("verify", "a.h5", "x.h5")["warnings"]


@pytest.mark.parametrize("n", [4, 1025])
def test_members_of_any_size_are_checked_for_range(n):
    refuse(
        3,
        "too large for float32",
        "invert",
        save(1e-42 * uniform(n)[None]),
        "x.h5",
        "--output-type",
        "float32",
    )


def test_the_output_remembers_its_shift_and_the_summary_shows_a_sign():
    assert "(negative)" in run("invert", save(definite(5)), "x.h5", "--shift", -9).stderr
    refuse(3, "computed with --shift -9, and this check has none", "verify", "a.h5", "x.h5")
    succeed("verify", "a.h5", "x.h5", "--shift", -9)
