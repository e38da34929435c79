"""A CSV file gives the clean file's table, or a message that names the cause."""

import csv
import datetime as dt
import gzip
import io
import lzma
import random
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastimb._engine.notices import with_spelling
from fastimb._formats import records
from fastimb.cli import main
from fastimb.cli._printing import as_flag
from fastimb.exceptions import ResamplingWarning
from fastimb.files import CsvOptions, resample_file
from tests.batch.batch_cases import read_table

CLEAN = "amount,count,town,label\n1.5,1200,Köln,0\n,7,Oslo,0\n-2.25,30,NA,1\n1234.5,4,,1\n"
TABLE = pa.table(
    {
        "amount": [1.5, None, -2.25, 1234.5],
        "count": [1200, 7, 30, 4],
        "town": ["Köln", "Oslo", "NA", None],
        "label": [0, 0, 1, 1],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", target="label", carry=(), categorical=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(
            path, target, carry=carry, categorical=categorical, csv=CsvOptions(**options)
        )

    return read


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN.rstrip(), {}),
        (SEMICOLONS, {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", "|"), {}),
        (CLEAN.replace(",", ", "), {}),
        (CLEAN.replace(",", "~"), {"delimiter": "~"}),
        (CLEAN.replace(",", "§").replace("Oslo", '"Oslo"'), {"delimiter": "§"}),
        (CLEAN.replace(",", "\x01"), {"delimiter": "\x01"}),
        (CLEAN + '"","","",""\r\n', {}),
        ("\ufeff" + CLEAN, {}),
        (CLEAN.encode("utf-16"), {}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        ("\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"), {}),
        (("\r\n\r\n" + CLEAN.replace("\n", "\r\n\r\n")), {}),
        ("Sales, 2024\n\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.replace("\n,7", "\nn/a,7"), {}),
        (CLEAN.replace("\n,7", "\n?,7"), {"null": ["?"]}),
        (CLEAN.replace(",7,", ",+7,"), {}),
        (SEMICOLONS.replace(".", ","), {"decimal": ","}),
        (SEMICOLONS.replace("1234", "1,234").replace("1200", "1,200"), {"thousands": ","}),
        (SEMICOLONS.replace(".", ",").replace("1200", "1.200"), {"decimal": ",", "thousands": "."}),
        (gzip.compress(CLEAN.encode(), mtime=0), {"name": "in.csv.gz"}),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True), {}),
        ("Sales, 2024\n# by label\n,,,\n" + CLEAN, {}),
        ("sep=~\r\n" + CLEAN.replace(",", "~"), {}),
        (SEMICOLONS.replace(".", ","), {}),
        (SEMICOLONS.replace(".", ",").replace("1200", "1.200").replace("1234", "1.234"), {}),
        (SEMICOLONS.replace(".", ",").replace("1234", "1\u202f234"), {}),
        (CLEAN.replace("1200", '"1,200"').replace("1234", "1'234"), {}),
        (CLEAN.replace("-2.25", "(2.25)").replace("30", "\uff13\uff10"), {}),
        (CLEAN.replace("-2.25", "2.25-"), {}),
        (CLEAN.replace("-", "\u2212"), {}),
        (CLEAN.replace("\n", "\r\n", 2).replace("1\n", "1\r", 1), {}),
        (CLEAN + ",,,,,,,\n,\n\x1a", {}),
        ('"Q1" by town\n' + CLEAN, {}),
        (CLEAN.replace(",", ", ").replace("Oslo", '"Oslo" '), {}),
        (re.sub(r"([^,\n]+)", r"'\1'", CLEAN), {}),
        (CLEAN.replace("1.5", "$1.50").replace("-2.25", "($2.25)").replace("1234", "$1234"), {}),
        (re.sub(r"\.(\d+)", ",\\1\xa0€", SEMICOLONS), {}),
        (re.sub(r"(\.\d+)", r"\1%", CLEAN), {}),
        (CLEAN, {"name": "it's [a]*?.gz"}),
    ],
)
def test_ordinary_variants_give_the_clean_table(read, content, options):
    assert read(content, **options).equals(TABLE)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('count,label\n"1,200",0\n7,1\n', ["'count'", "'1,200'", "--thousands"]),
        (CLEAN.replace("1200", '"1,2"'), ["'count'", "decimal comma", "decimal point"]),
        (CLEAN.replace("1200", "10²"), ["'count'", "'10²'"]),
        (SEMICOLONS.replace("1200", "1.200"), ["'count'", "'1.200'", "--thousands"]),
        (CLEAN.replace("1.5", "$1.5"), ["'amount'", "'$1.5'"]),
        (CLEAN.replace("\n,7", "\nunknown,7"), ["'amount'", "row 2", "--null 'unknown'"]),
        (CLEAN.replace("label\n", "label\nkg,,,0\n"), ["'amount'", "'kg'", "units"]),
        (CLEAN + "1233.75,1241,Total,2\n", ["'town'", "'Total'", "totals"]),
        (CLEAN + CLEAN, ["'amount'", "second header"]),
        (CLEAN + "1,2\n", ["Line 6", "header's 4 fields", "'1,2'"]),
        ("a,b,c,d\n" + CLEAN, ["'label'", "--skip-rows"]),
        ("1.5,common\n2.5,label\n", ["no column 'label'", "--no-header"]),
        ("1.5,label\n2,common\n3,label\n", ["'1.5,label'", "--no-header"]),
        ('label,note\n0,"open\n1,b\n0,"c"\n', ["Line 2", '0,"open', "never closed"]),
        ("day,label\n13/02/2024,0\n02/13/2024,1\n", ["'day'", "'02/13/2024'", "one form"]),
        ("day,label\n13/02/2024,0\n30/02/2024,1\n", ["'day'", "'30/02/2024'"]),
        ("day,label\n13/02/24,0\n14/02/24,1\n", ["'day'", "--date-format"]),
        (lzma.compress(CLEAN.encode()), ["compressed with xz"]),
        (gzip.compress(b'{"label": 1}\n', mtime=0), ["JSON"]),
        ("% by hand\n@RELATION parts\n", ["ARFF"]),
        (b"Obj\x01\x04", ["Avro"]),
        (b"\x01\0\x02", ["neither Parquet nor"]),
        (CLEAN.encode("cp1252"), ["--encoding"]),
        (CLEAN.replace("count", "town"), ["Several columns", "'town'"]),
        (CLEAN.replace("label", "Labels"), ["Did you mean", "'Labels'"]),
        ("day,label\n01/02/2024,0\n03/02/2024,1\n", ["'day'", "'01/02/2024'", "--date-format"]),
        ("x,label\n9007199254740993,0\n0.5,1\n", ["'x'", "9007199254740993", "--carry"]),
        ('label,note\n0,"open\n1,b\n0,c\n', ["Line 2", '0,"open', "never closed"]),
        ("x,label\n", ["no rows"]),
        ("day,label\n1 Jan 2024,0\n2 Foo 2024,1\n", ["'day'", "'2 Foo 2024'"]),
        ("x,label\n" + "1,0\n" * 10 + "1,2,3,4\n", ["Line 12", "'1,2,3,4'", "2 fields"]),
        ("x,label\n1,5,0\n2,5,1\n3,5,1\n", ["Line 2", "'1,5,0'", "2 fields"]),
        ('"x","label"\n1,0,\n2,1,\n3,1,\n', ["Line 2", "'1,0,'", "2 fields"]),
        ('x,label\r\n"a\\"b",0\r\n1,1\r\n2\r\n', ["Line 4", "'2'", "2 fields"]),
        ('x,label\n1,0\n2,"cut sho', ["Line 3", "cut sho", "never closed"]),
        ("x,label\n$1.5,0\n€2.5,1\n", ["'x'", "'€2.5'"]),
        ("x,label\n" + "".join(f"{n}.5,0\n" for n in range(30)) + "<0.1,1\n", ["'x'", "'<0.1'"]),
        ("", ["no header"]),
        (b"PK\x03\x04\x14\0\0\0", ["zip archive"]),
        pytest.param("x,label\n" + "a" * 3_000_000 + ",1\n", ["1,048,576"], id="long row"),
        pytest.param("x" * 3_000_000, ["1,048,576"], id="long header"),
        pytest.param(",".join(f"c{i}" for i in range(10_001)), ["10,000"], id="wide"),
    ],
)
def test_a_doubtful_file_gets_a_message(read, content, words):
    with pytest.raises(ValueError) as caught:
        read(content)
    assert "--" not in str(caught.value), "the library names its own parameters"
    with pytest.raises(ValueError) as caught:
        with_spelling(as_flag, read, content)
    assert all(word in str(caught.value) for word in words), caught.value


