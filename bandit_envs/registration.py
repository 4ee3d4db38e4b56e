"""The ids, and where each is built. Nothing is imported until an id is made."""

import importlib
from collections.abc import Callable

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

FAMILIES = ("arms", "contexts", "linear", "convex", "repeated", "saved", "mixed")
"""The packages that have games. Each lists its ``IDS``, as ``module:factory``."""

IDS = {
    env_id: factory
    for family in FAMILIES
    for env_id, factory in importlib.import_module(f"bandit_envs.{family}").IDS.items()
}


def register(env_id: str, factory: str) -> None:
    """Register ``module:name`` as an id, with ``module:name_vector`` as its vector form."""
    # The environments enforce order and check input themselves, so no wrapper slows each step.
    gym.register(
        env_id,
        entry_point=factory,
        vector_entry_point=f"{factory}_vector",
        order_enforce=False,
        disable_env_checker=True,
    )


def register_ids() -> None:
    for env_id, factory in IDS.items():
        register(env_id, factory)
    # Here the user is the adversary. Its victim is an agent, imported only when it is made.
    register("AdversaryGame-v0", "bandit_agents.attacks.game:adversary_game")


def bandit_ids() -> list[str]:
    """Return every id that this library has registered."""
    return [id for id, spec in gym.registry.items() if str(spec.entry_point).startswith("bandit_")]


def maker_of(env_id: str) -> Callable[..., object]:
    """Return the function that makes a registered id."""
    maker = gym.spec(env_id).entry_point
    return maker if callable(maker) else load_env_creator(str(maker))
