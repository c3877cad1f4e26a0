"""Each output's own tool shows the result the right way round, with its labels."""

import csv
import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from command import FAULTS, load, refuse, run, save, succeed, uniform
from matrices import A, Z, write

READERS = {
    "x.h5": lambda name: load(name),
    "x.mat": lambda name: load(name).T,
    "x.npy": np.load,
    "x.csv": lambda name: np.loadtxt(name, complex, delimiter=","),
    "x.TSV": lambda name: np.loadtxt(name, complex, delimiter="\t"),
    "x.txt": lambda name: np.loadtxt(name, complex),
}
INDEXES = {
    "names": pd.Index(["a", "é", "c"], name="sector"),
    "levels": pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("y", 1)], names=["region", None]),
    "dates": pd.date_range("2020-01-01", periods=3),
}
APPEND = "invert", "a.h5:/A", "a.h5:/results/X", "--append"


@pytest.mark.parametrize("output", READERS)
def test_the_right_way_round(output):
    save(Z), np.save("columns.npy", np.asfortranarray(Z)), scipy.io.savemat("a.mat", {"A": Z})
    np.save("b.npy", A[:, :2])
    for source in ("a.h5", "columns.npy", "a.mat"):
        succeed("invert", source, output, "--overwrite")
        np.testing.assert_allclose(READERS[output](output), np.linalg.inv(Z))
        succeed("verify", source, output)
        succeed("solve", source, "b.npy", output, "--overwrite")
        np.testing.assert_allclose(READERS[output](output), np.linalg.solve(Z, A[:, :2]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_text_has_the_digits_that_round_trip(dtype):
    for name in ("a.npy", "a.csv"):
        succeed("generate", name, "--size", 200, "--output-type", dtype, "--host-memory", "1M")
    assert np.load("a.npy").dtype == dtype
    np.testing.assert_array_equal(np.loadtxt("a.csv", dtype, delimiter=","), np.load("a.npy"))


def test_what_a_format_cannot_take_is_refused():
    save(A), np.save("stack.npy", [A, A])
    for name in ("x.npz", "x.fits", "x.mtx", "x.xlsx", "x.csv.gz", "x.RData"):
        refuse(2, "not written", "invert", "a.h5", name)
    refuse(2, "--compress is for", "invert", "a.h5", "x.npy", "--compress")
    refuse(2, "--append is for", "invert", "a.h5", "x.csv", "--append")
    refuse(2, "name is for", "invert", "a.h5", "x.npy:/X")
    refuse(2, "HDF5 file of its own", "factor", "a.h5", "f.npy")
    refuse(2, "stack", "invert", "stack.npy", "x.csv")
    for name in ("notes.npy", "notes.csv"):
        refuse(2, "other data", "invert", "a.h5", write(name, "See page 3\n"), "--overwrite")


def test_no_label_becomes_a_formula():
    pd.DataFrame(A, pd.Index(["=1+1", "@x", "-1"], name="+name"), ["-a", "+b", '#"c"']).to_csv("a.csv")
    succeed("invert", "a.csv", "x.csv")
    with open("x.csv") as file:
        header, *rows = csv.reader(file)
    assert header[1:] == ["'=1+1", "'@x", "-1"]
    assert [row[0] for row in rows] == ["'-a", "'+b", '#"c"']
    succeed("verify", "a.csv", "x.csv")


@pytest.mark.parametrize("rows", INDEXES)
@pytest.mark.parametrize("columns", INDEXES)
def test_pandas_keeps_its_labels(rows, columns):
    a = pd.DataFrame(A, INDEXES[rows], INDEXES[columns])
    b = pd.DataFrame(A[:, :2], a.index, a.index[:2])
    a.to_hdf("a.h5", key="frame"), b.to_hdf("b.h5", key="b"), b.iloc[:, 0].to_hdf("v.h5", key="v")
    succeed("invert", "a.h5", "x.h5")
    pd.testing.assert_frame_equal(pd.read_hdf("x.h5"), pd.DataFrame(np.linalg.inv(A), a.columns, a.index))
    succeed("solve", "a.h5", "b.h5", "y.h5", "--compress")
    solution = pd.DataFrame(np.linalg.solve(A, b), a.columns, b.columns)
    pd.testing.assert_frame_equal(pd.read_hdf("y.h5"), solution)
    succeed("solve", "a.h5", "v.h5", "w.h5")
    pd.testing.assert_series_equal(pd.read_hdf("w.h5"), solution.iloc[:, 0])


@pytest.mark.parametrize("index", INDEXES)
def test_parts_keep_their_labels(index):
    a = pd.DataFrame(A, INDEXES["names"], INDEXES[index])
    a.to_hdf("a.h5", key="a")
    inverse = pd.DataFrame(np.linalg.inv(A), a.columns, a.index)
    block = "--only-rows", write("rows.txt", "2\n0\n"), "--only-columns", "1,0"
    succeed("invert", "a.h5", "x.h5", *block)
    pd.testing.assert_frame_equal(pd.read_hdf("x.h5"), inverse.iloc[[2, 0], [1, 0]], check_freq=False)
    succeed("invert", "a.h5", "d.h5", "--diagonal")
    pd.testing.assert_series_equal(pd.read_hdf("d.h5"), pd.Series(np.diag(inverse), a.columns))
    succeed("invert", "a.h5", "x.csv", "--subset", write("mask.txt", "FALSE\nTRUE\nTRUE\n"))
    x = pd.read_csv("x.csv", index_col=list(range(a.columns.nlevels)))
    assert list(x.columns) == ["é", "c"]
    np.testing.assert_allclose(x, np.linalg.inv(A[1:, 1:]))


@pytest.mark.parametrize("columns", INDEXES)
def test_labels_cross_between_pandas_and_text(columns):
    a = pd.DataFrame(A, INDEXES["names"], INDEXES[columns])
    a.to_hdf("a.h5", key="a"), a.to_csv("a.csv"), a.iloc[:, 0].to_hdf("b.h5", key="b")
    expected = a.columns.to_frame().astype(str).values.tolist()
    succeed("invert", "a.h5", "x.csv")
    x = pd.read_csv("x.csv", index_col=list(range(a.columns.nlevels)))
    assert (x.index.to_frame().astype(str).values.tolist(), list(x.columns)) == (expected, list(a.index))
    succeed("solve", "a.csv", "b.h5", "x.h5")
    assert pd.read_hdf("x.h5").index.to_frame().values.tolist() == expected


def test_labels_in_another_order_are_pointed_out():
    a = pd.DataFrame(A, list("abc"), list("abc"))
    a.to_csv("a.csv"), a[::-1].to_csv("b.csv")
    assert "another order" in run("solve", "a.csv", "b.csv", "x.csv").stderr


@pytest.mark.parametrize("output", ["x.npy", "x.csv"])
def test_a_killed_run_resumes(output):
    job = "invert", save(uniform(120)), output, "--checkpoint", "--tile-width", 10
    run(*job, env={"LD_PRELOAD": FAULTS, "FAULT": "kill fdatasync 22"})
    assert not os.path.exists(output)
    assert succeed(*job)["resumed_fraction"] > 0.4
    np.testing.assert_allclose(READERS[output](output), np.linalg.inv(uniform(120)), atol=1e-10)
    assert sorted(os.listdir()) == ["a.h5", output]


@pytest.mark.parametrize("options", [(), ("--compress",)])
def test_appending(options):
    save(A, attrs={"unit": "m"})
    os.chmod("a.h5", 0o640)
    succeed(*APPEND, *options)
    with h5py.File("a.h5") as file:
        assert (file["A"].attrs["unit"], file["results/X"].attrs["check_passed"]) == ("m", 1)
        np.testing.assert_allclose(file["A"][...] @ file["results/X"], np.eye(3), atol=1e-14)
    assert (os.listdir(), os.stat("a.h5").st_mode & 0o777) == (["a.h5"], 0o640)
    refuse(2, "already holds /results/X", *APPEND, "--overwrite")
    refuse(2, "/A is not a plain group", "invert", "a.h5:/A", "a.h5:/A/X", "--append")
    with h5py.File(save(A, "b.h5"), "a"):
        refuse(2, "open for writing", "invert", "a.h5:/A", "b.h5:/X", "--append")


def test_appending_to_a_pandas_store():
    a = pd.DataFrame(A, INDEXES["names"], INDEXES["levels"])
    a.to_hdf("a.h5", key="A")
    succeed(*APPEND)
    pd.testing.assert_frame_equal(pd.read_hdf("a.h5", "A"), a)
    expected = pd.DataFrame(np.linalg.inv(A), a.columns, a.index)
    pd.testing.assert_frame_equal(pd.read_hdf("a.h5", "results/X"), expected)


@pytest.mark.parametrize("kind", ["kill", "full"])
def test_a_failed_append_leaves_the_file_as_it_was(kind):
    original = Path(save(A)).read_bytes()
    failures = 0
    while run(*APPEND, env={"LD_PRELOAD": FAULTS, "FAULT": f"{kind} pwrite {failures}"}).returncode != 0:
        assert Path("a.h5").read_bytes() == original
        failures += 1
    assert failures > 10
    np.testing.assert_allclose(load("a.h5", "results/X"), np.linalg.inv(A))
    if kind == "full":
        np.testing.assert_allclose(load("a.h5.tileinv-result", "results/X"), np.linalg.inv(A))
