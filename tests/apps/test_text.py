"""Text as programs, spreadsheets and people write it."""

import gzip

import numpy as np
import pandas as pd
import pytest
from command import refuse, succeed, uniform
from matrices import A, S, Z, assert_inverts, assert_reads, refuses, write

ROWS = "4.5 1 2\n0 3 -1.25\n5 -2 6\n"
CSV = ROWS.replace(" ", ",")
COLUMN = ROWS.replace(" ", "\n")


def labelled(header, labels, delimiter=","):
    rows = ROWS.replace(" ", delimiter).splitlines()
    return header + "".join(f"\n{label}{delimiter}{row}" for label, row in zip(labels, rows, strict=True))


SPELLINGS_OF_A = {
    "tabs": ROWS.replace(" ", "\t").replace("\n", "\t\n"),
    "tabs and spaces": "4.5 1\t2\n0 3\t-1.25\n5 -2\t6",
    "bars": ROWS.replace(" ", " | "),
    "comma and space": ROWS.replace(" ", ", "),
    "old Mac": CSV.replace("\n", "\r"),
    "comments": "# a\n% b\n! c\n// d\n4.5 1 2 # first\n\n# 7 7 7\n0 3 -1.25\n5 -2 6\n",
    "comments in CSV": '"# a, b",,\n4.5,1,2 # first\n0,3,-1.25\n5,-2,6\n',
    "titles and notes": f"Table 1\nn = 3\n\n{ROWS}\nSource: our own survey of 2020\n",
    "a margin": "Title,,,,\n,,,,\n,4.5,1,2,\n,0,3,-1.25,\n,5,-2,6,\n,,,,\n",
    "sep line": "sep=;\n" + ROWS.replace(" ", ";"),
    "all quoted": '"","a","b","c"\n"a","4.5","1","2"\n"b","0","3","-1.25"\n"c","5","-2","6"\n',
    "decimal commas in quotes": '"4,5",1,2\n0,3,"-1,25"\n5,-2,6\n',
    "decimal commas and tabs": ROWS.replace(" ", "\t").replace(".", ","),
    "decimal commas and spaces": ROWS.replace(".", ","),
    "signs": "+4.5 +1 200%\n0 3. \N{MINUS SIGN}1.25\n.5e1 -2E0 6\n",
    "Fortran": " 0.45D+01 1.0d0 2.0Q0\n 0.0-100 3.00E+00-1.25E+00\n 5.00E+00-2.00E+00 6.0\n",
    "a count": f"3\n{COLUMN}",
    "a count and wrapped values": "3\n4.5 1 2 0\n3 -1.25 5 -2\n6\n",
    "two counts": f"3 3\n{ROWS}",
    "Armadillo": f"ARMA_MAT_TXT_FN008\n3 3\n{ROWS}",
    "PHYLIP": labelled("  3", "abc", " "),
    "a header": f"a,b,c\n{CSV}",
    "pandas without its index": f"0,1,2\n{CSV}",
    "row labels": labelled("", ["sector 1", "sector 2", "NA"], "\t"),
    "R's write.csv": labelled('"","V1","V2","V3"', ['"1"', '"2"', '"3"']),
    "R's write.csv2": labelled('"";"V1";"V2";"V3"', ['"1"', '"2"', '"3"'], ";").replace(".", ","),
    "R's write.table unquoted": labelled("V1 V2 V3", "123", " "),
    "R's print": labelled("     [,1] [,2] [,3]", ["[1,]", "[2,]", "[3,]"], " "),
    "pandas' to_string": pd.DataFrame(A).to_string(),
    "numbered rows": labelled("id,a,b,c", "123"),
    "numeric codes": labelled("code,11,23,21", ["11", "23", "21"]),
    "mixed codes": labelled("code,111CA,22,23", ["111CA", "22", "23"]),
    "maturities": labelled(",0.25,0.5,1.0", ["0.25", "0.5", "1.0"]),
    "years above names": labelled("name,2020,2021,2022", "abc"),
    "years beside names": labelled(",a,b,c", ["1990", "2005", "2010"]),
    "a level of years": labelled("region,a,a,b\nyear,2020,2021,2020", "abc"),
    "named codes": labelled("region,year,a,b,c", ["x,2020", "x,2021", "y,2020"]),
    "dates": labelled("date,a,b,c", ["2020-01-31", "29.02.2020", "3/31/2020"]),
    "a title with a number": labelled("Year,2020,,\n,a,b,c", "abc"),
    "a line break in a label": labelled(',"a\nb",c,d', ['"a\nb"', '"5"" disk"', '5" disk']),
}


