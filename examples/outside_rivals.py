"""Two general optimizers, CMA-ES and SPSA, play convex games beside our agents.

Every point that they try is a round, and is paid for. It needs `pip install cma`.
The defaults suit fixed costs with no noise. `python benchmarks/rivals.py` tunes both for each game.
"""

from dataclasses import dataclass
from functools import partial

import cma
import gymnasium as gym
import numpy as np

from bandit_agents import BatchAgent, compare
from bandit_envs import describe


@dataclass
class CMAES:
    """The `cma` package's strategy, a run at a time, with a round for each member of a generation.

    Args:
        sigma: The first step size, as a share of the domain's outer radius.
        least_sigma: The least step size, likewise. A larger one follows a minimum that moves.
        crowd: The population, as a multiple of the package's default. A larger one averages noise.
    """

    sigma: float = 0.1
    least_sigma: float = 1e-9
    crowd: float = 1

    def reset(self, env, seed):
        game = describe(env)
        self.domain, radius = game.domain, game.domain.outer_radius
        self.slope = np.ptp(game.cost_range) / radius
        rng = np.random.default_rng(seed)
        options = {
            "popsize": round(self.crowd * (4 + int(3 * np.log(game.dim)))),
            "minstd": self.least_sigma * radius,
            "maxstd": radius,
            # The package would seed, and draw from, NumPy's global generator.
            "seed": np.nan,
            "randn": lambda *shape: rng.standard_normal(shape),
            "CMA_mirrors": 0,
            "verbose": -9,
        }
        self.strategy = cma.CMAEvolutionStrategy(self.domain.centre, self.sigma * radius, options)
        self.generation, self.values = self.strategy.ask(), []

    def act(self):
        return self.domain.project(self.generation[len(self.values)])

    def observe(self, obs, info):
        # A charge for leaving the domain keeps the search from drifting away outside it.
        outside = np.linalg.norm(self.generation[len(self.values)] - self.act())
        self.values.append(obs[0] + self.slope * outside**2 / self.domain.outer_radius)
        if len(self.values) == len(self.generation):
            self.strategy.tell(self.generation, self.values)
            self.generation, self.values = self.strategy.ask(), []


@dataclass
class SPSA(BatchAgent):
    """Spall's simultaneous perturbation, in which pair k plays ``y + c_k s`` and ``y - c_k s``.

    Here s has random signs. With D the difference of the two costs, y moves by
    ``-a_k D s / (2 c_k)``, where ``a_k = a / (k + 10)^alpha`` and ``c_k = c / k^gamma``.
    """

    a: float = 1.0
    c: float = 0.01
    alpha: float = 0.602
    gamma: float = 0.101

    def begin(self, game, runs, rng):
        self.domain, self.rng = game.domain, rng
        self.y = np.tile(game.domain.centre, (runs, 1))
        self.pair, self.first_loss = 1, None

    def choose(self, obs):
        if self.first_loss is not None:
            return self.y - self.width * self.signs
        self.width = self.c / self.pair**self.gamma
        self.signs = np.sign(self.rng.random(self.domain.dim) - 0.5)
        return self.y + self.width * self.signs

    def learn(self, seen):
        if self.first_loss is None:
            self.first_loss = seen.loss
            return
        slope = (self.first_loss - seen.loss) / (2 * self.width)
        gain = self.a / (self.pair + 10) ** self.alpha
        self.y = self.domain.project(self.y - gain * slope[:, None] * self.signs)
        self.pair, self.first_loss = self.pair + 1, None


def main(horizon=5000, runs=16):
    game = partial(gym.make, "BanditConvex-v0", dim=10)
    games = {
        "quadratic": game,
        "norm": partial(game, cost="norm"),
        "noisy": partial(game, noise=0.1),
        "drifting": partial(game, schedule="drifting"),
    }
    ours = ["paired-descent", "baseline-descent", "bgd", "centre"]
    agents = {"cma-es": CMAES(), "spsa": SPSA()} | {name: name for name in ours}
    print(compare(games, agents, env_kwargs={"horizon": horizon}, runs=runs))


if __name__ == "__main__":
    main()