def test_types_come_from_every_row(read):
    many = 400_000
    table = read("late,zip,gap,label\n" + "1,12345,,0\n" * many + "1.5,00501,7,1\n")
    assert table[many - 1 :].to_pydict() == {
        "late": [1.0, 1.5],
        "zip": ["12345", "00501"],
        "gap": [None, 7],
        "label": [0, 1],
    }
    with pytest.raises(ValueError, match="'oops' in data row 1,200,001"):
        read("x,label\n" + "1,0\n" * 3 * many + "oops,1\n")


def test_each_kind_of_cell(read):
    table = read(
        'id,huge,ok,day,at,"a ""b""\nc",v,label\n'
        "9007199254740993,123456789012345678901,TRUE,2024-01-31,2024-01-31T09:30Z,=1+1,1.1,a\n"
        "2,5,false,2024-02-01,2024-01-31 09:30:00+01:00,@x,1.10,b \n",
        categorical=["v"],
    )
    assert table.to_pydict() == {
        "id": [9007199254740993, 2],
        "huge": ["123456789012345678901", "5"],
        "ok": [True, False],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 1)],
        "at": [dt.datetime(2024, 1, 31, hour, 30, tzinfo=dt.UTC) for hour in (9, 8)],
        'a "b"\nc': ["=1+1", "@x"],
        "v": ["1.1", "1.10"],
        "label": ["a", "b"],
    }


