"""Wrappers: adaptive adversaries, other feedback, and features for learned policies."""

from bandit_envs.arms.adaptive import AdaptiveAdversary, BatchAdversary, CompiledAdversary
from bandit_envs.arms.adversaries import FrequencyAdversary, GreedyAdversary, ThresholdAdversary
from bandit_envs.arms.corruption import CorruptionAdversary
from bandit_envs.arms.wrappers import FullInformation
from bandit_envs.convex.adaptive import AdaptiveConvexAdversary, BatchConvexAdversary
from bandit_envs.convex.wrappers import GradientFeedback, TwoPointFeedback
from bandit_envs.wrappers.declared import DeclaredPolicy, VectorDeclaredPolicy
from bandit_envs.wrappers.features import HistoryFeatures, VectorHistoryFeatures
from bandit_envs.wrappers.regret_reward import RegretReward, VectorRegretReward
from bandit_envs.wrappers.rules import DelayedFeedback, SwitchingCost

__all__ = [
    "AdaptiveAdversary",
    "AdaptiveConvexAdversary",
    "BatchAdversary",
    "BatchConvexAdversary",
    "CompiledAdversary",
    "CorruptionAdversary",
    "DeclaredPolicy",
    "DelayedFeedback",
    "FrequencyAdversary",
    "FullInformation",
    "GradientFeedback",
    "GreedyAdversary",
    "HistoryFeatures",
    "RegretReward",
    "SwitchingCost",
    "ThresholdAdversary",
    "TwoPointFeedback",
    "VectorDeclaredPolicy",
    "VectorHistoryFeatures",
    "VectorRegretReward",
]
