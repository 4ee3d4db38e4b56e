"""Agents for convex games."""

AGENTS = {
    "bgd": "bandit_agents.convex.bgd:BGD",
    "bgd-lipschitz": "bandit_agents.convex.bgd:BGDLipschitz",
    "bgd-strong": "bandit_agents.convex.bgd:BGDStrong",
    "residual": "bandit_agents.convex.residual:Residual",
    "baseline-descent": "bandit_agents.convex.baseline:BaselineDescent",
    "paired-descent": "bandit_agents.convex.paired:PairedDescent",
    "pbgd": "bandit_agents.convex.pbgd:PBGD",
    "two-point": "bandit_agents.convex.two_point:TwoPoint",
    "scrible": "bandit_agents.convex.barrier:SCRiBLe",
    "saha-tewari": "bandit_agents.convex.barrier:SahaTewari",
    "hazan-levy": "bandit_agents.convex.barrier:HazanLevy",
    "newton": "bandit_agents.convex.newton:Newton",
    "ogd": "bandit_agents.convex.ogd:OGD",
    "centre": "bandit_agents.convex.centre:Centre",
}
