"""Tables as markets and logs export them: read rightly, or refused with advice that works."""

import bz2
import gzip
import re

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import scipy.io
from gymnasium.envs.registration import EnvSpec

import bandit_envs
from bandit_envs.tables import load_data, load_table, read_cells

RNG = np.random.default_rng(0)
DAYS = pd.bdate_range("2021-01-04", periods=300, name="Date")
GROWTH = np.exp(RNG.normal(0.001, 0.01, (300, 3)).cumsum(axis=0))
PRICES = pd.DataFrame((GROWTH * [20, 55, 130]).round(2), DAYS, list("ABC"))
RETURNS = PRICES.pct_change()[1:]
PERCENT = (100 * RETURNS).round(2)
LOSSES = pd.DataFrame(RNG.random((30, 3)).round(2), pd.RangeIndex(1, 31, name="round"), list("ABC"))
VOLUME = RNG.integers(10**5, 10**6, 300)
PLAYED = RNG.integers(3, size=30)
ASSET = PRICES["A"]
OPEN = ASSET.shift().fillna(20)
BARS = pd.DataFrame(
    {
        "Open": OPEN,
        "High": np.maximum(OPEN, ASSET) + 0.1 * RNG.random(300),
        "Low": np.minimum(OPEN, ASSET) - 0.1 * RNG.random(300),
        "Close": ASSET,
        "Volume": VOLUME,
    }
).round(2)
FIELDS = pd.concat({"Close": PRICES, "Open": PRICES + 0.5}, axis=1, names=["Price", "Ticker"])
LATE = PRICES.assign(B=PRICES["B"][250:])
HOLIDAYS = PRICES.assign(B=PRICES["B"].drop(DAYS[[7, 280]]))
JOINED = PRICES.iloc[np.r_[250:300, :250]]
GERMAN = {"Mar": "März", "May": "Mai", "Oct": "Okt.", "Dec": "Dez."}


def long(frame, *names):
    return frame.stack().dropna().rename(names[2]).rename_axis(names[:2]).reset_index()


def csv(frame, **options):
    return frame.to_csv(index=frame.index.name is not None, **options)


def dated(frame, form):
    return frame.set_axis(frame.index.strftime(form))


def german(frame):
    return re.sub("|".join(GERMAN), lambda month: GERMAN[month[0]], csv(dated(frame, "%d. %b %Y")))


def finnish(frame):
    months = "tammi helmi maalis huhti touko kesä heinä elo syys loka marras joulu"
    days = [f"{x.day}. {months.split()[x.month - 1]}kuuta {x.year}" for x in frame.index]
    return csv(frame.set_axis(pd.Index(days, name="pvm")))


def same(table, frame):
    assert table.names == tuple(frame.columns)
    np.testing.assert_array_equal(table.values, frame.to_numpy(float))


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(text):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return "a.csv"

    return save


def cases(**named):
    return [pytest.param(*case, id=name) for name, case in named.items()]


TIDY = long(PRICES, "date", "ticker", "close")


