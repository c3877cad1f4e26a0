import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import MPIEXEC, counts, definite, load, on, refuse, run, save, succeed, uniform, with_fault

N = 90
ROWS, COLUMNS = [7, 0, 1, 2, 89], list(range(30, 55))
MATRICES = {
    "general": uniform(N) + 1j * uniform(N, seed=1),
    "definite": definite(N) + 1j * (uniform(N, seed=1) - uniform(N, seed=1).T),
}
B = uniform(N, 33, seed=2)


def gives(expected, *arguments, **how):
    report = succeed(*arguments, "--overwrite", **how)
    found = load("x.h5", "X")
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, atol=1e-10 * abs(expected).max())
    assert not [name for name in os.listdir() if "tileinv" in name]
    return report


def questions(a, source):
    x = np.linalg.inv(a)
    invert = "invert", source, "x.h5:/X"
    yield x, invert
    yield np.diag(x), (*invert, "--diagonal")
    yield x[ROWS], (*invert, "--only-rows", "7,0:3,89")
    yield x[np.ix_(COLUMNS, COLUMNS)], (*invert, "--only-rows", "30:55", "--only-columns", "30:55")
    yield np.linalg.solve(a, B), ("solve", source, "b.h5", "x.h5:/X")
    if source == "a.h5":
        yield a @ B, ("multiply", source, "b.h5", "x.h5:/X")
    if source == "a.h5" and a is MATRICES["definite"]:
        yield np.linalg.cholesky(a), ("cholesky", source, "x.h5:/X")


