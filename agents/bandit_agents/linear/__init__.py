"""Agents that use the vectors of a linear bandit."""

AGENTS = {"exp2": "bandit_agents.linear.exp2:Exp2"}
