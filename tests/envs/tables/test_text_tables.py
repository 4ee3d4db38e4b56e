import logging
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bandit_envs.tables import files, load_table
from helpers import real_table

VALUES = [[0.25, 0.5], [0.125, 1.0], [0.0, 0.75]]
CLEAN = "a,b\n0.25,0.5\n0.125,1\n0,0.75\n"
BARE = CLEAN.removeprefix("a,b\n")


def labelled(header, *labels):
    lines = zip([header, *labels], CLEAN.splitlines(), strict=True)
    return "".join(f"{label},{line}\n" for label, line in lines)


@pytest.fixture
def read(tmp_path):
    def read(content, options=""):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(f"{path}:{options}" if options else path, "losses")

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ",\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n , \n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("Pertes de l'été\n" + CLEAN).encode("cp1252"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My losses,\n,\n" + CLEAN,
        "2024\n" + CLEAN,
        "Results of run 3 in May 2024\n" + CLEAN.replace(",", " "),
        "Losses, second try\n\n" + CLEAN,
        "# Exported: 2024-01-01\n# " + CLEAN + "# the end\n",
        "# " + CLEAN.replace(",", " "),
        f"```csv\n{CLEAN}```\n",
        re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
        'a,b\n"0,25","0,5"\n"0,125",1\n0,"0,75"\n',
        "a,b\n25%,50 %\n12.5%,100%\n0%,75%\n",
        "a,b\n2.5E-1,+.5\n$0.125,TRUE\nfalse,０.７５\n",  # noqa: RUF001
        "a,b,Remarks\n0.25,0.5,\n0.125,1,checked\n0,0.75,\n",
        labelled("", 0, 1, 2),
        labelled("", 7, 3, 5),
        labelled("Unnamed: 0", 0, 1, 2),
        labelled("Round", 10, 20, 30),
        labelled("t", 1, 2, 3),
        labelled("time (s)", 0.0, 0.1, 0.2),
        labelled("date,hour", "2024-01-01,22", "2024-01-01,23", "2024-01-02,0"),
        labelled("sample_index", 88, 40, 12),
        "a,b,question_id\n0.25,0.5,88\n0.125,1,12\n0,0.75,40\n",
        labelled("whatever", 1, 2, 3),
        labelled("question_id", 88, 12, 40),
        labelled("Date", 45001, 45002, 45005),
        labelled("when", 20240130, 20240131, 20240201),
        labelled("when", "30.01.2024", "31.01.2024", "01.02.2024"),
        labelled("prompt", '"Why, though?"', '"two\nlines"', '"say ""hi"""'),
        labelled(",date", "0,2024-01-01", "1,2024-01-02", "2,2024-01-03"),
        labelled("", '"1"', '"2"', '"3"').removeprefix(","),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    table = read(content)
    assert (table.values.tolist(), table.names) == (VALUES, ("a", "b"))


