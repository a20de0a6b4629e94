"""Tables as people save them give the same numbers, or a message that names the cause."""

import io
import re
import sys
from datetime import date, datetime
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from thalweg.cli.table import TableError, read, rows
from thalweg.cli.table.cells import is_number

X, Y = [[0.5], [-1.5], [1200.5]], [2, 4, 6]
BODY = "0.5,2\n-1.5,4\n1200.5,6\n"


def read_text(text, **options):
    return read(text.encode(), **options)


def refusal(text, **options):
    with pytest.raises(TableError) as caught:
        read_text(text, **options)
    return str(caught.value)


WITH_NAMES = {
    "plain": "x,y\n" + BODY,
    "no last line end": "x,y\n" + BODY.strip(),
    "windows": ("x,y\n" + BODY).replace("\n", "\r\n"),
    "old mac": ("x,y\n" + BODY).replace("\n", "\r"),
    "semicolons": "x;y\n0,5;2\n-1,5;4\n1200,5;6\n",
    "semicolons with points": "x;y\n0.5;2\n-1.5;4\n1200.5;6\n",
    "tabs": "x\ty\n0,5\t2\n-1,5\t4\n1200,5\t6\n",
    "spaces": "     x  y\n   0.5  2\n  -1.5 \t4 \n1200.5  6\n",
    "spaces and decimal commas": "x y\n0,5 2\n-1,5 4\n1200,5 6\n",
    "bars": "x | y\n--- | ---\n0.5 | 2\n-1.5 | 4\n1200.5 | 6\n",
    "padded": "x , y\n0.5, 2\n-1.5, 4\n1200.5, 6\n",
    "quoted": '"x","y"\n"0,5","2"\n"-1,5","4"\n"1200,5","6"\n',
    "thousands commas": 'x,y\n0.5,2\n-1.5,4\n"1,200.5",6\n',
    "thousands points": "x;y\n0,5;2\n-1,5;4\n1.200,5;6\n",
    "thousands spaces": "x;y\n0,5;2\n-1,5;4\n1\u00a0200,5;6\n",
    "typography": "x,y\n\uff10\uff0e\uff15,2\n\u22121.5,4\n1200.5,6\n",
    "exponents": "x;y\n5,0E-01;2\n-1,5e0;4\n1,2005E+03;6\n",
    "title": "Falling ball\nx,y\n" + BODY,
    "padded title": "2024 results,\n,\nx,y\n" + BODY,
    "title as wide as the table": "Falling ball\nx y\n" + BODY.replace(",", " "),
    "title with a quotation mark": '"Best" run\nx,y\n' + BODY,
    "settings with numbers": "Rate,100\nSamples,3\n\nx,y\n" + BODY,
    "excel's hint": "sep=;\nx;y\n" + BODY.replace(",", ";"),
    "groups": "Input,Output\nx,y\n" + BODY,
    "units": "x,y\ns,m/s\n" + BODY,
    "some units": "x,y\n,furlongs\n" + BODY,
    "a unit twice": "x,y\nfurlongs,furlongs\n" + BODY,
    "some units, with spaces": "Roof\nRead at noon.\n  x  y\n   degC\n" + BODY.replace(",", " "),
    "remarks": "x,y,remarks,by\n0.5,2,checked,Al\n-1.5,4\n1200.5,6,done twice,\n",
    "rare remarks": "x,y,remarks\n0.5,2,\n-1.5,4,odd\n1200.5,6,\n",
    "counter": "Id,x,y\n11,0.5,2\n12,-1.5,4\n13,1200.5,6\n",
    "comments": "# made today\nx,y\n0.5,2\n# 7,7\n-1.5,4\n1200.5,6\n",
    "savetxt": "# x y\n" + BODY.replace(",", " "),
    "fence": "```csv\nx,y\n" + BODY + "```\n",
    "empty rows": "\nx,y\n\n0.5,2\n,\n-1.5,4\n  \n1200.5,6\n,\n\n",
    "trailing separators": "x,y,\n" + BODY.replace("\n", ",\n"),
    "pandas": ",x,y\n0,0.5,2\n1,-1.5,4\n2,1200.5,6\n",
    "printed frame": "        x  y\n0     0.5  2\n1    -1.5  4\n2  1200.5  6\n",
    "r": '"x" "y"\n"1" 0.5 2\n"2" -1.5 4\n"3" 1200.5 6\n',
    "names of rows": 'who,x,y\n3M,0.5,2\n"a,\nb",-1.5,4\nO"Neil,1200.5,6\n',
}


