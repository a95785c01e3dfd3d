"""Reading and encoding tables."""

import numpy as np
import pytest
import torch

from peermix.errors import InputError
from peermix.spec import parse
from peermix.tasks.data.csv import Csv
from peermix.tasks.data.tables import encoding, layout, reading

ROWS = [
    ["age", "dose", "city", "label"],
    ["34", "0.5", "Zürich", "yes"],
    ["", "1250.25", "Oslo", "no"],
    ["51", "0.001", "", "no"],
    ["40", "-3.5", "Zürich", "yes"],
    ["29", "2", "Oslo", "yes"],
    ["62", "7.125", "Oslo", "no"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def load(tmp_path):
    def source(name, content, **keys):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return parse(Csv, {"path": tmp_path / name} | keys)

    def splits(content, test=None, numeric=False, **keys):
        train = source("train.csv", content, **{"label": "label"} | keys)
        return train.load_splits(test and source("test.csv", test), numeric)

    return splits


def lines(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "byte-order mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "CR, and none at the end": (CLEAN.replace("\n", "\r").strip(), {}),
    "Excel's Unicode text": (CLEAN.replace(",", "\t").encode("utf-16"), {}),
    "a named encoding": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "decomposed accents": (CLEAN.replace("ü", "u\u0308"), {}),
    "decimal commas": ("sep=;\n" + SEMICOLONS.replace(".", ",").replace("1250", "1.250"), {}),
    "quoted decimal commas": (lines(lambda line: '"' + line.replace(",", '", "').replace(".", ",") + '"'), {}),
    "thousands": (SEMICOLONS.replace("1250", "1,250"), {}),
    "exponents and a real minus": (CLEAN.replace("0.001", "1e-3").replace("-3.5", "−3.5E+0"), {}),
    "a title": ('Doses; by city, 2024\nTarget:,label\n"two\nlines"\n,,,\n' + CLEAN, {}),
    "empty rows": (CLEAN.replace("no\n", "no\n\n,,,\n  \n,\n"), {}),
    "spaces": (lines(lambda line: " " + line.replace(",", " , ") + "\u00a0"), {}),
    "the label's case": (CLEAN, {"label": "LABEL "}),
    "spellings of missing": (CLEAN.replace("\n,", "\nN/A,").replace(",,", ",?,"), {}),
    "a spelling of one's own": (CLEAN.replace("\n,", "\n-999,"), {"missing": -999}),
    "trailing separators": (CLEAN.replace("s\n", "s,,\n"), {}),
    "an empty column": (lines(lambda line: line + ","), {}),
    "row names": ("".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())), {}),
    "another order of columns": (lines(lambda line: ",".join(line.split(",")[::-1])), {}),
    "an ignored note": (lines(lambda line: line + ',"a, b\nc"'), {"ignore": "A, b c"}),
    "values in mixed case": (CLEAN.replace("2,Oslo,yes", "2,OSLO,Yes"), {"match_case": False}),
    "an unlabelled row": (CLEAN + "1,1,Rome,NA\n", {"skip_unlabelled": True}),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(load, how):
    content, keys = SAVED[how]
    for found, clean in zip(load(content, **keys), load(CLEAN), strict=True):
        assert torch.equal(found.inputs, clean.inputs)
        assert torch.equal(found.labels, clean.labels)
        assert str(found.encoding).lower() == str(clean.encoding).lower()


def test_categories_that_look_alike_are_one(load):
    towns = ["New York", "New\u00a0York", "New  York", "New\tYork", "Oslo"]
    train, _ = load("town,label\n" + "".join(f"{town},{label}\n" for town in towns * 3 for label in "ab"))
    assert train.encoding.features[0].categories == ("New York", "Oslo")


MANY = "code,x,label\n" + "".join(f"p{n},{n},{n % 2}\n" for n in range(1500))
REFUSED = {
    "line 2: is not UTF-8 text.*encoding: cp1252": (CLEAN.encode("cp1252"), {}),
    "`klingon` is no text encoding": (CLEAN, {"encoding": "klingon"}),
    "is a workbook": (b"PK\x03\x04", {}),
    "is empty": ("\n", {}),
    "no rows below its header": ("a,label\n,\n", {}),
    "no columns that are separated": (CLEAN.replace(",", " "), {}),
    "no column `lable`; did you mean `label`": ("Title\n" + SEMICOLONS, {"label": "lable"}),
    "no column `town`": (CLEAN, {"ignore": ["town"]}),
    "two columns called `Age`": (CLEAN.replace("dose", "Age"), {}),
    "column 2 has values, but no name": (CLEAN.replace("dose", ""), {}),
    "line 2 .* has 5 cells, but the header on line 1 has 4": (CLEAN.replace("0.5", "0,5"), {}),
    "line 8 .*`Source: us`.* has 1 cell,": (CLEAN + "Source: us\n", {}),
    "line 2: a quotation mark is not closed": (CLEAN.replace("Zürich", '"Zürich'), {}),
    "line 7: a quotation mark is not closed": (CLEAN.removesuffix("no\n") + '"no\n', {}),
    "line 8, column `label`: this line repeats the header": (CLEAN * 2, {}),
    "line 8, .* a row of totals": (CLEAN + "216,1256,Total,no\n", {}),
    "line 2, column `age`: `years` is no number": (CLEAN.replace("label\n", "label\nyears,mg,-,class\n"), {}),
    "line 5, column `dose`: `inf` is no number": (CLEAN.replace("-3.5", "inf"), {}),
    "`1e200` is too large": (CLEAN.replace("-3.5", "1e200"), {}),
    "`5%` is no number": ("x,label\n" + "5%,a\n7%,b\n" * 3, {}),
    "`1.250` could have a decimal mark or a thousands separator": ("x;label\n" + "1.250;a\n7;b\n" * 3, {}),
    "mixes decimal points and commas: `1250.25` .line 3.* `0,5` .line 2": (SEMICOLONS.replace("0.5", "0,5"), {}),
    "differs from .* only in case": (CLEAN + "1,1,Oslo,Yes\n" * 3, {}),
    "line 8, column `label`: the label is missing here, and in 1 of 7": (CLEAN + "1,1,Oslo,\n", {}),
    r"1,200 different texts .* `ignore: \[code\]`": (MANY, {}),
    "may have 1,000 categories": (MANY, {"categorical": "code"}),
    "predict it with `task.kind: regression`": (MANY, {"label": "x", "ignore": "code", "test": MANY}),
    "`yes` is no number.*regression predicts a number": (CLEAN, {"numeric": True}),
    "is `no` in every training row": (CLEAN.replace("yes", "no"), {}),
    "no column with values to learn from": (CLEAN, {"ignore": ["age", "dose", "city"]}),
    "ignore: lists the label": (CLEAN, {"ignore": "Label"}),
    "leaves none of its 6 rows to test on": (CLEAN, {"test_share": 0.01}),
    "test.csv has no column `age`": (CLEAN, {"test": CLEAN.replace("age", "years")}),
    "test.csv, line 3, column `label`: `maybe` is no class": (CLEAN, {"test": CLEAN.replace("no", "maybe")}),
    "most values, such as `Kristiania`": (CLEAN, {"test": CLEAN.replace("Oslo", "Kristiania")}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_wrong_or_ambiguous_is_named(load, message):
    content, keys = REFUSED[message]
    with pytest.raises(InputError, match=message):
        load(content, **keys)


@pytest.mark.parametrize(
    ("module", "limit"), [(reading, "LARGEST_FILE"), (layout, "MOST_CELLS"), (encoding, "MOST_INPUTS")]
)
def test_limits(load, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 19)
    with pytest.raises(InputError, match=r"the most that a table may|more than 19 numbers"):
        load(CLEAN)


@pytest.mark.parametrize(("mark", "mean"), [(".", 4.125), (",", 628.5)])
def test_the_decimal_key_settles_a_doubt(load, mark, mean):
    train, _ = load("x;label\n" + "1.250;a\n7;b\n" * 5, decimal=mark)
    assert train.encoding.features[0].mean == mean


def test_a_test_file_is_encoded_by_the_training_rows(load):
    train, test = load(CLEAN, test="Label;extra;CITY;dose;age\nYES;x;oslo;1000,5;\nno;y;Rome;2;99\n")
    ages, doses = [34, 51, 40, 29, 62], [float(row[1]) for row in ROWS[1:]]
    expected = [
        [0, 1, 0, (1000.5 - np.mean(doses)) / np.std(doses)],
        [(99 - np.mean(ages)) / np.std(ages), 0, 0, (2 - np.mean(doses)) / np.std(doses)],
    ]
    assert test.inputs.numpy() == pytest.approx(np.array(expected))
    assert (train.classes, test.labels.tolist(), len(train.labels)) == (("no", "yes"), [1, 0], 6)


def test_held_out_rows_are_a_share_of_each_class_and_leave_no_trace(load):
    def content(values):
        return "x,label\n" + "".join(
            f"{x},{'a' if n < 80 else 'b' if n < 100 else 'c'}\n" for n, x in enumerate(values)
        )

    train, test = load(content(range(101)), test_share=0.25)
    assert (test.labels.bincount().tolist(), train.labels.bincount().tolist()) == ([20, 5], [60, 15, 1])
    (x,) = train.encoding.features
    held_out = set((test.inputs[:, 0] * x.std + x.mean).round().tolist())
    changed, _ = load(content([1e6 if n in held_out else n for n in range(101)]), test_share=0.25)
    assert changed.encoding == train.encoding
    assert load(content(range(101)), test_share=0.25, seed=1)[0].encoding != train.encoding


def test_numbers_as_categories_have_one_spelling_and_their_own_order(load):
    train, _ = load("zip,label\n" + "10,2.0\n9,10\n010,2\n9.0,None\n" * 3, categorical=["zip"])
    assert train.encoding.features[0].categories == ("9", "10")
    assert train.classes == ("2", "10", "None")


def test_a_numeric_id_gets_a_warning(load, caplog):
    load(MANY.replace(",x,", ",Patient ID,"), ignore="code")
    assert "`Patient ID` looks like an ID" in caplog.text