@pytest.mark.parametrize(
    ("text", "right"),
    cases(
        long=(csv(TIDY), PRICES),
        long_by_ticker=(csv(TIDY.sort_values(["ticker", "date"]).iloc[:, [1, 0, 2]]), PRICES),
        long_newest_first=(csv(TIDY[::-1]), PRICES[list("CBA")]),
        long_with_row_numbers=(TIDY.to_csv(), PRICES),
        long_german=(
            csv(long(dated(PRICES, "%d.%m.%Y"), "Tag", "Aktie", "Kurs"), sep=";", decimal=","),
            PRICES,
        ),
        long_numbered_arms=(
            csv(long(LOSSES.set_axis(range(3), axis=1), "turno", "leva", "perdita")),
            LOSSES.set_axis(list("012"), axis=1),
        ),
        long_by_question=(csv(long(LOSSES.rename("q{}".format), "item", "model", "score")), LOSSES),
        long_in_mixed_case=(csv(TIDY).replace(",B,", ",b,", 1), PRICES),
        long_with_a_seed=(csv(long(LOSSES, "round", "arm", "loss").assign(seed=7)), LOSSES),
        long_with_clocks=(csv(TIDY.assign(at="16:00").iloc[:, [0, 3, 1, 2]]), PRICES),
        three_header_rows=(FIELDS[["Close"]].to_csv(), PRICES),
        compact_dates=(csv(dated(PRICES, "%Y%m%d").rename_axis("日")), PRICES),
        compact_dates_last=(PRICES.assign(dia=DAYS.strftime("%Y%m%d")).to_csv(index=False), PRICES),
        unix_times=(PRICES.assign(ts=DAYS.as_unit("s").astype(int)).to_csv(index=False), PRICES),
        day_first=(csv(dated(PRICES, "%d/%m/%y")), PRICES),
        year_first=(csv(dated(PRICES, "%y-%m-%d")), PRICES),
        unknown_month_names=(finnish(PRICES), PRICES),
        weekdays=(csv(PRICES.assign(wd=DAYS.day_name())), PRICES),
        month_names=(german(PRICES), PRICES),
        questions_of_one_day=(
            csv(LOSSES.rename_axis("question_id").assign(date="2024-01-01")),
            LOSSES,
        ),
        constant_arm=(csv(LOSSES.assign(safe=0.5, never=1)), LOSSES.assign(safe=0.5, never=1)),
        cash=(csv(PRICES.assign(cash=1)), PRICES.assign(cash=1)),
        complements=(
            csv(LOSSES[["A"]].assign(B=(1 - LOSSES["A"]).round(2))),
            LOSSES[["A"]].assign(B=(1 - LOSSES["A"]).round(2)),
        ),
        twins=(csv(LOSSES.assign(B=LOSSES["A"], C=0)), LOSSES.assign(B=LOSSES["A"], C=0)),
    ),
)
def test_a_table_with_one_reading_loads(save, text, right):
    same(load_table(save(text)), right)


def coded(code):
    frame = PERCENT.copy()
    frame.iloc[:12, 2] = code
    return frame


MEAN = LOSSES.mean().round(3)
SUMMED = LOSSES.assign(Σ=LOSSES.sum(axis=1).round(2))


