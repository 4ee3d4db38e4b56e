"""Makes the stock of adversaries that an attack tries first, in about an hour of one core.

python benchmarks/make_stock.py agents/bandit_agents/arms/stock.json [EFFORT]

It attacks each agent at each size, and pools the adversaries that beat all those found before.
It scores the whole pool in every case, and then picks greedily, so that each case has an adversary
near its best. A case is also counted, for less, as if the agent gave no p_t.

It does not give the shipped stock back, but one of the same kind. A new stock changes what every
seed's attack finds, so measure the manual's tables again.
"""

import itertools
import json
import math
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bandit_agents.arms.attacks import ArmsAttacks
from bandit_agents.attacks.budget import Budget
from bandit_agents.attacks.candidates import Candidate, candidate_at
from bandit_agents.attacks.search import Search
from bandit_agents.attacks.victim import Victim, search_seeds
from bandit_envs.arrays import Matrix, Vector

AGENTS = (
    "exp3-ix", "exp3-centred", "learned", "exp3", "tsallis-inf", "log-barrier", "ucb1", "thompson",
    "epsilon-greedy", "exp3-gain", "exp3-decay", "exp3-p", "inf", "exp3-s", "exp3-plus", "rexp3",
    "exp3-delay", "tsallis-delay", "hedge", "swap", "batched", "kl-ucb", "greedy", "uniform",
)  # fmt: skip
SIZES = (
    (2, 100), (5, 100), (2, 1000), (100, 200), (10, 1000), (10, 10_000), (2, 100_000),
    (100, 10_000), (50, 100_000),
)  # fmt: skip
"""Arms and horizons."""

# The agents that people attack most get more work, and more weight. Slow ones get less work.
FAVOUR = dict.fromkeys(AGENTS[:3], 4) | dict.fromkeys(AGENTS[3:9], 2)
SLOWNESS = {"thompson": 32, "tsallis-delay": 4, "kl-ucb": 4, "swap": 4}
WORK = 5e8
MOST_SEARCHED_RUNS = 200_000
SCORING = 0.2
MOST_SCORED_RUNS = 4096
HEATS = 3
LEAST_GAIN = 1.015
BLIND_WEIGHT = 0.25
STOCK_SIZE = 58
SHORTLIST_SIZE = 16

# Against `learned`, regret is so noisy that long games need a climb that no attack could afford.
# For each size's shortlist: the arms and horizon to climb at, the work, and the point to start at.
POLISHED = {
    (10, 10_000): (10, 10_000, 1e10, (-0.15, 0, 0.45, 0, 0.5, 0.3, -0.2, -0.35)),
    (50, 100_000): (25, 50_000, 1.6e10, (-0.75, -0.5, -0.4, -0.05, 0, 0.6, 0.7, -0.55)),
}


def victims() -> list[Victim]:
    cases = []
    for (arms, horizon), agent in itertools.product(SIZES, AGENTS):
        # A round of swap takes time K^3, and the p_t of thompson is an integral.
        if (agent == "swap" and arms > 10) or (agent == "thompson" and arms * horizon > 200_000):
            continue
        cases.append(Victim(agent, {"arms": arms, "horizon": horizon}))
    return cases


