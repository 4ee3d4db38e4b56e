"""Compiled rules.

A *kernel* is a function that Numba compiles for the types in its annotations. Bound to its
arguments by name, it is a *step* of a round. A *program* plays a list of steps, round after round.
"""

from bandit_envs.kernels.compiling import Kernel, guarded, inline, kernel
from bandit_envs.kernels.programs import PicklesWithoutCaches, Program, Steps, copying, every
from bandit_envs.kernels.steps import Prefix, Step, allocate, bind, zeros

__all__ = [
    "Kernel",
    "PicklesWithoutCaches",
    "Prefix",
    "Program",
    "Step",
    "Steps",
    "allocate",
    "bind",
    "copying",
    "every",
    "guarded",
    "inline",
    "kernel",
    "zeros",
]  # fmt: skip