@pytest.mark.parametrize(
    ("text", "cause", "rights"),
    cases(
        joined=(csv(JOINED), "out of order: row 51", [PRICES, JOINED]),
        joined_in_german=(german(JOINED), "out of order", [PRICES, JOINED]),
        joined_in_japanese=(csv(dated(JOINED, "%Y年%m月%d日")), "out of order", [PRICES, JOINED]),
        sorted_as_text=(
            csv(dated(PRICES, "%d/%m/%Y").sort_index()),
            "out of order",
            [PRICES, None],
        ),
        rounds_sorted_as_text=(csv(LOSSES.rename(str).sort_index()), "order", [LOSSES, None]),
        clock_on_top=(
            csv(dated(PRICES, "%m/%d/%Y")[::-1].rename({f"{DAYS[-1]:%m/%d/%Y}": "16:00"})),
            "backwards",
            [PRICES, PRICES[::-1]],
        ),
        repeated_date=(
            csv(PRICES.iloc[np.r_[:260, 259:300]]),
            "repeated .* rows 261 and 262",
            [PRICES.iloc[np.r_[:260, 259:300]]],
        ),
        listed_late=(csv(LATE), "250 rows lack .* 'B'", [PRICES[250:], PRICES[["A", "C"]]]),
        listed_late_in_words=(csv(LATE, na_rep="k.A."), "'B'", [PRICES[250:], PRICES[["A", "C"]]]),
        last_listed_late=(csv(LATE[list("ACB")]), "'B'", [PRICES[list("ACB")][250:], None]),
        late_and_newest_first=(csv(LATE[::-1]), "backwards", [PRICES[250:], PRICES[["A", "C"]]]),
        late_in_three_header_rows=(
            pd.concat({"Close": LATE}, axis=1, names=["Price", "Ticker"]).to_csv(),
            "start=254",
            [PRICES[250:], PRICES[["A", "C"]]],
        ),
        holidays=(csv(HOLIDAYS, na_rep="."), "row 9", [HOLIDAYS.dropna(), PRICES[["A", "C"]]]),
        footnote=(csv(PRICES) + "\nSource: a, b, c, d, e, f, g\n", "row 303", [PRICES]),
        code=(csv(coded(-99.99)), "-99.99", [PERCENT[12:], PERCENT[["A", "B"]], coded(-99.99)]),
        large_code=(csv(coded(9999)), "9999", [PERCENT[12:], PERCENT[["A", "B"]], coded(9999)]),
        total=(csv(SUMMED), "'Σ'.* total", [LOSSES, SUMMED]),
        total_and_mean=(csv(SUMMED.assign(ø=LOSSES.mean(axis=1).round(3))), "mean", [LOSSES, None]),
        seed=(csv(LOSSES.assign(ziarno=42)), "constant 42", [LOSSES, LOSSES.assign(ziarno=42)]),
        seed_of_zero=(csv(LOSSES.assign(seed=0)), "setting", [LOSSES, LOSSES.assign(seed=0)]),
        volume=(csv(PRICES.assign(Umsatz=VOLUME)), "volume", [PRICES, None]),
        mean_row=(
            LOSSES.to_csv(index=False) + ",".join(map(str, MEAN)),
            "row 32 .* mean",
            [LOSSES, pd.concat([LOSSES, MEAN.to_frame().T])],
        ),
        foreign_footer=(csv(PRICES) + "Mediana,20,55,130\n", "row 302", [PRICES, None]),
        total_above_a_footnote=(
            csv(LOSSES) + "Total,1,2,3\nOur own data\n",
            "total",
            [LOSSES, None],
        ),
        several_tables=(
            csv(coded(-99.99)) + "\nEqually weighted\n" + csv(PERCENT),
            "row 302 .* another table",
            [PERCENT[12:]],
        ),
        steps_joined=(
            csv(LOSSES.rename_axis("step").iloc[np.r_[9:30, :9]]),
            "order",
            [LOSSES, None],
        ),
        bars=(csv(BARS), "one asset", []),
        bars_in_polish=(
            csv(BARS.iloc[:, :4].set_axis(["Otw", "Najw", "Najn", "Zamk"], axis=1)),
            "one asset",
            [None],
        ),
        fields_of_assets=(FIELDS.to_csv(), "groups", [PRICES, PRICES + 0.5]),
        assets_of_fields=(
            FIELDS.swaplevel(axis=1).to_csv(),
            "groups",
            [PRICES, PRICES + 0.5],
        ),
        long_with_fields=(
            csv(TIDY.assign(volume=VOLUME.repeat(3))),
            "long table",
            [PRICES, None],
        ),
        long_listed_late=(
            csv(long(LATE, "date", "ticker", "close")),
            "no number for 'B' at '2021-01-04'",
            [PRICES[list("ACB")][250:], PRICES[["A", "C"]]],
        ),
        long_with_a_first_gap=(
            csv(TIDY.assign(close=TIDY["close"][1:]), na_rep="NaN"),
            "row 2, column 3",
            [PRICES[1:], PRICES[["B", "C"]]],
        ),
        long_with_a_footnote=(csv(TIDY) + "Source: us\n", "row 902", [PRICES]),
        log=(csv(LOSSES[[]].assign(arm=PLAYED % 2, reward=LOSSES["A"])), "log of plays", []),
        wide_log=(
            csv(pd.DataFrame(RNG.random((30, 25))).add_prefix("x").assign(item_id=PLAYED, click=1)),
            "log of plays",
            [],
        ),
        scores_with_repeats=(
            csv(
                LOSSES.reset_index(drop=True).assign(net=[*"ab"] * 15, set=np.repeat([*"xyz"], 10))
            ),
            "long table",
            [],
        ),
        words_of_each_round=(csv(LOSSES.assign(regime=["up", "down"] * 15)), "repeat", [LOSSES]),
        finnish_backwards=(finnish(PRICES[::-1]), "backwards", [PRICES, PRICES[::-1]]),
        log_in_polish=(csv(LOSSES[[]].assign(ramię=PLAYED, zysk=LOSSES["A"])), "log of", [None]),
        log_with_names=(csv(LOSSES[["A"]].assign(x=np.take([*"abc"], PLAYED))), "log of", []),
    ),
)
def test_each_piece_of_advice_works_the_first_time(save, text, cause, rights):
    """``rights`` has the table that each piece should give, or ``None`` where any will do."""
    with pytest.raises(ValueError, match=cause) as refusal:
        load_table(save(text))
    advice = re.findall(r'write "(.*?)"', str(refusal.value))
    for source, right in zip(advice, rights, strict=True):
        table = load_table(source)
        if right is not None:
            same(table, right)


