"""Inputs in other formats than HDF5 and text tables."""

import gzip
import io
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
import scipy.io
import scipy.sparse
from astropy.io import fits
from command import ENVIRONMENT, definite, refuse, save, succeed, uniform
from matrices import A, S, Z, assert_inverts, assert_reads, refuses, write

WIDE = uniform(40, 70)
FLOAT64 = "--raw-type", "float64"


def cut(name, count=9):
    return write(f"cut-{name}", Path(name).read_bytes()[:-count])


def flipped(name, position):
    content = bytearray(Path(name).read_bytes())
    content[position] ^= 0x10
    return write(f"flipped-{name}", bytes(content))


def gzipped(name):
    return write(f"{name}.gz", gzip.compress(Path(name).read_bytes()))


def records(*parts, marker="<i4"):
    markers = [np.array(len(part), marker).tobytes() for part in parts]
    return b"".join(size + part + size for size, part in zip(markers, parts, strict=True))


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", ">i4", "u8", ">f2", "f4", ">f8", "g", ">c8", "c16", "G"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_type_and_order(dtype, order):
    values = 100 * (abs(WIDE) if "u" in dtype else WIDE * (1 + 2j) if np.dtype(dtype).kind == "c" else WIDE)
    values = np.asarray(np.triu(values).astype(dtype), order=order)
    np.save("a.npy", values)
    assert_reads("a.npy", values.astype(complex))


@pytest.mark.parametrize("order", "CF")
def test_stacks(order):
    stack = np.asarray([A, S, A.T, 2 * A], order=order)
    np.save("a.npy", stack), np.savez_compressed("a.npz", stack), fits.writeto("a.fits", stack)
    for name in ("a.npy", "a.npz", "a.fits"):
        assert_inverts(name, stack)
    vectors = np.asarray(uniform(4, 3), order=order)
    np.save("b.npy", vectors)
    succeed("solve", "a.npy", "b.npy", "x.npy")
    np.testing.assert_allclose(np.einsum("kij,kj->ki", stack, np.load("x.npy")), vectors)
    scipy.io.savemat("a.mat", {"pages": stack.transpose(1, 2, 0)})
    assert_inverts("a.mat", stack)


def test_faulty_npy():
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, A, (3, 0))
    assert_inverts(gzipped("a.npy"), A)
    refuses(cut("a.npy"), "truncated.*3 x 3.*byte 191")
    refuses(write("two.npy", 2 * Path("a.npy").read_bytes()), "several arrays")
    refuses("a.npy:/A", "without a name")
    for values, cause in (
        (A.astype(object), "pickle"),
        (A.astype("U3"), "not numeric"),
        (A[:2], "not square"),
    ):
        np.save("b.npy", values)
        refuses("b.npy", cause)
    with open("absurd.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (2**70,) * 2}
        )
    refuses("absurd.npy", "too large")


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_npz(savez):
    savez("a.npz", b=A[0], notes=np.array([None]), cov=np.asfortranarray(A), wide=WIDE)
    assert_inverts("a.npz", A)
    assert_reads("a.npz:/wide", WIDE)
    refuses("a.npz:/notes", "pickle")
    refuses("a.npz:/other", "has no /other.*/cov: 3 x 3")
    savez("two.npz", a=A, s=S)
    refuses("two.npz", "more than one.*two.npz:/a")
    savez("big.npz", uniform(100))
    refuses(flipped("big.npz", 50_000), "damaged")
    refuses(cut("big.npz", 100), "truncated")


def test_bare_values():
    A.tofile("a.bin")
    refuses("a.bin", "--raw-type")
    assert_inverts("a.bin", A, *FLOAT64)
    assert_inverts("a.bin", A.T, *FLOAT64, "--axis-order", "column-major")
    refuses("a.bin", "18 float32 values", "--raw-type", "float32")
    refuses(cut("a.bin", 1), "71 bytes", *FLOAT64)
    assert_reads(write("sized.bin", np.array(WIDE.shape, "i4").tobytes() + WIDE.tobytes()), WIDE, *FLOAT64)
    refuses(write("36.bin", uniform(6).tobytes()), "ambiguous", *FLOAT64, "--triangle", "upper")
    np.savetxt("shift.txt", [1, 2, 3])
    assert_inverts("a.bin", A + np.diag([1, 2, 3]), *FLOAT64, "--shift", "shift.txt")


@pytest.mark.parametrize("marker", ["<i4", ">i4", "<i8"])
def test_fortran_records(marker):
    columns = [column.astype(f"{marker[0]}f8").tobytes() for column in A.T]
    n = np.array(3, f"{marker[0]}i4").tobytes()
    for parts in ([b"".join(columns)], columns, [n, *columns], [n + n + b"".join(columns)]):
        assert_inverts(write("a.dat", records(*parts, marker=marker)), A, *FLOAT64)
    refuses("a.dat", "Fortran.*--raw-type")
    refuses(write("cut.dat", records(*columns, marker=marker)[:-1]), "record 3, at byte", *FLOAT64)


