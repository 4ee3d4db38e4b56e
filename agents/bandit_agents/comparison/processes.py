"""Ties a worker process to its parent. It imports little, so that a worker starts soon."""

import os
import threading
import time


def follow_parent(parent: int, generation: int = 0) -> None:
    """End this process when its parent ends. joblib starts new workers for a new ``generation``."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:  # On Windows a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()
    elif os.name == "posix":
        try:
            os.kill(parent, 0)
        except ProcessLookupError:  # It ended while this process was starting.
            os._exit(1)
