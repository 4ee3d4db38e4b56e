"""``MixedBandit-v0``: the losses of each run come from the game that its seed draws."""

import dataclasses
import functools
import inspect
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.game import ArmsBatch, ArmsDescription, ArmsGame
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector
from bandit_envs.checks import numeric, one_of, unknown, whole
from bandit_envs.core.game import Game
from bandit_envs.core.ledger import PerRun, Score, Scores
from bandit_envs.core.round import Round
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.game_wrapper import is_plain, time_limit
from bandit_envs.envs.interface import Env, game_of
from bandit_envs.envs.single import BanditEnv
from bandit_envs.envs.specs import unshared
from bandit_envs.kernels import Kernel, Step, Steps, bind, kernel
from bandit_envs.registration import bandit_ids, maker_of
from bandit_envs.streams import stream_keys, uniforms


@dataclass(frozen=True)
class MixedScore(Score):
    """``game`` is the place in ``games`` of the one that was played."""

    game: PerRun


@kernel
def _gather(runs: Indices, whole: Matrix, part: Matrix) -> None:
    for i in range(len(part)):
        for place in range(len(runs)):
            part[i, place] = whole[i, runs[place]]


@kernel
def _gather_arms(runs: Indices, whole: Indices, part: Indices) -> None:
    for place in range(len(runs)):
        part[place] = whole[runs[place]]


@kernel
def _scatter(runs: Indices, whole: Matrix, part: Matrix) -> None:
    for i in range(len(part)):
        for place in range(len(runs)):
            whole[i, runs[place]] = part[i, place]


class Mixture(LossSequence):
    """Stands for the games' own sequences and adversaries, which `MixedBatch` plays."""

    def __init__(self, games: Sequence[ArmsGame], weights: Vector) -> None:
        self.games = tuple(games)
        self.weights = weights
        self.arms = games[0].sequence.arms
        lows, highs = zip(*(game.arm_range for game in games), strict=True)
        self.loss_range = min(lows), max(highs)
        self.compiled = all(game.compiled for game in games)
        self.means_move = any(game.sequence.means_move for game in games)
        sigmas = {game.description.sigma for game in games}
        self.gaussian_sigma = sigmas.pop() if len(sigmas) == 1 else None
        by_arm = {game.description.arm_sigmas for game in games}
        self.sigmas = (by_arm.pop() or ()) if len(by_arm) == 1 else ()

    def draw(self, seeds: Keys) -> Indices:
        ends = self.weights.cumsum()
        return (ends / ends[-1]).searchsorted(uniforms(stream_keys(seeds, "game"), 1)[0], "right")


@dataclass(frozen=True, eq=False)
class MixedGame(ArmsGame):
    """Its description is one for every episode, and so tells an agent nothing of the draw."""

    sequence: Mixture
    score_type = MixedScore

    @functools.cached_property
    def description(self) -> ArmsDescription:
        own = super().description
        every = [own, *(game.description for game in self.sequence.games)]
        return dataclasses.replace(
            own,
            oblivious=all(one.oblivious for one in every),
            reads_policy=any(one.reads_policy for one in every),
        )

    @property
    def adversary_reads_policy(self) -> bool:
        games = self.sequence.games
        return super().adversary_reads_policy or any(x.adversary_reads_policy for x in games)

    @functools.cached_property
    def cells(self) -> int:
        return super().cells + max(game.cells for game in self.sequence.games)

    def with_copied_adversaries(self) -> Self:
        games = [game.with_copied_adversaries() for game in self.sequence.games]
        return dataclasses.replace(
            super().with_copied_adversaries(), sequence=Mixture(games, self.sequence.weights)
        )

    def start(self, seeds: Keys) -> "MixedBatch":
        return MixedBatch(self, self.description.new_round(seeds))


