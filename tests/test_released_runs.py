"""Users publish seeds, so no change may alter a run."""

import pandas as pd
import pytest

from bandit_agents.registry import AGENTS
from released_runs import FILE, GAMES, played

RECORDED = pd.read_csv(FILE)


def test_every_id_and_agent_has_recorded_runs():
    missing = {*GAMES} - {*RECORDED.game} | {*AGENTS} - {*RECORDED.agent}
    assert not missing, "record them with: python tests/released_runs.py"


@pytest.mark.parametrize("game", RECORDED.game.unique())
def test_a_seed_keeps_its_run(game):
    then = RECORDED[RECORDED.game == game].set_index(["agent", "seed"])
    now = played(game, then.index.unique("agent")).set_index(["agent", "seed"])
    pd.testing.assert_series_equal(now.loss, then.loss, rtol=1e-7, atol=1e-7)
    pd.testing.assert_series_equal(now.expected_regret, then.expected_regret, rtol=1e-7, atol=1e-7)
    # The best point in hindsight is found to a tolerance.
    pd.testing.assert_series_equal(now.regret, then.regret, rtol=0, atol=1e-3)
