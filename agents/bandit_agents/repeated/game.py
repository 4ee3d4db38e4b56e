"""``RepeatedGame-v0``: one seat of a matrix game, with agents in the others."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from numpy.typing import ArrayLike

from bandit_agents.comparison.playing.generators import check_generators
from bandit_agents.core.agent import Agent, has_users_code, is_compiled, is_users_python
from bandit_agents.core.copies import sends_distributions, start_player
from bandit_agents.core.names import label_of, make_agent
from bandit_agents.core.player import Player
from bandit_agents.core.protocols import AgentLike, OneRunAgent
from bandit_agents.core.unrepeatable import own_copy, require_one_seat
from bandit_envs.arms.game import ArmsBatch, ArmsGame
from bandit_envs.arrays import Keys
from bandit_envs.checks import is_repeatable, whole
from bandit_envs.core.round import Round
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.interface import Env
from bandit_envs.envs.single import BanditEnv
from bandit_envs.kernels import Steps
from bandit_envs.repeated.matrix import MatrixGame
from bandit_envs.repeated.seats import HoldsSeats, seat_game, seat_seeds
from bandit_envs.streams import as_seeds


@dataclass(frozen=True, eq=False)
class Seated:
    """An agent, and its seat's game in the action mode and with the feedback that it needs."""

    agent: OneRunAgent
    game: ArmsGame

    def start(self, round: Round) -> Player:
        return start_player(self.agent, round, lambda: BanditEnv(self.game))


def seat_agent(spec: AgentLike, matrix: MatrixGame, seat: int, horizon: int) -> Seated:
    """Give an agent a seat, or refuse one that cannot play there."""
    game = seat_game(matrix, seat, horizon)
    try:
        agent = make_agent(spec)
        if agent is spec or has_users_code(agent):
            agent = own_copy(agent, label_of(spec))
        if isinstance(agent, Agent):
            feedback = "full" if agent.feedback == "full" else "bandit"
            sends_policy = agent.action_mode == "distribution"
        else:
            feedback = "bandit"
            sends_policy = sends_distributions(agent, game)
        actions = "distribution" if sends_policy else "arm"
        seated = Seated(agent, dataclasses.replace(game, actions=actions, feedback=feedback))
        seated.start(seated.game.description.new_round(as_seeds([0])))
        if is_users_python(agent) and is_repeatable(agent):
            check_generators(lambda: (BanditEnv(seated.game), own_copy(agent)), slow_rounds=0)
    except Exception as error:
        error.add_note(f"while {label_of(spec)} took seat {seat} of {matrix.name}")
        raise
    return seated


@dataclass(frozen=True, eq=False, kw_only=True)
class RepeatedGame(ArmsGame):
    """A K-armed game like any other, so every wrapper and regret works on it.

    Attributes:
        opponents: By seat.
    """

    matrix: MatrixGame
    seat: int
    opponents: dict[int, Seated]

    @property
    def agents(self) -> tuple[OneRunAgent, ...]:
        return tuple(seated.agent for seated in self.opponents.values())

    @property
    def compiled(self) -> bool:
        return super().compiled and all(map(is_compiled, self.agents))

    def start(self, seeds: Keys) -> "RepeatedBatch":
        return RepeatedBatch(self, self.description.new_round(seeds))


class RepeatedBatch(ArmsBatch, HoldsSeats):
    """The opponents' steps are spliced into the round, which stays compiled if they are."""

    game: RepeatedGame

    def __init__(self, game: RepeatedGame, round: Round) -> None:
        super().__init__(game, round)
        self.matrix = game.matrix
        self._others = {
            seat: seated.game.start(seat_seeds(round.seeds, seat, game.seat))
            for seat, seated in game.opponents.items()
        }
        self._players = [game.opponents[seat].start(x.round) for seat, x in self._others.items()]

    @property
    def seats(self) -> list[ArmsBatch]:
        return [self._others.get(seat, self) for seat in self.matrix.seats]

    def restart(self, seeds: Keys) -> Self:
        """A player cannot begin again in the same arrays, so the steps are bound anew."""
        return type(self)(self.game, self.game.description.new_round(seeds))

    def _filling(self, seat: int) -> Steps:
        return self.matrix.filling(seat, [batch.round for batch in self.seats])

    def filling(self) -> Steps:
        choosing = (step for player in self._players for step in player.choosing())
        return [*choosing, *self._filling(self.game.seat)]

    def observing(self) -> Steps:
        """The other seats play their own rounds, and their players learn."""
        steps = super().observing()
        for (seat, batch), player in zip(self._others.items(), self._players, strict=True):
            steps += [*self._filling(seat), *batch.steps_after_filling(), *player.learning()]
        return steps

    def cells(self) -> int:
        others = zip(self._others.values(), self._players, strict=True)
        return super().cells() + sum(batch.cells() + player.cells() for batch, player in others)


@Factory
def repeated_game(
    *,
    game: str | Sequence[ArrayLike] | MatrixGame = "rock-paper-scissors",
    opponent: AgentLike | Sequence[AgentLike] = "exp3",
    seat: int = 0,
    horizon: int = 1000,
    loss_range: tuple[float, float] | None = None,
    actions: str = "arm",
) -> Env:
    """A matrix game, by name or as each player's losses, against an agent or a list of agents."""
    matrix = game if isinstance(game, MatrixGame) else MatrixGame(game, loss_range)
    seat = whole("seat", seat, 0, len(matrix.seats) - 1)
    own = seat_game(matrix, seat, horizon, actions)
    others = [other for other in matrix.seats if other != seat]
    if isinstance(opponent, Sequence) and not isinstance(opponent, str):
        specs = list(opponent)
    else:
        specs = [opponent] * len(others)
    if len(specs) != len(others):
        raise ValueError(
            f"opponent must be one agent, or a list with one for each of the {len(others)} other "
            f"seat(s), got {len(specs)}"
        )
    opponents = {n: seat_agent(x, matrix, n, horizon) for n, x in zip(others, specs, strict=True)}
    require_one_seat(seated.agent for seated in opponents.values())
    rules = {field.name: getattr(own, field.name) for field in dataclasses.fields(own)}
    return BanditEnv(RepeatedGame(**rules, matrix=matrix, seat=seat, opponents=opponents))


repeated_game_vector = repeated_game.vector