@pytest.mark.parametrize(
    "content",
    [
        BARE,
        "A title,\n\n" + BARE,
        "# Source: somewhere\n" + BARE,
        BARE.replace(",", ";").replace(".", ","),
        labelled("", "x", "y", "z").partition("\n")[2],
        labelled("", "round 1", "round 2", "round 3").partition("\n")[2],
        labelled("", "#ff8800", "#aa0000", "#00ff00").partition("\n")[2],
        labelled("", 0, 1, 2).partition("\n")[2],
    ],
)
def test_a_table_with_no_header_keeps_its_first_row(read, content):
    table = read(content)
    assert (table.values.tolist(), table.names) == (VALUES, None)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    ("arms", "kind"), [(2, float), (2, bool), (3, int), (3, float), (12, int), (2, "uniform")]
)
def test_the_header_of_arm_numbers_that_pandas_writes_is_no_round(read, arms, kind, index):
    draws = np.random.default_rng(0).random((9, arms))
    frame = pd.DataFrame(draws if kind == "uniform" else (draws < 0.5).astype(kind))
    table = read(frame.to_csv(index=index))
    assert np.array_equal(table.values, frame.to_numpy(float))
    assert table.names == tuple(map(str, range(arms)))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a,b\n"1,234.5",999\n"12,345,678",2.5\n', [[1234.5, 999], [12345678, 2.5]]),
        ("a;b\n1.234,5;999\n1.000;2,5 €\n", [[1234.5, 999], [1000, 2.5]]),
        ("a;b\n1\u00a0234,5;\u22123\n1'000;2,5\n", [[1234.5, -3], [1000, 2.5]]),
        ("a;b\n1,015;1,002\n1,001;1,020\n", [[1.015, 1.002], [1.001, 1.02]]),
        ("a,b\n1.015,1.002\n1.001,1.020\n", [[1.015, 1.002], [1.001, 1.02]]),
        ("a,b\n0.7%,1.1%\n8.2%,-$3.5\n", [[0.007, 0.011], [0.082, -3.5]]),
        ("T,F\n24.5,12.1\n24.7,12.3\n", [[24.5, 12.1], [24.7, 12.3]]),
        ("A,B\n100,50\n101,51\n103,49\n", [[100, 50], [101, 51], [103, 49]]),
        ("Day 1,Day 2\n3,0\n1,1\n2,5\n", [[3, 0], [1, 1], [2, 5]]),
        ("Date,SPX Index,a\n2024-01-01,9.5,1\n2024-01-02,9.75,2\n", [[9.5, 1], [9.75, 2]]),
        ("Bond Index,a\n9.5,1\n9.75,2\n9.25,2\n", [[9.5, 1], [9.75, 2], [9.25, 2]]),
        ("lottery,safe\n0,0.5\n10,0.5\n0,0.5\n", [[0, 0.5], [10, 0.5], [0, 0.5]]),
        ("a\n20\n21\n50\n49\n", [[20], [21], [50], [49]]),
        ("none,ads\n1,0\n0,1\n", [[1, 0], [0, 1]]),
        ("1,0\n0,1\n1,1\n", [[1, 0], [0, 1], [1, 1]]),
        ("tRuE,FALSE\nFalse,true\n", [[1, 0], [0, 1]]),
    ],
)
def test_numbers_are_what_they_say(read, content, expected):
    assert read(content).values.tolist() == expected


