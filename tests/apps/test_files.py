import os
from pathlib import Path

import command
import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pandas as pd
import pytest
from command import assert_inverse, inverts, load, refuse, run, save, succeed, uniform

A = np.array([[4.0, 1, 2], [0, 3, 1], [5, 2, 6]])
Z = A + 1j * A.T[::-1]
K = np.kron(np.eye(20), A)


def refuses(source, cause, *options, status=2):
    refuse(status, cause, "invert", source, "x.h5", *options)


def compound(z, names, part="f8"):
    values = np.empty(z.shape, [(name, part) for name in names])
    for name in names:
        values[name] = z.imag if name.lower().startswith("i") else z.real
    return values


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "u8", "f2", ">f4", ">f8", "longdouble", ">c16", "c8"])
def test_any_number_type(dtype):
    inverts(save(A.astype(dtype)), A)


def test_booleans():
    inverts(save(np.tril(A) > 0), 1.0 * (np.tril(A) > 0))


@pytest.mark.parametrize(
    ("names", "part"), [("ri", "f4"), (("real", "imag"), "f8"), (("Im", "Re"), ">f8"), (("re_", "im_"), "i4")]
)
def test_complex_members_keep_their_names(names, part):
    succeed("invert", save(compound(Z, names, part), name="data/Z"), "x.h5")
    with h5py.File("x.h5") as file:
        stored = file["data/Z"].id.get_type()
        found = [stored.get_member_name(index).decode() for index in range(2)]
    assert found == sorted(names, key=lambda name: name[0] in "iI")
    assert_inverse(Z, load("x.h5", "data/Z"))


def test_pairs_are_complex_only_if_the_user_says_so():
    refuses(save(compound(Z, "xy"), "xy.h5"), "real and imaginary")
    refuses(save(np.stack([Z.real, Z.imag], -1)), "--complex-axis")
    succeed("invert", "a.h5", "x.h5", "--complex-axis", "--compress")
    assert_inverse(Z, load() @ [1, 1j])


@pytest.mark.parametrize("budget", ["1G", "700K"])
@pytest.mark.parametrize("chunks", [(1, 300), (300, 1), (64, 64), (37, 11)])
@pytest.mark.parametrize(
    "filters", [{}, {"compression": "gzip", "shuffle": True}, {"compression": "gzip", "fletcher32": True}]
)
def test_any_chunk_shape(chunks, filters, budget):
    report = inverts(save(uniform(300), chunks=chunks, **filters), uniform(300), "--host-memory", budget)
    assert report["scratch_bytes_written"] <= 2 * 8 * 300**2


def test_one_huge_chunk_names_h5repack():
    refuses(
        save(uniform(400), chunks=(400, 400), compression="gzip"), "h5repack", "--host-memory", "1M", status=4
    )


def test_a_damaged_chunk():
    with h5py.File(save(uniform(50), chunks=(25, 25), compression="gzip")) as file:
        offset = file["A"].id.get_chunk_info(2).byte_offset
    with open("a.h5", "r+b") as file:
        file.seek(offset + 100)
        file.write(b"damage")
    refuses("a.h5", "damaged")


@pytest.mark.parametrize(
    ("name", "filters"),
    [("lzf", {"compression": "lzf"}), ("blosc", hdf5plugin.Blosc()), ("zstd", hdf5plugin.Zstd())],
)
def test_plugins_work_or_are_named(name, filters):
    save(K, **filters)
    if run("invert", "a.h5", "y.h5").returncode == 0:
        assert_inverse(K, load("y.h5"))
    refuse(2, name, "invert", "a.h5", "x.h5", env={"HDF5_PLUGIN_PRELOAD": "::"})


def test_the_newest_format_is_read_or_named():
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("A", data=K, compression="gzip")
    if run("invert", "a.h5", "y.h5").returncode == 0:
        assert_inverse(K, load("y.h5"))
    else:
        refuses("a.h5", "newer")


