"""Exp2: exponential weights over vectors, which share one estimate of the round's vector."""

import math
from dataclasses import dataclass

import numpy as np

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.bounds import GUARANTEES, Guarantee
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import softmax
from bandit_agents.linear.design import DESIGNS, Design, design_of
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.checks import one_of, positive, real, whole
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import inline, kernel, zeros
from bandit_envs.linear.game import LinearDescription

MAX_COLUMNS = 300
LEAST_GAMMA = 1e-8
"""V is at least gamma times the design's, and with less its inverse would be lost to rounding."""


@kernel
def mix_with_design(
    eta: float, gamma: float, weights: Vector, estimates: Matrix, p: Matrix, spare: Vector
) -> None:
    arms, runs = p.shape
    softmax(estimates, eta, 0.0, p, spare)
    for arm in range(arms):
        explored = gamma * weights[arm]
        for run in range(runs):
            p[arm, run] = multiply_add(1 - gamma, p[arm, run], explored)


@inline
def _second_moments(vectors: Matrix, p: Matrix, moments: Stack) -> None:
    """Write the lower triangle of ``V = sum of p(a) a a'``."""
    arms, runs = p.shape
    for i in range(len(moments)):
        for j in range(i + 1):
            for run in range(runs):
                moments[i, j, run] = 0.0
        for arm in range(arms):
            if not vectors[arm, i]:
                continue
            for j in range(i + 1):
                product = vectors[arm, i] * vectors[arm, j]
                if product:
                    for run in range(runs):
                        moments[i, j, run] = multiply_add(product, p[arm, run], moments[i, j, run])


@inline
def _solve(matrix: Stack, x: Matrix, spare: Vector) -> None:
    """Replace x by ``matrix^-1 x``, by elimination in the lower triangle of a positive matrix."""
    dim, runs = x.shape
    ratio = spare
    for k in range(dim):
        for run in range(runs):
            matrix[k, k, run] = 1 / matrix[k, k, run]
        for i in range(k + 1, dim):
            for run in range(runs):
                ratio[run] = matrix[i, k, run] * matrix[k, k, run]
                x[i, run] -= ratio[run] * x[k, run]
            for j in range(k + 1, i + 1):
                for run in range(runs):
                    matrix[i, j, run] -= ratio[run] * matrix[j, k, run]
    for k in range(dim - 1, -1, -1):
        for i in range(k + 1, dim):
            for run in range(runs):
                x[k, run] -= matrix[i, k, run] * x[i, run]
        for run in range(runs):
            x[k, run] *= matrix[k, k, run]


@kernel
def add_least_squares_estimate(
    stretch: float, shift: float, vectors: Matrix, moments: Stack, direction: Matrix,
    estimates: Matrix, p: Matrix, arm: Indices, loss: Vector, spare: Vector,
) -> None:  # fmt: skip
    """Add to each arm's estimate its product with ``V^-1 a Y``, for Y = stretch loss + shift."""
    dim, runs = direction.shape
    for i in range(dim):
        for run in range(runs):
            direction[i, run] = vectors[np.uint64(arm[run]), i] * (stretch * loss[run] + shift)
    _second_moments(vectors, p, moments)
    _solve(moments, direction, spare)
    for other in range(len(estimates)):
        for i in range(dim):
            weight = vectors[other, i]
            if not weight:
                continue
            for run in range(runs):
                estimates[other, run] = multiply_add(
                    weight, direction[i, run], estimates[other, run]
                )


@dataclass(eq=False)
class Exp2(ArmsAgent):
    """Exponential weights for linear bandits, whose regret grows with d and not with K.

    It plays ``p = (1 - gamma) softmax(-eta L) + gamma pi``, for a design pi. On seeing the loss Y
    of the vector a, it estimates the round's vector as ``V^-1 a Y``, for ``V = sum of p(a) a a'``,
    and adds to L each vector's product with that. Let the vectors span d dimensions, and let g be
    the greatest ``a' V^-1 a`` under pi. With losses of size at most 1, fixed in advance, expected
    regret is at most 2 sqrt((2 g + d) T ln K), which the optimal design makes 2 sqrt(3 d T ln K).
    Bubeck, Cesa-Bianchi and Kakade (2012), "Towards minimax policies for online linear optimization
    with bandit feedback".

    Args:
        eta: The learning rate; by default sqrt(ln K / ((2 g + d) T)), and at most 1 / g.
        gamma: The share of exploration; by default g eta, and at most 1.
        design: ``"optimal"``, which has g = d; or ``"uniform"``, as in ComBand.

    Example:
        >>> round(play(gym.make("LinearBandit-v0"), Exp2(), seed=0).regret)
        520
    """

    eta: float | None = None
    gamma: float | None = None
    design: str = "optimal"

    takes_delays = False

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)
        if self.gamma is not None:
            real("gamma", self.gamma, LEAST_GAMMA, 1)
        one_of("design", self.design, DESIGNS)

    def design_for(self, game: ArmsDescription) -> Design:
        """Return the design that it explores ``game`` with, or refuse one that has no vectors."""
        name = type(self).__name__
        if not isinstance(game, LinearDescription):
            raise ValueError(f"{name} needs arms that are vectors, as in LinearBandit-v0")
        whole(f"the length of the vectors, for {name},", game.vectors.shape[1], 1, MAX_COLUMNS)
        return design_of(game.table, self.design)

    def rule(self, game: ArmsDescription) -> Rule:
        design = self.design_for(game)
        g = design.g
        dim = design.vectors.shape[1]
        tuned = math.sqrt(math.log(game.arms) / ((2 * g + dim) * game.horizon))
        eta = self.eta or min(tuned, 1 / g)
        low, high = game.loss_range
        origin, size = _units(game, design)
        return Rule(
            mix_with_design,
            add_least_squares_estimate,
            eta=eta,
            gamma=self.gamma or min(max(g * eta, LEAST_GAMMA), 1.0),
            stretch=(high - low) / size,
            shift=(low - origin) / size,
            weights=design.weights,
            vectors=design.vectors,
            estimates=zeros(game.arms),
            moments=zeros(dim, dim),
            direction=zeros(dim),
        )


def _units(game: ArmsDescription, design: Design) -> tuple[float, float]:
    """Return the origin and the size that make ``Y = (loss - origin) / size`` at most 1 in size.

    A loss less a constant is still linear only if the vectors span the constants.
    """
    low, high = game.loss_range
    return (low, high - low) if design.spans_constant else (0.0, max(-low, high))


def _guarantee(agent: Exp2, game: ArmsDescription) -> Guarantee:
    """An adversary sets each arm's loss apart, which need not be linear."""
    if not (isinstance(game, LinearDescription) and game.oblivious):
        return Guarantee()
    design = agent.design_for(game)
    values = agent.rule(game).values
    eta, gamma = values["eta"], values["gamma"]
    if eta * design.g > gamma * (1 + 1e-12):
        return Guarantee()
    dim = design.vectors.shape[1]
    bound = math.log(game.arms) / eta + (2 * gamma + eta * dim) * game.horizon
    return Guarantee(bound / values["stretch"])


GUARANTEES[Exp2] = _guarantee
