"""A match: one agent against one game, and how its runs are played."""

import dataclasses
import functools
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bandit_agents.comparison.pieces import PIECE_RUNS, Piece, split_runs
from bandit_agents.comparison.playing.regrets import (
    Tracking,
    count_of_pulls,
    measure,
    parse_regrets,
    read_curves,
)
from bandit_agents.comparison.statistics.estimates import TRAINING_SEED
from bandit_agents.core.agent import Agent, has_users_code, is_compiled, plays_batches
from bandit_agents.core.episode import exit_as_error, rounds
from bandit_agents.core.family import Regret, check_privacy, family_of
from bandit_agents.core.games import make_env
from bandit_agents.core.names import as_typed, make_agent
from bandit_agents.core.player import Player, Tick
from bandit_agents.core.protocols import AgentLike, EnvLike, OneRunAgent
from bandit_envs.arrays import Keys, Vector
from bandit_envs.checks import copied
from bandit_envs.core.game import Batch, Game, final_scores
from bandit_envs.envs.game_wrapper import is_plain, rounds_allowed
from bandit_envs.envs.interface import Env, describe, game_of
from bandit_envs.envs.observations import tapped
from bandit_envs.envs.single import single_env
from bandit_envs.kernels import PicklesWithoutCaches
from bandit_envs.registration import bandit_ids
from bandit_envs.streams import as_seeds, run_seeds

_SCORES = ("loss", "best_loss", "regret", "expected_regret", "game")
_STEPS_BETWEEN_TICKS = 500
# Pseudo-regret against an adversary keeps every arm's total in every run.
_MOST_COMPARATORS = 5 * 10**7
_BATCH_CELLS = 4 * 10**6


@dataclass(frozen=True)
class Setup:
    """A match's agent and environment, as they are made for some of its runs."""

    agent: OneRunAgent
    env: Env
    game: Game
    regrets: list[Regret]

    def start(self, seeds: Keys) -> tuple[Player, Batch]:
        """Begin a batch, in a match that is `Match.batched`."""
        assert isinstance(self.agent, Agent)
        batch = self.game.start(seeds)
        return self.agent.start(batch.round), batch


