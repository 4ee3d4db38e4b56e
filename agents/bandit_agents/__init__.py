"""Agents for the games in ``bandit_envs``, and the tools that compare them."""

import lazy_loader

import bandit_envs  # noqa: F401  It registers the ids.

# Names load on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
