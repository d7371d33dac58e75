import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fuzzy_teach_jax.data import load, tables

CLEAN = "width,mass,kind\n1.5,-2,dog\n0.1,3e-5,cat\n4.25,7,dog\n"
BODY = CLEAN.partition("\n")[2]
X, Y = [[1.5, -2], [0.1, 3e-5], [4.25, 7]], [1, -1, 1]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_holds(data, x=X, y=Y):
    assert data[0].dtype == data[1].dtype == np.float64
    assert (data[0].tolist(), data[1].tolist()) == (x, y)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        BODY,
        GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        "\ufeff" + BODY,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " \t  "),
        CLEAN.replace("0.1,", "0.1\t,").replace(",", "\t"),
        "width mass\tkind\n1.5  -2\tdog\n0.1 3e-5\tcat\n4.25 7\tdog\n",
        "1.5\t-2\tdog\n0.1 3e-5 cat\n4.25\t7 dog\n",
        CLEAN.replace("kind", '"kind\n"'),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", " , ").replace("\n", " \n "),
        CLEAN.replace("\n", "\n\n,,\n \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("cat\n", "cat,,\n"),
        "width,mass,kind\n" + BODY.replace("\n", ",\n"),
        "," + CLEAN.replace("\n", "\n,"),
        '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
        '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
        CLEAN.replace("width", '"width,\nin cm"'),
        CLEAN.replace("-2", "−2").replace("7,dog", "7, DOG "),
        CLEAN.replace("width,mass", "Na,Mg"),
        CLEAN.replace("width,mass", "true,false"),
        CLEAN.replace("mass", "body mass").replace(",", "\t").replace("7\tdog", "7\tdog\t"),
        "Pets\n" + CLEAN,
        "Pets; seen in 2024,,\nExported,2024,\n\n" + CLEAN,
        "Pets, as weighed on 3 May\n" + GERMAN,
        "sep=;\n" + GERMAN,
        "Pets\n" + BODY,
        "# pets\n" + CLEAN.replace("cat\n", "cat\n# a remark\n"),
        "0,1,label\n" + BODY,
        "kind,width,mass\ndog,1.5,-2\ncat,0.1,3e-5\ndog,4.25,7\n",
        "width, Label ,mass\n1.5,1,-2\n0.1,0,3e-5\n4.25,1,7\n",
        "y,width,mass\n2,1.5,-2\n1,0.1,3e-5\n2.0,4.25,7\n",
        "1.5,-2,+1\n0.1,3e-5,-1\n4.25,7,1\n",
        "1.5,-2,TRUE\n0.1,3e-5,FALSE\n4.25,7,TRUE\n",
        "1.5,-2,+\n0.1,3e-5,-\n4.25,7,+\n",
        "1.5,-2,some\n0.1,3e-5,None\n4.25,7,some\n",
        "1.5,-2,\u00e9t\u00e9\n0.1,3e-5,automne\n4.25,7,e\u0301te\u0301\n",
    ],
)
def test_a_table_as_people_save_it(read, text):
    assert_holds(read(text))


