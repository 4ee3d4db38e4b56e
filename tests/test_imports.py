"""Imports run one way, and start-up loads nothing heavy."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest

from helpers import ROOT

# A module may import its own part and those listed before it.
ENVS = """checks arrays fonts files threads registration kernels elementary streams draws tables
core envs arms contexts linear convex wrappers repeated saved mixed"""
AGENTS = (
    "registry core arms contexts linear convex comparison repeated sb3 theory attacks study cli"
)
PARTS = [
    *(f"bandit_envs.{part}" for part in ENVS.split()),
    "bandit_envs",
    *(f"bandit_agents.{part}" for part in AGENTS.split()),
    "bandit_agents",
]
# These list by name what higher parts provide, and import none of it.
REGISTRIES = {
    "bandit_agents.registry",
    "bandit_envs.repeated.__init__",
    "bandit_envs.registration",
}
NAME = re.compile(r"bandit_(?:envs|agents)(?:\.\w+)+(?=:|$)")


def rank(module):
    holders = [part for part in PARTS if f"{module}.".startswith(f"{part}.")]
    return PARTS.index(max(holders, key=len))


def imports(strings=True):
    """Yield each module with each name that it imports, or holds in a string."""
    for root, package in (ROOT, "bandit_envs"), (ROOT / "agents", "bandit_agents"):
        for path in (root / package).rglob("*.py"):
            module = ".".join(path.relative_to(root).with_suffix("").parts)
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)
                elif strings and isinstance(node, ast.Constant) and module not in REGISTRIES:
                    yield from ((module, x[0]) for x in [NAME.match(str(node.value))] if x)


def test_imports_run_one_way():
    ours = [pair for pair in imports() if pair[1].startswith("bandit_")]
    assert ("bandit_agents.cli.train", "bandit_agents.sb3") in ours
    assert [pair for pair in ours if rank(pair[1]) > rank(pair[0])] == []


def test_no_import_circle_is_left_even_within_functions_or_type_checks():
    needs = {module.removesuffix(".__init__"): set() for module, _ in imports()}
    for module, name in imports(strings=False):
        needed = name if name in needs else name.rpartition(".")[0]
        needs[module.removesuffix(".__init__")].add(needed)
    assert "bandit_envs.core.round" in needs["bandit_envs.core.game"]
    graphlib.TopologicalSorter(needs).prepare()  # It raises, and names the circle.


def test_the_families_of_games_know_nothing_of_each_other():
    families = [{x.split(".")[1] for x in pair if "." in x} for pair in imports()]
    assert {"arms", "convex"} not in families


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import bandit_envs, bandit_agents.cli", "numba scipy pandas matplotlib torch"),
        (
            "import gymnasium; gymnasium.make('bandit_envs:AdaptiveEXP3Adversary-v0').reset()",
            "bandit_agents pandas matplotlib torch",
        ),
        (
            "from bandit_agents import compare; print(compare('StochasticBandit-v0', 'exp3'))",
            "matplotlib torch scipy.stats scipy.optimize",
        ),
    ],
)
def test_what_is_not_needed_is_not_loaded(code, absent):
    program = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(absent.split()) & set(loaded) == set()
