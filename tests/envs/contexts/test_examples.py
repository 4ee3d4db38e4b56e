"""Features, labels and losses as people publish them."""

import logging
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_envs.convex import Absolute
from bandit_envs.envs.interface import game_of
from bandit_envs.tables import load_table

RNG = np.random.default_rng(0)
ROWS = 60
X = pd.DataFrame(RNG.random((ROWS, 2)).round(3), columns=["a", "b"])
Y = pd.Series(RNG.choice(["u", "v"], ROWS), name="y")
LOSSES = pd.DataFrame(RNG.random((ROWS, 3)).round(3), columns=[*"pqr"])
SHUFFLED = RNG.permutation(ROWS)


def game(**settings):
    """Return the game, which its spec must make again."""
    env = gym.make("ContextualBandit-v0", **settings)
    first, again = game_of(env), game_of(gym.make(env.spec))
    for part in "features", "advice":
        np.testing.assert_equal(*(getattr(getattr(x, part), "values", 0) for x in (first, again)))
    np.testing.assert_equal(first.sequence.expected(ROWS), again.sequence.expected(ROWS))
    return first


def check(got, features=X, labels=Y):
    np.testing.assert_array_equal(got.features.values, features)
    assert [got.sequence.names[code] for code in got.sequence.labels] == list(labels)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(frame, name="a.csv", above="", below="", **options):
        text = above + frame.to_csv(index=False, **options) + below
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return save


def advice(refusal):
    return re.findall(r'write "(.*?)"', str(refusal.value))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("above", ["", "|1x3 Made up in 2024\n"])
@pytest.mark.parametrize("columns", [["y", "root", "cap"], ["y", "doors", "root", "a"]])
def test_words_are_classes_and_so_is_a_gap_among_them(save, header, above, columns):
    frame = X.assign(y=Y, root=["?", "c", "r", ""] * 15, cap=["x", "b"] * 30)
    frame["doors"] = np.repeat(["2", "3", "5more"], 20)
    features = frame[columns[1:]].replace("", "?")
    right = np.hstack([pd.get_dummies(features[name]) for name in columns[1:3]])
    name = save(frame[columns], above=above, header=header)
    got = game(features=name, labels=0)
    check(got, np.c_[right, X.a] if "a" in columns else right)


def test_a_word_that_comes_late_makes_classes_and_a_late_number_makes_gaps(save):
    frame = pd.DataFrame({"size": np.repeat(["1", "2", "more"], 300), "y": ["u", "v"] * 450})
    check(game(features=save(frame), labels="y"), pd.get_dummies(frame["size"]), frame.y)
    frame["size"] = np.repeat(["?", "2", "3"], 300)
    got = game(features=f"{save(frame, 'b.csv')}:gaps=skip", labels="y")
    check(got, np.repeat([[2], [3]], 300, axis=0), frame.y[300:])


@pytest.mark.parametrize("labels", ["y", Y.to_numpy()])
def test_skipped_rows_take_their_labels_with_them(save, labels):
    frame = X.assign(k=["p", "q"] * 30).astype(object)
    frame.iloc[[0, 1, 30], :2] = "?"
    name = save(frame.assign(y=Y) if isinstance(labels, str) else frame)
    with pytest.raises(ValueError, match=r"row 2, column 1 \('a'\), is '\?'") as refusal:
        game(features=name, labels=labels)
    right = X.assign(p=[1, 0] * 30, q=[0, 1] * 30).drop([0, 1, 30])
    check(game(features=advice(refusal)[0], labels=labels), right, Y[right.index])