@pytest.mark.parametrize("name", SPELLINGS_OF_A)
def test_spellings_of_one_matrix(name):
    assert_inverts(write("a.txt", SPELLINGS_OF_A[name]), A)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings(encoding):
    text = labelled("\tZürich\tb\tc", ["Zürich", "b", "c"], "\t").replace("\n", "\r\n")
    write("a.txt", ("\ufeff" if encoding == "utf-16-be" else "") + text, encoding)
    succeed("invert", "a.txt", "x.csv")
    x = pd.read_csv("x.csv", index_col=0, encoding="cp1252" if encoding == "cp1252" else "utf-8")
    assert list(x.index) == ["Zürich", "b", "c"]
    np.testing.assert_allclose(x, np.linalg.inv(A))


@pytest.mark.parametrize(
    "text",
    [
        '"1,234.5",2\n"-1,000","3,000,000"\n',
        "1.234,5;2\n-1.000;3.000.000\n",
        "1 234,5;2\n-1\N{NO-BREAK SPACE}000;3 000 000\n",
        "1'234.5\t2\n-1'000\t3'000'000\n",
    ],
)
def test_thousands(text):
    assert_reads(write("a.csv", text), [[1234.5, 2], [-1000, 3e6]])


@pytest.mark.parametrize(
    ("spelling", "delimiter"),
    [
        (" ({0.real:.18e}{0.imag:+.18e}j)", " "),
        ("{0}", ","),
        ("{0.real}{0.imag:+}i", ","),
        ("( {0.real} , {0.imag} )", " "),
        ("({0.real},{0.imag})", ","),
        ("{0.real} + {0.imag}i", "\t"),
    ],
)
def test_complex_numbers(spelling, delimiter):
    assert_reads(write("a.txt", "\n".join(delimiter.join(map(spelling.format, row)) for row in Z)), Z)


def test_what_only_a_late_row_shows():
    a = np.eye(400)
    a[-1, 0] = 0.25
    np.savetxt("a.txt", a, "%g", "\t")
    with open("a.txt") as file:
        text = file.read()
    assert_reads(write("comma.txt", text.replace(".", ",")), a)
    assert_reads(write("complex.txt", text.replace("0.25", "0.25j")), np.where(a == 0.25, 0.25j, a))
    refuses(write("bad.txt", text.replace("0.25", "0.2S")), '"0.2S" at line 400, cell 1')


@pytest.mark.parametrize(
    ("triangle", "text"),
    [
        ("lower", "{0}\n{1} {3}\n{2} {4} {5}\n"),
        ("upper", "{0} {1} {2}\n{3} {4}\n{5}\n"),
        ("lower", "3\n{0}\n{1} {3}\n{2} {4} {5}\n"),
        ("lower", ",a,b,c\na,{0},,\nb,{1},{3},\nc,{2},{4},{5}\n"),
        ("upper", ",a,b,c\na,{0},{1},{2}\nb,,{3},{4}\nc,,,{5}\n"),
        ("upper", "{0} {1} {2}\nNA {3} {4}\nNA NA {5}\n"),
        ("upper", "{0}\n{1}\n{2}\n{3}\n{4}\n{5}\n"),
        ("upper", "3\n{0} {1} {2} {3}\n{4} {5}\n"),
    ],
)
def test_triangles(triangle, text):
    write("a.txt", text.format(*S[np.triu_indices(3)]))
    assert_inverts("a.txt", S, "--triangle", triangle)
    refuses("a.txt", "--triangle|line [23]")


def test_a_list_of_relationships():
    lines = [f"{i + 1}\t{j + 1}\t900\t{S[i, j]}\n" for i, j in zip(*np.tril_indices(3), strict=True)]
    assert_inverts(write("a.grm.gz", gzip.compress("".join(lines).encode())), S)


def test_a_bare_list_needs_its_order_unless_it_is_symmetric():
    refuses(write("a.txt", COLUMN), "3 x 3.*--axis-order")
    assert_inverts("a.txt", A.T, "--axis-order", "column-major")
    assert_inverts(write("line.txt", "3 " + ROWS.replace("\n", " ")), A, "--axis-order", "row-major")
    np.savetxt("s.txt", S.ravel())
    assert_inverts("s.txt", S)
    assert_inverts(write("table.txt", ROWS), A, "--axis-order", "column-major")


def test_all_values_on_one_long_line():
    a = uniform(700)
    a.tofile("a.txt", " ", "%.17e")
    assert_inverts("a.txt", a, "--axis-order", "row-major")


