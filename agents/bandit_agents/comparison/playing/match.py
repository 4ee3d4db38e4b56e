"""A match: one agent against one game, and how its runs are played."""

import contextlib
import dataclasses
import functools
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bandit_agents.arms.giveaway import FirstPolicies
from bandit_agents.comparison.pieces import PIECE_RUNS, Piece, split_runs
from bandit_agents.comparison.playing.regrets import (
    Tracking,
    count_of_pulls,
    measure,
    parse_regrets,
    read_curves,
)
from bandit_agents.comparison.playing.setup import Playing, Setup, Stepped, Together, no_tick
from bandit_agents.comparison.statistics.estimates import TRAINING_SEED
from bandit_agents.core.agent import (
    Agent,
    has_users_code,
    is_compiled,
    is_users_python,
    plays_batches,
)
from bandit_agents.core.episode import exit_as_error
from bandit_agents.core.family import family_of, privacy_cost
from bandit_agents.core.games import make_env
from bandit_agents.core.names import as_typed, make_agent
from bandit_agents.core.pace import Pace
from bandit_agents.core.player import Tick
from bandit_agents.core.protocols import AgentLike, EnvLike, OneRunAgent
from bandit_agents.core.unrepeatable import own_copy, plays_alone, require_one_seat
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arrays import Keys, Vector
from bandit_envs.checks import is_repeatable
from bandit_envs.core.game import Batch, Game, final_scores
from bandit_envs.core.round import Columns
from bandit_envs.envs.game_wrapper import is_plain, rounds_allowed
from bandit_envs.envs.interface import Env, describe, game_of
from bandit_envs.envs.observations import tapped
from bandit_envs.kernels import PicklesWithoutCaches
from bandit_envs.registration import bandit_ids
from bandit_envs.streams import as_seeds, run_seeds

_SCORES = ("loss", "best_loss", "regret", "expected_regret", "game")
# Pseudo-regret against an adversary keeps every arm's total in every run.
_MOST_COMPARATORS = 5 * 10**7
_BATCH_CELLS = 4 * 10**6


class Follower(Protocol):
    """It is made from a batch that has just begun, and may add steps of its own to each round."""

    def columns(self) -> Columns:
        """Return further columns of results, once the batch has ended."""


