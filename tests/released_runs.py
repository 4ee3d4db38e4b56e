"""The runs that seeds gave when their game and agent were released.

``python tests/released_runs.py`` records the matches that have no row yet, and changes no row.
"""

import functools
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

from bandit_agents import Policy, compare
from bandit_agents.registry import AGENTS
from bandit_envs import wrappers

FILE = Path(__file__).with_suffix(".csv")
HORIZON = 120
IID, CONVEX, CONTEXTS = "StochasticBandit-v0", "BanditConvex-v0", "ContextualBandit-v0"
OUR_IDS = [id for id, spec in gym.registry.items() if str(spec.entry_point).startswith("bandit_")]
WAVES = (1 + np.sin(np.outer(np.arange(HORIZON), [0.05, 0.11, 0.23]))) / 2

# Each game's id, its settings, and the wrapper over it.
GAMES = {id: (id, {}, None) for id in OUR_IDS} | {
    "short": ("AdaptiveGreedyAdversary-v0", {"horizon": 4}, None),
    "arm mode": ("AdaptiveEXP3Adversary-v0", {"actions": "arm"}, None),
    "gaussian": (IID, {"arms": 3, "noise": "gaussian", "sigma": 0.5}, None),
    "moving means": (IID, {"means": WAVES, "noise": "uniform", "loss_range": (-1, 2)}, None),
    "gains": ("AdversarialBandit-v0", {"gains": WAVES}, None),
    "random delays": ("DelayedBandit-v0", {"delay": (0, 9)}, None),
    "corruption": (IID, {"arms": 3}, functools.partial(wrappers.CorruptionAdversary, budget=9)),
    "switching cost": (IID, {"arms": 3}, functools.partial(wrappers.SwitchingCost, cost=0.3)),
    "experts": (CONTEXTS, {"experts": [[0, 1, 2, 0], [1] * 4]}, None),
    "labels": (CONTEXTS, {"features": WAVES, "labels": WAVES.argmax(axis=1)}, None),
    "vectors": ("LinearBandit-v0", {"vectors": WAVES[::12] - 0.4, "losses": WAVES}, None),
    "second seat": ("RepeatedGame-v0", {"game": "prisoners-dilemma", "seat": 1}, None),
    "noisy simplex": (CONVEX, {"domain": "simplex", "dim": 3, "noise": 0.1}, None),
    "linear on a box": (CONVEX, {"domain": "box", "cost": "linear", "schedule": "iid"}, None),
    "drifting norm": (CONVEX, {"domain": "ellipsoid", "cost": "norm", "turns": 2}, None),
    "switching absolute": (CONVEX, {"cost": "absolute", "switches": 3}, None),
    "late points": (CONVEX, {}, functools.partial(wrappers.DelayedFeedback, delay=(0, 9))),
    "costly moves": (CONVEX, {}, functools.partial(wrappers.SwitchingCost, cost=0.3)),
    "least squares": (CONVEX, {"cost": "squared", "data": WAVES}, None),
    "declared centre": ("AdaptiveConvexAdversary-v0", {"sees": "policy"}, None),
}


def reading_all(width):
    """Return a policy whose outputs, each in (0, 1), change if any part of the observation does."""

    def policy(obs):
        mixing = np.cos(np.outer(np.arange(obs.shape[1]), np.arange(1, width + 1)))
        return (1 + np.sin(obs @ mixing)) / 2

    return policy


FEATURE_READERS = {
    "gaussian": Policy(reading_all(3), estimates=True, logits=True),
    "labels": Policy(reading_all(3), features=True, logits=True),
    "random delays": Policy(reading_all(5), features=True, logits=True),
    "late points": Policy(reading_all(2), features=True),
    "noisy simplex": Policy(reading_all(3), features=True),
    "AdversaryGame-v0": Policy(reading_all(2)),
}


def played(game, agents):
    """Return each agent's loss and regret in two runs."""
    id, settings, wrapper = GAMES[game]
    settings = {"horizon": HORIZON} | settings
    env = id if wrapper is None else lambda **given: wrapper(gym.make(id, **given))
    labelled = {name: FEATURE_READERS[game] if name == "features" else name for name in agents}
    with warnings.catch_warnings(action="ignore"):
        runs = compare(env, labelled, env_kwargs=settings, runs=2, seed=5, jobs=1).runs
    return runs.assign(game=game)[["game", "agent", "seed", "loss", "regret", "expected_regret"]]


def record_new_matches():
    tables = [pd.read_csv(FILE)] if FILE.exists() else []
    recorded = {(row.game, row.agent) for table in tables for row in table.itertuples()}
    for game in GAMES:
        for agent in [*AGENTS, "features"] if game in FEATURE_READERS else AGENTS:
            if (game, agent) in recorded:
                continue
            try:
                tables.append(played(game, [agent]))
            except ValueError as refusal:
                print(f"{agent} does not play {game}: {refusal}")
    pd.concat(tables).to_csv(FILE, index=False, float_format="%.10g", lineterminator="\n")


if __name__ == "__main__":
    record_new_matches()
