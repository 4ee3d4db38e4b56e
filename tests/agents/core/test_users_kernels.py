"""A slip in a user's kernel is an error: never a number, and never a dead interpreter."""

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import ArmsAgent, compare
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import softmax
from bandit_envs.arms.adaptive import CompiledAdversary
from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.kernels import inline, kernel, zeros

IID = "StochasticBandit-v0"


@kernel
def policy(slips: Vector, sums: Matrix, t: int, p: Matrix, spare: Vector) -> None:
    softmax(sums, 0.1, 0.0, p, spare)
    if t == slips[0]:
        p[0, 0] = np.nan


@inline
def second(numbers):
    return numbers[1]


@kernel
def update(slips: Vector, sums: Matrix, t: int, p: Matrix, arm: Indices, loss: Vector) -> None:
    if t == second(slips):
        raise ValueError("my own message")
    for run in range(len(arm)):
        sums[arm[run], run] += loss[run] / p[arm[run], run]


class Compiled(ArmsAgent):
    """``slips`` are the rounds in which it gives NaN, and in which it raises."""

    def __init__(self, slips=(-1, -1), missing_rows=0):
        self.slips, self.missing_rows = slips, missing_rows

    def rule(self, game):
        sums = zeros(game.arms - self.missing_rows)
        return Rule(policy, update, slips=np.array(self.slips, float), sums=sums)


def test_kernels_with_no_slip_are_exp3():
    mine, ours = compare(IID, [Compiled(), "exp3:eta=0.1"]).summary().loss
    assert mine == ours


@pytest.mark.parametrize(
    ("agent", "error", "message"),
    [
        (Compiled((-1, 500)), ValueError, "my own message\nin the kernel update, round 500"),
        (Compiled((700, -1)), ValueError, "kernel policy must give a p_t .* round 700"),
        (Compiled((-1,)), IndexError, "out of bounds\nin the kernel update, round 0"),
        (Compiled(missing_rows=1), IndexError, "a row an arm"),
    ],
)
def test_a_slip_is_an_error(agent, error, message):
    with pytest.raises(error, match=message):
        compare(IID, [agent], runs=64)


@kernel
def overshoot(p: Matrix, losses: Matrix) -> None:
    losses[1, 0] = 4 * p[1, 0]


@kernel
def peek(arm: Indices, losses: Matrix) -> None:
    losses[arm[0], 0] = 1


@pytest.mark.parametrize(
    ("choose", "message"),
    [(overshoot, "overshoot gave 2.0 for arm 1 in round 0"), (peek, "unknown argument 'arm'")],
)
def test_an_adversarys_kernel_keeps_to_the_range_and_never_sees_the_arm(choose, message):
    env = CompiledAdversary(gym.make(IID, arms=2))
    env.adopt(Layer(choose))
    with pytest.raises((ValueError, TypeError), match=message):
        compare(env, ["uniform"])