class Maker:
    def __init__(self, budget: Budget, effort: float) -> None:
        self.budget = budget
        self.effort = effort
        self.rng = np.random.default_rng(0)

    def work_for(self, victim: Victim) -> float:
        work = self.effort * min(WORK, MOST_SEARCHED_RUNS * victim.run_size)
        return work * FAVOUR.get(victim.label, 1) / SLOWNESS.get(victim.label, 1)

    def gather(self, cases: Sequence[Victim]) -> list[Candidate]:
        """Keep each case's best adversary, and its best blind one, if they beat the pool's."""
        pool: list[Candidate] = []
        for victim in cases:
            search = Search(victim, int(self.rng.integers(2**63)), self.budget)
            ranked = list(search.find(victim.families, self.work_for(victim), pool))
            for rivals in ranked, [one for one in ranked if not one.reads_policy]:
                old = next((one for one in rivals if one in pool), None)
                if old is None or (rivals[0] != old and self.beats(victim, rivals[0], old)):
                    pool.append(rivals[0])
            print(victim.label, victim.arguments, ranked[0].family, len(pool), flush=True)
        return pool

    def beats(self, victim: Victim, new: Candidate, old: Candidate) -> bool:
        affordable = self.work_for(victim) * SCORING / 4 / victim.run_size
        seeds = search_seeds(self.rng, np.clip(affordable, 8, MOST_SCORED_RUNS))
        of_new, of_old = self.budget.regrets(victim, [new, old], seeds).mean(axis=1)
        return of_new > LEAST_GAIN * of_old

    def scores(self, victim: Victim, pool: Sequence[Candidate]) -> Vector:
        """Return mean regrets. The best quarter of each heat play on, with the best blind ones."""
        is_blind = np.array([not one.reads_policy for one in pool])
        totals, counts = np.zeros((2, len(pool)))
        running = np.arange(len(pool))
        for heat in range(HEATS):
            affordable = self.work_for(victim) * SCORING / victim.run_size / len(running)
            seeds = search_seeds(self.rng, np.clip(affordable, 2**heat, MOST_SCORED_RUNS))
            regrets = self.budget.regrets(victim, [pool[place] for place in running], seeds)
            totals[running] += regrets.sum(axis=1)
            counts[running] += len(seeds)
            ranked = running[np.argsort(-totals[running] / counts[running], kind="stable")]
            kept = math.ceil(len(ranked) / 4)
            running = np.union1d(ranked[:kept], ranked[is_blind[ranked]][: math.ceil(kept / 3)])
        return totals / counts

    def polish(self, arms: int, horizon: int, work: float, start: Sequence[float]) -> Candidate:
        victim = Victim("learned", {"arms": arms, "horizon": horizon})
        first = candidate_at(victim, "ceilings", start)
        return Search(victim, 0, self.budget).climb(
            victim, first, self.effort * work, 0.2, self.rng
        )


def cover(shares: Matrix, weights: Vector, count: int) -> list[int]:
    """Pick columns of ``shares[case, adversary]``, each to lower the squared shortfalls most."""
    picked: list[int] = []
    reached = np.zeros(len(shares))
    for _ in range(min(count, shares.shape[1])):
        shortfalls = weights @ (1 - np.maximum(shares, reached[:, None])) ** 2
        shortfalls[picked] = np.inf
        picked.append(int(shortfalls.argmin()))
        reached = np.maximum(reached, shares[:, picked[-1]])
    return picked


def choose(
    cases: Sequence[Victim], pool: Sequence[Candidate], table: Matrix
) -> tuple[list[Candidate], dict[tuple[int, int], dict[str, list[int]]]]:
    """Return the stock, and for each size the places in it of those to try first."""
    is_blind = np.array([not one.reads_policy for one in pool])
    sighted, blind = (
        x.clip(1e-9) / x.max(axis=1, keepdims=True) for x in (table, table * is_blind)
    )
    weights = np.array([FAVOUR.get(victim.label, 1) ** 2 for victim in cases])
    stock = cover(np.vstack([sighted, blind]), np.r_[weights, BLIND_WEIGHT * weights], STOCK_SIZE)
    shortlists = {}
    for size in SIZES:
        here = weights * [(victim.width, victim.horizon) == size for victim in cases]
        for_blind = cover(blind[:, stock], here, SHORTLIST_SIZE)
        shortlists[size] = {
            "sighted": cover(sighted[:, stock], here, SHORTLIST_SIZE),
            "blind": [place for place in for_blind if is_blind[stock[place]]],
        }
    return [pool[place] for place in stock], shortlists


def write(path: Path, parts: dict[str, list[dict]]) -> None:
    """Write JSON with a line for each entry."""
    texts = [
        f'"{name}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]"
        for name, entries in parts.items()
    ]
    path.write_text("{\n" + ",\n".join(texts) + "\n}\n")


def main(path: str, effort: str = "1") -> None:
    ArmsAttacks.stock = None  # The old one may no longer decode as it did.
    cases = victims()
    with ThreadPoolExecutor() as threads:
        maker = Maker(Budget(threads), float(effort))
        pool = maker.gather(cases)
        table = np.array([maker.scores(victim, pool) for victim in cases])
        stock, shortlists = choose(cases, pool, table)
        for size, climb in POLISHED.items():
            shortlists[size]["sighted"].insert(1, len(stock))
            stock.append(maker.polish(*climb))
    adversaries = [{"family": one.family, "point": one.point} for one in stock]
    lists = [{"arms": arms, "horizon": horizon} | x for (arms, horizon), x in shortlists.items()]
    write(Path(path), {"adversaries": adversaries, "shortlists": lists})


if __name__ == "__main__":
    main(*sys.argv[1:])
