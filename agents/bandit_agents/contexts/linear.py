"""Agents that predict each arm's loss from the features, by ridge regression.

Online ridge regression of each arm's loss on the features, over that arm's own pulls.

Arm i has ``A = ridge I + sum x x'`` and ``theta = A^-1 sum (loss - 1/2) x``, and predicts
``1/2 + theta . x``. Its model is ``A^-1``, with theta as one more row. One-hot features make A
diagonal, so each context then has models of its own, with the one feature 1.

Unlike other state, ``models`` has runs first: each run reads another arm's, and SIMD goes along
its rows. Features that are 0 are skipped.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_agents.arms.rule import Rule
from bandit_agents.arms.stochastic.means import scaled_sigma
from bandit_agents.contexts.agent import ContextAgent, RunsFirst
from bandit_envs.arms.feedback import Seen
from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.checks import MAX_STATE_CELLS, positive, real
from bandit_envs.contexts.game import ContextDescription
from bandit_envs.draws import NORMAL_LIMIT
from bandit_envs.kernels import inline, kernel

MAX_FEATURE = 1e5
"""Past this, times sqrt(ridge), rounding in A^-1 would outweigh what it holds."""


def loss_unit(game: ContextDescription) -> float:
    """Return the share of the loss range that an agent's settings take as a loss of 1.

    Gaussian noise makes that range wide, so there it is the range of the means, or sigma if wider.
    """
    sigma = scaled_sigma(game) or 0.0
    return max(1 - 2 * NORMAL_LIMIT * sigma, sigma)


def ridge_state(name: str, game: ContextDescription, ridge: float) -> dict[str, Any]:
    """A constant 1 joins features that have no constant. With none, the advice stands for them."""
    given = 0 if game.contexts else game.features or game.experts * game.arms
    size = given if given and game.has_constant else given + 1
    models = max(game.contexts, 1) * game.arms
    if models * size * size > MAX_STATE_CELLS // 2:
        raise ValueError(
            f"{name} keeps {size:,} by {size:,} numbers for each of {game.arms:,} arms, and its "
            f"limit is {MAX_STATE_CELLS // 2:,} in all: give it fewer features"
        )
    largest = max(map(abs, game.feature_range))
    if largest > MAX_FEATURE * ridge**0.5:
        raise ValueError(
            f"{name} would lose its precision on features as large as {largest:g}, with "
            f"ridge={ridge:g}: scale them to about [-1, 1]"
        )
    first = np.eye(size + 1, size).ravel() / ridge
    work = {"x": np.zeros(size), "u": np.zeros(size), "places": np.zeros(size, dtype=np.int64)}
    state = {"arms": game.arms, "models": RunsFirst(np.broadcast_to(first, (models, len(first))))}
    return {**work, **state}


@inline
def gather(features: Matrix, advice: Matrix, run: int, x: Vector, places: Indices) -> int:
    """List a run's features that are not 0, with their places, and return their number."""
    given = features if len(features) or len(x) == 1 else advice
    count = 0
    for i in range(len(x)):
        x[count] = given[i, run] if i < len(given) else 1.0
        places[count] = i
        count += x[count] != 0  # A zero is written over by the next, which spares a branch.
    return count


@inline
def prediction(model: Vector, x: Vector, places: Indices, count: int) -> float:
    theta = model[len(x) * len(x) :]
    total = 0.0
    for k in range(count):
        total += theta[np.uint64(places[k])] * x[k]
    return 0.5 + total


@inline
def variance(model: Vector, x: Vector, places: Indices, count: int) -> float:
    """Return ``x' A^-1 x``, from one triangle."""
    total = 0.0
    for k in range(count):
        row = model[places[k] * len(x) :]
        part = 0.5 * row[np.uint64(places[k])] * x[k]
        for j in range(k):
            part += row[np.uint64(places[j])] * x[j]
        total += part * x[k]
    return max(2 * total, 0.0)


@inline
def solve(model: Vector, x: Vector, places: Indices, count: int, u: Vector) -> float:
    """Write ``u = A^-1 x``, and return ``x . u``."""
    size = len(u)
    total = 0.0
    for j in range(size):
        u[j] = 0.0
    for k in range(count):
        row, weight = model[places[k] * size :], x[k]
        for j in range(size):
            u[j] += weight * row[j]
    for k in range(count):
        total += u[np.uint64(places[k])] * x[k]
    return max(total, 0.0)


