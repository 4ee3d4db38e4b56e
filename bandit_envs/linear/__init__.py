"""Linear bandits: K-armed games in which each arm is a vector."""

IDS = {"LinearBandit-v0": "bandit_envs.linear.ids:linear_bandit"}