@pytest.mark.parametrize("triangle", ["upper", "lower"])
def test_packed_triangles(triangle):
    skew = np.triu(uniform(150), 1)
    a = definite(150) + 1j * (skew - skew.T)
    packed = a[(np.triu_indices if triangle == "upper" else np.tril_indices)(150)]
    np.save("a.npy", packed), packed.tofile("a.bin"), np.savetxt("a.txt", packed)
    scipy.io.savemat("a.mat", {"p": packed, "n": 150})
    save(packed, "a.h5"), save(packed, "gzip.h5", compression="gzip")
    for name in ("a.npy", "a.bin", "a.txt", "a.mat", "a.h5", "gzip.h5"):
        assert_inverts(name, a, "--triangle", triangle, "--raw-type", "complex128")
    refuses("a.npy", "--triangle")


def test_relationship_matrices():
    a = definite(100).astype("f4")
    a[np.tril_indices(100)].tofile("k.grm.bin")
    assert_reads("k.grm.bin", a)
    assert_inverts("k.grm.bin", a, "--triangle", "upper")
    refuses(cut("k.grm.bin", 4), "truncated")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize(
    ("symmetry", "values"),
    [
        ("general", WIDE),
        ("general", Z),
        ("general", (4 * A).astype(int)),
        ("symmetric", definite(70)),
        ("symmetric", Z + Z.T),
        ("hermitian", Z + Z.conj().T),
        ("skew-symmetric", A - A.T),
    ],
)
def test_matrix_market(form, symmetry, values):
    scipy.io.mmwrite("a.mtx", form(values), "A comment", symmetry=symmetry)
    assert_reads(gzipped("a.mtx"), values, "--host-memory", "256K")


def test_matrix_market_entries():
    def market(kind, body):
        return write("a.mtx", f"%%MatrixMarket matrix coordinate {kind}\r\n%\r\n{body}")

    assert_reads(market("pattern symmetric", "2 2 2\n1 1\n1 2\n"), [[1, 1], [1, 0]])
    assert_reads(market("real general", "2 2 3\n2 1 1\n1 1 5\n2 1 0.5\n"), [[5, 0], [1.5, 0]])
    refuses(market("real general", "2 2 2\n1 1 1\n"), "line 3 declares 2 entries, but 1")
    refuses(market("real general", "2 2 2\n1 1 1\n2 2\n"), "line 5 .* 2 numbers")
    refuses(market("real general", "2 2 2\n1 1 1\n0 1 1\n"), "entry 2 .* row 0")
    refuses(market("real symmetric", "2 2 2\n1 2 1\n2 1 1\n"), "entry 2 .* other triangle")
    refuses(market("real general", "99999999999 99999999999 1\n1 1 1\n"), "too large")
    refuses(market("real banded", "2 2 0\n"), '"banded"')


@pytest.mark.parametrize("options", [{"format": "4"}, {}, {"do_compression": True}])
def test_matlab(options):
    arrays = {"wide": WIDE, "z": Z, "single": A.astype("f4"), "small": (4 * A).astype("i2")}
    sparse = {"sparse": scipy.sparse.csc_array(np.triu(WIDE)), "sparse_z": scipy.sparse.csc_array(Z)}
    scipy.io.savemat("a.mat", arrays | sparse | {"title": "text"}, **options)
    for name, values in arrays.items():
        assert_reads(f"a.mat:/{name}", values)
    for name, values in sparse.items():
        assert_reads(f"a.mat:/{name}", values.toarray())
    refuses("a.mat", "more than one.*/title: text")
    scipy.io.savemat("one.mat", {"n": 100, "A": uniform(100)}, **options)
    assert_inverts("one.mat", uniform(100))
    refuses(cut("one.mat"), "truncated")


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_structs(compressed):
    fields = {"name": "text", "model": {"cov": A, "mask": A[0] > 1}}
    scipy.io.savemat("a.mat", {"n": 3, "s": fields}, do_compression=compressed, oned_as="column")
    assert_inverts("a.mat", A)
    assert_reads("a.mat:/s/model/mask", [[1], [0], [1]])
    scipy.io.savemat("big.mat", {"A": uniform(100)}, do_compression=True)
    refuses(flipped("big.mat", 50_000), "damaged")


