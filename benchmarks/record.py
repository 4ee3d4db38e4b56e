"""Runs a second that `record` keeps, on one core, beside a loop of `trace` and plain NumPy."""

from functools import partial

import numpy as np
from timing import best_seconds, one_core, per_second

from bandit_agents import record, trace

ID = "StochasticBandit-v0"
SIZES = [(3, 100, 10_000), (10, 1000, 1000), (2, 10, 100_000), (100, 100, 1000), (5, 20_000, 10)]
"""Arms, rounds and runs."""


def plain_numpy(arms: int, horizon: int, runs: int) -> dict[str, np.ndarray]:
    """Exp3 on the whole batch, written straight into the arrays that `record` returns."""
    rng = np.random.default_rng(0)
    eta = np.sqrt(2 * np.log(arms) / (arms * horizon))
    means = rng.random((runs, arms))
    estimates = np.zeros((runs, arms))
    p, losses = np.empty((2, runs, horizon, arms))
    arm, loss = np.empty((runs, horizon), np.int64), np.empty((runs, horizon))
    each = np.arange(runs)
    for t in range(horizon):
        weights = np.exp(-eta * (estimates - estimates.min(axis=1, keepdims=True)))
        p[:, t] = law = weights / weights.sum(axis=1, keepdims=True)
        arm[:, t] = drawn = (law[:, :-1].cumsum(axis=1) < rng.random((runs, 1))).sum(axis=1)
        losses[:, t] = coins = rng.random((runs, arms)) < means
        loss[:, t] = paid = coins[each, drawn]
        estimates[each, drawn] += paid / law[each, drawn]
    regret = loss.sum(axis=1) - losses.sum(axis=1).min(axis=1)
    return {"arm": arm, "loss": loss, "p": p, "losses": losses, "means": means, "regret": regret}


def tuned_numpy(arms: int, horizon: int, runs: int) -> dict[str, np.ndarray]:
    """The same with runs on the last axis until the end, where NumPy reduces over arms sooner."""
    rng = np.random.default_rng(0)
    eta = np.sqrt(2 * np.log(arms) / (arms * horizon))
    means = rng.random((arms, runs))
    estimates = np.zeros((arms, runs))
    p, losses = np.empty((2, horizon, arms, runs))
    arm, loss = np.empty((horizon, runs), np.int64), np.empty((horizon, runs))
    each = np.arange(runs)
    for t in range(horizon):
        weights = np.exp(-eta * (estimates - estimates.min(axis=0)))
        np.divide(weights, weights.sum(axis=0), out=p[t])
        arm[t] = (p[t, :-1].cumsum(axis=0) < rng.random(runs)).sum(axis=0)
        losses[t] = rng.random((arms, runs)) < means
        loss[t] = losses[t, arm[t], each]
        estimates[arm[t], each] += loss[t] / p[t, arm[t], each]
    kept = {"arm": arm, "loss": loss, "p": p, "losses": losses, "means": means}
    regret = loss.sum(axis=0) - losses.sum(axis=0).min(axis=0)
    return {key: np.moveaxis(x, -1, 0).copy() for key, x in kept.items()} | {"regret": regret}


def by_trace(runs: int, game: dict[str, int]) -> None:
    for seed in range(runs):
        trace(ID, "exp3", seed, env_kwargs=game)


def main() -> None:
    print("arms  rounds    runs  runs a second   over: trace  plain NumPy  tuned NumPy")
    for arms, horizon, runs in SIZES:
        game = {"arms": arms, "horizon": horizon}
        ours = best_seconds(partial(record, ID, "exp3", runs=runs, env_kwargs=game, jobs=1))
        few = min(runs, 100)
        seconds = [best_seconds(partial(by_trace, few, game)) * runs / few]
        for peer in plain_numpy, tuned_numpy:
            seconds.append(best_seconds(partial(peer, arms, horizon, runs)))
        ratios = "".join(f"{theirs / ours:>13,.1f}" for theirs in seconds)
        print(f"{arms:>4}{horizon:>8}{runs:>8}{per_second(runs / ours):>16}{ratios}")


if __name__ == "__main__":
    with one_core():
        main()
