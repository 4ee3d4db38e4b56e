"""A convex game: a sequence of costs on a domain, the layers over it, and what the agent sees."""

import functools
from dataclasses import dataclass

from bandit_envs.arrays import Keys
from bandit_envs.checks import MAX_LOSS, real, whole
from bandit_envs.convex.batch import ConvexBatch
from bandit_envs.convex.costs.base import CostSequence
from bandit_envs.convex.description import ConvexDescription
from bandit_envs.convex.domains.base import MAX_DENSE_DIM, ClosedFormDomain, Domain
from bandit_envs.convex.layers import ConvexLayer
from bandit_envs.convex.painter import ConvexPainter
from bandit_envs.core.game import Game
from bandit_envs.core.round import nearest_zero
from bandit_envs.draws import NORMAL_LIMIT
from bandit_envs.streams import as_seeds

MAX_HISTORY_CELLS = 10**8


@dataclass(frozen=True, eq=False)
class ConvexGame(Game):
    """Wrappers make a new game from the one beneath them, with ``dataclasses.replace``.

    Attributes:
        noise: The standard deviation of the observation noise. Regret is on the noiseless cost.
        layers: Innermost first.
        feedback: ``"bandit"``, ``"two-point"`` or ``"gradient"``.
    """

    sequence: CostSequence
    horizon: int
    noise: float = 0.0
    layers: tuple[ConvexLayer, ...] = ()
    feedback: str = "bandit"

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise", real("noise", self.noise, 0, MAX_LOSS))
        if self.closed_form:
            return
        why = "where the best point in hindsight has no closed form,"
        whole(f"dim, {why}", self.domain.dim, 1, MAX_DENSE_DIM)
        schedule = self.sequence.schedule
        entries = self.horizon if self.steered else schedule.entries(self.horizon)
        most = MAX_HISTORY_CELLS // max(schedule.width, 1)
        whole(f"the number of different costs (the horizon), {why}", entries, 1, most)

    @property
    def domain(self) -> Domain:
        return self.sequence.domain

    @functools.cached_property
    def steered(self) -> bool:
        """Whether an adversary sets the costs."""
        return any(layer.sets_losses for layer in self.layers)

    @functools.cached_property
    def varies(self) -> bool:
        """Whether the terms of the cost change from round to round."""
        return self.steered or self.sequence.schedule.fill_kernel is not None

    @functools.cached_property
    def closed_form(self) -> bool:
        """Whether a formula gives the best point in hindsight."""
        sequence = self.sequence
        if sequence.summed or self.varies or not sequence.compiled:
            return sequence.summed
        terms = sequence.schedule.start(as_seeds([0]))["terms"]
        return sequence.best_of_mean(terms) is not None

    @property
    def logged_terms(self) -> int:
        """An adversary's choices cannot be drawn again, so they are kept unless sums will do."""
        return self.sequence.schedule.width * (self.steered and not self.sequence.summed)

    @functools.cached_property
    def offset(self) -> float:
        """What the ledger takes off every cost."""
        return nearest_zero(self.description.cost_range)

    @property
    def curve_points(self) -> int:  # type: ignore[override]
        needs_lp = self.sequence.constants.smoothness == 0
        cheap = self.closed_form and (isinstance(self.domain, ClosedFormDomain) or not needs_lp)
        return Game.curve_points if cheap else 10

    @functools.cached_property
    def description(self) -> ConvexDescription:
        constants, margin = self.sequence.constants, NORMAL_LIMIT * self.noise
        low, high = float(constants.low), float(constants.high)
        high += (low == high) * max(1.0, abs(high))  # A space needs some width.
        return ConvexDescription(
            horizon=self.horizon,
            loss_range=(low - margin, high + margin),
            actions="point",
            feedback=self.feedback,
            oblivious=not self.steered,
            reads_policy=any(layer.reads_policy for layer in self.layers),
            domain=self.domain,
            cost_range=(low, high),
            lipschitz=constants.lipschitz,
            convexity=constants.convexity,
            smoothness=constants.smoothness,
            noise=self.noise,
        )

    @property
    def compiled(self) -> bool:
        return self.sequence.compiled and self.domain.compiled and super().compiled

    def start(self, seeds: Keys) -> ConvexBatch:
        return ConvexBatch(self, self.description.new_round(seeds))

    def painter(self) -> ConvexPainter:
        return ConvexPainter(self)
