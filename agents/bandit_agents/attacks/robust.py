"""Robust training: attack the policy, train it on every adversary found so far, and repeat."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from bandit_agents.arms.trained.learned_rule import MAX_WEIGHT, WEIGHTS, LearnedRule
from bandit_agents.arms.trained.network import SHAPE, LearnedNetwork, first_weights
from bandit_agents.attacks.trainer import RUNS_A_STEP, AgentKind, Pool, Trainer
from bandit_agents.comparison.playing.processes import count_jobs, progress_bar, using_cores
from bandit_agents.core.curriculum import games_digest, mix_of, over_horizons
from bandit_agents.core.games import make_env
from bandit_agents.core.protocols import EnvLike
from bandit_envs.arms.game import ArmsGame
from bandit_envs.checks import MAX_STEPS, flag, real, whole
from bandit_envs.envs.game_wrapper import is_plain
from bandit_envs.envs.interface import game_of
from bandit_envs.streams import check_seed

# Work is counted in compiled rounds on two arms.
_WORK = 3.3e9
_MOST_RUNS = 1.7e7
_FEWEST_RUNS = 6e4
_STAGES = 20
_ATTACKING = 0.4
_FEWEST_MOVES = 4
_HORIZONS = 3

Robust = LearnedRule | LearnedNetwork
_RULE: AgentKind[Robust] = AgentKind(
    lambda rng: np.zeros(len(WEIGHTS)),
    lambda weights: LearnedRule(dict(zip(WEIGHTS, weights.tolist(), strict=True))),
    MAX_WEIGHT,
    spread=0.15,
    step=0.06,
)
_NETWORK: AgentKind[Robust] = AgentKind(
    lambda rng: first_weights(rng).ravel(),
    lambda weights: LearnedNetwork(weights.reshape(SHAPE)),
    MAX_WEIGHT,
    spread=0.1,
    step=0.04,
    slowness=16,
)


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
    recipe = {"games": games_digest(env, dict(env_kwargs or {}), horizons), "steps": steps}
    env, kwargs = mix_of(env, env_kwargs)
    games = [_game(env, sized) for sized in over_horizons(kwargs, horizons, _HORIZONS)]
    caution = real("caution", caution, 0, 1000)
    seed = check_seed(seed)
    kind = _NETWORK if flag("network", network) else _RULE
    pools = [Pool(game) for game in games]
    run_cost = sum(pool.run_cost for pool in pools) / len(pools)
    runs = _runs(games, steps, run_cost * kind.slowness)
    all_moves = math.ceil(runs * (1 - _ATTACKING) / RUNS_A_STEP)
    stages = min(_STAGES, math.ceil(all_moves / _FEWEST_MOVES))
    moves = math.ceil(all_moves / stages)
    attack_work = runs * run_cost * _ATTACKING / (stages + 1)

    def goal(pool: Pool) -> tuple[float, float]:
        # Regret grows like sqrt(T), and every horizon is to count alike.
        weight = math.sqrt(games[0].horizon / pool.game.horizon)
        return weight, weight * caution

    scored = []
    with (
        using_cores(jobs),
        ThreadPoolExecutor(count_jobs(jobs)) as threads,
        progress_bar("Training", runs * run_cost, progress) as advance,
    ):
        trainer = Trainer(pools, kind, goal, np.random.default_rng(seed), threads)
        trainer.attack(attack_work, advance)
        for stage in range(stages):
            for move in range(moves):
                trainer.improve(1 - (stage + move / moves) / stages, advance)
            score = trainer.attack(attack_work, advance)
            scored.append(
                (score, replace(trainer.agent, trained=_figures(pools, caution) | recipe))
            )
    # Earlier agents met fewer of the adversaries, so their worst cases are known less well.
    return min(scored[-math.ceil(stages / 5) :], key=lambda pair: pair[0])[1]


def _figures(pools: list[Pool], caution: float) -> dict[str, Any]:
    """Return what was found at the longest horizon, and under ``shorter`` at any others."""
    *shorter, longest = [
        pool.arguments
        | {"caution": caution, "regret": pool.regret, "worst_case": pool.worst_case}
        | {"pool": len(pool.members)}
        for pool in pools
    ]
    return {**longest, "shorter": shorter} if shorter else longest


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


def _game(env: EnvLike, kwargs: Mapping[str, Any]) -> ArmsGame:
    made = make_env(env, kwargs)
    game = game_of(made)
    if not isinstance(game, ArmsGame):
        raise ValueError("robust training is for an agent's side of a K-armed game")
    if not (is_plain(made) and game.compiled):
        raise ValueError(
            "robust training plays compiled games: this one has a function or a wrapper in Python"
        )
    return game