def test_a_declared_column_may_mix_numbers_and_text(read):
    content = "rooms,label\n1,0\n2,0\n3 or more,1\n"
    assert read(content, carry=["rooms"])["rooms"].to_pylist() == ["1", "2", "3 or more"]


@pytest.mark.parametrize(
    "content", [CLEAN.replace("label\n", "label\nkg,,,\n"), CLEAN + "1233.75,1241,Total,\n"]
)
def test_units_and_totals_with_no_label_are_left_out_with_a_notice(read, content):
    with pytest.warns(ResamplingWarning, match=r"no label.*left out"):
        assert read(content).equals(TABLE)


def test_a_file_with_no_header_keeps_its_first_row(read):
    body = CLEAN.partition("\n")[2]
    assert read(body, target="column4", header=False).columns == TABLE.columns
    with pytest.raises(ValueError, match="no header"):
        read(body, target="0")
    assert len(read(body, target="0", header=True)) == 3
    assert len(read("0,1,2,3\n" + body, target="3")) == 4, "as pandas names columns"


def test_a_target_may_hold_any_text(read):
    for labels in (
        ["'-1'", "'1'"],
        ["1", "2", "3+"],
        ["<5", "5%"],
        ["4.5", "0.5"],
        ["01/02/2024", "03/02/2024"],
    ):
        content = "x,label\n" + "".join(f"1,{label}\n" for label in labels)
        assert read(content)["label"].to_pylist() == labels
    assert read("x,label\n1,0.0\n2,1.0\n")["label"].to_pylist() == [0.0, 1.0]


