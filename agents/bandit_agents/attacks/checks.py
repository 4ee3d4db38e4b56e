"""Checks a user's agent before it is attacked, as `compare` would."""

from bandit_agents.attacks.budget import Budget
from bandit_agents.attacks.victim import Victim
from bandit_agents.comparison.pieces import split_runs
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.opening import FEW_RUNS, check_opening
from bandit_agents.comparison.playing.replay import check_whole_runs
from bandit_agents.core.agent import has_users_code
from bandit_agents.core.copies import start_batch
from bandit_agents.core.family import check_privacy
from bandit_agents.core.pace import SLOW_SECONDS
from bandit_envs.checks import is_repeatable
from bandit_envs.streams import as_seeds

_CHECKED_RUNS = 2
_PROBED_RUNS = 8
# The most runs that are begun: those, with their replays; and the twins of the check of privacy.
_REPLAYING_RUNS = 20
PRIVACY_RUNS = 25
_OPENING_ROUNDS = 100


def check_agent(victim: Victim, reads_policy: bool, budget: Budget, runs: int) -> None:
    """Refuse an agent whose runs do not repeat or are not independent, or whose draws show.

    Args:
        runs: About how many the attack will play. A slow agent's checks get a share of them.
    """
    if not has_users_code(victim.agent):
        return
    game = {"adversary": victim.for_saving(victim.sample(reads_policy))}
    match = Match("an attack", victim.label, "SavedAdversary-v0", victim.agent, game)
    a_round = budget.seconds_at_most(victim, _CHECKED_RUNS) / victim.horizon
    if not match.repeatable:
        for part in split_runs(range(FEW_RUNS), match.batch_runs):
            match.check_first_round(match.begin(match.fresh_setup(), as_seeds(part)))
    elif match.has_python_agent and a_round > SLOW_SECONDS:
        check_opening(match, runs, most_rows=_PROBED_RUNS)
    else:
        check_opening(match, runs, most_rows=0)
        check_whole_runs(match, match.play(range(_CHECKED_RUNS), budget.tick))


def check_draws_are_private(victim: Victim) -> None:
    """Refuse an agent that would hand its own draws to an adversary that reads p_t."""
    if has_users_code(victim.agent) and is_repeatable(victim.agent):
        game = victim.game_against(victim.sample(reads_policy=True))
        player, batch = start_batch(victim.agent, game, as_seeds([0]))
        player.play(batch, min(victim.horizon, _OPENING_ROUNDS))
        check_privacy(victim.agent, player, game, victim.horizon)


def most_checking_runs(victim: Victim) -> int:
    if not has_users_code(victim.agent):
        return 0
    return _REPLAYING_RUNS + (PRIVACY_RUNS if victim.gives_policy else 0)