@pytest.mark.parametrize(
    ("frame", "right"),
    [(LATE, PRICES[250:]), (JOINED, PRICES), (FIELDS, PRICES), (SUMMED, LOSSES)],
)
def test_the_advice_for_a_frame_is_a_call(frame, right):
    with pytest.raises(ValueError) as refusal:
        load_table(frame)
    call = re.search(r"write (bandit_envs.*?\))(\. |$)", str(refusal.value))[1]
    same(eval(call, {"bandit_envs": bandit_envs, "frame": frame}), right)


@pytest.mark.parametrize("frame", [TIDY, TIDY.set_index(["date", "ticker"])])
def test_a_long_frame_is_pivoted_in_the_spec_too(frame):
    same(load_table(frame), PRICES)
    spec = EnvSpec.from_json(gym.make("AdversarialBandit-v0", gains=frame).spec.to_json())
    same(load_table(spec.kwargs["gains"]), PRICES)


def test_a_pair_that_comes_twice_in_a_long_table_is_refused(save):
    with pytest.raises(ValueError, match="'B' is repeated at '2021-01-05'"):
        load_table(save(csv(pd.concat([TIDY, TIDY[4:5]]))))


def test_sorting_does_not_guess_whether_the_day_comes_first(save):
    name = save("date,a,b\n01/03/2024,3,0\n02/01/2024,1,0\n01/02/2024,2,0\n")
    with pytest.raises(ValueError, match="needs a clear form"):
        load_table(name, sort=True)


@pytest.mark.parametrize("typed", ["C,A", "c, a", "[C,A]", "['C','A']", "#4,#2", "C,A,rows=300"])
@pytest.mark.parametrize("frame", [LATE, long(LATE, "date", "ticker", "close")])
def test_columns_picks_the_arms(save, frame, typed):
    if frame is LATE or not re.search("#|rows", typed):
        same(load_table(f"{save(csv(frame))}:columns={typed}"), PRICES[["C", "A"]])


def test_a_column_that_is_not_there_is_named(save):
    with pytest.raises(ValueError, match=r"unknown column 'AA'\. Did you mean 'A'"):
        load_table(save(csv(PRICES)), columns=["AA", "B"])


def test_advice_for_a_wide_table_names_the_few_columns_to_leave_out(save):
    frame = pd.DataFrame(RNG.random((20, 40))).add_prefix("arm, no. ")
    name = save(csv(frame.assign(**{"all, summed": frame.sum(axis=1)})))
    with pytest.raises(ValueError, match="columns=-#41") as refusal:
        load_table(name)
    same(load_table(re.search(r'write "(.*?)"', str(refusal.value))[1]), frame)


@pytest.mark.parametrize(
    ("name", "pack"), [("a.csv.gz", gzip.compress), ("a.CSV.BZ2", bz2.compress)]
)
def test_compressed_text(tmp_path, name, pack):
    packed = pack(csv(PRICES, sep=";", decimal=",").encode("utf-16"))
    (tmp_path / name).write_bytes(packed)
    same(load_table(tmp_path / name), PRICES)
    (tmp_path / name).write_bytes(packed[:-200])
    with pytest.raises(ValueError, match=name):
        load_table(tmp_path / name)


def test_a_mat_file(tmp_path):
    scipy.io.savemat(tmp_path / "one.mat", {"data": GROWTH, "days": 300, "about": "a market"})
    np.testing.assert_array_equal(load_table(tmp_path / "one.mat").values, GROWTH)
    scipy.io.savemat(tmp_path / "two.mat", {"x": GROWTH, "y": 2 * GROWTH})
    with pytest.raises(ValueError, match=r"two\.mat:sheet=y"):
        load_table(tmp_path / "two.mat")
    np.testing.assert_array_equal(load_table(tmp_path / "two.mat", sheet="y").values, 2 * GROWTH)


def relatives_in(**market):
    return gym.make("Portfolio-v0", **market).unwrapped.game.sequence.schedule.table


@pytest.mark.parametrize(
    ("argument", "frame", "cause", "piece"),
    [
        ("relatives", PRICES, "looks like prices", 0),
        ("relatives", PRICES / PRICES.iloc[0], "looks like prices", 0),
        ("prices", 1 + RETURNS, "looks like relatives", 0),
        ("prices", RETURNS, "add 1", 0),
        ("relatives", RETURNS, "add 1", 0),
        ("prices", 100 * RETURNS, "add 1", -1),
    ],
)
def test_prices_relatives_and_returns_are_told_apart(save, argument, frame, cause, piece):
    with pytest.raises(ValueError, match=cause) as refusal:
        relatives_in(**{argument: save(csv(frame))})
    advice = re.findall(r'write (\w+)="(.*?)"', str(refusal.value))
    np.testing.assert_allclose(relatives_in(**dict([advice[piece]])), 1 + RETURNS, rtol=1e-12)