@pytest.mark.parametrize(
    "text",
    [
        ",width,mass,kind\n0,1.5,-2,dog\n1,0.1,3e-5,cat\n2,4.25,7,dog\n",
        ",Unnamed: 0,width,mass,kind\n0,7,1.5,-2,dog\n1,3,0.1,3e-5,cat\n0,9,4.25,7,dog\n",
        ",0,1,label\n0,1.5,-2,1\n1,0.1,3e-5,0\n2,4.25,7,1\n",
        '"","width","mass","kind"\n"1",1.5,-2,"dog"\n"2",0.1,3e-5,"cat"\n"3",4.25,7,"dog"\n',
        '"width" "mass" "kind"\n"Rex" 1.5 -2 "dog"\n"Tom" 0.1 3e-5 "cat"\n"Bo" 4.25 7 "dog"\n',
        "Patient ID,width,mass,kind\nP-1,1.5,-2,dog\nP-4,0.1,3e-5,cat\nP-2,4.25,7,dog\n",
        "width\tbody mass\tkind\n1\t1.5\t-2\tdog\n2\t0.1\t3e-5\tcat\n3\t4.25\t7\tdog\n",
        "PetId,width,mass,kind\n1,1.5,-2,dog\n2,0.1,3e-5,cat\n3,4.25,7,dog\n",
        "ID,width,mass,kind\n842,1.5,-2,dog\n17,0.1,3e-5,cat\n903,4.25,7,dog\n",
    ],
)
def test_row_numbers_are_left_out_and_reported(read, text, caplog):
    data = read(text)
    assert_holds(data)
    assert "left out column 1" in data.notes[0]
    assert "left out column 1" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause", "options"),
    [
        ("Pets,seen,today\n" + CLEAN, "whether line 1 is the header; set header", {"header": 2}),
        ("Pets,May,2024\n" + CLEAN, "line 1, column 1 holds 'Pets'.*set header", {"header": 2}),
        ("Pets, weighed\n" + BODY, "whether line 1 is the header", {"header": False}),
        ("0,1,2\n" + BODY, "whether line 1 is the header", {"header": 1}),
        ("1,2,3\n" + BODY, "whether line 1 is the header", {"header": 1}),
        ("2010,2015,2020\n" + BODY, "whether line 1 is the header", {"header": 1}),
        (
            "width,2024,kind\n" + BODY,
            "line 1, column 1 holds 'width'.*set header",
            {"header": True},
        ),
        ("# width,mass,kind\n\n" + BODY, "no header was found", {"header": 1, "label": "kind"}),
        (
            "n,a,b,c\n1,1.5,-2,dog\n2,0.1,3e-5,cat\n3,4.25,7,dog\n",
            r"column 1 \('n'\) seems to number the rows.*features",
            {"features": ["a", "b"]},
        ),
        (
            "a,note,b,class\n1.5,old,-2,dog\n0.1,,3e-5,cat\n4.25,NA,7,dog\n",
            r"line 2, column 2 \('note'\) holds 'old'.*features",
            {"features": [0, -2]},
        ),
        (
            CLEAN + "\n2,NA,cat\n",
            r"line 6, column 2 \('mass'\) holds 'NA'.*missing = \"drop\".*1 of 4",
            {"missing": "drop"},
        ),
        (CLEAN + "2,3,\n", r"line 5, column 3 \('kind'\) holds nothing", {"missing": "drop"}),
        (
            CLEAN + "2,3,eel\n4,5,fox\n",
            "4 different values in 5 rows: 'cat', 'dog', 'eel', 'fox'.*classes",
            {"classes": ["cat", "DOG"]},
        ),
        ("1,1.5,-2\n0,0.1,3e-5\n1,4.25,7\n", "which column is the label", {"label": 0}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, text, cause, options):
    others = {"label": "kind"} if "label" in options and "header" in options else {}
    with pytest.raises(ValueError, match=cause):
        read(text, **others)
    assert_holds(read(text, **options))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "no rows, or no numbers in them$"),
        ("\n,,\n# c\n", {}, "no rows, or no numbers in them$"),
        ("Pets\nx1,x2\n", {}, "no rows, or no numbers in them$"),
        ("a,b\n", {"header": 1}, "no rows, or no numbers in them$"),
        ("1&2\n3&4\n5&6\n", {}, "no numbers.*set sep"),
        ("a,label\n2.5,0\nTrue,1\n3.5,1\n", {}, "line 3, column 1 .* holds 'True'"),
        ("a\tb\tlabel\n1\t\t0\n\t2\t1\n", {}, "line 2, column 2 .* holds nothing"),
        ("1\t\t3\t0\n1\t2\t\t1\n", {}, "line 1, column 2 holds nothing"),
        ("net mass\tlabel\n1 250\t0\n2 500\t1\n", {}, "holds '1 250'|no numbers"),
        ("age,price,town_a,town_b\n3,1.5,True,False\n4,2,False,True\n", {}, "which column is"),
        ("label\n1\n0\n", {}, "no features"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (CLEAN.encode("utf-16-le"), {}, "not UTF-8"),
        (CLEAN.replace("cat", "café").encode("latin-1"), {}, "not UTF-8"),
        (CLEAN + "1,2,5,cat\n" + BODY, {"features": [0]}, "line 5 has 4 cells"),
        (CLEAN + '1,2,"cat\n' + BODY, {}, "line 5 opens a quote"),
        (CLEAN + '1,2,"cat\n3,4,dog"\n', {"label": 0, "features": 1}, "line 5 opens a quote"),
        (CLEAN + '1,2,"cat', {}, "line 5 opens a quote"),
        ("1,2,oops\n1.5,2,1\n3,4,0\n", {"label": -1}, "line 1, column 3 holds 'oops'"),
        (CLEAN + CLEAN, {}, "line 5, column 1 .* holds 'width'"),
        (CLEAN + "Total,5,\n", {"label": 1, "features": 2}, "line 5 starts with 'Total'"),
        (CLEAN + "inf,2,cat\n", {"missing": "drop"}, "line 5, column 1 .* holds 'inf'"),
        (CLEAN + "1_0,2,cat\n", {"missing": "drop"}, "line 5, column 1 .* holds '1_0'"),
        (CLEAN + "2\n", {}, "line 5, column 2 .* holds nothing"),
        ("NA,NA,dog\n" + BODY, {}, "line 1, column 1 holds 'NA'"),
        ("a,b,label\n1.5,,x\n2,,y\n", {"missing": "drop"}, "every row lacks a value"),
        ("a,y\n1.5,0.5\n3,1\n7,O\n4,2\n", {}, r"line 4, column 2 \('y'\) holds 'O'"),
        ("a;y\n1,5;0,5\n3;1.250\n7;2\n", {}, "line 3, column 2 .* holds '1.250'.*decimal"),
        ("1,5 1\n2,5 0\n", {}, "set decimal"),
        ("a,label,class\n1.5,0,1\n2,1,0\n", {}, "which column is the label"),
        ("smokes,age,ill\n0,31,1\n1,45,0\n0,50,0\n", {}, "which column is the label"),
        ("sex,age,ill\nf,31,1\nm,45,0\nm,50,0\n", {}, "which column is the label"),
        ("x,y,z\n1.5,2,3\n4,5,6\n7,8,9\n", {}, "which column is the label"),
        (CLEAN, {"label": "knid"}, "label asks for 'knid', but there are 'width'"),
        (CLEAN, {"label": 3}, "run from 0 to 2"),
        (CLEAN, {"label": True}, "names or positions"),
        (CLEAN, {"label": 2, "features": [0, 2]}, "features must not list it"),
        (CLEAN, {"features": [0, "width"]}, "none twice"),
        (CLEAN.replace("mass", "width"), {"features": ["width"]}, "positions 0, 1"),
        (CLEAN.replace("cat", "dog"), {}, "only the class 'dog'"),
        (CLEAN, {"classes": ["cat", "dgo"]}, "has no 'dgo'"),
        (CLEAN, {"classes": ["cat", "Cat"]}, "two different classes"),
        (CLEAN, {"classes": True}, "two different classes"),
        (CLEAN, {"classes": False}, "line 2, column 3 .* holds 'dog'"),
        (CLEAN, {"header": 9}, "header is 9"),
        (CLEAN, {"header": 4}, "no rows below the header"),
        (CLEAN, {"header": False}, "line 1, column 1 holds 'width'"),
        (CLEAN, {"sep": "::"}, "sep must be one character"),
        (CLEAN, {"decimal": ";"}, "decimal must be"),
        (CLEAN, {"missing": "dorp"}, "did you mean 'drop'"),
        (CLEAN, {"format": "xls"}, "unknown format"),
        (CLEAN, {"width": 3}, "width does not apply"),
    ],
)
def test_a_faulty_table_is_refused_by_place(read, text, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, **options)