@pytest.mark.parametrize("text", WITH_NAMES.values(), ids=WITH_NAMES)
def test_every_spelling_gives_the_same_table(text):
    table = read_text(text)
    assert (table.X.tolist(), table.y.tolist(), table.features, table.target) == (X, Y, ["x"], "y")


@pytest.mark.parametrize("above", ["", "Falling ball\n", "Falling ball,\n\n", "# a note\n"])
def test_a_header_is_optional(above):
    table = read_text(above + BODY)
    assert (table.X.tolist(), table.y.tolist(), table.target) == (X, Y, "column 2")


@pytest.mark.parametrize("names", [("time (s)", "height [m]"), ("wall time", "top speed")])
def test_names_with_spaces_in_a_table_set_out_with_spaces(names):
    table = read_text("   ".join(names) + "\n1   2\n3   4\n")
    assert (*table.features, table.target) == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["x", "é", "größe", "°C", "µm", "€", "m²", "“ñ”"])
def test_encodings_on_tiny_files(encoding, name):
    table = read(f"{name};y\r\n1;2\r\n".encode(encoding))
    assert (table.features, table.X.tolist()) == ([name], [[1]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(encoding):
    table = read(("1,a\n" * 80_000 + "2,é\n").encode(encoding), labels=True)
    assert table.y[-2:].tolist() == ["a", "é"]


def test_a_broken_workbook_is_not_taken_for_text():
    with pytest.raises(TableError, match="cannot be read as a workbook"):
        read(b"PK\x03\x04" + bytes(range(256)))


@pytest.mark.parametrize("cell", ["", "n/a", "NaN", "inf", "1e999", "#DIV/0!", "5 kg", "1_0", "1²"])
@pytest.mark.parametrize("row", [0, 1, 2])
@pytest.mark.parametrize("head", ["x,y\n", ""])
def test_a_bad_cell_is_reported_wherever_it_is(cell, row, head):
    lines = ["1,2", "3,4", "5,6"]
    lines[row] = f"{cell},7"
    message = refusal(head + "\n".join(lines))
    assert message.startswith(f"line {row + 1 + bool(head)}, column 1")
    assert (repr(cell) if cell else "empty") in message


@pytest.mark.parametrize("first", ["n/a,no", "about 1,no", ",no", "1 kg,maybe"])
@pytest.mark.parametrize("head", ["x,y\n", ""])
def test_a_bad_first_row_is_no_header(first, head):
    message = refusal(f"{head}{first}\n2,no\n3,yes\n", labels=True)
    assert message.startswith(f"line {1 + bool(head)}, column 1")


@pytest.mark.parametrize("early", ["1,2\n", '"1",2\n', "\n", "# note\n"])
def test_lines_are_counted_across_blocks(early):
    text = "x,y\n0,0\n" + early + "1.25,2\n" * 50_000 + "3,oops\n"
    assert refusal(text).startswith("line 50004, column 2 (y): 'oops'")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no rows of numbers"),
        ("1\n2\n", "no rows of numbers"),
        ("x,y\n1 s,2 m\n", "line 2 begins with '1 s'"),
        ("x,y\n1,\n2,\n3,4\n", "line 2, column 2 .*empty"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "line 4 has 3 cells"),
        ("x,y\n1,2\n3\n5,6\n", "line 3 has 1 cell,"),
        ("x,y\n1,2\n3,4\n5\n6,7,8\n", "line 4 has 1 cell,"),
        ("x,y\n0,5,2,5\n1,5,3,5\n", "line 1 has 2 names, but line 2 has 4 cells"),
        ('n,x,y\na,0,1\nb,1,1\n"c,1,2\nd,3,4\n', "line 4 has a quotation mark"),
        ("x;y\n0,5;2\n1.5;3\n", r"line 3, column 1 .* decimal comma.*line 2 has '0,5'"),
        ("n,x,y\na,1,2\nb,2,3\nTotal,3,5\n", "line 4, column 1 .*summary"),
        ("at,x,y\n10:30,1,2\n11:30,2,3\n", "line 2, column 1 .*--ignore"),
        ("day,y\n2024-02-28,2\n2024-02-30,3\n", "line 3, column 1 .*not a date"),
        ("day,y\n2024-02-28,2\n45325,3\n", "line 3, column 1 .*not a date"),
        ("day,y\n2024-02-28,2\n2024-02-29 10:00 IST,3\n", "line 3, column 1 .*not a date"),
        ("day,y\n13/01/2024,2\n01/13/2024,3\n", "line 3, .*dates dmy.*line 2 has '13/01/2024'"),
        ("x,y\n1,2\n2024-02-28,3\n", "line 3, column 1 .*not a number"),
        ("x,y\n5%,2\n7,3\n", "line 3, column 1 .*began with %"),
        ("x,y\n5,2\n7%,3\n", "line 3, column 1 .*began with plain numbers"),
        ("x,y\n$5,2\n€7,3\n", r"line 3, column 1 .*began with \$"),
        ("x,y\n$5,2\n1$2,3\n", "line 3, column 1 .*not a number"),
        ("x,note\n1,a\n3,b\n", "line 2, column 2 .*--target"),
        ("x,z,y\n1,2,5 kg\n3,4,6 kg\n", "line 2, column 3"),
        ("x,z,y\n1,2,n/a\n3,4,6\n", "line 2, column 3"),
        ("x,z,y\n" + "1,2,\n" * 300 + "1,5,2\n", "line 302, column 3"),
        ("x,y,z\n,2,\n1,2,3\n4,5,6\n", "line 2, column 1"),
        ("Notes\n" * 300 + "x,y\n1,2\n", "--skip"),
        ("0,1\n10,5\n", "--header or --no-header"),
        ("0,1\n10,5\n20,4\n", "--header or --no-header"),
        ("0,1\n0.5,1.6\n1.5,4.5\n", "--header or --no-header"),
        ("x,z,y\n" + "1,,2\n" * 300 + "1,5,2\n", "line 302, column 2"),
        ("name,2019,2020\na,1,2\nb,3,4\n", "--header or --no-header"),
        ("0,1,2\n0.5,0.1,0.2\n0.4,0.3,0.9\n", "--header or --no-header"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    assert re.search(cause, refusal(text))


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("x;y\n1,234;2\n", 1234, 1.234),
        ('x,y\n"1,234",2\n', 1234, 1.234),
        ("x;y\n1.234;2\n", 1.234, 1234),
    ],
)
def test_an_ambiguous_number_is_never_guessed(text, point, comma):
    assert re.match(r"line 2, column 1 \(x\): '1.234' could be .* --decimal", refusal(text))
    assert read_text(text, decimal=".").X.item() == point
    assert read_text(text, decimal=",").X.item() == comma


@pytest.mark.parametrize(("late", "first"), [("0,5", 1.234), ("0.5", 1234)])
def test_any_cell_can_settle_the_decimal_mark(late, first):
    assert read_text("1,234;2\n" + "1;2\n" * 50_000 + f"3;{late}\n").X[0, 0] == first


def test_a_point_is_decimal_unless_the_file_has_semicolons():
    assert read_text("1.234,2\n").X.item() == read_text("1.234\t2\n").X.item() == 1.234


def test_the_layout_can_be_given():
    assert read_text("2019,2020\n1,2\n", header=True).features == ["2019"]
    assert read_text("2019,2020\n1,2\n", header=False).y.tolist() == [2020, 2]
    assert read_text("7,7\n1,2\n", skip=1).y.tolist() == [2]
    assert read_text("a 12,3\nb 45,6\n", separator=",", target="1", labels=True).X[0, 0] == 3


@pytest.mark.parametrize("cell", ["²", "Ⅳ", "½", "①", " ² ", "四"])
@pytest.mark.parametrize("first", ["1;3", "1,5;3", '"1";3', "# note"])
def test_a_numeral_that_is_no_digit_is_no_number(cell, first):
    message = refusal(f"x;y\n0;1\n{first}\n{cell};5\n3;7\n")
    assert message.startswith(f"line 4, column 1 (x): {cell.strip()!r} is not a number")


@pytest.mark.parametrize(
    "name", ["id", "Index", "row", "Number", "No.", "#", "sample_id", "PassengerId", "Row number"]
)
def test_a_counter_is_left_out_if_another_feature_remains(name):
    text = f"dose,{name},y\n0.5,11,2\n3,12,7\n1.5,13,4\n"
    table = read_text(text)
    assert (table.X.tolist(), table.features) == ([[0.5], [3], [1.5]], ["dose"])
    assert table.notes == [f"left out, for counting the rows: {name}"]
    assert read_text(text, features=["1,2"]).features == ["dose", name]
    assert read_text(f"who,{name},y\na,1,2\nb,2,7\n").features == [name]


@pytest.mark.parametrize(
    "name", ["year", "s", "%", "acid", "ACID", "atomic number", "number of cars"]
)
def test_a_measurement_may_count_by_one(name):
    assert read_text(f"{name},x,y\n1,5,2\n2,3,7\n3,8,4\n").features == [name, "x"]


def test_a_counter_must_count_to_the_end():
    text = "index,x,y\n" + "".join(f"{n},1,2\n" for n in range(20_000))
    assert read_text(text).features == ["x"]
    assert read_text(text + "7,1,2\n").features == ["index", "x"]


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n10.0,5.0\n20.0,4.0\n30.0,3.0\n",
        "0;1\n10;5,0\n20;4,0\n30;3,0\n",
        ",0,1\n0,10,5\n1,20,4\n2,30,3\n",
        "0,1,2\n10,5,a\n20,4,b\n30,3,c\n",
    ],
)
def test_the_numbered_header_of_pandas(text):
    table = read_text(text)
    assert (table.X.tolist(), table.y.tolist(), table.target) == (
        [[10], [20], [30]],
        [5, 4, 3],
        "1",
    )


