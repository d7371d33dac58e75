import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fuzzy_teach_jax.data import read_vectors

ROWS = [[1.5, -2.0], [0.1, 3e-5]]


def read(tmp_path, text, **options):
    path = tmp_path / "vectors.csv"
    path.write_bytes(text.encode())
    return read_vectors(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n0.1,3e-5\n",
        "\ufeff1.5,-2\r\n0.1,3e-5",
        "1.5\t-2\n0.1\t3E-5\n",
        "1,5;-2\n0,1;3e-5\n",
        "  1.5   -2 \n  0.1   3e-5\n",
        '"1.5", "-2"\n"0.1", "3e-5"\n',
        "\n1.5,-2,\n,,\n\n0.1,3e-5,\n",
        "Starts; version 2, final\n\nW1,W2\n1.5,−2\n0.1,3e-5\n",
        "Starts of 3 May\nw1 w2\n1.5 -2\n0.1 3e-5\n",
        "# saved by NumPy\n1.5 -2\n0.1 3e-5\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert_array_equal(read(tmp_path, text), ROWS)


def test_a_vector_saved_as_a_column_is_one_vector(tmp_path):
    np.savetxt(tmp_path / "vector.txt", [0.1, 0.2, 0.3])
    assert_array_equal(read_vectors(tmp_path / "vector.txt"), [[0.1, 0.2, 0.3]])


def test_npy(tmp_path):
    np.save(tmp_path / "vectors.npy", ROWS)
    assert_array_equal(read_vectors(tmp_path / "vectors.npy"), ROWS)


def test_the_decimal_mark_settles_an_ambiguous_comma(tmp_path):
    with pytest.raises(ValueError, match="set decimal"):
        read(tmp_path, "1,25\n3,5\n")
    assert_array_equal(read(tmp_path, "1,25\n3,5\n", decimal=","), [[1.25, 3.5]])
    assert_array_equal(read(tmp_path, "1,25\n3,5\n", decimal="."), [[1, 25], [3, 5]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("a,b\n", "no numbers"),
        ("a,b\n1,2\n3,NA\n", "line 3, column 2 holds 'NA'"),
        ("NA,2\n3,4\n", "line 1, column 1 holds 'NA'"),
        ("NA,NA\n3,4\n", "line 1, column 1 holds 'NA'"),
        ("#DIV/0!,2\n3,4\n", "line 1, column 1 holds '#DIV/0!'"),
        ("a,b,c\n1.5,2,\n3,4,\n", "line 2, column 3 holds nothing"),
        ("a,b,note\n1.5,2,good\n3,4,bad\n", "line 2, column 3 holds 'good'"),
        ("id,a\n1,1.5\n2,3.5\n", "number the rows"),
        ("1,2\n3\n", "line 2, column 2 holds nothing"),
        ("1,2\nx,y\n3,4\n", "line 2, column 1"),
        ("0,1\n1.5,2.5\n", "number the columns"),
        (",a,b\n0,1.5,2\n1,3.5,4\n", "number the rows"),
        (",0,1\n0,1.5,2\n1,3.5,4\n", "line 1, column 1 holds nothing"),
    ],
)
def test_a_faulty_table_is_refused_by_place(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)