def test_a_file_and_its_frame_give_one_game_and_one_line(save, caplog):
    frame = X.assign(id=SHUFFLED + 500, tame=X.a > 0.5, coat=["red", "grey"] * 30, y=Y)
    for source in frame, save(frame):
        caplog.clear()
        with caplog.at_level(logging.INFO, "bandit_envs"):
            env = gym.make("ContextualBandit-v0", features=source, labels="y")
        check(game_of(env), np.c_[X, frame.tame, pd.get_dummies(frame.coat)])
        (line,) = caplog.messages
        for fact in "60 rows by 5 columns", "one-hot column 5", "left out column 3 ('id')":
            assert fact in line


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("ID", 7 * SHUFFLED),
        ("PassengerId", 1001 + SHUFFLED),
        ("Sample code number", 1001 + SHUFFLED),
        ("whatever", np.arange(ROWS)),
        ("name", [f"N{row}_X" for row in range(ROWS)]),
        ("when", pd.date_range("2024-01-01", periods=ROWS)),
    ],
)
def test_an_id_is_no_feature(save, name, cells):
    frame = pd.concat([pd.Series(cells, name=name), X, Y], axis=1)
    for source in frame, save(frame):
        check(game(features=source, labels="y"))


@pytest.mark.parametrize(
    ("cells", "header", "labels"),
    [
        (RNG.integers(10**6, 10**7, ROWS), False, 1),
        (1001 + SHUFFLED, ["Kunde", "y", "a", "b"], "y"),
        (RNG.integers(5, size=ROWS), ["shop_id", "y", "a", "b"], "y"),
    ],
)
def test_what_may_be_an_id_is_asked_about(save, cells, header, labels):
    name = save(pd.concat([pd.Series(cells), Y, X], axis=1), header=header)
    with pytest.raises(ValueError, match="may be an identifier") as refusal:
        game(features=name, labels=labels)
    without, played = advice(refusal)
    check(game(features=without, labels=labels))
    check(game(features=played, labels=labels), np.c_[cells, X])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("year", 1950 + np.arange(ROWS)),
        ("paid", RNG.integers(10**6, size=ROWS)),
        ("has_id", Y == "u"),
    ],
)
def test_whole_numbers_that_measure_are_features(name, cells):
    frame = pd.concat([pd.Series(1 * cells, name=name), X], axis=1)
    check(game(features=frame, labels=Y), frame)


@pytest.mark.parametrize(
    "twins", [("Cat", "cat"), ("cafe\N{COMBINING ACUTE ACCENT}", "café"), (">50K", ">50K.")]
)
def test_labels_spelled_in_two_ways_are_refused_unless_the_user_insists(save, twins):
    labels = [*twins, "dog"] * 20
    with pytest.raises(ValueError, match=f"{twins[0]}.* and .*{twins[1]}") as refusal:
        game(features=save(X.assign(y=labels)), labels="y")
    check(game(features=advice(refusal)[0], labels="y"), labels=labels)
    with pytest.raises(ValueError, match="write insist=True"):
        game(features=X, labels=labels)
    check(game(features=X, labels=labels, insist=True), labels=labels)


@pytest.mark.parametrize(
    "labels", [[[1, 2], [1]], [{1, 2}, {1}], ["[1, 2]", "[1]"], ["a|b", "a"], ["1,2", "1", "2"]]
)
@pytest.mark.parametrize("kind", [list, pd.Series])
def test_lists_of_labels_are_refused_with_the_way_to_give_them(labels, kind):
    with pytest.raises(ValueError, match="give losses= in place of labels="):
        game(features=X, labels=kind((labels * ROWS)[:ROWS]))


@pytest.mark.parametrize(
    "labels",
    [
        ["+", "-"],
        ["none", "soft"],
        ["good", "very good", "bad", "very bad"],
        ["(0, 1]", "(1, 2]"],
        ["Salem, OR", "Salem, MA", "Bend, OR"],
    ],
)
def test_odd_labels_that_are_sound(save, labels):
    labels = (labels * ROWS)[:ROWS]
    check(game(features=save(X.assign(y=labels)), labels="y"), labels=labels)


@pytest.mark.parametrize("labels", [["u", "v", "?"], ["u", "v", "-"], [0, 1, -999], [0, 1, "none"]])
def test_a_missing_label_is_refused(labels):
    with pytest.raises(ValueError, match="label is missing in row 3"):
        game(features=X, labels=labels * 20)


@pytest.mark.parametrize("header", [True, False])
def test_the_count_of_rows_tells_whether_a_first_label_of_0_is_a_header(save, header):
    labels = pd.Series([0, 1] * 30)
    check(game(features=X, labels=save(labels, header=header)), labels=labels.astype(str))


