"""The K-armed ledger: a run's totals, in constant memory."""

from bandit_envs.arms.entries import pick
from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.core.layers import State
from bandit_envs.kernels import allocate, kernel, zeros


def new_ledger(arms: int, runs: int, fee: float, offset: float) -> State:
    """A change of arm costs the agent ``fee``. Every loss is entered less ``offset``."""
    state = {"paid": zeros(), "expected": zeros(), "last_arm": zeros(), "totals": zeros(arms)}
    return allocate(state, runs) | {"fee": fee, "offset": offset}


@kernel
def settle(
    fee: float, offset: float, paid: Vector, expected: Vector, last_arm: Vector, totals: Matrix,
    clock: Indices, t: int, p: Matrix, arm: Indices, losses: Matrix, loss: Vector,
) -> None:  # fmt: skip
    """Enter round t, and write each run's ``loss``."""
    arms, runs = losses.shape
    # The round's mean is summed apart, so that K small terms do not each round a large total.
    mean, so_far = loss, 0.0
    for run in range(runs):
        mean[run] = 0.0
    for i in range(arms):
        for run in range(runs):
            entered = losses[i, run] - offset
            # One run keeps the sum in a register.
            mean[run] = so_far = (mean[run] if runs > 1 else so_far) + p[i, run] * entered
            totals[i, run] += entered
    if fee > 0 and t > 0:
        for run in range(runs):
            mean[run] += fee * (1 - p[int(last_arm[run]), run])
    for run in range(runs):
        expected[run] += mean[run]
    pick(losses, arm, loss)
    if fee > 0:
        for run in range(runs):
            loss[run] += fee * ((t > 0) & (arm[run] != last_arm[run]))
            last_arm[run] = arm[run]
    for run in range(runs):
        paid[run] += loss[run] - offset
    clock[0] = t + 1
