"""Linear bandits, as the tools that compare agents see them: K-armed games, with a baseline."""

from bandit_agents.arms.family import Arms


class LinearBandits(Arms):
    baseline = "exp2"
    has_alike_arms = False


FAMILY = LinearBandits()