@pytest.mark.skipif(not MPIEXEC, reason="built without MPI")
@pytest.mark.parametrize(
    ("kind", "ranks", "budget"),
    [("general", 3, "240K"), ("definite", 2, "140K"), ("general", 2, "1G"), ("definite", 3, "1G")],
)
def test_every_question_on_ranks(kind, ranks, budget):
    a = MATRICES[kind]
    save(a), save(B, "b.h5")
    options = "--tile-width", 4, "--host-memory", budget
    assert (succeed("factor", "a.h5", "f.h5", *options, **on(ranks))["scratch_bytes"] > 0) == (budget != "1G")
    for source in ("a.h5", "f.h5"):
        for expected, arguments in questions(a, source):
            assert gives(expected, *arguments, *options, **on(ranks))["ranks"] == ranks
    sign, logarithm = run("logdet", "a.h5", *options, **on(ranks)).stdout.split()
    np.testing.assert_allclose([complex(sign), float(logarithm)], np.linalg.slogdet(a))


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize(
    "place", [("--checkpoint",), ("--host-memory", "110K", "--cpus", 2)], ids=["checkpoint", "spill"]
)
def test_every_question_resumes(kind, place):
    a = MATRICES[kind]
    save(a), save(B, "b.h5")
    options = "--tile-width", 5, *place
    assert with_fault("kill fdatasync 15", "factor", "a.h5", "f.h5", *options).returncode == -9
    assert succeed("factor", "a.h5", "f.h5", *options)["resumed_fraction"] > 0
    for source in ("a.h5", "f.h5"):
        for expected, arguments in questions(a, source):
            if arguments[0] == "multiply":
                continue
            assert with_fault("", *arguments, *options, "--overwrite").returncode == 0
            syncs = counts()["fdatasync"]
            for stop in {syncs // 2 + 1, syncs - 2} if syncs > 4 else ():
                assert (
                    with_fault(f"kill fdatasync {stop}", *arguments, *options, "--overwrite").returncode == -9
                )
                assert gives(expected, *arguments, *options)["resumed_fraction"] > 0


def test_one_question_does_not_resume_another():
    a = MATRICES["definite"]
    arguments = "invert", save(a), "x.h5:/X", "--checkpoint", "--tile-width", 10
    with_fault("kill fdatasync 14", *arguments)
    assert gives(np.diag(np.linalg.inv(a)), *arguments, "--diagonal")["resumed_fraction"] == 0


def test_kept_factors_are_as_documented():
    a = uniform(N) * np.logspace(-3, 3, N)
    succeed("factor", save(a), "f.h5", "--tile-width", 7)
    with h5py.File("f.h5") as file:
        record, lu = file["record"], file["tileinv_factors"][...].T
        assert record.attrs["format_version"] == 1
        scaled = record["row_scales"][...][:, None] * a * record["column_scales"][...]
        for row, pivot in enumerate(record["pivot_rows"]):
            scaled[[row, pivot]] = scaled[[pivot, row]]
    np.testing.assert_allclose((np.tril(lu, -1) + np.eye(N)) @ np.triu(lu), scaled, atol=1e-13)


@pytest.mark.parametrize("name", ["general", "definite"])
def test_stored_factors_of_format_1_answer(name):
    stored = Path(__file__).parent / "format1"
    shutil.copy(stored / f"{name}-factors.h5", "f.h5")
    a = load(stored / "factored.h5", name)
    x = np.linalg.inv(a)
    assert not gives(x, "invert", "f.h5", "x.h5:/X")["warnings"]
    assert not gives(x[:, :2], "invert", "f.h5", "x.h5:/X", "--only-columns", "0:2")["warnings"]
    assert succeed("logdet", "f.h5")["log_abs_determinant"] == pytest.approx(np.linalg.slogdet(a)[1])


def test_factors_never_pass_for_a_matrix():
    succeed("factor", save(uniform(20)), "f.h5")
    refuse(2, "kept factors", "multiply", "f.h5", "a.h5", "x.h5")
    refuse(2, "kept factors", "solve", "a.h5", "f.h5", "x.h5")
    refuse(2, "factored with shift 0", "invert", "f.h5", "x.h5", "--shift", 1)
    refuse(2, "not factored by Cholesky", "cholesky", "f.h5", "x.h5")
    refuse(2, "is an input", "invert", "f.h5", "f.h5", "--overwrite")
    refuse(2, "has no /K", "logdet", "f.h5:/K")
    refuse(2, "--scale takes", "logdet", save(np.eye(2) * 9, "b.h5"), "--scale", 1e308)
    succeed("factor", "a.h5", "f.h5", "--overwrite")
    with h5py.File("f.h5", "a") as file:
        file["tileinv_factors"][3, 4] *= 1 + 1e-15
    refuse(2, "damaged, in column 3", "solve", "f.h5", "a.h5", "x.h5")
    with h5py.File("f.h5", "a") as file:
        file["record/pivot_values"][3] = 1
    refuse(2, "damaged", "logdet", "f.h5")
    with h5py.File("f.h5", "a") as file:
        file["record"].attrs["format_version"] = 2
    refuse(2, "newer tileinv", "logdet", "f.h5")


def test_factors_of_a_column_major_format_give_results_that_h5py_shows_upright():
    a, b = uniform(9), uniform(9, 1)[:, 0]
    np.save("a.npy", np.asfortranarray(a))
    succeed("factor", "a.npy", "f.h5")
    gives(np.linalg.inv(a), "invert", "f.h5", "x.h5:/X")
    b.tofile("b.bin")  # nine values, which could also be 3 x 3
    succeed("solve", "f.h5", "b.bin", "x.npy", "--raw-type", "float64")
    np.testing.assert_allclose(np.load("x.npy").ravel(), np.linalg.solve(a, b))


def test_rows_mean_what_the_writer_meant():
    a = uniform(12)
    save(a.T, attrs={"MATLAB_class": np.bytes_("double")})
    gives(np.linalg.inv(a)[[3, 1]].T, "invert", "a.h5", "x.h5:/X", "--only-rows", "3,1")
    succeed("factor", "a.h5", "f.h5")
    gives(np.linalg.inv(a)[[3, 1]].T, "invert", "f.h5", "x.h5:/X", "--only-rows", "3,1")


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (16, 16), "compression": "gzip"}], ids=["contiguous", "chunked"]
)
@pytest.mark.parametrize("budget", ["60K", "1G"])
def test_subsets_from_lists_masks_and_indices(storage, budget):
    a = definite(N)
    save(np.triu(a), **storage)
    order = np.random.default_rng(0).permutation(N)[:70]
    mask = np.isin(np.arange(N), order)
    sets = {
        "5:80, 2": np.r_[5:80, 2],
        save(order, "order.h5"): order,
        save(mask, "mask.h5"): mask,
        save(mask * 1.0, "ones.h5"): mask,
    }
    for text, chosen in sets.items():
        options = (
            "--subset",
            text,
            "--triangle",
            "upper",
            "--scale",
            -2,
            "--shift",
            1,
            "--host-memory",
            budget,
        )
        part = a[np.ix_(chosen, chosen)]
        gives(np.linalg.inv(np.eye(len(part)) - 2 * part), "invert", "a.h5", "x.h5:/X", *options)
        assert succeed("verify", "a.h5", "x.h5", *options[:-2])["error"] < 1e-10


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing"),
        ("1,,2", "neither"),
        ("-1", "neither"),
        ("5:3", "empty"),
        ("3:", "neither"),
        ("1:2:3", "neither"),
        ("0:99999999999", "longer"),
        ("2,0:3", "2 twice"),
        ("halves.h5", "entry 1"),
    ],
)
def test_bad_sets_are_refused(text, cause):
    save(np.array([1, 2.5]), "halves.h5")
    refuse(
        2,
        cause,
        "invert",
        save(uniform(6)),
        "x.h5",
        f"--only-rows={text}" if text else "--only-rows",
        *([] if text else [""]),
    )