def test_compact_user_block_and_links():
    with h5py.File("a.h5", "w", userblock_size=1024) as file:
        file["real/A"] = A
        file["soft"] = h5py.SoftLink("/real/A")
        file["hard"] = file["real/A"]
        file["real/loop"] = file["real"]
        file["dangling"] = h5py.SoftLink("/nowhere")
    inverts("a.h5", A)
    with h5py.File("b.h5", "w") as file:
        file["outside"] = h5py.ExternalLink("a.h5", "/real/A")
    inverts("b.h5", A)
    refuse(2, "is an input", "invert", "b.h5", "a.h5", "--overwrite")
    refuse(2, "broken link", "invert", "a.h5:/dangling", "y.h5")
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    inverts(save(A, "c.h5", dcpl=compact), A)


def test_external_storage_is_found_beside_its_file_and_must_be_whole():
    save(A, external=[("raw.bin", 0, h5py.h5f.UNLIMITED)])
    os.mkdir("data")
    os.rename("a.h5", "data/a.h5"), os.rename("raw.bin", "data/raw.bin")
    inverts("data/a.h5", A)
    os.truncate("data/raw.bin", 64)
    refuse(2, "raw.bin, which is truncated", "invert", "data/a.h5", "y.h5")


def test_virtual_sources():
    layout = h5py.VirtualLayout(K.shape, "f8")
    for index in range(2):
        save(K[30 * index : 30 * index + 30], f"part{index}.h5", compression="gzip")
        layout[30 * index : 30 * index + 30] = h5py.VirtualSource(f"part{index}.h5", "A", (30, 60))
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("A", layout)
    inverts("a.h5", K)
    os.remove("x.h5"), os.remove("part1.h5")
    refuses("a.h5", r"part1.h5:A is absent.*\[30, 0\]")
    save(K[30:50], "part1.h5")
    refuses("a.h5", "too small")


def test_unwritten_chunks():
    for name, fill, blocks in (("banded", 0, 20), ("half", 0, 10), ("marked", -999, 20)):
        with h5py.File(f"{name}.h5", "w") as file:
            dataset = file.create_dataset("A", K.shape, "f8", chunks=(3, 3), fillvalue=fill)
            for first in range(0, 3 * blocks, 3):
                dataset[first : first + 3, first : first + 3] = A
    refuses("half.h5", "singular.*never written", status=3)
    refuses("marked.h5", "missing value.*row 0, column 3")
    inverts("banded.h5", K)


def test_netcdf_packing_and_missing_values():
    with netCDF4.Dataset("a.nc", "w") as file:
        axes = file.createDimension("row", 3), file.createDimension("column", 3)
        packed = file.createVariable("packed", "i2", axes)
        packed.setncatts({"scale_factor": 0.25, "add_offset": 10.0})
        packed[:] = A
        unsigned = file.createVariable("unsigned", "i1", axes)
        unsigned.setncattr("_Unsigned", "true")
        unsigned[:] = (40 * A).astype("u1")
        file.createVariable("unwritten", "f8", axes)[:2] = A[:2]
        file.createVariable("masked", "f4", axes, fill_value=-1)[:] = np.ma.masked_equal(A, 3)
        ranged = file.createVariable("ranged", "f8", axes)
        ranged[:] = A
        ranged.valid_max = 5.5
    for name, position in (
        ("unwritten", "row 2, column 0"),
        ("masked", "row 1, column 1"),
        ("ranged", "row 2, column 2"),
    ):
        refuses(f"a.nc:/{name}", f"missing value.*{position}")
    inverts("a.nc:/unsigned", 40 * A)
    succeed("invert", "a.nc:/packed", "x.nc")
    with netCDF4.Dataset("x.nc") as file:
        assert_inverse(A, np.asarray(file["packed"][:]))


def test_missing_integers_of_r():
    refuses(save(np.where(A == 6, -(2**31), A).astype("i4")), "NA.*row 2, column 2")


