"""Files as other programs and data archives write them."""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import arff, savemat

from fuzzy_teach_jax.data import load, read_vectors

FILES = Path(__file__).with_name("files")
FLAGS = [[30, 1, 0], [41, 0, 1], [25, 1, 0], [52, 0, 1]]
PLANTS = [[0.5, 1.5], [2.5, 0.25], [1.5, 0.75], [3.5, 2.25]]


def assert_holds(data, x, y):
    assert (data[0].tolist(), data[1].tolist()) == (np.asarray(x).tolist(), list(y))


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("flags-pandas.csv", FLAGS, [-1, 1, 1, -1]),
        ("flags-r.csv", FLAGS, [-1, 1, 1, -1]),
        ("table.csv.gz", PLANTS, [-1, 1, -1, 1]),
        ("commented.arff", PLANTS, [1, -1, 1, -1]),
        ("unsorted.svm", [[2, 0, 0.5], [0, 1.5, 0], [4, 1, 0]], [1, -1, 1]),
        ("table.mat", [[0.5, 1.5], [2.5, 0], [0, 0.75]], [-1, 1, -1]),
    ],
)
def test_a_file_loads_with_no_options(name, x, y):
    assert_holds(load(FILES / name), x, y)


@pytest.mark.parametrize(
    ("name", "options", "for_numpy"),
    [
        ("grains.txt", {}, {}),
        ("grains.txt", {"sep": " "}, {}),
        ("cars.data", {"label": 4, "ignore": 5}, {"usecols": range(5)}),
        ("cars.data", {"label": 4, "ignore": 5, "sep": " "}, {"usecols": range(5)}),
        ("counts-line.csv", {}, {"delimiter": ",", "skiprows": 1}),
        ("counts-line.csv", {"header": False}, {"delimiter": ",", "skiprows": 1}),
        ("numbered-header.csv", {"header": 1}, {"delimiter": ",", "skiprows": 1}),
    ],
)
def test_a_table_is_what_numpy_reads(name, options, for_numpy):
    table = np.loadtxt(FILES / name, **for_numpy)
    assert_holds(load(FILES / name, classes=False, **options), table[:, :-1], table[:, -1])


@pytest.mark.parametrize(
    "text",
    [
        (FILES / "numbered-header.csv").read_text(),
        "1;2;3\n7;4;0\n5;5;1\n9;1;0\n",
        "1 2 3 4 5 6\n0 0 9 2 0 7\n0 3 3 1 0 4\n",
    ],
)
def test_a_header_of_numbers_is_not_taken_for_a_row(read, text):
    with pytest.raises(ValueError, match="whether line 1 is the header; set header"):
        read(text, -1)
    assert len(read(text, -1, header=False)[0]) == text.count("\n")


@pytest.mark.parametrize("text", ["1,2,3\n4,5,6\n7,8,9\n", "1,2\n2.5,3.5\n4.5,1.5\n"])
def test_a_first_row_that_rises_like_the_others_is_a_row(read, text):
    assert len(read(text, -1)[0]) == 3


def test_vectors_under_a_header_of_numbers_are_refused():
    with pytest.raises(ValueError, match="number the columns"):
        read_vectors(FILES / "numbered-header.csv")


@given(st.data())
def test_any_runs_of_spaces_and_tabs_separate(read, data):
    table = np.c_[np.arange(12).reshape(4, 3) / 8 + 0.0625, [0, 1, 0, 1]]
    runs = st.text(" \t", min_size=1, max_size=3)
    text = "".join(
        re.sub(",", lambda _: data.draw(runs), ",".join(map(str, row))) + "\n" for row in table
    )
    # With equally many tabs in each row, two tabs may enclose a gap.
    has_gaps = len({line.count("\t") for line in text.splitlines()}) == 1
    assert_holds(read(text, sep=" " if has_gaps else None), table[:, :3], [-1, 1, -1, 1])


def test_a_double_tab_far_below_the_head(read):
    assert_holds(read("1.5\t0\n" * 300 + "2.5\t\t1\n"), [[1.5]] * 300 + [[2.5]], [-1] * 300 + [1])


@pytest.mark.parametrize(
    "text",
    [
        "a,b,kind\nTrue,False,cat\nFalse,False,dog\nTrue,True,dog\n",
        "true;false;cat\nfalse;false;dog\ntrue;true;dog\n",
        "a,b,label\n1,FALSE,False\nFALSE, false,True\nTRUE,True,True\nTRUE,NA,False\n",
    ],
)
def test_true_and_false_are_1_and_0(read, text):
    assert_holds(read(text, missing="drop"), [[1, 0], [0, 0], [1, 1]], [-1, 1, 1])


@pytest.mark.parametrize("suffix", ["gz", "GZ", "bz2", "xz", "zip"])
def test_a_compressed_table_and_a_cut_one(tmp_path, suffix):
    path = tmp_path / f"plants.csv.{suffix}"
    pd.DataFrame(PLANTS, columns=["a", "y"]).to_csv(path, index=False)
    assert_holds(load(path), np.array(PLANTS)[:, :1], np.array(PLANTS)[:, 1])
    assert_array_equal(read_vectors(path), PLANTS)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_a_compressed_libsvm_file(tmp_path):
    (tmp_path / "rows.gz").write_bytes(gzip.compress(b"1 10:2 9:3\n0 1:4\n"))
    assert_holds(load(tmp_path / "rows.gz", features=[0, 8, 9]), [[0, 3, 2], [4, 0, 0]], [1, -1])


ARFF = """% A comment, with 1, 2, 3
@RELATION 'some plants'

@ATTRIBUTE 'leaf width'\tREAL
@attribute height numeric
@attribute kind {'a, b',c}
@DATA
0.5,1.5,'a, b'
% 1,2,c
2.5,?,c
1.5,0.75,c
"""


def test_arff_is_what_scipy_reads(read, tmp_path):
    data = read(ARFF, missing="drop")
    rows, about = arff.loadarff(tmp_path / "rows")
    assert [*data.features, "kind"] == about.names()
    assert_holds(data, [list(row)[:2] for row in rows[::2]], [-1, 1])
    assert data.classes == ("a, b", "c")
    assert data.notes[-1].endswith("line 10")
    with pytest.raises(ValueError, match=r"dense rows.*CSV"):
        read(ARFF + "{0 1.5, 2 c}\n")


def test_a_mat_file_with_sparse_features_and_a_row_of_labels(tmp_path, read):
    savemat(tmp_path / "a.mat", {"fea": sparse.csc_array(PLANTS), "gnd": [2, 1, 1, 2]})
    assert_holds(load(tmp_path / "a.mat"), PLANTS, [1, -1, -1, 1])
    with pytest.raises(ValueError, match="-v7"):
        read(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))


def test_the_advice_for_a_sparse_matrix_works(tmp_path):
    with pytest.raises(ValueError, match=r"sparse.*numpy\.savez.*load_npz.*toarray"):
        load(FILES / "sparse.npz")
    np.savez(tmp_path / "a.npz", x=sparse.load_npz(FILES / "sparse.npz").toarray(), y=[0, 1, 0])
    assert_holds(load(tmp_path / "a.npz"), *load(FILES / "table.mat"))


def test_another_format_is_told_which_are_read(tmp_path):
    np.save(tmp_path / "a.npy", PLANTS)
    with pytest.raises(ValueError, match=r"CSV, TSV, ARFF, LIBSVM, \.npz and \.mat.*export"):
        load(tmp_path / "a.npy")