@pytest.mark.parametrize("text", ["0,1\n1,3\n2,5\n", "0,1\n0.5,2.0\n1.0,3.0\n"])
def test_a_first_row_of_0_and_1_is_data_where_the_rest_go_on_from_it(text):
    assert read_text(text).y[0] == 1


@pytest.mark.parametrize("separator", [" ", ","])
@pytest.mark.parametrize("units", [",,degC,degC", ",mon,Celsius,Kelvin", ",,,mm", "a,b,c,c"])
def test_units_under_some_columns(units, separator):
    text = f"Roof station\nyear,month,low,high\n{units}\n2001,3,1.0,3.0\n2002,7,2.0,5.0\n"
    table = read_text(text.replace(",", separator))
    assert (table.features, table.target) == (["year", "month", "low"], "high")
    assert table.y.tolist() == [3, 5]


def test_remarks_are_passed_over_only_for_a_target_of_numbers():
    text = "a,b,c,remarks\n1,2,3,ok\n4,5,6,odd\n"
    for features in [], ["a"]:
        table = read_text(text, features=features)
        assert (table.target, table.notes) == ("c", ["left out, for holding no numbers: remarks"])
    assert read_text(text, labels=True).target == "remarks"
    assert refusal(text, target="remarks").startswith("line 2, column 4")


