"""make_csv_dataset gives every column a default, and must still make up no rows and lose none."""

import pytest

import headrace as hr
from support import values

TABLE = "a,b,y\n1,2,0\n"


@pytest.fixture
def read_files(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return values(hr.data.make_csv_dataset(paths, 9, num_epochs=1, shuffle=False, **options))[0]

    return read


def test_it_reads_a_nameless_column_and_missing_text(tmp_path):
    (tmp_path / "a.csv").write_text(",kind\n0,cat\nNA,NA\n")
    options = {"na_value": "NA", "num_epochs": 1, "shuffle": False}
    for defaults, expected in (None, ""), ([0, "none"], "none"):
        (batch,) = hr.data.make_csv_dataset(tmp_path / "a.csv", 2, None, defaults, **options)
        assert values([batch]) == [{"0": [0, 0], "kind": ["cat", expected]}]


def test_it_takes_only_its_own_mark_for_a_gap(tmp_path):
    def ages(text, defaults, **options):
        (tmp_path / "a.csv").write_text("age,kind\n1.5,a\n" + text)
        options |= {"column_defaults": defaults, "num_epochs": 1, "shuffle": False}
        return values(hr.data.make_csv_dataset(tmp_path / "a.csv", 2, **options))[0]["age"]

    with pytest.raises(hr.Error, match="NA"):
        ages("NA,b\n", [0.0, ""])
    with pytest.warns(hr.PipelineWarning, match="read as strings"):
        assert ages("NA,b\n", None) == ["1.5", "NA"]
    assert ages("-999,b\n", [7.0, ""], na_value="-999") == [1.5, 7]
    assert ages("-999.00,b\n", [7.0, ""], na_value="-999") == [1.5, 7]
    assert ages(",b\n", [7.0, ""], na_value="-999") == [1.5, 7]


def test_files_from_spreadsheets(tmp_path):
    def read(text, **options):
        (tmp_path / "a.csv").write_text(text)
        options |= {"num_epochs": 1, "shuffle": False}
        return values(hr.data.make_csv_dataset(tmp_path / "a.csv", 2, **options))

    titled = read("Pets\n\nkind,age\na,3\nb,\n", column_defaults=["?", -1])
    assert titled == [{"age": [3, -1], "kind": ["a", "b"]}]
    with pytest.raises(hr.Error, match="set blank_rows"):
        read("age,legs\n3,4\n,\n")
    assert read("age,legs\n3,4\n,\n", blank_rows="skip") == [{"age": [3], "legs": [4]}]
    assert read("age,kind\n3,a\n,\n") == [{"age": [3], "kind": ["a"]}]
    assert read("age,kind\n3,a\n,\n", blank_rows="keep") == [{"age": [3, 0], "kind": ["a", ""]}]
    assert read("age\n\n3\n\n") == [{"age": [3]}]
    assert read("age\n\n3\n", blank_rows="keep") == [{"age": [0, 3]}]
    assert read("age,kind,\n3,a,\n") == [{"age": [3], "kind": ["a"]}]
    with pytest.raises(hr.Error, match="the row has 3 cells"):
        read("age,kind,\n3,a,unnamed\n")
    for delimiter in ";\t":
        with pytest.raises(hr.Error, match=r"or give .* as the delimiter"):
            read(f"age{delimiter}kind\n3,5{delimiter}a\n4,5{delimiter}b\n")


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("a,b,target\n3,4,1\n", "but the first file's are"),
        ("a,y\n3,1\n", "but the first file's are"),
        ("a,b,y,z\n3,4,1,1\n", "but the first file's are"),
        ("3,4,1\n5,6,1\n", "but the first file's are"),
        ("Sales, 2024, Q1\na,b,y\n3,4,1\n", "but the first file's are"),
        ("a;b;y\n3;4;1\n", "give field_delim"),
    ],
)
def test_a_file_with_other_columns_is_refused(read_files, second, cause):
    with pytest.raises(hr.Error, match=f"1.csv.*{cause}"):
        read_files(TABLE, second)


def test_columns_in_another_order_are_matched_by_name_or_refused(read_files):
    files = TABLE, "", "Title\ny,b,a\n1,4,3\n0,6,5\n"
    assert read_files(*files) == {"a": [1, 3, 5], "b": [2, 4, 6], "y": [0, 1, 0]}
    with pytest.raises(hr.Error, match="in another order"):
        read_files(TABLE, "y,b,a\n1,4,3\n", column_names=["a", "b", "y"])


@pytest.mark.parametrize("header", ["# x y", "id,"])
@pytest.mark.parametrize("cells", [("1", "2"), ("cat", "dog")])
def test_a_header_of_one_cell_is_not_taken_for_a_title(read_files, header, cells):
    text = f"{header}\n" + 3 * (",".join(cells) + "\n")
    with pytest.raises(hr.Error, match="say which with skip_lines"):
        read_files(text, column_names=["a", "b"])
    assert len(read_files(text, column_names=["a", "b"], skip_lines=0)["a"]) == 3


@pytest.mark.parametrize("text", ["a\n1,5\n2,5\n3,5\n", "# x y z\n" + 3 * "cat,dog,5\n"])
def test_a_row_with_numbers_is_not_taken_for_the_header(read_files, text):
    with pytest.raises(hr.Error, match="could be the header"):
        read_files(text)


def test_a_mark_among_bytes_takes_the_default(read_files):
    columns = read_files("a,b\n1,NA\n3,x\n", na_value="NA", column_defaults=[[0], [b"unknown"]])
    assert columns["b"] == [b"unknown", b"x"]
