"""Files as other programs write them must give the table that was written."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
import scipy.io

from spectral import Dataset, InputError, load_data

NAMES = ["Leaf.Length", "Leaf.Width", "Stem.Length", "Stem.Width"]
WHOLE = np.random.default_rng(0).integers(1, 16, (12, 4))
FRACTIONS = WHOLE + np.random.default_rng(1).integers(1, 8, WHOLE.shape) / 8
CLASSES = np.arange(12) % 2
WORDS = np.array(["café", "thé"])[CLASSES]
SIGNS = 2 * CLASSES - 1
FRAME = pd.DataFrame(WHOLE, columns=NAMES)
both_tables = pytest.mark.parametrize("table", [WHOLE, FRACTIONS], ids=["whole", "fractions"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "points.csv"


def assert_holds(data, table, labels=None):
    np.testing.assert_allclose(data.points, table / np.linalg.norm(table, axis=1, keepdims=True))
    np.testing.assert_array_equal(data.labels, labels)


@both_tables
@pytest.mark.parametrize("columns", [NAMES, None], ids=["named", "numbered"])
@pytest.mark.parametrize(
    "style", [{}, {"sep": "\t"}, {"sep": " "}, {"sep": ";", "decimal": ","}, {"quoting": 1}]
)
@pytest.mark.parametrize("index", [False, True])
def test_pandas(path, table, columns, style, index):
    frame = pd.DataFrame(table, columns=columns)
    frame.to_csv(path, index=index, **style)
    data = load_data(path)
    assert_holds(data, table)
    assert bool(data.remarks) == (index or columns is None)
    frame.assign(kind=WORDS).to_csv(path, index=index, **style)
    assert_holds(load_data(path, labels="kind"), table, SIGNS)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(12) * 7 % 31),
        pd.Index([f"plant {number}" for number in range(12)]),
        pd.date_range("2020-01-01", periods=12),
        pd.MultiIndex.from_product([["a", "b"], range(6)]),
    ],
)
def test_any_pandas_index_is_left_out_with_a_remark(path, index, caplog):
    FRAME.set_axis(index).to_csv(path)
    data = load_data(path)
    assert_holds(data, WHOLE)
    assert len(data.remarks) == index.nlevels
    assert "Column 1 was taken for row names" in data.remarks[0]
    assert caplog.messages == list(data.remarks)


def test_an_index_saved_twice_or_kept(path):
    FRAME.to_csv(path)
    assert_holds(load_data(path, keep=1), np.column_stack([np.arange(12), WHOLE]))
    assert load_data(path, drop=1).remarks == ()
    pd.read_csv(path).to_csv(path)
    assert_holds(load_data(path), WHOLE)


def test_labels_in_a_pandas_file_of_their_own(path, tmp_path):
    FRAME.to_csv(path, index=False)
    for name in ("label", None):
        pd.Series(CLASSES, name=name).to_csv(tmp_path / "y.csv")
        assert_holds(load_data(path, labels=tmp_path / "y.csv"), WHOLE, CLASSES)


# R's write.table, write.csv and write.csv2 quote names and text. Only write.table has no cell
# above the row names.
@pytest.mark.parametrize(
    ("separator", "decimal", "corner", "quote", "row_names"),
    [
        (" ", ".", [], '"', range(1, 13)),
        (" ", ".", [], '"', range(90, 6, -7)),
        ("\t", ".", [], "", range(1, 13)),
        (" ", ".", [], "", "abcdefghijkl"),
        (",", ".", [""], '"', range(1, 13)),
        (";", ",", [""], '"', range(1, 13)),
    ],
)
@both_tables
def test_r(path, table, separator, decimal, corner, quote, row_names):
    lines = [[f"{quote}{name}{quote}" for name in [*corner, *NAMES, "kind"]]]
    for name, row, word in zip(row_names, table, WORDS, strict=True):
        numbers = [str(number).replace(".", decimal) for number in row]
        lines.append([f"{quote}{name}{quote}", *numbers, f"{quote}{word}{quote}"])
    path.write_bytes("\n".join(map(separator.join, lines)).encode())
    data = load_data(path, labels="kind")
    assert_holds(data, table, SIGNS)
    assert "row names" in data.remarks[0]


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_numpy_writes_its_header_as_a_comment(path, delimiter):
    header = "Measured in May\n" + delimiter.join("abcdy")
    np.savetxt(path, np.column_stack([WHOLE, CLASSES]), delimiter=delimiter, header=header)
    assert_holds(load_data(path, labels="y"), WHOLE, CLASSES)
    with pytest.raises(InputError, match="looks like labels"):
        load_data(path)


def test_a_first_row_that_counts_is_never_judged_in_silence(path):
    path.write_text("0,1\n1,0\n1,1\n")
    data = load_data(path)
    assert_holds(data, np.array([[0, 1], [1, 0], [1, 1]]))
    assert "taken for a point" in data.remarks[0]
    path.write_text("0.0,1,2\n1,0,0\n")
    assert_holds(load_data(path), np.array([[0, 1, 2], [1, 0, 0]]))


def test_a_header_of_years_is_not_a_point(path):
    frame = pd.DataFrame(FRACTIONS, columns=range(2000, 2020, 5))
    frame.assign(place=WORDS).to_csv(path, index=False)
    with pytest.raises(InputError, match="header or a point"):
        load_data(path, drop=-1)
    frame.to_csv(path)
    assert_holds(load_data(path), FRACTIONS)


def test_a_number_that_is_also_a_name_is_refused(path):
    pd.DataFrame(np.column_stack([WHOLE, CLASSES])).to_csv(path, index=False)
    with pytest.raises(InputError, match="from the end: -2 or -1"):
        load_data(path, labels=4)
    assert_holds(load_data(path, labels=-1), WHOLE, CLASSES)


@pytest.mark.parametrize(
    ("name", "values", "look"),
    [
        ("sample", np.arange(101, 113), "row numbers"),
        ("sample", np.arange(12) * 5 % 12, "row numbers"),
        ("sample_id", np.arange(12) * 7, "row numbers"),
        ("label", CLASSES, "labels"),
        ("Class", CLASSES, "labels"),
        ("target", FRACTIONS[:, 0], "labels"),
        ("y", FRACTIONS[:, 0], "labels"),
    ],
)
@pytest.mark.parametrize("place", [0, 2, 4])
def test_counters_and_labels_are_coordinates_only_on_request(path, name, values, look, place):
    frame = FRAME.copy()
    frame.insert(place, name, values)
    frame.to_csv(path, index=False)
    with pytest.raises(InputError, match=f"looks like {look}.*--drop {name}.*--keep {name}"):
        load_data(path)
    assert_holds(load_data(path, drop=name), WHOLE)
    assert_holds(load_data(path, labels=place + 1), WHOLE, values)
    assert_holds(load_data(path, keep=[name]), frame.to_numpy())


@pytest.mark.parametrize(("values", "look"), [(np.arange(12), "row numbers"), (CLASSES, "labels")])
def test_unnamed_counters_and_labels(path, values, look):
    table = np.column_stack([FRACTIONS, values])
    np.savetxt(path, table)
    np.save(path.with_suffix(".npy"), table)
    for file in (path, path.with_suffix(".npy")):
        with pytest.raises(InputError, match=f"Column 5 looks like {look}"):
            load_data(file)
        assert_holds(load_data(file, drop=-1), FRACTIONS)
        assert_holds(load_data(file, keep=5), table)


@pytest.mark.parametrize("header", ["x,y,z,w", "X,Y,a,b", "x1,y1,x2,y2", "index,acid,grid,classic"])
def test_ordinary_names_need_no_option(path, header):
    np.savetxt(path, FRACTIONS, delimiter=",", header=header, comments="")
    data = load_data(path)
    assert_holds(data, FRACTIONS)
    assert data.remarks == ()


def test_binary_coordinates_are_not_labels(path):
    corners = np.random.default_rng(0).choice([-1.0, 1.0], (20, 5))
    np.savetxt(path, corners)
    assert_holds(load_data(path), corners)


def test_a_row_of_units_does_not_hide_the_names(path):
    path.write_text("a,b,c,label\n,cm,cm,code\n1,5,2,0\n7,3,3,1\n")
    assert_holds(load_data(path, labels="label"), np.array([[1, 5, 2], [7, 3, 3]]), [0, 1])


@pytest.mark.parametrize("note", ["plain", 'two\n\n# lines; "quoted"', "a;b,c", ""])
def test_a_text_column_can_be_dropped(path, note):
    FRAME.assign(kind=WORDS, note=[note] * 11 + ["last"]).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"Line 2 has .*--drop note"):
        load_data(path, labels="kind")
    assert_holds(load_data(path, labels="kind", drop="note"), WHOLE, SIGNS)
    assert_holds(load_data(path, drop=[-1, "kind", 1]), WHOLE[:, 1:])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"drop": "Leaf.Lenght"}, "Did you mean 'Leaf.Length'"),
        ({"keep": 5}, "Unknown column to keep"),
        ({"drop": 1, "labels": "Leaf.Length"}, "more than one of"),
        ({"drop": [1, 2, 3, 4]}, "No column is left"),
        ({"array": "x"}, "chooses from a .npz"),
    ],
)
def test_bad_choices_are_named(path, options, cause):
    FRAME.to_csv(path, index=False)
    with pytest.raises(InputError, match=cause):
        load_data(path, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_encodings_and_compression(tmp_path, encoding, name):
    # Statistics cannot tell the encoding of so short a file.
    frame = FRAME.assign(**{"€": WORDS})[:2]
    frame.to_csv(tmp_path / name, index=False, encoding=encoding, lineterminator="\r\n")
    data = load_data(tmp_path / name, labels="€", classes=["thé", "café"])
    assert_holds(data, WHOLE[:2], [1, -1])


def test_bzip2(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv.bz2", index=False)
    assert_holds(load_data(tmp_path / "a.csv.bz2"), WHOLE)


def test_a_label_in_two_unicode_forms_is_one_label(path):
    words = [*WORDS[:6], *(unicodedata.normalize("NFD", word) for word in WORDS[6:])]
    FRAME.assign(variété=words).to_csv(path, index=False)
    column = unicodedata.normalize("NFD", "variété")
    assert_holds(load_data(path, labels=column), WHOLE, SIGNS)
    assert_holds(Dataset(WHOLE, words, classes=words[-2:]), WHOLE, SIGNS)


def test_choosing_an_array(tmp_path):
    file = tmp_path / "a.npz"
    np.savez(file, x_train=WHOLE, y_train=CLASSES, x_test=FRACTIONS[:5], y_test=CLASSES[:5])
    with pytest.raises(InputError, match="--array: x_train, x_test"):
        load_data(file, labels="y_train")
    assert_holds(load_data(file, array="x_train", labels="y_train"), WHOLE, CLASSES)
    assert_holds(load_data(file, array="x_test", drop=1), FRACTIONS[:5, 1:])
    with pytest.raises(InputError, match="Did you mean 'x_train'"):
        load_data(file, array="xtrain")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.mat", "MATLAB"),
        ("a.pt", "PyTorch"),
        ("a.parquet", "Parquet"),
        ("a.XLSX", "Excel"),
        ("a.csv.zip", "archive"),
        ("a.bin", "zero bytes"),
        ("a.csv.gz", "Not a gzipped file"),
    ],
)
def test_other_formats_are_named(tmp_path, name, cause):
    scipy.io.savemat(tmp_path / name, {"x": WHOLE}, appendmat=False)
    with pytest.raises(InputError, match=cause):
        load_data(tmp_path / name)