def test_a_file_that_is_not_there(tmp_path):
    with pytest.raises(ValueError, match=r"cannot read .*gone\.csv"):
        load(str(tmp_path / "gone.csv"))


@pytest.mark.parametrize(("sep", "mark", "other"), [("\t", ",", "."), (";", ".", ",")])
def test_a_mark_between_thousands_is_never_guessed(read, sep, mark, other):
    text = f"mass{sep}kind\n3{mark}750{sep}a\n980{sep}b\n"
    with pytest.raises(ValueError, match=r"line 2 holds '3.750'.*set decimal"):
        read(text)
    assert_holds(read(text, decimal=other), [[3750], [980]], [-1, 1])
    assert_holds(read(text, decimal=mark), [[3.75], [980]], [-1, 1])
    assert read(text.replace("750", f"750{other}5"))[0][0] == 3750.5


def test_columns_by_name_in_any_case_and_in_the_order_asked(read):
    data = read(CLEAN.replace("mass", " Body Mass "), " KIND", ["body_mass", "Width"])
    assert_holds(data, [row[::-1] for row in X])
    assert data.features == ["Body Mass", "width"]


def test_identifiers_are_left_out_anywhere_even_if_they_repeat(read, caplog):
    assert_holds(read("width,owner_id,mass,kind\n1.5,8.0,-2,dog\n0.1,8,3e-5,cat\n4.25,,7,dog\n"))
    assert "left out column 2 ('owner_id')" in caplog.text


