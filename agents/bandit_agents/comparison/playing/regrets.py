"""What `compare` measures on request: more regrets, and each arm's pulls."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from bandit_agents.core.agent import Agent
from bandit_agents.core.family import REGRETS, Regret, Replay, family_of
from bandit_envs.arms.game import ArmsBatch, ArmsGame
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.trackers import count_pulls
from bandit_envs.arrays import Matrix, Vector, sum_rows
from bandit_envs.checks import unknown, whole
from bandit_envs.core.game import Batch, Game
from bandit_envs.core.layers import State
from bandit_envs.envs.game_wrapper import GameWrapper
from bandit_envs.envs.interface import Env
from bandit_envs.kernels import zeros
from bandit_envs.streams import as_seeds

PULLS = "pulls"
BEST_PULLS = "best_pulls"
_MOST_ARMS_COUNTED = 1000
# A curve of pseudo-regret against an adversary keeps a number for each arm, checkpoint and run.
_MOST_CANDIDATES = 128


def parse_regrets(names: Iterable[str], game: Game) -> list[Regret]:
    """Return the regrets that need work of their own, or refuse one that has no meaning here."""
    regrets = []
    for name in dict.fromkeys(names):
        if not isinstance(name, str):
            raise TypeError(
                f"regrets takes names, got {name!r}. Choices: {', '.join(REGRETS)}. For a regret "
                "of your own, work it out from what record returns"
            )
        kind, _, argument = name.strip().lower().replace("_", "-").partition(":")
        if (f"{kind}:S" if kind == "switching" or argument else kind) not in REGRETS:
            raise ValueError(unknown("regret", name, REGRETS))
        if kind == "pseudo":
            if np.isnan(game.trial_batch().comparators()).any():
                raise ValueError(
                    "pseudo-regret has no estimate here: the adversary draws an instance for each "
                    "run, or its best fixed action in expectation is unknown"
                )
            regrets.append(Regret("pseudo_regret"))
        elif kind != "realized":
            regrets.append(family_of(game.description).regret(kind, argument, game))
    return regrets


def count_of_pulls(game: Game) -> list[Regret]:
    """Return how to count each arm's pulls and, where the gaps are constant, the best arm's."""
    if not isinstance(game, ArmsGame):
        raise ValueError("pulls are counted in K-armed games, and this is not one")
    arms = whole("arms, to count pulls,", game.description.width, 1, _MOST_ARMS_COUNTED)
    tracker = Layer(observe=count_pulls, pulls=zeros(arms))
    counts = [Regret(PULLS, lambda batch, state, _: state["pulls"], tracker)]
    if not game.keeps_means or game.sequence.gaps(game.sequence.start(as_seeds([0]))) is None:
        return counts
    return [*counts, Regret(BEST_PULLS, _best_pulls, Layer(observe=count_pulls, pulls=zeros(arms)))]


def _best_pulls(batch: Batch, state: State, replay: Replay) -> Vector:
    assert isinstance(batch, ArmsBatch)
    is_best = batch.game.sequence.gaps(batch.sequence) == 0
    return sum_rows(np.where(is_best, state["pulls"], 0.0))


def measure(regrets: list[Regret], batch: Batch, replay: Replay) -> dict[str, Vector]:
    """Return the columns of the runs so far. A measure with a row for each arm gives several."""
    columns: dict[str, Vector] = {}
    for regret in regrets:
        if regret.measure:
            state = next((x for layer, x in batch.layers if layer is regret.tracker), {})
            values = np.array(regret.measure(batch, state, replay))
            if values.ndim == 1:
                columns[regret.column] = values
            else:
                columns |= {f"{regret.column}_{i}": row for i, row in enumerate(values)}
            columns |= {name: state[name].copy() for name in regret.beside}
    return columns


def measure_alone(regrets: list[Regret], batch: Batch) -> dict[str, Vector]:
    """`measure`, where no other run can be played."""

    def refuse(agent: Agent) -> Vector:
        raise ValueError("policy regret against an adversary takes other runs: ask compare for it")

    if any(regret.column == "pseudo_regret" for regret in regrets):
        raise ValueError("pseudo-regret has a meaning only as a mean over runs: ask compare for it")
    return measure(regrets, batch, refuse)


def read_curves(regrets: list[Regret], batch: Batch, replay: Replay) -> dict[str, Matrix]:
    """Return each further curve's point, ``[candidate, run]``, as `Piece.more_curves` holds it."""
    asked = {regret.column for regret in regrets}
    points = measure([x for x in regrets if x.column != PULLS], batch, replay)
    if "expected_regret" in asked:
        points["expected_regret"] = batch.scores()["expected_regret"]
    if PULLS in asked:
        points["loss"] = batch.scores()["loss"]
    if "pseudo_regret" in asked:
        totals = batch.comparators()
        if totals[..., 0].size <= _MOST_CANDIDATES:
            points["pseudo_regret"] = batch.scores()["loss"] - totals
    return {name: x.reshape(-1, len(batch.seeds)) for name, x in points.items()}


class Tracking(GameWrapper[Game]):
    """Lays the regrets' trackers over a game."""

    def __init__(self, env: Env, regrets: list[Regret]) -> None:
        super().__init__(env)
        self._trackers = tuple(regret.tracker for regret in regrets if regret.tracker)

    def change(self, game: Game) -> Game:
        return dataclasses.replace(game, layers=game.layers + self._trackers)
