"""A mix of K-armed games, of which each episode plays one."""

IDS = {"MixedBandit-v0": "bandit_envs.mixed.game:mixed_bandit"}