@pytest.mark.parametrize("clock", ["", " %H:%M:%S", " %I:%M:%S %p"])
@pytest.mark.parametrize("day", ["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y", '"%B %d, %Y"'])
def test_dates_that_can_be_read_one_way(read, day, clock):
    moments = [dt.datetime(2024, 1, 1, 0, 5, 9) + dt.timedelta(9 * n, 3600 * n) for n in range(30)]
    spelling = day.replace('Y"', f'Y{clock}"') if '"' in day else day + clock
    content = "at,label\n" + "".join(f"{moment:{spelling}},0\n" for moment in moments)
    assert read(content)["at"].to_pylist() == [m if clock else m.date() for m in moments]


def test_a_date_format_settles_the_order_for_the_whole_file(read):
    content = "day,at,code,label\n1/2/24,3/4/2024 9:30,01/02/2024,0\n"
    assert read(content, date_format="%d/%m/%y", carry=["code"]).to_pylist()[0] == {
        "day": dt.date(2024, 2, 1),
        "at": dt.datetime(2024, 4, 3, 9, 30),
        "code": "01/02/2024",
        "label": 0,
    }


@pytest.mark.parametrize("seed", range(24))
def test_any_text_is_kept_wherever_a_piece_ends(read, monkeypatch, seed):
    generator = random.Random(seed)
    delimiter, escape = generator.choice(",;\t"), generator.choice('"\\')
    letters = "a,;\t\"'\\ \r\n#é\x7fnr"
    cells = ["".join(generator.choices(letters, k=generator.randrange(1, 7))) for _ in range(40)]
    content = delimiter.join(["size", "note", "label"]) + "\n"
    for cell in cells:
        escaped = cell.replace(escape, 2 * escape) if escape != '"' else cell
        quoted = '"' + escaped.replace('"', escape + '"') + '"'
        content += delimiter.join([generator.choice(['5" nail', "peg"]), quoted, "0"])
        content += generator.choice(["\n", "\r\n", "\r"])
    monkeypatch.setattr(records, "PIECE_CHARS", generator.randrange(20, 200))
    assert read(content, categorical=["note"])["note"].to_pylist() == cells


@pytest.mark.parametrize(
    ("written", "cells", "delimiter"),
    [
        (None, ['"Great" value', "fine", '"Never" again'], "\t"),
        (None, ['"It starts here', "a row between", 'and ends here"'], "\t"),
        (None, ['"open', "b", "c"], "|"),
        (None, ["'tis", "a row between", "the boys'"], ","),
        (None, ["#1", "b", "#2"], ","),
        (['"a\tb"', '"c\nd"', "e"], ["a\tb", "c\nd", "e"], "\t"),
        (["cable", r'"a 13\" screen"', r'"a,\\"'], ["cable", 'a 13" screen', "a,\\"], ","),
        (["'a, b'", r"'it\'s'", "c"], ["a, b", "it's", "c"], ","),
        (['" call me"', " later ", '"ok "'], [" call me", "later", "ok "], ","),
        (None, ["0", "1", "2", "3+"], ","),
        (None, ["< 0 EUR", "1 - 500 EUR", "> 500 EUR"], ","),
        (None, ["8 GB", "16 GB"], ","),
        (None, ["'1'", "'2'"], ","),
        (None, ["01234", "56789", "SW1A"], ","),
        (None, ["030 123 456", "040 654 321"], ","),
    ],
)
def test_text_is_read_as_its_writer_meant_it(read, written, cells, delimiter):
    rows = "".join(f"{cell}{delimiter}0\n" for cell in written or cells)
    assert read(f"v{delimiter}label\n{rows}")["v"].to_pylist() == cells


@pytest.mark.parametrize("role", ["carry", "categorical", "target"])
@pytest.mark.parametrize(
    "cells",
    [["250.1", "250.10"], ["250", "250.0"], ["+1", "-1"], ["1E5", "7"], ["0x1F", "7"], ["07", "7"]],
)
def test_a_declared_column_is_numbers_only_if_it_prints_back(read, role, cells):
    content = "v,label\n" + "".join(f"{cell},0\n" for cell in cells)
    assert read(content, **{role: "v" if role == "target" else ["v"]})["v"].to_pylist() == cells


