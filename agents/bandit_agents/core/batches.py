"""Any agent at play in a batch of a game's runs, for work that looks inside the runs."""

from typing import Any

from bandit_agents.core.copies import start_player
from bandit_envs.arrays import Keys
from bandit_envs.core.game import Game
from bandit_envs.envs.single import BanditEnv
from bandit_envs.streams import as_seeds


def start_batch(agent: object, game: Game, seeds: Keys) -> tuple[Any, Any]:
    """Return the agent's `Player` and the game's `Batch`, before round 0 of a run for each seed."""
    batch = game.start(seeds)
    return start_player(agent, batch.round, lambda: BanditEnv(game)), batch


def play_batch(agent: object, game: Game, seeds: Keys) -> Any:
    """Play a run for each seed to its end, and return the `Batch`."""
    player, batch = start_batch(agent, game, seeds)
    player.play(batch, game.description.horizon)
    return batch


def sends_distributions(agent: object, game: Game) -> bool:
    """Tell whether a one-run agent sends p_t itself, which it may whatever the game asks for."""
    return start_batch(agent, game, as_seeds([0]))[0].sent().ndim > 1
