import json
import os
import resource
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import assert_inverse, definite, inverts, load, refuse, run, save, succeed, uniform


@pytest.mark.parametrize("kind", ["uniform", "positive-definite"])
def test_generate_invert_verify(kind):
    succeed("generate", "a.h5", "--size", 200, "--kind", kind, "--seed", 3)
    a = load("a.h5")
    lift = 0.7 * np.sqrt(200) + 1 if kind != "uniform" else 0
    assert 0.49 < np.abs(a - lift * np.eye(200)).max() < 0.5
    report = succeed("invert", "a.h5", "x.h5", "--tile-width", 64, "--trace", "trace.json")
    assert_inverse(a, load())
    assert report["structure"] == kind.replace("uniform", "general")
    sign, logarithm = np.linalg.slogdet(a)
    assert (report["determinant_sign"], report["log_abs_determinant"]) == (sign, pytest.approx(logarithm))
    with h5py.File("x.h5") as file:
        assert file["A"].attrs["residual"] == report["residual"]
    assert (
        sum(event["name"] == "check" for event in json.loads(Path("trace.json").read_text())["traceEvents"])
        == 4
    )
    assert succeed("verify", "a.h5", "x.h5", "--host-memory", "200K")["residual"] < 1e-9


def test_verify_accepts_either_side_and_finds_one_wrong_entry():
    points = np.sort(np.random.default_rng(0).random(300))
    a = np.exp(-100 * np.subtract.outer(points, points) ** 2) + 1e-9 * np.eye(300)
    succeed("verify", save(a), save(np.linalg.inv(a), "right.h5"))
    succeed("verify", "a.h5", save(np.linalg.inv(a.T).T, "left.h5"))
    x = np.linalg.inv(uniform(50))
    x[7, 9] += 1
    refuse(3, "not the inverse", "verify", save(uniform(50), "b.h5"), save(x, "wrong.h5"))


def test_outputs_never_destroy_other_data():
    save(uniform(5))
    succeed("invert", "a.h5", "x.h5")
    refuse(2, "--overwrite", "invert", "a.h5", "x.h5")
    kept = Path("x.h5").read_bytes()
    refuse(3, "singular", "invert", save(np.ones((5, 5)), "ones.h5"), "x.h5", "--overwrite")
    refuse(2, "other data", "invert", "a.h5", "x.h5:/B", "--overwrite")
    assert Path("x.h5").read_bytes() == kept
    os.symlink("a.h5", "alias.h5")
    for output in ("a.h5", "a.h5:/X", "alias.h5"):
        refuse(2, "is an input", "invert", "a.h5", output, "--overwrite")
    Path("notes.txt").write_text("mine")
    refuse(2, "other data", "invert", "a.h5", "notes.txt", "--overwrite")
    refuse(2, "other data", "invert", "a.h5", "y.h5", "--report", "a.h5")
    refuse(2, "file of its own", "invert", "a.h5", "y.h5", "--trace", "y.h5")
    refuse(2, "folder", "invert", "a.h5", "absent/y.h5")
    succeed("invert", "a.h5", "x.h5", "--overwrite")


def test_odd_names_are_only_names():
    name = "a {0} %s: $(x) 'é'.h5"
    succeed("invert", save(uniform(4), name, "my group/A:1") + ":/my group/A:1", "x y.h5")
    assert_inverse(uniform(4), load("x y.h5", "my group/A:1"))


@pytest.mark.parametrize(
    "option", ["--gpu-memory=lots", "--tile-width=0", "--cpus=0", "--triangle=both", "--shift=1x"]
)
def test_bad_usage(option):
    refuse(
        2, option.split("=")[0 if "shift" not in option else 1], "invert", save(uniform(3)), "x.h5", option
    )


def test_help_has_examples():
    assert "tileinv invert a.h5 x.h5" in run("--help").stdout


