"""Robust training: attack the policy, train it on every adversary found so far, and repeat."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bandit_agents.arms.learned_rule import LearnedRule
from bandit_agents.arms.network import LearnedNetwork
from bandit_agents.attacks.trainer import NETWORK, RULE, RUNS_A_STEP, Trainer
from bandit_agents.comparison.processes import count_jobs, using_cores
from bandit_agents.comparison.progress import progress_bar
from bandit_agents.core.curriculum import mix_of, over_horizons
from bandit_agents.core.games import make_env
from bandit_agents.core.hints import EnvLike
from bandit_envs.arms.game import ArmsGame
from bandit_envs.checks import MAX_STEPS, flag, real, whole
from bandit_envs.envs.game_wrapper import is_plain
from bandit_envs.envs.interface import game_of
from bandit_envs.streams import check_seed

# Work is counted in compiled rounds on two arms.
_WORK, _MOST_RUNS, _FEWEST_RUNS = 5e9, 2.5e7, 1e5
_STAGES, _ATTACKING, _FEWEST_MOVES = 20, 0.6, 4
_HORIZONS = 3


def train_robust(
    env: EnvLike | Sequence[str],
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    horizons: Sequence[int] | None = None,
    network: bool = False,
    algo: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    caution: float = 0.5,
    jobs: int | None = None,
    progress: bool = False,
) -> LearnedRule | LearnedNetwork:
    """Learn an agent with a low sum of its regret on a game and ``caution`` times its worst case.

    Args:
        env: A K-armed id, a function that makes an environment, or an environment; or a list of
            ids, which are mixed.
        env_kwargs: The game's arguments.
        horizons: The shortest and the longest. It trains at both, and at one between.
        network: Learn a `LearnedNetwork`, in place of a `LearnedRule`.
        algo: ``"es"``, for evolution strategies, is the only one.
        steps: Roughly the rounds to play, attacks included; by default a minute's worth.
        seed: Sets the attacks and the games met. Those are apart from any seed's runs.
        caution: How much regret on the game is worth one less in the worst case.
        jobs: Cores to use; by default all. It does not change the result.
        progress: Show a progress bar.

    Example:
        >>> game = {"arms": 2, "horizon": 10}
        >>> rule = train_robust("StochasticBandit-v0", env_kwargs=game, steps=10_000)
        >>> len(compare("StochasticBandit-v0", {"rule": rule}, env_kwargs=game, runs=4).runs)
        4
    """
    if algo not in (None, "es"):
        raise ValueError(
            f"robust training uses evolution strategies (es), and not {algo!r}: a policy gradient "
            "misses what an adversary reads from p_t. To train a network, give --network"
        )
    env, kwargs = mix_of(env, env_kwargs)
    games = [_game(env, sized) for sized in over_horizons(kwargs, horizons, _HORIZONS)]
    caution, seed = real("caution", caution, 0, 1000), check_seed(seed)
    with using_cores(jobs), ThreadPoolExecutor(count_jobs(jobs)) as threads:
        kind = NETWORK if flag("network", network) else RULE
        trainer = Trainer(games, kind, caution, seed, threads)
        runs = _runs(games, steps, trainer.run_cost * kind.slowness)
        all_moves = math.ceil(runs * (1 - _ATTACKING) / RUNS_A_STEP)
        stages = min(_STAGES, math.ceil(all_moves / _FEWEST_MOVES))
        moves = math.ceil(all_moves / stages)
        work = runs * trainer.run_cost * _ATTACKING / (stages + 1)
        with progress_bar("Training", runs * trainer.run_cost, progress) as advance:
            scored = [trainer.attack(work, advance)]
            for stage in range(stages):
                for move in range(moves):
                    trainer.improve(1 - (stage + move / moves) / stages, advance)
                scored.append(trainer.attack(work, advance))
    # Earlier agents met fewer of the adversaries, so their worst cases are known less well.
    return min(scored[-math.ceil(stages / 5) :], key=lambda pair: pair[0])[1]


def _runs(games: list[ArmsGame], steps: int | None, run_cost: float) -> float:
    if steps is not None:
        return whole("steps", steps, 1, MAX_STEPS) * len(games) / sum(x.horizon for x in games)
    if (runs := min(_WORK / run_cost, _MOST_RUNS)) < _FEWEST_RUNS:
        raise ValueError(
            f"the default steps buy too few runs of {games[-1].horizon:,} rounds on "
            f"{games[-1].sequence.arms:,} arms: give steps, or train on a smaller game, since "
            "what is learned plays any size"
        )
    return runs


def _game(env: Any, kwargs: Mapping[str, Any]) -> ArmsGame:
    made = make_env(env, kwargs)
    game = game_of(made)
    if not isinstance(game, ArmsGame):
        raise ValueError("robust training is for an agent's side of a K-armed game")
    if not (is_plain(made) and game.compiled):
        raise ValueError(
            "robust training plays compiled games: this one has a function or a wrapper in Python"
        )
    return game