def test_a_set_is_never_overwritten():
    save(np.array([1, 2]), "set.h5")
    refuse(2, "is an input", "invert", save(uniform(6)), "set.h5", "--subset", "set.h5", "--overwrite")


def test_cholesky_names_what_is_wrong():
    refuse(2, "not symmetric", "cholesky", save(uniform(6)), "x.h5")
    refuse(3, "not positive definite: pivot 1", "cholesky", save(np.diag([1.0, -1]), "b.h5"), "x.h5")


@pytest.mark.parametrize("shape", [(5, 4), (5, 4, 1), (5, 4, 3)])
def test_solve_takes_stacks(shape):
    a = uniform(20, 4).reshape(5, 4, 4)
    b = np.random.default_rng(1).random(shape)
    expected = np.linalg.solve(a, b.reshape(5, 4, -1)).reshape(shape)
    assert gives(expected, "solve", save(a), save(b, "b.h5"), "x.h5:/X")["count"] == 5
    refuse(2, "as many members", "solve", "a.h5", save(b[:4], "short.h5"), "y.h5")


def test_plan_knows_each_operation_and_its_files():
    def plan(*options):
        return succeed(
            "plan",
            "--size",
            100_000,
            "--gpus",
            1,
            "--cpus",
            16,
            "--host-memory",
            "200G",
            "--kind",
            "covariance",
            *options,
        )

    jobs = ("--operation", "logdet"), ("--diagonal",), ()
    in_memory = [plan("--in-memory", *job)["expected_seconds"] for job in jobs]
    assert in_memory == sorted(in_memory)
    logdet, diagonal, whole = (plan(*job) for job in jobs)
    assert [job["output_bytes"] for job in (logdet, diagonal, whole)] == [0, 800_000, 80 * 10**9]
    # Reading 80 GB, and then writing them.
    assert logdet["expected_seconds"] > in_memory[0] + 25
    assert whole["expected_seconds"] > diagonal["expected_seconds"] + 40
    assert plan("--operation", "factor")["expected_seconds"] > logdet["expected_seconds"] + 40
    assert plan("--operation", "multiply", "--columns", 7)["output_bytes"] == 5_600_000