def test_types_and_force():
    a = uniform(60)
    assert inverts(save(a.astype("f4")), a.astype("f4"))["dtype"] == "float64"
    inverts("a.h5", a, "--output-type", "float32")
    assert load("x.h5", "X").dtype == np.float32
    assert inverts("a.h5", a, "--precision", "single")["dtype"] == "float32"
    refuse(2, "complex", "invert", save(a * 1j, "z.h5"), "y.h5", "--output-type", "float64")
    hilbert = 1 / (np.arange(13) + np.arange(13)[:, None] + 1)
    assert not succeed("invert", save(hilbert, "h.h5"), "y.h5", "--force")["check_passed"]
    with h5py.File("y.h5") as file:
        assert file["A"].attrs["check_passed"] == 0


def test_shifts():
    a = uniform(20)
    save(a)
    inverts("a.h5", a - 2.5 * np.eye(20), "--shift", "-2.5")
    inverts("a.h5", a + (1 + 2j) * np.eye(20), "--shift", "1+2j")
    inverts("a.h5", a + np.diag(np.arange(20.0)), "--shift", save(np.arange(20.0), "v.h5"))
    refuse(2, "19 entries", "invert", "a.h5", "y.h5", "--shift", save(np.ones(19), "short.h5"))


@pytest.mark.parametrize("budget", ["1G", "400K"])
def test_a_triangle_follows_the_axis_order(budget):
    a = definite(250)
    upper = np.where(np.triu(np.ones_like(a)) > 0, a, np.nan)
    options = "--triangle", "upper", "--host-memory", budget
    inverts(save(upper, chunks=(50, 50)), a, *options)
    x = load("x.h5", "X")
    assert np.array_equal(x, x.T)
    inverts(save(upper.T, "m.h5", attrs={"MATLAB_class": "double"}), a, *options)
    refuse(2, "--triangle lower", "invert", save(np.tril(a), "lower.h5"), "y.h5", *options)


@pytest.mark.parametrize("budget", ["1G", "400K"])
def test_solve_and_multiply_follow_the_axis_order(budget):
    a, b = uniform(200), uniform(200, 70, seed=1)
    save(a), save(b, "b.h5", "B"), save(b[:, 0], "v.h5", "B")
    save(a.T, "fa.h5"), save(b.T, "fb.h5", "B"), save(a.T, "ma.h5", attrs={"MATLAB_class": "double"})
    for command, expected in (("solve", np.linalg.solve(a, b)), ("multiply", a @ b)):
        for operands, result in (
            (("a.h5", "b.h5"), expected),
            (("a.h5", "v.h5"), expected[:, 0]),
            (("ma.h5", "b.h5"), expected),
            (("fa.h5", "fb.h5", "--axis-order", "column-major"), expected.T),
        ):
            done = run(command, *operands, "x.h5", "--overwrite", "--host-memory", budget)
            assert "axis order" in done.stderr
            np.testing.assert_allclose(load("x.h5", "B"), result, atol=1e-10)
        refuse(2, "--axis-order", command, "fa.h5", "fb.h5", "y.h5")


def test_stacks():
    stack = uniform(500 * 6, 6).reshape(500, 6, 6)
    assert (
        succeed("invert", save(stack, chunks=(7, 3, 6), compression="gzip"), "x.h5", "--compress")["count"]
        == 500
    )
    np.testing.assert_allclose(load() @ stack, np.broadcast_to(np.eye(6), stack.shape), atol=1e-9)
    stack[[17, 400], 2] = 0
    refuse(3, "17, 400", "invert", save(stack, "bad.h5"), "y.h5")
    succeed("invert", "bad.h5", "y.h5", "--force")
    assert np.flatnonzero(np.isnan(load("y.h5")).any(axis=(1, 2))).tolist() == [17, 400]


