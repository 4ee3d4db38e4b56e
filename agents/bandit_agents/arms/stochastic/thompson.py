"""Thompson sampling with Beta or Gaussian posteriors."""

import math
from dataclasses import dataclass

import numpy as np

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.stochastic.least_draw import (
    chances_of_least,
    prepare_beta,
    prepare_gaussian,
    work_space,
)
from bandit_agents.arms.stochastic.means import (
    means_state,
    means_update,
    play_least,
    scaled_sigma,
    unseen_index,
)
from bandit_agents.arms.weights import place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Indices, Keys, Matrix, Vector, Word
from bandit_envs.draws import normal_pair, normal_pairs, normals
from bandit_envs.elementary import log, log_each
from bandit_envs.kernels import inline, kernel, zeros
from bandit_envs.streams import uniform

_DRAWS_AN_ARM = 3


@inline
def _cube(shape: float, normal: float) -> float:
    root = max(1 + normal / math.sqrt(9 * (shape - 1 / 3)), 1e-50)
    return root * root * root


@inline
def _gamma(shape: float, normal: float, cube: float, log_cube: float, log_uniform: float) -> float:
    """One proposal of Marsaglia and Tsang (2000) for a shape >= 1, or -1 if it does not stand."""
    centre = shape - 1 / 3
    stands = log_uniform < normal * normal / 2 + centre * (1 - cube + log_cube)
    return centre * cube if stands else -1.0


@inline
def _try_gamma(shape: float, normal: float, key: Word, counter: int) -> float:
    cube = _cube(shape, normal)
    return _gamma(shape, normal, cube, log(cube), log(1 - uniform(key, counter)))


@inline
def _try_gammas(counts: Vector, keys: Keys, counter: int, work: Matrix, drawn: Vector) -> None:
    """`_try_gamma` for each run's normal in ``drawn``, in short loops, which are quicker."""
    cubes = work[0]
    log_cubes = work[1]
    log_uniforms = work[2]
    for run in range(len(drawn)):
        cubes[run] = 1 - uniform(keys[run], counter)
    log_each(cubes, log_uniforms)
    for run in range(len(drawn)):
        cubes[run] = _cube(1 + counts[run], drawn[run])
    log_each(cubes, log_cubes)
    for run in range(len(drawn)):
        shape = 1 + counts[run]
        drawn[run] = _gamma(shape, drawn[run], cubes[run], log_cubes[run], log_uniforms[run])


@inline
def _odds(top: float, bottom: float) -> float:
    odds = top / bottom
    return odds if (top > 0) & (bottom > 0) else -1.0


@inline
def _try_odds(key: Word, counter: int, ones: float, noughts: float) -> float:
    """Return x / (1 - x) for a draw x from Beta(1 + ones, 1 + noughts), or -1 to try again."""
    first, second = normal_pair(key, counter)
    top = _try_gamma(1 + ones, first, key, counter + 1)
    return _odds(top, _try_gamma(1 + noughts, second, key, counter + 2))


@kernel
def draw(
    high: Matrix, low: Matrix, least: Vector, work: Matrix, keys: Keys, t: int, arm: Indices,
    spare: Vector,
) -> None:  # fmt: skip
    """``high`` and ``low`` count each arm's losses of 1 and of 0."""
    arms, runs = high.shape
    odds = spare
    for run in range(runs):
        least[run] = np.inf
    for i in range(arms):
        ones = high[i]
        noughts = low[i]
        counter = (t * arms + i) * _DRAWS_AN_ARM
        normal_pairs(keys, counter, odds, work[3])
        _try_gammas(ones, keys, counter + 1, work, odds)
        _try_gammas(noughts, keys, counter + 2, work, work[3])
        for run in range(runs):
            odds[run] = _odds(odds[run], work[3, run])
        for run in range(runs):
            key = keys[run]
            while odds[run] < 0:
                key += np.uint64(1)
                odds[run] = _try_odds(key, counter, ones[run], noughts[run])
        for run in range(runs):
            arm[run] = i if odds[run] < least[run] else arm[run]
            least[run] = min(least[run], odds[run])


@kernel
def policy(high: Matrix, low: Matrix, nodes: Matrix, records: Matrix, p: Matrix) -> None:
    for run in range(p.shape[1]):
        stop = 1.0
        for i in range(len(p)):
            stop = min(stop, prepare_beta(records[i], 1 + high[i, run], 1 + low[i, run]))
        chances_of_least(False, stop, run, nodes, records, p)


@kernel
def update(high: Matrix, low: Matrix, keys: Keys, seen: Seen) -> None:
    for i in range(len(seen.run)):
        arm, run = place(seen, i)
        is_low = uniform(keys[run], -2 - seen.round[i]) >= seen.loss[i]
        high[arm, run] += not is_low
        low[arm, run] += is_low


@kernel
def draw_gaussian(
    sigma: float, pulls: Matrix, means: Matrix, widths: Matrix, noise: Matrix, keys: Keys, t: int,
    arm: Indices, spare: Vector,
) -> None:  # fmt: skip
    arms, runs = means.shape
    least = spare
    normals(keys, t, False, noise, spare)
    for run in range(runs):
        least[run] = np.inf
    for i in range(arms):
        unseen = unseen_index(i, arms, t)
        for run in range(runs):
            drawn = means[i, run] + sigma * widths[i, run] * noise[i, run]
            drawn = drawn if pulls[i, run] > 0 else unseen
            arm[run] = i if drawn < least[run] else arm[run]
            least[run] = min(least[run], drawn)


@kernel
def gaussian_policy(
    sigma: float, pulls: Matrix, means: Matrix, widths: Matrix, chosen: Vector, nodes: Matrix,
    records: Matrix, t: int, p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    play_least(means, pulls, chosen, t, p, spare)  # It stands in the runs that have an unseen arm.
    for run in range(p.shape[1]):
        fewest = np.inf
        least = np.inf
        stop = np.inf
        for i in range(len(p)):
            fewest = min(fewest, pulls[i, run])
            least = min(least, means[i, run])
        if fewest > 0:
            for i in range(len(p)):
                lag = (means[i, run] - least) / sigma
                stop = min(stop, prepare_gaussian(records[i], lag, widths[i, run]))
            chances_of_least(True, stop, run, nodes, records, p)


@dataclass(eq=False)
class Thompson(ArmsAgent):
    """Plays each arm with its posterior probability of being best. It is for iid losses.

    It draws from each arm's Beta(1 + ones, 1 + zeros) and plays the least; a loss between 0 and 1
    counts as a coin flip with that mean. Regret is of order ln T on iid losses, and can be linear
    on others. p_t is an integral, computed only when read, and good to 1e-8 up to a million pulls
    of an arm. Agrawal and Goyal (2012), "Analysis of Thompson Sampling for the Multi-armed Bandit
    Problem".

    With Gaussian noise its prior is flat: it plays each arm once, and then draws from
    N(mean, sigma^2 / pulls).

    Example:
        >>> round(play(gym.make("StochasticBandit-v0"), Thompson(), seed=0).regret)
        58
    """

    needs_bounded_losses = False

    def rule(self, game: ArmsDescription) -> Rule:
        state = work_space(game.arms)
        each = zeros(game.arms)
        if sigma := scaled_sigma(game):
            state |= means_state(game) | {"noise": each, "chosen": zeros()}
            state["sigma"] = sigma
            return Rule(
                gaussian_policy, means_update, draw=draw_gaussian, costly_policy=True, **state
            )
        state |= {"high": each, "low": each, "least": zeros(), "work": zeros(4)}
        return Rule(policy, update, draw=draw, costly_policy=True, **state)
