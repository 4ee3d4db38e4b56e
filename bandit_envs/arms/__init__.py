"""K-armed games."""

IDS = {
    "AdaptiveEXP3Adversary-v0": "bandit_envs.arms.ids:threshold_adversary",
    "AdaptiveGreedyAdversary-v0": "bandit_envs.arms.ids:greedy_adversary",
    "AdaptiveFrequencyAdversary-v0": "bandit_envs.arms.ids:frequency_adversary",
    "AdaptiveLowerBound-v0": "bandit_envs.arms.ids:adaptive_lower_bound",
    "AdversarialBandit-v0": "bandit_envs.arms.ids:adversarial_bandit",
    "StochasticBandit-v0": "bandit_envs.arms.ids:stochastic_bandit",
    "DelayedBandit-v0": "bandit_envs.arms.ids:delayed_bandit",
    "LowerBoundBandit-v0": "bandit_envs.arms.ids:lower_bound_bandit",
    "ConstrainedBandit-v0": "bandit_envs.arms.ids:constrained_bandit",
    "SwitchingBandit-v0": "bandit_envs.arms.ids:switching_bandit",
    "RandomWalkBandit-v0": "bandit_envs.arms.ids:random_walk_bandit",
}