class MixedBatch(ArmsBatch):
    """Each game plays its share of the runs in a batch of its own. The ledger is this one's."""

    game: MixedGame

    def __init__(self, game: MixedGame, round: Round) -> None:
        super().__init__(game, round)
        self._drawn = game.sequence.draw(round.seeds)
        games = game.sequence.games
        shares = {i: np.flatnonzero(self._drawn == i) for i in np.unique(self._drawn)}
        self._parts = [(runs, games[i].start(round.seeds[runs])) for i, runs in shares.items()]

    def restart(self, seeds: Keys) -> Self:
        """The shares change, so nothing can stay bound."""
        return type(self)(self.game, self.game.description.new_round(seeds))

    def filling(self) -> Steps:
        steps: Steps = []
        for runs, part in self._parts:
            if part.game.description.reads_policy or part.layers:
                steps.append(_moving(_gather, runs, self.round.policy, part.round.policy))
            steps += [*part.filling(), *part.choosing()]
            steps.append(_moving(_scatter, runs, self.round.losses, part.round.losses))
        return steps

    def observing(self) -> Steps:
        steps = super().observing()
        for runs, part in self._parts:
            if observing := part.observing():
                steps.append(_moving(_gather_arms, runs, self.round.arm, part.round.arm))
                steps.append(_moving(_gather, runs, self.round.losses, part.round.losses))
                steps += observing
        return steps

    def averaging(self, means: Matrix) -> Steps:
        """They are known only if every game's are, whichever these runs have drawn."""
        of_one_run = np.empty((len(means), 1))
        games = self.game.sequence.games
        trials = (game.with_copied_adversaries().start(self.seeds[:1]) for game in games)
        if not (self.game.keeps_means and all(trial.averaging(of_one_run) for trial in trials)):
            return []
        steps: Steps = []
        for runs, part in self._parts:
            own = np.empty((len(means), len(runs)))
            steps += [*part.averaging(own), _moving(_scatter, runs, means, own)]
        return steps

    def scores(self) -> Scores:
        return super().scores() | {"game": self._drawn.copy()}

    def comparators(self) -> Stack:
        if not self.game.description.oblivious:
            return self.no_comparators()
        totals = self.arm_totals()
        best = totals.argmin(axis=0)
        for runs, part in self._parts:
            if (means := part.game.sequence.mean_losses(part.sequence)) is not None:
                best[runs] = means.argmin(axis=0)
        return np.take_along_axis(totals, best[None], axis=0)[None]


def _moving(kernel: Kernel, runs: Indices, whole: np.ndarray, part: np.ndarray) -> Step:
    return bind(kernel, {"runs": runs, "whole": whole, "part": part})


GameEntry = str | Mapping[str, Any]
"""An id, or ``{"id": ..., "set": {...}}``."""
MAX_GAMES = 1000
_GAMES = ("StochasticBandit-v0", "AdversarialBandit-v0", "AdaptiveGreedyAdversary-v0")
_ALIKE = {
    "arms": "set arms= on the mix",
    "horizon": "set horizon= on the mix. To train over a range, give train its horizons",
    "switching_cost": "mix games that have the same",
    "feedback": "wrap the mix, and not one of its games",
}


@Factory
def mixed_bandit(
    *,
    games: Sequence[GameEntry] | None = None,
    weights: ArrayLike | None = None,
    horizon: int | None = None,
    arms: int | None = None,
    actions: str | None = None,
) -> Env:
    """Each episode plays one of several K-armed games, drawn from its seed."""
    if games is None:
        games = _GAMES
        arms = 2 if arms is None else arms
    given = {"horizon": horizon, "arms": arms}
    sizes = {name: size for name, size in given.items() if size is not None}
    entries = _entries(games)
    members = [_member(id, _taken(id, sizes) | settings) for id, settings in entries]
    _require_alike([id for id, _ in entries], members, sizes)
    game = MixedGame(
        Mixture(members, _weights(weights, len(members))),
        members[0].horizon,
        _action_mode(actions, [settings for _, settings in entries], members),
        switching_cost=members[0].switching_cost,
        feedback=members[0].feedback,
    )
    return BanditEnv(game)