@dataclass(eq=False)
class Match(PicklesWithoutCaches):
    """An environment and an agent, each as `compare` takes them, with their labels.

    It pickles as it was given, and builds its game again in a worker.

    Attributes:
        most_runs: How many of its runs will be in memory at once.
        tags: As in `Piece`.
        pulls, log_time: As in `compare`.
        more_columns: Returns further columns of results from a batch that has ended.
    """

    env_label: str
    agent_label: str
    env: EnvLike
    agent: AgentLike
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    regrets: tuple[str, ...] = ()
    seed: int = 0
    most_runs: int = 4 * PIECE_RUNS
    tags: dict[str, Any] = field(default_factory=dict)
    pulls: bool = False
    log_time: bool = False
    more_columns: Callable[[Batch], dict[str, np.ndarray]] | None = None
    is_verified = False
    """Whether its runs have been found to replay."""
    is_private = False
    """Whether its agent has been found to keep its draws from the adversary."""

    @functools.cached_property
    def setup(self) -> Setup:
        return self._new_setup()

    @property
    def game(self) -> Game:
        return self.setup.game

    @functools.cached_property
    def is_plain(self) -> bool:
        return is_plain(self.setup.env)

    @property
    def batched(self) -> bool:
        """Whether runs are played together. If not, each is stepped through its own environment."""
        return self.is_plain and plays_batches(self.setup.agent)

    @property
    def compiled(self) -> bool:
        """Whether whole runs stay in compiled code."""
        return self.is_plain and self.game.compiled and is_compiled(self.setup.agent)

    @functools.cached_property
    def has_users_game(self) -> bool:
        is_id = isinstance(self.env, str) and self.env.rpartition(":")[2] in bandit_ids()
        return not (is_id and self.is_plain and self.game.compiled)

    @property
    def has_users_code(self) -> bool:
        return self.has_users_game or has_users_code(self.setup.agent)

    @functools.cached_property
    def rounds(self) -> int:
        """The most rounds that a run plays."""
        return rounds_allowed(self.setup.env)

    @functools.cached_property
    def checkpoints(self) -> np.ndarray:
        """The rounds at which curves are read."""
        points = self.game.curve_points
        even = np.unique((self.rounds * np.arange(1, points + 1) + points - 1) // points)
        if not self.log_time:
            return even
        return np.union1d(even, np.geomspace(1, self.rounds, points).round().astype(np.int64))

    @functools.cached_property
    def bound(self) -> float:
        """The proved bound on mean regret at the horizon, or NaN where no theorem applies."""
        game = self.game.description
        applies = self.is_plain and self.rounds == game.horizon
        bound = family_of(game).bound(self.setup.agent, game) if applies else None
        return np.nan if bound is None else bound

    @functools.cached_property
    def tuned(self) -> str | None:
        """The settings that the agent tuned for the game, as they could be typed."""
        agent = self.setup.agent
        tuned = agent.tuned(self.game.description) if isinstance(agent, Agent) else {}
        return as_typed(tuned) if tuned else None

    @functools.cached_property
    def batch_runs(self) -> int:
        """The most runs that one batch has the memory for."""
        if not self.batched:
            return 1
        assert isinstance(self.setup.agent, Agent)
        one_run = self.game.description.new_round(as_seeds([0]))
        cells = self.game.cells + self.setup.agent.start(one_run).cells()
        return max(1, _BATCH_CELLS // cells)

    @property
    def _keeps_comparators(self) -> bool:
        game = self.game.description
        return game.oblivious or game.width * self.most_runs <= _MOST_COMPARATORS

    @exit_as_error()
    def check(self) -> None:
        """Raise now whatever would keep the match from starting."""
        asked = [regret.column for regret in self.setup.regrets]
        if "pseudo_regret" in asked and not self._keeps_comparators:
            raise ValueError(
                f"pseudo-regret against an adversary has a limit of {_MOST_COMPARATORS:,} "
                "on arms times runs"
            )
        if self.batched:
            _ = self.batch_runs  # It starts the agent, which may refuse the game.
        elif plays_batches(self.setup.agent):
            with tapped(self.setup.env):
                self.new_agent().reset(self.setup.env, seed=0)

    def play(self, runs: range, tick: Tick = lambda rounds: None) -> Piece:
        """Play these runs: as one batch, or else one by one."""
        try:
            with exit_as_error():
                if self.batched:
                    return self._play(runs, tick)
                return Piece.join([self._play(one, tick) for one in split_runs(runs, 1)])
        except Exception as error:
            seed = f" ({self.tags[TRAINING_SEED]})" if TRAINING_SEED in self.tags else ""
            error.add_note(f"while {self.agent_label}{seed} played {self.env_label}{_place(error)}")
            raise

    def new_agent(self) -> OneRunAgent:
        """Return an agent that shares no state with any other run's."""
        agent = make_agent(self.agent)
        # A name may stand for an object in a module, and a function may return one.
        return copied(agent, name=self.agent_label) if has_users_code(agent) else agent

    def new_env(self, agent: OneRunAgent) -> Env:
        """An id is made with the action mode and the feedback that the agent needs."""
        env = make_env(self.env, self.env_kwargs)
        if not (isinstance(self.env, str) and isinstance(agent, Agent)):
            return env
        game = describe(env)
        family = family_of(game)
        mode = agent.action_mode
        if (
            mode != game.actions
            and mode in family.action_modes
            and "actions" not in self.env_kwargs
        ):
            env = make_env(self.env, {**self.env_kwargs, "actions": mode})
        wrapper = family.feedback_wrappers.get(agent.feedback)
        return wrapper(env) if wrapper and game.feedback == "bandit" else env

    def _new_setup(self, agent: OneRunAgent | None = None) -> Setup:
        agent = agent or self.new_agent()
        env = self.new_env(agent)
        regrets = parse_regrets(self.regrets, game_of(env))
        if self.pulls:
            regrets += count_of_pulls(game_of(env))
        if any(regret.tracker for regret in regrets):
            env = Tracking(env, regrets)
        return Setup(agent, env, game_of(env), regrets)

    def fresh_setup(self) -> Setup:
        """Every run starts from new copies of all that the user gave."""
        first = self.setup
        # A batch starts its own player, and copies a user's agent for it.
        agent = first.agent if self.batched else self.new_agent()
        if self.compiled or not self.has_users_game:
            return dataclasses.replace(first, agent=agent)
        fresh = self._new_setup(agent)
        fresh.game.share_solved(first.game)
        return fresh

    def _stages(self, setup: Setup, runs: range, tick: Tick) -> Iterator[Batch]:
        """Play the runs, and yield their batch at each checkpoint, and again at the end."""
        seeds = run_seeds(self.seed, runs)
        waiting = self.checkpoints.tolist()
        if self.batched:
            player, batch = setup.start(seeds)
            batch.checkpoints = waiting
            for checkpoint in [*waiting, self.rounds]:
                player.play(batch, checkpoint, tick)
                yield batch
            self._check_privacy(setup, player)
            return
        base, steps = single_env(setup.env), 0
        for steps, _ in enumerate(rounds(setup.env, setup.agent, seeds.item())):
            while waiting and base.round >= waiting[0]:
                del waiting[0]
                base.batch.checkpoints = waiting if self.is_plain else ()  # A wrapper may end it.
                yield base.batch
            if steps % _STEPS_BETWEEN_TICKS == _STEPS_BETWEEN_TICKS - 1:
                tick(_STEPS_BETWEEN_TICKS)
        tick((steps + 1) % _STEPS_BETWEEN_TICKS)
        # A run that has ended keeps its regret.
        yield from [base.batch] * (len(waiting) + 1)
        self._check_privacy(setup, setup.agent.player if plays_batches(setup.agent) else None)

    def _check_privacy(self, setup: Setup, player: Player | None) -> None:
        if not self.is_private:
            check_privacy(setup.agent, player, setup.game, self.rounds)
            self.is_private = True

    @functools.cached_property
    def _replayed(self) -> dict[str, list[Vector]]:
        return {}

    def _play(self, runs: range, tick: Tick) -> Piece:
        # Policy regret replays each constant arm. If the game draws nothing, one run will do.
        setup = self.fresh_setup()
        is_same = self.batched and self.game.ignores_seed
        replayed, replayed_runs = (self._replayed, runs[:1]) if is_same else ({}, runs)

        def replay(stage: int, agent: Agent) -> Vector:
            if (key := repr(vars(agent))) not in replayed:
                again = dataclasses.replace(self.fresh_setup(), agent=agent)
                stages = self._stages(again, replayed_runs, lambda rounds: tick(0))
                replayed[key] = [batch.scores()["loss"] for batch in stages]
            return replayed[key][stage]

        curves, more = [], []
        for stage, batch in enumerate(self._stages(setup, runs, tick)):
            so_far = functools.partial(replay, stage)
            if stage < len(self.checkpoints):
                curves.append(batch.regrets())
                more.append(read_curves(setup.regrets, batch, so_far) if setup.regrets else {})
        scores = final_scores(batch)
        game = self.game.description
        comparators = batch.comparators() if self._keeps_comparators else batch.no_comparators()
        columns = {"run": np.array(runs), "seed": batch.seeds.astype(np.int64)}
        columns |= {name: scores[name] for name in _SCORES if name in scores}
        columns |= {"rounds": np.full(len(runs), batch.t)} | measure(setup.regrets, batch, so_far)
        if self.more_columns:
            columns |= self.more_columns(batch)
        return Piece(
            env=self.env_label,
            agent=self.agent_label,
            horizon=game.horizon,
            actions=game.actions,
            feedback=game.feedback,
            columns=columns,
            comparators=comparators,
            checkpoints=self.checkpoints,
            curves=np.array(curves),
            bound=self.bound,
            policy=setup.agent.played_as if isinstance(setup.agent, Agent) else None,
            comparator=game.comparator,
            tags=self.tags,
            more_curves={name: np.array([x[name] for x in more]) for name in more[0]},
            tuned=self.tuned,
        )


def _place(error: Exception) -> str:
    """Say where the error last passed through a user's code."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not frame.f_globals.get("__name__", "").startswith("bandit_"):
            code = frame.f_code
            return f", in {code.co_name} ({Path(code.co_filename).name}, line {line})"
    return ""