@given(arrays(float, (4, 3), elements=st.floats(-1e99, 1e99)), st.sampled_from([",.", ";,", "\t."]))
def test_numbers_make_the_round_trip_exactly(tmp_path_factory, values, marks):
    path = tmp_path_factory.mktemp("trip") / "a.csv"
    pd.DataFrame(values, columns=list("abc")).to_csv(path, sep=marks[0], decimal=marks[1])
    # By chance, a number may look like a code, or a column like a total.
    assert np.array_equal(load_table(path, insist=True).values, values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.125", ""), r"row 3, column 1 \('a'\), is empty"),
        ("title\n\n" + CLEAN.replace("0.75", ""), r"row 6, column 2 \('b'\), is empty"),
        (CLEAN.replace("0.125,1", "0.125"), r"row 3, column 2 \('b'\), is empty"),
        (CLEAN.replace("0.25,0.5", "0.25"), r"row 2, column 2 \('b'\), is empty"),
        (CLEAN.replace("0.125,1", "0.125,1,7"), "row 3, column 3, is '7'"),
        ("a,b\n0,25,0,5\n0,1,0,75\n", "row 2, column 3"),
        (CLEAN.replace("0.5", "NaN"), "row 2, column 2 .* is 'NaN'"),
        (CLEAN.replace("0.5", "1e999"), "row 2, column 2 .* is '(inf|1e999)'"),
        (CLEAN.replace("0.125,1", "#DIV/0!,#DIV/0!"), "row 3, column 1"),
        (CLEAN.replace("0.125,1", "a,b"), "row 3, column 1"),
        ("a,b,c\n0.5,,0.5\n0.5,,0.25\n", r"row 2, column 2 \('b'\), is empty"),
        ("a,b,c\n0.5,3 ms,0.5\n0.5,4 ms,0.25\n", "row 2, column 2"),
        (labelled("c", "12 ms", "9 ms", "14 ms"), "row 2, column 1"),
        (labelled("c", "<0.01", "<0.01", "<0.05"), "row 2, column 1"),
        (labelled("c", "CHF 12.50", "CHF 12.75", "CHF 11.00"), "row 2, column 1"),
        ("a,b,c\n1,2,R$ 3.50\n2,1,R$ 3.25\n", "row 2, column 3"),
        (labelled("day,N Index", "Mo,470", "Tu,460", "We,480"), "column 2 .* may label the rounds"),
        (BARE.replace("0.25", "about 0.25"), "row 1, column 1"),
        (BARE.replace("0.25", ""), "row 1, column 1, is empty"),
        (BARE.replace("0.25,0.5", "0.25"), "row 1, column 2, is empty"),
        (BARE.replace("0.25,0.5", "n/a,n/a"), "row 1, column 1"),
        ("date,a,b\n2024-01-01,,\n2024-01-02,0.5,0.25\n", "row 2, column 2"),
        ("a;b\n0,5;0,25\n0.5;0,75\n", "row 3, column 1 .* decimal mark is a comma"),
        (labelled("name", '"x', "y", "z"), "starting at row 2"),
        (labelled("name", '"x', 'y"', "z"), "row 2, .* opens a quote"),
        (
            "set,a,b\nx,1.5(2),2.5(1)\ny,1.5(1),3.5(1)\nRank,1,2\nWins,2,0\n",
            r"row 2, [^.]*'1.5\(2\)'[^T]*$",
        ),
        ("1ms,2ms\n4ms,2ms\n5ms,2ms\n" + BARE, "row 2, column 1"),
        ("x,y\n1,2\n\n" + labelled("c", 3, 4, 5) * 2, "row 2 .* numbers above the header"),
        ("a,b\n", "no row of numbers"),
        ("", "empty"),
        ("\n,\n", "empty"),
        (b"\x00\x01\x02", "not text"),
    ],
)
def test_a_fault_is_refused_by_row_and_column(read, content, message):
    with pytest.raises(ValueError, match=f"losses in .*csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "option", "expected"),
    [
        ("0,1\n1,1\n1,0\n", "header=true", [[1, 1], [1, 0]]),
        ("0,1\n1,1\n1,0\n", "header=false", [[0, 1], [1, 1], [1, 0]]),
        ("0,1\n0.5,0.25\n", "header=false", [[0, 1], [0.5, 0.25]]),
        ("2019,2020\n" + BARE, "header=true", VALUES),
        ("best,0.1\n" + BARE, "header=1", VALUES),
        ("a,b\nms,ms\n" + BARE, "header=1,start=3", VALUES),
        ("a,b\n-,-\n" + BARE, "start=3", VALUES),
        (labelled("size", 10, 20, 40), "index=true", VALUES),
        (labelled("item", 17, 4, 99), "index=true", VALUES),
        ("t,a\n" + "".join(f"0.{i},2\n" for i in range(9)), "index=true", [[2]] * 9),
        (labelled("round", 1, 2, 3) + "Average loss,0.125,0.75\n", "rows=3", VALUES),
        (labelled("round", 1, 2, 3) + "Mean,0,1\nStd,0,1\nMin,0,1\nMax,0,1\n", "rows=3", VALUES),
        ("k,a\n10,1\n20,0\n40,1\n", "index=false", [[10, 1], [20, 0], [40, 1]]),
        ("day,night\n1,0\n0,1\n1,1\n", "index=false", [[1, 0], [0, 1], [1, 1]]),
        ("a;b\n1.234;2\n1.500;3\n", "decimal=comma", [[1234, 2], [1500, 3]]),
        ("a\tb\n1,234\t2\n1,500\t3\n", "decimal=point", [[1234, 2], [1500, 3]]),
        (labelled("day", "02/01/2024", "01/31/2024", "01/30/2024"), "reverse=true", VALUES[::-1]),
        (labelled("day", "2024-01-03", "2024-01-02", "2024-01-01"), "reverse=false", VALUES),
        (labelled("day", "Mon", "Tue", "Wed") + "Total,0.375,2.25\n", "rows=3", VALUES),
        (CLEAN + BARE * 2 + "1.125,6.75\n", "rows=9", VALUES * 3),
        (CLEAN + "Source: our own\n", "rows=3", VALUES),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, content, option, expected):
    with pytest.raises(ValueError, match=re.escape(f'.csv:{option}"')):
        read(content)
    assert read(content, option).values.tolist() == expected


def test_a_header_of_learning_rates_is_asked_about_and_one_of_terms_is_read(read):
    body = pd.DataFrame(np.random.default_rng(0).random((30, 3))).to_csv(header=False, index=False)
    with pytest.raises(ValueError, match="header=true"):
        read("0.001,0.01,0.1\n" + body)
    assert read("Yields, 2024\n1 Mo,2 Mo,3 Mo\n" + body).names == ("1 Mo", "2 Mo", "3 Mo")


def test_names_in_a_windows_encoding(read):
    content = CLEAN.replace("a,b", "café,thé").encode("cp1252")
    with pytest.warns(UserWarning, match="encoding=windows-1252"):
        assert read(content).values.tolist() == VALUES
    assert read(content, "encoding=windows-1252").names == ("café", "thé")


@pytest.mark.parametrize("option", ["heder=true", "header=0", "decimal=dot", "encoding=nope"])
def test_a_wrong_option_is_refused(read, option):
    with pytest.raises(ValueError, match=option.partition("=")[0]):
        read(CLEAN, option)


def test_stretches_join_with_no_row_lost_and_keep_row_numbers(read, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_CELLS", 256)
    values = np.random.default_rng(0).random((400, 3))
    values[:300] = values[:300].round()
    frame = pd.DataFrame(values, columns=list("abc"), index=[f"é\n{i}" for i in range(400)])
    text = frame.to_csv(sep=";", decimal=",", float_format="%.17g", lineterminator="\r\n")
    assert np.array_equal(read(text).values, values)
    with pytest.raises(ValueError, match="row 402, column 3"):
        read(text + "400;1;;1\r\n")


def test_a_table_past_the_limit_is_refused_from_its_size(read, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_CELLS", 256)
    monkeypatch.setattr(files, "MAX_TABLE_CELLS", 1000)
    with pytest.raises(ValueError, match=r"about [56],\d+ cells, and the limit is 1,000"):
        read(BARE * 1000)


def test_it_says_what_it_read(read, caplog):
    with caplog.at_level(logging.INFO, "bandit_envs"):
        read(labelled("day", "x", "y", "z").replace(",", ";").replace(".", ","))
    (message,) = caplog.messages
    for fact in "3 rows by 2 columns ('a', 'b')", "decimal commas", "left out column 1 ('day')":
        assert fact in message


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%m/%d/%Y 4:00:00 PM",
        "%Y-%m-%d %H:%M UTC",
        '"%a, %b %d, %Y"',
        "%d.%m.%Y",
        "%Y-%m",
        "%m/%Y",
        "%b %Y",
        "%b-%y",
        "%Y%m",
        "%Y",
    ],
)
def test_newest_first_is_never_played_unasked(read, form):
    dates = pd.to_datetime(["2022-12-13", "2023-04-14", "2024-05-15"]).strftime(form)
    assert read(labelled("Date", *dates)).values.tolist() == VALUES
    with pytest.raises(ValueError, match="reverse=true"):
        read(labelled("Date", *dates[::-1]))


@pytest.mark.parametrize("name", ["nyse_o.csv", "djia.csv"])
def test_real_price_relatives(name):
    path = real_table(name)
    assert np.array_equal(load_table(path).values, np.loadtxt(path, delimiter=","))


def test_real_answers_of_language_models():
    table = load_table(real_table("routellm_gsm8k.csv"))
    assert (1 - table.values).sum(axis=0).tolist() == [477, 189]
    assert table.names[1] == "gpt-4-1106-preview"


def test_a_long_table_of_single_digits(tmp_path):
    digits = np.random.default_rng(0).integers(10, size=(3000, 3))
    lines = [",".join(map(str, row)) for row in digits]
    path = tmp_path / "digits.csv"
    path.write_text("\n".join(lines))
    np.testing.assert_array_equal(load_table(path).values, digits)
    # As many digits as cells, but not one in each.
    path.write_text("\n".join([*lines, "12,,3"]))
    with pytest.raises(ValueError, match="row 3001, column 2"):
        load_table(path)


def test_long_comments_and_rows_far_down_keep_the_row_numbers(read):
    text = CLEAN + BARE * 120 + "# a, b, c, d, e\n" + BARE + "# f, g, h, i, j\n"
    assert read(text).values.tolist() == VALUES * 122
    with pytest.raises(ValueError, match=r"row 370, column 3, is '3', but the table has 2 columns"):
        read(text + "1,2,3,4,5\n" + BARE)
