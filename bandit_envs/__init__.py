"""Gymnasium environments for adversarial bandits and bandit convex optimization.

Importing this package registers its ids.
"""

import lazy_loader

from bandit_envs.registration import register_ids

register_ids()

# Names load on first use, so that importing the package does not wait for Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