REPORT = """Calibration of a gauge

Data:   1 Response Variable (y)
        4 Observations

   Parameter   Estimate   Deviation
      B0        -0.26       0.23
      B1         1.002      0.43E-03

Source of   Degrees of
Variation   Freedom
Residual    2

Data:   y      x
       0.1    0.2
     338.8  337.4
     118.1  118.2
     888.0  884.6
"""


@pytest.mark.parametrize("text", [REPORT, "a,b\n1,2\n" + "\n" * 11 + "y,x\n" + "1,2\n" * 4])
def test_a_table_below_prose_and_smaller_tables_is_pointed_out(text):
    assert refusal(text).endswith("If the table begins at line 14, pass --skip 13")
    table = read_text(text, skip=13, target="y")
    assert (table.features, len(table.y)) == (["x"], 4)


def test_lines_of_python_run_are_linear_in_the_columns():
    def lines_run(width):
        names = [f"c{column}" for column in range(width)]
        text = ",".join(names) + "\n" + ("a,1.5," * (width // 2) + "\n") * 20
        count = 0
        is_number.cache_clear()

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            read_text(text, features=names[1:-1:2])
        finally:
            sys.settrace(previous)
        return count

    assert lines_run(2000) < 2.2 * lines_run(1000)


def test_fifty_thousand_columns():
    values = np.arange(20 * 50_000).reshape(20, -1) % 997
    table = read_text("\n".join(",".join(map(str, row)) for row in (values + 2).tolist()))
    assert np.array_equal(np.column_stack([table.X, table.y]), values + 2)


def test_columns_are_chosen_by_name_or_number():
    text = "Top Speed;a, b;c;note\n1;2;3;\n4;5;6;fine\n7;8;9\n"
    table = read_text(text, target="top_speed", features=["3", "a, b"])
    assert (table.X.tolist(), table.y.tolist()) == ([[3, 2], [6, 5], [9, 8]], [1, 4, 7])
    assert read_text(text, target="c", features=["2,1"]).features == ["a, b", "Top Speed"]
    assert read_text(text, target="c").notes == ["left out, for holding no numbers: note"]
    assert "'Top Speed', 'a, b'" in refusal(text, target="z")
    assert "is the target" in refusal(text, target="c", features=["c"])
    assert "both named" in refusal("a,a,y\n1,2,3\n", features=["a"])


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["100", "99", "1e2"], [100, 99, 100]),
        (["-1", "+1", "1.0"], [-1, 1, 1]),
        (["TRUE", "false", "True"], ["true", "false", "true"]),
        (["Yes", "no", "YES", "maybe"], ["yes", "no", "yes", "maybe"]),
        (["Yes", "None", "Few"], ["Yes", "None", "Few"]),
        (["5%", "$1"], ["5%", "$1"]),
        (["é", " e\u0301 ", "a\u00a0b"], ["é", "é", "a b"]),
    ],
)
def test_spellings_of_a_label_are_one_label(cells, labels):
    text = "x,y\n" + "".join(f"1,{cell}\n" for cell in cells)
    assert read_text(text, labels=True).y.tolist() == labels


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a", "b", "n/a"], "line 4, .*missing.*--drop-missing"),
        (["1", "2", "2.5"], "line 4, .*too many values"),
        (range(5000), "too many values.*--target"),
    ],
)
def test_what_is_no_class(labels, cause):
    assert re.search(cause, refusal("x,y\n" + "".join(f"1,{c}\n" for c in labels), labels=True))


