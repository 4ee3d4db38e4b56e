"""What a compiled K-armed agent is made of."""

from bandit_envs.core.layers import State
from bandit_envs.kernels import Kernel


class Rule:
    """An agent, tuned to one game: its kernels, and the values that they name.

    Every kernel may name ``t``, from 0; the random stream's ``keys``; and ``spare``, a number a
    run to work in. Arrays are ``[arm, run]``, and losses are scaled to [0, 1].

    Args:
        policy: Writes ``p``, the law of the arm, which adversaries may read. A rule that has
            ``draw`` may leave it out, and p_t is then unknown.
        update: Learns from ``seen``, the records of losses, with ``record_spare`` to work in, and
            ``seen_policy[arm, record]``, the p_t of each record's round. It is called once a round,
            and under delays a (run, arm) may repeat. A rule that names this round's ``p``, ``arm``
            or ``loss`` is refused there.
        draw: Writes ``arm``, in private, after any ``policy``. Without it the library draws the
            arm from ``p``.
        costly_policy: ``draw`` is only a quicker way to draw from ``p``. It serves where the action
            is an arm, and ``policy`` then runs only when p_t is read.
        values: Constants, and state that is declared with `zeros`.
    """

    def __init__(
        self,
        policy: Kernel | None = None,
        update: Kernel | None = None,
        *,
        draw: Kernel | None = None,
        costly_policy: bool = False,
        **values: object,
    ) -> None:
        if policy is None and draw is None:
            raise ValueError("a Rule needs a policy kernel, or a draw kernel, or both")
        self.policy = policy
        self.update = update
        self.draw = draw
        self.costly_policy = costly_policy
        self.values: State = values

    @property
    def kernels(self) -> list[Kernel]:
        return [one for one in (self.policy, self.update, self.draw) if one]
