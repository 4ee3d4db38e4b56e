"""What a vector wrapper must know of Gymnasium's three autoreset modes."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper


class EpisodeWrapper(VectorWrapper):
    """A vector wrapper that keeps something for each episode."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.autoreset_mode = mode  # TorchRL reads it on the outermost wrapper.
        self._rests_a_step = mode is AutoresetMode.NEXT_STEP
        self._resting = np.zeros(env.num_envs, dtype=bool)

    def whom_reset_restarts(self, options: dict[str, Any] | None) -> np.ndarray:
        """Call it before ``reset``: Gymnasium's pools take the mask out of the options."""
        return (options or {}).get("reset_mask", np.ones(self.num_envs, dtype=bool))

    def note_reset(self, restarted: np.ndarray) -> None:
        self._resting[restarted] = False

    def whom_step_restarted(
        self, terminated: np.ndarray, truncated: np.ndarray, info: dict[str, Any]
    ) -> np.ndarray | None:
        """Call it once after each step. Return who is now at a first observation, if anyone."""
        if not self._rests_a_step:
            return info.get("_final_obs")
        restarted = self._resting
        self._resting = terminated | truncated
        return restarted if restarted.any() else None


def of_round(info: dict[str, Any], name: str) -> np.ndarray | None:
    """Return an entry of the round just played, wherever same-step autoreset has put it."""
    column = info.get(name)
    final = info.get("final_info", {}).get(name)
    if column is None or final is None:
        return final if column is None else column
    column = column.copy()
    ended = info["_final_info"]
    column[ended] = final[ended]
    return column