def _require_alike(ids: list[str], members: list[ArmsGame], sizes: Mapping[str, int]) -> None:
    for name, advice in _ALIKE.items():
        values = [getattr(member.description, name) for member in members]
        if any(value != sizes.get(name, values[0]) for value in values):
            listed = ", ".join(f"{id} has {x}" for id, x in zip(ids, values, strict=True))
            wanted = f", of {sizes[name]}" if name in sizes else f": {advice}"
            raise ValueError(f"{listed}, but the games of a mix must agree on {name}{wanted}")


def _action_mode(
    actions: str | None, settings: list[dict[str, Any]], members: list[ArmsGame]
) -> str:
    """Return the mode that was asked for; by default "distribution", if it is any game's."""
    asked = {own["actions"] for own in settings if "actions" in own}
    if actions is not None:
        asked.add(actions)
    if len(asked) > 1:
        raise ValueError("the games of a mix have one action mode: set actions= on the mix")
    if asked:
        return asked.pop()
    return "distribution" if any(x.actions == "distribution" for x in members) else "arm"


def shared_among(games: Sequence[GameEntry], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of a mix in which each game has those of ``settings`` that it takes."""
    own = _taken("MixedBandit-v0", settings)
    rest = {name: value for name, value in settings.items() if name not in own}
    entries = [(id, _taken(id, rest) | more) for id, more in _entries(games)]
    known = _arguments("MixedBandit-v0") + [x for id, _ in entries for x in _arguments(id)]
    for name in rest:
        one_of("argument", name, known)
    return own | {"games": [{"id": id, "set": more} if more else id for id, more in entries]}


def _entries(games: Sequence[GameEntry]) -> list[tuple[str, dict[str, Any]]]:
    if not isinstance(games, list | tuple):
        raise ValueError(f"games must be a list, got {reprlib.repr(games)}")
    whole("the number of games", len(games), 1, MAX_GAMES)
    entries = [{"id": game} if isinstance(game, str) else game for game in games]
    for entry in entries:
        if not (
            isinstance(entry, Mapping)
            and isinstance(entry.get("id"), str)
            and isinstance(unshared(entry.get("set", {})), Mapping)
            and set(entry) <= {"id", "set"}
        ):
            raise ValueError(
                'each game must be an id, or {"id": ..., "set": {...}}, '
                f"got {reprlib.repr(entry)}"
            )
    return [(entry["id"], dict(unshared(entry.get("set", {})))) for entry in entries]


def _arguments(id: str) -> list[str]:
    if id not in gym.registry:
        raise ValueError(unknown("id", id, bandit_ids()))
    return list(inspect.signature(maker_of(id)).parameters)


def _taken(id: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in _arguments(id) if name in settings}


def _member(id: str, settings: dict[str, Any]) -> ArmsGame:
    try:
        env = gym.make(id, **settings)
    except (TypeError, ValueError) as error:
        error.add_note(f"in the mix's game {id}")
        raise
    game = game_of(env)
    if not isinstance(game, ArmsGame) or type(game) not in (ArmsGame, MixedGame) or game.delays:
        raise ValueError(f"a mix cannot play {id}, {_why_not(game)}")
    if not is_plain(env) or time_limit(env):
        raise ValueError(f"a mix would skip the wrappers or one-run adversary of {id}")
    return game


def _why_not(game: Game) -> str:
    if not isinstance(game, ArmsGame):
        return "which is not a K-armed game"
    if game.delays:
        return "whose losses are delayed"
    if game.observation_space().shape != (1,):
        return "which shows a context"
    return "which has rules and a score of its own, beyond each arm's loss"


def _weights(weights: ArrayLike | None, games: int) -> np.ndarray:
    given = np.ones(games) if weights is None else numeric("weights", weights)
    if given.shape != (games,) or not ((given >= 0).all() and 0 < given.sum() < np.inf):
        raise ValueError(
            f"weights must be {games} finite numbers, one a game, none negative and not all 0, "
            f"got {reprlib.repr(weights)}"
        )
    return given


mixed_bandit_vector = mixed_bandit.vector