@pytest.mark.parametrize(
    "cells", [["250.0", "250.1", "1e-05"], ["2", "4.5", "0"], ["7", "-8", "9"]]
)
def test_carried_numbers_are_numbers_and_are_written_as_they_were_typed(read, tmp_path, cells):
    content = "v,x,label\n" + "".join(f"{v},1.5,{n // 2}\n" for n, v in enumerate(cells))
    assert read(content, carry=["v"])["v"].to_pylist() == list(map(float, cells))
    paths = tmp_path / "in.csv", tmp_path / "out.csv"
    resample_file(*paths, "label", "random-over", carry=["v"], lineage=True)
    assert [row["v"] for row in csv.DictReader(io.StringIO(paths[1].read_text()))][:3] == cells


@pytest.mark.parametrize("mark", ["NA", "?", '" "', "null"])
@pytest.mark.parametrize("labels", [["stays", "leaves"], [0, 1]])
def test_a_mark_of_a_missing_label_is_no_class(read, mark, labels):
    content = "x,label\n" + "".join(f"1,{label}\n" for label in [*labels, mark])
    assert read(content)["label"].to_pylist() == [*labels, None]


def test_a_column_of_percentages_or_prices_is_numbers(read):
    table = read("share,price,label\n45%,$5.00,0\n7.5%,$12.25,1\n")
    assert table.to_pydict() == {"share": [45, 7.5], "price": [5, 12.25], "label": [0, 1]}


def test_a_fault_in_a_later_piece_names_its_line(read, monkeypatch):
    monkeypatch.setattr(records, "PIECE_CHARS", 50)
    with pytest.raises(ValueError, match=r"Line 104 .*'2'.* 2 fields"):
        read("Title\r\nx,label\r\n\r\n" + "1,0\r\n" * 100 + "2\r\n" + "1,0\r\n" * 100)