FAULTS = {
    "1,2,3\n4,,6\n7,8,10\n": "empty cell at line 2, cell 2",
    ",1,2\n0,3,-1.25\n5,-2,6\n": "empty cell at line 1, cell 1.*labels",
    "1,2,3\n4,5,\n7,8,10\n": "line 2 has 2 values, but line 1 has 3",
    "1,2\n4,5,6\n7,8,10\n": "line 1 has 2 values, but line 2 has 3",
    "1 2 3\n4 5\n7 8 10 11\n": "line 2 has 2 values",
    "1,x,3\n4,5,6\n7,8,10\n": '"x" at line 1, cell 2',
    "x,2,3\n4,5,6\n7,8,10\n": '"x" at line 1, cell 1',
    "1,2,3\n4,5,6\nx,y,z\n": '"x" at line 3',
    "1,2,3\n#DIV/0!,5,6\n7,8,10\n": '"#DIV/0!" at line 2, cell 1',
    ",a,b\na,NA,NA\nb,1,2\n": '"NA" at line 2, cell 2',
    "1 2\nnan 4\n": "NaN at row 1, column 0",
    "1 2\n3 1e999\n": "Inf at row 1, column 1",
    "1 2\n3 4\nThe next matrix\n5 6\n7 8\n": "line 3.*one table",
    "1.5;2\n3;4,5\n": "both decimal points and decimal commas.*line",
    "1,234\t2\n3\t4\n": 'ambiguous.*"1,234" at line 1',
    "1.234;2\n3;4\n": 'ambiguous.*"1.234" at line 1',
    "$1,$2\n$3,$4\n": "no table of numbers",
    "# nothing\n": "without any numbers",
    "1 4.5 1 2\n2 0 3 -1.25\n3 5 -2 6\n": "3 rows of 4 values.*header",
    f"3\n{COLUMN[:-2]}": "size of 3, so 9 values should follow, but 8",
    "99999999999\n1\n2\n": "too large",
}


@pytest.mark.parametrize("text", FAULTS)
def test_faults_are_named(text):
    refuses(write("a.txt", text), FAULTS[text])


def test_a_damaged_gzip_stream():
    packed = gzip.compress(pd.DataFrame(uniform(100)).to_csv().encode())
    refuses(write("cut.csv.gz", packed[:-500]), "truncated.*byte")
    refuses(write("bad.csv.gz", packed[:-8] + bytes(8)), "damaged.*byte")


@pytest.mark.parametrize(
    "text",
    ["2\n1\n2\n", "b\n2\n1\n2\n", ",0\n0,2\n1,1\n2,2\n", '"x"\n"1" 2\n"2" 1\n"3" 2\n', "2,0;\n1;\n2;\n"],
)
def test_vectors(text):
    write("a.txt", ROWS), write("v.txt", text)
    succeed("solve", "a.txt", "v.txt", "x.npy", "--shift", "v.txt")
    np.testing.assert_allclose(np.load("x.npy"), np.linalg.solve(A + np.diag([2, 1, 2]), [2, 1, 2]))


def test_booleans():
    assert_reads(write("mask.txt", "TRUE\nFalse\ntrue\n"), [1, 0, 1])
    refuse(2, "not a number", "multiply", "identity.npy", write("cut.txt", "TRUE\nTRUE\nFALS\n"), "x.npy")


@pytest.mark.parametrize("seed", range(24))
def test_random_frames_survive_being_read_and_written(seed):
    random = np.random.default_rng(seed)
    n = int(random.choice([2, 3, 17, 150]))

    def labels(stem):
        words = [
            f"{stem}{random.choice(['', ' ', ',', ';', chr(34), 'é', '#', chr(10)])}{i}x" for i in range(n)
        ]
        levels = [[f"{stem}{i // 2}" for i in range(n)], range(2000, 2000 + n), words][random.integers(3) :]
        names = [f"level {i}" for i in range(len(levels))]
        return (
            pd.MultiIndex.from_arrays(levels, names=names) if len(levels) > 1 else pd.Index(words, name=stem)
        )

    values = random.standard_normal((n, n)) * 10.0 ** random.integers(-300, 300, (n, n))
    frame = pd.DataFrame(values, labels("r"), labels("c"))
    delimiter, decimal = [(",", "."), (";", ","), ("\t", "."), ("\t", ",")][seed % 4]
    name = "a.csv.gz" if seed % 3 == 0 else "a.csv"
    frame.to_csv(name, sep=delimiter, decimal=decimal, lineterminator=random.choice(["\n", "\r\n"]))
    assert_reads(name, values, "--host-memory", "1M", "--cpus", 1 + seed % 3)

    frame[:] = uniform(n) + np.eye(n)
    frame.to_csv(name, sep=delimiter, decimal=decimal)
    succeed("invert", name, "x.tsv")
    succeed("invert", name, "x.npy")
    x = pd.read_csv(
        "x.tsv",
        sep="\t",
        header=list(range(frame.index.nlevels)),
        index_col=list(range(frame.columns.nlevels)),
        float_precision="round_trip",
    )
    for found, expected in ((x.index, frame.columns), (x.columns, frame.index)):
        assert found.names == expected.names or found.nlevels == 1
        assert found.to_frame().astype(str).values.tolist() == expected.to_frame().astype(str).values.tolist()
    np.testing.assert_array_equal(x, np.load("x.npy"))
    assert_reads("x.tsv", x.to_numpy())
