import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from fuzzy_teach_jax.data import bundled, load

LIBSVM = "+1 1:0.5 3:-2\n-1\n+1 2:1e-3\n"
X, Y = np.array([[0.5, 0, -2], [0, 0, 0], [0, 1e-3, 0]]), np.array([1.0, -1, 1])


@pytest.mark.parametrize(
    "text",
    [
        LIBSVM,
        "\ufeff" + LIBSVM.replace("\n", " \r\n\r\n"),
        "# pets, é\n" + LIBSVM.replace("\n", " # 7:7\n"),
        LIBSVM.replace(" ", "\t"),
        "+1 3:-2 qid:7 1:0.5\n-1\n+1 2:1e-3\n",
        "2 0:0.5 2:-2\n1\n2 1:1e-3",
        "dog qid:4 1:0.5 3:-2\ncat qid:4\nDog qid:5 2:1e-3",
    ],
)
def test_libsvm_as_people_save_it(read, text):
    x, y = read(text)
    assert_array_equal(x, X, strict=True)
    assert_array_equal(y, Y, strict=True)


def test_index_base_and_width_align_a_test_file_with_its_training_file(read):
    assert_array_equal(read(LIBSVM, index_base=0, width=6)[0], np.pad(X, [(0, 0), (1, 2)]))
    assert_array_equal(read(LIBSVM, features=[2, "index 1"])[0], X[:, [2, 0]])


def test_libsvm_rows_may_widen_late(read):
    x, _ = read("1 1:2\n" * 1500 + "0 3:4\n")
    assert_array_equal(x, [[2, 0, 0]] * 1500 + [[0, 0, 4]])


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ("1 2:x", {}, "line 6 is not"),
        ("1 3:1 2:1 3:2\n1 1:1", {}, "line 6 is not.*each index once"),
        ("1 2", {}, "line 6 is not"),
        ("1 99999999999999999999:1", {}, "line 6 is not"),
        ("1:2 3:4", {}, "line 6 must start with one label"),
        ("1,2 3:4", {}, "line 6 must start with one label"),
        ("1 2:nan", {}, "line 6, 'index 2' holds 'nan'.*missing"),
        ("1 0:1", {"index_base": 1}, "line 6 has the index 0, but index_base is 1"),
        ("1 4:1", {"width": 3}, "line 6 has the index 4, but width is 3"),
        ("1 2000000000:1\n" * 999, {}, "GB of memory.*1,002 rows of 2,000,000,000 features"),
        ("", {"label": 0}, "label does not apply"),
        ("", {"index_base": 2}, "index_base must be at most 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_libsvm_file_is_refused_by_line(read, row, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(f"# pets\n{LIBSVM}\n{row}", **options)


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e300, 1e300)),
    st.sampled_from([0, 1]),
    st.randoms(),
)
def test_libsvm_round_trip(read, x, base, random):
    y = np.arange(len(x)) / 4
    pairs = [[f"{i}:{one!r}" for i, one in enumerate(row, base) if one] for row in x.tolist()]
    lines = [
        " ".join([str(label), *random.sample(row, len(row))])
        for label, row in zip(y, pairs, strict=True)
    ]
    data = read("\n".join(lines), format="libsvm", classes=False, index_base=base, width=x.shape[1])
    assert_array_equal(data[0], x)
    assert_array_equal(data[1], y)


def test_without_scikit_learn_the_message_says_what_to_install(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    for needs_it in (lambda: read(LIBSVM), lambda: bundled("digits")):
        with pytest.raises(ValueError, match="pip install scikit-learn"):
            needs_it()


def saved(tmp_path, **arrays):
    np.savez(tmp_path / "rows.npz", **arrays)
    return tmp_path / "rows.npz"


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"X": X, "y": Y, "other": X + 1}, {}),
        ({"arr_0": X, "arr_1": Y[:, None] > 0}, {}),
        ({"data": X[:, None, :], "target": ["dog", "cat", "Dog"]}, {}),
        ({"x": X, "y": [b"dog", b"cat", b"dog"]}, {}),
        ({"a": X, "b": Y, "c": -X, "d": -Y}, {"features": "A", "label": "b"}),
        ({"x": np.c_[Y, X]}, {"label": 0}),
        ({"x": np.c_[X, Y], "y": Y}, {"features": [0, 1, 2]}),
        ({"x": np.r_[X, X[:1] * np.nan], "y": np.r_[Y, 1]}, {"missing": "drop"}),
    ],
)
def test_npz(tmp_path, arrays, options):
    x, y = load(saved(tmp_path, **arrays), **options)
    assert_array_equal(x, X, strict=True)
    assert_array_equal(y, Y, strict=True)


@pytest.mark.parametrize(("stored", "loaded"), [("float32", "float32"), ("uint8", "float64")])
def test_npz_precision(tmp_path, stored, loaded):
    assert load(saved(tmp_path, x=np.eye(3, dtype=stored), y=Y))[0].dtype == loaded


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x_train": X, "x_test": X, "y": Y}, "set features to .* 'x_train', 'x_test'"),
        ({"x": X, "a": Y, "b": Y}, "set label to"),
        ({"x": X, "y": Y[:2]}, "one label for each of the 3 rows"),
        ({"x": X * 1j, "y": Y}, "real numbers"),
        ({"x": X, "y": np.array([{}, {}, {}])}, "only arrays of numbers or strings"),
        ({"x": X, "y": [1, np.nan, 0]}, "row 1, the label 'y' holds nothing"),
        ({"x": X[:0], "y": Y[:0]}, "no rows"),
    ],
)
def test_a_faulty_npz_is_refused(tmp_path, arrays, cause):
    with pytest.raises(ValueError, match=cause):
        load(saved(tmp_path, **arrays))


def test_a_cut_npz_and_a_spreadsheet_are_refused(tmp_path, read):
    with pytest.raises(ValueError, match="damaged"):
        read(saved(tmp_path, x=X, y=Y).read_bytes()[:-40])
    with zipfile.ZipFile(tmp_path / "rows.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(ValueError, match=r"spreadsheet.*CSV"):
        load(tmp_path / "rows.xlsx")
