import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from bandit_agents import compare
from bandit_agents.theory import minimax_regret, worst_case_regret
from bandit_agents.theory.best_response import worst_case_adversary
from helpers import assert_mean

VALUES = {"oblivious": [0.5, 0.5, 0.75, 0.825], "adaptive": [0.5, 0.75, 0.9, 1.097561]}


@pytest.mark.parametrize("adversary", VALUES)
def test_known_values(adversary):
    found = [minimax_regret(horizon, adversary=adversary) for horizon in range(1, 5)]
    assert found == pytest.approx(VALUES[adversary], abs=1e-6)
    assert type(found[0]) is float


@pytest.mark.parametrize("adversary", VALUES)
def test_three_arms_equal_the_matrix_game(adversary):
    moves = list(itertools.product((0, 1), repeat=3))
    replies = (
        itertools.product(moves, repeat=3)
        if adversary == "adaptive"
        else zip(*[moves] * 3, strict=True)
    )
    tables = list(itertools.product(moves, replies))
    plans = list(itertools.product(range(3), repeat=3))  # An arm, and the next after each loss.

    def regret(first, second, plan):
        later = second[plan[0]]
        return first[plan[0]] + later[plan[1 + first[plan[0]]]] - min(np.add(first, later))

    rows = np.unique([[*(regret(*table, plan) for plan in plans), -1] for table in tables], axis=0)
    value = linprog([0] * 27 + [1], rows, np.zeros(len(rows)), [[1] * 27 + [0]], [1]).fun
    assert minimax_regret(2, 3, adversary) == pytest.approx(value)


@pytest.mark.parametrize(("horizon", "arms"), [(1, 2), (4, 2), (6, 2), (4, 3), (3, 4)])
def test_the_best_response_to_minimax_gets_the_value(horizon, arms):
    assert worst_case_regret("minimax", horizon, arms) == pytest.approx(
        minimax_regret(horizon, arms)
    )


def test_minimax_plays_its_best_response_in_compare():
    kwargs = {"adversary": worst_case_adversary("minimax", 4)}
    results = compare("SavedAdversary-v0", "minimax", env_kwargs=kwargs, runs=40_000)
    assert_mean(results.runs["regret"], 1.097561)


def test_the_oblivious_strategy_holds_on_every_table():
    from bandit_agents.arms.adversarial.minimax import _solve

    p = np.reshape(_solve(4, 2, False)[1], (-1, 2))

    def paid(table, node=0):
        if not len(table):
            return 0
        later = [paid(table[1:], 4 * node + 1 + 2 * arm + table[0, arm]) for arm in (0, 1)]
        return p[node] @ (table[0] + later)

    tables = np.reshape(list(itertools.product((0, 1), repeat=8)), (-1, 4, 2))
    assert max(paid(x) - x.sum(axis=0).min() for x in tables) == pytest.approx(0.825)
    assert worst_case_regret("minimax:adversary=oblivious", 4) > 1.097561


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((9,), "up to horizon=8"),
        ((10**9, 2, "oblivious"), "up to horizon"),
        ((0,), "horizon"),
        ((2, 1000), "arms"),
        ((2, 2, "adaptiv"), "Did you mean 'adaptive'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        minimax_regret(*arguments)


def test_the_agent_refuses_a_long_game():
    with pytest.raises(ValueError, match="up to horizon=8"):
        compare("AdaptiveEXP3Adversary-v0", "minimax")