def test_plan_tells_what_the_run_then_does():
    options = "--host-memory", "1M", "--gpus", 0
    plan = succeed("plan", save(uniform(600)), *options)
    report = inverts("a.h5", uniform(600), *options)
    for key in ("tile_width", "scratch_bytes_written", "scratch_bytes_read", "peak_host_bytes"):
        assert plan[key] == report[key] > 0
    assert (
        "not enough disk space"
        in succeed("plan", "--size", 1_000_000, "--gpus", 1, "--host-memory", "16T")["notices"][-1]
    )


def test_a_matrix_ten_times_the_budget_stays_within_it():
    if "ASAN_OPTIONS" in os.environ:
        pytest.skip("the sanitizer keeps freed memory")
    succeed("generate", "small.h5", "--size", 100)
    overhead = succeed("invert", "small.h5", "y.h5", "--tile-width", 8, "--checkpoint", "--cpus", 2)[
        "peak_resident_bytes"
    ]
    succeed("generate", "a.h5", "--size", 3600)
    report = succeed("invert", "a.h5", "x.h5", "--host-memory", 3600**2 * 8 // 10, "--gpus", 0, "--cpus", 2)
    assert report["peak_resident_bytes"] < overhead + 3600**2 * 8 // 10 + (32 << 20)
    assert report["scratch_bytes_read"] <= 15 * 3600**2 * 8
    assert succeed("verify", "a.h5", "x.h5")["residual"] < 1e-6


def test_shortages_are_named_before_any_work():
    save(uniform(400))
    refuse(4, r"--host-memory \d+M", "invert", "a.h5", "x.h5", "--host-memory", "10K")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))}
    refuse(4, "needs 1.28 MiB.*file-size limit", "invert", "a.h5", "x.h5", **limit)
    save(None, "huge.h5", shape=(5_000_000,) * 2, dtype="f8", chunks=(100, 100))
    refuse(4, "not enough disk space.*182 TiB for the output", "invert", "huge.h5", "x.h5")


def test_an_output_in_a_ram_file_system():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        succeed("invert", save(definite(300)), f"{folder}/x.h5")
        assert_inverse(definite(300), load(f"{folder}/x.h5"))


def test_verify_reads_each_file_as_its_writer_means_it():
    a, x = uniform(30), np.linalg.inv(uniform(30))
    matlab = save(a.T, "m.h5", attrs={"MATLAB_class": "double"})
    succeed("verify", matlab, save(x, "right.h5"))
    refuse(3, "not the inverse", "verify", matlab, save(x.T, "wrong.h5"))
    succeed("invert", save(a), "x.mat")
    succeed("verify", "a.h5", "x.mat")


def test_a_triangle_of_a_complex_symmetric_matrix_is_refused():
    upper = np.array([[2 + 1j, 1j], [0, 3 + 2j]])
    refuse(2, "Hermitian", "invert", save(upper), "x.h5", "--triangle", "upper")
    refuse(2, "Hermitian", "invert", save(upper[None], "stack.h5"), "x.h5", "--triangle", "upper")


def test_the_shift_is_an_input():
    shift = save(np.ones(3), "s.h5")
    refuse(2, "is an input", "invert", save(uniform(3)), shift, "--shift", shift, "--overwrite")


def test_underflow_in_single_precision_is_refused():
    save(uniform(9)), save(1e-25 * uniform(9), "small.h5"), save(1e-50 * uniform(9), "tiny.h5")
    refuse(3, "too small", "multiply", "small.h5", "small.h5", "x.h5", "--output-type", "float32")
    for operands in (("invert", "tiny.h5"), ("solve", "a.h5", "tiny.h5"), ("multiply", "a.h5", "tiny.h5")):
        refuse(2, "too small for single", *operands, "x.h5", "--precision", "single")


def test_one_file_with_both_operands_needs_names():
    save(uniform(5)), save(np.ones(5), name="b")
    refuse(2, "name B", "solve", "a.h5", "a.h5", "x.h5")
    succeed("solve", "a.h5", "a.h5:/b", "x.h5")
    np.testing.assert_allclose(uniform(5) @ load("x.h5", "b"), 1)
