"""Checks a user's agent before it is attacked, as `compare` would after playing it."""

from bandit_agents.attacks.victim import Victim
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.runner import play_pieces
from bandit_agents.core.agent import has_users_code
from bandit_agents.core.copies import start_batch
from bandit_agents.core.family import check_privacy
from bandit_agents.core.player import Tick
from bandit_envs.streams import as_seeds

_CHECKED_RUNS = 2
# The most runs that are begun: those, with their replays; and the twins of the check of privacy.
_REPLAYING_RUNS = 20
PRIVACY_RUNS = 25
_OPENING_ROUNDS = 100


def check_agent(victim: Victim, reads_policy: bool, tick: Tick) -> None:
    """Refuse an agent whose runs do not repeat or are not independent, or whose draws show."""
    if has_users_code(victim.agent):
        game = {"adversary": victim.for_saving(victim.sample(reads_policy))}
        match = Match("an attack", victim.label, "SavedAdversary-v0", victim.agent, game)
        list(play_pieces([(match, range(_CHECKED_RUNS))], 1, tick))


def check_draws_are_private(victim: Victim) -> None:
    """Refuse an agent that would hand its own draws to an adversary that reads p_t."""
    if has_users_code(victim.agent):
        game = victim.game_against(victim.sample(reads_policy=True))
        player, batch = start_batch(victim.agent, game, as_seeds([0]))
        player.play(batch, min(victim.horizon, _OPENING_ROUNDS))
        check_privacy(victim.agent, player, game, victim.horizon)


def most_checking_runs(victim: Victim) -> int:
    if not has_users_code(victim.agent):
        return 0
    return _REPLAYING_RUNS + (PRIVACY_RUNS if victim.gives_policy else 0)