@pytest.mark.parametrize(
    ("below", "message"), [("Source: ours\n", "row 62 has a single cell"), ("y,p,q\n", "header")]
)
def test_a_note_or_a_second_header_is_no_example(save, below, message):
    with pytest.raises(ValueError, match=message):
        game(
            features=save(pd.DataFrame({"y": Y, "p": Y + "1", "q": Y + "2"}), below=below), labels=0
        )


def test_letters_that_cannot_be_decoded_do_not_merge_classes(tmp_path):
    labels = ["pêche", "pèche"] * 30
    X.assign(y=labels).to_csv(tmp_path / "a.csv", encoding="cp1252")
    with pytest.raises(ValueError, match="not UTF-8") as refusal:
        game(features=tmp_path / "a.csv", labels="y")
    check(game(features=advice(refusal)[0], labels="y"), labels=labels)


def test_a_position_with_two_meanings_is_refused_with_names_that_work(save):
    name = save(X.assign(y=Y, z=Y + "2")) + ":columns=-a"
    with pytest.raises(ValueError, match="a name or a position") as refusal:
        game(features=name, labels=2)
    places = re.findall(r'labels="(.*?)"', str(refusal.value))
    names = [game(features=name, labels=place).sequence.names for place in places]
    assert names == [("u", "v"), ("u2", "v2")]


def test_pandas_objects_are_paired_by_their_index():
    check(game(features=X, labels=Y[SHUFFLED]))
    check(game(features={"a": X.a, "b": X.b[SHUFFLED]}, labels=Y))
    for experts in Y[SHUFFLED].to_frame(), [Y[SHUFFLED]]:
        advised = game(features=X.to_numpy(), labels=Y, experts=experts).advice
        np.testing.assert_array_equal(advised.values, pd.get_dummies(Y))
    got = game(features=X.loc[SHUFFLED], losses=LOSSES)
    np.testing.assert_array_equal(
        np.c_[got.features.values, got.sequence.expected(ROWS)], X.join(LOSSES)
    )
    np.testing.assert_array_equal(Absolute(X, LOSSES.p[SHUFFLED]).labels, LOSSES.p)


