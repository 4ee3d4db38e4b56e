"""What an attack found, and what is proved on either side of it."""

import os
from dataclasses import dataclass, field

from bandit_envs.saved.adversary import Adversary


@dataclass(frozen=True)
class Attack:
    """The worst adversary found for an agent.

    The agent's worst case is at least ``floor``, at least ``regret`` up to its ``stderr``, and at
    most ``bound``.

    Attributes:
        regret: Mean realized regret, on seeds that the search never met.
        runs: How many runs that mean is over. `compare` repeats them, given the same ``seed``.
        floor: What some adversary is proved to force on every agent with this one's feedback.
        bound: A proved upper bound on the worst case, if the agent has one.
        pseudo_bound: The same for pseudo-regret, which realized regret may exceed.
        oblivious_bound: The same for losses fixed in advance, which an adaptive attack may exceed.
        exact: The worst case on losses in {0, 1}, if the game is small enough to solve.
        family: The adversary family that it came from.
        search_runs: The search's budget, in runs of the whole game.
        wanted_runs: The budget that the effort asked for, which is the same for every agent.
        minutes_needed: If it is ``starved``, about how many minutes the whole would take.
        blind: Whether the agent gives no p_t or centre, so that no adversary could read one.
        starved: Whether ``minutes`` cut the attack short.
        small: Whether ``max_runs`` did.
        unsuited: The methods that other agents meet, and that could not be used on this one.
        runs_needed: If a few runs decide ``regret``, how many it needs.
        families: Each adversary family's best regret in the search, a rough figure.
        repeatable: False if the agent says that a seed need not give its run again.
    """

    agent: str
    regret: float
    stderr: float
    runs: int
    seed: int
    floor: float | None
    bound: float | None
    pseudo_bound: float | None
    oblivious_bound: float | None
    exact: float | None
    family: str
    search_runs: int
    wanted_runs: int
    minutes_needed: float | None = field(compare=False)
    blind: bool
    starved: bool
    small: bool
    unsuited: tuple[str, ...]
    runs_needed: float | None
    families: dict[str, float] = field(repr=False)
    adversary: Adversary = field(repr=False)
    repeatable: bool = True

    @property
    def marks(self) -> list[str]:
        """The ways in which this attack is weaker than others, and so flatters the agent."""
        applies = {
            "blind": self.blind,
            "partial": bool(self.unsuited),
            "small": self.small,
            "starved": self.starved,
        }
        return [mark for mark in applies if applies[mark]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the adversary, for ``gym.make("SavedAdversary-v0", adversary=path)``."""
        self.adversary.save(path)