@kernel
def regress(
    arms: int, models: Stack, x: Vector, u: Vector, places: Indices, seen_context: Indices,
    seen_features: Matrix, seen_advice: Matrix, seen: Seen,
) -> None:  # fmt: skip
    """Add each record to its arm's model, by Sherman and Morrison's formula."""
    size = len(x)
    for k in range(len(seen.run)):
        model = models[seen.run[k], seen_context[k] * arms + seen.arm[k]]
        count = gather(seen_features, seen_advice, k, x, places)
        error = seen.loss[k] - prediction(model, x, places, count)
        scale = 1 / np.sqrt(1 + solve(model, x, places, count, u))
        for j in range(size):
            u[j] *= scale
        for i in range(size + 1):
            row = model[i * size :]
            weight = -u[i] if i < size else error * scale
            if weight:
                for j in range(size):
                    row[j] += weight * u[j]


@kernel
def weigh_by_inverse_gaps(
    gamma: float, models: Stack, x: Vector, places: Indices, context: Indices, features: Matrix,
    advice: Matrix, t: int, p: Matrix,
) -> None:  # fmt: skip
    arms, runs = p.shape
    rate = gamma * np.sqrt(t + 1)
    for run in range(runs):
        own = models[run, context[run] * arms :]
        count = gather(features, advice, run, x, places)
        best = 0
        for i in range(arms):
            p[i, run] = min(max(prediction(own[i], x, places, count), 0.0), 1.0)
            best = i if p[i, run] < p[best, run] else best
        least = p[best, run]
        rest = 1.0
        for i in range(arms):
            p[i, run] = 0.0 if i == best else 1 / (arms + rate * (p[i, run] - least))
            rest -= p[i, run]
        p[best, run] = rest


@dataclass(eq=False)
class SquareCB(ContextAgent):
    """Explores each arm in inverse proportion to how much worse it is predicted to be.

    With predictions y, clipped to [0, 1], each arm but the best has
    ``p = 1 / (K + gamma sqrt(t) (y - min y))``. If mean losses are linear in d features, regret to
    the best mean is of order (K / gamma + gamma K d ln T) sqrt(T). There is no bound for
    adversarial losses. Foster and Rakhlin (2020), "Beyond UCB: Optimal and Efficient Contextual
    Bandits with Regression Oracles".

    Args:
        gamma: The larger it is, the less the agent explores.
        ridge: The penalty on the squared length of each arm's coefficients.

    Example:
        >>> from bandit_agents import compare
        >>> ours, blind = compare("ContextualBandit-v0", [SquareCB(), "exp3"]).summary().regret
        >>> ours < blind / 2
        True
    """

    gamma: float = 10.0
    ridge: float = 1.0
    needs_bounded_losses = False

    def _validate(self) -> None:
        positive("gamma", self.gamma, 1e100)
        positive("ridge", self.ridge)

    def rule(self, game: ContextDescription) -> Rule:
        state = ridge_state(type(self).__name__, game, self.ridge)
        return Rule(weigh_by_inverse_gaps, regress, gamma=self.gamma / loss_unit(game), **state)


@kernel
def play_least_bound(
    alpha: float, epsilon: float, models: Stack, x: Vector, places: Indices, context: Indices,
    features: Matrix, advice: Matrix, p: Matrix,
) -> None:  # fmt: skip
    arms, runs = p.shape
    for run in range(runs):
        own = models[run, context[run] * arms :]
        count = gather(features, advice, run, x, places)
        best, least = 0, np.inf
        for i in range(arms):
            width = np.sqrt(variance(own[i], x, places, count))
            bound = prediction(own[i], x, places, count) - alpha * width
            if bound < least:
                best, least = i, bound
            p[i, run] = epsilon / arms
        p[best, run] += 1 - epsilon


@dataclass(eq=False)
class LinUCB(ContextAgent):
    """Plays the arm whose loss may be least: the prediction less ``alpha sqrt(x' A^-1 x)``.

    Each arm has its own linear model. It is deterministic, so an adversary that reads p_t makes
    its regret linear. Li, Chu, Langford and Schapire (2010), "A Contextual-Bandit Approach to
    Personalized News Article Recommendation".

    Args:
        alpha: The larger it is, the more the agent explores. The default has no proof.
        ridge: The penalty on the squared length of each arm's coefficients.
        epsilon: A share of uniform exploration. With ``alpha=0`` it is linear epsilon-greedy.

    Example:
        >>> round(play(gym.make("ContextualBandit-v0"), LinUCB(), seed=0).regret)
        18
    """

    alpha: float = 1.0
    ridge: float = 1.0
    epsilon: float = 0.0
    needs_bounded_losses = False

    def _validate(self) -> None:
        real("alpha", self.alpha, 0, 1e100)
        real("epsilon", self.epsilon, 0, 1)
        positive("ridge", self.ridge)

    def rule(self, game: ContextDescription) -> Rule:
        state = ridge_state(type(self).__name__, game, self.ridge)
        alpha = self.alpha * loss_unit(game)
        return Rule(play_least_bound, regress, alpha=alpha, epsilon=self.epsilon, **state)
