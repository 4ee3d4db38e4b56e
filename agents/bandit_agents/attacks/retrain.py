"""Trains the agent ``learned``: ``python -m bandit_agents.attacks.retrain [FILE]``.

At each size, the rule's regret on iid losses and against the adversaries found so far are taken as
shares of Exp3-IX's. Training lowers a soft maximum of those shares, and attacks the rule anew
between stages.
"""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from bandit_agents.arms.adversarial.exp3_ix import Exp3IX
from bandit_agents.arms.trained import learned
from bandit_agents.arms.trained.learned import CONSTANTS, MAX_WEIGHT, Learned
from bandit_agents.attacks.trainer import AgentKind, Pool, Trainer
from bandit_agents.comparison.playing.processes import count_jobs
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.stochastic import Stochastic
from bandit_envs.arrays import Vector
from bandit_envs.files import check_writable, write_bytes
from bandit_envs.saved.documents import stamped

SIZES = ((2, 200), (2, 3000), (4, 400), (6, 4000), (10, 1000), (30, 3000))
"""Arms and horizons."""

# The work of an attack at one size, on average, in rounds on two arms.
_ATTACK_WORK = 4e7
_SOFTNESS = 0.025
# Adam begins as if slopes were about 1, so the shares are given in per cent.
_PER_CENT = 100


def _agent(weights: Vector) -> Learned:
    rows = weights.reshape(len(CONSTANTS), -1).round(3).tolist()
    return Learned(dict(zip(CONSTANTS, rows, strict=True)))


_KIND = AgentKind(
    lambda rng: np.zeros(3 * len(CONSTANTS)), _agent, MAX_WEIGHT, spread=0.15, step=0.06
)


def _pool(arms: int, horizon: int) -> Pool:
    return Pool(ArmsGame(Stochastic(arms), horizon), plans=True)


def retrain(
    sizes: Sequence[tuple[int, int]] = SIZES, stages: int = 5, moves: int = 4, seed: int = 0
) -> Learned:
    """Return the rule after ``stages`` attacks at each size, with ``moves`` steps after each."""
    rng = np.random.default_rng(seed)
    pools = [_pool(*size) for size in sizes]
    of_exp3_ix: dict[Pool, Vector] = {}

    def shares(pool: Pool) -> Vector:
        return np.array([pool.regret, pool.worst_case]) / of_exp3_ix[pool]

    def goal(pool: Pool) -> tuple[float, float]:
        of_regret, of_worst_case = _PER_CENT * softmax(shares(pool) / _SOFTNESS) / of_exp3_ix[pool]
        return of_regret, of_worst_case

    with ThreadPoolExecutor(count_jobs(None)) as threads:
        for size, pool in zip(sizes, pools, strict=True):
            rival = _pool(*size)
            rival.attack(Exp3IX(), _ATTACK_WORK, rng, threads)
            of_exp3_ix[pool] = np.array([rival.regret, rival.worst_case])
        trainer = Trainer(pools, _KIND, goal, rng, threads)
        steps_a_stage = moves * len(pools)
        for stage in range(stages):
            trainer.attack(_ATTACK_WORK * len(pools))
            for size, pool in zip(sizes, pools, strict=True):
                iid, worst = shares(pool)
                print(f"Stage {stage + 1}, (K, T) = {size}: iid {iid:.2f}, worst {worst:.2f}")
            for step in range(steps_a_stage):
                trainer.improve(1 - (stage + step / steps_a_stage) / stages)
    return trainer.agent


def main(out: Path = learned.SHIPPED, **options: Any) -> None:
    check_writable(out, "a learned agent", lambda path: learned.FORMAT in path.read_text("latin-1"))
    data = stamped(learned.FORMAT, learned.VERSION, {"weights": retrain(**options).weights})
    write_bytes(out, json.dumps(data, indent=1).encode() + b"\n")
    print(f"Saved {out}. Play it as learned:weights={out}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
