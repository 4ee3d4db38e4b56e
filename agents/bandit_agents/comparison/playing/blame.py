"""Tells whether the game or the agent is at fault, where one seed has given two runs."""

import contextlib
import itertools
import time
from collections.abc import Iterator

import gymnasium as gym

from bandit_agents.comparison.playing.match import Match
from bandit_agents.core.agent import has_users_code, is_users_python
from bandit_agents.core.episode import play
from bandit_agents.core.family import family_of
from bandit_envs.envs.game_wrapper import is_plain
from bandit_envs.envs.interface import describe, game_of

_PROBES = 12
_ROUNDS_PROBED = 32
_COMPILED_ROUNDS_PROBED = 100_000
_SECONDS_PROBING = 0.3

GAME_VARIES = (
    "the game {} is not the same for the same seed. A function of losses or costs must depend on "
    "its arguments alone and draw no random numbers; an adversary or a prior must draw from the "
    "rng that it is given, and an opponent from its seed; and a function that makes the game must "
    "make the same one each time. To play one of several games in each run, use MixedBandit-v0"
)
RUN_VARIES = (
    "{} does not replay: one seed gave two different runs. Likely causes are a global "
    "generator (np.random, random or torch's), or one that is not made from the seed; dropout; "
    "and state that outlives a run, in a class attribute, a module or a closure. If an agent "
    "cannot replay, as a server cannot, set repeatable = False on it"
)
RUNS_MIX = (
    "{} plays a seed otherwise in another batch, so its runs are not independent. Sum, normalize "
    "and index along the axis of arms only; keep no state from one batch to the next; and draw "
    "from the rng that is handed over, never from a global generator. If an agent's answers vary "
    "by themselves, as a server's do, set repeatable = False on it"
)


def refusal(match: Match, message: str) -> ValueError:
    """Return the error for a match whose runs differ: the game's, if that varies by itself."""
    if match.has_users_game and any(_opening(match) != _opening(match) for _ in range(2)):
        return ValueError(GAME_VARIES.format(match.env_label))
    if has_users_code(match.setup.agent):
        return ValueError(message.format(f"{match.agent_label} on {match.env_label}"))
    return ValueError(message.format(f"the game {match.env_label}"))


def check_same_game(match: Match) -> None:
    """Refuse a function whose games differ from one call to the next."""
    if isinstance(match.env, gym.Env) or not callable(match.env):
        return
    first = _opening(match)
    if any(_opening(match) != first for _ in within(_SECONDS_PROBING, 2, range(_PROBES))):
        raise ValueError(GAME_VARIES.format(match.env_label))


def _opening(match: Match) -> tuple[str, float | None]:
    """Return a new game's description, and the loss of an agent that learns nothing.

    A game is not played if a user's agent plays within it: that one's calls may be dear.
    """
    env = match.new_env(match.setup.agent)
    game = game_of(env)
    is_fast = is_plain(env) and game.compiled
    short = gym.wrappers.TimeLimit(env, _COMPILED_ROUNDS_PROBED if is_fast else _ROUNDS_PROBED)
    idle = family_of(describe(env)).idle
    if idle and not any(map(is_users_python, game.agents)):
        # A wrapper may refuse that agent. Any other fault shows again in the match itself.
        with contextlib.suppress(ValueError):
            return repr(describe(env)), play(short, idle, 0).loss
    return repr(describe(env)), None


def within(seconds: float, fewest: int, items: range) -> Iterator[int]:
    """Yield the first few items, and then more while there is time."""
    end = time.perf_counter() + seconds
    return itertools.takewhile(lambda x: x < fewest or time.perf_counter() < end, items)