def test_fits():
    scaled = fits.ImageHDU(A.copy(), name="SCALED")
    scaled.scale("int16", bscale=0.25, bzero=100)
    blank = fits.ImageHDU((4 * A).astype("i4"), fits.Header({"BLANK": 12}), name="BLANK")
    table = fits.BinTableHDU.from_columns([fits.Column("x", "D", array=A[0])], name="TABLE")
    tiled = fits.CompImageHDU(WIDE, name="TILED", compression_type="GZIP_1", quantize_level=0)
    fits.HDUList([fits.PrimaryHDU(), table, scaled, blank, tiled]).writeto("a.fits")
    assert_reads("a.fits:/scaled", A)
    assert_reads(gzipped("a.fits") + ":/2", A)
    assert_reads("a.fits:/TILED", WIDE)
    refuses("a.fits:/BLANK", "missing value.*row 1, column 1")
    refuses("a.fits", "more than one.*/TABLE: a table.*/SCALED: 3 x 3")
    fits.writeto("one[1].fits", uniform(100).astype("f4"), checksum=True)
    assert_inverts("one[1].fits", uniform(100).astype("f4"))
    refuses(flipped("one[1].fits", 5000), "DATASUM")
    refuses(cut("one[1].fits", 3000), "truncated")


def write_netcdf(name):
    with scipy.io.netcdf_file(name, "w") as file:
        file.createDimension("n", 3), file.createDimension("m", 3)
        file.createVariable("A", "d", ("n", "m"))[:] = A


def write_sparse_group(name, matrix, members, attributes):
    with h5py.File(name, "w") as file:
        file.create_group("A").attrs.update(attributes)
        file["A"].update(zip(members, (matrix.data, matrix.indices, matrix.indptr), strict=True))


CONVERSIONS = {
    "sparse.mat": (
        "sparse",
        lambda name: write_sparse_group(
            name, scipy.sparse.csc_array(A), ("data", "ir", "jc"), {"MATLAB_sparse": np.uint64(3)}
        ),
    ),
    "sparse.h5": (
        "sparse",
        lambda name: write_sparse_group(
            name, scipy.sparse.csr_array(A), ("data", "indices", "indptr"), {"shape": (3, 3)}
        ),
    ),
    "a.RData": ("RData", lambda name: rdata.write_rda(name, {"A": A})),
    "a.rds": ("RDS", lambda name: rdata.write_rds(name, A, compression="xz")),
    "a.nc": ("classic netCDF", write_netcdf),
    "a.xlsx": ("Excel spreadsheet", lambda name: pd.DataFrame(A).to_excel(name)),
    "a.npz": ("sparse", lambda name: scipy.sparse.save_npz(name, scipy.sparse.csr_array(A))),
    "table.h5": ("pandas table", lambda name: pd.DataFrame(A).to_hdf(name, key="A", format="table")),
    "entries.txt": (
        "a row, a column",
        lambda name: np.savetxt(name, [(*at, A[at]) for at in np.ndindex(3, 3)]),
    ),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_each_conversion_in_the_docs(name):
    kind, make = CONVERSIONS[name]
    make(name)
    refuses(name, kind)
    docs = (Path(__file__).parents[2] / "docs/files.md").read_text()
    imports = re.search(r"after `(import .*?)`", docs)[1]
    (recipe,) = re.findall(rf'\| `([^`]*\("{name}"[^`]*)` \|', docs)
    before = set(os.listdir())
    subprocess.run([sys.executable, "-c", f"{imports}\n{recipe}"], check=True, env=ENVIRONMENT)
    (converted,) = set(os.listdir()) - before
    assert_inverts(converted, A)


def test_other_formats_are_named():
    spreadsheet = io.BytesIO()
    with zipfile.ZipFile(spreadsheet, "w") as archive:
        archive.writestr("content.xml", "")
    pd.DataFrame(A).to_pickle("a.pkl")
    refuses(write("a.ods", spreadsheet.getvalue()), "OpenDocument spreadsheet")
    refuses(write("a.xls", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600)), "Excel")
    refuses("a.pkl", "pickle")
    refuses(gzipped(save(A)), "gunzip")


LARGE_FILES = {
    "a.npy": np.save,
    "lower.npy": lambda name, a: np.save(name, a[np.tril_indices(len(a))]),
    "a.txt": lambda name, a: np.savetxt(name, a, "%g"),
}


@pytest.mark.parametrize("name", LARGE_FILES)
def test_ten_times_the_budget(name):
    a = definite(1200).round(1)
    LARGE_FILES[name](name, a)
    os.mkdir("scratch")
    triangle = () if name.startswith("a.") else ("--triangle", "lower")
    report = assert_inverts(name, a, "--host-memory", a.nbytes // 10, "--scratch", "scratch", *triangle)
    assert report["scratch_bytes_written"] > 0
    assert os.listdir("scratch") == []


def test_one_file_for_both_operands_needs_a_name():
    np.savez("both.npz", a=A, b=A[0])
    refuse(2, "name B, as in both.npz:/b", "solve", "both.npz", "both.npz", "x.npy")
    succeed("solve", "both.npz", "both.npz:/b", "x.npy")
    np.testing.assert_allclose(A @ np.load("x.npy"), A[0])