def test_duckdb_may_download_nothing(read, monkeypatch):
    settings, connect = [], duckdb.connect

    def spy(**keywords):
        database = connect(**keywords)
        query = "select current_setting('autoinstall_known_extensions')"
        settings.extend(database.sql(query).fetchall())
        return database

    monkeypatch.setattr(duckdb, "connect", spy)
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").equals(TABLE)
    assert settings == [(False,)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_row_that_ends_in_a_blank_cell_is_kept(read, end):
    table = read(end.join(["label,note", "0, ", '1,"a" ', "0,", "1,b", ""]))
    assert table.to_pydict() == {"label": [0, 1, 0, 1], "note": [None, "a", None, "b"]}


def test_columns_with_no_name(read):
    table = read(",label,,,\n0,a,more,,text\n1,b,,,\n")
    assert table.column_names == ["", "label", "Unnamed: 2", "Unnamed: 4"]
    by_r = read('"x","label"\n"1",0.5,"a"\n"2",1.5,"b"\n"3",2.5,"b"\n')
    assert by_r.to_pydict() == {"": [1, 2, 3], "x": [0.5, 1.5, 2.5], "label": [*"abb"]}


def test_with_no_header_the_delimiter_is_the_one_that_every_row_has(read):
    table = read("1,5;2,5;a\n0,5;3,5;b\n", target="column3", header=False)
    assert table["column1"].to_pylist() == [1.5, 0.5]
    table = read("well, yes, come\t1\nfine\t0\nsee you\t0\n", target="column2", header=False)
    assert table["column1"].to_pylist() == ["well, yes, come", "fine", "see you"]
    with pytest.raises(ValueError, match="several spaces"):
        read("a    1\nbcd  0\n", target="column2", header=False, delimiter=" ")


@pytest.mark.parametrize(
    "dates",
    [["1/21/99", "3/14/98"], ["21-Jan-99"], ["01.02.2024"], ["1/21/99 9:30 PM", "3/4/98 1:05 AM"]],
)
def test_a_suggested_date_format_reads_the_dates(read, dates):
    content = "day,label\n" + "".join(f"{date},0\n" for date in dates)
    with pytest.raises(ValueError, match="date_format='") as caught:
        read(content)
    for pattern in re.findall("date_format='(.*?)'", str(caught.value)):
        days = read(content, date_format=pattern)["day"].cast(pa.timestamp("us"))
        assert days.to_pylist() == [dt.datetime.strptime(date, pattern) for date in dates]


def test_csv_parts_share_their_types_and_not_their_layout(tmp_path):
    for day, content in [(1, "x,label\n1,a\n"), (2, "Title\nlabel;y;x\nb;7;2.5\n"), (3, "")]:
        (folder := tmp_path / f"day=2024-01-0{day}").mkdir()
        (folder / "part.csv").write_text(content)
    assert read_table(tmp_path, "label").to_pydict() == {
        "x": [1.0, 2.5],
        "label": ["a", "b"],
        "y": [None, 7],
        "day": [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
    }


def test_the_rows_of_a_partition_that_cannot_pass_are_not_parsed(tmp_path):
    for day, content in [(1, "x,label\n1,a,too many\n"), (2, "x,label\n2,b\n")]:
        (folder := tmp_path / f"day={day}").mkdir()
        (folder / "part.csv").write_text(content)
    found = read_table(tmp_path, "label", where=["day > 1"])
    assert found.to_pylist() == [{"x": 2, "label": "b", "day": 2}]


ORDINARY = ["@maria", "@bob42 (he/him)", "+44 20 7946 0958", "+1 (555) 010-99", "- see below", "-5"]
ORDINARY += ["-1e5", "-1.5E+10", "-", "=)", "==", "=> next", "+1 for that", "a=b(c)", "-5 °C"]
FORMULAS = ["=1+1", "=A1", "\t=SUM(A1:A9)", '="007"', "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3"]
FORMULAS += ["-A1", "+B2*2", '-1+\nHYPERLINK("x")', '+IMAGE ("x")', "=-(1)", "-Sheet2!A1"]


def write_notes(folder, cells, name="note"):
    labels = [n % 3 == 0 for n in range(3 * len(cells))]
    table = pa.table({name: 3 * cells, "x": range(len(labels)), "label": labels})
    pq.write_table(table, folder / "in.parquet")
    return folder / "in.parquet"


def written_notes(folder, cells, **options):
    resample_file(write_notes(folder, cells), folder / "out.csv", "label", "random-over", **options)
    with open(folder / "out.csv", newline="", encoding="utf-8") as file:
        return [row[0] for row in csv.reader(file)][1 : len(cells) + 1]


def test_ordinary_text_is_written_unchanged(tmp_path):
    assert written_notes(tmp_path, ORDINARY) == ORDINARY


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_is_refused_or_escaped_on_request(tmp_path, formula):
    with pytest.raises(ValueError, match=r"'note'.*escape_formulas=True.*Parquet"):
        written_notes(tmp_path, ["fine", formula])
    assert written_notes(tmp_path, ["ok", formula], escape_formulas=True) == ["ok", f"'{formula}"]


@pytest.mark.parametrize(("name", "cell"), [("note", "=1+1"), ("=1+1", "fine")])
@pytest.mark.parametrize(
    "out", [["out.tsv"], ["out.csv.gz"], ["out.csv/", "--partition-by", "label"]]
)
def test_a_formula_leaves_no_output(tmp_path, monkeypatch, capsys, name, cell, out):
    monkeypatch.chdir(tmp_path)
    write_notes(tmp_path, ["fine", cell], name)
    assert main(["resample", "in.parquet", *out, "--target", "label", "--method", "random-over"])
    printed = capsys.readouterr()
    assert "--escape-formulas" in printed.err
    assert not printed.out
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]