DAYS = [date(2023, 12, 5), date(2024, 2, 29), date(2024, 3, 1)]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y"),
        *("%B %d, %Y", "%d-%b-%y", "%a, %d %B %Y", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 02:00+02:00"),
        *("%m/%d/%Y 12:00 AM", "%d.%m.%Y 0:00"),
    ],
)
def test_dates_are_days_since_the_first(spelling, separator):
    cells = [f'"{day:{spelling}}"' if "," in spelling else f"{day:{spelling}}" for day in DAYS]
    table = read_text(f"y{separator}day\n" + "".join(f"7{separator}{cell}\n" for cell in cells))
    assert table.X.ravel().tolist() == [(day - DAYS[0]).days for day in DAYS]
    assert (table.features, table.target) == (["day (days since 2023-12-05)"], "y")


def test_months_and_times_of_day():
    for cells in ("2024-01", "2024-03"), ("Jan 2024", "March 2024"):
        assert read_text("{},a\n{},b".format(*cells), labels=True).X.tolist() == [[0], [60]]
    assert read_text("2024-01-02 18:00,1\n2024-01-01 06:00,2").X.tolist() == [[1.75], [0.25]]


def test_day_and_month_are_never_guessed():
    text = "day,y\n01/01/2024,1\n03/02/2024,2\n"
    assert refusal(text) == (
        "line 3, column 1 (day): '03/02/2024' could be 2024-02-03 or 2024-03-02:"
        " pass --dates dmy or --dates mdy"
    )
    assert [read_text(text, dates=order).X[1, 0] for order in ("dmy", "mdy")] == [33, 61]
    assert read_text(text + "01/01/2024,1\n" * 5000 + "13/02/2024,3\n").X[1, 0] == 33
    assert refusal("15/01/24,1\n").endswith("--dates dmy or --dates ymd")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.3%", "-7 %", "0%"], [0.123, -0.07, 0]),
        (["12,3%", "100%"], [0.123, 1]),
        (["$1,200.50", "-$5", "$-5", "($2.25)", "7"], [1200.5, -5, -5, -2.25, 7]),
        (["1.200,50 €", "-5\u00a0€"], [1200.5, -5]),
        (["CHF 1'200.5", "CHF 3"], [1200.5, 3]),
    ],
)
def test_percentages_and_money(cells, values):
    assert read_text("x;y\n" + "".join(f"1;{cell}\n" for cell in cells)).y.tolist() == values


