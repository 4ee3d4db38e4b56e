"""Matrix games: their known values, and what is refused."""

import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from bandit_envs.repeated.matrix import GAMES, MatrixGame

EYE = np.eye(2)


def nash_conv(game, *strategies):
    return MatrixGame(game).nash_conv([np.array(x, float)[:, None] / sum(x) for x in strategies])[0]


@pytest.mark.parametrize(
    ("game", "strategies", "expected"),
    [
        ("matching-pennies", [[1, 1]] * 2, 0),
        ("matching-pennies", [[1, 0]] * 2, 1),
        ("rock-paper-scissors", [[1, 1, 1]] * 2, 0),
        ("biased-rock-paper-scissors", [[1, 10, 5]] * 2, 0),
        ("biased-rock-paper-scissors", [[1, 1, 1]] * 2, 1 / 6),
        ("shapley", [[1, 1, 1]] * 2, 0),
        ("Prisoner's Dilemma", [[0, 1]] * 2, 0),
        ("prisoners_dilemma", [[1, 0]] * 2, 0.8),
        ("pigou", [[13, 2]] * 4, 0),
        ("pigou", [[1, 0], [0, 1], [1, 0], [1, 0]], 0),
        ("pigou", [[1, 0], [0, 1], [0, 1], [1, 0]], 2 * (0.9 - 0.75)),
    ],
)
def test_known_values_of_nash_conv(game, strategies, expected):
    assert nash_conv(game, *strategies) == pytest.approx(expected, abs=1e-12)


def test_paper_beats_rock():
    assert [own[1, 0] for own in GAMES["rock-paper-scissors"].losses] == [0, 1]


def test_each_player_has_a_range_of_its_own():
    assert MatrixGame([EYE / 2, 7 - 9 * EYE]).loss_ranges == [(0, 1), (-2, 7)]
    assert MatrixGame([EYE, EYE], loss_range=(-1, 3)).loss_ranges == [(-1, 3)] * 2


@pytest.mark.parametrize("shape", [(3, 3), (3, 2), (2, 3, 2), (2, 2), (2, 3), (3, 2, 2)])
def test_a_matrix_of_pairs_is_read_as_one_or_asked_about(shape):
    losses = np.random.default_rng(0).random((len(shape), *shape))

    def cells(*profile):
        if len(profile) == len(shape):
            return tuple(own[profile] for own in losses)
        return [cells(*profile, arm) for arm in range(shape[len(profile)])]

    right = MatrixGame(list(losses)).tables
    np.testing.assert_equal(MatrixGame({"cells": cells()}).tables, right)
    if shape[0] != len(shape):
        np.testing.assert_equal(MatrixGame(cells()).tables, right)
    else:
        with pytest.raises(ValueError, match="players or cells"):
            MatrixGame(cells())


def test_lists_that_are_symmetric_only_as_pairs_are_asked_about():
    pairs = [[[2, 2], [9, 1]], [[1, 9], [6, 6]]]
    with pytest.raises(ValueError, match="players or cells"):
        MatrixGame(pairs)
    assert MatrixGame({"players": pairs}).tables[0].tolist() == pairs[0]
    assert MatrixGame([[[2, 9], [1, 6]], [[2, 1], [9, 6]]]).tables[0].tolist() == [[2, 9], [1, 6]]
    env = gym.make("RepeatedGame-v0", game=list(np.array(pairs)))
    assert gym.make(env.spec).unwrapped.game.matrix.tables[0].tolist() == pairs[0]


def test_lists_that_could_be_either_form_are_asked_about(tmp_path):
    lists = [[[1, 5], [4, 2]], [[3, 0], [2, 7]]]
    (tmp_path / "game.json").write_text(json.dumps(lists))
    for game in lists, tmp_path / "game.json":
        with pytest.raises(ValueError, match="players or cells"):
            MatrixGame(game)
    assert MatrixGame({"cells": lists}).tables[0].tolist() == [[1, 4], [3, 2]]
    env = gym.make("RepeatedGame-v0", game=np.array(lists))
    assert gym.make(env.spec).unwrapped.game.matrix.tables[0].tolist() == lists[0]
    same_either_way = [[[0, 1], [1, 0]], [[1, 0], [0, 1]]]
    assert MatrixGame(same_either_way).tables[0].tolist() == same_either_way[0]


def test_files_and_later_edits(tmp_path):
    losses = np.random.default_rng(0).random((2, 3, 4))
    np.save(tmp_path / "game.npy", losses)
    (tmp_path / "game.json").write_text(json.dumps(losses.tolist()))
    game = MatrixGame(losses)
    losses[:] = 0
    for name in "game.npy", "game.json":
        np.testing.assert_equal(MatrixGame(tmp_path / name).tables, game.tables)
    (tmp_path / "game.npy").write_text("no array")
    with pytest.raises(ValueError, match="cannot read the game"):
        MatrixGame(tmp_path / "game.npy")


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ([EYE, [[0, 1], [1]]], r"game\[1\] is ragged"),
        ([np.ones((2, 3)), np.ones((3, 2))], r"\(2, 3\), and game\[1\] has \(3, 2\)"),
        (EYE, r"give \[A, -A\]"),
        ([EYE] * 3, "an axis for each player. It lists 3"),
        ([EYE], "at least 2"),
        (None, "must be a list"),
        ([EYE, [[0, np.nan], [1, 0]]], r"game\[1\]\[0, 1\] is nan"),
        ([EYE, np.full((2, 2), np.inf, np.float32)], "is inf"),
        ([EYE, [["a", "b"], ["c", "d"]]], "must be numbers"),
        ([np.ones((2, 1))] * 2, "arms of seat 1"),
        ([np.broadcast_to(0.0, (1000,) * 4)] * 4, "number of losses"),
        ("shaply", "Did you mean 'shapley'"),
    ],
)
def test_bad_games_are_refused(game, message):
    with pytest.raises(ValueError, match=message):
        MatrixGame(game)


def test_losses_must_fit_the_range_given():
    with pytest.raises(ValueError, match=r"in \[0, 1\], but game\[1\]\[0, 0\] is 2"):
        MatrixGame([EYE, 2 * EYE], loss_range=(0, 1))


def test_importing_the_games_is_enough_and_the_extra_is_named():
    program = """
import sys, gymnasium, bandit_envs
assert "bandit_agents" not in sys.modules
gymnasium.make("RepeatedGame-v0")
sys.modules["pettingzoo"] = None
bandit_envs.parallel_env()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.strip().endswith('pip install "bandit-envs[pettingzoo]"')