def test_the_only_square_matrix_is_taken():
    for name, values in {
        "scalar": 1.0,
        "one": np.ones((1, 1)),
        "vector": np.ones(3),
        "title": "text",
        "wide": np.ones((2, 3)),
    }.items():
        save(values, name=name)
    refuses("a.h5", "no square.*/wide: 2 x 3")
    save(np.ones((3, 3), "u2"), name="letters", attrs={"MATLAB_class": "char"})
    inverts(save(A, name="deep/A"), A)
    os.remove("x.h5")
    refuses(save(A, name="B"), "more than one.*/B: 3 x 3.*/deep/A: 3 x 3")
    refuses("a.h5:/C", "has no /C.*/B")
    refuses("a.h5:/letters", "text")
    inverts(save([[4.0]], "one.h5"), np.array([[4.0]]))


def test_other_things_are_named_for_what_they_are():
    Path("cut.h5").write_bytes(Path(save(K, "whole.h5")).read_bytes()[:-9])
    Path("empty.h5").touch()
    for name in ("data", "indices", "indptr"):
        save(np.arange(4), "sparse.h5", f"A/{name}")
    pd.DataFrame(A).to_hdf("table.h5", key="A", format="table")
    save(None, "absurd.h5", shape=(2**40, 2**20), dtype="f8", chunks=(1, 1))
    save(np.ones((0, 0)), "none.h5")
    causes = {
        "cut.h5": "truncated",
        "empty.h5": "is empty",
        "sparse.h5": "a sparse",
        "table.h5": "pandas table",
        "absent.h5": "No such file",
        ".": "not a regular",
        "none.h5": "empty",
    }
    for source, cause in causes.items():
        refuses(source, cause)
    refuse(2, "too large", "multiply", "absurd.h5", "absurd.h5", "x.h5")
    with h5py.File("whole.h5", "a"):
        refuses("whole.h5", "open for writing")


def test_read_only_files_and_no_locks():
    os.chmod(save(A), 0o444)
    inverts("a.h5", A, "--checkpoint", env={"LD_PRELOAD": command.FAULTS, "FAULT_NO_LOCKS": "1"})


@pytest.mark.parametrize("storage", [{}, {"chunks": (7,), "compression": "gzip"}])
@pytest.mark.parametrize("dtype", ["f8", ">f4"])
def test_a_table_whose_one_member_is_a_row(storage, dtype):
    a = uniform(300).astype(dtype)
    records = np.empty(300, [("row", dtype, 300)])
    records["row"] = a
    inverts(save(records, **storage), a, "--host-memory", "700K")


def test_octave_gets_its_own_wrapper():
    save(compound(Z.T, ("real", "imag")), name="Z/value")
    save(np.bytes_("complex matrix"), name="Z/type")
    with h5py.File("a.h5", "a") as file:
        file["Z"].attrs["OCTAVE_NEW_FORMAT"] = np.uint8(1)
    assert succeed("invert", "a.h5:/Z", "x.h5")["axis_order"] == "column-major"
    assert_inverse(Z, load("x.h5", "Z/value").T)
    with h5py.File("x.h5") as file:
        assert file["Z/type"][()] == b"complex matrix"
        assert file["Z"].attrs["OCTAVE_NEW_FORMAT"] == 1


@pytest.mark.parametrize("options", [(), ("--compress",)])
def test_matlab_output(options):
    succeed("invert", save(Z.T, name="my/2nd matrix"), "x.mat", "--axis-order", "column-major", *options)
    header = Path("x.mat").read_bytes()[:128]
    assert header.startswith(b"MATLAB 7.3 MAT-file")
    assert header.endswith(b"\0\2IM")
    with h5py.File("x.mat") as file:
        dataset = file["x2nd_matrix"]
        assert (file.userblock_size, dataset.attrs["MATLAB_class"], dataset.dtype.names) == (
            512,
            b"double",
            ("real", "imag"),
        )
        assert dataset.compression == ("gzip" if options else None)
    assert_inverse(Z, load("x.mat", "x2nd_matrix").T)
    succeed("verify", "a.h5", "x.mat", "--axis-order", "column-major")


def test_netcdf_dimensions_are_not_vectors():
    with netCDF4.Dataset("b.nc", "w") as file:
        file.createVariable("b", "f8", file.createDimension("x", 3))[:] = 1
    succeed("solve", save(A), "b.nc", "x.h5")
    np.testing.assert_allclose(A @ load("x.h5", "b"), 1)