def test_rows_are_dropped_only_for_gaps_in_the_columns_used():
    text = "day,x,z,y\n2024-01-01,,1,2\n2024-01-02,1,NA,3\n?,2,1,4\n2024-01-04,3,1,#N/A\n"
    text += "2024-01-05,4,1,6\n"
    for labels in False, True:
        table = read_text(text, drop_missing=True, ignore=["z"], labels=labels)
        assert (table.X.tolist(), table.y.tolist()) == ([[0, 1], [3, 4]], [3, 6])
        assert table.notes == ["dropped 3 of 5 rows, for missing values"]
    assert "'5 kg' is not a number" in refusal("x,y\n1,2\n5 kg,3\n", drop_missing=True)
    assert "every row" in refusal("x,y,z\n1,,3\n,2,3\n", drop_missing=True)


def test_sigma_is_neither_feature_nor_target():
    table = read_text("x,y,dy\n1,2,0.5\n3,4,0.25\n", sigma="dy")
    assert (table.features, table.target, table.sigma.tolist()) == (["x"], "y", [0.5, 0.25])
    assert read_text("1,2,7\n", sigma="column 3").sigma.tolist() == [7]
    assert refusal("x,y,dy\n1,2,1\n\n3,4,0\n", sigma="dy").startswith("line 4, column 3 (dy)")


@pytest.fixture(params=["openpyxl", "odf"])
def workbook(request):
    def save(**sheets):
        stream = io.BytesIO()
        with pd.ExcelWriter(stream, engine=request.param) as writer:
            for name, columns in sheets.items():
                frame = pd.DataFrame(columns)
                frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=26)
        return stream.getvalue()

    return save


def test_a_workbook(workbook):
    when = [datetime(2024, 1, 1), datetime(2024, 1, 2, 12)]
    data = workbook(
        First={"when": when, "x,\nm": [1.234, 1e-7], "y": [2, 0.1]}, Other={"u": [1], "v": ["2,5"]}
    )
    for decimal in None, ",":
        table = read(data, decimal=decimal)
        assert (table.X.tolist(), table.y.tolist()) == ([[0, 1.234], [1.5, 1e-7]], [2, 0.1])
    assert (table.features[1], table.notes) == ("x, m", ["read the sheet 'First'"])
    assert read(data, sheet="Other").y.tolist() == [2.5]
    with pytest.raises(TableError, match="'First', 'Other'"):
        read(data, sheet="Third")


@pytest.mark.parametrize("cell", ["oops", None, "0,5"])
def test_a_bad_cell_in_a_workbook_has_its_row_and_column(workbook, cell):
    with pytest.raises(TableError, match=r"^row 6, column AB \(y\).*'Data'"):
        read(workbook(Data={"x": [1, 2, 3], "y": [1.234, 2, cell]}))


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from(["|.", ",.", ";.", ";,", "\t,", " .", " ,"]),
)
def test_floats_come_back_with_the_same_bits(values, marks):
    separator, mark = marks
    lines = [("x", "y"), (0.5, 0.5), *values]
    table = read_text(
        "\n".join(separator.join(str(v).replace(".", mark) for v in r) for r in lines)
    )
    assert np.column_stack([table.X, table.y])[1:].tobytes() == np.array(values).tobytes()


@given(
    st.lists(
        st.lists(
            st.sampled_from(
                ["1", " 2", "", " ", "a b", "#", "\f", "é", "\xa0", '"1"', '""', '"', '"a,""b"']
            ),
            max_size=3,
        ),
        min_size=1,
    ),
    st.sampled_from(", "),
    st.sampled_from([1, 8, 1000]),
)
def test_the_core_in_blocks_of_any_size_agrees_with_the_csv_reader(cells, separator, size):
    text = "".join(separator.join(row) + "\n" for row in cells)

    def found():
        try:
            blocks = list(rows.blocks(rows.plain_text(text.encode()), 1, separator, 2, 2))
        except TableError:
            return None
        return [
            (b.lines[i // 2], c.strip())
            for b in blocks
            for i, c in enumerate(b.cells.texts([0, 1]))
        ]

    with mock.patch.object(rows, "_BLOCK", size):
        quick = found()
    with mock.patch.object(rows, "_regular", return_value=None):
        assert quick == found()


@given(
    st.text('0123,.; \t\n\n"#-ex%$/', max_size=40),
    st.sampled_from([None, True, False]),
    st.booleans(),
)
def test_any_text_gives_a_finite_table_or_a_table_error(text, header, labels):
    try:
        table = read_text(text, header=header, labels=labels)
    except TableError:
        return
    assert np.isfinite(table.X).all()
    assert len(table.X) == len(table.y) > 0
