"""Oblivious loss sequences: what is fixed before the agent plays."""

from bandit_envs.arrays import Keys, Matrix
from bandit_envs.core.layers import State
from bandit_envs.kernels import Kernel, Steps, bind


class LossSequence:
    """A kernel that writes round t's ``losses[arm, run]``, and the values that it names.

    Rounds come in order, but one may be asked for again.
    """

    fill_kernel: Kernel
    arms: int
    names: tuple[str, ...] | None = None
    loss_range = (0.0, 1.0)
    compiled = True

    gaussian_sigma: float | None = None
    """The standard deviation of the noise, if that is Gaussian and independent: the greatest."""

    sigmas: tuple[float, ...] = ()
    """Each arm's, where that is known."""

    mean_kernel: Kernel | None = None
    """Follows `fill_kernel`, and writes the round's mean losses as ``losses``."""

    means_move = True
    """False if a run's means are known to be the same in every round."""

    draws_means = False
    """Whether runs differ in which arm is best in expectation."""

    def start(self, keys: Keys) -> State:
        """Draw each run's instance, and return its state with the kernel's constants."""
        return {}

    def filling(self, state: State, losses: Matrix) -> Steps:
        return [bind(self.fill_kernel, state | {"losses": losses})]

    def averaging(self, state: State, means: Matrix) -> Steps:
        """Return the steps that write the means of the round just filled, if those are known."""
        return [bind(self.mean_kernel, state | {"losses": means})] if self.mean_kernel else []

    def mean_losses(self, state: State) -> Matrix | None:
        """Return ``[arm, run]``, ordered as the arms' expected totals are in each run's instance.

        ``None`` for a sequence with no randomness.
        """
        return None

    def gaps(self, state: State) -> Matrix | None:
        """Return each arm's mean loss less the best one's, or ``None`` unless that is constant."""
        return None
