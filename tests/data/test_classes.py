import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat
from sklearn.datasets import load_digits
from sklearn.preprocessing import LabelEncoder

from fuzzy_teach_jax.data import bundled, load

PETS = ["dog", "cat", "eel", "cat", "fox", "dog", "eel", "fox"]


def table(labels, header="mass,label\n"):
    return header + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(PETS, None), (PETS, "indices"), ([10, 2, -1, 2, 10, -1], "indices"), ([*"baba"], "indices")],
)
def test_indices_are_those_of_scikit_learn(read, labels, classes):
    data, oracle = read(table(labels), classes=classes), LabelEncoder().fit(labels)
    assert data[1].dtype == np.float64
    assert_array_equal(data[1], oracle.transform(labels))
    assert data.classes == pickle.loads(pickle.dumps(data)).classes == tuple(oracle.classes_)
    assert f"{len(data.classes)} classes labelled 0 to" in repr(data)


def test_only_a_mapping_that_was_not_asked_for_is_a_warning(read, caplog):
    mapping = "'cat' is 0, 'dog' is 1, 'eel' is 2 and 'fox' is 3"
    assert mapping in read(table(PETS), classes="indices").notes[-1]
    assert not caplog.text
    read(table(PETS))
    assert mapping in caplog.text


def test_a_list_picks_classes_and_sets_their_order(read):
    data = read(table(PETS), classes=["fox", "CAT", "dog"])
    assert data.classes == ("fox", "cat", "dog")
    assert data[0][:, 0].tolist() == [0.5, 1.5, 3.5, 4.5, 5.5, 7.5]
    assert data[1].tolist() == [2, 1, 1, 0, 2, 0]
    assert data.notes[-1] == "left out 2 rows of other classes: 'eel'"


def test_the_digits_as_indices():
    x, digit = load_digits(return_X_y=True)
    for classes in ("indices", range(10), np.arange(10)):
        data = bundled("digits", classes=classes)
        assert data.classes == tuple(range(10))
        assert_array_equal(data[0], x)
        assert_array_equal(data[1], digit)
    assert bundled("digits").classes is None
    some = bundled("digits", classes=[7, 1, 4])
    assert_array_equal(np.take(some.classes, some[1].astype(int)), digit[np.isin(digit, [7, 1, 4])])


def test_archives_hold_named_classes(tmp_path):
    x = np.arange(16.0).reshape(8, 2)
    np.savez(tmp_path / "pets.npz", x=x, y=PETS)
    savemat(tmp_path / "cells.mat", {"x": x, "y": np.array(PETS, object)})
    for name in ("pets.npz", "cells.mat"):
        data = load(tmp_path / name)
        assert [data.classes[int(label)] for label in data[1]] == PETS


def test_a_gap_is_no_class(read):
    data = read(table([*PETS, "NA"]), missing="drop")
    assert (len(data[1]), data.classes) == (8, ("cat", "dog", "eel", "fox"))


def test_a_class_of_one_row_is_reported(read, caplog):
    assert "dgo" in read(table([*PETS, "dgo"])).classes
    assert "may be misspelled: 'dgo'" in caplog.text


def test_a_first_row_with_a_class_of_its_own_may_be_the_header(read):
    text = table(PETS, header="400,kind\n")
    with pytest.raises(ValueError, match="set header to false; if line 1 is the header"):
        read(text)
    assert len(read(text, header=1).classes) == 4
    assert len(read(text, header=False).classes) == 5


@pytest.mark.parametrize(
    ("labels", "classes", "cause"),
    [
        (["ann", "bob", "cy", "di"], None, "4 different values in 4 rows.*identifiers"),
        (np.arange(30) / 7, "indices", "30 different values in 30 rows.*measurements"),
        (["cat", "cat"], "indices", "only the class 'cat'"),
        (PETS, ["cat", "dog", "emu"], "has no 'emu'"),
        (PETS, ["cat", "dog", "Cat"], "different classes"),
        (PETS, "index", '"indices"'),
        (PETS, False, "holds 'dog', not a finite number"),
    ],
)
def test_labels_that_cannot_be_numbered_are_refused(read, labels, classes, cause):
    with pytest.raises(ValueError, match=cause):
        read(table(labels), classes=classes)


def test_numbers_with_a_doubtful_mark_do_not_become_classes(read):
    with pytest.raises(ValueError, match="set decimal"):
        read(table(['"1,5"', '"2,5"', '"3,5"'] * 2))
