"""What a compiled K-armed agent is made of."""

from typing import Any

from bandit_envs.kernels import Kernel


class Rule:
    """An agent, tuned to one game: its kernels, and the values that they name.

    Every kernel may name ``t``, from 0; the random stream's ``keys``; and ``spare``, a number a
    run to work in. Arrays are ``[arm, run]``, and losses are scaled to [0, 1].

    Args:
        policy: Writes ``p``. If the rule has ``draw``, it runs only when p_t is read, and must
            then leave the run as it was.
        update: Learns from ``seen``, the records of losses, with ``record_spare`` to work in, and
            ``seen_policy[arm, record]``, the p_t of each record's round. It is called once a round,
            and under delays a (run, arm) may repeat. A rule that names this round's ``p``, ``arm``
            or ``loss`` is refused there.
        draw: Writes ``arm`` without computing p_t.
        values: Constants, and state that is declared with `zeros`.
    """

    def __init__(
        self,
        policy: Kernel,
        update: Kernel | None = None,
        *,
        draw: Kernel | None = None,
        **values: Any,
    ) -> None:
        self.policy, self.update, self.draw = policy, update, draw
        self.values = values