@pytest.mark.parametrize("index", [np.arange(ROWS) + 1, np.arange(ROWS) // 2])
def test_indexes_that_do_not_match_are_refused(index):
    with pytest.raises(ValueError, match=r"paired by their index.*as an array"):
        game(features=X, labels=Y.set_axis(index))


def test_tables_are_paired_by_a_column_of_ids_or_dates(save):
    ids, days = 7 + np.arange(ROWS), pd.date_range("2024-01-01", periods=ROWS)
    labels = save(pd.DataFrame({"ID": ids, "y": Y}).loc[SHUFFLED], "y.csv")
    check(game(features=save(X.assign(id=ids)), labels=labels))
    features, losses = (frame.assign(date=days)[::-1] for frame in (X, LOSSES))
    got = game(features=save(features, "x.csv"), losses=save(losses, "l.csv") + ":reverse=true")
    np.testing.assert_array_equal(got.features.values, X)


def test_scale_standardizes_each_feature():
    features = np.c_[X * [1e200, 1] + [0, 1e6], np.full(ROWS, 0.1)]
    scaled = game(features=features, labels=Y, scale=True).features.values
    np.testing.assert_allclose(
        scaled, np.c_[(X - X.mean()) / X.std(ddof=0), np.zeros(ROWS)], atol=1e-8
    )


HAS_LABEL = pd.DataFrame(RNG.integers(2, size=(ROWS, 4)), columns=["sea", "sky", "hill", "town"])


def arff(frame, name="a.arff", relation="scenes"):
    kinds = {x: "{0,1}" if frame[x].dtype.kind == "i" else "real" for x in frame}
    top = "".join(f"@attribute {x} {kind}\n" for x, kind in kinds.items())
    rows = frame.to_csv(index=False, header=False, lineterminator="\n")
    Path(name).write_text(f"@relation {relation}\n{top}@data\n{rows}", encoding="utf-8")
    return name


@pytest.mark.parametrize("labels_first", [False, True])
@pytest.mark.parametrize("is_arff", [False, True])
def test_other_labels_are_refused_as_features_and_each_advice_works(save, is_arff, labels_first):
    has = HAS_LABEL if is_arff else HAS_LABEL.set_axis([f"Class{n}" for n in "1234"], axis=1)
    frame = has.join(X) if labels_first else X.join(has)
    name, label = arff(frame) if is_arff else save(frame), has.columns[1]
    with pytest.raises(ValueError, match="multi-label") as refusal:
        game(features=name, labels=label)
    (insisted,) = advice(refusal)
    assert game(features=insisted, labels=label).features.values.shape[1] >= 5
    others = ",".join(f"-{x}" for x in has if x != label)
    check(game(features=f"{name}:columns={others}", labels=label), labels=has[label].astype(str))
    every = game(features=name, gains=f"{name}:columns={'#1-#4' if labels_first else '#3-#6'}")
    np.testing.assert_array_equal(every.features.values, X)
    np.testing.assert_array_equal(every.sequence.expected(ROWS), 1 - has)


@pytest.mark.parametrize(("frame", "count"), [(HAS_LABEL.join(X), 4), (X.join(HAS_LABEL), -4)])
def test_labels_that_meka_marks_are_no_features(save, frame, count):
    name = arff(frame, relation=f"'scenes: -C {count}'")
    check(game(features=name, labels="sky"), labels=HAS_LABEL.sky.astype(str))
    with pytest.raises(ValueError, match="has the labels in"):
        game(features=name, labels="a")
    moved = arff(frame, "b.arff", f"'scenes: -C {-count}-weka.filters.Reorder'")
    with pytest.raises(ValueError, match="multi-label"):
        game(features=moved, labels="sky")


def test_features_of_zeros_and_ones_beside_one_label_are_played(save):
    frame = X.join(HAS_LABEL)
    numbered = frame.set_axis([f"V{n}" for n in range(6)], axis=1).assign(id=SHUFFLED)
    for name, label in (save(frame), "town"), (save(numbered, "b.csv"), "V5"):
        check(game(features=name, labels=label), frame.iloc[:, :5], frame.town.astype(str))
    got = game(features=arff(frame.rename(columns={"town": "class"})), labels=-1)
    assert got.features.values.shape == (ROWS, 2 + 3 * 2)


def test_answers_that_are_picked_from_the_file_of_features_are_no_features(save):
    name = save(X.join(LOSSES))
    got = game(features=name, losses=f"{name}:columns=p,q,r")
    np.testing.assert_array_equal(got.features.values, X)
    named = game(features=f"{name}:columns=a,p", losses=f"{name}:columns=p,q")
    assert named.features.names == ("a", "p")
    lagged = game(features=f"{name}:rows={ROWS - 1}", losses=f"{name}:start=3,columns=p,q")
    np.testing.assert_array_equal(lagged.features.values, X.join(LOSSES)[:-1])
    name = save(X.assign(y=Y), "b.csv")
    check(game(features=name, labels=f"{name}:columns=y"))


@pytest.mark.parametrize("shuffle", [False, True])
def test_gains_are_played_as_the_top_of_their_range_less_each(shuffle):
    env = gym.make(
        "ContextualBandit-v0", features=X, gains=5 * LOSSES, loss_range=(0, 5), shuffle=shuffle
    )
    obs, _ = env.reset(seed=0)
    for _ in range(5):
        row = (obs[1:] == X).all(axis=1).idxmax()
        obs, *_ = env.step(1)
        assert obs[0] == pytest.approx(5 - 5 * LOSSES.q[row])


def test_to_insist_leaves_a_loaded_table_paired_by_its_index():
    got = game(features=X.loc[SHUFFLED], losses=load_table(LOSSES), insist=True)
    np.testing.assert_array_equal(got.features.values, X)


@pytest.mark.parametrize("joint", [";", "|"])
def test_another_separator_within_cells_parts_no_columns(save, joint):
    drugs = [f"p{joint}q", "p", f"p{joint}q{joint}r"] * 20
    got = game(features=save(X.assign(**{f"drugs{joint} any": drugs, "y": Y})), labels="y")
    check(got, np.c_[X, pd.get_dummies(drugs)])