@dataclass(eq=False)
class Match(PicklesWithoutCaches):
    """An environment and an agent, each as `compare` takes them, with their labels.

    It pickles as it was given, and builds its game again in a worker.

    Attributes:
        most_runs: How many of its runs will be in memory at once.
        tags: As in `Piece`.
        pulls, log_time: As in `compare`.
        follower: Makes a `Follower` for each batch.
        keeps_curves: False if they are not wanted. The checks on Python code still read them.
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
    follower: Callable[[Batch], Follower] | None = None
    keeps_curves: bool = True
    pace: Pace = field(default_factory=Pace, init=False)
    is_opening_checked = False
    """Whether its first rounds have been found to replay."""
    is_verified = False
    """Whether its whole runs have been found to replay, or are too dear for that."""
    may_give_draws_away = False
    """Whether its agent has drawn numbers of its own, before an adversary that reads p_t."""

    @functools.cached_property
    def setup(self) -> Setup:
        return self._new_setup(self._first_agent)

    @functools.cached_property
    def _first_agent(self) -> OneRunAgent:
        return self._made_agent()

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

    @property
    def agents(self) -> tuple[object, ...]:
        """Its own agent, and any that play within the game."""
        return self.setup.agent, *self.game.agents

    @functools.cached_property
    def repeatable(self) -> bool:
        """False if an agent must stay in this process, and play each run just once."""
        return all(map(is_repeatable, self.agents))

    @property
    def has_python_agent(self) -> bool:
        """Whether a user's agent is called each round, which may take any time."""
        return any(map(is_users_python, self.agents))

    @functools.cached_property
    def rounds(self) -> int:
        """The most rounds that a run plays."""
        return rounds_allowed(self.setup.env)

    @functools.cached_property
    def checkpoints(self) -> np.ndarray:
        """The rounds at which curves are read."""
        points = self.game.curve_points if self.keeps_curves or not self.compiled else 1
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
        if not self.batched or any(map(plays_alone, self.agents)):
            return 1
        cells = self.game.cells
        agent = self.setup.agent
        if isinstance(agent, Agent) and agent.repeatable:
            cells += agent.start(self.game.description.new_round(as_seeds([0]))).cells()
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
        require_one_seat(self.agents)
        if "policy_regret" in asked and not all(map(is_repeatable, self.game.agents)):
            raise ValueError("policy regret replays the game, and an agent in it is not repeatable")
        if self.batched:
            _ = self.batch_runs  # It starts the agent, which may refuse the game.
        elif plays_batches(self.setup.agent) and self.setup.agent.repeatable:
            with tapped(self.setup.env):
                self.new_agent().reset(self.setup.env, seed=0)

    def play(self, runs: range, tick: Tick = no_tick) -> Piece:
        """Play these runs: as one batch, or else one by one."""
        with self.blaming():
            if self.batched:
                return self._play(runs, tick)
            return Piece.join([self._play(one, tick) for one in split_runs(runs, 1)])

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        """Add to any error which match it came from."""
        try:
            with exit_as_error():
                yield
        except Exception as error:
            seed = f" ({self.tags[TRAINING_SEED]})" if TRAINING_SEED in self.tags else ""
            error.add_note(f"while {self.agent_label}{seed} played {self.env_label}{_place(error)}")
            raise

    def new_agent(self) -> OneRunAgent:
        """Return an agent that shares no state with any other run's, if it is repeatable."""
        return self._made_agent() if is_repeatable(self._first_agent) else self._first_agent

    def _made_agent(self) -> OneRunAgent:
        agent = make_agent(self.agent)
        # A name may stand for an object in a module, and a function may return one.
        return own_copy(agent, self.agent_label) if has_users_code(agent) else agent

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

    def _new_setup(self, agent: OneRunAgent) -> Setup:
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
        # An environment keeps its steps for the next episode, and would keep a follower's too.
        is_reusable = self.batched or self.follower is None
        if is_reusable and (self.compiled or not self.has_users_game):
            return dataclasses.replace(first, agent=agent)
        fresh = self._new_setup(agent)
        fresh.game.share_solved(first.game)
        return fresh

    def begin(
        self, setup: Setup, seeds: Keys, tick: Tick = no_tick, pace: Pace | None = None
    ) -> Playing:
        """Begin these runs: as a batch, or else the only one through its environment."""
        pace = pace or self.pace
        if self.batched:
            return Together(setup, seeds, self.rounds, pace, tick)
        return Stepped(setup, seeds.item(), pace, tick)

    def _stages(self, playing: Playing) -> Iterator[Batch]:
        """Yield the batch at each checkpoint, even once it has ended, and again at the end."""
        checkpoints = self.checkpoints.tolist()
        if self.is_plain:  # Else a wrapper may end the run before them.
            playing.batch.checkpoints = checkpoints
        for checkpoint in checkpoints:
            yield playing.until(checkpoint)
        yield playing.finish()

    @functools.cached_property
    def _first_policies(self) -> FirstPolicies | None:
        game = self.game
        is_read = game.adversary_reads_policy and isinstance(game, ArmsGame) and self.is_plain
        is_checked = is_read and is_users_python(self.setup.agent)
        return FirstPolicies(self.agent_label) if is_checked else None

    def check_first_round(self, playing: Playing) -> None:
        """If the agent's p_t is read, play round 0, and refuse one that gives its draw away."""
        if self._first_policies:
            shown = playing.batch.round.observations()
            self._first_policies.check(shown, playing.until(1).round.policy)

    @functools.cached_property
    def _replayed(self) -> dict[str, list[Vector]]:
        return {}

    def _play(self, runs: range, tick: Tick) -> Piece:
        # Policy regret replays each constant arm. If the game draws nothing, one run will do.
        setup = self.fresh_setup()
        seeds = run_seeds(self.seed, runs)
        is_same = self.batched and self.game.ignores_seed
        replayed, replayed_seeds = (self._replayed, seeds[:1]) if is_same else ({}, seeds)

        def replay(stage: int, agent: Agent) -> Vector:
            if (key := repr(vars(agent))) not in replayed:
                # A run that is stepped is still under way in the environment that is reused.
                other = self.fresh_setup() if self.batched else self._new_setup(setup.agent)
                again = dataclasses.replace(other, agent=agent)
                # It is not timed with the agent's own runs.
                replaying = self.begin(again, replayed_seeds, lambda rounds: tick(0), Pace())
                replayed[key] = [batch.scores()["loss"] for batch in self._stages(replaying)]
            return replayed[key][stage]

        playing = self.begin(setup, seeds, tick)
        follower = self.follower(playing.batch) if self.follower else None
        self.check_first_round(playing)
        curves, more = [], []
        for stage, batch in enumerate(self._stages(playing)):
            so_far = functools.partial(replay, stage)
            if stage < len(self.checkpoints):
                curves.append(batch.regrets())
                more.append(read_curves(setup.regrets, batch, so_far) if setup.regrets else {})
        if privacy_cost(setup.agent, playing.player, setup.game):
            self.may_give_draws_away = True
        scores = final_scores(batch)
        game = self.game.description
        comparators = batch.comparators() if self._keeps_comparators else batch.no_comparators()
        columns = {"run": np.array(runs), "seed": batch.seeds.astype(np.int64)}
        columns |= {name: scores[name] for name in _SCORES if name in scores}
        columns |= {"rounds": np.full(len(runs), batch.t)} | measure(setup.regrets, batch, so_far)
        if follower:
            columns |= follower.columns()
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
            repeatable=self.repeatable,
        )


def _place(error: Exception) -> str:
    """Say where the error last passed through a user's code."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not frame.f_globals.get("__name__", "").startswith("bandit_"):
            code = frame.f_code
            return f", in {code.co_name} ({Path(code.co_filename).name}, line {line})"
    return ""
