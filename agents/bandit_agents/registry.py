"""Where agents are found by name. Only here does a lower part name a higher one."""

import importlib

FAMILIES = ("arms", "contexts", "linear", "convex")
"""A package for each family of games. It lists its ``AGENTS``, and has a module ``family``."""

AGENTS: dict[str, str] = {
    name: target
    for family in FAMILIES
    for name, target in importlib.import_module(f"bandit_agents.{family}").AGENTS.items()
}
"""Each name's class, as ``module:Class``."""

SAVED_AGENTS = {
    "rule.json": "bandit_agents.arms.trained.learned_rule:LearnedRule",
    "network.json": "bandit_agents.arms.trained.network:LearnedNetwork",
}
"""What robust training saves, by the member that its zip file has."""

SB3_AGENT = "bandit_agents.sb3:SB3Agent"
