"""A K-armed game: a loss sequence, the layers over it, and how the agent acts."""

import functools
from dataclasses import dataclass

from bandit_envs.arms.batch import ArmsBatch
from bandit_envs.arms.delays import Delays
from bandit_envs.arms.description import ArmsDescription
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.painter import ArmsPainter
from bandit_envs.arms.recorded import Blank
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arrays import Keys
from bandit_envs.checks import MAX_HORIZON, one_of, whole
from bandit_envs.core.game import Game
from bandit_envs.core.round import nearest_zero


@dataclass(frozen=True, eq=False)
class ArmsGame(Game):
    """Wrappers make a new game from the one beneath them, with ``dataclasses.replace``.

    Attributes:
        layers: Innermost first.
        layer_range: The range of the losses that the layers set, if not the sequence's.
        switching_cost: What the agent, and no fixed arm, pays for each change of arm.
        feedback: ``"bandit"``, or ``"full"`` to show every arm's loss as ``info["losses"]``.
        delays: How long each loss takes to be seen.
    """

    sequence: LossSequence
    horizon: int
    actions: str = "arm"
    layers: tuple[Layer, ...] = ()
    layer_range: tuple[float, float] | None = None
    switching_cost: float = 0.0
    feedback: str = "bandit"
    delays: Delays | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "horizon", whole("horizon", self.horizon, 1, MAX_HORIZON))
        one_of("action mode", self.actions, ["arm", "distribution"])
        if self.is_delayed and self.feedback == "full":
            raise ValueError("full information would show each loss early: it cannot be delayed")

    @property
    def is_delayed(self) -> bool:
        """Whether any loss may arrive late."""
        return self.delays is not None and self.delays.mean > 0

    @property
    def arm_range(self) -> tuple[float, float]:
        """The range of an arm's loss, before any switching cost."""
        return self.layer_range or self.sequence.loss_range

    @functools.cached_property
    def offset(self) -> float:
        """What the ledger takes off every loss."""
        return nearest_zero(self.arm_range)

    @property
    def keeps_means(self) -> bool:
        """Whether no adversary does more to the sequence than corrupt it."""
        return all(layer.keeps_gaps or not layer.sets_losses for layer in self.layers)

    @functools.cached_property
    def description(self) -> ArmsDescription:
        low, high = self.arm_range
        return ArmsDescription(
            arms=self.sequence.arms,
            arm_names=self.sequence.names,
            horizon=self.horizon,
            loss_range=(low, high + self.switching_cost),
            actions=self.actions,
            feedback="delayed" if self.is_delayed else self.feedback,
            oblivious=not any(layer.sets_losses for layer in self.layers),
            reads_policy=any(layer.reads_policy for layer in self.layers),
            switching_cost=self.switching_cost,
            sigma=self.sequence.gaussian_sigma if self.keeps_means else None,
            delay=self.delays.described(self.horizon) if self.delays else None,
        )

    @property
    def compiled(self) -> bool:
        return self.sequence.compiled and super().compiled

    @property
    def ignores_seed(self) -> bool:
        is_blank = type(self.sequence) is Blank
        return is_blank and not any(x.sets_losses and x.may_draw for x in self.layers)

    def start(self, seeds: Keys) -> ArmsBatch:
        return ArmsBatch(self, self.description.new_round(seeds))

    def painter(self) -> ArmsPainter:
        return ArmsPainter(self)
