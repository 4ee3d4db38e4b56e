"""Exp2 on the 3-sets of 8 items, beside a NumPy Exp2 over the same batch; and at other sizes.

python benchmarks/linear.py
"""

import itertools
import time
from collections.abc import Callable

import numpy as np
from timing import one_core, per_second

from bandit_agents import compare

RUNS = 256


def sets(items: int, chosen: int) -> np.ndarray:
    return np.eye(items)[list(itertools.combinations(range(items), chosen))].sum(axis=1)


def numpy_exp2(vectors: np.ndarray, means: np.ndarray, horizon: int) -> float:
    """Return the mean regret. Each sum over arms is one matrix product for the whole batch."""
    rng = np.random.default_rng(0)
    arms, dim = vectors.shape
    eta = np.sqrt(np.log(arms) / (3 * dim * horizon))
    gamma = dim * eta
    outer = (vectors[:, :, None] * vectors[:, None]).reshape(arms, -1)
    estimates, totals = np.zeros((2, RUNS, dim))
    paid = np.zeros(RUNS)
    for _ in range(horizon):
        scores = estimates @ (-eta * vectors.T)
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        p *= (1 - gamma) / p.sum(axis=1, keepdims=True)
        p += gamma / arms
        played = vectors[(p.cumsum(axis=1) > rng.random((RUNS, 1))).argmax(axis=1)]
        items = rng.random((RUNS, dim)) < means
        loss = (played * items).sum(axis=1)
        seen = played * (loss / vectors[0].sum())[:, None]
        estimates += np.linalg.solve((p @ outer).reshape(RUNS, dim, dim), seen[..., None])[..., 0]
        paid += loss
        totals += items
    return (paid - (totals @ vectors.T).min(axis=1)).mean()


def ours(vectors: np.ndarray, means: np.ndarray, horizon: int) -> float:
    game = {"vectors": vectors, "means": means, "horizon": horizon}
    return compare("LinearBandit-v0", "exp2", env_kwargs=game, runs=RUNS, jobs=1).runs.regret.mean()


def measured(work: Callable[..., float], *game: object) -> tuple[float, float]:
    """Return the regret, and the least processor time of three warm repeats."""
    regret, seconds = work(*game), []
    for _ in range(3):
        began = time.process_time()
        work(*game)
        seconds.append(time.process_time() - began)
    return regret, min(seconds)


def main() -> None:
    print(f"{'sets':<10}{'rounds':>8}{'ours':>8}{'NumPy':>8}{'ratio':>7}  mean regrets")
    for items, chosen, horizon in (8, 3, 10_000), (5, 2, 10_000), (12, 4, 1000), (20, 3, 300):
        game = sets(items, chosen), np.linspace(0.1, 0.8, items), horizon
        (regret, seconds), (peer_regret, peer_seconds) = (
            measured(work, *game) for work in (ours, numpy_exp2)
        )
        rates = "".join(f"{per_second(RUNS * horizon / x):>8}" for x in (seconds, peer_seconds))
        print(
            f"{f'{chosen} of {items}':<10}{horizon:>8}{rates}{peer_seconds / seconds:>7.1f}  "
            f"{regret:.0f}, {peer_regret:.0f}"
        )


if __name__ == "__main__":
    with one_core():
        main()
