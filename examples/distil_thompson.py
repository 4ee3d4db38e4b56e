"""Distil Thompson sampling into a small transformer, score it over training seeds, attack it."""

import numpy as np
import torch
from torch import nn

from bandit_agents import BatchAgent, attack, compare, record

GAME = "StochasticBandit-v0"
ARMS, WIDTH = 5, 32


class Transformer(nn.Module):
    """From the arms and losses of t rounds, it gives the logits of rounds 0 to t."""

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.embed = nn.Linear(2 * ARMS, WIDTH)
        self.places = nn.Parameter(0.02 * torch.randn(horizon, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, dropout=0.0, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(WIDTH, ARMS)

    def forward(self, arms: torch.Tensor, losses: torch.Tensor) -> torch.Tensor:
        played = nn.functional.one_hot(arms, ARMS).float()
        rounds = torch.cat([played, played * (4 * losses.float()[..., None] - 2)], dim=2)
        tokens = self.embed(nn.functional.pad(rounds, (0, 0, 1, 0)))  # A blank one comes first.
        length = tokens.shape[1]
        past_only = nn.Transformer.generate_square_subsequent_mask(length)
        return self.head(self.layers(tokens + self.places[:length], past_only, is_causal=True))


def distil(history: dict[str, np.ndarray], steps: int, seed: int) -> Transformer:
    """Learn to give the teacher's p_t, from the rounds before t."""
    torch.manual_seed(seed)
    arms, losses, p = (torch.from_numpy(history[key]) for key in ("arm", "loss", "p"))
    network = Transformer(horizon=arms.shape[1])
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for _ in range(steps):
        runs = torch.randint(len(arms), (32,))
        logits = network(arms[runs, :-1], losses[runs, :-1])
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits.flatten(0, 1), p[runs].flatten(0, 1)).backward()
        optimizer.step()
        schedule.step()
    return network


class InContext(BatchAgent):
    """Its weights are fixed: all that it learns in a run is in its context."""

    def __init__(self, network: Transformer) -> None:
        self.network = network

    def begin(self, game, runs, rng):
        self.arms = torch.zeros(runs, 0, dtype=torch.int64)
        self.losses = torch.zeros(runs, 0)

    @torch.no_grad()
    def choose(self, obs):
        return self.network(self.arms, self.losses)[:, -1].softmax(dim=1)

    def learn(self, seen):
        self.arms = torch.column_stack([self.arms, torch.from_numpy(seen.arm)])
        self.losses = torch.column_stack([self.losses, torch.from_numpy(seen.loss)])


def main(horizon: int = 50, histories: int = 10_000, steps: int = 4000, runs: int = 500) -> None:
    torch.set_num_threads(1)  # More gain nothing at this size, and crawl on a busy machine.
    task = {"arms": ARMS, "horizon": horizon, "prior": "uniform", "noise": "gaussian", "sigma": 0.3}
    # The tests below have seed 0, and so meet other runs than these.
    history = record(GAME, "thompson", runs=histories, seed=1, env_kwargs=task)
    students = [InContext(distil(history, steps, seed)) for seed in range(3)]
    agents = {"transformer": students, "thompson": "thompson", "ucb1": "ucb1"}
    print(compare(GAME, agents, env_kwargs=task, runs=runs))
    for agent in students[0], "thompson", "exp3-centred":
        found = attack(agent, arms=ARMS, horizon=horizon, max_runs=10 * runs)
        print(f"A small attack on {found.agent} finds {found.regret:.1f} ({found.stderr:.1f})")


if __name__ == "__main__":
    main()