def test_an_index_is_left_out_wherever_it_is_and_however_it_is_written(read):
    assert_holds(read("width,Unnamed: 0,mass,kind\n1.5,0,-2,dog\n0.1,1,3e-5,cat\n4.25,2,7,dog\n"))
    assert_holds(read(",width,mass,kind\n1.0,1.5,-2,dog\n2.0,0.1,3e-5,cat\n3.0,4.25,7,dog\n"))


def test_only_a_column_of_identifiers_is_taken_for_one(read):
    data = read("lipid,pipe ID,class id\n4,0.5,1\n9,0.75,0\n2,1.5,1\n")
    assert (data.features, data[1].tolist()) == (["lipid", "pipe ID"], [1, -1, 1])


def test_ignored_columns_are_left_out(read):
    dated = "day,width,mass,kind,note\nMon,1.5,-2,dog,\nTue,0.1,3e-5,cat,shy\nMon,4.25,7,dog,\n"
    assert_holds(read(dated, ignore=["Day", -1]))
    for options, cause in [
        ({"ignore": "kind", "label": "kind"}, "which label or features asks for"),
        ({"ignore": "date"}, "ignore asks for 'date'"),
        ({"ignore": range(5)}, "every column"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read(dated, **options)


def test_the_mapping_is_shown_once_unless_it_is_known(read, caplog):
    assert read(CLEAN).classes == ("cat", "dog")
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert "'cat' is -1 and 'dog' is +1" in record.message
    caplog.clear()
    assert_holds(read(CLEAN, classes=["dog", "cat"]), y=[-1, 1, -1])
    assert read("1.5,-1\n2.5,1\n").classes == (-1, 1)
    assert not caplog.records


def test_numeric_classes_are_in_numeric_order_and_other_numbers_stay(read):
    assert_holds(read("1.5,10\n2.5,9\n"), [[1.5], [2.5]], [1, -1])
    assert_holds(read("1.5,10\n2.5,9\n", classes=False), [[1.5], [2.5]], [10, 9])
    data = read("1.5,10\n2.5,9\n3.5,0.5\n", label=-1)
    assert (data[1].tolist(), data.classes) == ([10, 9, 0.5], None)


def test_every_row_left_out_is_reported(read, caplog):
    text = "Pets\n" + CLEAN + "NA,1,eel\n2,?,cat\n1,1,Eel\n3,4,NA\n"
    data = read(text, "kind", classes=["cat", "dog"], missing="drop")
    assert_holds(data)
    assert str(data).splitlines() == [
        "3 rows of 2 features; 1 labelled -1 and 2 labelled +1",
        "passed over titles and comments: line 1",
        "column 3 ('kind'): 'cat' is -1 and 'dog' is +1",
        "left out 2 rows of other classes: 'Eel'",
        "dropped 2 rows with missing values: line 7, 9",
    ]
    assert "dropped 2 rows" in caplog.text


def test_a_data_set_is_a_pair_that_survives_pickling(read):
    data = pickle.loads(pickle.dumps(read(CLEAN)))
    assert isinstance(data, tuple)
    assert (len(data), data.classes, data.features) == (2, ("cat", "dog"), ["width", "mass"])
    assert_holds(data)


def test_text_far_below_the_numbers_of_its_column(read):
    """pandas reads a long table in stretches, and takes each one's type by itself."""
    row = ";".join(["1,5"] * 63)
    with pytest.raises(ValueError, match="line 8401, column 1 holds 'NA'"):
        read(text := f"{row};0\n{row};1\n" * 4200 + f"NA{row[3:]};1\n")
    assert_array_equal(read(text, missing="drop")[0], np.full((8400, 63), 1.5))


def test_lines_are_right_far_below_the_head(read):
    text = CLEAN.replace("width", '"two\nlines"') + "\n# remark\n" + BODY * 100
    assert_holds(read(text), X * 101, Y * 101)
    with pytest.raises(ValueError, match=r"line 308, column 2 .* holds 'x'"):
        read(text + "1,x,cat\n" + BODY)


def test_clean_cells_are_never_read_one_by_one(read, monkeypatch):
    monkeypatch.delattr(tables, "to_number")
    assert read("1,5;-2;0\n0,1;3e-5;1\n" * 300)[0].shape == (600, 2)


FLOATS = st.floats(allow_nan=False, allow_infinity=False)
MARKS = [(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), ("|", "."), (" ", ".")]


@given(
    st.integers(1, 4).flatmap(lambda d: st.lists(st.tuples(*[FLOATS] * d), min_size=1, max_size=6)),
    st.sampled_from(MARKS),
    st.sampled_from([(0, 1), (1, 2), (-1, 1), ("no", "Yes"), ("a, b", 'c "d"'), (False, True)]),
    st.fixed_dictionaries(
        {
            "index": st.booleans(),
            "quoting": st.sampled_from([0, 1]),
            "encoding": st.sampled_from(["utf-8", "utf-8-sig"]),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
        }
    ),
    st.booleans(),
)
def test_whatever_pandas_saves_comes_back_exactly(tmp_path, rows, marks, names, style, label_first):
    x = np.array([[0.5] * len(rows[0]), *rows])
    signs = np.arange(len(x)) % 2
    frame = pd.DataFrame(x).add_prefix("f")
    frame.insert(0 if label_first else x.shape[1], "label", [names[sign] for sign in signs])
    frame.to_csv(tmp_path / "rows.csv", sep=marks[0], decimal=marks[1], **style)
    data = load(tmp_path / "rows.csv")
    assert_array_equal(data[0], x)
    assert_array_equal(data[1], 2 * signs - 1)


@given(st.permutations(["1.5,Dog", "2.5,dog ", "3.5,CAT", "4.5,cat"]))
def test_the_classes_do_not_depend_on_the_order_of_the_rows(read, rows):
    data = read("\n".join(rows))
    assert data.classes == ("CAT", "Dog")
    assert_array_equal(data[1], np.where(data[0][:, 0] < 3, 1, -1))


@given(st.text('01.,;" \t\n#a-:', max_size=30), st.sampled_from([None, 0, -1]))
def test_any_text_gives_finite_arrays_or_a_message(read, text, label):
    try:
        x, y = read("1,2\n" * (len(text) % 2) + text, label)
    except ValueError as error:
        assert "rows" in str(error)  # the file's name
    else:
        assert np.isfinite(np.c_[x, y]).all()


def test_a_comment_among_the_rows_is_reported(read, caplog):
    assert_holds(read(CLEAN + "# 3,4,cat\n"))
    assert "comments: line 5" in caplog.text


@pytest.mark.parametrize("sep", [",", " "])
def test_the_header_that_numpy_writes_names_the_label(tmp_path, sep):
    table = np.array([[2, 1.5, 0], [1, 2.5, 1], [3, 3.5, 0], [1, 0.5, 1]])
    np.savetxt(
        tmp_path / "a.csv", table, delimiter=sep, header=sep.join(["label", "age", "smoker"])
    )
    assert_holds(load(tmp_path / "a.csv"), table[:, 1:].tolist(), table[:, 0].tolist())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cluster,x,y\n0,1.5,2.2\n1,2.5,3.1\n0,0.5,1.1\n", "which column is the label"),
        ("-,-,a\n1.5,2.5,a\n3.5,4.5,b\n5.5,6.1,a\n", "set header"),
        ("400,410,kind\n1.5,2.5,a\n3.5,4.5,b\n5.5,6.1,a\n", "line 1 is the header"),
        ("size,label\n1.5,NA\n2.5,EU\n", "set classes"),
    ],
)
def test_a_doubtful_guess_is_refused_with_the_option_that_settles_it(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load(tmp_path / "a.csv")