def test_a_user_may_insist_on_a_market(save):
    for source in f"{save(csv(PRICES))}:insist=true", load_table(PRICES.to_numpy(), insist=True):
        np.testing.assert_array_equal(relatives_in(relatives=source), PRICES)
    with pytest.raises(ValueError, match=r"load_table\(table, insist=True\)"):
        relatives_in(relatives=PRICES.to_numpy())


@pytest.mark.parametrize(
    "relatives",
    [
        [[1, 2], [1, 0.5]] * 20,
        [[1.01, 0.99]] * 50 + [[0.99, 1.01]] * 50,
        [[1.1, 1.05], [1.12, 1.04]],
    ],
)
def test_made_up_relatives_are_played(relatives):
    np.testing.assert_array_equal(relatives_in(relatives=relatives), relatives)


@pytest.mark.parametrize("frame", [SUMMED, BARS, JOINED, LOSSES.assign(bias=7, y=PLAYED)])
def test_features_need_not_look_like_arms(save, frame):
    same(load_data(save(csv(frame))), frame)
    env = gym.make("BanditConvex-v0", cost="absolute", data=frame)
    same(load_data(env.spec.kwargs["data"]), frame)


def test_data_drops_no_column_of_classes_in_silence(save):
    with pytest.raises(ValueError, match="classes, such as 'M', 'F'") as refusal:
        load_data(save(csv(LOSSES.assign(sex=[*"MF"] * 15))))
    same(load_data(re.search(r'write "(.*?)"', str(refusal.value))[1]), LOSSES)


@pytest.mark.parametrize("name", ["$HOME", "it's", '5"', "100%", "a!b", "a=b", "a\\b", "-x", "`a`"])
@pytest.mark.parametrize("is_long", [False, True])
def test_advice_has_nothing_that_a_shell_would_change(save, name, is_long):
    frame = HOLIDAYS.rename(columns={"B": name})
    with pytest.raises(ValueError) as refusal:
        load_table(save(csv(long(frame, "date", "ticker", "close") if is_long else frame)))
    advice = re.findall(r'write "(.*?)"', str(refusal.value))[-1]
    assert re.fullmatch(r"[-\w.:=,#]+", advice)
    same(load_table(advice), PRICES[["A", "C"]])


def test_cells_are_read_with_no_regard_to_arms(save):
    cells = read_cells(save("Incomes\n\nage;hours;class\n39;40,5;<=50K\n\n52;45;>50K\n"))
    assert cells["class"].to_dict() == {4: "<=50K", 6: ">50K"}
    assert load_data(cells[["age", "hours"]]).values.tolist() == [[39, 40.5], [52, 45]]


def test_a_log_of_users_and_items_is_called_one():
    rng = np.random.default_rng(0)
    sizes = {"user_id": 50, "item_id": 9, "response": 2}
    with pytest.raises(ValueError, match=r"log of plays.*'item_id'"):
        load_table({name: rng.integers(size, size=300) for name, size in sizes.items()})


def test_a_long_table_tells_which_columns_it_played_and_left_out(caplog):
    runs = {"task": [*"ppqq"], "solver": [*"abab"], "loss": [1.5, 2, 3, 4], "host": [*"wxyz"]}
    with caplog.at_level("INFO", "bandit_envs"):
        load_table(runs)
    assert "a long table of column 3 ('loss'), with a round for each of column 1" in caplog.text
    assert caplog.messages[0].endswith("left out column 4 ('host')")


def test_a_range_picks_columns_or_leaves_them_out():
    frame = pd.DataFrame(np.random.default_rng(0).random((9, 5)), columns=[*"abcde"])
    assert load_table(frame, columns="#2-#4").names == ("b", "c", "d")
    assert load_table(frame, columns="-#2-#4").names == ("a", "e")
    with pytest.raises(ValueError, match="unknown column '#2-#6'"):
        load_table(frame, columns="#2-#6")
